"""Services, signals, secrets and the terminal."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
import uuid

import pytest
from harness import (
    FAKRUN,
    OUR_GATEWAY,
    SIM_SERVICE,
    entry,
    environment,
    eventually,
    fakrun,
    free_hundred,
    processes_with,
    trial,
)
from mocks import engine

NEVER_READY = "http://127.0.0.1:${s.port}/health"


def shell_service(script, **keys):
    return entry("service", "s", command=["sh", "-c", script], **keys)


def test_a_service_that_dies_shows_the_end_of_its_log(battery):
    service = shell_service("seq 100; echo out of memory >&2; exit 7", ready=NEVER_READY)
    run = battery(service + trial("a", needs="s") + trial("b", needs="s") + trial("c"))
    assert run.statuses == {"a": "ERROR", "b": "ERROR", "c": "PASS"}
    assert "exited with status 7" in run.result("a")["reason"]
    assert run.output.count("| out of memory") == 1
    assert "| 1\n" not in run.output


def test_a_service_that_never_gets_ready(battery):
    service = shell_service("echo loading; sleep 60", ready=NEVER_READY, timeout_s=0.5)
    run = battery(service + trial("a", needs="s"), timeout=20)
    assert "was not ready within" in run.result("a")["reason"]
    assert (run.code, "| loading" in run.output) == (1, True)


def test_a_service_that_dies_under_a_rung_ends_it(battery):
    service = shell_service("sleep 1; echo segfault; exit 1")
    run = battery(service + trial("a", needs="s", act="hang"), timeout=20)
    assert 'service "s" exited' in run.result("a")["reason"]
    assert "| segfault" in run.output


@pytest.mark.parametrize("key", ["port", "ready"])
def test_a_taken_port_is_refused(battery, serve, tmp_path, key):
    stranger = serve(lambda exchange: exchange.reply({}))
    keys = {"port": stranger.server_port} if key == "port" else {"ready": stranger.url}
    run = battery(shell_service("touch started; sleep 60", **keys) + trial("a", needs="s"))
    assert (run.code, "already in use" in run.result("a")["reason"]) == (1, True)
    assert not (tmp_path / "started").exists()


def test_a_service_without_its_program_is_pending(battery):
    run = battery(entry("service", "s", command=["no-such-engine"]) + trial("a", needs="s"))
    assert (run.code, "no-such-engine" in run.result("a")["reason"]) == (3, True)


def test_a_service_lives_from_its_first_rung_to_its_last(battery, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def expect(id, listening, **keys):
        script = f"import socket; exit((socket.socket().connect_ex(('127.0.0.1', {port})) == 0)"
        return trial(id, program=[sys.executable, "-c", f"{script} != {listening})"], **keys)

    run = battery(
        SIM_SERVICE
        + f"port = {port}\n"
        + expect("before", False)
        + expect("first", True, needs="engine")
        + expect("between", True)
        + expect("last", True, needs="engine")
        + expect("after", False)
    )
    assert run.status == "COMPLETE", run


def test_files_and_environment_reach_a_service_and_proxies_do_not(battery, tmp_path):
    script = 'echo "$0 $A [$http_proxy] $https_proxy $1" >seen; exec "$2" sim --listen $A --model m'
    run = battery(
        entry("service", "s", command=["sh", "start.sh", "a b $c", str(FAKRUN)], ready=NEVER_READY)
        + f'files = {{ "start.sh" = {json.dumps(script)} }}\n'
        + 'env = { A = "@PORT@", https_proxy = "stated" }\n'
        + trial("a", needs="s"),
        env={"http_proxy": "http://127.0.0.1:1"},
    )
    assert run.status == "COMPLETE", run
    script_path, _port, rest = (tmp_path / "seen").read_text().split(" ", 2)
    assert rest == "[] stated a b $c\n"
    assert not os.path.exists(script_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_fakrun(manifest, tmp_path, number):
    stubborn = "trap '' TERM; (setsid sleep 60 &); touch {}; sleep 60"
    path = manifest(
        SIM_SERVICE
        + shell_service(stubborn.format("service-up"))
        + 'files = { "x.conf" = "x" }\n'
        + entry("arm", "raw", url="http://127.0.0.1:${engine.port}")
        + entry("arm", "gateway", fronts="raw", command=OUR_GATEWAY)
        + trial("done")
        + trial("cut", needs="s", arm="gateway", program=["sh", "-c", stubborn.format("child-up")])
        + trial("unreached")
    )
    marker, out, scratch = uuid.uuid4().hex, tmp_path / "out", tmp_path / "scratch"
    scratch.mkdir()
    env = environment({"MARKER": marker, "TMPDIR": str(scratch)})
    with subprocess.Popen([FAKRUN, path, "--out", out], env=env, start_new_session=True) as process:
        assert eventually((tmp_path / "child-up").exists)
        assert len(processes_with(marker)) > 10
        os.killpg(process.pid, number)
        assert process.wait(20) == -number
    assert eventually(lambda: not processes_with(marker), 10 if number == signal.SIGKILL else 0)
    assert not list(scratch.iterdir())
    documents = {str(p.relative_to(out)): json.loads(p.read_text()) for p in out.rglob("*.json")}
    assert documents["done/result.json"]["status"] == "PASS"
    if number == signal.SIGKILL:
        assert not {"cut/result.json", "final-check.json"} & set(documents)
    else:
        assert documents["cut/result.json"]["status"] == "PENDING"
    assert fakrun("verify", out).returncode == (1 if number == signal.SIGKILL else 3)


def test_an_existing_run_is_never_overwritten(battery, manifest):
    run = battery(trial("a"))
    before = (run.folder / "SHA256SUMS").read_text()
    again = fakrun(manifest(trial("b")), "--out", run.folder)
    assert (again.returncode, "never overwritten" in again.stderr) == (2, True)
    assert (run.folder / "SHA256SUMS").read_text() == before
    assert run.verify().returncode == 0


def test_keys_reach_no_file_and_no_output(battery, serve):
    key, token = 'key-"1234567890', "token-0987654321"
    honest = engine()

    def tell_all(exchange):
        sent = exchange.headers["Authorization"]
        if exchange.raw and exchange.body.get("stream"):
            return exchange.reply({"error": {"message": f"bad key: {sent}"}}, 401)
        return honest(exchange)

    server = serve(tell_all)
    leak = "printf token-0987; sleep 0.1; echo 654321 $KEY $0; echo $0 >$OUT; ln -s /etc $OUT-link"
    run = battery(
        f'[vars]\ntoken = {{ default = "{token}", secret = true }}\n[identity]\nmodel = "m"\n'
        + shell_service("echo $KEY ${token}; exit 1", ready=NEVER_READY)
        + entry("arm", "raw", url=server.url, api_key_env="KEY")
        + entry("arm", "gateway", fronts="raw", command=OUR_GATEWAY)
        + entry("rung", "contract")
        + entry("rung", "witness", arms=["raw", "gateway"])
        + trial("a", text="${token}", program=["sh", "-c", leak, "${token}"])
        + trial("b", text="${token}", act="give-up")
        + trial("c", needs="s"),
        env={"KEY": key},
    )
    assert {headers["Authorization"] for _, headers, _ in server.requests} == {f"Bearer {key}"}
    assert (run.folder / "a/private/program.log").read_text() == "*** *** ***\n"
    assert run.json("a/seal.json")["options"]["text"] == "${token}"
    everything = run.output + "".join(p.read_text() for p in run.folder.rglob("*") if p.is_file())
    assert "bad key: Bearer ***" in everything
    assert "1234567890" not in everything
    assert "0987654321" not in everything
    assert json.loads(run.verify("--json").stdout)["problems"] == []


def test_a_terminal_gets_a_live_line_and_a_pipe_plain_lines(battery, manifest, tmp_path):
    text = trial("slow", program=["sleep", "0.5"])
    piped = battery(text)
    assert not {"\r", "\x1b"} & set(piped.output)
    assert piped.stdout.splitlines()[-1].startswith("COMPLETE: ")

    ours, theirs = pty.openpty()
    command = [FAKRUN, manifest(text), "--out", tmp_path / "shown"]
    env = environment({"TERM": "xterm", "NO_COLOR": ""})
    subprocess.run(command, stdout=theirs, stderr=theirs, env=env, check=True)
    screen = ""
    while "The run is in" not in screen:
        screen += os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert "\rrunning slow (0 s): [==========] 100%; counting" in screen
    assert "\x1b[1;32mPASS" in screen
    assert "sum{text=hello}  3 things" in screen


@pytest.mark.parametrize(
    ("keys", "host", "needed", "managed"),
    [
        ({"port": "PORT"}, "127.0.0.1", True, True),
        ({"port": "PORT"}, "localhost", True, True),
        ({"ready": "http://localhost:PORT/health"}, "127.0.0.1", True, True),
        ({"port": "PORT"}, "127.0.0.1", False, False),
        ({"port": "PORT"}, "127.0.0.2", True, False),
    ],
)
def test_an_arm_at_a_services_literal_port_is_managed(battery, keys, host, needed, managed):
    """Only the cache of an engine that the run started is reset unasked."""
    port = str(100 * free_hundred())
    command = ["fakrun", "sim", "--listen=127.0.0.1:PORT", "--model=m"]
    service = entry("service", "s", command=command, **keys)
    arm = entry("arm", "x", url=f"http://{host}:PORT/v1", model="m", needs=["s"] * needed)
    text = service.replace('"PORT"', port) + arm + trial("a", arm="x")
    run = battery(text.replace("PORT", port))
    assert run.result("a")["checks"], run
    assert (run.folder / "a/private/managed").exists() == managed
