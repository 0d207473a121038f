"""Gives a plugin's verify and emit edited evidence, with no server or clock, in milliseconds.

    evidence = stored("dsa")                      # a rung of a frozen run; yours to edit
    evidence["evidence/ceilings.json"]["flops_per_s"] = 0
    assert evidence.verify().failed == {"ceilings_measured"}

The host is fakrun's own worker, so a plugin meets the very tables that it meets in a run.
"""

import atexit
import copy
import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, FAKRUN, SOURCE

FROZEN_RUNS = SOURCE / "tests/frozen/release-1/runs"
JOB_FD, EVENT_FD, OUTPUT_FDS = 3, 4, (1, 2)


def new_folder():
    return Path(tempfile.mkdtemp(dir=scratch()))


@functools.cache
def scratch():
    folder = tempfile.mkdtemp(prefix="fakrun-quick-")
    atexit.register(shutil.rmtree, folder)
    return folder


def take_step(job):
    """The worker's events: {kind: [body, ...]}"""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as sent:
        given.write(json.dumps(job).encode())
        given.seek(0)
        read_end, write_end = os.pipe()
        # By way of high numbers, since a source may itself be 3 or 4.
        moves = [(given.fileno(), 200), (sent.fileno(), 201), (write_end, 202)]
        moves += [(200, JOB_FD), (201, EVENT_FD), *((202, fd) for fd in OUTPUT_FDS)]
        actions = [(os.POSIX_SPAWN_DUP2, *move) for move in moves]
        worker = os.posix_spawn(FAKRUN, ["fakrun", "--worker"], os.environ, file_actions=actions)
        os.close(write_end)
        with open(read_end, errors="replace") as pipe:
            output = pipe.read()
        code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
        assert (code in (0, 1), output) == (True, ""), f"the worker ended with {code}: {output}"
        sent.seek(0)
        events = {}
        for line in sent:
            ((kind, body),) = json.loads(line).items()
            events.setdefault(kind, []).append(body)
    assert "done" in events or "failure" in events
    return events


@functools.cache
def presets(library):
    """The options' defaults, for those that a plugin gained after the run."""
    job = {"step": "load", "plugin": library.stem, "library": str(library)}
    found = {}
    for option in take_step(job)["description"][0]["options"]:
        if "preset" in option and not option["optional"]:
            words = option["preset"].split(",") if option["list"] else [option["preset"]]
            is_json = option["type"] in (2, 3, 4, 5)  # FAK_INT to FAK_TABLE
            values = [json.loads(word) if is_json else word for word in words]
            found[option["name"]] = values if option["list"] else values[0]
    return found


class Verdict:
    """What verify reported. With an `error` the rung is an ERROR, and all else is discarded."""

    def __init__(self, events):
        self.events = events
        self.error = events.get("failure", [{}])[0].get("reason")
        self.checks = events.get("check", [])
        self.metrics = events.get("metric", [])
        self.notes = " ".join(events.get("note", []))
        self.pending = events.get("pending", [None])[-1]
        self.findings = events.get("findings", [None])[-1]

    def __repr__(self):
        return self.error or json.dumps(self.checks, indent=1)

    @property
    def failed(self):
        assert not self.error, self.error
        return {check["id"] for check in self.checks if not check["ok"]}

    def detail(self, id):
        return " ".join(check["detail"] for check in self.checks if check["id"] == id)

    def metric(self, name, **labels):
        assert not self.error, self.error
        found = (m for m in self.metrics if m["name"] == name)
        return next((m for m in found if labels.items() <= m["labels"].items()), None)


class Sealed:
    """A rung's sealed files by name, to read, edit, add and delete. A .json file is its value, a
    .jsonl file the list of its records, and any other its text. Text is stored as it is."""

    def __init__(self, folder, seal):
        self.folder, self.seal, self.opened = folder, copy.deepcopy(seal), {}

    def __iter__(self):
        return iter(list(self.seal["files"]))

    def __getitem__(self, name):
        if name not in self.opened:
            text = (self.folder / name).read_text()
            if name.endswith(".jsonl"):
                self.opened[name] = [json.loads(line) for line in text.split("\n") if line]
            else:
                self.opened[name] = json.loads(text) if name.endswith(".json") else text
        return self.opened[name]

    def __setitem__(self, name, content):
        self.opened[name] = content
        self.seal["files"][name] = ""

    def __delitem__(self, name):
        self.opened.pop(name, None)
        del self.seal["files"][name]

    def write(self, folder):
        """What was not opened is a link: to its top folder, if nothing in that was."""
        edited = {name.split("/")[0] for name in self.opened}
        folder.mkdir()
        for top in {name.split("/")[0] for name in self} - edited:
            (folder / top).symlink_to(self.folder / top)
        for name in (name for name in self if name.split("/")[0] in edited):
            path, content = folder / name, self.opened.get(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if name not in self.opened:
                path.symlink_to(self.folder / name)
            elif isinstance(content, str):
                path.write_text(content)
            else:
                records = content if name.endswith(".jsonl") else [content]
                path.write_text("".join(json.dumps(record) + "\n" for record in records))


class Evidence(Sealed):
    """All that verify is given. Edit the files, `options`, `pins`, `seal` (which has the schema
    and the units), `simulated`, or the files of a rung in `needs`."""

    def __init__(self, folder, seal, pins=None, needs=None, library=None):
        super().__init__(folder, seal)
        self.plugin = seal["plugin"]["name"]
        self.library = library or BUILD / f"plugins/{self.plugin}.so"
        self.options = copy.deepcopy(presets(self.library)) | self.seal["options"]
        self.pins, self.needs = pins or {}, needs or {}
        self.simulated = any(arm.get("simulated") for arm in seal.get("arms", {}).values())

    def step(self, name, folder, **more):
        rungs = self.needs | {self.seal["rung"]: self}
        for id, rung in rungs.items():
            rung.write(folder / id)
        job = {"step": name, "plugin": self.plugin, "library": str(self.library)}
        job |= {"rung": self.seal["rung"], "run_id": self.seal.get("run_id", "")}
        job |= {"run_folder": str(folder), "options": self.options, "pins": self.pins}
        job |= {"seals": {id: rung.seal for id, rung in rungs.items()}}
        return take_step(job | {"simulated": self.simulated} | more)

    def verify(self):
        folder = new_folder()
        verdict = Verdict(self.step("verify", folder))
        shutil.rmtree(folder)
        return verdict

    def emit(self):
        """{name: text} of the reports. Their result lacks charts and the core's checks."""
        verdict, folder = self.verify(), new_folder()
        status = "PENDING" if verdict.pending else "FAIL" if verdict.failed else "PASS"
        result = {"rung": self.seal["rung"], "status": status, "evidence": "live"}
        result |= {"checks": verdict.checks, "metrics": verdict.metrics}
        result |= {"notes": verdict.events.get("note", [])}
        job = {"result": result, "findings": verdict.findings, "reports_folder": str(folder)}
        events = self.step("emit", folder, **job)
        assert "failure" not in events, events["failure"]
        names = [file["name"] for file in events.get("file", [])]
        return {name: (folder / self.seal["rung"] / name).read_text() for name in names}


def evidence_in(folder, rung):
    """Of a rung of any finished run."""

    def seal(id):
        return json.loads((folder / id / "seal.json").read_text())

    pins = json.loads((folder / "run.json").read_text())["pins"]
    sealed = [id for id in pins["rungs"][rung]["needs"] if id in pins["rungs"]]
    needs = {id: Sealed(folder / id, seal(id)) for id in sealed}
    return Evidence(folder / rung, seal(rung), pins, needs)


@functools.cache
def frozen_run(name):
    """The folder of "passing", "failing", "resumed" or "complete". Don't change it."""
    folder = new_folder()
    archive = FROZEN_RUNS / f"{name}.tar.zst"
    subprocess.run(["tar", "--zstd", "-xf", archive, "-C", folder], check=True)
    return next(folder.glob("*/run.json")).parent


def stored(rung, run="passing"):
    return evidence_in(frozen_run(run), rung)


def fails(rung, *ids):
    """Makes a test of a function that edits a passing rung's evidence: exactly these checks must
    then fail. test_check_ids.py finds these, and wants one for each check id."""

    def make_test(edit):
        def test():
            evidence = stored(rung)
            edit(evidence)
            verdict = evidence.verify()
            assert verdict.failed == set(ids), verdict

        test.__name__, test.__doc__, test.failed_ids = edit.__name__, edit.__doc__, (rung, ids)
        return test

    return make_test
