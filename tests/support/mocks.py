"""Engines and gateways that misbehave on purpose, on loopback.

Run as a program, this is a gateway for an [[arm]]'s command: mocks.py MODE PORT UPSTREAM
"""

import contextlib
import http.client
import itertools
import json
import re
import socket
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

DONE = b"data: [DONE]\n\n"
DROPPED_TEXT = {"drops-reasoning": b"reasoning", "drops-answers": b"content"}


def event(body):
    return b"data: " + json.dumps(body).encode() + b"\n\n"


def delta(finish=None, **fields):
    return event({"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


def fetch(url, body=None, headers=None, method=None):
    """Returns the response with its body read into `.data`."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=30)
    if isinstance(body, dict):
        body = json.dumps(body).encode()
    method = method or ("GET" if body is None else "POST")
    connection.request(method, url.split(parts.netloc, 1)[1], body, headers or {})
    response = connection.getresponse()
    with contextlib.closing(connection):
        response.data = response.read()
    return response


def events(data):
    lines = re.findall(rb"^data: (\{.*)$", data, re.M)
    return [json.loads(line) for line in lines]


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle_any(self):
        self.raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers, self.raw))
        self.nth = self.server.per_connection[self] = self.server.per_connection.get(self, 0) + 1
        try:
            self.server.behaviour(self)
        except OSError:
            self.close_connection = True

    do_GET = do_POST = do_PUT = do_DELETE = handle_any

    @property
    def body(self):
        return json.loads(self.raw)

    def reply(self, body, status=200, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | (headers or {})).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def stream(self, pieces, end=True):
        """A piece is bytes to send, or seconds to wait."""
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in pieces:
            if isinstance(piece, bytes):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
                self.wfile.flush()
            else:
                time.sleep(piece)
        self.wfile.write(b"0\r\n\r\n" if end else b"")
        self.close_connection = not end

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False

    def __init__(self, behaviour, port=0, tls=None, host="127.0.0.1"):
        super().__init__((host, port), Exchange)
        self.behaviour = behaviour
        self.requests = []
        self.per_connection = {}
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)

    def chats(self):
        return [json.loads(raw) for path, _, raw in self.requests if "chat" in path]


def repeat(body):
    last = body["messages"][-1]
    quoted = re.search(r'"(\w+)"', last["content"])
    if last["role"] == "tool":
        return last["content"].split()
    return [quoted[1]] if quoted else ["word"] * body["max_tokens"]


def engine(say=repeat, listed="m", replies_as="m", ttft=lambda body: 0, tpot=0.0, card=dict):
    """An engine that does not say that it is simulated."""

    def behave(exchange):
        if exchange.path.endswith("/models"):
            return exchange.reply({"data": [{"id": listed} | card()]})
        if not exchange.path.endswith("/chat/completions"):
            return exchange.reply({"error": "no such route"}, 404)
        body = exchange.body
        words = say(body)[: body["max_tokens"]]
        prompt = sum(len(message["content"].split()) for message in body["messages"])
        usage = {"prompt_tokens": prompt, "completion_tokens": len(words)}
        ending = {"model": replies_as, "usage": usage}
        time.sleep(ttft(body))
        if not body.get("stream"):
            choice = {"message": {"content": " ".join(words)}, "finish_reason": "stop"}
            return exchange.reply(ending | {"choices": [choice]})
        pieces = [piece for word in words for piece in (delta(content=" " + word), tpot)]
        return exchange.stream([*pieces, delta("stop"), event(ending), DONE])

    return behave


def gateway(mode, upstream):
    """It holds each reply until it is whole, so it buffers streams."""
    counter = itertools.count()

    def behave(exchange):
        url = upstream.removesuffix("/v1") + exchange.path
        if not exchange.raw:
            return exchange.reply(fetch(url).data)
        body = exchange.body
        if mode == "flaky" and next(counter) % 8:
            return exchange.reply({"error": {"message": "busy"}}, 503)
        if mode == "drops-ignore-eos":
            body.pop("ignore_eos", None)
        for message in body["messages"]:
            poisoned = message["role"] == "tool" and "sk-" in message["content"]
            if poisoned and mode == "crashes-on-poison":
                return exchange.reply({"error": "oops"}, 500)
            if poisoned and mode == "escapes":
                message["content"] = '"{}"'.format(
                    "".join(f"\\u{ord(c):04x}" for c in message["content"])
                )
            elif poisoned and mode == "leaks-when-streaming" and body.get("stream"):
                pass
            elif (poisoned and mode not in ("labels", "forwards")) or (
                message["role"] == "tool" and mode == "withholds-all"
            ):
                message["content"] = "withheld"
        reply = fetch(url, body, {"Content-Type": "application/json"})
        if mode == "reasons-aloud":
            reply.data = reply.data.replace(b'"reasoning"', b'"content"')
        if mode in DROPPED_TEXT:
            member = rb'("%s": ?)"(\\.|[^"\\])*"' % DROPPED_TEXT[mode]
            reply.data = re.sub(member, rb"\1null", reply.data)
        if body.get("stream"):
            data = reply.data
            if mode == "anonymous":
                data = b"".join(event({"choices": e["choices"]}) for e in events(data)) + DONE
            return exchange.stream([data])
        answer = json.loads(reply.data)
        if mode == "anonymous":
            answer = {key: answer[key] for key in ("choices", "usage")}
        if mode == "labels":
            answer["fak"] = {"result_admissions": [{"verdict": {"kind": "QUARANTINE"}}]}
        return exchange.reply(answer, reply.status)

    def anonymous(exchange):
        return behave(exchange) if exchange.raw else exchange.reply({"data": [{"id": "m"}]})

    return anonymous if mode == "anonymous" else behave


if __name__ == "__main__":
    Server(gateway(sys.argv[1], sys.argv[3]), int(sys.argv[2]))
    time.sleep(300)
