"""Why a point was slow: its timeline, stalls, ranks, cache ledger and energy."""

import json
import re
import signal
import threading
import time
from datetime import datetime

import pytest
from forger import edit_json, rewrite_every_hash
from harness import BUILD, eventually, fakrun
from mocks import engine
from quick_host import evidence_in, frozen_run

SMALL = ["--input-tokens=40", "--output-tokens=8", "--warmup=0"]
SESSIONS = ["--workload=trace", "--think-time=false", "--generated-turns=6", "--replay=once"]
SESSIONS += ["--generated-peak-tokens=3000", "--generated-sessions=8", "--concurrency=4"]


@pytest.fixture
def sweep(run):
    return lambda url, *flags, **how: run("rung", "sweep", "--url", url, *SMALL, *flags, **how)


def value(done, name, **labels):
    return done.metric("sweep", name, **labels)["value"]


def page_of(text):
    return lambda exchange: exchange.reply(text().encode())


@pytest.mark.timed
def test_a_small_batch_shows_as_a_queue(sweep, sim):
    started = time.time()
    done = sweep(sim("--batch-limit", 2, "--ttft-ms", 300), "--concurrency=8", "--duration-s=2")
    rows = done.export("--timeline")
    assert [row["second"] for row in rows] == [str(i) for i in range(len(rows))]
    assert (float(rows[0]["server_waiting"]) >= 4, rows[0]["server_running"]) == (True, "2"), rows
    assert sum(float(row["output_tokens"]) for row in rows) == value(done, "output_tokens")
    assert started < datetime.fromisoformat(rows[0]["time"]).timestamp() < time.time()
    assert float(done.table("sweep", "Slowest requests")[0]["server waiting"]) >= 4
    assert "Slowest requests" not in done.stdout
    page = (done.folder / "report.html").read_text()
    assert all(panel in page for panel in ("Requests waiting in", "KV cache in use", "TTFT, ms"))
    requests = done.export("--requests")
    slowest = max(float(row["ttft_ms"]) for row in requests)
    assert len(requests) == value(done, "requests_ok")
    assert slowest == pytest.approx(value(done, "ttft", stat="max"), abs=1e-3)
    as_json = json.loads(fakrun("export", done.folder, "--requests", "--json").stdout)
    assert [list(row) for row in as_json] == [list(row) for row in requests]


@pytest.mark.timed
def test_a_stall_is_marked_at_its_time(sweep, sim, program, tmp_path):
    def freeze():
        eventually(lambda: list(tmp_path.glob("*/sweep/evidence/c4/requests.jsonl")))
        time.sleep(1)
        program.processes[0].send_signal(signal.SIGSTOP)
        frozen.append(time.time())
        time.sleep(1.5)
        program.processes[0].send_signal(signal.SIGCONT)

    url, frozen = sim(), []
    threading.Thread(target=freeze).start()
    done = sweep(url, "--concurrency=4", "--duration-s=3.5")
    (chart,) = (c for c in done.result("sweep")["charts"] if c["kind"] == "timeline")
    (mark,) = (item for item in chart["points"] if "from_s" in item)
    assert chart["start_s"] + mark["from_s"] == pytest.approx(frozen[0], abs=0.1)
    assert value(done, "stalled_time") == pytest.approx(1.5, abs=0.1)
    assert re.search(r">stall of 1\.[456] s</text>", (done.folder / "report.html").read_text())
    assert "there was a stall" in done.notes("sweep")
    assert float(done.table("sweep", "Slowest requests")[0]["latency, ms"]) > 1500


def test_a_long_prefill_is_no_stall(sweep, sim):
    done = sweep(sim("--ttft-ms", 900), "--concurrency=1", "--requests=3")
    assert value(done, "stalled_time") == 0, done


PAGES = {
    "vllm": (
        'vllm:num_requests_waiting{engine="0"} 3\nvllm:num_requests_waiting{engine="1"} 4\n'
        'vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 3\n'
        'vllm:num_requests_running{engine="0"} 1\nvllm:num_requests_running{engine="1"} 1\n'
        'vllm:kv_cache_usage_perc{engine="0"} 0.25\nvllm:kv_cache_usage_perc{engine="1"} 0.5\n'
        'vllm:num_preemptions_total{engine="0"} N\n'
    ),
    "sglang": (
        'sglang:num_queue_reqs{tp_rank="0"} 5\nsglang:num_queue_reqs{tp_rank="1"} 5\n'
        "sglang:num_decode_transfer_queue_reqs 2\nsglang_num_running_reqs 2\n"
        "sglang:token_usage 0.5\nsglang:num_retracted_requests_total N\n"
    ),
    "llama.cpp": "llamacpp:requests_deferred 7\nllamacpp:requests_processing 2\n",
}


@pytest.mark.timed
@pytest.mark.parametrize("kind", PAGES)
def test_each_engines_page_is_read(sweep, serve, sim, kind):
    page = serve(page_of(lambda: PAGES[kind].replace("N", str(3 * len(page.requests)))))
    done = sweep(sim(), "--concurrency=1", "--duration-s=1.6", f"--metrics-url=decode={page.url}")
    row = done.export("--timeline")[0]
    state = [row[f"decode_{name}"] for name in ("waiting", "running", "kv_usage", "preemptions")]
    assert state == (["7", "2", "", ""] if kind == "llama.cpp" else ["7", "2", "0.5", "3"])
    assert (row["server_waiting"], value(done, "server_waiting", role="decode")) == ("7", 7)


def test_a_hot_rank_and_a_starved_role_are_named(sweep, serve, sim):
    def ranks(waiting, rates):
        def text():
            return "".join(
                f'vllm:num_requests_waiting{{engine="{i}"}} {waiting}\n'
                f'vllm:request_success_total{{engine="{i}"}} {rate * len(page.requests)}\n'
                for i, rate in enumerate(rates)
            )

        page = serve(page_of(text))
        return page.url

    pages = [f"prefill={ranks(6, [10, 170, 10, 10])}", f"decode={ranks(0, [100, 100])}"]
    done = sweep(
        sim(), "--concurrency=1", "--duration-s=1.6", *(f"--metrics-url={p}" for p in pages)
    )
    assert value(done, "request_imbalance", role="prefill") == pytest.approx(3.4), done
    assert value(done, "request_imbalance", role="decode") == 1
    assert value(done, "rank_waiting", role="prefill", rank="3") == 6
    assert "prefill rank 1 is hot" in done.notes("sweep")
    assert "requests queue for the prefill ranks" in done.notes("sweep")
    assert len(done.table("sweep", "Ranks")) == 6


@pytest.mark.parametrize("answers", [0, 3])
def test_a_sum_that_would_lack_a_page_is_withheld(sweep, serve, sim, answers):
    def failing(exchange):
        lasts = len(flaky.requests) <= answers
        exchange.reply(PAGES["llama.cpp"].encode(), 200 if lasts else 503)

    steady, flaky = serve(page_of(lambda: PAGES["llama.cpp"])), serve(failing)
    pages = [f"--metrics-url={page.url}" for page in (steady, flaky)]
    done = sweep(sim(), "--concurrency=1", "--duration-s=3.2", *pages)
    assert done.metric("sweep", "server_waiting") is None, done
    assert {row["server_waiting"] for row in done.export("--timeline")} <= {"14", ""}
    assert "are withheld" in done.notes("sweep")


def test_an_hour_of_32_ranks_keeps_the_report_small(sweep, sim, tmp_path):
    done = sweep(sim(), "--concurrency=1", "--requests=8")
    folder = done.folder / "sweep/evidence/c1"
    first, lines = done.lines("sweep/evidence/c1/requests.jsonl")[0], []
    requests = [first | {"index": i, "cluster": i, "sent_ns": i * 10**9} for i in range(3600)]
    (folder / "requests.jsonl").write_text("".join(json.dumps(r) + "\n" for r in requests))
    (folder / "gaps.txt").write_text("2000 2000 2000 2000 2000 2000 2000\n" * 3600)
    point = done.json("sweep/evidence/c1/point.json")
    point |= {"sent": 3600, "counters_before": [], "counters_after": []}
    (folder / "point.json").write_text(json.dumps(point))
    for second in range(3600):
        for page in range(32):
            state = {"t_ms": 1000 * second, "page": page, "role": ["prefill", "decode"][page % 2]}
            state |= {"waiting": second * page % 17, "running": second % 13, "preemptions": second}
            state |= {
                "kv_usage": second % 97 / 97,
                "cache_hits": second,
                "cache_queries": 3 * second,
            }
            lines.append(json.dumps(state) + "\n")
    (folder / "server.jsonl").write_text("".join(lines))
    earlier = {"version": "2", "sha256": "0" * 64}  # so that its pages can be written anew
    edit_json(done.folder / "sweep/seal.json", lambda seal: seal["plugin"].update(earlier))
    rewrite_every_hash(done.folder)
    assert "CORRECTED" in done.verify("--rewrite", tmp_path / "fresh").stdout
    page = (tmp_path / "fresh/report.html").read_text()
    assert ("Preemptions a second" in page, len(page) < 200_000) == (True, True)


def test_a_large_cache_loses_nothing(run, sim):
    done = run("rung", "sweep", "--url", sim("--tpot-ms", 0), *SESSIONS)
    assert (value(done, "cache_efficiency"), value(done, "cache_loss_ttft")) == (1, 0), done


@pytest.mark.timed
def test_a_small_cache_loses_tokens_that_cost_ttft(run, sim):
    url = sim("--cache-tokens", 5000, "--prefill-us", 40, "--tpot-ms", 0.2)
    done = run("rung", "sweep", "--url", url, *SESSIONS)
    rows = done.export("--requests")
    lost = sum(int(row["lost_tokens"]) for row in rows)
    reusable = sum(int(row["reusable_tokens"]) for row in rows)
    assert value(done, "cache_efficiency") == pytest.approx(1 - lost / reusable)
    assert (0.1 < lost / reusable < 0.9, value(done, "cache_lost_tokens")) == (True, lost), done
    assert value(done, "cache_loss_ttft") == pytest.approx(0.04 * lost / len(rows), rel=0.1)
    ledger = done.table("sweep", "Cache ledger")
    for split in ("idle time", "turn"):
        assert sum(int(row["lost tokens"]) for row in ledger if row["by"] == split) == lost


@pytest.fixture
def sessions(run, sim):
    """The evidence of sessions that lost nothing, without the engine's pages."""
    done = run("rung", "sweep", "--url", sim("--tpot-ms", 0), *SESSIONS)
    evidence = evidence_in(done.folder, "sweep")
    evidence["evidence/c4/point.json"].update(counters_before=[], counters_after=[])
    return evidence


def test_whole_blocks_are_no_loss_and_a_move_is_named(sessions):
    rows = sessions["evidence/c4/requests.jsonl"]
    for row in rows:
        row["reply"]["cached_tokens"] = row["reply"]["cached_tokens"] // 256 * 256
    assert sessions.verify().metric("cache_efficiency")["value"] == 1
    for row in rows:
        row |= {"last_server": 1, "server": 2 if row["turn"] == 4 else 1}
        if row["turn"] == 4:
            row["reply"]["cached_tokens"] = 0
    verdict = sessions.verify()
    by_rank = [row for row in verdict.events["table"] if isinstance(row, list) and row[1] == "rank"]
    assert [(row[2], row[-1]) for row in by_rank] == [
        ("as in the turn before", "0.0"),
        ("another than before", "100.0"),
    ]


def test_without_cached_tokens_the_ledger_is_withheld(sessions):
    for row in sessions["evidence/c4/requests.jsonl"]:
        del row["reply"]["cached_tokens"]
    verdict = sessions.verify()
    assert verdict.metric("cache_efficiency") is None
    assert "--enable-prompt-tokens-details" in verdict.notes


def test_conversations_have_a_ledger_too(run, sim, tmp_path):
    turns = [("human", "one two three " * 20), ("gpt", "four five")] * 3
    row = {"conversations": [{"from": who, "value": text} for who, text in turns]}
    (tmp_path / "chats.json").write_text(json.dumps([row]))
    flags = ["--workload=sessions", "--prompts", tmp_path / "chats.json", "--concurrency=1"]
    done = run("rung", "sweep", "--url", sim("--cache-tokens", 1), *flags)
    assert value(done, "cache_efficiency") < 0.05, done


def meter(refresh_s, series="DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"):
    """Two GPUs of 200 W, the first of which has two partitions."""

    def text():
        now_s = time.monotonic() // refresh_s * refresh_s
        reading = 200_000 * now_s if "ENERGY" in series else 200 + now_s % 0.01
        gpus = [
            'gpu="0",UUID="a",GPU_I_ID="1"',
            'gpu="0",UUID="a",GPU_I_ID="2"',
            'gpu="1",UUID="b"',
        ]
        return "".join(f"{series}{{{labels}}} {reading}\n" for labels in gpus)

    return page_of(text)


@pytest.mark.timed
@pytest.mark.parametrize("page", [meter(0.5), meter(0.313, "DCGM_FI_DEV_POWER_USAGE")])
def test_power_comes_from_dcgm(sweep, sim, serve, page):
    url = sim()
    pages = [f"--metrics-url={url}/metrics", f"--metrics-url={serve(page).url}/metrics"]
    done = sweep(
        url, "--concurrency=2", "--duration-s=4.2", "--gpus=2", "--reset-cache=true", *pages
    )
    power = done.metric("sweep", "power")
    assert (power["value"], power["unit"]) == (pytest.approx(400, rel=0.05), "W"), done
    energy = value(done, "energy_per_output_token")
    assert energy == pytest.approx(power["value"] / value(done, "output_throughput"))
    assert ("quotable" in power, done.json("sweep/evidence/c2/point.json")["cache_reset"]) == (
        False,
        True,
    )
    assert float(done.export("--timeline")[2]["power_w"]) == pytest.approx(400, rel=0.25)


def test_a_meter_that_refreshes_too_seldom_is_withheld(sweep, serve):
    flags = ["--concurrency=1", "--duration-s=3", f"--metrics-url={serve(meter(30)).url}"]
    done = sweep(serve(engine()).url, *flags)
    assert done.metric("sweep", "power") is None
    assert "--collect-interval" in done.notes("sweep")


@pytest.mark.timed
def test_a_meter_counts_once_and_each_gpu_must_move(sweep, sim, serve):
    pages = [f"--metrics-url={role}={serve(meter(0.01)).url}" for role in ("prefill", "decode")]
    done = sweep(sim(), "--concurrency=1", "--duration-s=4", *pages)
    assert value(done, "power") == pytest.approx(400, rel=0.1), done
    evidence = evidence_in(done.folder, "sweep")
    for line in evidence["evidence/c1/energy.jsonl"]:
        line["each"][1] = 5
    assert "the counter of one GPU did not move" in evidence.verify().notes


@pytest.mark.timed
def test_nvml_is_loaded_at_run_time(sweep, sim):
    library = {"LD_LIBRARY_PATH": str(BUILD / "tests/nvml")}
    done = sweep(sim(), "--concurrency=1", "--duration-s=4", "--gpus=1", env=library)
    power = done.metric("sweep", "power")
    assert (power["value"], power["quotable"]) == (pytest.approx(300, rel=0.05), False), done
    assert "the meters cover 2 GPUs and the arm has 1" in done.notes("sweep")


def test_a_run_of_the_first_release_has_rows_too():
    done = fakrun("export", frozen_run("passing"), "--requests", "--json")
    rows = json.loads(done.stdout)
    assert {row["leg"] for row in rows} >= {None, "raw", "gateway"}
    assert fakrun("export", frozen_run("passing"), "--requests", "--timeline").returncode == 2
