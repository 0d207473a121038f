"""Checks against material that is no part of the project, where the environment names it."""

import subprocess
import sys

import pytest
from harness import Run, named
from mocks import engine


@pytest.fixture
def endpoint():
    command, servers = [sys.executable, named("FAKRUN_REFERENCE_ENDPOINT")], []

    def start(*arguments, script=command[1].name):
        words = [command[0], command[1].with_name(script), *arguments]
        servers.append(subprocess.Popen(words, stdout=subprocess.PIPE, text=True))
        return f"--url=http://127.0.0.1:{servers[-1].stdout.readline().split()[1]}"

    start.dialects = subprocess.check_output([*command, "--list"], text=True).splitlines()
    yield start
    for server in servers:
        server.terminate()
        server.communicate()


@pytest.mark.timed
def test_a_known_delay_is_the_added_latency(run, endpoint):
    urls = endpoint(), endpoint("--delay-ms", "7")
    flags = ["--count=8", "--warmup=0", "--cases=stream", "--stream-tokens=8"]
    done = run("rung", "tax", *urls, "--model=plain", *flags)
    assert done.code == 0
    for name in ("added_latency", "added_ttft"):  # the endpoint's timer rounds each wait up to a ms
        assert done.metric("tax", name)["value"] == pytest.approx(7, abs=2)


def sweep_dialects(endpoint, folder, outcome):
    """Yields the name, the exit code and the figures of each dialect with that right outcome."""
    url = endpoint()
    flags = ["--concurrency=3", "--requests=3", "--warmup=0", "--output-tokens=9"]
    names = [words[0] for words in map(str.split, endpoint.dialects) if words[1] == outcome]
    assert names
    for name in names:
        done = Run(folder / name, "rung", "sweep", url, f"--model={name}", *flags)
        medians = [
            m for m in done.result("sweep")["metrics"] if m["labels"].get("stat", "p50") == "p50"
        ]
        yield name, done.code, {m["name"]: m["value"] for m in medians}


@pytest.mark.timed
def test_every_dialect_gives_its_right_result(endpoint, tmp_path):
    for name, code, figures in sweep_dialects(endpoint, tmp_path, "success"):
        assert (code, figures["requests_ok"], figures["output_tokens"]) == (0, 3, 27), name
        assert figures["ttft"] == pytest.approx(121, abs=3), name
        assert figures["tpot"] == pytest.approx(10, abs=0.5), name


def test_every_dialect_of_failure_fails(endpoint, tmp_path):
    for name, code, figures in sweep_dialects(endpoint, tmp_path, "failure"):
        assert (code, figures["requests_failed"], figures["output_tokens"]) == (1, 3, 0), name
        assert "ttft" not in figures, name


@pytest.mark.parametrize(
    ("quirk", "tokens", "failed"),
    [
        *((quirk, 64, None) for quirk in ("hidden-reasoning", "textless-tail", "textless")),
        *((quirk, 64, None) for quirk in ("reasoning-apart", "content-parts", "usage-in-choice")),
        *((quirk, 64, None) for quirk in ("sglang-speculation", "replicas", "least-limit")),
        ("only-max-tokens", 64, None),
        ("zero-usage", None, None),
        *((quirk, 64, "no_other_traffic") for quirk in ("underscore-prefix", "metrics-redirect")),
        ("cuts-prompts", 64, "prompt_lengths"),
        ("ignores-limit", 200, "replies_within_limit"),
        ("aborted", 0, "requests_succeeded"),
    ],
)
def test_a_quirk_gives_its_right_result(run, endpoint, quirk, tokens, failed):
    """The true time per token is 5 ms, and each wrong reading is over four times off."""
    url = endpoint("--quirk", quirk, script="quirky_endpoint.py")
    done = run("rung", "sweep", url, "--concurrency=3", "--requests=3", "--warmup=0")
    assert done.faults() == ({f"c3.{failed}"} if failed else set())
    counted, tpot = done.metric("sweep", "output_tokens"), done.metric("sweep", "tpot", stat="p50")
    assert (counted and counted["value"] / 3) == tokens
    assert 2.5 < tpot["value"] < 10 if tokens else tpot is None


@pytest.mark.parametrize(
    ("name", "requests", "tokens_in", "tokens_out", "hits", "blocks"),
    [
        ("weka_trace_0012.json", 14, 649460, 4130, 9121, 10140),
        ("weka_trace_0002.json", 33, 1508817, 18463, 22020, 23559),
        ("weka_trace_0291.json", 32, 2254119, 19504, 31603, 35209),
        ("mooncake_conversation_500.jsonl", 500, 7124855, 180942, 2283, 14162),
    ],
)
def test_a_published_trace(run, sim, name, requests, tokens_in, tokens_out, hits, blocks):
    trace = named("FAKRUN_REFERENCE_DATA") / "serving" / name
    url = sim("--ttft-ms=0", "--tpot-ms=0", "--acceptance-length=60", "--draft-tokens=64")
    flags = ["--concurrency=2", "--replay=once", "--think-time=false"]
    done = run("rung", "sweep", "--url", url, "--traces", trace, *flags)
    names = ["requests_ok", "input_tokens", "output_tokens", "theoretical_cache_hit_rate"]
    figures = [done.metric("sweep", name)["value"] for name in names]
    assert figures == [requests, tokens_in, tokens_out, pytest.approx(hits / blocks)]


def test_a_published_page_of_counters(run, serve):
    pages = iter([b""])
    dump = (named("FAKRUN_REFERENCE_DATA") / "serving/vllm_metrics_specdecode.txt").read_bytes()
    server = serve(lambda x: x.reply(next(pages, dump)) if "metrics" in x.path else engine()(x))
    done = run("rung", "sweep", "--url", server.url, "--concurrency=1")
    assert done.metric("sweep", "acceptance_length")["value"] == 2.34375
    assert done.faults() == {"c1.no_other_traffic"}
