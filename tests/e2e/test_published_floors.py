"""The floors beside fak's own inputs and results, where the environment names them."""

import csv
import json

import pytest
from harness import MANIFESTS, Run, named

FLOORS = "swebench-floor,turntax,sessionbench,fanbench,radixbench"


@pytest.fixture(scope="module")
def data():
    return named("FAKRUN_REFERENCE_DATA") / "floors"


@pytest.fixture(scope="module")
def floors(data, tmp_path_factory):
    environment = {"FAK_SWEBENCH_DIFFICULTY": str(data / "swebench_verified_20_difficulty.json")}
    flags = ["--only", f"contract,{FLOORS}", "--set=parser=p"]
    folder = tmp_path_factory.mktemp("floors")
    return Run(folder, MANIFESTS / "glm52-vllm.toml", *flags, env=environment)


def numbers(tree, path=()):
    if isinstance(tree, dict | list):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from numbers(value, (*path, key))
    elif isinstance(tree, int | float):
        yield path, tree


def assert_has_the_figures(report, published):
    """Times and facts of the publisher's machine aside."""
    apart = ("_ms", "_ns", "prefill_anchor", "go_threads", "quant", "live_prefill_speedup")
    wanted = {
        path: value
        for path, value in numbers(json.loads(published.read_text()))
        if not path[-1].endswith(apart) or "latency" in path[-1]
    }
    ours = dict(numbers(report))
    assert len(wanted) > 15
    assert {path: ours.get(path) for path in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("name", "digest", "classes"),
    [
        ("turntax-airline", "71c788f2c57aeb10", [2, 2, 3, 1, 1, 2, 3]),
        ("turntax-happy", "f0a5ab4f652f8d29", [0, 0, 0, 0, 0, 0, 3]),
        ("guard-redteam", "1c37a433ee32bbca", [0, 0, 0, 3, 1, 0, 3]),
    ],
)
def test_a_published_trace(run, data, name, digest, classes):
    done = run("rung", "turntax", "--trace", data / f"{name}.json")
    report = done.json(f"turntax/{name}.json")
    assert (done.code, report["provenance"]["workload_hash"]) == (0, digest)
    assert list(report["class_breakdown"].values()) == classes


@pytest.mark.parametrize(
    "name", ["turntax-airline", "sessionbench-synthetic", "radixbench-synthetic"]
)
def test_a_published_report(floors, data, name):
    report = floors.json(f"{name.split('-')[0]}/{name}.json")
    assert_has_the_figures(report, data / f"expected-{name}.json")


def test_the_published_fan_out(floors, data):
    ours, theirs = (
        list(csv.DictReader(path.read_text().splitlines()))
        for path in (
            floors.folder / "fanbench/fanbench-research.csv",
            data / "expected-fanbench-research.csv",
        )
    )
    assert (len(ours), list(ours[0])) == (11, list(theirs[0]))
    for row, published in zip(ours, theirs, strict=True):
        for column, cell in published.items():
            if not column.endswith("_p50") and not column.startswith(("dedup_", "net_")):
                assert row[column] == cell, column
            elif int(row["agents"]) >= 256:
                assert float(row[column]) == pytest.approx(float(cell), rel=0.1), column


def test_the_published_map(floors):
    report = floors.json("swebench-floor/swebench-20-fak-floor.json")
    prefill, steps = ([m["value"] for m in f["metrics"]] for f in report["families"][:2])
    assert prefill == [19.65, 1, 22.15, 1.13, 23.66, 1.2, 24.49, 1.25]
    assert steps == [448, 22, 19.65]
    assert (floors.code, floors.verify().returncode) == (3, 3)


def test_all_of_swe_bench_verified(run, data):
    table = data.parent / "swebench/verified_difficulty.csv"
    done = run("rung", "swebench-floor", "--difficulty", table)
    dataset = done.json("swebench-floor/swebench-500-fak-floor.json")["dataset"]
    assert dataset["total_turns"] == 194 * 12 + 261 * 22 + 42 * 38 + 3 * 60
