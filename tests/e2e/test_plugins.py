"""A plugin's trouble costs only its rung and those that need it."""

import json

import pytest
from harness import entry, fakrun, trial

OTHERS = trial("dependant", needs="bad") + trial("bystander")
CONTAINED = {"bad": "ERROR", "dependant": "BLOCKED", "bystander": "PASS"}


@pytest.mark.parametrize("step", ["prepare", "run", "verify", "emit"])
@pytest.mark.parametrize(
    ("act", "reason"),
    [("crash", "died of SIGABRT"), ("exit", "exited with status 0"), ("give-up", "gave up")],
)
def test_a_step_that_breaks(battery, step, act, reason):
    run = battery(trial("bad", act=act, step=step) + OTHERS)
    assert (run.code, run.status, run.statuses) == (1, "FAILED", CONTAINED)
    assert reason in run.result("bad")["reason"]
    assert act != "crash" or "| last words" in run.output
    assert (run.folder / "bad/report.txt").exists() == (step == "run")  # of its finished units
    assert bool(run.metric("bad", "sum")) == (step == "run")
    assert json.loads(run.verify("--json").stdout)["problems"] == []


@pytest.mark.parametrize(
    ("act", "step"), [("hang", "run"), ("hang-deaf", "run"), ("hang", "verify")]
)
def test_a_step_that_hangs(battery, act, step):
    run = battery(trial("bad", act=act, step=step, timeout_s=1) + OTHERS, timeout=30)
    assert run.statuses == CONTAINED
    assert "timeout_s" in run.result("bad")["reason"]
    assert run.json("bad/seal.json")["units"] == ["number-0", "number-1"]


@pytest.mark.parametrize(
    ("plugin", "reason"),
    [
        ("other-abi", "built for ABI 2"),
        ("no-verify", 'lacks the callback "verify"'),
        ("no-entry", "no fak_rung_entry"),
        ("no-init", "failed to initialise"),
        ("junk", "can't be loaded"),
    ],
)
def test_a_plugin_that_does_not_load(battery, tmp_path, plugin, reason):
    (tmp_path / "junk.so").write_text("not a library")
    run = battery(entry("rung", "bad", plugin=plugin, any=1) + OTHERS, "--plugin-path", tmp_path)
    assert (run.code, run.statuses) == (1, CONTAINED)
    assert reason in run.result("bad")["reason"]
    assert reason in fakrun("plugins", "--plugin-path", tmp_path).stdout


def test_a_plugin_from_a_later_header_loads(run):
    assert run("rung", "grown").status == "COMPLETE"


@pytest.mark.parametrize(
    ("act", "status", "code"),
    [
        ("fail", "FAIL", 1),
        ("check-nothing", "FAIL", 1),
        ("pending", "PENDING", 3),
        ("escape", "ERROR", 1),
        ("ask-unknown", "ERROR", 1),
    ],
)
def test_the_core_derives_the_status(battery, act, status, code):
    run = battery(trial("a", act=act))
    assert (run.statuses["a"], run.code, run.verify().returncode) == (status, code, code)
    assert status != "FAIL" or run.metric("a", "sum")["value"] == 3
    assert not (run.folder / "BENCHMARK-AUTHORITY-DRAFT.md").exists()
    assert not (run.folder / "escaped").exists()


def test_pending_may_be_allowed(battery):
    assert battery(trial("a", act="pending"), "--allow-pending").code == 0
    assert battery(trial("a", act="fail"), "--allow-pending").code == 1


def test_an_optional_rung_can_neither_fail_a_run_nor_complete_it(battery):
    optional = trial("extra", act="fail", required=False)
    assert battery(optional + trial("a")).status == "COMPLETE"
    assert battery(optional).status == "PENDING_MEASUREMENT"


def test_a_plugins_text_stays_text(battery):
    run = battery(trial("a", text="\x1b[2J<script>|\n# heading"))
    assert "\x1b" not in run.output
    for name in ("FINAL-CHECK.md", "BENCHMARK-AUTHORITY-DRAFT.md"):
        page = (run.folder / name).read_text()
        assert "&lt;script>\\|" in page
        assert "\n# heading" not in page
