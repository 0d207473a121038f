import json
import os
import shutil
import subprocess

import pytest
from harness import (
    BUILD,
    MANIFESTS,
    SHORT_DEMO,
    Run,
    edit_json,
    fakrun,
    rewrite_checksums,
    sha256,
    trial,
)


def run_demo(folder):
    return Run(folder, MANIFESTS / "demo.toml", *SHORT_DEMO)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return run_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture
def copy(demo, tmp_path):
    return shutil.copytree(demo.folder, tmp_path / "copy")


def problems(folder):
    done = fakrun("verify", folder, "--json")
    assert done.returncode == 1, done.output
    return {(p["file"], p.get("field")) for p in json.loads(done.stdout)["problems"]}


def test_a_run_verifies_twice_alike_and_is_left_unchanged(demo, copy):
    before = {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    first = fakrun("verify", copy)
    second = fakrun("verify", copy, env={"LC_ALL": "de_DE.UTF-8", "TZ": "Asia/Tokyo"})
    assert (first.returncode, first.stdout) == (0, second.stdout)
    assert first.stdout.splitlines()[-1].startswith("REHEARSAL")
    assert before == {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=copy, check=True)


def test_one_changed_byte_in_any_file_is_found(copy):
    files = [path for path in copy.rglob("*") if path.is_file()]
    assert len(files) > 30
    for path in files:
        original = path.read_bytes()
        middle = len(original) // 2
        path.write_bytes(original[:middle] + bytes([original[middle] ^ 1]) + original[middle + 1 :])
        found = {file for file, _ in problems(copy)}
        assert path.name == "SHA256SUMS" or str(path.relative_to(copy)) in found
        path.write_bytes(original)


def test_an_edited_metric_is_found_though_the_checksums_match(copy):
    edit_json(copy / "tax/result.json", lambda r: r["metrics"][0].update(value=0.01))
    rewrite_checksums(copy)
    assert ("tax/result.json", "metrics[added_latency{case=small}].value") in problems(copy)


def test_edited_evidence_is_found_though_the_seal_matches(copy):
    samples = copy / "tax/evidence/small/samples.jsonl"
    records = [json.loads(line) for line in samples.read_text().splitlines()]
    for record in records:
        record["reply"]["end_ns"] -= 100000 * (record["leg"] == "gateway")
    samples.write_text("".join(json.dumps(record) + "\n" for record in records))
    rewrite_checksums(copy)
    assert ("tax/evidence/small/samples.jsonl", None) in problems(copy)
    name = "evidence/small/samples.jsonl"
    edit_json(copy / "tax/seal.json", lambda seal: seal["files"].update({name: sha256(samples)}))
    rewrite_checksums(copy)
    assert ("tax/result.json", "metrics[added_latency{case=small}].value") in problems(copy)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("final-check.json", lambda p: edit_json(p, lambda d: d.update(status="COMPLETE"))),
        ("tax/result.json", lambda p: edit_json(p, lambda d: d.update(evidence="live"))),
        ("tax/adjudication-tax-witness.md", lambda p: p.write_text("No tax.")),
        ("tax/extra.json", lambda p: p.write_text("{}")),
        ("FINAL-CHECK.md", lambda p: p.write_text("COMPLETE")),
        ("BENCHMARK-AUTHORITY-DRAFT.md", lambda p: p.write_text("Quote me.")),
        ("manifest.toml", lambda p: p.write_text("format = 1")),
        ("witness/seal.json", lambda p: shutil.rmtree(p.parent)),
        ("witness/private/tap.jsonl", lambda p: (p.unlink(), os.mkfifo(p))),
        ("run.json", lambda p: p.write_text('{"format": 1, "pins": {"rungs": {"..": {}}}}')),
    ],
)
def test_an_edited_conclusion_is_found_though_the_checksums_match(copy, name, change):
    change(copy / name)
    rewrite_checksums(copy)
    assert name in {file for file, _ in problems(copy)}


def test_a_rung_from_another_run_is_stale(copy, tmp_path):
    shutil.rmtree(copy / "tax")
    shutil.copytree(run_demo(tmp_path / "other").folder / "tax", copy / "tax")
    rewrite_checksums(copy)
    assert ("tax/seal.json", "run_id") in problems(copy)
    assert "STALE" in fakrun("verify", copy).stdout


def test_a_rung_without_its_plugin_is_unverified(battery):
    run = battery(trial("a"))
    without = run.verify(env={"FAKRUN_PLUGIN_PATH": ""})
    assert (without.returncode, "UNVERIFIED" in without.stdout) == (3, True)
    with_flag = run.verify("--plugin-path", BUILD / "tests/plugins", env={"FAKRUN_PLUGIN_PATH": ""})
    assert with_flag.returncode == 0


def test_what_is_no_run(tmp_path):
    assert fakrun("verify", tmp_path / "absent").returncode == 2
    assert ("run.json", None) in problems(tmp_path)
