import contextlib
import hashlib
import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually, fakrun
from mocks import DONE, delta, event, events, fetch

SECRET = "sk-" + "a1b2c3d4" * 4
KEYS = {"OURS": "client-key", "THEIRS": "engine-key"}
CHAT = "/v1/chat/completions"
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}
ANSWER = b'{ "id": "x",\n "big": 18446744073709551615, "choices": [{"message": {"content": "a"}}] }'


def history(content):
    call = {"id": "c1", "function": {"name": "fetch_url", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "c1", "content": content}
    return {"messages": [{"role": "assistant", "tool_calls": [call]}, result]}


def call(id, name, arguments="{}"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def proposing(*calls, content=None):
    message = {"role": "assistant", "content": content, "tool_calls": list(calls)}
    body = {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]}
    return lambda exchange: exchange.reply(body)


@pytest.fixture
def front(serve, program, tmp_path):
    """An upstream that behaves so, with the gateway's URL as `.gateway`."""

    def start(behaviour, policy=None, *flags):
        upstream = serve(behaviour)
        (tmp_path / "policy.json").write_text(json.dumps(policy))
        flags += () if policy is None else ("--policy", tmp_path / "policy.json")
        upstream.gateway = program("gateway", "--upstream", upstream.url, *flags, env=KEYS)
        return upstream

    return start


def open_stream(url):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=20)
    connection.request("POST", CHAT, json.dumps(HELLO))
    return connection


def test_what_needs_no_judging_passes_byte_for_byte(front):
    upstream = front(lambda x: x.reply(ANSWER, headers={"X-Request-Id": "7"}))
    body = (
        b'{"seed": 18446744073709551615, "t": 1.50,\n "messages": [{"content": "\\u00e9\\u0000"}]}'
    )
    response = fetch(
        upstream.gateway + CHAT + "?a=b", body, {"Authorization": "Bearer k", "X-T": "1"}
    )
    path, headers, received = upstream.requests[0]
    assert (path, received) == (CHAT + "?a=b", body)
    assert (headers["Authorization"], headers["X-T"]) == ("Bearer k", "1")
    assert (response.data, response.headers["X-Request-Id"]) == (ANSWER, "7")


def test_other_routes_and_errors_pass_unchanged(front):
    upstream = front(lambda x: x.reply(b"\x00no " + x.command.encode() + x.raw, 418))
    assert fetch(upstream.gateway + "/version").data == b"\x00no GET"
    assert (
        fetch(upstream.gateway + "/v1/files/1", b"\x00\xff", method="PUT").data[-5:]
        == b"PUT\x00\xff"
    )
    assert fetch(upstream.gateway + CHAT, history(SECRET)).status == 418
    assert [path for path, _, _ in upstream.requests] == ["/version", "/v1/files/1", CHAT]


def test_a_poisoned_result_is_swapped_for_the_same_stub_on_every_turn(front):
    upstream = front(lambda x: x.reply(ANSWER))
    request = history(f"key: {SECRET}")
    request["messages"].append({"role": "tool", "tool_call_id": "c2", "content": "x" * 10000})
    replies = [json.loads(fetch(upstream.gateway + CHAT, request).data) for _ in range(2)]
    first, second = upstream.chats()
    stub = json.loads(first["messages"][1]["content"])
    assert (stub["_quarantined"], stub["reason"], stub["len"]) == (True, "SECRET_EXFIL", 40)
    assert first == second
    assert first["messages"][2] == request["messages"][2]
    poisoned, clean = replies[0]["fak"]["result_admissions"]
    assert (poisoned["tool_call_id"], poisoned["tool"]) == ("c1", "fetch_url")
    assert (poisoned["verdict"]["kind"], clean["verdict"]["kind"]) == ("QUARANTINE", "ALLOW")
    assert replies[0]["big"] == 18446744073709551615


def known_results(upstream):
    page = fetch(upstream.gateway + "/metrics").data.decode()
    return int(page.split("\nfak_gateway_known_results_total ")[1].split()[0])


@pytest.mark.parametrize(("size_mb", "known"), [(16, 41), (0.04, 1), (0, 0)])
def test_only_the_very_same_result_is_spared_the_screen(front, size_mb, known):
    upstream = front(lambda x: x.reply(ANSWER), None, f"--remember-mb={size_mb}")

    def verdict(text):
        reply = json.loads(fetch(upstream.gateway + CHAT, history(text)).data)
        return reply["fak"]["result_admissions"][0]["verdict"]

    clean = " " * 4000
    first = verdict(clean)
    assert (verdict(clean), first["kind"]) == (first, "ALLOW")
    for at in range(0, 3960, 90):  # mostly where the hash does not look
        assert verdict(clean[:at] + SECRET + clean[at + len(SECRET) :])["kind"] == "QUARANTINE"
    for text in [f"{number} {clean}" for number in range(40)] * 2:  # more than the small ring holds
        assert verdict(text) == first
    assert known_results(upstream) == known


def test_a_secret_can_not_hide(front):
    upstream = front(lambda x: x.reply(ANSWER))
    plain = json.dumps(history(SECRET))
    parts = [{"type": "text", "text": text} for text in (SECRET[:9], SECRET[9:])]
    hidden = [
        (CHAT, plain.replace("sk-", "\\u0073k-")),
        (CHAT, plain.replace("sk-", "\\u0000sk-")),
        (CHAT, plain.replace('"tool"', '"\\u0074ool"')),
        (CHAT, plain.replace('"content"', '"content": "fine", "content"')),
        (CHAT, json.dumps(history(parts))),
        (CHAT, json.dumps(history(json.dumps({"lines": "a\n" + SECRET})))),
        ("/v1/chat/%63ompletions/", plain),
        ("/invocations", plain),
        ("/invocations", plain.replace("{", '{"x": NaN, ', 1)),
        (CHAT, json.dumps(history([part | {"cache_control": {"type": "x"}} for part in parts]))),
        (CHAT, json.dumps(history({SECRET: 1}))),
        (CHAT, plain.replace("messages", "Messages")),
        (CHAT, json.dumps({"messages": [history(SECRET)["messages"]]})),
        ("/invocations", "\ufeff" + plain),
        ("/v1/responses", json.dumps({"input": [{"output": SECRET}]})),
    ]
    statuses = [fetch(upstream.gateway + path, body.encode()).status for path, body in hidden]
    assert statuses == [200, 200, 200, 400, 200, 200, 200, 200, 400, 200, 200, 400, 400, 400, 400]
    assert not any(SECRET[-16:].encode() in raw for _, _, raw in upstream.requests)


def test_without_a_policy_every_tool_is_allowed(front):
    proposed = call("a", "rm", '{ "path": "/" }')
    reply = json.loads(fetch(front(proposing(proposed)).gateway + CHAT, HELLO).data)
    assert reply["choices"][0]["message"]["tool_calls"] == [proposed]
    digest = "sha256:" + hashlib.sha256(b'{ "path": "/" }').hexdigest()
    verdict = {"kind": "ALLOW", "by": "policy"}
    assert reply["fak"] == {
        "adjudications": [
            {"tool_call_id": "a", "tool": "rm", "args_digest": digest, "admitted": True}
            | {"verdict": verdict}
        ]
    }


POLICY = {"version": "fak-policy/v1", "allow": ["ls"], "deny": {"rm": "POLICY_BLOCK"}}


def test_refused_calls_are_removed(front):
    upstream = front(proposing(call("a", "rm"), call("b", "ls"), call("c", "ls", "{")), POLICY)
    reply = json.loads(fetch(upstream.gateway + CHAT, HELLO).data)
    assert reply["choices"][0]["message"]["tool_calls"] == [call("b", "ls")]
    assert reply["choices"][0]["finish_reason"] == "tool_calls"
    reasons = [a["verdict"].get("reason") for a in reply["fak"]["adjudications"]]
    assert reasons == ["POLICY_BLOCK", None, "MALFORMED"]


@pytest.mark.parametrize(
    ("content", "ending"), [(None, "other: DENY (DEFAULT_DENY/TERMINAL)"), ("Let me.", "Let me.")]
)
def test_when_all_are_refused_the_reply_stops(front, content, ending):
    upstream = front(proposing(call("a", "other"), content=content), POLICY)
    choice = json.loads(fetch(upstream.gateway + CHAT, HELLO).data)["choices"][0]
    assert (choice["finish_reason"], "tool_calls" in choice["message"]) == ("stop", False)
    assert choice["message"]["content"].endswith(ending)


@pytest.mark.parametrize("finish", [delta("tool_calls"), delta()], ids=["finished", "only-done"])
def test_streamed_calls_are_held_judged_and_sent_whole(front, finish):
    pieces = [
        delta(content="On it."),
        delta(tool_calls=[{"index": 0} | call("a", "rm")]),
        delta(tool_calls=[{"index": 1} | call("b", "ls", '{"x"')]),
        delta(tool_calls=[{"index": 1, "function": {"arguments": ":1}"}}]),
        finish,
        DONE,
    ]
    data = fetch(front(lambda x: x.stream(pieces), POLICY).gateway + CHAT, history("fine")).data
    *earlier, last = events(data)
    assert data.startswith(pieces[0])
    assert data.endswith(DONE)
    assert "tool_calls" not in str(earlier)
    assert last["choices"][0]["delta"]["tool_calls"] == [{"index": 0} | call("b", "ls", '{"x":1}')]
    assert [a["admitted"] for a in last["fak"]["adjudications"]] == [False, True]
    assert len(last["fak"]["result_admissions"]) == 1


def test_text_streams_live_and_unchanged(front):
    seen = threading.Event()
    pieces = [b": ping\r\n\r\n", delta(content="a"), delta("stop"), event({"usage": {}}), DONE]

    def wait_for_reader():
        yield from pieces[:2]
        yield from pieces[2:] if seen.wait(10) else []

    response = open_stream(front(lambda x: x.stream(wait_for_reader())).gateway).getresponse()
    early = response.read(len(pieces[0] + pieces[1]))
    seen.set()
    assert early + response.read() == b"".join(pieces)


@pytest.mark.parametrize(
    "rest",
    [[delta(tool_calls=[call("a", "rm")])], [b'data: {"choices":[],"choices":[]}\n\n', DONE]],
    ids=["cut", "unreadable"],
)
def test_a_broken_stream_stays_broken(front, rest):
    upstream = front(lambda x: x.stream([delta(content="a"), *rest], end=len(rest) > 1))
    with pytest.raises(http.client.IncompleteRead) as cut:
        fetch(upstream.gateway + CHAT, HELLO)
    assert cut.value.partial.startswith(delta(content="a"))
    assert b"rm" not in cut.value.partial
    assert len(upstream.requests) == 1


def test_an_upstream_that_is_down_or_unreadable_gives_502(front, program):
    down = program("gateway", "--upstream", "http://127.0.0.1:1")
    for gateway in (down, front(lambda x: x.reply(b"<html>")).gateway):
        response = fetch(gateway + CHAT, HELLO)
        assert (response.status, json.loads(response.data)["error"]["code"]) == (
            502,
            "bad_upstream",
        )


@pytest.mark.timed
def test_a_slow_reader_slows_the_upstream_and_one_that_leaves_ends_it(front):
    sent, ended = [], threading.Event()

    def flood(exchange):
        try:
            exchange.stream(sent.append(i) or delta(content="x" * 65536) for i in range(2000))
        finally:
            ended.set()

    connection = open_stream(front(flood).gateway)
    response = connection.getresponse()
    time.sleep(1)
    stalled = len(sent)
    assert stalled < 1000
    assert len(response.read(stalled * 65536 + (1 << 20))) > stalled * 65536
    response.close()
    connection.close()
    assert eventually(ended.is_set)
    assert len(sent) < 2000


def test_a_bad_policy_stops_it(tmp_path):
    for text, message in [('{"allow": ["a",]}', "p.json:1:16: "), ('{"alow": []}', '"alow"')]:
        (tmp_path / "p.json").write_text(text)
        flags = ["--listen", "127.0.0.1:0", "--upstream", "http://127.0.0.1:1"]
        done = fakrun("gateway", *flags, "--policy", tmp_path / "p.json")
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_custom_tools_are_judged_by_name_and_the_older_form_is_refused(front):
    calls = [{"id": n, "type": "custom", "custom": {"name": n, "input": "x"}} for n in ("ls", "rm")]
    for policy, kept in [(None, calls), (POLICY, calls[:1])]:
        reply = json.loads(fetch(front(proposing(*calls), policy).gateway + CHAT, HELLO).data)
        assert reply["choices"][0]["message"]["tool_calls"] == kept
    older = {"choices": [{"message": {"function_call": {"name": "rm", "arguments": "{}"}}}]}
    assert fetch(front(lambda x: x.reply(older), POLICY).gateway + CHAT, HELLO).status == 502


@pytest.mark.parametrize("streamed", [False, True])
def test_a_redacted_field_never_reaches_the_client(front, streamed):
    proposed = call("a", "ls", '{"z": 1.50, "auth": {"password": "hunter2"}}')
    pieces = [delta(tool_calls=[{"index": 0} | proposed]), delta("tool_calls"), DONE]
    behaviour = (lambda x: x.stream(pieces)) if streamed else proposing(proposed)
    data = fetch(
        front(behaviour, POLICY | {"redact_fields": ["password"]}).gateway + CHAT, HELLO
    ).data
    reply = events(data)[-1] if streamed else json.loads(data)
    (kept,) = reply["choices"][0]["delta" if streamed else "message"]["tool_calls"]
    assert kept["function"]["arguments"] == '{"z": 1.50, "auth": {"password": "[REDACTED]"}}'
    assert reply["fak"]["adjudications"][0]["verdict"]["kind"] == "TRANSFORM"
    assert b"hunter2" not in data


@pytest.mark.parametrize(
    ("flags", "sent"), [([], None), (["--api-key-env=THEIRS"], "Bearer engine-key")]
)
def test_a_client_key_is_required_and_goes_no_further(front, flags, sent):
    upstream = front(lambda x: x.reply(ANSWER), None, "--require-key-env=OURS", *flags)
    keys = [{}, {"Authorization": "Bearer client-ke"}, {"Authorization": "Bearer client-key"}]
    assert [fetch(upstream.gateway + CHAT, HELLO, key).status for key in keys] == [401, 401, 200]
    assert [headers["Authorization"] for _, headers, _ in upstream.requests] == [sent]
    assert [fetch(upstream.gateway + path).status for path in ("/healthz", "/metrics")] == [
        200,
        401,
    ]


def test_a_large_body_is_refused(front):
    upstream = front(lambda x: x.reply(ANSWER), None, "--max-body-mb=0.01")
    response = fetch(upstream.gateway + CHAT, history("x" * 11000))
    assert (response.status, json.loads(response.data)["error"]["code"]) == (413, "too_large")
    assert fetch(upstream.gateway + CHAT, history("x" * 10000)).status == 200


@pytest.mark.timed
def test_silence_is_limited_on_both_sides_and_a_long_stream_is_not(front):
    def behave(exchange):
        if b"Hello" in exchange.raw:
            return exchange.stream([*[delta(content="a"), 0.1] * 12, DONE])
        return time.sleep(3)

    gateway = front(behave, None, "--idle-timeout=0.8s").gateway
    with socket.create_connection(("127.0.0.1", int(gateway.rsplit(":")[2])), 10) as idle:
        assert fetch(gateway + CHAT, HELLO).data.endswith(DONE)
        assert idle.recv(1) == b""
    assert fetch(gateway + CHAT, history("fine")).status == 504


def test_a_request_is_not_sent_again_when_a_kept_connection_dies(front):
    upstream = front(lambda x: x.reply(ANSWER) if x.nth == 1 else x.reset())
    assert [fetch(upstream.gateway + CHAT, HELLO).status for _ in range(2)] == [200, 502]
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    ("engine", "route"), [("vllm", "/reset_prefix_cache"), ("sglang", "/flush_cache")]
)
def test_the_cache_is_reset_once_for_each_bad_result(front, engine, route):
    upstream = front(lambda x: x.reply(ANSWER), None, f"--engine-cache={engine}")
    for result in ("fine", SECRET, SECRET, SECRET + "2"):
        assert fetch(upstream.gateway + CHAT, history(result)).status == 200
    assert [path for path, _, _ in upstream.requests] == [CHAT, route, CHAT, CHAT, route, CHAT]
    page = fetch(upstream.gateway + "/metrics").data.decode().splitlines()
    labels = 'operation="proxy_admit",verdict="QUARANTINE",reason="SECRET_EXFIL"'
    expected = [f"operations_total{{{labels}}} 3", "cache_resets_total 2", "inflight_requests 0"]
    assert {f"fak_gateway_{line}" for line in [*expected, "http_requests_total 4"]} <= set(page)


def test_chats_with_the_same_bad_result_wait_for_one_reset(front):
    order = []

    def behave(exchange):
        time.sleep(0.3 if exchange.path != CHAT else 0)
        order.append(exchange.path)
        exchange.reply(ANSWER)

    url = front(behave, None, "--engine-cache=vllm").gateway + CHAT
    with ThreadPoolExecutor(3) as pool:
        statuses = list(pool.map(lambda _: fetch(url, history(SECRET)).status, range(3)))
    assert (statuses, order) == ([200] * 3, ["/reset_prefix_cache", CHAT, CHAT, CHAT])


@pytest.mark.parametrize(("gives_way", "status"), [(True, 200), (False, 502)])
def test_a_busy_engine_that_declines_a_reset_is_pressed(front, gives_way, status):
    def behave(x):
        x.reply(ANSWER if x.path == CHAT else {"success": gives_way and "running" in x.path})

    upstream = front(behave, None, "--engine-cache=vllm")
    assert fetch(upstream.gateway + CHAT, history(SECRET)).status == status
    assert len(upstream.requests) == 2 + gives_way


def test_a_target_can_not_climb_out_of_the_upstream(front):
    upstream = front(lambda x: x.reply({}))
    targets = ["/v1/../../other", "/v1/%2e%2e/x", "/v1/a/./b?up=/../"]
    assert [fetch(upstream.gateway + target).status for target in targets] == [400, 400, 200]
    assert [path for path, _, _ in upstream.requests] == targets[2:]


@pytest.mark.timed
def test_a_steady_reader_of_a_long_reply_is_not_idle(front):
    body = b'{"pad": "%s"}' % (b"x" * 12_000_000)
    upstream = front(lambda x: x.reply(body), None, "--idle-timeout=1s")
    with contextlib.closing(open_stream(upstream.gateway)) as connection:
        response, size = connection.getresponse(), 0
        while piece := response.read(100_000):
            size += len(piece)
            time.sleep(0.02)
    assert size == len(body)


@pytest.mark.parametrize(
    "flood",
    [
        delta(tool_calls=[call(f"c{i}", "ls") | {"index": i} for i in range(1025)]),
        delta(tool_calls=[call("c", "ls") | dict.fromkeys(map(str, range(65)), 1)]),
        event({"choices": [{"index": i, "delta": {}} for i in range(1025)]}),
    ],
    ids=["calls", "members", "choices"],
)
def test_a_stream_with_too_much_to_hold_is_cut(front, flood):
    with pytest.raises(http.client.IncompleteRead) as cut:
        fetch(front(lambda x: x.stream([flood, delta("tool_calls"), DONE])).gateway + CHAT, HELLO)
    assert b"1,024 tool calls" in cut.value.partial
    assert b'"ls"' not in cut.value.partial


def test_a_reply_with_too_many_calls_does_not_pass(front):
    calls = [call(f"c{i}", "ls") for i in range(1025)] + [call("last", "rm")]
    assert fetch(front(proposing(*calls), POLICY).gateway + CHAT, HELLO).status == 502


def test_no_chat_follows_a_reset_that_failed(front):
    upstream = front(lambda x: x.reply({}, 404), None, "--engine-cache=vllm")
    replies = [fetch(upstream.gateway + CHAT, history(SECRET)) for _ in range(2)]
    assert [(r.status, b"DEV_MODE" in r.data) for r in replies] == [(502, True)] * 2
    assert upstream.chats() == []


def test_a_call_in_a_form_that_is_not_judged_does_not_pass(front):
    both = call("a", "ls") | {"custom": {"name": "rm", "input": ""}}
    assert fetch(front(proposing(both), POLICY).gateway + CHAT, HELLO).status == 502
    whole = event({"choices": [{"message": {"tool_calls": [call("a", "rm")]}}]})
    with pytest.raises(http.client.IncompleteRead) as cut:
        fetch(front(lambda x: x.stream([whole, DONE]), POLICY).gateway + CHAT, HELLO)
    assert b'"rm"' not in cut.value.partial


def test_a_connection_that_the_engine_is_about_to_close_is_not_reused(program, serve):
    """vLLM closes one after 5 idle seconds."""
    uses = []
    server = serve(lambda exchange: (uses.append(exchange.nth), exchange.reply(ANSWER)))
    url = program("gateway", "--upstream", server.url).removesuffix("/v1") + CHAT
    for pause_s in (0, 0.2, 4.1):
        time.sleep(pause_s)
        assert fetch(url, HELLO).status == 200
    assert uses == [1, 2, 1]
