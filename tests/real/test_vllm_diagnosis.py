"""Canaries, the timeline and the cache ledger on a real vLLM with SmolLM2-135M-Instruct. Its batch
holds two requests, and its cache 2,048 tokens."""

import json

import pytest
from vllm_setup import CHECKPOINT, PROFILE, VLLM, free_port, serving


@pytest.fixture(scope="module")
def vllm(tmp_path_factory):
    port = free_port()
    command = [VLLM, "serve", CHECKPOINT, "--revision", PROFILE["revision"], "--host=127.0.0.1"]
    command += [f"--port={port}", "--dtype=float32", "--enforce-eager", "--max-model-len=1024"]
    command += ["--max-num-seqs=2", "--num-gpu-blocks-override=17", "--block-size=128"]
    command += ["--enable-prompt-tokens-details"]
    with serving(
        command, f"http://127.0.0.1:{port}", tmp_path_factory.mktemp("vllm") / "log"
    ) as url:
        yield url


def test_the_answers_hold_while_requests_queue_and_abort(run, vllm):
    flags = ["--concurrency=6", "--requests=24", "--warmup=0", "--input-tokens=160"]
    flags += ["--output-tokens=24", "--canary-max-tokens=24", "--canaries=generated"]
    done = run(
        "rung",
        "sweep",
        "--url",
        vllm,
        *flags,
        "--canary-share=0.5",
        "--abort-share=0.15",
        timeout=600,
    )
    assert (done.faults(), done.verify().returncode) == (set(), 0), done
    accuracy = done.metric("sweep", "canary_accuracy")
    assert (accuracy["n"], accuracy["value"] >= 0.5) == (12, True), done
    assert done.metric("sweep", "requests_aborted")["value"] >= 2
    rows = [row for row in done.export("--timeline") if row["server_waiting"]]
    assert max(int(row["server_waiting"]) for row in rows) >= 3
    assert max(int(row["server_running"]) for row in rows) == 2
    assert max(float(row["server_kv_usage"]) for row in rows) > 0


def test_a_cache_too_small_for_the_sessions_loses_efficiency(run, vllm, tmp_path):
    def efficiency(sessions):
        turn = {"output_length": 2, "input_length": 40}
        rows = [
            {"session_id": f"s{s}", **turn} | ({"input_length": 600} if number == 0 else {})
            for s in range(sessions)
            for number in range(3)
        ]
        path = tmp_path / f"{sessions}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        flags = ["--traces", path, f"--concurrency={sessions}"]
        done = run("rung", "sweep", "--url", vllm, *flags, timeout=600)
        assert done.faults() == set(), done
        point = done.json(f"sweep/evidence/c{sessions}/point.json")
        hits = [point[f"counters_{at}"][0]["counters"]["cache_hits"] for at in ("before", "after")]
        assert done.metric("sweep", "cached_tokens")["value"] <= hits[1] - hits[0]
        return done.metric("sweep", "cache_efficiency")["value"]

    assert efficiency(2) == 1
    assert efficiency(6) < 0.5


def test_accuracy_is_scored(run, vllm, tmp_path):
    capitals = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Germany": "Lima"}
    rows = [{"prompt": f"What is the capital of {c}?", "expect": e} for c, e in capitals.items()]
    (tmp_path / "q.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    done = run(
        "rung", "accuracy", "--url", vllm, "--questions", tmp_path / "q.jsonl", "--max-tokens=16"
    )
    assert (done.status, done.metric("accuracy", "accuracy")["value"]) == ("COMPLETE", 0.75), done
