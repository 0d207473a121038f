"""No request of a sweep vanishes, and a point's load is the one on its label."""

import itertools
import threading

import pytest
from mocks import engine
from quick_host import fails
from simulated_load import POINT, REQUESTS, RUNG, closed_loop, cut_off, point, record


def steady_but_for(*last, n=100):
    """Two lanes of replies of 107 ms, and then requests that are (open for so many ms, chunks)."""

    def make(template):
        lines = closed_loop(template, n, lambda _: 100)
        close_ms = n / 2 * 107
        for after_ms, chunks in last:
            line = record(template, len(lines), close_ms - after_ms, 100)
            lines.append(cut_off(line, after_ms, chunks))
        return lines

    return point(make, duration_s=n / 2 * 0.107)


def counts(verdict):
    return [verdict.metric(f"requests_{kind}")["value"] for kind in ("ok", "failed", "unfinished")]


def test_hung_requests_are_failures_and_unfinished():
    verdict = steady_but_for((3000, 0), (1000, 0), (50, 0)).verify()
    assert counts(verdict) == [100, 2, 3]
    assert verdict.failed == {"c2.requests_succeeded", "c2.concurrency_reached"}
    assert "2 hung" in verdict.detail("c2.requests_succeeded")


def test_a_reply_that_stalls_in_mid_stream_is_hung_too():
    evidence = steady_but_for((3000, 3))
    next(r for r in evidence[REQUESTS] if "unfinished" in r)["reply"]["last_token_ns"] = 102_000_000
    assert counts(evidence.verify()) == [100, 1, 1]


def test_a_lane_that_hung_for_good_fails_the_point_within_the_error_rate():
    assert steady_but_for((40000, 0), n=1000).verify().failed == {"c2.concurrency_reached"}


def test_one_slow_reply_does_not_hide_hung_requests():
    evidence = steady_but_for((3000, 0), (2000, 0))
    evidence[REQUESTS][0] = record(evidence[REQUESTS][0], 0, 0, 1000)
    assert counts(evidence.verify()) == [100, 2, 2]


def test_the_latency_of_a_queue_that_keeps_growing_is_not_quotable():
    verdict = point(lambda t: [record(t, i, 20 * i, 30 + 9 * i) for i in range(150)], True).verify()
    assert [verdict.metric(n).get("quotable", True) for n in ("ttft", "output_throughput")] == [
        False,
        True,
    ]
    assert "queue of requests kept growing" in verdict.notes


def test_a_window_that_is_largely_drain_gives_a_lower_bound():
    verdict = point(lambda t: [record(t, i, 200 * i, 7700) for i in range(40)], True).verify()
    assert verdict.metric("request_throughput")["lower_bound"]
    assert "waited for the last replies" in verdict.notes


def test_a_last_wave_of_one_request_gives_a_lower_bound():
    evidence = point(
        lambda t: [record(t, i, 107 * (i // 2), 900 if i == 2 else 100) for i in range(3)]
    )
    assert evidence.verify().metric("output_throughput")["lower_bound"]


def test_a_longer_prompt_than_any_other_may_wait_longer():
    evidence = steady_but_for((3000, 0))
    next(r for r in evidence[REQUESTS] if "unfinished" in r)["in"] = 6400
    assert counts(evidence.verify()) == [100, 0, 1]


def test_slow_replies_that_still_stream_are_no_failures_but_bound_the_tail():
    evidence = steady_but_for(*[(3000, 6)] * 3)
    verdict = evidence.verify()
    assert (verdict.failed, counts(verdict)) == (set(), [100, 0, 3])
    tail, median = (verdict.metric("e2el", stat=stat) for stat in ("p99", "p50"))
    assert (tail["value"], tail["lower_bound"], tail["quotable"]) == (3000, True, False)
    assert (median["value"], "lower_bound" in median) == (107, False)
    assert "lower_bound" not in verdict.metric("ttft", stat="p99")
    assert verdict.metric("e2el", stat="mean")["lower_bound"]
    assert verdict.metric("tpot", stat="p50")["value"] == 1
    assert [verdict.metric(n, stat="p99") for n in ("tpot", "interactivity", "itl")] == [None] * 3
    assert "only lower bounds: e2el p99, e2el mean" in verdict.notes
    assert "e2el_p99_ms e2el_mean_ms" in evidence.emit()["sweep.csv"]


def test_a_swamped_server_shows_more_than_its_fastest_replies():
    def make(template):
        """100 a second for 3 s, of which it serves 35 a second until the close at 4 s."""
        lines = [record(template, i, 10 * i, (i + 1) * 1000 / 35 - 10 * i) for i in range(300)]
        return [x if i < 139 else cut_off(x, 4000 - 10 * i) for i, x in enumerate(lines)]

    verdict = point(make, open_loop=True, duration_s=3).verify()
    assert (counts(verdict), "kept growing" in verdict.notes) == ([139, 0, 161], True)
    for name, stat in itertools.product(("ttft", "e2el", "ttft_scheduled"), ("p50", "p99", "mean")):
        assert verdict.metric(name, stat=stat)["lower_bound"], (name, stat)


def test_requests_that_timed_out_bound_the_tail_too():
    evidence = steady_but_for((300, 0), (300, 0))
    evidence.options["max_error_rate"] = 0.05
    for line in evidence[REQUESTS]:
        line.pop("unfinished", None)
    verdict = evidence.verify()
    assert (counts(verdict), verdict.failed) == ([100, 2, 0], set())
    assert verdict.metric("ttft", stat="p99")["lower_bound"]


def test_tokens_of_unfinished_replies_make_throughput_a_lower_bound():
    assert steady_but_for(*[(3000, 7)] * 3).verify().metric("output_throughput")["lower_bound"]
    assert "lower_bound" not in steady_but_for((102, 2)).verify().metric("output_throughput")


def test_a_rate_that_the_cap_held_back_fails_and_its_wait_counts_in_goodput():
    evidence = point(lambda t: [record(t, i, 30 * i, 20, 12.5 * i) for i in range(200)], True)
    evidence.options["goodput_ttft_ms"] = 200
    verdict = evidence.verify()
    assert verdict.failed == {"c2.rate_kept"}
    share = verdict.metric("goodput")["value"] / verdict.metric("request_throughput")["value"]
    assert share == pytest.approx(11 / 200)


def test_fewer_requests_than_lanes():
    assert point(lambda t: [record(t, 0, 0, 100)]).verify().failed == {"c2.concurrency_reached"}


def test_lanes_that_wait_for_a_connection():
    evidence = point(lambda t: [record(t, i, 107 * i, 100, 107 * max(i - 1, 0)) for i in range(9)])
    evidence[POINT]["client"]["peak_concurrency"] = 1
    assert evidence.verify().failed == {"c2.concurrency_reached"}


@fails(RUNG, "c2.warmed_up")
def test_a_warm_up_that_was_refused(evidence):
    evidence[POINT]["warmup"] = {"sent": 4, "failed": 4}


def test_a_trace_with_fewer_sessions_than_lanes_is_labelled_by_them(run, sim):
    flags = ["--workload=trace", "--replay=once", "--think-time=false", "--concurrency=8"]
    flags += ["--generated-sessions=2", "--generated-turns=2", "--generated-peak-tokens=1536"]
    done = run("rung", "sweep", "--url", sim("--tpot-ms=0"), *flags)
    assert done.metric("sweep", "output_throughput")["labels"]["achieved_concurrency"] == "2"


@pytest.mark.parametrize(("lanes", "threads"), [(1, 1), (2, 1), (2, 2)])
def test_a_warm_up_request_that_hangs_is_cut_off(run, serve, lanes, threads):
    calls, honest, release = itertools.count(), engine(), threading.Event()
    server = serve(
        lambda x: release.wait(60) if b"ignore_eos" in x.raw and not next(calls) else honest(x)
    )
    flags = [f"--concurrency={lanes}", "--requests=4", "--output-tokens=4", f"--threads={threads}"]
    done = run("rung", "sweep", "--url", server.url, *flags, timeout=50)
    release.set()
    assert done.faults() == set()
    assert f"1 of {2 * lanes} warm-up requests failed or were cut off" in done.notes("sweep")


def test_an_open_loop_warms_up_at_its_rate_and_not_by_its_cap(run, serve):
    flags = ["--concurrency=256", "--rate=30", "--requests=2", "--output-tokens=4"]
    done = run("rung", "sweep", "--url", serve(engine()).url, *flags)
    assert done.json("sweep/evidence/c256/point.json")["warmup"] == {"sent": 30, "failed": 0}
