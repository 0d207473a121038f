import json
import math
import shutil

import pytest
from harness import entry, fakrun, trial


@pytest.fixture
def measure(battery):
    def one(value, head="", **options):
        return battery(head + trial("a", numbers=[value], **options)).folder

    return one


def compare(*arguments):
    done = fakrun("diff", *arguments, "--json")
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("value", "margin", "verdict", "code"),
    [
        (80, 1, "worse", 1),
        (97, 1, "worse", 0),
        (95, 1, "worse", 3),
        (120, 1, "better", 0),
        (99, 10, "unresolved", 3),
        (80, 0, "no interval", 1),
    ],
)
def test_the_gate_follows_the_intervals(measure, value, margin, verdict, code):
    runs = measure(100, margin=margin), measure(value, margin=margin)
    exit_code, comparison = compare(*runs, "--fail-on", "sum{text=hello}:5%")
    (row,) = comparison["metrics"]
    assert (exit_code, row["verdict"], row["change"]) == (code, verdict, value - 100)
    if margin:
        assert row["ci95"][1] - row["change"] == pytest.approx(margin * math.sqrt(2))


def test_several_baselines_give_the_noise_between_runs(measure):
    baselines, candidate = [measure(v, margin=0.1) for v in (100, 104, 96)], measure(92, margin=0.1)
    assert compare(baselines[0], candidate, "--fail-on", "a/sum:5")[0] == 1
    code, comparison = compare(*baselines, candidate, "--fail-on", "a/sum:5")
    (row,) = comparison["metrics"]
    assert (code, row["verdict"]) == (3, "unresolved")
    assert row["run_to_run_noise"] == pytest.approx(4.303 * 4 * math.sqrt(4 / 3))
    assert "one run" in fakrun("diff", baselines[0], baselines[0], candidate).stderr


def test_a_metric_that_is_gone_or_whose_rung_failed_has_vanished(measure):
    baseline = measure(100)
    for candidate in (measure(100, text="other"), measure(100, act="fail")):
        done = fakrun("diff", baseline, candidate, "--fail-on", "sum:5%")
        assert (done.returncode, "VANISHED: a/sum{text=hello}" in done.stdout) == (1, True)


def test_differences_of_identity_come_first(measure):
    runs = [measure(1, f'[identity]\nquant = "{quant}"\n') for quant in ("fp8", "int4")]
    done = fakrun("diff", *runs)
    assert (done.returncode, done.stdout.splitlines()[1]) == (0, "  identity.quant: fp8 -> int4")


def test_classes_of_evidence_are_never_mixed(measure, sim):
    simulated = measure(1, entry("arm", "x", url=sim()), arm="x")
    for other in (simulated, measure(1, act="floor")):
        done = fakrun("diff", measure(1), other)
        assert (done.returncode, done.stdout, "never compared" in done.stderr) == (2, "", True)


def test_a_run_beside_its_own_archive(demo, tmp_path):
    fakrun("pack", demo.folder, "-o", tmp_path / "run.zip", "--public")
    code, comparison = compare(demo.folder, tmp_path / "run.zip", "--fail-on", "ttft{stat=p90}:5%")
    assert (code, {row["verdict"] for row in comparison["metrics"]}) == (0, {"same"})
    assert len(comparison["limits"]) == 2


def test_what_diff_refuses(measure):
    runs = measure(1), measure(2)
    for limit in ("sum", "sum:-1%", "sum{text:5%", "sum{text}:5%", ":5%", "absent:5%", "b/sum:5%"):
        done = fakrun("diff", *runs, "--fail-on", limit)
        assert (done.returncode, limit in done.stderr) == (2, True)
    assert fakrun("diff", runs[0]).returncode == 2
    (runs[1] / "a/evidence/numbers").write_text("9\n")
    assert fakrun("diff", *runs).returncode == 1


def test_a_resumed_copy_is_another_measurement(battery, manifest, tmp_path):
    first = battery(trial("a", numbers=[100], margin=10))
    before = shutil.copytree(first.folder, tmp_path / "before")
    first.resume(manifest(trial("a", numbers=[93], margin=10) + trial("b")))
    code, comparison = compare(before, first.folder, "--fail-on", "sum:5%")
    changes = [(row["verdict"], row["change"]) for row in comparison["metrics"]]
    assert (code, changes) == (3, [("unresolved", -7), ("new", None)])
