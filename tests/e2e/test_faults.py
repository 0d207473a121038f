"""Faults of the machine and of the server. A run on a full disk is tested with resuming."""

import itertools
import os
import shlex
import subprocess

import pytest
from harness import BUILD, FAKRUN, entry, environment, fakrun, isolated, trial
from mocks import DONE, delta, engine, event

ARM = '[identity]\nmodel = "m"\n'
SWEEP = {
    "arm": "raw",
    "concurrency": 1,
    "requests": 4,
    "warmup": 0,
    "input_tokens": 32,
    "output_tokens": 4,
}


def with_output(arguments, stdout):
    command = [FAKRUN, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=environment())


def test_a_closed_pipe_costs_no_run(manifest, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [FAKRUN, manifest(trial("a") + trial("b")), "--out", tmp_path / "run"]
    assert subprocess.run(command, stdout=writer, stderr=writer, env=environment()).returncode == 0
    done = with_output(["verify", tmp_path / "run"], writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_results_that_can_not_be_written_are_no_success(battery):
    folder = battery(trial("a")).folder
    for arguments in (["verify", folder, "--json"], ["plugins"], ["traces"], ["sim", "--help"]):
        with open("/dev/full", "w") as full:
            done = with_output(arguments, full)
        assert (done.returncode, b"can't write" in done.stderr) == (1, True), arguments


def test_a_read_only_folder_is_named_and_its_run_still_verifies(battery, tmp_path):
    run = battery(trial("a", act="stumble") + trial("b"))
    program, path = shlex.quote(str(FAKRUN)), run.arguments[0]
    script = f"""mount --bind -o ro {tmp_path} {tmp_path} && cd {tmp_path} || exit 10
        for words in "{path}" "{path} --resume --out {run.folder}" "new x" \\
                "pack {run.folder} -o a.tar.zst"; do
            {program} $words && exit 11
        done
        {program} verify {run.folder} --json"""
    command = [*isolated("--mount"), "sh", "-c", script]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.stderr.count("Read-only file system") == 4, done.stderr
    assert done.stdout.endswith(run.verify("--json").stdout)
    assert run.resume().status == "COMPLETE"


def test_a_full_disk_leaves_no_half_archive(battery, tmp_path):
    (tmp_path / "disk").mkdir()
    pack = shlex.join([str(FAKRUN), "pack", str(battery(trial("a")).folder), "-o", "disk/a.zip"])
    script = f"mount -t tmpfs -o size=4k none disk && ! {pack} && ls -A disk"
    command = [*isolated("--mount"), "sh", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stdout, "No space left" in done.stderr) == (0, "", True)


@pytest.mark.parametrize(
    "pieces",
    [
        lambda: [3],
        lambda: [delta(content="a"), 3],
        lambda: itertools.cycle([delta(content="a"), 0.001]),
        lambda: itertools.cycle([b": still here\n\n", 0.01]),
    ],
    ids=["silent", "stalls", "endless", "endless comments"],
)
def test_a_reply_that_never_ends_fails_its_rung_and_costs_no_other(battery, serve, pieces):
    honest = engine()
    server = serve(lambda x: x.stream(pieces()) if "chat" in x.path else honest(x))
    sweep = entry("rung", "sweep", **SWEEP, request_timeout_s=0.3)
    run = battery(ARM + entry("arm", "raw", url=server.url) + trial("a") + sweep)
    assert (run.code, run.statuses) == (1, {"a": "PASS", "sweep": "FAIL"})
    assert "timeout" in run.output
    assert run.verify("--json").stdout.count('"problems": []') == 1


def stepping(tmp_path):
    return {
        "LD_PRELOAD": str(BUILD / "tests/clock-step.so"),
        "CLOCK_STEP": str(tmp_path / "step"),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }


@pytest.mark.parametrize("seconds", [-3600, 3600])
@pytest.mark.timed
def test_a_clock_step_moves_no_figure_and_the_run_verifies(battery, serve, tmp_path, seconds):
    """The wall clock steps before each first token and after it, so any figure on it is an hour
    out."""
    offsets = itertools.count(seconds, seconds)

    def pieces():
        for _ in range(2):
            (tmp_path / "next").write_text(str(next(offsets)))
            (tmp_path / "next").replace(tmp_path / "step")
            yield from [0.05, delta(content="a"), 0.02]
        usage = {"prompt_tokens": 32, "completion_tokens": 4}
        yield from [delta("length"), event({"usage": usage}), DONE]

    server = serve(lambda x: x.stream(pieces()) if b"ignore_eos" in x.raw else engine()(x))
    rungs = trial("a") + entry("rung", "sweep", **SWEEP, needs="a") + trial("b", needs="sweep")
    env = stepping(tmp_path) | {"CLOCK_STEP_LOG": str(tmp_path / "seen")}
    run = battery(ARM + entry("arm", "raw", url=server.url) + rungs, env=env)
    seen = {int(offset) for offset in (tmp_path / "seen").read_text().split()}
    assert seen >= {seconds * n for n in (1, 3, 5, 7)}  # as fakrun read each first token
    assert (run.status, run.verify().returncode) == ("COMPLETE", 0), run
    requests = run.lines("sweep/evidence/c1/requests.jsonl")
    assert all(0.05e9 <= request["reply"]["first_token_ns"] < 5e9 for request in requests)
    times_ms = [m["value"] for m in run.result("sweep")["metrics"] if m["unit"] == "ms"]
    assert (len(times_ms), all(0 < ms < 5000 for ms in times_ms)) == (20, True)
    assert 0.2 < run.metric("sweep", "request_throughput")["value"] < 10


def test_a_run_resumes_on_a_machine_whose_clock_is_behind(battery, tmp_path):
    first = battery(trial("a") + trial("b", needs="a", act="stumble"))
    (tmp_path / "step").write_text("-200000")
    assert "set the clock" in first.resume(env=stepping(tmp_path)).output
    (tmp_path / "step").write_text("-3600")
    run = first.resume(env=stepping(tmp_path))
    assert (run.status, run.verify().returncode) == ("COMPLETE", 0)


def test_a_pipe_or_a_device_is_no_input(battery, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in ("pipe", "/dev/zero"):
        run = battery(trial("a", input=path), timeout=20)
        assert (run.code, "save it as a file" in run.output) == (2, True)
    assert fakrun("verify", tmp_path / "pipe", timeout=20).returncode == 1
