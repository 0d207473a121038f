"""What a sweep takes from a server's counts: its usage, and its page of counters."""

import itertools
import json

import pytest
from harness import entry
from mocks import DONE, delta, engine, event
from quick_host import fails, stored
from simulated_load import GAPS, MS, POINT, REQUESTS, RUNG


@pytest.fixture
def sweep(run, serve):
    def measure(behaviour, *flags):
        small = ["--concurrency=2", "--requests=8", "--warmup=0", "--output-tokens=16"]
        return run("rung", "sweep", "--url", serve(behaviour).url, *small, *flags)

    return measure


def streaming(texts, finish="length", **usage):
    def behave(exchange):
        if not exchange.raw:
            return engine()(exchange)
        pieces = [piece for text in texts for piece in (delta(content=text), 0.002)]
        return exchange.stream([*pieces, delta(finish), event({"usage": usage}), DONE])

    return behave


def test_twice_the_limit_is_impossible(sweep):
    done = sweep(streaming([" w w"] * 16, completion_tokens=32))
    assert done.faults() == {"c2.replies_within_limit"}


@fails(RUNG, "c2.replies_within_limit")
def test_a_released_run_with_twice_the_limit(evidence):
    evidence[POINT]["counters_after"] = []
    evidence[REQUESTS][0]["reply"]["completion_tokens"] = 16


@pytest.mark.parametrize("finish", ["stop", "length"])
def test_short_replies_are_found_without_usage(sweep, finish):
    assert sweep(streaming([" w"] * 4, finish)).faults() == {"c2.full_length_replies"}


@pytest.mark.parametrize("text", [" w w w w", "好好好好"])
def test_no_figure_is_made_from_chunks_of_several_tokens(sweep, text):
    done = sweep(streaming([text] * 4, prompt_tokens=0, completion_tokens=0))
    names = {metric["name"] for metric in done.result("sweep")["metrics"]}
    assert (done.faults(), {"ttft", "itl", "request_throughput"} <= names) == (set(), True)
    assert names.isdisjoint({"tpot", "interactivity", "output_tokens", "output_throughput"})
    assert done.json("sweep/vllm/c2.json")["mean_tpot_ms"] is None
    estimate = done.metric("sweep", "input_tokens")
    assert (estimate["value"], estimate["quotable"]) == (8 * 512, False)


def test_chunks_are_exact_tokens_only_if_they_reach_the_limit(sweep, tmp_path):
    assert "quotable" not in sweep(streaming([" w"] * 16)).metric("sweep", "output_tokens")
    (tmp_path / "p.jsonl").write_text('{"prompt": "Hi"}\n')
    done = sweep(streaming([" w"] * 4, "stop"), "--prompts", tmp_path / "p.jsonl")
    assert done.metric("sweep", "output_tokens")["quotable"] is False
    assert done.metric("sweep", "input_tokens") is None


def with_streams_of_two_tokens(limit, ttft_ms=100):
    """They are 5 ms apart, and the count is 8."""
    evidence = stored(RUNG)
    for line in evidence[REQUESTS]:
        first, last = ttft_ms * MS, (ttft_ms + 5) * MS
        line.update(out=limit, first_choice_ns=first, last_choice_ns=last)
        line["reply"].update(first_token_ns=first, last_token_ns=last, end_ns=last)
        line["reply"].update(chunks=2, words=2, most_tokens=2, median_gap_ns=5 * MS)
    return evidence


def test_tokens_that_only_the_limit_confirms_count_but_have_no_speed():
    evidence = with_streams_of_two_tokens(8)
    evidence.options["goodput_tpot_ms"] = 1000
    verdict = evidence.verify()
    assert (verdict.failed, verdict.metric("output_tokens")["value"]) == (set(), 32)
    assert [verdict.metric(name) for name in ("tpot", "interactivity", "goodput")] == [None] * 3
    assert "does not show when the counted tokens were made" in verdict.notes


def test_tokens_that_nothing_confirms_fail_the_point():
    assert with_streams_of_two_tokens(100).verify().failed == {"c2.speeds_agree"}


@pytest.mark.parametrize("called_reasoning", [False, True])
def test_tokens_that_there_was_no_time_to_make_fail_the_point(called_reasoning):
    evidence = with_streams_of_two_tokens(8, ttft_ms=2)
    for line in evidence[REQUESTS] if called_reasoning else []:
        line["reply"]["hidden_tokens"] = 6
    assert evidence.verify().failed == {"c2.speeds_agree"}


def test_a_released_run_with_a_silent_tail_is_corrected():
    evidence = stored(RUNG)
    for line in evidence[REQUESTS]:
        first = line["reply"]["first_token_ns"]
        line["last_choice_ns"] = line["reply"]["end_ns"] = first + 35_000_000
        line["reply"].update(chunks=2, last_token_ns=first + 5_000_000)
    assert evidence.verify().metric("tpot", stat="p50")["value"] == pytest.approx(5)


@pytest.mark.timed
def test_the_simulators_silent_tail_counts_in_the_latency(run, sim):
    flags = ["--concurrency=1", "--requests=2", "--warmup=0", "--output-tokens=16"]
    done = run("rung", "sweep", "--url", sim("--tpot-ms=20", "--silent-tail=0.75"), *flags)
    assert done.metric("sweep", "e2el", stat="p50")["value"] >= 300
    assert "2 replies ended in tokens without text" in done.notes("sweep")


def test_goodput_is_quotable_only_with_a_limit():
    evidence = stored(RUNG)
    assert evidence.verify().metric("goodput")["quotable"] is False
    evidence.options["goodput_ttft_ms"] = 1000
    assert "quotable" not in evidence.verify().metric("goodput")


def counting(page):
    """`page` gets the exchange and the number of measured requests so far."""
    honest, served = engine(), []

    def behave(exchange):
        if "metrics" in exchange.path:
            series = page(exchange, len(served))
            lines = (f"{name} {value}\n" for name, value in (series or {}).items())
            return series and exchange.reply("".join(lines).encode())
        served.extend([1] * (b"ignore_eos" in exchange.raw))
        return honest(exchange)

    return behave


def is_judged(done):
    return "c2.no_other_traffic" in [check["id"] for check in done.result("sweep")["checks"]]


@pytest.mark.parametrize("tells_start", [True, False])
def test_replicas_behind_one_page_give_no_figure_and_no_verdict(sweep, tells_start):
    turns = itertools.cycle([0, 1, 2])

    def page(_, n):
        age = next(turns)
        series = {"vllm:generation_tokens_total": 9 + 16 * n + (0 if tells_start else 5000 * age)}
        series |= {"vllm:prefix_cache_hits_total": n, "vllm:prefix_cache_queries_total": 2 * n}
        return series | ({"process_start_time_seconds": 1.7e9 + age} if tells_start else {})

    done = sweep(counting(page))
    assert (done.faults(), is_judged(done)) == (set(), False)
    assert done.metric("sweep", "cache_hit_rate") is None
    assert "not one server's: several replicas" in done.notes("sweep")


def test_a_page_that_counts_a_part_of_our_requests_is_not_used(sweep):
    done = sweep(counting(lambda _, n: {"vllm:request_success_total": n // 2}))
    assert (is_judged(done), "counted only a part" in done.notes("sweep")) == (False, True)


def test_a_restart_shows_even_if_the_counters_rose(sweep):
    def page(_, n):
        return {"vllm:request_success_total": n, "process_start_time_seconds": 1.7e9 + (n > 0)}

    assert sweep(counting(page)).faults() == {"c2.no_other_traffic"}


@pytest.mark.parametrize("prefix", ["sglang:", "sglang_"])
def test_sglangs_speculation_is_read_under_either_prefix(sweep, prefix):
    def page(_, n):
        return {
            f"{prefix}generation_tokens_total": 16 * n,
            f"{prefix}spec_verify_calls_total": 5 * n,
        }

    done = sweep(counting(page))
    assert (done.metric("sweep", "acceptance_length")["value"], is_judged(done)) == (3.2, True)
    assert done.metric("sweep", "tpot")["labels"]["acceptance"] == "filler"


@pytest.mark.parametrize(
    ("location", "followed"),
    [
        ("/metrics/", True),
        ("http://127.0.0.1:{port}/metrics/", True),
        ("http://localhost:{port}/metrics/", False),
        ("/metrics", False),
    ],
)
def test_a_redirect_of_the_page_is_followed_on_its_own_host(sweep, location, followed):
    def page(exchange, n):
        if exchange.path == "/metrics/":
            return {"vllm:generation_tokens_total": 32 * n}
        target = location.format(port=exchange.server.server_port)
        return exchange.reply(b"", 307, {"Location": target})

    done = sweep(counting(page))
    assert done.faults() == ({"c2.no_other_traffic"} if followed else set())
    assert ("could not be read" in done.notes("sweep")) != followed


def mtp_without_counters():
    evidence = stored("sweep-mtp")
    evidence.pins["rungs"]["sweep-mtp"]["options"]["forced_acceptance"] = False
    for rung in (evidence, evidence.needs["sweep-stp"]):
        rung[POINT.replace("c2", "c4")].update(counters_before=[], counters_after=[])
    return evidence


@pytest.mark.parametrize("sign", [None, "several tokens in a chunk", "bursts"])
def test_ratios_on_filler_are_quotable_unless_the_streams_look_like_speculation(sign):
    evidence = mtp_without_counters()
    for line in (
        evidence[REQUESTS.replace("c2", "c4")] if sign != "several tokens in a chunk" else []
    ):
        line["reply"]["chunks"] = line["reply"]["completion_tokens"]
    evidence[GAPS.replace("c2", "c4")] = "10 10 9000\n" if sign == "bursts" else "3000 3000\n"
    verdict = evidence.verify()
    assert verdict.metric("output_throughput_ratio").get("quotable", True) == (sign is None)
    assert ("filler text distorts" in verdict.notes) == (sign is not None)


def test_a_failed_point_leaves_the_others_quotable(battery, serve):
    url = serve(engine(ttft=lambda _: 0.2)).url
    load = {"concurrency": [6, 8], "requests": 6, "warmup": 0, "output_tokens": 2}
    done = battery(entry("arm", "a", url=url) + entry("rung", "sweep", arm="a", **load))
    draft = (done.folder / "BENCHMARK-AUTHORITY-DRAFT.md").read_text()
    assert (done.code, done.faults()) == (1, {"c8.concurrency_reached"})
    assert ("concurrency=6" in draft, "concurrency=8" in draft) == (True, False)
    assert json.loads(done.verify("--json").stdout)["problems"] == []
