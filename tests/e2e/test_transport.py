"""Our own HTTP/1.1 beside libcurl's, which a request through a proxy takes."""

import json
import subprocess
import time

import pytest
from harness import SOURCE, configured
from mocks import DONE, delta, event
from test_client import ONE_TOKEN, drive

BODY = b"".join(ONE_TOKEN)
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
SIZED = b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNK = b"%x\r\n%s\r\n" % (len(BODY), BODY)
FIRST = delta(content="a")
# The bytes, whether the server then closes, the outcome, and whether the connection is used again.
RESPONSES = {
    "sized": (OK + SIZED, False, "ok", True),
    "chunked": (CHUNKED + CHUNK + b"0\r\n\r\n", False, "ok", True),
    "extensions and trailers": (
        CHUNKED + b"0%X;a=b\r\n%s\r\n0\r\nX: y\r\n\r\n" % (len(BODY), BODY),
        False,
        "ok",
        True,
    ),
    "chunks outrank a length": (
        OK + b"content-length: 3\r\ntransfer-encoding: Chunked\r\n\r\n" + CHUNK + b"0\r\n\r\n",
        False,
        "ok",
        True,
    ),
    "bare line feeds": (
        b"HTTP/1.1 200\nContent-Length: %d\n\n" % len(BODY) + BODY,
        False,
        "ok",
        True,
    ),
    "after early hints": (b"HTTP/1.1 103 Hints\r\nLink: a\r\n\r\n" + OK + SIZED, False, "ok", True),
    "until the close": (OK + b"\r\n" + BODY, True, "ok", False),
    "asks to close": (OK + b"Connection: close\r\n" + SIZED, False, "ok", False),
    "HTTP/1.0": (b"HTTP/1.0 200 OK\r\n" + SIZED, False, "ok", False),
    "kept HTTP/1.0": (b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + SIZED, False, "ok", True),
    "no content": (b"HTTP/1.1 204 No Content\r\n\r\n", False, "refused", True),
    "short of its length": (OK + b"Content-Length: 999\r\n\r\n" + FIRST, True, "truncated", False),
    "a size that is no number": (CHUNKED + b"zz\r\n", False, "truncated", False),
    "a size past 64 bits": (CHUNKED + b"f" * 17 + b"\r\n", False, "truncated", False),
    "a negative length": (OK + b"Content-Length: -1\r\n\r\n", False, "truncated", False),
    "endless headers": (OK + b"X: %s\r\n" % (b"a" * 1000) * 400, False, "truncated", False),
    "no HTTP": (b"SSH-2.0-OpenSSH_9.2\r\n", False, "truncated", False),
}


@pytest.mark.parametrize("name", RESPONSES)
@pytest.mark.parametrize("carrier", ["ours", "ours, byte by byte", "libcurl"])
def test_a_response_means_the_same_to_us_as_to_libcurl(serve, name, carrier):
    data, closes, outcome, is_reused = RESPONSES[name]

    def answer(exchange):
        step = 1 if "byte" in carrier and len(data) < 1000 else len(data)
        for at in range(0, len(data), step):
            exchange.connection.sendall(data[at : at + step])
        exchange.close_connection = closes

    url = serve(answer).url
    replies = drive(url, requests=2, **({"proxy": url} if carrier == "libcurl" else {}))["replies"]
    assert [reply["outcome"] for reply in replies] == [outcome] * 2
    assert [reply["reused_connection"] for reply in replies] == [False, is_reused]


def test_a_request_has_the_headers_that_libcurl_gives_it(serve):
    server = serve(lambda exchange: exchange.stream(ONE_TOKEN))
    drive(server.url, key="k")
    drive(server.url, key="k", proxy=server.url)
    ours, theirs = (
        ([line for line in headers.items() if line[0] != "Proxy-Connection"], body)
        for _, headers, body in server.requests
    )
    assert ours == theirs


def test_bytes_after_a_response_are_not_taken_for_the_next_one(serve):
    url = serve(lambda x: x.connection.sendall(OK + SIZED + b"HTTP/1.1 500 Stale\r\n\r\n")).url
    replies = drive(url, requests=2)["replies"]
    assert [(r["outcome"], r["reused_connection"]) for r in replies] == [("ok", False)] * 2


@pytest.mark.parametrize(
    ("third", "outcome"),
    [("10", "ok"), ("010", "malformed"), ("", "malformed"), ("1x", "malformed")],
)
@pytest.mark.parametrize(
    "pattern", ['"sequence_number":N,"delta":W', '"delta":W,"sequence_number":N']
)
def test_events_that_differ_in_their_number_are_still_checked(run, serve, pattern, third, outcome):
    def numbered(number):
        members = pattern.replace("N", number).replace("W", '" w"')
        return b'data: {"type":"response.output_text.delta",%s}\n\n' % members.encode()

    usage = {"input_tokens": 8, "output_tokens": 3}
    ending = event({"type": "response.completed", "response": {"usage": usage}})
    url = serve(lambda x: x.stream([*map(numbered, ("8", "9", third)), ending])).url
    flags = "--model=m --protocol=responses --concurrency=1 --requests=1 --warmup=0"
    done = run("rung", "sweep", "--url", url, *flags.split(), "--output-tokens=3")
    (request,) = done.lines("sweep/evidence/c1/requests.jsonl")
    assert (request["reply"]["outcome"], request["reply"]["chunks"]) == (
        outcome,
        2 + (outcome == "ok"),
    )


@pytest.mark.timed
def test_waiting_for_a_free_lane_is_not_the_clients_lateness(serve):
    url = serve(lambda x: (time.sleep(0.1), x.stream(ONE_TOKEN))).url
    report = drive(url, requests=8, every_ms=1)
    assert [(thread["sent"], thread["sent_late"]) for thread in report["threads"]] == [(8, 0)]


@pytest.mark.skipif(bool(configured("SANITIZERS")), reason="the plain build runs it")
def test_sending_threads_have_no_data_race(serve, tmp_path):
    layers = ("base", "data", "stats", "net", "protocols", "client", "compat")
    sources = [path for layer in layers for path in (SOURCE / "sdk" / layer).glob("*.c")]
    libraries = [
        f"{name}_{kind}"
        for name in ("CJSON", "CURL", "EVENT", "CRYPTO")
        for kind in ("CFLAGS", "LIBS")
    ]
    command = [
        *configured("CC").split(),
        "-fsanitize=thread",
        "-D_GNU_SOURCE",
        "-o",
        tmp_path / "driver",
    ]
    command += [f"-I{SOURCE}", f"-I{SOURCE}/sdk", SOURCE / "tests/fixtures/load_driver.c", *sources]
    subprocess.run([*command, *" ".join(map(configured, libraries)).split(), "-lm"], check=True)
    url = serve(lambda x: x.stream([delta(content="a")] * 4 + [delta("stop"), DONE])).url
    for route in ([], [f"--proxy={url}"]):
        flags = ["--requests=300", "--concurrency=24", "--threads=3", *route]
        done = subprocess.run(
            ["setarch", "-R", tmp_path / "driver", url, *flags], capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        report = json.loads(done.stdout)
        assert [reply["outcome"] for reply in report["replies"]] == ["ok"] * 300
        assert all(thread["sent"] for thread in report["threads"][1:])
