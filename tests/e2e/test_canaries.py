"""Known answers within the load of the sweep and the capacity search."""

import itertools
import json
import re
import zipfile

import pytest
from harness import SIM_SERVICE, entry, fakrun
from mocks import engine
from quick_host import evidence_in

QUICK = ["--ttft-ms", 1, "--tpot-ms", 0.2]
KEY = re.compile(r"[A-Z]{4}-\d{6}")


@pytest.fixture
def sweep(run):
    def measure(url, **options):
        small = {"concurrency": 4, "requests": 80, "warmup": 0, "input_tokens": 80}
        small |= {"output_tokens": 8, "canaries": "generated", "canary_share": 0.25}
        flags = [f"--{k}={v}" for k, v in (small | options).items() if v is not None]
        return run("rung", "sweep", "--url", url, *flags)

    return measure


@pytest.fixture
def sums(tmp_path):
    rows = [{"prompt": f"What is {n} + {n}?", "expect": 2 * n} for n in range(10, 30)]
    (tmp_path / "sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path / "sums.jsonl"


def verdict_on_answers(done):
    checks = done.result("sweep")["checks"]
    return next(check["detail"] for check in checks if check["id"].endswith(".answers_held"))


def asked_sum(body):
    found = re.match(r"What is (\d+) \+", body["messages"][-1]["content"])
    return found and int(found[1])


def adding(knows=lambda n: True):
    def say(body):
        n = asked_sum(body)
        return [str(2 * n if knows(n) else 0)] if n else ["word"] * body["max_tokens"]

    return say


def test_one_corrupt_reply_in_200_fails_only_the_point_above_its_load(sweep, sim):
    url = sim("--ttft-ms", 1, "--tpot-ms", 0, "--corrupt-one-in", 200, "--corrupt-above", 4)
    done = sweep(url, concurrency="4,32", requests=4400, canary_share=0.9)
    assert done.faults() == {"c32.answers_held"}, done
    assert done.metric("sweep", "canary_accuracy", concurrency="4")["value"] == 1
    assert 0.99 < done.metric("sweep", "canary_accuracy", concurrency="32")["value"] < 0.999
    assert done.metric("sweep", "detectable_error_rate", concurrency="4")["value"] < 0.005
    assert "The run verifies" in done.verify().stdout


@pytest.mark.parametrize("protocol", ["chat", "completions", "messages", "responses"])
def test_generated_canaries_hold_in_every_protocol(sweep, sim, protocol):
    done = sweep(sim(*QUICK), protocol=protocol)
    accuracy = done.metric("sweep", "canary_accuracy")
    assert (done.faults(), accuracy["value"], accuracy["n"]) == (set(), 1, 20), done
    calls = [a for a in done.lines("sweep/evidence/c4/canaries.jsonl") if "is_tool_call" in a]
    assert bool(calls) == (protocol != "completions")
    assert "would have detected an error rate of" in done.notes("sweep")


def test_each_is_asked_of_the_idle_server_first_and_has_the_workloads_shape(sweep, serve):
    def recall(body):
        found = KEY.findall(body["messages"][-1]["content"])
        return found + ["word"] * (body["max_tokens"] if body.get("ignore_eos") else 1)

    server = serve(engine(say=recall))
    done = sweep(server.url, input_tokens=1000, output_tokens=64)
    chats = [(KEY.search(chat["messages"][0]["content"]), chat) for chat in server.chats()]
    start = next(at for at, (_, chat) in enumerate(chats) if chat.get("ignore_eos"))
    idle = {key[0]: chat for key, chat in chats[:start] if key}
    loaded = [(key, chat) for key, chat in chats[start:] if key]
    assert (done.faults(), len(loaded)) == (set(), 15), done
    for key, chat in loaded:
        prompt = chat["messages"][0]["content"]
        assert prompt != idle[key[0]]["messages"][0]["content"]
        assert len(prompt.split()) == pytest.approx(1000, rel=0.02)
        assert 0.05 < key.start() / len(prompt) < 0.75
        assert (chat["ignore_eos"], chat["max_tokens"]) == (True, 64)
    assert done.metric("sweep", "canary_accuracy")["value"] == 0.75


def test_a_weak_model_is_not_blamed_and_does_not_hide_a_fault(sweep, serve, sums):
    weak = adding(lambda n: n % 2)
    done = sweep(serve(engine(say=weak)).url, canaries=sums, requests=160)
    assert (done.faults(), done.metric("sweep", "canary_accuracy")["value"]) == (set(), 0.5), done

    def faulty(body):
        recent = server.chats()[-8:]
        is_loaded = any(chat.get("ignore_eos") for chat in recent)
        return ["!"] if is_loaded and asked_sum(body) in (11, 13, 15) else weak(body)

    server = serve(engine(say=faulty))
    assert sweep(server.url, canaries=sums, requests=320).faults() == {"c4.answers_held"}


@pytest.mark.parametrize("requests_until_broken", [0, 150])
def test_a_server_that_the_load_damages_for_good_fails(sweep, serve, sums, requests_until_broken):
    def breaking(body):
        loads[0] += bool(body.get("ignore_eos"))
        return ["!"] * body["max_tokens"] if loads[0] > requests_until_broken else adding()(body)

    loads, server = [0], serve(engine(say=breaking))
    done = sweep(
        server.url, canaries=sums, concurrency="2,4", requests=240 if requests_until_broken else 32
    )
    assert done.faults() == {"c2.answers_held", "c4.answers_held"}, done


def test_a_doubt_that_the_idle_server_cannot_settle_fails(sweep, serve, sums):
    def dying(exchange):
        posts[0] += bool(exchange.raw and (posts[0] or b"ignore_eos" in exchange.raw))
        return exchange.reply({"error": "dead"}, 500) if posts[0] > 160 else chat(exchange)

    posts, chat = [0], engine(say=adding(lambda n: not posts[0] or n not in (11, 12, 13)))
    done = sweep(serve(dying).url, canaries=sums, requests=160, concurrency=1)
    assert done.faults() == {"c1.answers_held"}, done
    assert "would have settled it" in verdict_on_answers(done)


def test_a_files_canaries_do_not_pass_for_cache_hits(sweep, sim, tmp_path):
    row = {"prompt": 'Repeat the word "river". ' + "and so on " * 300, "expect": "river"}
    (tmp_path / "long.jsonl").write_text(json.dumps(row))
    done = sweep(sim(*QUICK), canaries=tmp_path / "long.jsonl")
    assert done.metric("sweep", "cache_hit_rate")["value"] == 0, done
    evidence = evidence_in(done.folder, "sweep")
    for line in evidence["evidence/c4/requests.jsonl"]:
        del line["reply"]["cached_tokens"]
    assert evidence.verify().metric("cache_hit_rate") is None


def test_a_server_that_is_never_right_shows_nothing(sweep, serve):
    done = sweep(serve(engine(say=lambda body: ["!"] * body["max_tokens"])).url)
    assert done.faults() == set()
    assert "nothing was shown" in done.notes("sweep")
    assert done.metric("sweep", "detectable_error_rate") is None


def test_one_foreign_key_in_any_reply_fails_at_once(sweep, serve):
    def leaking(body):
        found = KEY.findall(body["messages"][-1]["content"])
        keys.extend(found)
        leaks = not found and body.get("ignore_eos") and next(count) == 30
        return found or ["word"] * (body["max_tokens"] - 1) + [keys[0] if leaks else "word"]

    keys, count = [], itertools.count()
    done = sweep(serve(engine(say=leaking)).url, output_tokens=200)
    assert done.faults() == {"c4.answers_held"}, done
    assert "1 replies held another request's key" in verdict_on_answers(done)
    assert [line["key"] for line in done.lines("sweep/private/c4/leaks.jsonl")] == keys[:1]


def test_a_files_key_in_the_wrong_reply_is_foreign_too(sweep, serve, tmp_path):
    def swapping(body):
        found = re.findall(r"ZX\d+Q", body["messages"][-1]["content"])
        return ["ZX000001Q"] if found == ["ZX000002Q"] else found or ["w"] * body["max_tokens"]

    rows = [{"prompt": f"Say ZX00000{n}Q", "expect": f"ZX00000{n}Q"} for n in range(4)]
    (tmp_path / "keys.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    done = sweep(serve(engine(say=swapping)).url, canaries=tmp_path / "keys.jsonl")
    assert done.faults() == {"c4.answers_held"}, done


def test_they_count_in_throughput_and_in_no_latency(sweep, serve, sums):
    server = serve(engine(say=adding(), ttft=lambda body: 1.2 if asked_sum(body) == 11 else 0))
    done = sweep(server.url, canaries=sums, goodput_ttft_ms=1000)
    assert done.faults() == set(), done
    assert done.metric("sweep", "ttft", stat="max")["value"] < 1200
    assert done.metric("sweep", "ttft", stat="p50")["n"] == 60
    attainment = done.metric("sweep", "slo_attainment")
    assert (attainment["value"], attainment["n"]) == (1, 60)
    assert done.metric("sweep", "output_tokens")["value"] == 60 * 8 + 20
    assert done.json("sweep/vllm/c4.json")["p99_ttft_ms"] < 1200
    rows = done.export("--requests")
    assert [row["right"] for row in rows if row["kind"] == "canary"] == ["true"] * 20


@pytest.mark.parametrize("traffic", ["sessions", "timed", "untimed", "table", "prompts"])
def test_a_replay_keeps_all_its_own_requests(sweep, sim, tmp_path, traffic):
    row = {"input_length": 200, "output_length": 4}
    files = {
        "timed": [row | {"timestamp": 5 * i, "hash_ids": [i]} for i in range(40)],
        "untimed": [row | {"hash_ids": [i]} for i in range(40)],
        "prompts": [{"prompt": f"Tell me of {i}", "max_tokens": 4} for i in range(40)],
    }
    path = tmp_path / "traffic"
    path.write_text("".join(json.dumps(row) + "\n" for row in files.get(traffic, [])))
    options = {"traces": path, "replay": "once", "requests": None, "concurrency": 8}
    if traffic == "table":
        times = [f"2024-05-10 00:00:00.{5 * i:03},200,4\n" for i in range(40)]
        path.write_text("TIMESTAMP,ContextTokens,GeneratedTokens\n" + "".join(times))
    elif traffic == "sessions":
        options |= {"traces": None, "workload": "trace", "think_time": "false"}
        options |= {"generated_sessions": 10, "generated_turns": 4, "generated_peak_tokens": 1536}
    elif traffic == "prompts":
        options = {"prompts": path, "requests": 60, "concurrency": 8}
    done = sweep(sim(*QUICK), abort_share=0.1, **options)
    kinds = [row["kind"] for row in done.export("--requests")]
    assert done.faults() - {"c8.rate_kept"} == set(), done
    assert kinds.count("workload") == pytest.approx(40, abs=2 if traffic == "prompts" else 0)
    assert kinds.count("canary") / len(kinds) == pytest.approx(0.25, abs=0.03)
    assert done.metric("sweep", "canary_accuracy")["value"] == 1
    if traffic in ("sessions", "untimed"):
        assert done.metric("sweep", "achieved_concurrency")["value"] <= 8


def test_aborts_leave_in_mid_stream_and_are_no_failures(sweep, sim):
    url = sim("--ttft-ms", 1, "--tpot-ms", 10)
    done = sweep(url, concurrency=16, output_tokens=40, abort_share=0.25, canaries="none")
    assert done.faults() == set(), done
    counts = [done.metric("sweep", f"requests_{k}")["value"] for k in ("ok", "aborted", "failed")]
    assert counts == [60, 20, 0]
    after = done.json("sweep/evidence/c16/point.json")["counters_after"][0]["counters"]
    assert after["generated_tokens"] < 80 * 40 - 20 * 10
    assert done.metric("sweep", "canary_accuracy") is None


@pytest.mark.timed
def test_wrong_answers_at_any_probe_fail_the_capacity(run, sim):
    flags = ["--search=concurrency", "--ttft-ms=5000", "--attainment=0.9", "--max-load=16"]
    flags += ["--max-probe-s=1", "--input-tokens=80", "--output-tokens=8"]
    flags += ["--canaries=generated", "--canary-share=0.2"]
    done = run("rung", "capacity", "--url", sim(*QUICK), *flags)
    assert done.metric("capacity", "canary_accuracy")["value"] == 1, done
    assert {row["point"] for row in done.export("--timeline")} >= {"scout-1", "probe-1"}
    url = sim(*QUICK, "--corrupt-one-in", 3, "--corrupt-above", 1)
    done = run("rung", "capacity", "--url", url, *flags)
    assert "probe-1.answers_held" in done.failed_checks("capacity"), done
    assert "The run verifies" in done.verify().stdout


def test_a_public_copy_verifies_the_counts_and_names_what_it_cannot(sweep, sim, tmp_path):
    done = sweep(sim(*QUICK))
    fakrun("pack", done.folder, "-o", tmp_path / "a.zip", "--public")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert not any(KEY.search(archive.read(n).decode()) for n in archive.namelist())
    found = json.loads(fakrun("verify", tmp_path / "a.zip", "--json").stdout)
    trusted = found["not_recomputed"]["sweep"]
    assert (found["problems"], trusted["reports_recomputed"]) == ([], True)
    assert (trusted["checks"], trusted["metrics"]) == (["c4.grades_match_replies"], [])


def test_grades_must_match_the_replies_and_the_requests(sweep, sim):
    folder = sweep(sim(*QUICK)).folder
    evidence = evidence_in(folder, "sweep")
    evidence["private/c4/canaries.jsonl"][0]["reply"]["content"] = "!!!!"
    assert evidence.verify().failed - {"c4.client_kept_up"} == {"c4.grades_match_replies"}
    evidence = evidence_in(folder, "sweep")
    evidence["evidence/c4/canaries.jsonl"].pop()
    assert "19 canaries under load, and 20 were sent" in evidence.verify().error
    del evidence["evidence/c4/canaries.jsonl"]
    assert "canaries.jsonl" in evidence.verify().error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forced_acceptance": "true"}, "its answers mean nothing"),
        ({"canaries": None}, "there are no canaries"),
        ({"canary_share": 0.8, "abort_share": 0.3}, "all the requests at most"),
        ({"canary_share": 0.8, "workload": "trace"}, "half of a replay's"),
        ({"canaries": "absent.jsonl"}, "absent.jsonl"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_sent(sweep, serve, options, message):
    server = serve(engine())
    done = sweep(server.url, **options)
    assert (done.code, message in done.output, server.chats()) == (2, True, []), done


def test_an_engine_that_is_started_with_forced_acceptance_is_refused(battery):
    text = SIM_SERVICE + "env.SPEC = '{\"synthetic_acceptance_length\": 2}'\n"
    text += entry("arm", "main", url="http://127.0.0.1:${engine.port}/v1")
    done = battery(text + entry("rung", "sweep", arm="main", canaries="generated"))
    assert (done.code, "its answers mean nothing" in done.output) == (2, True), done
