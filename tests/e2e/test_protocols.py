"""The four protocols: what is sent in each, and that a reply means the same in each."""

import json

import pytest
from harness import entry, named, two_arms
from mocks import event, fetch

PROTOCOLS = ["chat", "completions", "messages", "responses"]
SMALL = ["--concurrency=2", "--requests=4", "--warmup=0", "--input-tokens=40", "--output-tokens=8"]
ONE = ["--concurrency=1", "--requests=1", "--warmup=0", "--model=m"]


def value(done, name, **labels):
    return done.metric("sweep", name, **labels)["value"]


def recorder(serve, upstream):
    def forward(exchange):
        reply = fetch(upstream + exchange.path, exchange.raw or None)
        exchange.reply(reply.data, reply.status)

    return serve(forward)


def posted(server):
    return [json.loads(raw) for _, _, raw in server.requests if raw]


def one_prompt(tmp_path, **row):
    (tmp_path / "one.jsonl").write_text(json.dumps(row or {"prompt": "Hello there"}))
    return [f"--prompts={tmp_path / 'one.jsonl'}", "--tag-prompts=false", *ONE]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_sweep_counts_the_same_in_each(run, sim, protocol):
    done = run("rung", "sweep", "--url", sim(), "--protocol", protocol, *SMALL)
    assert done.faults() == set(), done
    assert (value(done, "input_tokens"), value(done, "output_tokens")) == (160, 32)
    assert done.metric("sweep", "e2el", stat="p50")["n"] == 4
    assert ("no chat template" in done.notes("sweep")) == (protocol == "completions")
    assert ("can't force" in done.notes("sweep")) == (protocol == "messages")
    assert done.json("sweep/evidence/setup.json")["forces_length"] == (protocol != "messages")
    assert done.verify().returncode == done.code


@pytest.mark.timed
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_sweep_times_the_same_in_each(run, sim, protocol):
    url = sim("--ttft-ms=40", "--tpot-ms=10")
    done = run("rung", "sweep", "--url", url, "--protocol", protocol, *SMALL)
    assert value(done, "ttft", stat="p50") == pytest.approx(42, abs=3)
    assert value(done, "tpot", stat="p50") == pytest.approx(10, abs=1)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_input_tokens_include_the_cached_ones(run, sim, protocol):
    flags = ["--workload=trace", "--generated-sessions=2", "--generated-turns=4", "--replay=once"]
    flags += ["--think-time=false", "--concurrency=1", "--protocol", protocol]
    done = run("rung", "sweep", "--url", sim("--tpot-ms=0", "--ttft-ms=0"), *flags)
    corpus = done.json("sweep/evidence/setup.json")["workload"]["corpus"]
    assert value(done, "input_tokens") == corpus["input_tokens"]
    assert value(done, "cached_tokens") == pytest.approx(64 * corpus["hit_blocks"], rel=0.02)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_tax_works_in_each(run, sim, serve, protocol):
    engine = sim("--ttft-ms=1", "--tpot-ms=0.3")
    cases = "small,stream,tools-128k" + ",tool-call" * (protocol != "completions")
    urls = ["--url", engine, "--url", recorder(serve, engine).url]
    done = run("rung", "tax", *urls, "--protocol", protocol, "--count=8", f"--cases={cases}")
    passed = {check["id"] for check in done.result("tax")["checks"] if check["ok"]}
    assert {"both_legs_measured", "equal_reply_lengths", "no_prompt_shared"} <= passed, done


def test_what_cannot_speak_the_protocol_is_refused_before_anything_starts(battery, run, serve):
    server = serve(lambda exchange: exchange.reply({}))
    urls = ["--url", server.url, "--url", server.url + "/other"]
    witness = run("rung", "witness", *urls, "--protocol=responses")
    assert (witness.code, "speaks only chat" in witness.output) == (2, True), witness
    calls = run("rung", "tax", *urls, "--protocol=completions", "--cases=tool-call")
    assert (calls.code, "has no tools" in calls.output) == (2, True), calls
    text = two_arms(server.url + "/v1/messages") + entry("rung", "tax", arms=["raw", "gateway"])
    gateway = battery(text)
    assert (gateway.code, 'speak the protocol "messages"' in gateway.output) == (2, True), gateway
    assert server.requests == []


def test_our_gateway_passes_completions(battery, sim):
    rung = entry("rung", "tax", arms=["raw", "gateway"], count=8, cases="stream")
    done = battery(two_arms(sim("--ttft-ms=1") + "/v1/completions") + rung)
    assert done.lines("tax/evidence/stream/samples.jsonl")[-1]["reply"]["completion_tokens"] == 32
    assert "both_legs_measured" not in done.failed_checks("tax"), done


CALL = {"id": "c1", "type": "function", "function": {"name": "ls", "arguments": '{"path": "a"}'}}
TOOL = {"name": "ls", "parameters": {"type": "object"}}
RECORDED = {
    "messages": [
        {"role": "system", "content": 'Be "brief".'},
        {"role": "user", "content": "List."},
        {"role": "assistant", "content": "Yes.", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "b\nc"},
    ],
    "tools": [{"type": "function", "function": TOOL}],
    "tool_choice": "required",
    "max_completion_tokens": 30,
    "temperature": 0.5,
}


def test_a_users_chat_in_messages(run, sim, serve, tmp_path):
    server = recorder(serve, sim())
    flags = one_prompt(tmp_path, **RECORDED, stop="END")
    run("rung", "sweep", "--url", server.url + "/v1/messages", *flags)
    use = {"type": "tool_use", "id": "c1", "name": "ls", "input": {"path": "a"}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "b\nc"}
    assert posted(server)[-1] == {
        "system": 'Be "brief".',
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "List."}]},
            {"role": "assistant", "content": [{"type": "text", "text": "Yes."}, use]},
            {"role": "user", "content": [result]},
        ],
        "tools": [{"name": "ls", "input_schema": {"type": "object"}}],
        "tool_choice": {"type": "any"},
        "stop_sequences": ["END"],
    } | {"model": "m", "max_tokens": 30, "temperature": 0.5, "stream": True}
    headers = next(headers for _, headers, raw in server.requests if raw)
    assert headers["anthropic-version"] == "2023-06-01"


def test_a_users_chat_in_responses(run, sim, serve, tmp_path):
    server = recorder(serve, sim())
    run("rung", "sweep", "--url", server.url + "/v1/responses", *one_prompt(tmp_path, **RECORDED))
    assert posted(server)[-1] == {
        "input": [
            *RECORDED["messages"][:2],
            {"role": "assistant", "content": "Yes."},
            {"type": "function_call", "call_id": "c1"} | CALL["function"],
            {"type": "function_call_output", "call_id": "c1", "output": "b\nc"},
        ],
        "tools": [{"type": "function"} | TOOL],
        "tool_choice": "required",
        "max_output_tokens": 30,
    } | {"model": "m", "temperature": 0.5, "stream": True, "store": False}


def test_an_image_is_not_dropped_silently(run, tmp_path):
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    flags = one_prompt(tmp_path, messages=[image])
    done = run("rung", "sweep", "--url=http://127.0.0.1:1/v1/messages", *flags)
    assert (done.code, "one.jsonl:1: it has content that is not text" in done.output) == (2, True)


def first_reply(run, serve, tmp_path, protocol, body):
    server = serve(lambda exchange: exchange.reply(body if exchange.raw else {}))
    done = run("rung", "sweep", "--url", server.url, "--protocol", protocol, *one_prompt(tmp_path))
    return done, done.lines("sweep/evidence/c1/requests.jsonl")[0]["reply"]


def messages_stream(opening, ending, *last):
    text = {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "text_delta", "text": " a"},
    }
    return [
        {"type": "message_start", "message": {"usage": opening | {"output_tokens": 1}}},
        {"type": "ping"},
        *[text] * 3,
        *(last or [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}} | ending]),
    ]


@pytest.mark.parametrize(
    ("opening", "usage", "tokens_in", "cached"),
    [
        ({"input_tokens": 33}, {}, 33, None),
        ({"input_tokens": 33}, {"input_tokens": 0, "cache_read_input_tokens": 0}, 33, None),
        ({"input_tokens": 33}, {"input_tokens": 1, "cache_read_input_tokens": 32}, 33, 32),
        ({"input_tokens": 3, "cache_creation_input_tokens": 10}, {"input_tokens": 3}, 13, None),
    ],
)
def test_messages_counts_a_prompt_in_parts(run, serve, tmp_path, opening, usage, tokens_in, cached):
    events = messages_stream(opening, {"usage": usage | {"output_tokens": 3}})
    _, reply = first_reply(run, serve, tmp_path, "messages", b"".join(map(event, events)))
    counts = [reply.get(f"{kind}_tokens") for kind in ("prompt", "cached", "completion")]
    assert counts == [tokens_in, cached, 3]


DELTA = {"type": "response.output_text.delta", "delta": " a"}


@pytest.mark.parametrize(
    ("protocol", "events", "outcome"),
    [
        ("messages", messages_stream({}, {}, {"type": "ping"}), "truncated"),
        (
            "messages",
            messages_stream({}, {}, {"type": "error", "error": {"message": "too hot"}}),
            "server_error",
        ),
        ("responses", [DELTA], "truncated"),
        ("responses", [DELTA, {"type": "error", "message": "too hot"}], "server_error"),
        (
            "responses",
            [DELTA, {"type": "response.failed", "response": {"error": {"message": "too hot"}}}],
            "server_error",
        ),
        ("responses", [{"type": "response.completed", "response": {"output": []}}], "empty"),
        ("completions", [{"choices": [{"text": "a", "finish_reason": "abort"}]}], "server_error"),
    ],
)
def test_a_broken_stream_fails(run, serve, tmp_path, protocol, events, outcome):
    done, reply = first_reply(run, serve, tmp_path, protocol, b"".join(map(event, events)))
    assert (done.code, reply["outcome"]) == (1, outcome)
    assert ("too hot" in done.output) == ("too hot" in json.dumps(events))


@pytest.mark.parametrize(
    ("name", "tokens_in", "tokens_out", "chunks"),
    [
        ("completions", 3, 6, 6),
        ("messages", 33, 6, 6),
        ("messages-reasoning", 34, 4, 3),
        ("messages-tool", 37, 47, None),
        ("responses", 33, 6, 6),
        ("responses-reasoning", 34, 4, None),
    ],
)
def test_a_recorded_reply_of_vllm(run, serve, tmp_path, name, tokens_in, tokens_out, chunks):
    lines = (named("FAKRUN_REFERENCE_DATA") / f"vllm/{name}.txt").read_bytes().splitlines(True)
    body = b"".join(line for line in lines if not line.startswith(b"#"))
    _, reply = first_reply(run, serve, tmp_path, name.split("-")[0], body)
    found = reply["outcome"], reply["prompt_tokens"], reply["completion_tokens"]
    assert found == ("ok", tokens_in, tokens_out)
    assert reply["chunks"] == (chunks or reply["chunks"])
    assert ("first_answer_ns" in reply) == ("-" not in name)
