"""The filler's text, sessions at a coding agent's scale, and what is measured for AgentX."""

import json
import re
import statistics
from itertools import pairwise

import pytest
from harness import fakrun
from mocks import DONE, delta, engine, event

SMALL = ["--concurrency=2", "--requests=12", "--warmup=0", "--output-tokens=2"]
TOKENIZERS = {
    "words": lambda text: len(text.split()),
    "pieces": lambda text: len(
        re.findall(r" ?[A-Z]?[a-z]{1,7}| ?[A-Z]+|\d| ?[^\s\w]{1,2}|_|\s+", text)
    ),
}


def counting(tokenizer):
    def behave(exchange):
        if not exchange.raw:
            return engine()(exchange)
        tokens = sum(4 + tokenizer(message["content"]) for message in exchange.body["messages"])
        limit = exchange.body["max_tokens"]
        usage = {"prompt_tokens": tokens, "completion_tokens": limit}
        return exchange.stream([delta(content=" a")] * limit + [event({"usage": usage}), DONE])

    return behave


def measured(server):
    return [body["messages"] for body in server.chats() if "ignore_eos" in body]


@pytest.mark.parametrize("name", TOKENIZERS)
def test_code_has_the_asked_length(run, serve, name):
    server = serve(counting(TOKENIZERS[name]))
    done = run("rung", "sweep", "--url", server.url, "--text=code", "--input-tokens=2000", *SMALL)
    counts = [r["reply"]["prompt_tokens"] for r in done.lines("sweep/evidence/c2/requests.jsonl")]
    assert counts == [pytest.approx(2000, rel=0.02)] * 12
    text = "".join(messages[0]["content"] for messages in measured(server))
    assert len(set(re.findall(r"\w+", text))) > 1000
    assert all(mark in text for mark in ("def ", "func ", " INFO ", '": ', "Traceback"))


def common(a, b):
    pairs = enumerate(zip(a, b, strict=False))
    return next((n for n, (x, y) in pairs if x != y), min(len(a), len(b)))


def test_code_shares_the_prefixes_that_words_do(run, serve):
    flags = ["--workload=trace", "--generated-sessions=2", "--replay=once", "--think-time=false"]
    shared = {}
    for text in ("words", "code"):
        server = serve(counting(TOKENIZERS["words"]))
        run("rung", "sweep", "--url", server.url, *flags, "--concurrency=1", f"--text={text}")
        prompts = [" ".join(m["content"] for m in chat).split() for chat in measured(server)]
        shared[text] = [
            max(common(prompt, earlier) for earlier in prompts[:n])
            for n, prompt in enumerate(prompts[1:], 1)
        ]
    assert shared["code"] == pytest.approx(shared["words"], abs=3)
    assert sum(shared["code"]) > 50000


def test_a_file_of_the_users_own(run, serve, tmp_path):
    own = tmp_path / "mine.txt"
    own.write_text('Größe "quoted" back\\slash\ttab 漢字\nend of line\n')
    server = serve(engine(say=lambda body: ["a"] * 2))
    done = run("rung", "sweep", "--url", server.url, "--text", own, *SMALL)
    assert (done.faults(), done.metric("sweep", "input_tokens")["value"]) == (
        set(),
        pytest.approx(12 * 512, rel=0.005),
    )
    assert set(measured(server)[0][0]["content"].split()[1:]) == set(own.read_text().split())
    for content, words in ((b"one\n\xe9\n", "mine.txt:2: this is not UTF-8"), (b" \n", "no text")):
        own.write_bytes(content)
        refused = run("rung", "sweep", "--url", server.url, "--text", own)
        assert (refused.code, words in refused.output) == (2, True), refused


def test_sessions_at_the_real_scale():
    lines = fakrun("traces", "--scale=real", "--sessions=40").stdout.splitlines()
    sessions = [[r for r in json.loads(line)["requests"] if "in" in r] for line in lines]
    turns = [turn for session in sessions for turn in session]
    assert statistics.median(map(len, sessions)) == pytest.approx(107, rel=0.15)
    assert statistics.median(turn["in"] for turn in turns) == pytest.approx(195000, rel=0.1)
    assert statistics.median(turn["out"] for turn in turns) == pytest.approx(317, rel=0.1)
    reused = sum(
        len(set(before["hash_ids"]) & set(turn["hash_ids"])) >= 0.9 * len(turn["hash_ids"])
        for session in sessions
        for before, turn in pairwise(session)
    )
    assert reused / len(turns) == pytest.approx(0.96, abs=0.015)


@pytest.mark.timed
def test_the_preset_applies_the_rules_and_lists_the_differences(run, sim):
    url = sim("--tpot-ms=0.2", "--ttft-ms=5")
    flags = ["--url", url, "--preset=agentx", "--concurrency=2", "--generated-peak-tokens=1024"]
    done = run("rung", "sweep", *flags, "--duration-s=1.5", "--global-idle-cap-s=0.02")
    (check,) = [c for c in done.result("sweep")["checks"] if c["id"] == "agentx_valid"]
    assert (check["ok"], done.failed_checks("sweep") >= {"agentx_valid"}) == (False, True)
    assert ("under 900" in check["detail"], "generated" in check["detail"]) == (True, True)
    assert "differs from AgentX: the filler is fakrun's own code" in done.notes("sweep")
    export = done.json("sweep/inferencex/agg_c2.json")
    assert (export["fakrun"]["traffic"], export["fakrun"]["text"]) == ("generated", "code")
    assert export["num_requests_total"] == export["request_accounting"]["records_total"]

    rows = [row["reply"] for row in done.lines("sweep/evidence/c2/requests.jsonl")]
    per_token = [row["last_token_ns"] / 1e9 / row["completion_tokens"] for row in rows]
    p90 = statistics.quantiles(per_token, n=10, method="inclusive")[-1]
    exported = export["request_metrics"]["latency"]["e2e_norm_intvty"]
    metric = done.metric("sweep", "e2e_norm_interactivity", stat="p90")
    assert [metric["value"], exported["p90"]] == pytest.approx([1 / p90] * 2)
    assert exported["std"] == pytest.approx(statistics.pstdev(1 / r for r in per_token))
    lines = done.lines("sweep/evidence/c2/requests.jsonl")
    ends = sorted(row["sent_ns"] + row["reply"]["end_ns"] for row in lines)
    qps = export["request_metrics"]["qps"]
    assert (qps["samples"], qps["mean"]) == (1, sum(end < ends[0] + 1e9 for end in ends))

    for flag in ("--think-time=false", "--omit=ignore_eos", "--requests=5", "--time-scale=2"):
        refused = run("rung", "sweep", *flags, flag)
        assert (refused.code, "AgentX" in refused.output) == (2, True), refused


@pytest.mark.timed
def test_the_vllm_export_times_the_chunks_that_its_client_does(run, serve):
    def behave(exchange):
        if not exchange.raw or exchange.body["max_tokens"] == 1:
            return engine()(exchange)
        usage = event({"usage": {"prompt_tokens": 512, "completion_tokens": 2}})
        text, role = delta(content=" a"), delta(role="assistant", content="")
        last = delta("length", content="")
        return exchange.stream(
            [role, 0.05, text, 0.02, text, 0.05, last, 0.05, delta(), usage, DONE]
        )

    flags = ["--concurrency=1", "--requests=3", "--warmup=0", "--output-tokens=2"]
    done = run("rung", "sweep", "--url", serve(behave).url, *flags)
    export, rows = done.json("sweep/vllm/c1.json"), done.lines("sweep/evidence/c1/requests.jsonl")
    assert export["fakrun"]["follows"] == "vLLM 0.36.0"
    assert export["median_ttft_ms"] == done.metric("sweep", "ttft", stat="p50")["value"]
    assert export["latencies"] == pytest.approx([row["last_output_ns"] / 1e9 for row in rows])
    assert all(
        r["reply"]["last_token_ns"] < r["last_output_ns"] < r["last_choice_ns"] for r in rows
    )
    starts = [row["sent_ns"] - rows[0]["sent_ns"] for row in rows]
    assert export["max_concurrent_requests"] >= sum(start < 1e9 for start in starts) > 1
    assert (export["max_output_tokens_per_s"] >= 4, export["rtfx"]) == (True, 0)
