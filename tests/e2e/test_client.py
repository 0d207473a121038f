"""The client's traps that take real sockets. Those of the wire format are unit tests."""

import json
import os
import resource
import subprocess
import threading
import time

import pytest
from harness import BUILD, environment, isolated
from mocks import DONE, delta, engine

ONE_TOKEN = [delta(content="a"), delta("stop"), DONE]


def drive(url, env=None, before=None, **flags):
    command = [BUILD / "tests/load-driver", url]
    command += [f"--{name}={value}" for name, value in flags.items()]
    done = subprocess.run(
        command, capture_output=True, text=True, env=environment(env), preexec_fn=before
    )
    if done.returncode:
        return done
    report = json.loads(done.stdout)
    return report | {"succeeded": sum(reply["outcome"] == "ok" for reply in report["replies"])}


def only_reply(url, **flags):
    return drive(url, **flags)["replies"][0]


def barrier_server(serve, parties):
    barrier = threading.Barrier(parties, timeout=15)
    return serve(lambda exchange: (barrier.wait(), exchange.stream(ONE_TOKEN)))


def test_no_pool_caps_the_concurrency(serve):
    report = drive(barrier_server(serve, 128).url, requests=128, concurrency=128)
    assert (report["succeeded"], report["peak_concurrency"]) == (128, 128)


def test_a_soft_descriptor_limit_is_raised(serve):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    report = drive(
        barrier_server(serve, 200).url,
        before=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard)),
        requests=200,
        concurrency=200,
    )
    assert report["succeeded"] == 200


def test_a_hard_descriptor_limit_is_refused_before_any_request(serve):
    server = serve(engine())
    done = drive(
        server.url,
        before=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        requests=200,
        concurrency=200,
    )
    assert "hard limit" in done.stderr
    assert not server.requests


@pytest.mark.timed
def test_running_out_of_descriptors_is_not_blamed_on_the_server(sim):
    url = sim("--ttft-ms", 300)
    opened = " ".join(f"{fd}</dev/null" for fd in range(10, 56))
    script = f'ulimit -n 64; exec {opened}; exec "$0" {url} --requests 30 --concurrency 30'
    output = subprocess.check_output(["bash", "-c", script, BUILD / "tests/load-driver"])
    assert {reply["outcome"] for reply in json.loads(output)["replies"]} == {"ok", "client_error"}


@pytest.mark.timed
def test_a_connection_closed_while_idle_is_replaced(serve):
    def close_when_idle(exchange):
        exchange.stream(ONE_TOKEN)
        exchange.wfile.flush()
        time.sleep(0.1)
        exchange.close_connection = True

    report = drive(serve(close_when_idle).url, requests=3, every_ms=150)
    assert report["succeeded"] == 3
    assert not any(reply["reused_connection"] for reply in report["replies"])


def test_a_reused_connection_that_dies_unanswered_is_retried_once_and_counted(serve):
    server = serve(lambda x: x.stream(ONE_TOKEN) if x.nth == 1 else x.reset())
    report = drive(server.url, requests=2)
    assert [(r["outcome"], r["retries"]) for r in report["replies"]] == [("ok", 0), ("ok", 1)]
    assert len(server.requests) == 3


def cut_among_headers(exchange):
    exchange.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n")
    exchange.close_connection = True


@pytest.mark.parametrize(
    ("behaviour", "outcome"),
    [
        (lambda x: x.reset(), "truncated"),
        (lambda x: x.stream([delta(content="a")], end=False), "truncated"),
        (lambda x: x.stream([delta(tool_calls=[{"index": i} for i in range(1025)])]), "malformed"),
        (cut_among_headers, "truncated"),
        (lambda x: x.reply({"error": {"message": "slow down"}}, 429), "refused"),
        (lambda x: x.reply({}, 307, {"Location": "/elsewhere"}), "refused"),
        (lambda x: x.stream([delta(content="a"), 3]), "timeout"),
    ],
)
@pytest.mark.timed
def test_no_other_failure_is_retried(serve, behaviour, outcome):
    server = serve(behaviour)
    assert only_reply(server.url, timeout=1)["outcome"] == outcome
    assert len(server.requests) == 1


def test_a_reply_shorter_than_forced_is_flagged(serve):
    reply = only_reply(serve(engine(say=lambda body: ["w"] * 9)).url, tokens=64)
    assert reply["completion_tokens"] == 9
    assert "short" in reply["warnings"]


@pytest.mark.parametrize(
    ("flags", "is_whole"),
    [
        ({}, False),
        ({"text": "keep"}, True),
        ({"call": "fak_load_run"}, False),
        ({"call": "fak_chat_start"}, True),
    ],
)
def test_each_way_to_send_asks_the_same_and_keeps_the_text_if_told_to(serve, flags, is_whole):
    server = serve(engine(say=lambda body: ["word"] * 40))
    reply = only_reply(server.url, tokens=64, **flags)
    assert (reply["content"] == " word" * 40, reply["completion_tokens"]) == (is_whole, 40)
    assert "short" in reply["warnings"]
    assert server.chats()[0]["messages"] == [{"role": "user", "content": "Hello"}]


@pytest.mark.timed
def test_small_writes_on_a_reused_connection_are_not_delayed(sim, program):
    gateway = program("gateway", "--upstream", sim("--ttft-ms", 1, "--tpot-ms", 1))
    replies = drive(gateway, requests=21, tokens=3)["replies"]
    assert all(reply["reused_connection"] for reply in replies[1:])
    assert sorted(reply["end_ns"] for reply in replies)[10] < 35e6  # Nagle's wait is 40 ms


def test_only_an_explicit_proxy_is_used(serve):
    target, proxy = serve(engine()), serve(lambda x: x.stream(ONE_TOKEN))
    env = dict.fromkeys(("http_proxy", "HTTP_PROXY", "all_proxy"), proxy.url) | {"no_proxy": ""}
    assert only_reply(target.url, env=env)["outcome"] == "ok"
    assert (len(target.requests), len(proxy.requests)) == (1, 0)
    assert only_reply(target.url, proxy=proxy.url)["outcome"] == "ok"
    assert (len(target.requests), len(proxy.requests)) == (1, 1)


def test_every_spelling_of_the_base_reaches_one_route(serve):
    server = serve(engine())
    for ending in ("", "/", "/v1", "/v1/", "/gw/v1"):
        drive(server.url + ending)
    paths = [path for path, _, _ in server.requests]
    assert paths == ["/v1/chat/completions"] * 4 + ["/gw/v1/chat/completions"]


def test_https_checks_the_certificate_and_carries_the_key(serve, tls):
    server = serve(engine(), tls=tls)
    assert only_reply(server.url, key="k")["outcome"] == "unreachable"
    assert only_reply(server.url, key="k", ca_file=tls.certificate)["outcome"] == "ok"
    assert [headers["Authorization"] for _, headers, _ in server.requests] == ["Bearer k"]


def test_a_certificate_that_is_only_in_the_systems_folder_is_trusted(serve, tls):
    script = f"""mount -t tmpfs none /etc/ssl/certs && cd /etc/ssl/certs
        openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -keyout key -out ca-certificates.crt
        cp {tls.certificate} $(openssl x509 -hash -noout -in {tls.certificate}).0
        {BUILD}/tests/load-driver {serve(engine(), tls=tls).url}"""
    output = subprocess.check_output(
        [*isolated("--mount"), "sh", "-ec", script], env={"PATH": os.defpath}
    )
    assert json.loads(output)["replies"][0]["outcome"] == "ok"
