"""The real mini-swe-agent and the real swebench package, against scripted replies."""

import json

from harness import CACHE, MANIFESTS, OUR_GATEWAY, entry, two_arms
from mocks import fetch
from swebench_setup import DOCKER, RUNG, docker_calls, row, stand_ins, write_rows

PYTHON = CACHE / "swebench/bin/python"
FIXTURE = (MANIFESTS / "swebench-fixture.toml", f"--set=python={PYTHON}")
RIGHT, WRONG = "invented__units-1", "invented__units-2"


def test_a_right_patch_resolves_and_a_wrong_one_does_not(run):
    done = run(*FIXTURE)
    assert (done.code, done.status, done.verify().returncode) == (0, "REHEARSAL", 0), done
    for arm in done.json(f"{RUNG}/compare.json")["arms"]:
        assert (arm["grade"]["resolved_ids"], arm["grade"]["official"]) == ([RIGHT], False)
        assert (arm["exit_statuses"], arm["grade"]["error_ids"]) == ({"Submitted": 2}, [])
        assert (arm["tool_calls"], arm["policy_blocks"]) == (4, 0)


def test_a_gateway_that_denies_bash_loses_tasks(run, tmp_path):
    (tmp_path / "policy.json").write_text('{"deny": {"bash": "POLICY_BLOCK"}}')
    done = run(*FIXTURE, f"--set=policy={tmp_path}/policy.json")
    report = done.json(f"{RUNG}/compare.json")
    raw, gateway = report["arms"]
    assert (done.code, raw["resolved"], gateway["resolved"]) == (0, 1, 0), done
    assert (raw["policy_blocks"], gateway["policy_blocks"]) == (0, 6)
    assert gateway["total_tokens"] > 0
    (flip,) = report["flipped"]
    assert flip == {
        "instance_id": RIGHT,
        "resolved_by": "raw",
        "other_exit_status": "RepeatedFormatError",
        "gateway_verdicts": {"DENY POLICY_BLOCK": 3},
    }


def test_failed_requests_fail_it_and_are_not_retried(battery, serve, sim):
    url, key = sim(), "a-key-that-must-stay-secret"

    def passes_only_the_self_test(exchange):
        if b"echo ok" in exchange.raw or not exchange.raw:
            answer = fetch(url.removesuffix("/v1") + exchange.path, exchange.raw or None)
            return exchange.reply(answer.data, answer.status)
        return exchange.reply({"error": {"message": "down"}}, 500)

    server = serve(passes_only_the_self_test)
    arms = '[identity]\nmodel = "m"\n' + entry("arm", "raw", url=server.url, api_key_env="KEY")
    arms += entry("arm", "gateway", fronts="raw", command=OUR_GATEWAY, api_key_env="KEY")
    options = {"fixture": True, "python": str(PYTHON), "instance_ids": [RIGHT]}
    done = battery(arms + entry("rung", RUNG, arms=["raw", "gateway"], **options), env={"KEY": key})
    assert (done.code, done.failed_checks(RUNG)) == (1, {f"{RIGHT}.agent_ran"})
    asked = [(headers, json.loads(raw)) for _, headers, raw in server.requests if b"units" in raw]
    assert [headers["Authorization"] for headers, _ in asked] == [f"Bearer {key}"] * 2
    assert asked[0][1] == asked[1][1]
    assert asked[0][1]["temperature"] == 0
    for path in done.folder.rglob("*.traj.json"):
        assert (
            json.loads(path.read_text())["info"]["config"]["model"]["model_kwargs"]["api_key"]
            is None
        )


def test_the_docker_path_with_folders_for_containers(battery, sim, tmp_path):
    (tmp_path / "image").write_text(
        "git init -q .\n"
        "echo 'minutes_to_seconds() { echo $(($1 * 6)); }' >units.sh\n"
        "git add . && git -c user.name=x -c user.email=x@invalid commit -qm units\n"
    )
    tests = ". ./units.sh\necho '>>>>> Start Test Output'\n"
    tests += '[ "$(minutes_to_seconds 2)" = 120 ] && echo PASSED a || echo FAILED a\n'
    tests += "echo '>>>>> End Test Output'"
    rows = [row(RIGHT, problem_statement="minutes_to_seconds is wrong", eval_script=tests)]
    rows += [row("not__selected-1")]
    options = {"dataset": str(write_rows(tmp_path / "tasks.jsonl", rows)), "instance_ids": [RIGHT]}
    (tmp_path / "more.yml").write_text(
        "agent:\n  system_template: Be brief.\nenvironment:\n  run_args: [--network=none]\n"
    )
    options |= {"python": str(PYTHON), "agent_config": "more.yml"}
    done = battery(
        two_arms(sim("--replies", MANIFESTS / "fixture-replies.jsonl"))
        + entry("rung", RUNG, arms=["raw", "gateway"], **options),
        env=stand_ins(tmp_path) | {"PYTHONPATH": str(DOCKER)},
    )
    assert (done.code, done.verify().returncode) == (0, 0), done
    assert [arm["pass_rate"] for arm in done.json(f"{RUNG}/compare.json")["arms"]] == [1, 1]
    assert all("Be brief." in path.read_text() for path in done.folder.rglob("*.traj.json"))
    verbs = [words[0] for words in docker_calls(tmp_path) if words[0] != "stop"]
    assert verbs[:7] == ["version", "image", "pull", "run", "exec", "exec", "rm"]
    calls = docker_calls(tmp_path)
    assert [words[6:8] for words in calls if "--name" in words] == [["--network=none", "--rm"]] * 2
    removed = [name for words in calls if words[:2] == ["rm", "-f"] for name in words[2:]]
    graders = (tmp_path / "graders").read_text().split()
    assert (len(graders), set(graders) <= set(removed)) == (2, True)


def test_run_args_that_are_no_list_leave_it_pending(battery, sim, tmp_path):
    (tmp_path / "more.yml").write_text("environment: {run_args: --network=none}\n")
    options = {"dataset": str(write_rows(tmp_path / "tasks.jsonl", [row(RIGHT)])), "slice": ":"}
    options |= {"python": str(PYTHON), "agent_config": "more.yml", "preflight_only": True}
    rung = entry("rung", RUNG, arms=["raw", "gateway"], **options)
    done = battery(two_arms(sim()) + rung, env=stand_ins(tmp_path) | {"PYTHONPATH": str(DOCKER)})
    assert (done.code, done.failed_checks(RUNG)) == (3, {"agent_config"})
