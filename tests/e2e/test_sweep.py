"""The sweep's figures, guards, comparisons and exports, on independent requests."""

import contextlib
import csv
import itertools
import json
import os
import re
import resource
import signal
import statistics
import subprocess
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import FAKRUN, SIM_SERVICE, Run, entry, environment, eventually, processes_with
from mocks import DONE, delta, engine, event, fetch


@pytest.fixture
def sweep(run):
    def measure(url, *arguments, **options):
        small = {
            "concurrency": 2,
            "requests": 8,
            "warmup": 0,
            "input_tokens": 40,
            "output_tokens": 8,
        }
        flags = [f"--{k}={v}" for k, v in (small | options).items() if v is not None]
        return run("rung", "sweep", "--url", url, *flags, *arguments)

    return measure


def value(run, name, rung="sweep", **labels):
    return run.metric(rung, name, **{k: str(v) for k, v in labels.items()})["value"]


def with_counters(behaviour, page):
    return lambda x: x.reply(page(x).encode()) if "metrics" in x.path else behaviour(x)


def measured_chats(server):
    return [chat for chat in server.chats() if chat["max_tokens"] > 1]


@pytest.mark.timed
def test_a_url_and_concurrencies_are_enough(run, sim):
    url = sim("--ttft-ms", 30, "--tpot-ms", 1)
    done = run("rung", "sweep", "--url", url, "--concurrency", "1,16", "--gpus", 4)
    assert (done.status, done.verify().returncode) == ("REHEARSAL", 0), done
    assert done.json("sweep/seal.json")["units"] == ["c1", "c16"]
    for concurrency, requests in [(1, 16), (16, 160)]:
        at = {"concurrency": concurrency}
        assert value(done, "requests_ok", **at) == requests
        assert value(done, "achieved_concurrency", **at) == concurrency
        assert value(done, "input_tokens", **at) == 512 * requests
        assert value(done, "output_tokens", **at) == 64 * requests
        assert value(done, "ttft", stat="p50", **at) == pytest.approx(31, abs=5)
        tpot = value(done, "tpot", stat="p90", **at)
        assert value(done, "interactivity", stat="p90", **at) == pytest.approx(1000 / tpot)
        assert value(done, "itl", stat="mean", **at) == pytest.approx(1, abs=0.2)
        throughput = value(done, "output_throughput", **at)
        assert throughput == pytest.approx(concurrency * 64 / 0.094, rel=0.25)
        assert value(done, "output_throughput_per_gpu", **at) == pytest.approx(throughput / 4)
    headlines = [metric for metric in done.result("sweep")["metrics"] if metric.get("headline")]
    assert len(headlines) == 6
    assert all(m["ci95"][0] <= m["value"] <= m["ci95"][1] for m in headlines)


def test_every_statistic_follows_from_the_evidence(sweep, sim):
    done = sweep(sim("--prefill-us", 100), requests=40, range_ratio=0.5, goodput_ttft_ms=23)
    replies = [record["reply"] for record in done.lines("sweep/evidence/c2/requests.jsonl")]
    gaps = (done.folder / "sweep/evidence/c2/gaps.txt").read_text().split()
    series = {
        "ttft": [r["first_token_ns"] / 1e6 for r in replies],
        "e2el": [r["last_token_ns"] / 1e6 for r in replies],
        "itl": [int(gap) / 1e3 for gap in gaps],
    }
    for name, samples in series.items():
        cuts = statistics.quantiles(samples, n=100, method="inclusive")
        expected = {"mean": statistics.mean(samples), "p50": cuts[49], "p99": cuts[98]}
        assert {s: value(done, name, stat=s) for s in expected} == pytest.approx(expected)
    assert {r["completion_tokens"] for r in replies} == {4, 5, 6, 7, 8}
    good = sum(ttft <= 23 for ttft in series["ttft"]) / 40
    assert value(done, "goodput") == pytest.approx(good * value(done, "request_throughput"))


def test_no_prompt_is_reused_and_the_seed_fixes_the_lengths(sweep, serve):
    server = serve(engine())
    for _ in range(2):
        sweep(server.url, concurrency="1,2", warmup=3, range_ratio=0.5, extra_body='{"top_k": 5}')
    chats = measured_chats(server)
    assert len({chat["messages"][0]["content"][:20] for chat in chats}) == len(chats) == 44
    assert [c["max_tokens"] for c in chats[:11]] == [c["max_tokens"] for c in chats[22:33]]
    assert all(chat["top_k"] == 5 and chat["ignore_eos"] for chat in chats)


@pytest.mark.timed
def test_an_open_loop_keeps_its_schedule(sweep, sim):
    done = sweep(sim("--ttft-ms", 1), concurrency=64, requests=400, rate=200, output_tokens=2)
    records = done.lines("sweep/evidence/c64/requests.jsonl")
    assert max(record["due_ns"] for record in records) == pytest.approx(1.995e9)
    assert value(done, "achieved_rate") == pytest.approx(200, rel=0.05)


@pytest.mark.timed
def test_a_stalled_server_can_not_hide_its_queue(sweep, sim):
    load = {"concurrency": 1, "requests": 20, "rate": 100, "arrivals": "poisson"}
    done = sweep(sim("--ttft-ms", 50), goodput_ttft_ms=200, **load)
    dues = [record["due_ns"] for record in done.lines("sweep/evidence/c1/requests.jsonl")]
    assert len({later - earlier for earlier, later in itertools.pairwise(dues)}) == 19
    assert value(done, "ttft_scheduled", stat="p50") > 5 * value(done, "ttft", stat="p50")
    assert value(done, "goodput") < value(done, "request_throughput") / 2


@pytest.mark.timed
def test_what_is_open_at_the_close_is_left_out_unless_the_engine_hung(sweep, sim):
    timed = {"requests": None, "duration_s": 0.6, "grace_s": 0.05}
    streaming = sweep(sim("--tpot-ms", 4), output_tokens=100, **timed)
    hung = sweep(sim("--ttft-ms", 400), **timed)
    for done in (streaming, hung):
        assert [value(done, f"requests_{n}") for n in ("ok", "failed", "unfinished")] == [2, 0, 2]
    assert (streaming.code, hung.failed_checks("sweep")) == (0, {"c2.output_to_the_end"})


def test_a_rate_that_was_not_kept_fails_the_point(sweep, sim):
    done = sweep(sim("--ttft-ms", 100), concurrency=1, requests=None, duration_s=1, rate=100)
    assert done.faults() == {"c1.rate_kept"}


@pytest.mark.timed
def test_several_threads_share_the_load(sweep, sim):
    done = sweep(sim("--ttft-ms", 200), concurrency=30, requests=90, warmup=5, threads=3)
    assert (value(done, "requests_ok"), value(done, "achieved_concurrency")) == (90, 30)
    threads = done.json("sweep/evidence/c30/point.json")["client"]["threads"]
    source, *senders = (thread["sent"] for thread in threads)
    assert (source, len(senders), sum(senders)) == (0, 3, 90)
    assert min(senders) >= 20


@pytest.mark.timed
def test_the_first_token_is_timed_by_the_kernel_and_not_by_its_role_chunk(serve, tmp_path):
    """The client is frozen from before the token is sent until long after."""

    def freeze_the_client(exchange):
        if not exchange.raw or exchange.body["max_tokens"] == 1:
            return engine()(exchange)

        def pieces():
            workers = [p for p in processes_with(str(tmp_path)) if is_worker(p)]
            os.kill(workers[0], signal.SIGSTOP)
            yield from [delta(role="assistant"), 0.1, delta(content="a"), 0.4]
            os.kill(workers[0], signal.SIGCONT)
            yield from [0.2, delta("stop"), DONE]

        return exchange.stream(pieces())

    def is_worker(pid):
        return b"--worker" in Path(f"/proc/{pid}/cmdline").read_bytes()

    flags = ["--concurrency=1", "--requests=1", "--warmup=1"]
    arguments = ["rung", "sweep", "--url", serve(freeze_the_client).url, *flags]
    done = Run(tmp_path / "out", *arguments, env={"MARKER": str(tmp_path)})
    assert 100 <= value(done, "ttft", stat="p50") < 400


@pytest.mark.timed
def test_a_starved_client_is_flagged(sim, tmp_path):
    """It is stopped three quarters of the time: beside a busy loop it may or may not starve."""
    flags = ["--concurrency=8", "--requests=80", "--warmup=0", "--output-tokens=40"]
    command = [FAKRUN, "rung", "sweep", "--url", sim("--tpot-ms", 2), *flags]
    env = environment({"MARKER": str(tmp_path)})
    with subprocess.Popen(
        [*command, "--out", tmp_path / "out"], env=env, stdout=subprocess.PIPE, text=True
    ) as client:
        while client.poll() is None:
            ours = processes_with(f"MARKER={tmp_path}")
            for number, seconds in ((signal.SIGSTOP, 0.045), (signal.SIGCONT, 0.015)):
                for pid in ours:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, number)
                time.sleep(seconds)
        output = client.stdout.read()
    assert (client.returncode, "c8.client_kept_up: client-bound" in output) == (1, True)


@pytest.mark.timed
def test_a_client_that_falls_behind_its_schedule_fails_the_point(serve, tmp_path):
    """The replies are long and the stall is short, so the mean lateness alone would pass."""
    server = serve(
        lambda x: x.stream(
            [
                delta(content=" a"),
                4 * (x.body["max_tokens"] == 2),
                delta("length", content=" b"),
                DONE,
            ]
        )
    )
    flags = f"--url={server.url} --model=m --concurrency=64 --rate=40 --arrivals=constant"
    flags += f" --requests=60 --warmup=0 --output-tokens=2 --out={tmp_path}/out"
    env = environment({"MARKER": str(tmp_path)})
    command = [FAKRUN, "rung", "sweep", *flags.split()]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as client:
        assert eventually(lambda: len(server.chats()) > 20)
        ours = processes_with(f"MARKER={tmp_path}")
        for number in (signal.SIGSTOP, signal.SIGCONT):
            for pid in ours:
                os.kill(pid, number)
            time.sleep(0.4)
        output = client.stdout.read()
    assert re.search(r"client_kept_up: client-bound: it sent 1\d of 60 requests over 50 ms", output)


def test_a_hard_descriptor_limit_is_refused_up_front(tmp_path):
    done = subprocess.run(
        [FAKRUN, "rung", "sweep", "--url", "http://127.0.0.1:1", "--concurrency", "200"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        env=environment(),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "hard limit" in done.stderr) == (2, True)


def test_failures_are_counted_and_fail_the_point(sweep, serve):
    calls, honest = itertools.count(), engine()
    server = serve(
        lambda x: x.reply({}, 503) if b"ignore_eos" in x.raw and next(calls) % 2 else honest(x)
    )
    done = sweep(server.url, requests=20)
    assert (value(done, "requests_ok"), value(done, "requests_failed")) == (10, 10)
    assert done.faults() == {"c2.requests_succeeded"}
    assert sweep(server.url, requests=20, max_error_rate=0.5).faults() == set()


def test_short_replies_fail_the_point(sweep, serve):
    done = sweep(serve(engine(lambda body: ["w"] * 5)).url)
    assert done.faults() == {"c2.full_length_replies"}
    assert value(done, "output_tokens") == 40


def test_a_trimmed_prompt_fails_the_point(sweep, serve):
    def trims(exchange):
        count = min(len(exchange.raw.split()), 400)
        usage = {"usage": {"prompt_tokens": count, "completion_tokens": 8}}
        exchange.stream([delta(content="a"), delta("length"), event(usage), DONE])

    done = sweep(serve(lambda x: trims(x) if x.raw else engine()(x)).url, input_tokens=1000)
    assert done.faults() == {"c2.prompt_lengths"}


@pytest.mark.timed
def test_someone_elses_traffic_fails_the_point(sweep, sim):
    url, stop = sim(), threading.Event()

    def intrude():
        while not stop.is_set():
            fetch(url + "/v1/chat/completions", {"messages": [{"content": "x"}]})

    intruder = threading.Thread(target=intrude)
    intruder.start()
    done = sweep(url, requests=20)
    stop.set()
    intruder.join()
    assert done.faults() == {"c2.no_other_traffic"}


def test_counters_are_summed_by_whole_name_and_by_role(sweep, serve):
    def page(exchange):
        n = len(measured_chats(server))
        hits, accepted = (3, 0) if "prefill" in exchange.path else (10, 3)
        return "".join(
            f'vllm:prefix_cache_hits_total{{engine="{e}",model_name="a}} \\" 9"}} {hits * n}.0\n'
            f'vllm:prefix_cache_hits_created{{engine="{e}"}} 1.7e+09\n'
            f'vllm:prefix_cache_queries_total{{engine="{e}"}} {10 * n} 1700000000\r\n'
            f'vllm:spec_decode_num_drafts_total{{engine="{e}"}} {2 * n}\n'
            f'vllm:spec_decode_num_accepted_tokens_total{{engine="{e}"}} {accepted * n * e}\n'
            for e in (0, 1)
        )

    server = serve(with_counters(engine(), page))
    roles = [f"--metrics-url={role}={server.url}/{role}/metrics" for role in ("prefill", "decode")]
    done = sweep(server.url, *roles, warmup=4)
    assert value(done, "cache_hit_rate") == 0.3
    length = done.metric("sweep", "acceptance_length")
    assert (length["value"], length["labels"]["acceptance"]) == (1.75, "filler")


def test_only_its_own_engines_cache_is_reset_unasked(sweep, battery, serve):
    server = serve(engine())
    sweep(server.url)
    assert "/reset_prefix_cache" not in [path for path, _, _ in server.requests]
    assert "refused to reset" in sweep(server.url, "--reset-cache").notes("sweep")
    own = battery(
        SIM_SERVICE
        + entry("arm", "a", url="http://127.0.0.1:${engine.port}")
        + entry("rung", "sweep", arm="a", concurrency=2, requests=2, output_tokens=2)
    )
    assert own.json("sweep/evidence/c2/point.json")["cache_reset"] is True


@pytest.mark.timed
def test_an_engine_that_dies_keeps_the_finished_points(battery):
    script = f"{FAKRUN} sim --listen $0 --model m --ttft-ms 1 & "
    script += "until test -e run-0/sweep/evidence/c2/requests.jsonl; do sleep 0.02; done"
    run = battery(
        entry("service", "engine", command=["sh", "-c", script, "${engine.port}"])
        + entry("arm", "a", url="http://127.0.0.1:${engine.port}")
        + entry("rung", "sweep", arm="a", concurrency=[1, 2, 3], duration_s=1, output_tokens=8)
    )
    assert (run.code, run.statuses["sweep"]) == (1, "ERROR")
    assert value(run, "requests_ok", concurrency=1) > 10
    assert (run.folder / "sweep/vllm/c1.json").exists()
    assert json.loads(run.verify("--json").stdout)["problems"] == []


def pair(stp, mtp, mtp_options=None, **options):
    options = {"concurrency": 2, "requests": 12, "warmup": 0, "output_tokens": 31} | options
    return (
        entry("arm", "stp", url=stp)
        + entry("arm", "mtp", url=mtp)
        + entry("rung", "stp", plugin="sweep", arm="stp", **options)
        + entry(
            "rung",
            "mtp",
            plugin="sweep",
            arm="mtp",
            baseline="stp",
            **options | (mtp_options or {}),
        )
    )


@pytest.mark.timed
def test_speculation_is_compared_with_its_baseline(battery, sim):
    speculative = sim("--tpot-ms", 4, "--acceptance-length", 3, "--draft-slowdown", 0)
    run = battery(pair(sim("--tpot-ms", 4), speculative, {"forced_acceptance": True}))
    assert value(run, "acceptance_length", "mtp") == 3
    assert value(run, "itl", "mtp", stat="p50") == pytest.approx(4, abs=0.5)
    ratio = run.metric("mtp", "interactivity_ratio", stat="p50")
    assert ratio["value"] == pytest.approx(3, rel=0.1)
    assert ratio["ci95"][0] <= ratio["value"] <= ratio["ci95"][1]
    assert ratio["labels"]["acceptance"] == "forced"
    assert run.json("mtp/vllm/c2.json")["fakrun"]["acceptance"] == "forced"
    assert "acceptance" not in run.metric("stp", "tpot")["labels"]


@pytest.mark.timed
def test_ratios_are_quotable_on_filler_without_speculation_and_on_real_prompts(
    battery, serve, tmp_path
):
    servers = [serve(engine(tpot=0.001)) for _ in range(2)]
    filler = battery(pair(*(server.url for server in servers)))
    assert filler.status == "COMPLETE", filler
    assert "quotable" not in filler.metric("mtp", "tpot_ratio", acceptance="filler")
    assert "tpot_ratio{" in (filler.folder / "BENCHMARK-AUTHORITY-DRAFT.md").read_text()

    lines = [{"prompt": "Why is the sky blue?"}, {"messages": [{"role": "user", "content": "Hi"}]}]
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, lines)))
    natural = battery(
        pair(*(server.url for server in servers), prompts="p.jsonl", prompt_max_tokens=31)
    )
    assert "acceptance=natural" in (natural.folder / "BENCHMARK-AUTHORITY-DRAFT.md").read_text()
    sent = servers[1].chats()[-12:]
    assert {chat["messages"][0]["content"][20:] for chat in sent} == {"Why is the sky blue?", "Hi"}
    assert not any("ignore_eos" in chat for chat in sent)


@pytest.mark.timed
def test_unlike_sweeps_are_not_compared(battery, serve, sim):
    live = serve(engine()).url
    refused = battery(pair(live, live, {"input_tokens": 100}))
    assert (refused.code, "the same input_tokens" in refused.output) == (2, True)
    for other in (sim(), serve(engine(listed="other", replies_as="other")).url):
        run = battery(pair(live, other))
        assert run.failed_checks("mtp") == {"baseline_comparable"}
        assert run.metric("mtp", "tpot_ratio") is None


@pytest.mark.timed
def test_each_export_has_its_targets_definitions(sweep, sim):
    fields = '{"hw": "h200", "num_prefill_gpu": 2, "num_decode_gpu": 6}'
    done = sweep(sim("--ttft-ms", 60), "--gpus=8", export_fields=fields)
    vllm, aggregate = done.json("sweep/vllm/c2.json"), done.json("sweep/inferencex/agg_c2.json")
    assert 60 <= vllm["median_ttft_ms"] == pytest.approx(value(done, "ttft", stat="p50"))
    assert aggregate["median_ttft"] < 0.030  # InferenceX times the role's chunk
    assert (vllm["completed"], vllm["total_output_tokens"], vllm["request_rate"]) == (8, 64, "inf")
    assert vllm["fakrun"]["evidence"] == "simulated"
    assert 0 <= 1000 * aggregate["p99.9_e2el"] - vllm["p99.9_e2el_ms"] < 10  # and the closing one
    assert aggregate["p90_intvty"] == pytest.approx(1 / aggregate["p90_tpot"])
    assert aggregate["tput_per_gpu"] == pytest.approx(vllm["total_token_throughput"] / 8)
    assert aggregate["output_tput_per_gpu"] == pytest.approx(vllm["output_throughput"] / 6)
    assert (aggregate["hw"], aggregate["disagg"]) == ("h200", True)
    (row,) = csv.DictReader((done.folder / "sweep/sweep.csv").read_text().splitlines())
    assert float(row["ttft_p90_ms"]) == value(done, "ttft", stat="p90")
    svg = ElementTree.parse(done.folder / "sweep/sweep.svg")
    assert sum("; " in tip.text for tip in svg.findall(".//{*}path/{*}title")) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"concurrency": "1,1"}, "listed twice"),
        ({"concurrency": 0}, "at least 1"),
        ({"duration_s": 5}, "remove one"),
        ({"requests": None, "duration_s": 5000}, "outlast"),
        ({"workload": "trace", "rate": 1}, "its own timing"),
        ({"extra_body": '{"stream": false}'}, 'decides "stream"'),
    ],
)
def test_contradictory_options_are_refused(sweep, options, message):
    done = sweep("http://127.0.0.1:1", **options)
    assert (done.code, message in done.output) == (2, True), done


def replica(start, resets=200):
    def behave(exchange):
        if exchange.path == "/metrics":
            return exchange.reply(b"process_start_time_seconds %d\n" % start)
        if exchange.path == "/reset_prefix_cache":
            return exchange.reply({}, resets)
        return engine()(exchange)

    return behave


def was_reset(done):
    return done.json("sweep/evidence/c2/point.json")["cache_reset"]


def test_a_routers_206_is_no_reset(sweep, serve):
    def router(exchange):
        return exchange.reply({}, 206) if exchange.path == "/flush_cache" else engine()(exchange)

    assert was_reset(sweep(serve(router).url, "--reset-cache")) is False


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_reset_through_a_balancer_is_no_reset_of_its_replicas(sweep, serve, replicas):
    turns = itertools.cycle([replica(start) for start in range(replicas)])
    done = sweep(serve(lambda exchange: next(turns)(exchange)).url, "--reset-cache")
    assert was_reset(done) == (replicas == 1)
    assert ("name each in metrics_urls" in done.notes("sweep")) == (replicas > 1)


@pytest.mark.parametrize("status", [200, 404])
def test_each_engine_in_metrics_urls_is_reset(battery, serve, status):
    engines = [serve(replica(1)), serve(replica(2, status))]
    pages = [f"{server.url}/metrics" for server in engines]
    done = battery(
        entry("arm", "a", url=engines[0].url, metrics_urls=pages)
        + entry("rung", "sweep", arm="a", concurrency=2, requests=2, reset_cache=True)
    )
    assert all("/reset_prefix_cache" in [r[0] for r in server.requests] for server in engines)
    assert was_reset(done) == (status == 200)
    assert ("only 1 of the 2 engines" in done.notes("sweep")) == (status != 200)


def test_the_servers_version_is_recorded(sweep, serve):
    def versioned(exchange):
        return (
            exchange.reply({"version": "1.2"}) if "version" in exchange.path else engine()(exchange)
        )

    done = sweep(serve(versioned).url)
    assert done.json("sweep/evidence/setup.json")["engine_version"] == "1.2"
    assert "version as 1.2" in (done.folder / "sweep/sweep.md").read_text()


def test_a_point_that_is_refused_throughout_does_not_blame_the_client(sweep, serve):
    done = sweep(serve(lambda exchange: exchange.reply({}, 400)).url, "--model=m")
    assert done.faults() == {"c2.requests_succeeded"}
    assert "c2.client_kept_up" not in [check["id"] for check in done.result("sweep")["checks"]]


@pytest.mark.parametrize("refuses_every_probe", [False, True])
def test_a_refused_probe_does_not_turn_the_length_check_off(sweep, serve, refuses_every_probe):
    def counts_two_tokens_a_word(exchange):
        if not exchange.raw:
            return engine()(exchange)
        body = exchange.body
        is_probe = "ignore_eos" not in body
        if body["max_tokens"] < body["min_tokens"] or (is_probe and refuses_every_probe):
            return exchange.reply({"error": "min_tokens is over max_tokens"}, 400)
        usage = {"prompt_tokens": 2 * len(body["messages"][0]["content"].split())}
        usage["completion_tokens"] = body["max_tokens"]
        return exchange.stream([delta(content="a"), delta("stop"), event({"usage": usage}), DONE])

    done = sweep(serve(counts_two_tokens_a_word).url, extra_body='{"min_tokens": 4}')
    (check,) = [c for c in done.result("sweep")["checks"] if c["id"] == "c2.prompt_lengths"]
    assert check["ok"] != refuses_every_probe, done
    assert ("refused the request" in done.notes("sweep")) == refuses_every_probe


def test_a_probe_that_is_cut_off_does_not_turn_the_length_check_off(sweep, serve):
    def counts_two_tokens_a_word(exchange):
        if not exchange.raw:
            return engine()(exchange)
        if "ignore_eos" not in exchange.body:
            return exchange.stream([delta(content="a")], end=False)
        usage = {"prompt_tokens": 80, "completion_tokens": 8}
        return exchange.stream([delta(content="a"), delta("stop"), event({"usage": usage}), DONE])

    assert sweep(serve(counts_two_tokens_a_word).url).faults() == {"c2.prompt_lengths"}


def test_metrics_on_ports_of_their_own_leave_the_reset_to_the_arms_url(battery, serve):
    server, pages = serve(replica(1)), [serve(replica(i, 404)).url + "/metrics" for i in (1, 2)]
    done = battery(
        entry("arm", "a", url=server.url, metrics_urls=pages)
        + entry("rung", "sweep", arm="a", concurrency=2, requests=2, reset_cache=True)
    )
    assert "/reset_prefix_cache" in [path for path, _, _ in server.requests]
    assert (was_reset(done), "the arm's URL alone" in done.notes("sweep")) == (False, True)
