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


AZURE = "/openai/deployments/m/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize(
    ("quirk", "hint", "cure", "tokens"),
    [
        ("standard-fields", '["ignore_eos"]', "--omit=ignore_eos", 64),
        ("no-stream-options", '["stream_options"]', "--omit=stream_options", 64),
        ("fixed-temperature", '["temperature"]', "--omit=temperature", 64),
        ("unforceable", '["ignore_eos"]', "--omit=ignore_eos", 40),
        ("wildcard-model", "--model", "--model=m", 64),
        ("azure", "api_key_header", "--api-key-header=api-key", 64),
        (
            "max-completion-tokens",
            'max_tokens_field = "max_completion_tokens"',
            "--max-tokens-field=max_completion_tokens",
            64,
        ),
    ],
)
def test_a_quirk_is_cured_by_the_key_that_is_named(run, endpoint, quirk, hint, cure, tokens):
    url = endpoint("--quirk", quirk, script="quirky_endpoint.py")
    flags = [url + AZURE, "--model=m", "--api-key-env=KEY"] if quirk == "azure" else [url]
    flags += ["--concurrency=3", "--requests=3", "--warmup=0"]
    refused = run("rung", "sweep", *flags, env={"KEY": "test-key"})
    assert (refused.code, hint in refused.output) == (1, True), refused
    done = run("rung", "sweep", *flags, cure, env={"KEY": "test-key"})
    assert (done.faults(), done.metric("sweep", "output_tokens")["value"]) == (set(), 3 * tokens)
    assert 2.5 < done.metric("sweep", "tpot", stat="p50")["value"] < 10


@pytest.mark.parametrize("quirk", ["nine-character-ids", "latest-tag", "wildcard-model"])
def test_a_quirk_that_the_tax_meets(run, endpoint, quirk):
    urls = [endpoint("--quirk", quirk, script="quirky_endpoint.py") for _ in range(2)]
    done = run("rung", "tax", *urls, "--model=m", "--cases=tools-128k", "--count=8", "--warmup=0")
    assert not done.failed_checks("tax") & {"both_legs_measured", "pinned_model"}, done


def sample(run, endpoint, quirk, option, name, *flags):
    url = endpoint("--quirk", quirk, script="quirky_endpoint.py")
    path = named("FAKRUN_REFERENCE_DATA") / "samples" / name
    done = run("rung", "sweep", url, "--warmup=0", option, path, *flags)
    names = ("requests_ok", "input_tokens", "output_tokens")
    return done, tuple(done.metric("sweep", name)["value"] for name in names)


@pytest.mark.parametrize(
    ("name", "totals", "offsets"),
    [
        ("mooncake-sessions.jsonl", (5, 3030, 240), None),
        ("mooncake-delay.jsonl", (5, 1710, 110), None),
        ("mooncake-no-hash-ids.jsonl", (5, 2000, 120), [0, 0.25, 0.5, 1, 1.5]),
        ("mooncake-text-input.jsonl", (4, 28 + 4, 100), [0, 0.4, 0.8, 1.2]),
        ("bailian.jsonl", (6, 998, 140), [0, 0.4, 1.2, 1.5, 2, 3]),
        ("azure-2023.csv", (5, 4000, 120), [0, 0.25, 1.4, 1.75, 2.5]),
        ("azure-2024.csv", (4, 3200, 100), [0, 0.375, 0.75, 2]),
        ("burstgpt-1.csv", (4, 2500, 120), [0, 0, 2, 3]),
        ("burstgpt-3.csv", (4, 1200, 100), [0, 1, 1, 3]),
    ],
)
def test_a_sample_trace(run, endpoint, name, totals, offsets):
    flags = ["--concurrency=8", "--replay=once"]
    done, found = sample(run, endpoint, "plain", "--traces", name, *flags)
    assert (done.faults() - {"c8.rate_kept"}, found) == (set(), totals)
    due = sorted(row["due_ns"] / 1e9 for row in done.lines("sweep/evidence/c8/requests.jsonl"))
    assert not offsets or [at - due[0] for at in due] == pytest.approx(offsets, abs=1e-4)
    if name == "bailian.jsonl":
        assert done.metric("sweep", "theoretical_cache_hit_rate")["value"] == 35 / 64


@pytest.mark.parametrize(
    ("quirk", "totals"),
    [("no-system-role", (5, 5760, 50)), ("sglang-overflow", (2, None, 20))],
)
def test_the_growing_sample_session(run, endpoint, quirk, totals):
    flags = ["--concurrency=1", "--replay=once", "--think-time=false"]
    done, found = sample(run, endpoint, quirk, "--traces", "weka-growing.jsonl", *flags)
    assert found == (totals[0], totals[1] or found[1], totals[2])
    if quirk == "sglang-overflow":
        assert done.metric("sweep", "requests_failed")["value"] == 1
        assert "c1.prompts_fit" in done.faults()
    else:
        rate = done.metric("sweep", "theoretical_cache_hit_rate")["value"]
        assert (done.faults(), rate) == (set(), pytest.approx(2 / 3))


@pytest.mark.parametrize(
    ("name", "flag", "requests", "tokens_out"),
    [
        ("prompts-output-tokens.jsonl", "--requests=8", 8, 288),
        ("prompts-extra-columns.jsonl", "--requests=8", 8, 128),
        ("sharegpt.json", "--requests=4", 4, 41),
        ("sharegpt.json", "--workload=sessions", 5, 46),
    ],
)
def test_a_sample_of_prompts(run, endpoint, name, flag, requests, tokens_out):
    done, found = sample(
        run, endpoint, "standard-fields", "--prompts", name, "--concurrency=4", flag
    )
    assert (done.faults(), found[0], found[2]) == (set(), requests, tokens_out)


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
