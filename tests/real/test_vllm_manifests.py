"""The bundled manifests, unedited, each starting a real vLLM with SmolLM2-135M-Instruct."""

import shutil

import pytest
from harness import HEAD, entry
from vllm_setup import CHECKPOINT, ENV, VLLM, thinking_model, tiny_model

MEASURED = ["contract", "preflight", "witness", "fidelity", "tax"]
FLOORS = ["turntax", "sessionbench", "fanbench", "radixbench"]
CPU = ["glm52-vllm", "--profile", "cpu", "--allow-pending"]
needs_fak = pytest.mark.skipif(not shutil.which("fak"), reason="there is no fak on the PATH")


def with_status(done, wanted):
    return [rung for rung, status in done.statuses.items() if status == wanted]


def test_the_main_battery_runs_on_the_cpu(run):
    done = run(*CPU, timeout=1500)
    assert (done.code, with_status(done, "PASS")) == (0, MEASURED + FLOORS), done
    assert with_status(done, "PENDING") == ["swebench-compare", "swebench-floor", "dsa"]
    assert "The run verifies" in done.verify().stdout
    identity = done.result("tax")["identity"]
    assert (identity["checkpoint"], identity["quant"]) == (CHECKPOINT, "fp32")
    assert "glm" not in str(identity).lower()
    assert done.json("final-check.json")["identity_basis"]["checkpoint"]["basis"] == "observed"
    (engine,) = done.json("preflight/preflight.json")["engines"]
    assert (engine["verdict"], engine["engine_version"][0].isdigit()) == ("READY", True)
    assert done.result("tax")["evidence"] == "live"
    assert "cached_tokens" in done.lines("tax/evidence/small/samples.jsonl")[-1]["reply"]


def test_speculation_is_swept_against_none(run):
    done = run("vllm", "--profile", "cpu", timeout=1500)
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    assert done.metric("sweep-plain", "acceptance_length") is None
    for concurrency in ("1", "4"):
        point = done.json(f"sweep-speculative/evidence/c{concurrency}/point.json")
        before, after = (point[f"counters_{when}"][0]["counters"] for when in ("before", "after"))
        accepted, drafts = (after[name] - before[name] for name in ("accepted_tokens", "drafts"))
        labels = {"concurrency": concurrency, "acceptance": "natural"}
        length = done.metric("sweep-speculative", "acceptance_length", **labels)["value"]
        assert (accepted > 0, length) == (True, pytest.approx(1 + accepted / drafts))
        assert done.metric("sweep-speculative", "tpot_ratio", **labels)["value"] > 0


@needs_fak
def test_fak_serve_is_measured_and_what_it_changes_stands_beside_the_figures(run):
    done = run(*CPU, "--profile", "fak", timeout=1500)
    assert (done.code, done.statuses["witness"], done.statuses["tax"]) == (0, "PASS", "PASS"), done
    assert "The run verifies" in done.verify().stdout
    fates = done.json("fidelity/fidelity.json")["arms"]["fak-gateway"]
    assert fates["long_history"]["fate"] == "kept"
    for probe, found in fates.items():
        assert (f"{probe} {found['fate']} (" in done.notes("tax")) == (found["fate"] != "kept")


@needs_fak
def test_a_model_that_thinks_first_gets_a_tax_through_fak_serve(run, tmp_path):
    model = thinking_model(tmp_path / "thinking")
    flags = [f"--set=checkpoint={model}", "--set=reasoning_parser=glm47", "--profile", "fak"]
    done = run(*CPU, *flags, timeout=1500)
    assert (done.code, done.statuses["tax"]) == (0, "PASS"), done
    raw = [line for line in done.lines("tax/evidence/small/samples.jsonl") if line["leg"] == "raw"]
    assert all(line["reply"]["reasoning_bytes"] for line in raw)
    assert [done.metric("tax", "added_latency", case=c)["n"] for c in ("small", "stream")] == [8, 8]


def test_a_matrix_over_the_batch_limit_and_a_capacity(run, tmp_path):
    command = [str(VLLM), "serve", str(tiny_model(tmp_path / "tiny")), "--served-model-name", "m"]
    command += ["--host", "127.0.0.1", "--port", "@PORT@", "--load-format", "dummy"]
    command += ["--dtype", "float32", "--enforce-eager", "--max-model-len", "1024"]
    command += ["--max-num-seqs", "${max_num_seqs}"]
    text = HEAD + "[matrix]\nmax_num_seqs = [1, 8]\n"
    text += entry("service", "vllm", command=command, timeout_s=600)
    text += 'ready = "http://127.0.0.1:@PORT@/health"\n'
    text += "".join(f'env.{name} = "{value}"\n' for name, value in ENV.items())
    text += entry("arm", "main", url="http://127.0.0.1:${vllm.port}/v1") + "setup = {}\n"
    work = {"arm": "main", "input_tokens": 64, "output_tokens": 16}
    text += entry("rung", "sweep", concurrency=[1, 8], requests=64, **work)
    text += entry("rung", "capacity", ttft_ms=500, attainment=0.9, max_probe_s=8, **work)
    (tmp_path / "matrix.toml").write_text(text + entry("rung", "frontier", sweeps=["sweep"]))
    done = run(tmp_path / "matrix.toml", timeout=1500)
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    rates = {}
    for limit in (1, 8):
        engine = done.json(f"sweep--{limit}/evidence/setup.json")["engine"]
        assert (engine["name"], engine["batch_limit"]) == ("vllm", limit)
        rates[limit] = done.metric(f"capacity--{limit}", "max_rate")["value"]
        saturated = done.metric(f"sweep--{limit}", "request_throughput", concurrency="8")["value"]
        assert 0.5 < rates[limit] / saturated < 2, done
    assert rates[8] > rates[1], done
    assert done.metric("frontier", "on_frontier", max_num_seqs="8", concurrency="8")["value"] == 1


def test_vllm_and_llama_cpp_are_compared_on_one_checkpoint(run):
    done = run(
        "engines", "--profile", "cpu", "--set=sglang=/absent", "--set=fak=/absent", timeout=1500
    )
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    assert with_status(done, "PASS") == ["vllm", "llama-cpp", "frontier"], done
    vllm, llama = done.result("frontier")["tables"][1]["rows"]
    assert vllm[4:] == ["fp32 (observed)", "1024 (observed)", "4 (observed)"]
    assert llama[4:] == ["fp32 (declared)", "1024 (observed)", "4 (observed)"]
    assert (vllm[2], llama[2]) == (f"{CHECKPOINT} (observed)", f"{CHECKPOINT} (declared)")
    assert "quotable" not in done.metric("frontier", "on_frontier"), done
