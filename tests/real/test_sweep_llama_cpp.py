"""The sweep against llama-server, and beside aiperf."""

import json
import subprocess

import pytest
from harness import CACHE


def value(run, name, **labels):
    return run.metric("sweep", name, **labels)["value"]


def test_a_trace_passes_and_the_engine_confirms_the_reuse(run, llama):
    sessions = ["--generated-sessions=2", "--generated-turns=5", "--generated-peak-tokens=1536"]
    flags = ["--workload=trace", "--replay=once", "--think-time=false", "--concurrency=1"]
    done = run("rung", "sweep", "--url", llama, *flags, *sessions, timeout=600)
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    assert "c1.no_other_traffic" in [check["id"] for check in done.result("sweep")["checks"]]
    records = done.lines("sweep/evidence/c1/requests.jsonl")
    assert len(records) == 10
    assert sum(record["hit_blocks"] for record in records) > 30
    for record in records:
        assert record["reply"]["prompt_tokens"] == pytest.approx(record["in"], rel=0.02)
        assert record["reply"]["cached_tokens"] == pytest.approx(64 * record["hit_blocks"], abs=32)


def test_a_fixed_workload_agrees_with_aiperf(run, llama, tmp_path):
    """aiperf's input length leaves out the chat template, so ours is set to what it really sent."""
    arguments = (
        f"profile --model m --url {llama} --endpoint-type chat --streaming --concurrency 1"
        " --request-count 9 --isl 128 --osl 16 --extra-inputs ignore_eos:true temperature:0"
        " --tokenizer HuggingFaceTB/SmolLM2-135M-Instruct --use-server-token-count"
        " --use-legacy-max-tokens --ui-type none --no-server-metrics --no-gpu-telemetry"
        " --artifact-dir peer"
    )
    subprocess.run([CACHE / "aiperf/bin/aiperf", *arguments.split()], cwd=tmp_path, check=True)
    peer = json.loads((tmp_path / "peer/profile_export_aiperf.json").read_text())
    length = round(peer["input_sequence_length"]["avg"])
    flags = ["--concurrency=1", "--requests=9", f"--input-tokens={length}", "--output-tokens=16"]
    done = run("rung", "sweep", "--url", llama, *flags, timeout=600)
    assert done.code == 0, done
    assert value(done, "output_tokens") == 9 * peer["output_sequence_length"]["avg"] == 9 * 16
    assert value(done, "input_tokens") == pytest.approx(9 * length, rel=0.02)
    theirs = {
        "ttft": "time_to_first_token",
        "tpot": "inter_token_latency",
        "e2el": "request_latency",
    }
    medians = {
        ours: (value(done, ours, stat="p50"), peer[name]["p50"]) for ours, name in theirs.items()
    }
    print(f"prompt tokens {value(done, 'input_tokens') / 9} and {length}; medians {medians}")
    # The engine's own speed moves from one minute to the next on a shared machine.
    assert all(0.5 < ours / theirs < 2 for ours, theirs in medians.values()), medians
