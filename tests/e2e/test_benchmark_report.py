"""The sweep's export in llm-d's benchmark report 0.2."""

import itertools

import pytest
from mocks import DONE, delta

SMALL = ["--concurrency=2", "--warmup=0", "--input-tokens=200", "--output-tokens=8"]
UNITS = {
    "latency": {
        "time_to_first_token": "ms",
        "request_latency": "ms",
        "time_per_output_token": "ms/token",
        "normalized_time_per_output_token": "ms/token",
        "inter_token_latency": "ms/token",
    },
    "throughput": {
        "input_token_rate": "tokens/s",
        "output_token_rate": "tokens/s",
        "total_token_rate": "tokens/s",
        "request_rate": "queries/s",
    },
}


@pytest.fixture
def report(run):
    def measure(url, *flags):
        done = run("rung", "sweep", "--url", url, "--model=m", *SMALL, *flags)
        (path,) = done.folder.glob("sweep/llm-d/*.json")
        assert "None" not in str(done.json(path)["results"])
        return done, done.json(path), done.json(path)["results"]["request_performance"]["aggregate"]

    return measure


def test_it_has_the_required_fields_in_their_units_and_no_key_of_ours(report, sim):
    done, document, aggregate = report(sim(), "--requests=8", "--range-ratio=0.5")
    assert (set(document), document["version"]) == (
        {"version", "run", "scenario", "results"},
        "0.2",
    )
    assert document["run"]["uid"] == done.json("run.json")["run_id"] + "/sweep/c2"
    assert f"evidence={done.result('sweep')['evidence']}" in document["run"]["keywords"]
    assert {part: {k: v["units"] for k, v in aggregate[part].items()} for part in UNITS} == UNITS
    assert (aggregate["requests"]["total"], aggregate["requests"]["failures"]) == (8, 0)
    load = document["scenario"]["load"]
    assert set(load) == {"metadata", "native", "standardized"}
    assert {"tool", "tool_version", "source", "input_seq_len"} <= set(load["standardized"])
    lengths = {"distribution": "uniform", "value": 150, "min": 100, "max": 200}
    assert load["standardized"]["input_seq_len"] == lengths
    for name, theirs in (("ttft", "time_to_first_token"), ("tpot", "time_per_output_token")):
        ours = done.metric("sweep", name, stat="mean")["value"]
        assert aggregate["latency"][theirs]["mean"] == pytest.approx(ours)
    ours = done.metric("sweep", "output_throughput")["value"]
    assert aggregate["throughput"]["output_token_rate"]["mean"] == pytest.approx(ours)


def test_canaries_are_in_no_latency(report, sim):
    done, _, aggregate = report(
        sim(), "--requests=40", "--canaries=generated", "--canary-share=0.25"
    )
    ours = done.metric("sweep", "ttft", stat="mean")
    assert ours["n"] < aggregate["requests"]["total"]
    assert aggregate["latency"]["time_to_first_token"]["mean"] == pytest.approx(ours["value"])


def test_what_is_unknown_is_left_out_and_a_failed_run_says_so(report, serve):
    numbers = itertools.count()

    def answers_at_once_or_not(exchange):
        if next(numbers) % 2 and exchange.raw:
            return exchange.reply({}, 500)
        return exchange.stream([delta("stop", content="all of it"), DONE])

    _, document, aggregate = report(serve(answers_at_once_or_not).url, "--requests=8")
    assert "time_per_output_token" not in aggregate["latency"]
    assert 0 < aggregate["requests"]["failures"] < aggregate["requests"]["total"]
    assert "status=FAIL" in document["run"]["keywords"]
