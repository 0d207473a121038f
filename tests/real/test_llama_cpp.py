"""The battery against llama.cpp serving SmolLM2-135M-Instruct, as `./bootstrap engine` installs."""

import shutil
import uuid

import pytest
from forger import edit_json, rewrite_checksums
from harness import MANIFESTS, Run, fakrun, processes_with

MARKER = uuid.uuid4().hex


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    return Run(folder, MANIFESTS / "llama-cpp.toml", env={"MARKER": MARKER}, timeout=1200)


def test_the_battery_completes_on_live_evidence(real):
    assert (real.code, real.status) == (0, "COMPLETE"), real
    assert real.json("preflight/preflight.json")["summary"]["node_verdict"] == "READY"
    witness = real.json("witness/full-size-serving-witness.json")
    assert (witness["evidence"], witness["summary"]["quarantine_evidence"]) == ("live", "tap")
    assert real.metric("tax", "decode_tps_tax", case="stream")["n"] == 20
    assert "added_latency" in (real.folder / "BENCHMARK-AUTHORITY-DRAFT.md").read_text()


def test_it_verifies_with_the_engine_stopped(real):
    assert not processes_with(MARKER)
    done = real.verify()
    assert (done.returncode, done.stdout.splitlines()[-1][:8]) == (0, "COMPLETE")


def test_one_changed_byte_of_evidence_does_not_verify(real, tmp_path):
    samples = shutil.copytree(real.folder, tmp_path / "copy") / "tax/evidence/small/samples.jsonl"
    samples.write_bytes(samples.read_bytes().replace(b"200", b"201", 1))
    assert fakrun("verify", tmp_path / "copy").returncode == 1


def test_one_changed_metric_with_matching_checksums_does_not_verify(real, tmp_path):
    copy = shutil.copytree(real.folder, tmp_path / "copy")
    edit_json(copy / "tax/result.json", lambda result: result["metrics"][0].update(value=0.001))
    rewrite_checksums(copy)
    done = fakrun("verify", copy)
    assert (done.returncode, "metrics[added_latency{case=small}].value" in done.stdout) == (1, True)
