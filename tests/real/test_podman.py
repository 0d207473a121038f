"""The SWE-bench comparison in real containers: podman, the real agent and the real harness, with
two invented tasks and scripted replies."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import CACHE, MANIFESTS, OUR_GATEWAY, entry, eventually, two_arms
from podman_setup import podman_settings
from swebench_setup import RUNG, row, write_rows

IMAGE = "localhost/units:test"
RIGHT, WRONG = "invented__units-1", "invented__units-2"
UNITS = """minutes_to_seconds() { echo $(($1 * 6)); }
kib_to_bytes() { echo $(($1 * 1000)); }
"""


def task(id, function, wanted):
    tests = "#!/bin/bash\ncd /testbed\n. ./units.sh\necho '>>>>> Start Test Output'\n"
    tests += f'[ "$({function} 2)" = {wanted} ] && echo PASSED a || echo FAILED a\n'
    tests += "echo '>>>>> End Test Output'\n"
    return row(id, problem_statement=f"{function} is wrong", image=IMAGE, eval_script=tests)


def lay_out_root(root):
    """This machine's own bash, git and basic tools, with their libraries, and a repository."""
    names = "bash sh env git patch sed cat sleep tail ls rm mkdir chmod uname dirname basename id"
    programs = [shutil.which(name) for name in names.split()]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    libraries = {word for word in listing.split() if word.startswith("/") and word[-1] != ":"}
    for folder in ("usr/bin", "etc", "root", "tmp", "testbed"):
        (root / folder).mkdir(parents=True)
    (root / "bin").symlink_to("usr/bin")
    for program in programs:
        shutil.copy(program, root / "usr/bin")
    for library in libraries:
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/bash\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "root/.bashrc").touch()
    (root / "testbed/units.sh").write_text(UNITS)
    commit = "git init -q && git add . && git -c user.name=x -c user.email=x@invalid commit -qm x"
    subprocess.run(commit, shell=True, cwd=root / "testbed", check=True)


@pytest.fixture(scope="module")
def podman():
    """The environment of a podman with storage of its own, which holds the tasks' image."""
    with tempfile.TemporaryDirectory() as name:  # short, since it holds sockets
        folder = Path(name)
        env = podman_settings(folder) | {"DOCKER_HOST": f"unix://{folder}/podman.sock"}
        how = {"env": os.environ | env, "cwd": folder}
        lay_out_root(folder / "root")
        load = f"tar -C root --owner=0 --group=0 -c . | podman import -q - {IMAGE}"
        subprocess.run(load, shell=True, check=True, **how)
        command = ["podman", "system", "service", "--time=0", env["DOCKER_HOST"]]
        with subprocess.Popen(command, **how) as service:
            try:
                assert eventually((folder / "podman.sock").exists)
                yield env
            finally:
                subprocess.run(["podman", "rm", "--all", "--force", "--time=0"], **how)
                service.terminate()


@pytest.fixture
def compare(battery, sim, tmp_path):
    def start(env, replies=MANIFESTS / "fixture-replies.jsonl", gateway=OUR_GATEWAY, **options):
        tasks = [task(RIGHT, "minutes_to_seconds", 120), task(WRONG, "kib_to_bytes", 2048)]
        options |= {"dataset": str(write_rows(tmp_path / "tasks.jsonl", tasks)), "slice": ":"}
        options |= {"python": str(CACHE / "swebench/bin/python"), "container_engine": "podman"}
        rung = entry("rung", RUNG, arms=["raw", "gateway"], agent_workers=2, **options)
        return battery(two_arms(sim("--replies", replies), gateway) + rung, env=env, timeout=900)

    return start


def test_tasks_are_solved_and_graded_in_containers(compare, podman):
    done = compare(podman)
    assert (done.code, done.verify().returncode) == (0, 0), done
    for arm in done.json(f"{RUNG}/compare.json")["arms"]:
        assert (arm["grade"]["resolved_ids"], arm["grade"]["error_ids"]) == ([RIGHT], [])
        assert (arm["exit_statuses"], arm["tool_calls"]) == ({"Submitted": 2}, 4)
    left = subprocess.check_output(["podman", "ps", "--all", "--quiet"], env=os.environ | podman)
    assert left == b""


def test_a_harness_that_reaches_no_engine_is_found_before_any_task(compare, podman, tmp_path):
    done = compare(podman | {"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"})
    assert (done.code, done.failed_checks(RUNG)) == (3, {"harness_engine"}), done
    assert "DOCKER_HOST" in done.result(RUNG)["reason"]


@pytest.mark.skipif(not shutil.which("fak"), reason="there is no fak on the PATH")
def test_a_long_result_that_fak_serve_replaces_is_counted(compare, podman, tmp_path):
    def turn(number, command, **more):
        call = {"name": "bash", "arguments": {"command": command}}
        return json.dumps({"turn": number, "tool_calls": [call]} | more) + "\n"

    (tmp_path / "replies.jsonl").write_text(
        turn(1, "for i in {1..400}; do echo This is row $i of 400; done")
        + turn(2, "sed -i 's/6)/60)/; s/1000/1024/' units.sh", match="row 399 of")
        + turn(2, "ls")
        + turn(3, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff")
    )
    fak = ["env", f"HOME={tmp_path}", "FAK_SESSION_REGISTRY=off", "FAK_WATCHDOG_AUTOHEAL=off"]
    fak += ["fak", "serve", "--addr", "127.0.0.1:@PORT@", "--provider", "openai", "--model", "m"]
    fak += ["--base-url", "@UPSTREAM@", "--policy", str(MANIFESTS / "agent-policy.json")]
    done = compare(podman, tmp_path / "replies.jsonl", fak, step_limit=4)
    flips = done.json(f"{RUNG}/compare.json")["flipped"]
    assert [flip["resolved_by"] for flip in flips] == ["raw", "raw"], done
    assert all(any("TRANSFORM" in name for name in flip["gateway_verdicts"]) for flip in flips)
    assert "may be lost output" in done.notes(RUNG)
