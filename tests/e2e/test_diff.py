import json
import math
import re
import shutil

import pytest
from harness import BUILD, entry, fakrun, trial

REVISED = ["--plugin-path", BUILD / "tests/revised"]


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
    assert len(comparison["limits"]) == 5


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


def gate(*runs, limit="sum:5%", flags=()):
    """The exit code, the one row, and the one judgement."""
    code, comparison = compare(*runs, "--fail-on", limit, *flags)
    (row,), (judgement,) = comparison["metrics"], comparison["limits"]
    return code, row, judgement


def test_different_workloads_are_not_judged_unless_that_is_allowed(measure):
    runs = measure(100), measure(80, size=128)
    code, _, judgement = gate(*runs)
    assert (code, judgement["outcome"]) == (3, "INCOMPARABLE")
    difference = "size is 8 in a baseline and 128 in the candidate"
    assert difference in judgement["detail"]
    assert "--allow-different-workloads" in judgement["detail"]
    assert gate(*runs, flags=["--allow-different-workloads"])[0] == 1
    done = fakrun("diff", *runs)
    assert (done.returncode, "The workloads differ" in done.stdout) == (0, True)
    assert f"a: {difference}" in done.stdout


def test_any_baseline_of_another_workload_counts(measure):
    assert gate(measure(100), measure(100, size=9), measure(100))[2]["outcome"] == "INCOMPARABLE"


def test_only_the_workload_of_the_limits_rung_counts(battery):
    before = battery(trial("a") + trial("b")).folder
    after = battery(trial("a", size=8, numbers=[1, 1, 1]) + trial("b", size=9)).folder
    assert compare(before, after, "--fail-on", "a/sum:5%")[0] == 0
    assert compare(before, after, "--fail-on", "b/sum:5%")[0] == 3


def test_another_plugin_is_another_workload(measure, battery):
    other = battery(entry("rung", "a", plugin="grown")).folder
    code, comparison = compare(measure(1), other, "--fail-on", "sum:5%")
    assert (code, comparison["workload_differences"]) == (
        3,
        [{"rung": "a", "option": "plugin", "baseline": "trial", "candidate": "grown"}],
    )


def test_a_file_is_compared_by_its_content(measure, tmp_path):
    def with_file(name, text):
        (tmp_path / name).write_text(text)
        return measure(1, input=name)

    baseline = with_file("one", "same")
    assert gate(baseline, with_file("two", "same"))[0] == 0
    code, _, judgement = gate(baseline, with_file("one", "other"))
    assert (code, judgement["detail"].count("one (SHA-256 ")) == (3, 2)
    assert "unset in the candidate" in gate(baseline, measure(1))[2]["detail"]


def test_a_rung_that_never_read_its_file_has_vanished(measure, tmp_path):
    (tmp_path / "one").write_text("same")
    runs = measure(1, input="one"), measure(1, input="one", act="pending")
    assert gate(*runs)[2]["outcome"] == "VANISHED"


def test_an_option_that_an_older_run_lacks_has_its_preset(battery):
    older = battery(trial("a")).folder
    for depth, code in ((1, 0), (2, 3)):
        newer = battery(trial("a", depth=depth), *REVISED).folder
        assert gate(older, newer, flags=REVISED)[0] == code


def test_an_unset_option_has_the_value_that_its_rung_chose(measure, battery):
    unset = measure(1, act="choose")
    assert gate(unset, measure(1, style="plain"))[0] == 0
    assert "style is plain in a baseline" in gate(unset, measure(1, style="ornate"))[2]["detail"]
    assert gate(unset, battery(trial("a", numbers=[1]) + "body = {}\n").folder)[0] == 0


def test_a_sweeps_workload_may_be_named_or_left_out(run, sim):
    def sweep(*flags):
        short = ["--concurrency=1", "--requests=2", "--warmup=0", "--output-tokens=2"]
        return run("rung", "sweep", "--url", url, *short, *flags).folder

    def options(*runs):
        return [row["option"] for row in compare(*runs)[1]["workload_differences"]]

    url = sim()
    baseline = sweep()
    assert options(baseline, sweep("--workload=fixed", "--seed=7")) == []
    assert options(baseline, sweep("--input-tokens=64")) == ["input_tokens"]


def test_a_floor_of_another_workload_is_not_judged(run):
    def floor(*flags):
        return run("rung", "sessionbench", "--turns=2", *flags).folder

    baseline, limit = floor("--agents=2"), ["--fail-on", "prefill_tokens:5%"]
    assert compare(baseline, floor("--agents=2,3"), *limit)[0] == 0
    assert compare(baseline, floor("--agents=2", "--prefix=64"), *limit)[0] == 3


@pytest.mark.parametrize("value", [50, 100, 200])
@pytest.mark.parametrize("short", [0, 1])
def test_a_run_that_was_too_short_decides_nothing(measure, value, short):
    options = [{"margin": 1}, {"margin": 1}]
    options[short] = {"needs_longer": 4}
    code, row, judgement = gate(measure(100, **options[0]), measure(value, **options[1]))
    assert (code, judgement["outcome"], row["needs_longer"]) == (3, "INCONCLUSIVE", 4)
    assert row["verdict"] == ("same" if value == 100 else "no interval")
    assert "at least 4 times as long" in judgement["detail"]


def test_several_short_runs_have_the_noise_between_them(measure):
    baselines = [measure(value, needs_longer=4) for value in (100, 100.5, 99.5)]
    for value, expected in ((50, (1, "worse")), (100.1, (0, "unresolved"))):
        code, row, _ = gate(*baselines, measure(value, needs_longer=4))
        assert (code, row["verdict"]) == expected


@pytest.mark.parametrize(
    ("better", "baseline", "candidate", "verdict", "code"),
    [
        ("lower", "100", "200+", "worse", 1),
        ("lower", "100", "103+", "worse", 3),
        ("lower", "100", "100+", "unresolved", 3),
        ("lower", "100", "50+", "unresolved", 3),
        ("lower", "100+", "200", "unresolved", 3),
        ("lower", "100+", "50", "better", 3),
        ("lower", "100+", "200+", "unresolved", 3),
        ("higher", "100+", "50", "worse", 1),
        ("higher", "100+", "200", "unresolved", 3),
        ("higher", "100", "50+", "unresolved", 3),
        ("higher", "100", "200+", "better", 3),
    ],
)
def test_a_lower_bound_gives_only_what_follows(measure, better, baseline, candidate, verdict, code):
    def one(text):
        how = {"at_least": True} if "+" in text else {"margin": 1}
        return measure(int(text.strip("+")), better=better, **how)

    exit_code, row, _ = gate(one(baseline), one(candidate))
    assert (exit_code, row["verdict"]) == (code, verdict)


def test_a_lower_bound_beside_a_value_without_an_interval(measure):
    exact = measure(100, better="lower")
    high, low = (measure(value, better="lower", at_least=True) for value in (200, 50))
    assert [gate(*runs)[0] for runs in ((exact, high), (exact, low), (low, exact))] == [1, 3, 3]
    done = fakrun("diff", low, high, "--fail-on", "sum:5%")
    assert re.search("at least 50 +at least 200", done.stdout)
    assert "only a lower bound is known for both sides" in done.stdout


def test_a_lower_bound_among_several_baselines_hides_their_noise(measure):
    code, row, _ = gate(measure(100), measure(100, at_least=True), measure(100), measure(50))
    assert (code, row["verdict"], row["ci95"]) == (3, "unresolved", [None, None])


def test_one_measurement_does_not_differ_from_itself(measure):
    run = measure(100, needs_longer=4, at_least=True)
    assert gate(run, run)[0] == 0
