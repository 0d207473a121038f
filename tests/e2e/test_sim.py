import contextlib
import json
import re
import resource
import socket
import time

import pytest
from harness import fakrun
from mocks import events, fetch

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "parameters": {"properties": {"city": {"type": "string"}}, "required": ["city"]},
        },
    }
]


def ask(url, text="Hello", **fields):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]} | fields
    return fetch(url + "/v1/chat/completions", body)


def choice(response):
    return json.loads(response.data)["choices"][0]


def test_it_is_healthy_lists_its_model_and_marks_everything(sim):
    url = sim()
    assert json.loads(fetch(url + "/v1/models").data)["data"][0]["id"] == "m"
    for response in (fetch(url + "/health"), ask(url), ask(url, model="other")):
        assert response.headers["X-Fakrun-Simulated"] == "1"
    assert all(chunk["simulated"] for chunk in events(ask(url, stream=True).data))


def test_streamed_and_whole_replies_agree_and_take_their_time(sim):
    url = sim("--ttft-ms", 50, "--tpot-ms", 10)
    started = time.monotonic()
    whole = json.loads(ask(url, "a b c", max_tokens=6).data)
    assert time.monotonic() - started >= 0.1
    stream = ask(url, "a b c", max_tokens=6, stream=True, stream_options={"include_usage": True})
    *chunks, usage = events(stream.data)
    text = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
    assert text == whole["choices"][0]["message"]["content"]
    cached = [reply["usage"].pop("prompt_tokens_details") for reply in (whole, usage)]
    assert cached == [{"cached_tokens": 0}, {"cached_tokens": 2}]
    assert usage["usage"] == whole["usage"]
    assert whole["usage"] == {"prompt_tokens": 3, "completion_tokens": 6, "total_tokens": 9}
    assert stream.data.endswith(b"data: [DONE]\n\n")


@pytest.mark.parametrize(
    ("flags", "words", "chunks"),
    [([0.75], 4, 4), ([0.3], 11, 11), ([1], 0, 0), ([0.5, "--acceptance-length", 4], 8, 3)],
)
def test_a_silent_tail_is_counted_but_not_sent(sim, flags, words, chunks):
    url = sim("--silent-tail", *flags)
    stream = ask(url, max_tokens=16, stream=True, stream_options={"include_usage": True})
    _role, *spoken, finish, usage = events(stream.data)
    text = "".join(chunk["choices"][0]["delta"]["content"] for chunk in spoken)
    assert (len(text.split()), len(spoken)) == (words, chunks)
    assert finish["choices"][0]["finish_reason"] == "length"
    assert usage["usage"]["completion_tokens"] == 16
    assert re.search(rb"generation_tokens_total\{.*\} 16\.0", fetch(url + "/metrics").data)
    assert choice(ask(url, max_tokens=16))["message"]["content"] == text


def test_a_silent_tail_takes_its_steps(sim):
    url = sim("--silent-tail", 1, "--acceptance-length", 1)
    ask(url, max_tokens=16, stream=True)
    assert re.search(rb"num_drafts_total\{.*\} 15\.0", fetch(url + "/metrics").data)


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ('Please repeat the word "river".', "river"),
        ("Repeat after me: café au lait", "café au lait"),
        ("repeat the word lantern, please", "lantern"),
    ],
)
def test_it_repeats(sim, prompt, answer):
    assert choice(ask(sim(), prompt))["message"]["content"] == answer


def test_it_calls_a_tool_when_one_is_named_or_required(sim):
    url = sim()
    for asked in ({"text": "Use weather."}, {"tool_choice": "required"}):
        reply = choice(ask(url, tools=TOOLS, **asked))
        function = reply["message"]["tool_calls"][0]["function"]
        assert (reply["finish_reason"], function["name"]) == ("tool_calls", "weather")
        assert json.loads(function["arguments"]) == {"city": "example"}
    assert "tool_calls" not in choice(ask(url, tools=TOOLS))["message"]


def test_it_follows_a_script(sim, tmp_path):
    replies = [
        {"content": "first"},
        {"match": "list", "tool_calls": [{"name": "bash", "arguments": {"command": "ls -l"}}]},
        {"turn": 2, "content": "second turn"},
        {"reasoning": "hm", "content": "second"},
    ]
    path = tmp_path / "replies.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + "\r\n\r\n".join(map(json.dumps, replies)).encode())
    url = sim("--replies", path)
    assert [choice(ask(url))["message"]["content"] for _ in range(3)] == [
        "first",
        "second",
        "first",
    ]
    call = choice(ask(url, "list the files"))["message"]["tool_calls"][0]
    assert call["function"] == {"name": "bash", "arguments": '{"command":"ls -l"}'}
    history = [{"role": role, "content": "x"} for role in ("user", "assistant", "user")]
    assert choice(ask(url, messages=history))["message"]["content"] == "second turn"


def test_bad_requests_get_errors_in_openais_shape(sim):
    url = sim()
    responses = [
        fetch(url + "/v1/chat/completions", b"{"),
        ask(url, messages=[]),
        ask(url, max_tokens=-1),
        ask(url, model="other"),
        fetch(url + "/nowhere"),
    ]
    assert [response.status for response in responses] == [400, 400, 400, 404, 404]
    assert all(json.loads(response.data)["error"]["message"] for response in responses)


def test_it_can_demand_a_key(sim):
    url = sim("--api-key-env", "KEY", env={"KEY": "sesame"})
    assert fetch(url + "/v1/models").status == 401
    assert fetch(url + "/v1/models", headers={"Authorization": "Bearer sesame"}).status == 200


def test_it_survives_pipelined_requests_and_clients_that_leave(sim):
    url = sim("--ttft-ms", 50)
    body = b'{"messages":[{"role":"user","content":"x"}],"max_tokens":2}'
    request = b"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body) + body
    address = ("127.0.0.1", int(url.rsplit(":", 1)[1]))
    with socket.create_connection(address) as leaver:
        leaver.sendall(request)
    with socket.create_connection(address, timeout=10) as client:
        client.sendall(request)
        time.sleep(0.01)
        client.sendall(request)
        received = b""
        while received.count(b"total_tokens") < 2:
            received += (more := client.recv(65536))
            assert more


def test_bad_input_at_the_start(sim, tmp_path):
    (tmp_path / "r.jsonl").write_text('{"content": "a"}\n{"contnet": "b"}\n')
    cases = [
        (["--listen", "127.0.0.1:0", "--replies", tmp_path / "r.jsonl"], "r.jsonl:2: "),
        (["--listen", sim().removeprefix("http://")], "already in use"),
        (["--listen", "127.0.0.1:0", "--silent-tail", "1.5"], "from 0 to 1"),
        (["--listen", "127.0.0.1:port"], "HOST:PORT"),
        (["--listen", "127.0.0.1:0", "--ttft-ms", "1,5"], "takes a number"),
    ]
    for arguments, message in cases:
        done = fakrun("sim", "--model", "m", *arguments)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_stream_reaches_an_old_client_that_asks_to_keep_its_connection(sim):
    body = b'{"model":"m","stream":true,"messages":[{"role":"user","content":"a"}]}'
    head = b"POST /v1/chat/completions HTTP/1.0\r\nConnection: keep-alive\r\n"
    with socket.create_connection(("127.0.0.1", int(sim().split(":")[-1])), 20) as client:
        client.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body) + body)
        reply = client.makefile("rb").read()
    assert (b"Content-Length" in reply, b"[DONE]" in reply) == (False, True)


@pytest.mark.timed
def test_a_server_without_descriptors_turns_clients_away_and_recovers(sim, program):
    url = sim()
    resource.prlimit(program.processes[-1].pid, resource.RLIMIT_NOFILE, (20, 20))
    with contextlib.ExitStack() as stack:
        address = ("127.0.0.1", int(url.split(":")[-1]))
        clients = [stack.enter_context(socket.create_connection(address, 5)) for _ in range(25)]
        assert clients[-1].recv(1) == b""
    time.sleep(0.2)
    assert fetch(url + "/health").status == 200
