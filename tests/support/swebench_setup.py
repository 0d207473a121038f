"""Invented datasets, and the stand-ins that let the SWE-bench rung run without its tools."""

import json
import os

from harness import SOURCE

RUNG = "swebench-compare"
PYTHON = SOURCE / "tests/support/swebench_stand_in.py"
DOCKER = SOURCE / "tests/support/fake_docker"


def row(id, **columns):
    base = {"instance_id": id, "repo": id.rsplit("-", 1)[0], "version": "1", "image": "image"}
    base |= {"problem_statement": "Mend it.", "FAIL_TO_PASS": ["a"], "PASS_TO_PASS": []}
    base |= {"eval_script": "", "log_parser": "parse_log_pytest", "eval_type": "pass_and_fail"}
    return base | columns


def write_rows(path, rows):
    path.write_text("".join(json.dumps(item) + "\n" for item in rows))
    return path


def stand_ins(folder, plan=None):
    """Sets the plan, and returns the environment in which they run."""
    (folder / "plan.json").write_text(json.dumps(plan or {}))
    return {"STAND_IN": str(folder), "PATH": f"{DOCKER}:{os.environ['PATH']}"}


def logged(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def docker_calls(folder):
    """The words of each command line that the stand-in for Docker got."""
    log = folder / "docker.log"
    calls = log.read_text().split("\x1e")[:-1] if log.exists() else []
    return [call.split("\x1f")[:-1] for call in calls]
