#!/usr/bin/env python3
"""A stand-in for kubectl, which keeps one object of each kind as a file in $FAKE_CLUSTER.

A Job has ended once that folder has a file "exit_code". Its claim is the folder "runs".
"""

import json
import os
import subprocess
import sys
from pathlib import Path

CLUSTER = Path(os.environ["FAKE_CLUSTER"])


def get(what):
    ended = CLUSTER / "exit_code"
    code = int(ended.read_text()) if ended.exists() else None
    if what == "pods":
        container = {"name": "fakrun", "state": {"terminated": {"exitCode": code}}}
        pod = {"metadata": {"name": "p"}, "status": {"containerStatuses": [container]}}
        print(json.dumps({"items": [pod]}))
    elif what.startswith("configmap/"):
        if (CLUSTER / "ConfigMap").exists():
            print((CLUSTER / "ConfigMap").read_text())
    elif (CLUSTER / "Job").exists():
        ending = {"type": "Failed" if code else "Complete", "status": str(code is not None)}
        job = json.loads((CLUSTER / "Job").read_text())
        print(json.dumps(job | {"status": {"conditions": [ending]}}))


def main():
    with (CLUSTER / "calls").open("a") as calls:
        print(json.dumps(sys.argv[1:]), file=calls)
    verb, *words = (word for word in sys.argv[1:] if not word.startswith("--"))
    if verb == "get":
        get(words[0])
    elif verb in ("create", "apply") and "--dry-run=server" not in sys.argv:
        given = json.load(sys.stdin)
        for item in given.get("items", [given]):
            with (CLUSTER / item["kind"]).open("x" if verb == "create" else "w") as file:
                json.dump(item, file)
    elif verb == "delete":
        (CLUSTER / words[0].split("/")[0].title()).unlink("--ignore-not-found" in sys.argv)
    elif verb == "logs":
        print("the end of the log")
    elif verb == "exec":
        command = [CLUSTER / "runs" if word == "/runs" else word for word in words[1:]]
        archive = subprocess.check_output(command)
        sys.stdout.buffer.write(archive[: len(archive) // 2 if "FAKE_CUT" in os.environ else None])


main()
