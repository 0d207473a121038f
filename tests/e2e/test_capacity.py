"""The search for the highest load within an SLO, on simulators whose capacity is known.

Its requests and guards are the sweep's. tests/unit/capacity.c has many more servers.
"""

import threading

import pytest
from harness import fakrun
from mocks import engine
from quick_host import evidence_in

# With these, a reply holds its place for 20 + 10 * 2 ms.
SHORT = ["--input-tokens=32", "--output-tokens=11", "--warmup=0"]


@pytest.fixture
def search(run):
    return lambda url, *flags: run("rung", "capacity", "--url", url, *SHORT, *flags)


def verdicts(done):
    return [row[-1] for row in done.result("capacity")["tables"][0]["rows"]]


@pytest.mark.timed
def test_the_rate_is_within_5_percent_though_only_the_queue_shows_it(search, sim, tmp_path, keys):
    done = search(sim("--batch-limit", 10), "--e2el-ms=60000", "--gpus=1", "--gpu-hour-cost=1")
    rate = done.metric("capacity", "max_rate")
    low, high = rate["ci95"]
    assert (rate["value"], high <= 1.05 * low) == (pytest.approx(250, rel=0.05), True), done
    assert (low, high) == (rate["value"], done.metric("capacity", "min_failing_rate")["value"])
    assert "fails: its queue grows" in verdicts(done)
    assert done.metric("capacity", "slo_attainment")["n"] >= 459
    assert done.metric("capacity", "cost_per_million_tokens", tokens="output")["value"] > 0
    fakrun("pack", done.folder, "-o", tmp_path / "a.zip", "--public", "--sign", keys / "ours.pem")
    assert fakrun("verify", tmp_path / "a.zip", "--key", keys / "ours.pub").returncode == 0


@pytest.mark.timed
def test_the_concurrency_is_exact_and_a_hopeless_probe_stops_early(search, sim):
    done = search(
        sim("--batch-limit", 7, "--queue-limit", 0), "--search=concurrency", "--ttft-ms=500"
    )
    assert done.metric("capacity", "max_concurrency")["ci95"] == [7, 8], done
    rows = done.result("capacity")["tables"][0]["rows"]
    assert max(float(row[4]) for row in rows if row[-1] == "fails") < 2


def test_even_the_least_load_may_fail(search, sim):
    done = search(sim("--ttft-ms", 30), "--ttft-ms=10")
    assert (done.code, done.failed_checks("capacity")) == (1, {"least_load_passes"})
    assert done.metric("capacity", "max_rate") is None
    assert "; ttft reached " in done.result("capacity")["reason"]
    assert "The run verifies" in done.verify().stdout


@pytest.mark.timed
def test_a_server_that_breaks_during_the_search_gives_no_capacity(search, serve, tmp_path):
    def quick_with_few(exchange):
        if list(tmp_path.glob("*/capacity/evidence/probe-2")):
            return exchange.reply({"error": "the engine is dead"}, status=500)
        with places:
            return chat(exchange)

    places, chat = threading.Semaphore(3), engine(ttft=lambda body: 0.05)
    flags = ["--search=concurrency", "--ttft-ms=80", "--attainment=0.9", "--omit=ignore_eos"]
    done = search(serve(quick_with_few).url, *flags)
    assert (done.code, done.failed_checks("capacity")) == (1, {"server_recovered"}), done
    assert done.metric("capacity", "max_concurrency") is None
    assert verdicts(done)[-1].startswith("control: fails")
    assert "The run verifies" in done.verify().stdout


def test_a_server_that_refuses_everything_ends_the_search_at_once(search, sim):
    done = search(sim("--api-key-env", "KEY", env={"KEY": "sesame"}), "--ttft-ms=10", "--model=m")
    assert done.failed_checks("capacity") == {"least_load_passes"}
    assert "HTTP 401" in done.output


@pytest.mark.timed
def test_sessions_are_searched_by_concurrency_up_to_the_highest_load(search, sim):
    small = ["--generated-turns=4", "--generated-peak-tokens=1536", "--think-time=false"]
    done = search(
        sim(), "--workload=trace", *small, "--ttft-ms=500", "--max-load=4", "--max-probe-s=0.5"
    )
    found = done.metric("capacity", "max_concurrency")
    assert (found["value"], found["lower_bound"], found["quotable"]) == (4, True, False), done
    assert "raise max_load" in done.notes("capacity")
    assert "no probe passed clearly" in done.notes("capacity")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give ttft_ms, tpot_ms or e2el_ms"),
        (["--ttft-ms=1", "--attainment=99"], "at most 0.9999"),
        (["--ttft-ms=1", "--search=rate", "--workload=trace"], "its own timing"),
        (["--ttft-ms=1", "--search=concurrency", "--arrivals=poisson"], "only a search by rate"),
        (["--ttft-ms=1", "--min-load=5", "--max-load=2"], "below the least load"),
    ],
)
def test_contradictory_options_are_refused(search, flags, message):
    done = search("http://127.0.0.1:1", *flags)
    assert (done.code, message in done.output) == (2, True), done


def probes_of(evidence):
    return sorted(name for name in evidence if name.endswith("point.json") and "probe-" in name)


def test_verify_replays_the_search(demo):
    evidence = evidence_in(demo.folder, "capacity")
    assert "search_replays" not in evidence.verify().failed
    evidence["evidence/probe-1/point.json"]["rate"] += 1
    assert evidence.verify().failed == {"search_replays"}

    evidence = evidence_in(demo.folder, "capacity")
    extra = f"evidence/probe-{len(probes_of(evidence)) + 1}/point.json"
    evidence[extra] = evidence["evidence/probe-1/point.json"]
    assert evidence.verify().failed == {"search_replays"}


def test_a_server_that_fails_every_request_is_not_called_slow(search, serve):
    def dead(exchange):
        if exchange.raw and exchange.body.get("stream"):
            return exchange.reply({"error": "the engine is dead"}, status=500)
        return engine()(exchange)

    done = search(serve(dead).url, "--ttft-ms=100")
    assert "the server refuses them or has crashed" in done.result("capacity")["reason"]
    assert "The SLO was not judged. At the least load, every request failed." in done.stdout
