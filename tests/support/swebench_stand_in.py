#!/usr/bin/env -S python3 -S
"""Stands for a Python with mini-swe-agent and swebench, and writes what they would, wrongly on
request. tests/real has the two themselves.

$STAND_IN names a folder. Its plan.json says how to behave, and calls.jsonl gets each command line.
It starts hundreds of times, so it does without pathlib, which takes a third of a start.
"""

import json
import os
import sys
import time


def load(path):
    with open(path) as file:
        return json.load(file)


HOME = os.environ["STAND_IN"]
PLAN = load(f"{HOME}/plan.json")
VERSIONS = {"mini-swe-agent": "2.4.6", "swebench": "5.0.2"} | PLAN.get("versions", {})


def flag(name):
    return sys.argv[sys.argv.index(name) + 1]


def save(path, value):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        file.write(value if isinstance(value, str) else json.dumps(value))


def note(**call):
    with open(f"{HOME}/calls.jsonl", "a") as calls:
        calls.write(json.dumps(call | {"argv": sys.argv[1:]}) + "\n")


def reply(role, command=None, **response):
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    extra = {"response": {"usage": usage} | response, "actions": []}
    extra["actions"] += [{"command": command}] if command else []
    return {"role": role, "extra": extra}


def agent():
    subset, out = flag("--subset"), flag("-o")
    task, arm = load(f"{subset}/test.jsonl")["instance_id"], os.path.basename(out)
    note(task=task, arm=arm)
    how = PLAN.get(f"{task} {arm}", PLAN.get(arm, "right"))
    config = {s.split("=")[0]: json.loads(s.split("=", 1)[1]) for s in sys.argv if "={" in s}
    config["agent"]["step_limit"] += how == "more steps"
    held = {"tool_call_id": "c1", "verdict": {"kind": "QUARANTINE", "reason": "SECRET_EXFIL"}}
    verdicts = [{"result_admissions": [held]} if how == "quarantined" else None] * 2
    first, second = PLAN.get(f"verdicts {arm}", verdicts)
    command = "cd x && sudo make" if how == "unsafe" else "rm -rf /tmp/x"
    messages = [
        reply("assistant", PLAN.get("commands", {}).get(task, command), fak=first),
        reply("user", fak=second),
    ]
    patch = "wrong" if how in ("wrong", "quarantined") else "right"
    info = {"exit_status": "Submitted", "submission": patch, "config": config}
    info["mini_version"] = VERSIONS["mini-swe-agent"]
    if how == "hangs":
        save(f"{os.path.dirname(subset)}/container", "c0ffee")
        save(f"{HOME}/hanging", "")
        time.sleep(60)
    if how == "dead container":
        messages += [{"extra": {"returncode": 1, "raw_output": "Error response from daemon: gone"}}]
    if how == "dead engine":
        complaint = "failed to connect to the docker API at unix:///absent.sock"
        messages += [{"extra": {"returncode": 1, "raw_output": complaint}}]
    if how == "cut short":
        patch = ""
        info |= {"exit_status": "ServiceUnavailableError", "submission": ""}
    if how == "no replies":
        messages, patch = [], ""
        info |= {"exit_status": "InternalServerError", "submission": ""}
    if how == "no usage":
        messages[0]["extra"]["response"]["usage"] = {"prompt_tokens": 0, "completion_tokens": 0}
    save(f"{out}/{task}/{task}.traj.json", {"info": info, "messages": messages})
    task = "other__task-1" if how == "other id" else task
    patch = "edited" if how == "edited" else patch
    save(f"{out}/preds.json", {task: {"instance_id": task, "model_patch": patch}})


def harness():
    predictions = load(flag("--predictions_path"))
    arm, run_id = os.path.basename(os.getcwd()), flag("--run_id")
    note(graded=arm)
    how = PLAN.get(f"grade {arm}")
    if how == "hangs":
        save(f"{HOME}/hanging", "")
        time.sleep(60)
    if how == "crash":
        sys.exit(1)
    summary = {key: [] for key in ("resolved_ids", "empty_patch_ids", "error_ids")}
    for task, prediction in predictions.items():
        logs = f"logs/run_evaluation/{run_id}/{arm}/{task}"
        patch = prediction["model_patch"]
        if not patch or how == "no containers":
            summary["error_ids" if patch else "empty_patch_ids"].append(task)
            continue
        save(f"{logs}/patch.diff", "an earlier patch" if how == "other patch" else patch)
        if how in ("Patch Apply Failed", "ConnectionError"):
            save(f"{logs}/run_instance.log", f">>>>> {how}")
            summary["error_ids"].append(task)
            continue
        save(f"{logs}/report.json", {task: {"resolved": patch == "right"}})
        summary["resolved_ids"] += [task] if patch == "right" and how != "forgets" else []
    summary["resolved_ids"] += ["other__task-1"] if how == "stray" else []
    summary["submitted_ids"] = sorted(predictions)[how == "fewer" :]
    save(f"./{arm}.{run_id}.json", summary)


if sys.argv[1] == "-c" and "docker" in sys.argv[2] and os.path.exists(f"{HOME}/no-socket"):
    sys.exit("no socket")
elif sys.argv[1] == "-c":
    print(VERSIONS[sys.argv[3]] or sys.exit("not installed"))
elif sys.argv[2].startswith("minisweagent"):
    agent()
else:
    harness()
