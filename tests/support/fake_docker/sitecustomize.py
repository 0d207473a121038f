"""On the PYTHONPATH, this gives Docker's Python client the containers of the `docker` beside it."""

import io
import os
import subprocess
import sys
import tarfile
from types import SimpleNamespace


class Container:
    def __init__(self, image, name, **_):
        command = ["docker", "run", image, "sleep", "1"]
        self.id = subprocess.check_output(command, text=True).strip()
        self.name = name
        with open(f"{os.environ['STAND_IN']}/graders", "a") as names:
            print(name, file=names)
        api = SimpleNamespace(
            exec_create=lambda _, command: {"Id": command},
            exec_start=lambda command, stream: [self.exec_run(command).output],
        )
        self.client = SimpleNamespace(api=api)

    def start(self):
        pass

    def put_archive(self, _, data):
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            archive.extractall(f"{self.id}/.git")

    def exec_run(self, command, **_):
        if isinstance(command, str):
            command = command.replace("/tmp/patch.diff", ".git/patch.diff")
            command = ["sh", "-c", command.replace("/eval.sh", ".git/eval.sh")]
        done = subprocess.run(
            command, cwd=self.id, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return SimpleNamespace(exit_code=done.returncode, output=done.stdout)


if "swebench.harness.run_evaluation" in sys.orig_argv and "STAND_IN" in os.environ:
    import docker

    docker.from_env = lambda **_: SimpleNamespace(
        images=SimpleNamespace(get=lambda _: None, list=lambda **_: []),
        containers=SimpleNamespace(create=Container, list=lambda **_: []),
    )
