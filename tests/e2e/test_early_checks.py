"""What can be known without the engine is found before the engine starts."""

import json
import os
import sys

import pytest
from harness import FAKRUN, OUR_GATEWAY, entry, fakrun, trial, two_arms
from swebench_setup import PYTHON, RUNG, row, stand_ins, write_rows

ARMS = ["raw", "gateway"]
TAX = entry("rung", "tax", arms=ARMS, count=8, cases="small")


def with_engine(gateway=OUR_GATEWAY, before="touch started", alone="starts_alone = true\n"):
    script = f"{before}; exec {FAKRUN} sim --listen $0 --model m --ttft-ms 1"
    service = entry("service", "engine", command=["sh", "-c", script, "127.0.0.1:${engine.port}"])
    return two_arms("http://127.0.0.1:${engine.port}", gateway) + alone + service


@pytest.mark.parametrize(
    ("gateway", "status", "said"),
    [
        ([*OUR_GATEWAY, "--policy", "absent.json"], "ERROR", "absent.json"),
        (["absent-gateway", "@PORT@", "@UPSTREAM@"], "PENDING", "needs the program"),
    ],
)
def test_a_gateway_that_cannot_start_keeps_the_engine_from_loading(
    battery, tmp_path, gateway, status, said
):
    done = battery(with_engine(gateway) + TAX + entry("rung", "witness", arms=ARMS))
    assert (done.statuses, said in done.output) == ({"tax": status, "witness": status}, True)
    assert not (tmp_path / "started").exists()
    assert "The run verifies" in done.verify().stdout


@pytest.mark.parametrize(
    ("alone", "gate", "status"),
    [
        ("", "", "PASS"),
        ("", 'needs = "check"\n', "ERROR"),
        ("starts_alone = false\n", 'needs = "check"\n', "PASS"),
    ],
)
def test_a_gateway_may_read_what_the_engine_writes(battery, alone, gate, status):
    engine = with_engine([*OUR_GATEWAY, "--policy=late.json"], "echo {} >late.json", alone)
    done = battery(engine + gate + trial("check") + TAX)
    assert done.statuses["tax"] == status, done
    assert ("late.json" in done.output) == (not alone)


def test_a_gateway_is_not_started_before_a_service_that_its_rung_needs(battery):
    side = entry("service", "side", command=["sh", "-c", "echo {} >side.json; sleep 60"])
    engine = with_engine([*OUR_GATEWAY, "--policy=side.json"], alone="") + 'needs = "check"\n'
    done = battery(side + engine + trial("check") + TAX + 'needs = "side"\n')
    assert (done.statuses["tax"], "checking that" in done.output) == ("PASS", False), done


def test_a_later_rungs_gateway_is_tried_before_the_engine_loads_for_an_earlier_one(battery):
    done = battery(with_engine(["false", "@PORT@", "@UPSTREAM@"]) + trial("first", arm="raw") + TAX)
    assert done.statuses == {"first": "PASS", "tax": "ERROR"}
    assert done.output.index("exited with status 1") < done.output.index("starting service")


def test_a_gateway_that_needs_its_engine_to_start_is_not_blamed(battery):
    ask = "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"
    script = (
        f"{sys.executable} -c '{ask}' $1/models && exec {FAKRUN} gateway --listen $0 --upstream $1"
    )
    done = battery(with_engine(["sh", "-c", script, "@PORT@", "@UPSTREAM@"]) + TAX)
    assert done.statuses == {"tax": "PASS"}, done
    assert not list(done.folder.glob("private/*.trial.log"))


@pytest.mark.parametrize(
    ("lack", "check"),
    [
        ("agent", "agent"),
        ("harness", "harness"),
        ("no-engine", "container_engine"),
        ("no-socket", "harness_engine"),
        ("dataset", "dataset"),
    ],
)
def test_no_model_is_loaded_for_a_comparison_that_lacks_a_tool(battery, tmp_path, lack, check):
    absent = {"agent": {"mini-swe-agent": None}, "harness": {"swebench": None}}
    env = stand_ins(tmp_path, {"versions": absent.get(lack, {})})
    (tmp_path / lack).touch()
    dataset = write_rows(tmp_path / "tasks.jsonl", [row("made__up-1")])
    options = {"python": str(PYTHON), "dataset": "" if lack == "dataset" else str(dataset)}
    done = battery(with_engine() + entry("rung", RUNG, arms=ARMS, sample=1, **options), env=env)
    assert (done.code, done.failed_checks(RUNG)) == (3, {check}), done
    assert not (tmp_path / "started").exists()
    assert (done.folder / RUNG / "DONE.rc").read_text() == "3\n"
    assert done.json(f"{RUNG}/COMPARE-PREFLIGHT.json")["ok"] is False
    assert "The run verifies" in done.verify().stdout
    plan = json.loads(fakrun("plan", tmp_path / "test.toml", "--json", env=env).stdout)
    assert plan["rungs"][0]["obstacle"] == done.result(RUNG)["reason"]


def test_a_lack_is_said_before_the_engine_loads_for_other_rungs(battery, tmp_path):
    rungs = TAX + entry("rung", RUNG, arms=ARMS, python=str(PYTHON))
    done = battery(with_engine() + rungs, env=stand_ins(tmp_path))
    assert done.statuses == {"tax": "PASS", RUNG: "PENDING"}
    assert done.output.index("no dataset is given") < done.output.index("starting service")


def test_a_tool_that_arrives_during_the_run_is_used_on_resume(battery, tmp_path):
    (tmp_path / "no-engine").touch()
    dataset = str(write_rows(tmp_path / "tasks.jsonl", [row("made__up-1")]))
    rungs = TAX + entry("rung", RUNG, arms=ARMS, python=str(PYTHON), dataset=dataset, sample=1)
    env = stand_ins(tmp_path)
    done = battery(with_engine(before="rm -f no-engine") + rungs, env=env)
    assert (done.statuses[RUNG], "--resume runs it" in done.stdout) == ("PENDING", True), done
    assert done.resume(env=env).statuses[RUNG] == "PASS"


def test_progress_shows_what_a_loading_service_last_said(battery):
    log = r"\033[36m(Worker pid=7)\033[0m INFO 01-31 12:00:00 [loader.py:88] shard 1\r"
    log += r"(Worker pid=7) INFO 01-31 12:00:01 [loader.py:88] Loading shard 2 of 9\n"
    log += r"WARNING 01-31 12:00:02 [a.py:1] something old\n\n"
    done = battery(with_engine(before=f"printf '{log}'; sleep 11") + trial("a", arm="raw"))
    assert 'starting service "engine" (10 s): Loading shard 2 of 9\n' in done.output


@pytest.mark.parametrize("own", [True, False])
def test_a_program_on_the_path_is_preferred_to_a_default(battery, tmp_path, own):
    (tmp_path / "bin").mkdir()
    for path in ["bin/an-engine"] * own + ["ours"]:
        (tmp_path / path).write_text(f'#!/bin/sh\necho "{path} $A $B"; exec {FAKRUN} sim "$@"\n')
        (tmp_path / path).chmod(0o755)
    text = '[vars]\nprogram = { on_path = "an-engine", default = "./ours" }\n'
    text += 'more = { default = { B = "later" } }\n'
    command = ["${program}", "--model=m", "--listen=127.0.0.1:${engine.port}"]
    text += entry("service", "engine", command=command)
    text += 'env = [{ A = "kept", B = "earlier" }, "${more}"]\n'
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    done = battery(text + trial("a", needs="engine"), env=env)
    said = (done.folder / "private/engine.log").read_text().splitlines()[0]
    assert said == f"{'bin/an-engine' if own else 'ours'} kept later"
    assert done.verify().returncode == 0
