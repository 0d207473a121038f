"""The intervals of a sweep, and what `diff` makes of them, on simulated servers."""

import itertools
import json
import random
import shutil

import forger
import pytest
from harness import fakrun
from mocks import engine
from simulated_load import (
    DECODE_MS,
    POINT,
    REQUESTS,
    SETUP,
    closed_loop,
    in_order_of_ending,
    open_queue,
    point,
)

TRIALS = 100
TOKENS = 8


def lognormal_lanes(template, n, seed):
    chance = random.Random(seed)
    return closed_loop(template, n, lambda _: 100 * chance.lognormvariate(0, 0.5))


def one_server_for_two_lanes(template, n, seed):
    """It is never idle for long, since it is far slower than decoding."""
    chance, free_at = random.Random(seed), 0

    def ttft_ms(now):
        nonlocal free_at
        free_at = max(free_at, now) + chance.expovariate(1 / 1000)
        return free_at - now

    return closed_loop(template, n, ttft_ms)


LOADS = {
    "poisson": (lambda t, seed: open_queue(t, 160, seed, 0.8), True, 80 * TOKENS, 90),
    "constant": (lambda t, seed: open_queue(t, 160, seed, 0.5, False), True, 50 * TOKENS, 90),
    "lanes": (
        lambda t, seed: lognormal_lanes(t, 160, seed),
        False,
        2000 * TOKENS / (113.315 + DECODE_MS),
        90,
    ),
    "one server": (lambda t, seed: one_server_for_two_lanes(t, 160, seed), False, TOKENS, 0),
}


@pytest.mark.parametrize("name", LOADS)
def test_the_interval_of_throughput_holds_the_truth(name):
    make, open_loop, truth, fewest_given = LOADS[name]
    found = [
        point(lambda t, seed=seed: make(t, seed), open_loop).verify().metric("output_throughput")
        for seed in range(TRIALS)
    ]
    given = [metric["ci95"] for metric in found if "ci95" in metric]
    held = sum(low <= truth <= high for low, high in given)
    print(f"{name}: {held} of {len(given)}")
    assert (held >= 0.9 * len(given), len(given) >= fewest_given) == (True, True)
    assert all(low < high for low, high in given)
    assert all("ci95" in metric or metric["needs_longer"] > 1 for metric in found)


def test_a_queue_gets_no_interval_but_is_told_how_much_longer_to_run():
    verdict = point(lambda t: open_queue(t, 160, 1, 0.8), True).verify()
    ttft = verdict.metric("ttft", stat="p50")
    assert ("ci95" in ttft, ttft["needs_longer"] > 10) == (False, True)
    assert "too short for some intervals of ttft" in verdict.notes
    assert "times as long" in verdict.notes


@pytest.mark.parametrize(
    ("n", "quotable"), [(5, []), (16, ["p50"]), (64, ["p50", "p90"]), (662, ["p50", "p90", "p99"])]
)
def test_a_percentile_with_too_few_samples_is_not_quotable(n, quotable):
    verdict = point(lambda t: lognormal_lanes(t, n, 1)).verify()
    for name in ("ttft", "tpot", "interactivity"):
        stats = {s: verdict.metric(name, stat=s) for s in ("p50", "p90", "p99")}
        assert [s for s, metric in stats.items() if metric.get("quotable", True)] == quotable


@pytest.fixture
def run_with(run, serve, tmp_path):
    """Makes a run of an earlier version from these requests, whose figures `diff` computes anew."""
    flags = ["--concurrency=2", "--requests=2", "--input-tokens=64", "--output-tokens=8"]
    real = run("rung", "sweep", "--url", serve(engine()).url, *flags, "--warmup=0")
    years = itertools.count(2100)
    template = real.lines(f"sweep/{REQUESTS}")[0]
    template["reply"].pop("warnings", None)
    template["reply"].pop("opening_tokens", None)

    def make(name, make_lines, open_loop):
        folder = shutil.copytree(real.folder, tmp_path / name)
        lines = in_order_of_ending(make_lines(template))
        (folder / "sweep" / REQUESTS).write_text("".join(json.dumps(x) + "\n" for x in lines))
        forger.edit_json(folder / "sweep" / POINT, lambda facts: facts.update(sent=len(lines)))
        forger.edit_json(
            folder / "sweep" / SETUP, lambda setup: setup["workload"].update(open_loop=open_loop)
        )
        seal = json.loads((folder / "sweep/seal.json").read_text())
        seal["plugin"].update(version="2", sha256="0")
        seal["finished_at"] = f"{next(years)}{seal['finished_at'][4:]}"  # so it is another run
        (folder / "sweep/seal.json").write_text(json.dumps(seal))
        forger.rewrite_every_hash(folder)
        return folder

    return make


def verdicts(baseline, candidate, *flags):
    done = fakrun("diff", baseline, candidate, "--json", *flags)
    assert done.stdout, done.output
    rows = json.loads(done.stdout)["metrics"]
    return done.returncode, {(r["name"], r["labels"].get("stat")): r["verdict"] for r in rows}


def test_diff_finds_no_difference_between_runs_of_one_queue(run_with):
    found = 0
    for pair in range(40):
        runs = [
            run_with(f"seed-{seed}", lambda t, seed=seed: open_queue(t, 160, seed, 0.8), True)
            for seed in (2 * pair, 2 * pair + 1)
        ]
        code, rows = verdicts(*runs, "--fail-on=ttft{stat=p50}:5%")
        found += code == 1 or not {"better", "worse"}.isdisjoint(rows.values())
    print(f"a difference in {found} of 40 pairs")
    assert found <= 4


def test_diff_catches_five_percent_on_a_steady_server(run_with):
    def steady(name, ms):
        chance = random.Random(name)
        return run_with(name, lambda t: closed_loop(t, 160, lambda _: chance.gauss(ms, 2)), False)

    code, rows = verdicts(steady("a", 100), steady("b", 105), "--fail-on=ttft{stat=p50}:3%")
    assert (code, rows["ttft", "p50"], rows["output_throughput", None]) == (1, "worse", "worse")
