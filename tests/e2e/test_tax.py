import json
import re

import pytest
from harness import entry, mock_gateway, two_arms
from mocks import DONE, delta, engine, event, fetch

REPORT = "tax/adjudication-tax-witness.json"


def tax(**options):
    return entry("rung", "tax", **({"arms": ["raw", "gateway"], "count": 8} | options))


def verdict(run):
    return run.json(REPORT)["summary"]["verdict"]


@pytest.mark.timed
def test_a_known_tax_is_found(battery, sim):
    raw, slower = sim("--ttft-ms", 10, "--tpot-ms", 1), sim("--ttft-ms", 17, "--tpot-ms", 2)
    run = battery(two_arms(raw, slower) + tax(count=21, small_tokens=1, stream_tokens=21))
    expected = {
        ("added_latency", "small"): (7, 1),
        ("latency_tax", "small"): (1.7, 0.2),
        ("control_latency", "small"): (0, 1),
        ("added_latency", "stream"): (27, 1),
        ("added_ttft", "stream"): (7, 1),
        ("decode_tps_tax", "stream"): (2, 0.2),
    }
    for (name, case), (value, margin) in expected.items():
        metric = run.metric("tax", name, case=case)
        assert metric["value"] == pytest.approx(value, abs=margin), name
        assert metric["ci95"][0] <= metric["value"] <= metric["ci95"][1]
        assert metric["n"] == 21
    assert "noise" not in run.notes("tax")
    assert verdict(run) == "NO_BASELINE"


def test_no_arm_profits_from_a_prefix_cache_and_the_order_is_shuffled(battery, serve):
    known = set()

    def slow_when_new(body):
        prefix = tuple(body["messages"][0]["content"].split()[:8])
        new = prefix not in known
        known.add(prefix)
        return 0.03 if new else 0

    server = serve(engine(ttft=slow_when_new))
    run = battery(two_arms(server.url) + tax(count=20, warmup=2, cases="small"))
    legs = run.json(REPORT)["cases"]["small"]["legs"]
    assert all(leg["median_latency_ms"] >= 30 and leg["attempted"] == 20 for leg in legs.values())
    assert len(known) == 66
    assert len({len(chat["messages"][0]["content"].split()) for chat in server.chats()}) == 1
    firsts = {sample["leg"] for sample in run.lines("tax/evidence/small/samples.jsonl")[::3]}
    assert len(firsts) > 1


def test_one_prompt_for_every_request_fails(run, sim):
    same = '--extra-body={"messages": [{"role": "user", "content": "same"}]}'
    done = run("rung", "tax", "--url", sim(), "--url", sim(), "--count=8", "--cases=small", same)
    assert done.failed_checks("tax") == {"no_prompt_shared"}


def test_a_prompt_from_extra_body_is_sent_whole_under_load_too(run, serve):
    servers = [serve(engine()), serve(engine())]
    flags = [f"--url={server.url}" for server in servers]
    flags += ["--count=8", "--cases=small", "--concurrency=1", "--throughput-s=0.01"]
    run("rung", "tax", *flags, '--extra-body={"messages": [{"role": "user", "content": "same"}]}')
    prompts = [chat["messages"][0]["content"] for chat in servers[1].chats()]
    assert (len(prompts) >= 18, set(prompts)) == (True, {"same"})


@pytest.mark.timed
def test_a_tax_lost_in_the_noise_says_so(battery, serve):
    def cycling(*delays):
        calls = iter(range(100))
        return serve(engine(ttft=lambda body: delays[next(calls) % len(delays)])).url

    run = battery(two_arms(cycling(0.02), cycling(0, 0.04)) + tax(cases="small"))
    assert run.statuses["tax"] == "PASS"
    assert "lost in the noise" in run.stdout


def test_seven_of_eight_failures_fail_and_declare_no_winner(battery, sim):
    run = battery(two_arms(sim(), mock_gateway("flaky")) + tax(cases="small", warmup=0))
    assert (run.code, run.failed_checks("tax")) == (1, {"both_legs_measured"})
    gateway = run.json(REPORT)["cases"]["small"]["legs"]["gateway"]
    assert (gateway["attempted"], gateway["succeeded"], gateway["failed"]) == (8, 1, 7)
    assert verdict(run) == "NO_BENCH"
    assert not (run.folder / "tax/tax-baseline.json").exists()


def test_a_dead_arm_ends_the_rung_early(battery, sim):
    run = battery(two_arms(sim(), "http://127.0.0.1:1") + tax(count=100000))
    assert "requests failed (unreachable)" in run.result("tax")["reason"]
    assert verdict(run) == "NO_BENCH"


@pytest.mark.parametrize("spelling", ["127.0.0.1:{}", "localhost:{}/v1/"])
def test_one_endpoint_as_both_arms_fails(battery, sim, spelling):
    url = sim()
    again = "http://" + spelling.format(url.rsplit(":", 1)[1])
    assert battery(two_arms(url, again) + tax(cases="small")).failed_checks("tax") == {
        "arms_differ"
    }


@pytest.mark.timed
def test_a_gateway_that_holds_back_the_first_tokens_claims_no_faster_decoding(run, serve):
    def stream(held):
        def reply(exchange):
            if not exchange.raw:
                return exchange.reply({"data": [{"id": "m"}]})
            count, token = exchange.body["max_tokens"], delta(content=" w")
            usage = event({"usage": {"prompt_tokens": 9, "completion_tokens": count}})
            start = [0.004] * held + [token] * held
            rest = [token, 0.004] * (count - held)
            return exchange.stream([*start, *rest, delta("length"), usage, DONE])

        return serve(reply).url

    flags = ["--model=m", "--cases=stream", "--stream-tokens=30", "--count=12"]
    done = run("rung", "tax", "--url", stream(0), "--url", stream(6), *flags)
    assert done.metric("tax", "decode_tps_tax") is None, done
    assert "the gateway's stream is buffered" in done.notes("tax")
    assert re.search(r'It adds 2\d\.\d ms to the TTFT in "stream"', done.stdout)


def test_a_dropped_ignore_eos_is_flagged(battery, serve):
    url = serve(engine(lambda body: ["w"] * (64 if body.get("ignore_eos") else 9))).url
    run = battery(two_arms(url, mock_gateway("drops-ignore-eos")) + tax(cases="stream"))
    assert run.failed_checks("tax") == {"equal_reply_lengths"}


@pytest.mark.timed
def test_a_buffering_gateway_claims_no_faster_decoding(battery, sim):
    run = battery(two_arms(sim(), mock_gateway("forwards")) + tax(cases="stream", stream_tokens=20))
    assert run.metric("tax", "decode_tps_tax") is None
    assert run.metric("tax", "added_ttft")["value"] > 30
    assert "buffered" in run.notes("tax")


@pytest.mark.timed
def test_tolerated_regressions_do_not_add_up(battery, sim, tmp_path):
    raw, baseline = sim("--ttft-ms", 0), tmp_path / "baselines/tax.json"

    def with_tax(ms):
        options = tax(count=11, cases="small", baseline="baselines/tax.json", record=True)
        run = battery(two_arms(raw, sim("--ttft-ms", ms)) + options)
        assert json.loads(run.verify("--json").stdout)["verified"]
        recorded = json.loads(baseline.read_text())["cases"]["small"]["added_latency"]
        return verdict(run), run.code, round(recorded / 10) * 10

    assert with_tax(40) == ("NO_BASELINE", 0, 40)
    assert with_tax(47) == ("KEEP", 0, 40)
    assert with_tax(56) == ("REVERT", 1, 40)
    assert with_tax(20) == ("KEEP", 0, 20)


def test_a_baseline_must_be_comparable_and_readable(battery, sim, tmp_path):
    text = two_arms(sim(), sim()) + tax(cases="small", baseline="b.json")
    assert "record = true writes a first one" in battery(text).output
    (tmp_path / "b.json").write_text('{"latency_tax": 0.01}')
    assert battery(text).code == 2
    case = {"tokens": 4, "added_latency": 50, "ci95": [49, 51]}
    live = {"format": 1, "model": "m", "evidence": "live", "cases": {"small": case}}
    (tmp_path / "b.json").write_text(json.dumps(live))
    run = battery(text)
    assert (verdict(run), run.failed_checks("tax")) == ("NO_BENCH", {"baseline_gate"})


def test_two_models_are_not_compared(run, battery, serve):
    urls = [serve(engine()).url, serve(engine(listed="other", replies_as="other")).url]
    by_url = run("rung", "tax", "--url", urls[0], "--url", urls[1], "--count=8", "--cases=small")
    assert by_url.failed_checks("tax") == {"pinned_model"}
    arms = entry("arm", "raw", url=urls[0]) + entry("arm", "gateway", url=urls[1])
    assert battery(arms + tax(cases="small")).failed_checks("tax") == {"one_model"}


def test_a_gateway_before_another_engine_is_refused(battery):
    other = entry("arm", "other", url="http://127.0.0.1:1")
    run = battery(two_arms("http://127.0.0.1:1") + other + tax(arms=["other", "gateway"]))
    assert (run.code, "fronts another engine" in run.output) == (2, True)


def test_without_usage_the_sizes_of_replies_are_compared(battery, serve):
    def saying(words):
        reply = {"choices": [{"message": {"content": "w " * words}, "finish_reason": "stop"}]}
        return serve(lambda exchange: exchange.reply(reply)).url

    assert battery(two_arms(saying(4), saying(5)) + tax(cases="small")).code == 0
    longer = battery(two_arms(saying(4), saying(54)) + tax(cases="small"))
    assert longer.failed_checks("tax") == {"equal_reply_lengths"}


def test_a_baseline_must_cover_the_cases_and_be_writable(battery, sim):
    arms = two_arms(sim("--ttft-ms", 1), sim("--ttft-ms", 1))
    assert battery(arms + tax(cases="small", baseline="b.json", record=True)).code == 0
    uncovered = battery(arms + tax(cases="stream", stream_tokens=8, baseline="b.json"))
    assert uncovered.failed_checks("tax") == {"baseline_gate"}
    assert battery(arms + tax(baseline="b.json/inside.json", record=True)).code == 2


@pytest.mark.timed
def test_several_gateways_are_told_apart_in_every_case(battery, sim):
    raw = sim("--ttft-ms=0", "--tpot-ms=0")
    slow = entry("arm", "slow", url=sim("--ttft-ms=20", "--tpot-ms=0"))
    cases = ["small", "chat-128k", "tools-128k", "tool-call"]
    rung = tax(arms=["raw", "*"], cases=cases, count=24, concurrency=2, throughput_s=0.1)
    run = battery(two_arms(raw) + slow + rung)
    assert (run.statuses["tax"], run.verify().returncode) == ("PASS", 0), run

    def value(name, arm, case="small"):
        return run.metric("tax", name, arm=arm, case=case)["value"]

    for case in cases:
        assert value("added_latency", "slow", case) > value("added_latency", "gateway", case)
    assert value("added_latency_p90", "slow") == pytest.approx(20, abs=10)
    assert 20 < value("throughput", "slow") <= 100 < value("throughput", "gateway")
    assert (
        0 < value("cpu_per_request", "gateway") < value("cpu_per_request", "gateway", "tools-128k")
    )
    assert 1 < value("peak_memory", "gateway") < 1000
    assert run.metric("tax", "cpu_per_request", arm="slow") is None


@pytest.mark.timed
def test_a_gateway_that_slows_with_use_is_found(battery, serve):
    served = iter(range(100))
    aging = serve(engine(ttft=lambda body: next(served) / 1000))
    run = battery(two_arms(serve(engine()).url, aging.url) + tax(cases="small", count=40))
    assert run.metric("tax", "latency_drift")["value"] == pytest.approx(30, abs=8)
    assert "slows with use" in run.notes("tax")


def test_a_gateway_that_does_less_work_fails(battery, serve):
    honest = engine()

    def trim(exchange):
        if exchange.raw:
            exchange.raw = json.dumps(exchange.body | {"messages": exchange.body["messages"][:9]})
        honest(exchange)

    run = battery(
        two_arms(serve(honest).url, serve(trim).url) + tax(cases=["chat-128k", "tool-call"])
    )
    assert run.failed_checks("tax") == {"chat-128k/same_work", "tool-call/same_work"}


def test_every_request_under_load_is_stored_and_the_client_is_watched(battery, serve):
    raw, gateway = serve(engine()), serve(engine())
    rung = tax(cases="small", warmup=0, concurrency=3, throughput_s=0.07)
    run = battery(two_arms(raw.url, gateway.url) + rung)
    slices = [s for s in run.lines("tax/evidence/small/throughput.jsonl") if s["leg"] == "gateway"]
    requests = run.lines("tax/evidence/small/load-gateway.jsonl")
    assert len(requests) == len(gateway.chats()) - 8 == sum(s["sent"] for s in slices) >= 21
    assert len({chat["messages"][0]["content"] for chat in gateway.chats()}) == len(requests) + 8
    assert all(s["client"]["threads"][0]["cpu_ns"] > 0 for s in slices)
    assert max(s["client"]["peak_concurrency"] for s in slices) <= 3
    assert run.metric("tax", "throughput")["n"] == 7


def test_a_gateway_that_fails_under_load_fails(battery, serve):
    honest, served = engine(), iter(range(10**6))
    tiring = serve(lambda x: x.reply({}, 503) if x.raw and next(served) >= 8 else honest(x))
    rung = tax(cases="small", warmup=0, concurrency=2, throughput_s=0.1)
    run = battery(two_arms(serve(honest).url, tiring.url) + rung)
    assert run.failed_checks("tax") == {"small/served_under_load"}


def thinker(thought_tokens, tool=False):
    """An engine whose model reasons for so many tokens before it answers."""

    def behave(exchange):
        if not exchange.raw:
            return engine()(exchange)
        limit = exchange.body["max_tokens"]
        parts = [("reasoning" if i < thought_tokens else "content", " word") for i in range(limit)]
        ending = {"model": "m", "usage": {"prompt_tokens": 9, "completion_tokens": limit}}
        if exchange.body["stream"]:
            pieces = [piece for key, text in parts for piece in (delta(**{key: text}), 0.001)]
            return exchange.stream([*pieces, delta("length"), event(ending), DONE])
        message = {key: "".join(t for k, t in parts if k == key) or None for key, _ in parts}
        if tool and limit > thought_tokens:
            message["tool_calls"] = [{"id": "a", "function": {"name": "bash", "arguments": "{}"}}]
        return exchange.reply(
            ending | {"choices": [{"message": message, "finish_reason": "length"}]}
        )

    return behave


@pytest.mark.parametrize("thought_tokens", [16, 1000])
def test_a_model_that_thinks_gets_a_tax_through_a_gateway_that_drops_reasoning(
    battery, serve, thought_tokens
):
    arms = two_arms(serve(thinker(thought_tokens)).url, mock_gateway("drops-reasoning"))
    run = battery(arms + tax(concurrency=2, throughput_s=0.3))
    assert (run.status, run.verify().returncode) == ("COMPLETE", 0), run
    assert [run.metric("tax", "added_latency", case=c)["n"] for c in ("small", "stream")] == [8, 8]
    assert run.metric("tax", "throughput", case="small")["value"] > 0
    assert (run.metric("tax", "added_ttft"), run.metric("tax", "decode_tps_tax")) == (None, None)
    assert "drops the model's reasoning" in run.notes("tax")


def test_reasoning_that_is_passed_on_as_the_answer_is_not_dropped(battery, serve):
    run = battery(
        two_arms(serve(thinker(16)).url, mock_gateway("reasons-aloud")) + tax(cases="stream")
    )
    assert (run.metric("tax", "added_ttft")["n"], "drops" in run.notes("tax")) == (8, False)


def test_a_gateway_that_drops_answers_is_not_taken_for_one_that_drops_reasoning(battery, serve):
    run = battery(two_arms(serve(thinker(0)).url, mock_gateway("drops-answers")) + tax())
    assert "both_legs_measured" in run.failed_checks("tax")
    assert run.metric("tax", "added_latency") is None


def test_replies_without_text_are_timed_if_the_raw_arms_have_none_either(battery, serve):
    def saying(text):
        def behave(exchange):
            if not exchange.raw:
                return engine()(exchange)
            ending = event({"usage": {"prompt_tokens": 9, "completion_tokens": 8}})
            return exchange.stream([*[delta(content=text)] * 8, delta("length"), ending, DONE])

        return serve(behave).url

    rung = tax(cases="stream", stream_tokens=8)
    assert battery(two_arms(saying(""), saying("")) + rung).metric("tax", "added_ttft")["n"] == 8
    blanked = battery(two_arms(saying(" w"), saying("")) + rung)
    assert blanked.failed_checks("tax") == {"both_legs_measured"}


def test_a_gateway_that_fails_does_not_end_the_case_for_a_sound_one(battery, serve):
    broken = serve(lambda exchange: exchange.reply({"error": "down"}, 500))
    arms = two_arms(serve(engine()).url) + entry("arm", "broken", url=broken.url, fronts="raw")
    run = battery(arms + tax(arms=["raw", "broken", "gateway"], count=30, cases="small"))
    assert run.metric("tax", "added_latency", arm="gateway")["n"] == 30
    assert (run.statuses["tax"], len(broken.chats())) == ("FAIL", 8)


def test_a_call_that_reasoning_cuts_off_names_the_limit_to_raise(battery, serve):
    server = serve(thinker(200, tool=True))
    cut = battery(two_arms(server.url) + tax(cases="tool-call"))
    assert cut.failed_checks("tax") == {"tool-call/same_work"}
    assert "truncated at 96 tokens, before any call: raise call_tokens" in cut.stdout
    assert battery(two_arms(server.url) + tax(cases="tool-call", call_tokens=1024)).code == 0
    assert all(chat["tools"][0]["function"]["strict"] is True for chat in server.chats())


@pytest.mark.parametrize(("new_results", "known"), [("all", 0), ("last", 59)])
def test_a_gateway_has_seen_only_the_results_that_are_not_new(
    run, sim, program, new_results, known
):
    raw = sim("--ttft-ms=0", "--tpot-ms=0")
    gateway = program("gateway", "--upstream", raw)
    flags = ("--cases=tools-128k", "--count=8", "--warmup=0", f"--new-results={new_results}")
    done = run(
        "rung",
        "tax",
        f"--url={raw}",
        f"--url={gateway}",
        *flags,
        "--concurrency=2",
        "--throughput-s=0.1",
    )
    assert done.code in (0, 1), done
    page = fetch(gateway + "/metrics").data.decode()
    results = int(re.search(r"proxy_admit.*ALLOW.* (\d+)", page)[1])
    assert results > 8 * 60
    found = int(re.search(r"\nfak_gateway_known_results_total (\d+)", page)[1])
    assert found == pytest.approx(known * (results // 60 - 1), rel=0.02)  # two may share a place
