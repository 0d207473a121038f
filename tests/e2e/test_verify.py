import json
import shutil
import subprocess
import time

import pytest
from forger import edit_json, rewrite_every_hash
from harness import BUILD, MANIFESTS, SHORT_DEMO, SOURCE, entry, fakrun, problems, trial
from release import is_known_correction

REVISED = ["--plugin-path", BUILD / "tests/revised"]
FROZEN = SOURCE / "tests/frozen"


def test_a_run_verifies_twice_alike_and_is_left_unchanged(whole_copy):
    before = {path: path.stat().st_mtime_ns for path in whole_copy.rglob("*")}
    first = fakrun("verify", whole_copy)
    second = fakrun("verify", whole_copy, env={"LC_ALL": "de_DE.UTF-8", "TZ": "Asia/Tokyo"})
    assert (first.returncode, first.stdout) == (0, second.stdout)
    assert first.stdout.splitlines()[-1].startswith("REHEARSAL")
    assert before == {path: path.stat().st_mtime_ns for path in whole_copy.rglob("*")}
    subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=whole_copy, check=True)


@pytest.mark.parametrize("archive", sorted(FROZEN.glob("format-*.tar.zst")), ids=lambda p: p.name)
def test_a_frozen_run_still_verifies(archive):
    done = fakrun("verify", archive, "--key", FROZEN / "signer.pem", "--json")
    findings = json.loads(done.stdout)
    assert (done.returncode, findings["status"], findings["problems"]) == (3, "CORRECTED", [])
    assert all(map(is_known_correction, findings["corrections"]))
    assert {rung["status"] for rung in findings["rungs"]} == {"PASS"}


def test_a_rung_without_its_plugin_is_unverified(battery):
    run = battery(entry("rung", "contract") + trial("a"))
    without = run.verify("--json", env={"FAKRUN_PLUGIN_PATH": ""})
    statuses = [rung["status"] for rung in json.loads(without.stdout)["rungs"]]
    assert (without.returncode, statuses) == (3, ["PASS", "UNVERIFIED"])
    with_flag = run.verify("--plugin-path", BUILD / "tests/plugins", env={"FAKRUN_PLUGIN_PATH": ""})
    assert with_flag.returncode == 0


def test_a_newer_plugin_shows_the_stored_and_the_corrected_figure(battery):
    unaffected = battery(trial("a")).verify(*REVISED)
    assert (unaffected.returncode, "another version" in unaffected.stdout) == (0, True)
    run = battery(trial("a", numbers=[20]))
    done = run.verify(*REVISED)
    assert "a: sum{text=hello}: stored 20 things, corrected 19 things" in done.stdout
    assert (done.returncode, done.stdout.splitlines()[-1][:9]) == (3, "CORRECTED")
    findings = json.loads(run.verify(*REVISED, "--json").stdout)
    assert (findings["problems"], findings["corrections"][0]["corrected"]["value"]) == ([], 19)


def test_reports_from_a_later_fakrun_are_not_passed(copy):
    edit_json(copy / "run.json", lambda run: run["versions"].update(reports=999))
    (copy / "report.html").write_text("Laid out anew.")
    rewrite_every_hash(copy)
    done = fakrun("verify", copy)
    assert (done.returncode, "a later fakrun" in done.stdout) == (3, True)


def test_max_age(battery):
    run = battery(trial("a"))
    assert run.verify("--max-age", "1h30m").returncode == 0
    time.sleep(1.1)
    old = run.verify("--max-age", "0.5s")
    assert (old.returncode, "STALE" in old.stdout) == (3, True)
    assert "such as 90s" in run.verify("--max-age", "soon").stderr


def test_against_the_auditors_manifest(demo):
    against = [demo.folder, "--against", MANIFESTS / "demo.toml"]
    assert fakrun("verify", *against, *SHORT_DEMO).returncode == 0
    assert problems(*against, *SHORT_DEMO[1:]) == {("run.json", "pins.rungs.tax.options.count")}


@pytest.mark.parametrize(
    ("theirs", "field"),
    [
        (trial("a") + trial("b") + trial("c"), "pins.rungs"),
        (trial("a"), "pins.rungs"),
        (trial("a") + trial("b", required=False), "pins.rungs.b.required"),
        (trial("a") + trial("b", needs="a"), "pins.rungs.b.needs[0]"),
        (trial("a") + entry("rung", "b", plugin="contract"), "pins.rungs.b.plugin"),
        ('[identity]\nquant = "fp8"\n' + trial("a") + trial("b"), "pins.identity.quant"),
    ],
)
def test_against_other_rungs(battery, manifest, theirs, field):
    run = battery(trial("a") + trial("b"))
    assert ("run.json", field) in problems(run.folder, "--against", manifest(theirs))


def test_against_holds_inputs_by_content_and_only_notes_other_servers(battery, manifest, tmp_path):
    (tmp_path / "ours").write_text("data")
    run = battery(entry("arm", "x", url="http://127.0.0.1:1") + trial("a", input="ours"))
    shutil.copy(tmp_path / "ours", tmp_path / "theirs")
    theirs = manifest(entry("arm", "x", url="http://127.0.0.1:2") + trial("a", input="theirs"))
    done = run.verify("--against", theirs)
    assert (done.returncode, "note: pins.arms.x.url" in done.stdout) == (0, True)
    (tmp_path / "theirs").write_text("other data")
    assert problems(run.folder, "--against", theirs) == {("a/seal.json", "inputs.input")}


def test_verifying_takes_no_variable_from_this_machine(battery):
    text = '[vars]\nword = { env = "WORD", default = "plain" }\n' + trial("a", text="${word}")
    assert battery(text, env={"WORD": "then"}).verify(env={"WORD": "now"}).returncode == 0
    assert battery(text).verify(env={"WORD": "now"}).returncode == 0


def test_what_is_no_run(tmp_path):
    assert fakrun("verify", tmp_path / "absent").returncode == 2
    assert ("run.json", None) in problems(tmp_path)
