import json
import random
import shlex
import subprocess
import time
from xml.etree import ElementTree

import pytest
from forger import edit_json, hashes, rewrite_every_hash
from harness import (
    BUILD,
    FAKRUN,
    MANIFESTS,
    SHORT_DEMO,
    SIM_SERVICE,
    Run,
    entry,
    environment,
    eventually,
    fakrun,
    isolated,
    trial,
    two_arms,
)

CHAIN = trial("a") + trial("b", after="a") + trial("c")


def start(folder, *arguments):
    command = [FAKRUN, *map(str, arguments), "--out", folder]
    return subprocess.Popen(
        command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def attempts(run):
    assert run.verify().returncode == run.code, run.verify().output
    return {rung["rung"]: rung["attempts"] for rung in run.json("final-check.json")["rungs"]}


def units_so_far(folder, rung):
    seal = folder / rung / "seal.json"
    return json.loads(seal.read_text())["units"] if seal.exists() else []


def test_a_run_killed_at_any_moment_resumes(manifest, tmp_path):
    numbers = list(range(1, 9))
    path = manifest(
        SIM_SERVICE
        + two_arms("http://127.0.0.1:${engine.port}/v1")
        + entry("rung", "contract")
        + trial("a", numbers=numbers, pause_s=0.01, arm="gateway")
        + trial("b", numbers=numbers, after="a")
    )
    began = time.monotonic()
    assert Run(tmp_path / "whole", path).code == 0
    whole_s, chance, moments = time.monotonic() - began, random.Random(4), 20
    counts = set()
    for moment in range(moments):
        folder = tmp_path / f"killed-{moment}"
        for share in (moment / moments, chance.random()):  # the second kill meets the resuming
            process = start(folder, path, "--resume")
            time.sleep(share * whole_s)
            process.kill()
            process.wait()
        run = Run(folder, path, "--resume")
        assert (run.code, run.verify().returncode) == (0, 0), (moment, run, run.verify().output)
        assert run.metric("b", "sum")["value"] == 2 * sum(numbers)
        counts.add(run.json("run.json")["attempts"])
    assert len(counts) > 1


@pytest.mark.timed
def test_the_demo_keeps_its_cases_and_points_through_kills(tmp_path):
    arguments = [MANIFESTS / "demo.toml", *SHORT_DEMO, "--set=concurrency=2,4,8", "--resume"]
    folder, kept = tmp_path / "run", {}
    for rung, file in (("tax", "small/samples.jsonl"), ("sweep-stp", "c2/requests.jsonl")):
        process = start(folder, *arguments)
        assert eventually(lambda rung=rung: units_so_far(folder, rung), 60)
        process.kill()
        process.wait()
        kept[folder / rung / "evidence" / file] = (folder / rung / "evidence" / file).read_bytes()
    run = Run(folder, *arguments)
    assert (run.status, attempts(run)["witness"], attempts(run)["tax"]) == ("REHEARSAL", 1, 2), run
    assert kept == {path: path.read_bytes() for path in kept}
    assert run.json("sweep-stp/seal.json")["units"] == ["c2", "c4", "c8"]


def test_only_the_unit_that_failed_is_measured_again(battery):
    first = battery(trial("a", act="stumble", numbers=[1, 2, 3]) + trial("b", after="a"))
    before = hashes(first.folder / "a", ".")
    assert first.statuses == {"a": "FAIL", "b": "BLOCKED"}
    run = first.resume()
    assert (run.status, attempts(run)) == ("COMPLETE", {"a": 2, "b": 1})
    assert (run.folder / "a/evidence/numbers").read_text() == "1\n3\n2\n"
    assert hashes(run.folder / "superseded/before-2/a", ".") == before
    sentence = "This run took 2 attempts"
    for report in ("FINAL-CHECK.md", "report.html", "BENCHMARK-AUTHORITY-DRAFT.md"):
        assert sentence in (run.folder / report).read_text()
    assert (sentence in run.stdout, run.result("a")["attempts"]) == (True, 2)
    junit = ElementTree.parse(run.folder / "junit.xml")
    assert junit.find("*[@name='a']//property[@name='attempts']").get("value") == "2"


def test_a_failure_that_names_no_unit_costs_them_all(battery):
    run = battery(trial("a", act="fail")).resume()
    assert (run.code, attempts(run), "finished unit" in run.output) == (1, {"a": 2}, False)


def test_a_finished_run_is_left_as_it_is(battery):
    run = battery(CHAIN)
    before = hashes(run.folder, ".")
    assert (run.resume().code, hashes(run.folder, ".")) == (0, before)


@pytest.mark.parametrize(
    ("edited", "expected", "why"),
    [
        (
            trial("a", text="new") + trial("b", after="a") + trial("c"),
            [2, 2, 1],
            "its options changed",
        ),
        (trial("a", timeout_s=99) + trial("b", after="a") + trial("c"), [1, 1, 1], "a: PASS, kept"),
        ('[identity]\nquant = "fp8"\n' + CHAIN, [2, 2, 2], "the identity"),
        (trial("a") + trial("new") + trial("c"), [1, 1, 1], "the manifest no longer has it"),
    ],
)
def test_what_changed_is_run_again_with_its_dependants(battery, manifest, edited, expected, why):
    first = battery(CHAIN)
    original = (first.folder / "manifest.toml").read_text()
    run = first.resume(manifest(edited))
    assert (run.code, list(attempts(run).values()), why in run.output) == (0, expected, True), run
    assert (run.folder / "superseded/before-2/private/manifest.toml").read_text() == original


def test_a_changed_input_or_plugin_or_age_is_run_again(battery, tmp_path):
    (tmp_path / "input").write_text("one")
    run = battery(trial("a", input="input") + entry("rung", "contract"))
    (tmp_path / "input").write_text("two")
    assert attempts(run.resume()) == {"a": 2, "contract": 1}
    time.sleep(1.1)
    aged = run.resume(run.arguments[0], "--max-age", "0.5s")
    assert (attempts(aged), "finished unit" in aged.output) == ({"a": 3, "contract": 2}, False)
    (tmp_path / "trial.so").write_bytes((BUILD / "tests/plugins/trial.so").read_bytes() + b"\0")
    assert "its plugin changed" in run.resume(run.arguments[0], "--plugin-path", tmp_path).output


def test_damage_and_strays_are_set_aside(battery):
    first = battery(CHAIN)
    (first.folder / "a/evidence/numbers").write_text("1\n9\n")
    (first.folder / "c/result.json").write_text("{}")
    (first.folder / "notes.txt").write_text("mine")
    run = first.resume()
    assert (attempts(run), run.metric("a", "sum")["value"]) == ({"a": 2, "b": 2, "c": 1}, 3)
    assert (run.folder / "superseded/before-2/private/notes.txt").read_text() == "mine"


def test_what_a_killed_program_left_is_tidied_and_masked(manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "supersecretvalue")
    script = (
        'echo $TOKEN >"$OUT"; ln -s /nowhere "$OUT.link"; test -e once || { touch once; sleep 60; }'
    )
    variables = '[vars]\ntoken = { env = "TOKEN", secret = true }\n'
    path, folder = manifest(variables + trial("a", program=["sh", "-c", script])), tmp_path / "run"
    process = start(folder, path)
    assert eventually((tmp_path / "once").exists)
    process.kill()
    process.wait()
    assert attempts(Run(folder, path, "--resume")) == {"a": 2}
    assert (folder / "superseded/before-2/a/private/out").read_text() == "***\n"


def test_a_service_that_broke_is_an_attempt_too(battery, tmp_path):
    script = f"test -e ok && exec {FAKRUN} sim --model m --listen ${{s.port}}"
    service = entry("service", "s", command=["sh", "-c", script])
    first = battery(service + trial("a", needs="s") + trial("b", needs="a"))
    (first.folder / "b/NOTES.md").write_text("mine")
    (tmp_path / "ok").touch()
    run = first.resume()
    assert (run.code, attempts(run), '"a" (ERROR)' in run.stdout) == (0, {"a": 2, "b": 1}, True)
    assert (run.folder / "superseded/before-2/private/b/NOTES.md").read_text() == "mine"


def test_units_from_another_kind_of_machine_are_not_kept(battery):
    first = battery(trial("a") + trial("b", act="stumble"))
    for rung in "ab":
        edit_json(first.folder / rung / "seal.json", lambda s: s["hardware"].update(cpu="laptop"))
    rewrite_every_hash(first.folder)
    run = first.resume()
    assert (run.code, (run.folder / "b/evidence/numbers").read_text()) == (0, "1\n2\n")
    assert "another kind of machine" in run.output
    assert (run.folder / "FINAL-CHECK.md").read_text().count("| machine |") == 2


@pytest.mark.timed
def test_a_deadline_leaves_a_run_that_verifies_and_resumes(battery):
    text = trial("a") + trial("b", numbers=[1, 2, 3, 4, 5], pause_s=0.5) + trial("c")
    first = battery(text, "--deadline", "1.7s")
    assert (first.code, first.statuses) == (3, {"a": "PASS", "b": "PENDING", "c": "PENDING"})
    assert "--deadline" in first.result("b")["reason"]
    assert first.verify().returncode == 3
    run = first.resume()
    assert (run.code, attempts(run)) == (0, {"a": 1, "b": 2, "c": 1})
    assert (run.metric("b", "sum")["value"], "finished unit" in run.output) == (15, True)


def test_two_runs_cannot_write_one_folder(manifest, tmp_path):
    path, folder = manifest(trial("a", numbers=[1, 2, 3], pause_s=1)), tmp_path / "run"
    process = start(folder, path)
    assert eventually((folder / "a/seal.json").exists)
    second = fakrun(path, "--out", folder, "--resume")
    assert (second.returncode, "another run is writing" in second.stderr) == (2, True)
    assert fakrun(path, "--out", folder).returncode == 2
    assert (process.wait(), fakrun("verify", folder).returncode) == (0, 0)


def test_floors_today_and_live_rungs_next_week(battery, sim):
    text = (
        '[vars]\nurl = { env = "ENGINE_URL" }\nsize = 1\n'
        + entry("arm", "raw", url="${url}", api_key_env="ENGINE_KEY")
        + trial("base")
        + trial("floor", act="floor", needs="base", numbers="${size}")
        + trial("live", arm="raw", needs="base")
    )
    today = battery(text, "--only", "floor", "--set", "size=7")
    assert (today.code, today.statuses) == (3, {"base": "PASS", "floor": "PASS", "live": "PENDING"})
    path = today.arguments[0]
    assert (today.verify().returncode, today.resume().code) == (3, 2)
    later = today.resume(path, "--only", "live", env={"ENGINE_URL": sim(), "ENGINE_KEY": "k" * 12})
    assert (later.code, set(attempts(later).values())) == (0, {1}), later
    assert (later.metric("floor", "sum")["value"], "--set size=7" in later.output) == (7, True)
    again = today.resume(path, "--only", "floor", "--set", "size=8")
    assert (again.code, attempts(again)) == (0, {"base": 1, "floor": 2, "live": 1})


def test_a_rung_that_is_older_than_its_dependency_is_stale(battery, manifest):
    first = battery(CHAIN)
    path = manifest(CHAIN.replace('id = "a"', 'id = "a"\ntext = "new"'))
    run = first.resume(path, "--only", "a")
    assert (run.code, run.verify().returncode, run.statuses["b"]) == (3, 3, "STALE")
    assert not (run.folder / "BENCHMARK-AUTHORITY-DRAFT.md").exists()
    assert first.resume(path).status == "COMPLETE"


def test_leaving_a_failed_rung_out_does_not_hide_it(battery):
    first = battery(trial("a", act="fail") + trial("b"), "--only", "a")
    run = first.resume(first.arguments[0], "--only", "b")
    assert (run.code, run.statuses) == (1, {"a": "FAIL", "b": "PASS"})


def test_a_full_disk_loses_nothing(manifest, tmp_path):
    """The disk is of another size each time, so that another write is the one to fail."""
    path = manifest(trial("a", numbers=[1, 2, 3]) + trial("b", after="a"))
    (tmp_path / "disk").mkdir()
    run = shlex.join([str(FAKRUN), str(path), "--out", "disk/run", "--resume"])
    script = f"""for size in $(seq 4 4 60); do
        mount -t tmpfs -o size=${{size}}k none disk
        {run} 2>>errors && exit 10
        mount -o remount,size=9m disk
        {run} && {FAKRUN} verify disk/run && grep -q '"value": 9,' disk/run/b/result.json || exit 11
        umount disk
    done"""
    command = [*isolated("--mount"), "sh", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert (tmp_path / "errors").read_text().count("No space left on device") >= 15


def test_which_folder_is_resumed(manifest, tmp_path):
    path = manifest(trial("a", act="stumble"))
    assert "no run to resume" in fakrun(path, "--resume", cwd=tmp_path).stderr
    assert fakrun(path, "--resume", cwd=tmp_path).returncode == 0
    (folder,) = (tmp_path / "runs").iterdir()
    other = manifest(trial("a"), head='format = 1\nname = "other"\n')
    for out, words in ((folder, 'is a run of "test"'), (tmp_path, "no run to resume")):
        done = fakrun(other, "--resume", "--out", out)
        assert (done.returncode, words in done.stderr) == (2, True)
    assert 'did you mean "a"' in fakrun(other, "--only", "aa").stderr


def test_a_check_named_like_the_taxs_costs_its_unit_alone(battery):
    """The tax names its checks CASE/CHECK, where others write UNIT.CHECK."""
    run = battery(trial("a", act="stumble", numbers=[1, 2, 3], text="/")).resume()
    assert (run.code, (run.folder / "a/evidence/numbers").read_text()) == (0, "1\n3\n2\n")
