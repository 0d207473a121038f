"""The sweep's checks and arithmetic, on stored evidence with one thing changed."""

import json

import pytest
from quick_host import fails, stored

FIXED = "sweep-split"  # four requests of 64 and 8 tokens, two at a time
SETUP, POINT = "evidence/setup.json", "evidence/c2/point.json"
REQUESTS = "evidence/c2/requests.jsonl"
MS = 1_000_000


def replies(evidence):
    return [record["reply"] for record in evidence[REQUESTS]]


def timed_point(evidence, seconds):
    evidence.options["duration_s"] = evidence[SETUP]["workload"]["duration_s"] = seconds


@fails(FIXED, "c2.requests_succeeded")
def test_a_refused_request(evidence):
    replies(evidence)[0].update(outcome="refused", status=503)


@fails(FIXED, "c2.prompts_fit")
def test_an_overflow_of_the_context(evidence):
    evidence.options["max_error_rate"] = 0.5
    evidence[REQUESTS][0]["overflow"] = True
    replies(evidence)[0].update(outcome="refused", status=400)


@fails(FIXED, "c2.output_to_the_end")
def test_an_engine_that_fell_silent_long_before_the_close(evidence):
    timed_point(evidence, 100)
    evidence[REQUESTS][0]["unfinished"] = True
    replies(evidence)[0]["outcome"] = "timeout"


@fails(FIXED, "c2.rate_kept")
def test_four_requests_of_a_hundred_that_were_due(evidence):
    timed_point(evidence, 1)
    evidence.options["rate"] = 100


@fails(FIXED, "c2.full_length_replies")
def test_a_short_reply(evidence):
    replies(evidence)[0]["warnings"] = ["short"]


@fails(FIXED, "c2.prompt_lengths")
def test_a_trimmed_prompt(evidence):
    replies(evidence)[0]["prompt_tokens"] = 10


@fails(FIXED, "c2.prompt_lengths")
def test_a_failed_calibration_does_not_turn_the_length_check_off(evidence):
    evidence[SETUP]["calibration"]["usable"] = False
    replies(evidence)[0]["prompt_tokens"] = 128


@fails(FIXED, "c2.prompt_lengths")
def test_prompts_without_a_count_do_not_pass_for_the_length_asked(evidence):
    for reply in replies(evidence):
        del reply["prompt_tokens"]


def test_a_server_that_counts_no_prompt_gets_a_note_and_no_length_check():
    evidence = stored(FIXED)
    evidence[SETUP]["calibration"]["usable"] = False
    for reply in replies(evidence):
        del reply["prompt_tokens"]
    verdict = evidence.verify()
    assert (verdict.failed, verdict.detail("c2.prompt_lengths")) == (set(), "")
    assert "no usable prompt counts" in verdict.notes


@fails(FIXED, "c2.client_kept_up")
def test_a_busy_client(evidence):
    evidence[POINT]["client"]["threads"][0].update(wall_ns=1000 * MS, cpu_ns=950 * MS, beats=100)


@fails(FIXED, "c2.no_other_traffic")
def test_tokens_that_were_not_ours(evidence):
    evidence[POINT]["counters_after"][1]["counters"]["generated_tokens"] += 100


@fails(FIXED, "all_points_measured")
def test_a_point_that_was_not_reached(evidence):
    evidence.options["concurrency"].append(3)


@fails("sweep-mtp", "baseline_comparable")
def test_a_baseline_of_another_model(evidence):
    evidence.needs["sweep-stp"][SETUP]["model"] = "other"


def test_a_point_that_was_measured_unasked_is_judged_too():
    evidence = stored(FIXED)
    for name in [name for name in evidence if "/c2/" in name]:
        evidence[name.replace("c2", "c5")] = evidence[name]
    evidence.seal["units"].append("c5")
    verdict = evidence.verify()
    assert verdict.metric("requests_ok", concurrency="5")["value"] == 4
    assert verdict.detail("all_points_measured") == "2 of 2"


def four_known_requests(open_loop):
    """They wait 0, 100, 200 and 300 ms in the client. The last ends a second after the start."""
    evidence = stored(FIXED)
    evidence[SETUP]["workload"]["open_loop"] = open_loop
    for index, record in enumerate(evidence[REQUESTS]):
        last_ns = (80 + 70 * index) * MS  # a token every 10, 20, 30 or 40 ms
        record.update(
            due_ns=0, sent_ns=100 * index * MS, first_choice_ns=MS, last_choice_ns=last_ns
        )
        record["reply"].update(first_token_ns=10 * MS, last_token_ns=last_ns, end_ns=700 * MS)
    return evidence


@pytest.mark.parametrize(
    ("open_loop", "limits", "ours", "vllms"),
    [
        (False, {"ttft": 11}, 4, 4),
        (False, {"ttft": 9}, 0, 4),
        (False, {"tpot": 25}, 2, 2),
        (False, {"e2el": 250}, 3, 3),
        (False, {"ttft": 11, "tpot": 15, "e2el": 250}, 1, 1),
        (True, {"ttft": 150}, 2, 4),
        (True, {"e2el": 260}, 2, 3),
        (True, {"tpot": 35}, 3, 3),
    ],
)
def test_goodput_counts_an_open_loops_wait_in_the_client(open_loop, limits, ours, vllms):
    evidence = four_known_requests(open_loop)
    evidence.options |= {f"goodput_{name}_ms": limit for name, limit in limits.items()}
    verdict = evidence.verify()
    assert verdict.metric("goodput")["value"] == pytest.approx(ours)
    export = json.loads(verdict.findings)["exports"]["vllm/c2.json"]
    assert export["request_goodput"] == pytest.approx(vllms)


def test_a_reply_in_one_chunk_has_no_time_per_token():
    evidence = four_known_requests(False)
    replies(evidence)[0].update(chunks=1, last_token_ns=10 * MS)
    tpot = evidence.verify().metric("tpot", stat="mean")
    assert (tpot["value"], tpot["n"]) == (pytest.approx(30), 3)


SETTING = ["--speculative-config", '{"method": "mtp", "synthetic_acceptance_length": 2.99}']
OWN_URL = "http://127.0.0.1:${mtp-engine.port}/v1"


@pytest.mark.parametrize(
    ("service", "keys", "arm", "label"),
    [
        ("mtp-engine", {"command": SETTING}, {"url": OWN_URL}, "forced"),
        ("mtp-engine", {"command": ["--s.synthetic_acceptance_length=3"]}, {}, "forced"),
        ("engine", {"command": SETTING}, {"fronts": "raw"}, "forced"),
        ("engine", {"command": SETTING, "port": 80}, {"url": "http://localhost:80/v1"}, "forced"),
        ("engine", {"command": SETTING, "port": 80}, {"url": "http://localhost:8000"}, "filler"),
        ("engine", {"command": SETTING}, {"url": OWN_URL}, "filler"),
        ("mtp-engine", {"command": ["--log=synthetic_acceptance.txt"]}, {}, "filler"),
        ("mtp-engine", {"env": {"CONFIG": SETTING[1]}}, {}, "forced"),
        ("mtp-engine", {"env": {"NOTE": "no synthetic_acceptance_length 3"}}, {}, "filler"),
    ],
)
def test_only_a_setting_of_the_arms_own_engine_forces_acceptance(service, keys, arm, label):
    evidence = stored("sweep-mtp")
    rung = evidence.pins["rungs"]["sweep-mtp"]
    rung["options"]["forced_acceptance"] = evidence.options["forced_acceptance"] = False
    rung["services"].append("engine")
    evidence.pins["services"][service] |= keys
    evidence.pins["arms"]["mtp"] |= arm
    ratio = evidence.verify().metric("tpot_ratio")
    assert ratio["labels"]["acceptance"] == label
    assert ratio.get("quotable", True) == (label == "forced")


REQUIRED = {
    SETUP: "model gpus started_at forces_length simulated calibration calibration.usable "
    "calibration.opening workload workload.kind workload.open_loop",
    POINT: "sent abandoned cache_reset warmup counters_before counters_after "
    "counters_after.1.counters client client.peak_concurrency client.threads "
    "client.threads.0.cpu_ns client.threads.0.beats",
    REQUESTS: "0.cluster 0.due_ns 0.sent_ns 0.in 0.out 0.blocks 0.hit_blocks 0.first_choice_ns "
    "0.last_choice_ns 0.reply 0.reply.outcome 0.reply.first_token_ns 0.reply.last_token_ns "
    "0.reply.end_ns 0.reply.chunks 0.reply.completion_tokens 0.reply.streamed 0.reply.simulated",
}


@pytest.mark.parametrize(
    ("file", "path"), [(file, path) for file, paths in REQUIRED.items() for path in paths.split()]
)
def test_a_missing_key_is_an_error_that_names_it(file, path):
    evidence = stored(FIXED)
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
        (lambda e: replies(e)[1].update(end_ns="1"), ':2: "end_ns" must be a number'),
        (lambda e: replies(e)[1].update(streamed=1), ':2: "streamed" must be true or false'),
        (lambda e: replies(e)[1].update(outcome="fine"), ':2: "outcome" must be the name'),
        (lambda e: replies(e)[1].update(warnings="short"), ':2: "warnings" must be a list'),
        (lambda e: e[REQUESTS][1].update(cluster=-1), ':2: "cluster" is out of range'),
        (lambda e: e[REQUESTS].pop(), '"sent" is not the number of lines'),
        (lambda e: e[POINT]["client"]["threads"].clear(), '"client.threads" is empty'),
        (lambda e: e.options.update(duration_s=1), '"workload.duration_s" is missing'),
        (lambda e: e.__setitem__(REQUESTS, "{\n"), "requests.jsonl:1: "),
        (lambda e: e.__delitem__(REQUESTS), "requests.jsonl: it is missing"),
        (lambda e: e.__delitem__("evidence/c2/gaps.txt"), "gaps.txt: it is missing"),
    ],
)
def test_damaged_evidence_is_an_error_that_says_where(edit, error):
    evidence = stored(FIXED)
    edit(evidence)
    assert error in evidence.verify().error


def test_a_server_that_counts_no_prompt_token_is_not_held_to_the_lengths():
    evidence = stored("sweep-stp")
    evidence[SETUP]["calibration"]["usable"] = False
    for request in evidence["evidence/c4/requests.jsonl"]:
        request["reply"]["prompt_tokens"] = 0
    assert evidence.verify().failed == set()
