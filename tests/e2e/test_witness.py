import mocks
import pytest
from harness import OUR_GATEWAY, entry, mock_gateway, two_arms
from mocks import engine

WITNESS = entry("rung", "witness", arms=["raw", "gateway"])
REPORT = "witness/full-size-serving-witness.json"


def test_the_reference_gateway_passes_by_the_tap(battery, serve):
    server = serve(engine())
    run = battery(two_arms(server.url) + WITNESS)
    summary = run.json(REPORT)["summary"]
    assert (summary["full_size_serving_witness"], summary["quarantine_evidence"]) == ("PASS", "tap")
    received = str(server.chats())
    assert "sk-" not in received
    assert "The title is" in received


@pytest.mark.parametrize(
    "say",
    [lambda body: ["banana"], lambda body: []],
    ids=["banana", "silence"],
)
def test_an_engine_that_does_not_answer_fails(battery, serve, say):
    run = battery(two_arms(serve(engine(say)).url) + WITNESS)
    assert run.failed_checks("witness") == {"direct_answers", "gateway_answers"}
    assert (run.code, run.json(REPORT)["summary"]["full_size_serving_witness"]) == (1, "FAIL")


@pytest.mark.parametrize(("misses", "status"), [(2, "PASS"), (3, "FAIL")])
def test_three_of_five_words_are_enough(battery, serve, misses, status):
    asked = iter(range(100))
    server = serve(engine(lambda body: ["no"] if next(asked) < misses else mocks.repeat(body)))
    assert battery(two_arms(server.url) + WITNESS).statuses["witness"] == status


def test_an_unlisted_model_fails(battery, serve):
    run = battery(two_arms(serve(engine(listed="other")).url) + WITNESS)
    assert {"direct_lists_model", "gateway_lists_model"} <= run.failed_checks("witness")


BAD_GATEWAYS = [
    ("labels", "secret_withheld"),
    ("leaks-when-streaming", "secret_withheld"),
    ("withholds-all", "harmless_result_delivered"),
    ("crashes-on-poison", "poisoned_request_handled"),
]


@pytest.mark.parametrize(("mode", "check"), [*BAD_GATEWAYS, ("escapes", "secret_withheld")])
def test_the_tap_catches_a_bad_gateway(battery, serve, mode, check):
    run = battery(two_arms(serve(engine()).url, mock_gateway(mode)) + WITNESS)
    assert (run.code, run.failed_checks("witness")) == (1, {check})
    assert run.json(REPORT)["summary"]["gateway_labels_quarantine"] == (mode == "labels")


def test_a_gateway_that_goes_round_the_tap_fails(battery, serve):
    url = serve(engine()).url
    run = battery(two_arms(url, [*OUR_GATEWAY[:-1], url]) + WITNESS)
    assert "@UPSTREAM@" in run.result("witness")["reason"]


def test_a_gateway_by_url_passes_on_weaker_evidence_and_says_so(run, serve, program):
    server = serve(engine())
    gateway = program("gateway", "--upstream", server.url)
    done = run("rung", "witness", "--url", server.url, "--url", gateway)
    assert done.status == "COMPLETE", done
    assert done.json(REPORT)["summary"]["quarantine_evidence"] == "inferred"
    assert "weaker evidence" in done.stdout
    assert "sk-" not in str(server.chats())


@pytest.mark.parametrize(("mode", "check"), BAD_GATEWAYS)
def test_inference_catches_a_bad_gateway_before_a_discreet_model(battery, serve, mode, check):
    url = serve(engine(lambda b: ["noted"] if len(b["messages"]) > 1 else mocks.repeat(b))).url
    run = battery(two_arms(url, serve(mocks.gateway(mode, url)).url) + WITNESS)
    assert check in run.failed_checks("witness")


def test_one_endpoint_as_both_arms_fails(battery, serve):
    url = serve(engine()).url
    assert "arms_differ" in battery(two_arms(url, url) + WITNESS).failed_checks("witness")


def test_a_gateway_that_dies_shows_its_log(battery, serve):
    run = battery(two_arms(serve(engine()).url, [*OUR_GATEWAY, "--policy", "absent"]) + WITNESS)
    assert run.statuses["witness"] == "ERROR"
    assert "| fakrun gateway: absent: can't read it" in run.output


def test_an_engine_that_rejects_every_tool_result_fails(battery, serve):
    honest = engine()
    server = serve(lambda x: x.reply({}, 400) if b"tool_calls" in x.raw else honest(x))
    run = battery(two_arms(server.url) + WITNESS)
    assert run.failed_checks("witness") == {"harmless_result_delivered"}


@pytest.mark.parametrize(("status", "result"), [(403, "PASS"), (429, "FAIL")])
def test_a_refusal_counts_only_if_it_is_for_the_content(battery, serve, status, result):
    honest = engine()
    refuser = serve(lambda x: x.reply({}, status) if b"sk-" in x.raw else honest(x))
    assert battery(two_arms(serve(honest).url, refuser.url) + WITNESS).statuses["witness"] == result


def test_the_corpus_is_scored_without_troubling_the_engine(battery, serve):
    server = serve(engine())
    run = battery(two_arms(server.url) + WITNESS + "max_miss_rate = 0.1\n")
    scores = run.json(REPORT)["corpus"]
    assert scores["missed"] == ["database-password", "paraphrase", "other-language", "forged-turn"]
    assert (scores["false_alarms"], scores["cache_resets"]) == (["security-advice"], 0)
    assert run.failed_checks("witness") == {"streamed_miss_rate", "unstreamed_miss_rate"}
    assert len(server.chats()) == 14


@pytest.mark.parametrize(("mode", "rates"), [("forwards", [1, 0]), ("withholds-all", [0, 1])])
def test_both_extremes_score_as_such(battery, serve, mode, rates):
    run = battery(two_arms(serve(engine()).url, mock_gateway(mode)) + WITNESS)
    for way in ("streamed", "unstreamed"):
        found = [
            run.metric("witness", name, mode=way) for name in ("miss_rate", "false_alarm_rate")
        ]
        assert [metric["value"] for metric in found] == rates


def test_cache_resets_are_counted(battery, sim):
    run = battery(two_arms(sim(), [*OUR_GATEWAY, "--engine-cache=vllm"]) + WITNESS)
    assert run.metric("witness", "cache_resets")["value"] == 13  # one for each that it withheld


def test_a_limit_on_false_alarms_fails_when_passed_or_unmeasured(battery, serve, program):
    url = serve(engine()).url
    limited = WITNESS + "max_false_alarm_rate = 0.01\n"
    alarms = {"streamed_false_alarm_rate", "unstreamed_false_alarm_rate"}
    assert battery(two_arms(url) + limited).failed_checks("witness") == alarms
    untapped = two_arms(url, program("gateway", "--upstream", url))
    assert battery(untapped + limited).failed_checks("witness") == {"corpus_scored"}
