"""Runs the real binary, and reads what it leaves."""

import csv
import hashlib
import json
import os
import random
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FAKRUN_BUILD", SOURCE / "build"))
FAKRUN = BUILD / "fakrun"
MANIFESTS = SOURCE / "manifests"
CACHE = Path(os.environ.get("FAKRUN_CACHE", Path.home() / ".cache/fakrun"))

HEAD = 'format = 1\nname = "test"\n'
SIM_SERVICE = """
[[service]]
id = "engine"
command = ["fakrun", "sim", "--listen", "127.0.0.1:${engine.port}", "--model", "m"]
ready = "http://127.0.0.1:${engine.port}/health"
"""
SHORT_DEMO = ["--set=count=8", "--set=concurrency=4", "--set=point_s=0.2", "--set=probe_s=0.3"]
OUR_GATEWAY = ["fakrun", "gateway", "--listen", "127.0.0.1:@PORT@", "--upstream", "@UPSTREAM@"]


def processor_runs(kernels):
    needed = {"avx2": "avx2", "avx512": "avx512bw", "avx512-bf16": "avx512_bf16"}[kernels]
    return needed in Path("/proc/cpuinfo").read_text().split()


def configured(name):
    """A variable of the build."""
    return re.search(rf"^{name} = *(.*)", (BUILD / "Makefile").read_text(), re.M)[1]


EMULATED = {"LD_LIBRARY_PATH": str(BUILD / "tests/emulated")}
needs_nvcc = pytest.mark.skipif(configured("NVCC") == "no", reason="this build has no nvcc")


def mock_gateway(mode):
    return [sys.executable, str(SOURCE / "tests/support/mocks.py"), mode, "@PORT@", "@UPSTREAM@"]


def entry(kind, id, **keys):
    """A manifest's entry. JSON's strings, numbers and lists are TOML's too."""
    lines = [f"{key} = {json.dumps(value)}" for key, value in ({"id": id} | keys).items()]
    return f"\n[[{kind}]]\n" + "\n".join(lines) + "\n"


def trial(id, **options):
    return entry("rung", id, plugin="trial", **options)


def two_arms(engine_url, gateway=OUR_GATEWAY):
    """`gateway` is a command, or a URL."""
    how = {"url": gateway} if isinstance(gateway, str) else {"command": gateway}
    return (
        '[identity]\nmodel = "m"\n'
        + entry("arm", "raw", url=engine_url)
        + entry("arm", "gateway", fronts="raw", **how)
    )


def environment(extra=None):
    inherited = {
        k: v
        for k, v in os.environ.items()
        if not k.startswith(
            ("GLM52_", "HF_TOKEN", "FAK_", "SLURM_", "KUBERNETES_", "MAKE", "MFLAGS")
        )
    }
    return inherited | {"FAKRUN_PLUGIN_PATH": str(BUILD / "tests/plugins")} | (extra or {})


def fakrun(*arguments, env=None, cwd=None, timeout=120, program=FAKRUN):
    command = [program, *map(str, arguments)]
    done = subprocess.run(
        command, env=environment(env), cwd=cwd, capture_output=True, text=True, timeout=timeout
    )
    done.output = done.stdout + done.stderr
    assert "Sanitizer" not in done.output, done.output
    return done


class Run:
    def __init__(self, folder, *arguments, **how):
        self.folder, self.arguments = folder, arguments
        done = fakrun(*arguments, "--out", folder, **how)
        self.code, self.stdout, self.output = done.returncode, done.stdout, done.output
        for log in folder.rglob("*.log"):
            text = log.read_text(errors="replace")
            assert "Sanitizer" not in text, text
            assert "runtime error" not in text, text

    def __repr__(self):
        return self.output

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def lines(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    def result(self, rung):
        return self.json(f"{rung}/result.json")

    @property
    def status(self):
        return self.json("final-check.json")["status"]

    @property
    def statuses(self):
        return {rung["rung"]: rung["status"] for rung in self.json("final-check.json")["rungs"]}

    def failed_checks(self, rung):
        return {check["id"] for check in self.result(rung)["checks"] if not check["ok"]}

    def faults(self, rung="sweep"):
        """The failed checks, but for the one that a busy machine fails."""
        return {id for id in self.failed_checks(rung) if not id.endswith(".client_kept_up")}

    def metric(self, rung, name, **labels):
        metrics = self.result(rung)["metrics"]
        found = [m for m in metrics if m["name"] == name and labels.items() <= m["labels"].items()]
        return found[0] if found else None

    def notes(self, rung):
        return " ".join(self.result(rung)["notes"])

    def resume(self, *arguments, **how):
        return Run(self.folder, *(arguments or self.arguments[:1]), "--resume", **how)

    def export(self, *flags):
        done = fakrun("export", self.folder, *flags)
        assert done.returncode == 0, done.output
        return list(csv.DictReader(done.stdout.splitlines()))

    def table(self, rung, title):
        (found,) = (table for table in self.result(rung)["tables"] if table["title"] == title)
        return [dict(zip(found["headings"], row, strict=True)) for row in found["rows"]]

    def verify(self, *arguments, **how):
        return fakrun("verify", self.folder, *arguments, **how)


def named(variable):
    """The path of reference material that is no part of the project."""
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def problems(*arguments, **how):
    """The file and field of each difference that `fakrun verify` finds; there must be one."""
    done = fakrun("verify", *arguments, "--json", **how)
    assert done.returncode == 1, done.output
    return {(p["file"], p.get("field")) for p in json.loads(done.stdout)["problems"]}


def isolated(*flags):
    """A prefix that runs a command in new namespaces, as root within them."""
    command = ["unshare", "--map-root-user", *flags]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("this system does not let a user create namespaces")
    return command


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def processes_with(marker):
    """The processes that have `marker` in their environment."""
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [int(environ.parent.name)] if marker.encode() in environ.read_bytes() else []
        except OSError:
            continue
    return found


def free_hundred():
    """A number N such that the ports from N00 to N99 are free, below the ephemeral ones. Workers
    that run side by side draw from different ones."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    while True:
        hundred = random.randrange(150 + worker % workers, 320, workers)
        try:
            for port in range(100 * hundred, 100 * hundred + 100):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return hundred
