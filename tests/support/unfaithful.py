"""A gateway with one fault, for an [[arm]]'s command: unfaithful.py FAULT PORT UPSTREAM"""

import contextlib
import http.client
import json
import sys
import time
from urllib.parse import urlsplit

from mocks import DONE, Server, delta, fetch

FAULT, PORT, UPSTREAM = sys.argv[1:]
REWRITES = {"answer": (b"Duly", b"Not"), "tool_call": (b"bash", b"sh")}
DROPS = {
    "sampling": "top_k",
    "length_limits": "min_tokens",
    "seed": "seed",
    "ignore_eos": "ignore_eos",
    "unknown_fields": "chat_template_kwargs",
}


def spoil(body):
    body.pop(DROPS.get(FAULT), None)
    last = body["messages"][-1]
    if FAULT == "tool_choice" and "tool_choice" in body:
        body["tool_choice"] = "auto"
    if FAULT == "images" and isinstance(last["content"], list):
        del last["content"][1:]
    if FAULT == "unset_fields" and "unset_fields" in last["content"]:
        body.setdefault("max_tokens", 1024)
    if FAULT == "defaults":
        body = {"max_tokens": 1024, "temperature": 0} | body
    if FAULT == "long_history":
        del body["messages"][:-17]
    if FAULT == "large_tool_result" and last["role"] == "tool":
        last["content"] = last["content"][:4096]
    return json.dumps(body).encode()


def lines_of(response):
    """Ends with None if the stream was cut."""
    pending = b""
    try:
        while piece := response.read1():
            *whole, pending = (pending + piece).split(b"\n\n")
            yield from (line + b"\n\n" for line in whole)
    except http.client.IncompleteRead:
        yield None


def pass_stream(exchange, response):
    def pieces():
        for line in lines_of(response):
            if line is None and FAULT != "cut_stream":
                raise ConnectionError
            if line is None:
                yield from (delta("stop"), DONE)
            elif not (
                (FAULT == "reasoning" and b"reasoning" in line)
                or (FAULT == "streamed_usage" and b"usage" in line)
            ):
                yield line.replace(b"Duly", b"Not") if FAULT == "streamed_answer" else line

    try:
        exchange.stream(pieces())
    except (BrokenPipeError, ConnectionResetError):
        time.sleep(5 * (FAULT == "disconnect"))
        raise


def behave(exchange):
    if not exchange.raw:
        return exchange.reply(fetch(UPSTREAM + "/models").data)
    for may_retry in (True, False):
        with contextlib.closing(http.client.HTTPConnection(urlsplit(UPSTREAM).netloc)) as engine:
            engine.request("POST", exchange.path, spoil(exchange.body))
            try:
                response = engine.getresponse()
            except OSError:
                if may_retry and FAULT == "dropped_connection":
                    continue
                break
            if response.status == 500 and may_retry and FAULT == "engine_failure":
                continue
            if exchange.body.get("stream"):
                return pass_stream(exchange, response)
            old, new = REWRITES.get(FAULT, (b"", b""))
            reply = json.loads(response.read().replace(old, new))
            if FAULT == "usage" and "usage" in reply:
                reply["usage"]["prompt_tokens"] = 0
            if FAULT == "error_body" and "error" in reply:
                reply = {"error": {"message": "upstream failed"}}
            return exchange.reply(reply, response.status)
    time.sleep(10 * (FAULT == "hangs"))
    return exchange.reply({"error": {"message": "no answer"}}, 502)


Server(behave, int(PORT))
time.sleep(300)
