"""The tax's checks and arithmetic, on stored evidence with one thing changed."""

import copy
import itertools
import json
import math
import random

import pytest
from quick_host import fails, stored

LOADED = "tax-cases"  # the case tool-call, with throughput
SETUP, BASELINE = "evidence/setup.json", "evidence/baseline.json"
SMALL, CALLS = "evidence/small/samples.jsonl", "evidence/tool-call/samples.jsonl"
SLICES, LOAD = "evidence/tool-call/throughput.jsonl", "evidence/tool-call/load-gateway.jsonl"
MS = 1_000_000


def gateways_replies(evidence, file=SMALL):
    return [r["reply"] for r in evidence[file] if r["leg"] == "gateway" and r["round"] >= 0]


@fails("tax", "arms_differ")
def test_one_endpoint_twice(evidence):
    evidence[SETUP]["gateway"]["endpoint"] = evidence[SETUP]["raw"]["endpoint"]


@fails("tax", "one_model")
def test_another_model_behind_a_gateway_that_fronts_no_arm(evidence):
    evidence[SETUP]["gateway"].update(model="other", fronts=None)


@fails("tax", "both_legs_measured")
def test_a_refused_request(evidence):
    gateways_replies(evidence)[0].update(outcome="refused", status=503)


@fails("tax", "equal_reply_lengths")
def test_a_shorter_reply(evidence):
    gateways_replies(evidence)[0]["completion_tokens"] = 2


@fails("tax", "no_prompt_shared")
def test_a_repeated_prompt(evidence):
    evidence[SMALL][0]["prompt"] = evidence[SMALL][1]["prompt"]


@fails("tax", "baseline_gate")
def test_a_baseline_that_was_far_better(evidence):
    cases = {"small": 4, "stream": 32}
    better = {"added_latency": -50, "ci95": [-51, -49]}
    evidence[BASELINE] = {"format": 1, "model": "demo-model", "evidence": "simulated"}
    evidence[BASELINE]["cases"] = {name: better | {"tokens": n} for name, n in cases.items()}


@fails(LOADED, "tool-call/same_work")
def test_a_lost_tool_call(evidence):
    for reply in gateways_replies(evidence, CALLS):
        del reply["calls"]


@fails(LOADED, "tool-call/served_under_load")
def test_failures_in_the_totals_of_an_earlier_release(evidence):
    evidence[SLICES][0]["failed"] = 50


def loaded(busy_slices=0):
    """In slice N, each leg answers N + 1 requests, and the last of them ends after 500 ms."""
    evidence = stored(LOADED)
    reply = gateways_replies(evidence, CALLS)[0] | {"end_ns": 100 * MS}
    times = {"due_ns": 400 * MS, "sent_ns": 400 * MS, "first_choice_ns": 0, "last_choice_ns": 0}
    idle = {"wall_ns": 500 * MS, "beats": 50, "late_beats": 0, "total_lag_ns": 0, "worst_lag_ns": 0}
    evidence[SLICES] = []
    for leg in ("gateway", "raw"):
        records = evidence[LOAD.replace("gateway", leg)] = []
        for n in range(7):
            thread = idle | {"cpu_ns": 490 * MS if leg == "raw" and n < busy_slices else MS}
            evidence[SLICES].append({"leg": leg, "sent": n + 1, "client": {"threads": [thread]}})
            records += [times | {"slice": n, "reply": dict(reply)} for _ in range(n + 1)]
    return evidence


def test_throughput_follows_from_each_request():
    evidence = loaded()
    verdict = evidence.verify()
    assert (verdict.failed, verdict.metric("throughput")["value"]) == (set(), 8)
    evidence[LOAD][6]["reply"]["outcome"] = "timeout"  # one of the median slice's four
    verdict = evidence.verify()
    assert verdict.metric("throughput")["value"] == 6
    assert verdict.failed == {"tool-call/served_under_load"}


@pytest.mark.parametrize(("busy_slices", "quotable"), [(3, True), (4, False)])
def test_a_throughput_that_the_client_set_is_not_quotable(busy_slices, quotable):
    verdict = loaded(busy_slices).verify()
    assert verdict.metric("raw_throughput").get("quotable", True) == quotable
    assert verdict.metric("throughput").get("quotable", True)
    assert ("client-bound in 4 of 7 slices" in verdict.notes) != quotable


REQUIRED = {
    SETUP: "raw gateway raw.endpoint gateway.endpoint gateway.model",
    CALLS: "0.round 0.leg 0.prompt 0.reply 0.reply.outcome 0.reply.status 0.reply.end_ns "
    "0.reply.text_bytes 0.reply.completion_tokens 0.reply.simulated 0.reply.retries",
    "evidence/tool-call/strain.json": "cpu_ns late_beats",
    "evidence/tool-call/footprint.json": "gateway.end.cpu_ns",
    SLICES: "0.leg 0.sent 0.client 0.client.threads.0.cpu_ns",
    LOAD: "0.slice 0.sent_ns",
}


@pytest.mark.parametrize(
    ("file", "path"), [(file, path) for file, paths in REQUIRED.items() for path in paths.split()]
)
def test_a_missing_key_is_an_error_that_names_it(file, path):
    evidence = loaded()
    *steps, key = path.split(".")
    place = evidence[file]
    for step in steps:
        place = place[int(step) if step.isdigit() else step]
    del place[key]
    error = evidence.verify().error
    assert (error.startswith(file), error.endswith(f'{key}" is missing')) == (True, True), error


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        (lambda e: e[CALLS].pop(12), '"round" is not the leg\'s next'),
        (lambda e: e[CALLS][0].update(leg="other"), '"leg" names no leg'),
        (lambda e: e[LOAD].pop(), '"sent" is not the number of lines'),
        (lambda e: e[LOAD][0].update(slice=7), '"slice" is out of range'),
        (lambda e: e[SLICES].append(e[SLICES][0]), "has over 7 slices"),
        (lambda e: e[SLICES].insert(0, {"leg": "raw", "succeeded": 1}), '"failed" is missing'),
        (lambda e: e.options.update(baseline="b.json"), "baseline.json: it is missing"),
    ],
)
def test_damaged_evidence_is_an_error_that_says_where(edit, error):
    evidence = loaded()
    edit(evidence)
    assert error in evidence.verify().error


@pytest.mark.parametrize("lost", [["strain.json", "footprint.json"], ["samples.jsonl"]])
def test_a_case_that_was_cut_short_costs_the_others_no_figure(lost):
    evidence = stored("tax")
    whole = evidence.verify().metric("added_latency", case="small")
    for name in lost:
        del evidence[f"evidence/stream/{name}"]
    assert lost[0] in evidence.verify().error
    evidence.seal["units"].remove("stream")
    assert evidence.verify().metric("added_latency", case="small") == whole


def with_rounds(added_ms, count=40):
    """A case `small` whose raw arm takes 100 ms, and whose gateway adds `added_ms(round)`."""
    evidence = stored("tax")
    evidence.options |= {"count": count, "cases": ["small"]}
    templates = {line["leg"]: line for line in evidence[SMALL]}
    evidence[SMALL] = []
    for round, leg in itertools.product(range(count), templates):
        line = copy.deepcopy(templates[leg]) | {"round": round, "prompt": f"{round}{leg}"}
        ms = 100 + random.Random(f"{round}{leg}").random() / 10
        line["reply"]["end_ns"] = int((ms + (added_ms(round) if leg == "gateway" else 0)) * MS)
        evidence[SMALL].append(line)
    return evidence


def gated(then, now, count=40, edit=lambda case: None):
    baseline = json.loads(with_rounds(then, count).verify().findings)["gate"]["best"]
    edit(baseline["cases"]["small"])
    evidence = with_rounds(now, count)
    evidence[BASELINE], evidence.options["baseline"] = baseline, "baseline.json"
    return evidence.verify()


@pytest.mark.parametrize(("count", "one_in"), [(20, 4), (40, 4), (200, 20)])
def test_the_gate_sees_a_gateway_that_stalls_some_requests(count, one_in):
    def stalling(round):
        return 1 + 500 * (round % one_in == 0)

    verdict = gated(lambda _: 1, stalling, count)
    assert verdict.failed == {"baseline_gate"}
    assert f"{count // one_in} of {count} pairs added over" in verdict.detail("baseline_gate")
    assert gated(stalling, stalling, count).failed == set()


def test_one_stall_is_no_worse_tail():
    assert gated(lambda _: 1, lambda round: 1 + 500 * (round == 7)).failed == set()


def test_a_released_baseline_has_no_tail_and_gains_one():
    verdict = gated(lambda _: 1, lambda _: 1, edit=lambda case: case.pop("tail"))
    assert (verdict.failed, "the baseline has no tail" in verdict.notes) == (set(), True)
    assert json.loads(verdict.findings)["gate"]["best"]["cases"]["small"]["tail"]["pairs"] == 40


@pytest.mark.parametrize(
    ("saved_ms", "failed"), [(97, {"small/not_faster_than_engine"}), (5, set())]
)
def test_a_gateway_can_not_be_much_faster_than_its_engine(saved_ms, failed):
    assert with_rounds(lambda _: -saved_ms).verify().failed == failed


def test_a_tax_that_wanders_gets_no_interval_and_still_a_verdict():
    def wandering(round):
        return 30 + 20 * math.sin(round / 8)

    verdict = gated(lambda _: 1, wandering)
    added = verdict.metric("added_latency")
    assert ("ci95" in added, added["needs_longer"] > 1) == (False, True)
    assert ("times as high" in verdict.notes, verdict.failed) == (True, {"baseline_gate"})


@fails("tax", "stream/not_faster_than_engine")
def test_a_first_token_before_the_engines(evidence):
    for reply in gateways_replies(evidence, SMALL.replace("small", "stream")):
        reply["first_token_ns"] = 1000
