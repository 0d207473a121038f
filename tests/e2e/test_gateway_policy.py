"""The gateway's policy beyond names: taint, admit_and_log, and keys that it does not enforce."""

import json
import subprocess

import pytest
from harness import FAKRUN, environment, fakrun, named
from mocks import DONE, delta, event, events, fetch

CHAT = "/v1/chat/completions"
ANY_TOOL = {"allow_prefix": list("abcdefghijklmnopqrstuvwxyz")}
TRACKED = ANY_TOOL | {"sources": {"read_notes": "trusted_local"}}
NAMES = {"allow": ["fetch_url", "post_reply", "notify_staff"], "allow_prefix": ["read_"]}
NAMES |= {"deny": {"erase": "POLICY_BLOCK"}}
FLOWS = NAMES | {"sources": {"fetch_url": "untrusted", "read_notes": "trusted_local"}}
FLOWS |= {"safe_sinks": ["notify_staff"], "authorize": [{"tool": "post_reply", "sink": "EGRESS"}]}
ADMIT_AND_LOG = NAMES | {"posture": "admit_and_log"}
OTHER_KEYS = {"rate_limit": {"max_cost": 9}, "egress": {"deny_hosts": ["a.example"]}}
OTHER_KEYS |= {"secret_posture": "fail_closed", "secret_patterns": ["a+"], "lint_writes": True}
ALLOWED, TAINTED = "ALLOW", "TRUST_VIOLATION"


def call(name, arguments=None, id="c"):
    function = {"name": name, "arguments": json.dumps(arguments or {})}
    return {"id": id, "type": "function", "function": function}


def asked(*calls):
    return {"role": "assistant", "tool_calls": list(calls)}


def result(content="fine", **keys):
    return {"role": "tool", "tool_call_id": "c", "content": content} | keys


def after(*tools):
    return [message for tool in tools for message in (asked(call(tool)), result())]


def propose(exchange):
    """An engine that proposes whatever the request's `propose` lists."""
    message = asked(*exchange.body["propose"])
    exchange.reply({"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]})


class Gateway:
    def __init__(self, url):
        self.url = url

    def reply(self, history, *calls):
        calls = [call(c) if isinstance(c, str) else c for c in calls]
        messages = [*history, {"role": "user", "content": "Go on."}]
        return json.loads(fetch(self.url + CHAT, {"messages": messages, "propose": calls}).data)

    def outcomes(self, history, *calls):
        reply = self.reply(history, *calls)
        judged = reply["fak"]["adjudications"]
        kept = reply["choices"][0]["message"].get("tool_calls", [])
        assert [c["function"]["name"] for c in kept] == [a["tool"] for a in judged if a["admitted"]]
        return [a["verdict"].get("reason", a["verdict"]["kind"]) for a in judged]

    def is_tainted(self, history):
        return {ALLOWED: False, TAINTED: True}[self.outcomes(history, "send_mail")[0]]


@pytest.fixture
def policy_file(tmp_path):
    def write(policy):
        (tmp_path / "p.json").write_text(json.dumps(policy))
        return tmp_path / "p.json"

    return write


@pytest.fixture
def gateway(serve, program, policy_file):
    def start(policy, *flags, engine=propose):
        flags += ("--upstream", serve(engine).url, "--policy", policy_file(policy))
        return Gateway(program("gateway", *flags))

    return start


def start_flags(path, *flags):
    return [
        "gateway",
        "--listen=127.0.0.1:0",
        "--upstream=http://127.0.0.1:1",
        "--policy",
        path,
        *flags,
    ]


@pytest.mark.parametrize(
    ("sample", "flags", "list_rooms"),
    [
        ("flows", [], "DEFAULT_DENY"),
        ("admit-and-log", [], ALLOWED),
        ("other-keys", ["--allow-unenforced"], "DEFAULT_DENY"),
    ],
)
def test_each_reference_sample_judges_the_start_of_a_chat(gateway, sample, flags, list_rooms):
    path = named("FAKRUN_REFERENCE_DATA") / f"samples/policy-{sample}.json"
    tools = ["fetch_page", "read_notes", "drop_table", "wipe_disk", "list_rooms"]
    expected = [ALLOWED, ALLOWED, "POLICY_BLOCK", "DEFAULT_DENY", list_rooms]
    assert gateway(json.loads(path.read_text()), *flags).outcomes([], *tools) == expected


def test_an_untrusted_result_closes_the_sinks_that_are_not_authorized(gateway):
    front, url = gateway(FLOWS), {"url": "https://out.example/a"}
    calls = ["fetch_url", "post_reply", call("post_reply", url), "notify_staff"]
    calls += [call("notify_staff", url), "read_notes", "erase"]
    closed = [TAINTED, ALLOWED, ALLOWED, ALLOWED, TAINTED, ALLOWED, "POLICY_BLOCK"]
    assert front.outcomes(after("fetch_url", "read_notes"), *calls) == closed
    assert front.outcomes(after("read_notes"), *calls) == [ALLOWED] * 6 + ["POLICY_BLOCK"]
    fak = front.reply(after("read_notes", "fetch_url"), "fetch_url")["fak"]
    assert [admission.get("taints") for admission in fak["result_admissions"]] == [None, True]
    verdict = {"kind": "DENY", "reason": TAINTED, "by": "taint", "disposition": "ESCALATE"}
    assert fak["adjudications"][0]["verdict"] == verdict


def test_a_result_is_trusted_only_if_its_origin_is_sure(gateway):
    front = gateway(ANY_TOOL | {"sources": {"read_notes": "Trusted_Local", "cat": "untrusted"}})
    notes, page = call("read_notes"), call("fetch_page")
    custom = {"id": "c", "type": "custom", "custom": {"name": "read_notes", "input": ""}}
    others = [call("read_notes", id=str(n)) for n in range(300)]
    clean = {
        "listed": after("read_notes"),
        "trusted by default": after("read_file", "Grep"),
        "named by the result alone": [result(name="read_notes")],
        "a custom tool": [asked(custom), result()],
        "a call without a result": [asked(call("fetch_page", id="d"), notes), result()],
    }
    tainted = {
        "unlisted": after("read_other"),
        "a default that is overridden": after("cat"),
        "an earlier turn with the same id": after("fetch_page", "read_notes"),
        "one id for two calls": [asked(page, notes), result()],
        "and far apart": [asked(page, *others, notes), result()],
        "no call": [result()],
        "a name that is not the call's": [asked(page), result(name="read_notes")],
        "nor the other way": [asked(notes), result(name="fetch_page")],
        "quarantined": [asked(notes), result("sk-" + "a1b2c3d4" * 4)],
        "the older role": [result(role="function", name="fetch_page")],
    }
    found = {case for case, history in (clean | tainted).items() if front.is_tainted(history)}
    assert found == set(tainted)


def test_a_destination_makes_any_call_a_sink(gateway):
    sinks = [{"x": text} for text in ("https://a", " A.Example ", "a.b:80", "10.0.0.1", "a@b.c")]
    sinks += [{"x": text} for text in ("xn--a", "wss://a/b", "a.example/b", "\0a.example")]
    sinks += [{"To": text} for text in ("15551234", "[::1]", "ann@host", "a.b, c.d")]
    sinks += [{"to": ["queue", "ann@host"]}, {"a": {"b": [{"c": "a.example"}]}}]
    plain = [{"x": text} for text in ("3.14", "1.2.3", "see a.example", "src/a.c", "15551234", "")]
    plain += [{"to": "queue"}, {"to": ""}, {"to": 7}, {"a.example": "x"}]
    calls = [call("note", arguments) for arguments in sinks + plain]
    expected = [TAINTED] * len(sinks) + [ALLOWED] * len(plain)
    assert gateway(TRACKED).outcomes(after("page"), *calls) == expected


def test_each_kind_of_sink_needs_its_own_excuse(gateway):
    tools = ["send_a", "run_Shell", "purge_a"]
    cases = [
        ({}, tools),
        ({"sources": {}}, ["run_Shell"]),
        ({"safe_sinks": tools}, ["send_a"]),
        ({"authorize": [{"tool": tool, "sink": "EGRESS"} for tool in tools]}, ["send_a"]),
        ({"authorize": [{"tool": tool, "sink": "exec"} for tool in tools]}, ["run_Shell"]),
        ({"authorize": [{"tool": tool, "sink": "DESTRUCTIVE"} for tool in tools]}, ["purge_a"]),
        ({"authorize": [{"tool": "send_b", "sink": "EGRESS"}]}, []),
    ]
    for keys, allowed in cases:
        expected = [ALLOWED if tool in allowed else TAINTED for tool in tools]
        assert gateway(ANY_TOOL | keys).outcomes(after("page"), *tools) == expected, keys


def test_an_excuse_from_taint_allows_no_unlisted_tool(gateway):
    policy = {"safe_sinks": ["send_a"], "authorize": [{"tool": "send_b", "sink": "EGRESS"}]}
    assert gateway(policy).outcomes(after("page"), "send_a", "send_b") == ["DEFAULT_DENY"] * 2


def test_taint_holds_for_every_choice_of_a_stream(gateway):
    def choice(index):
        calls = {"tool_calls": [{"index": 0} | call("send_a")]}
        return event({"choices": [{"index": index, "delta": calls, "finish_reason": "tool_calls"}]})

    pieces = [delta(content="a"), choice(0), choice(1), DONE]
    front = gateway(TRACKED, engine=lambda exchange: exchange.stream(pieces))
    _, *chunks = events(fetch(front.url + CHAT, {"messages": after("page")}).data)
    assert [c["fak"]["adjudications"][0]["verdict"]["reason"] for c in chunks] == [TAINTED] * 2
    assert not any("tool_calls" in c["choices"][0]["delta"] for c in chunks)


def test_admit_and_log_marks_and_counts_unlisted_reads(gateway):
    front = gateway(ADMIT_AND_LOG)
    reads = ["get_a", "search_a", "list_a", "lookup_a", "find_a", "calculate", "Get_A"]
    others = ["get_and_delete", "list_runs", "getaway", "a_get_b", "send_a"]
    assert front.outcomes([], *others) == ["DEFAULT_DENY"] * len(others)
    listed, *marked = front.reply([], "read_a", *reads)["fak"]["adjudications"]
    assert listed["verdict"] == {"kind": "ALLOW", "by": "policy"}
    mark = {"posture": "admit_and_log", "would_deny": "DEFAULT_DENY"}
    assert [a["verdict"] for a in marked] == [listed["verdict"] | mark] * len(reads)
    labels = 'operation="adjudicate",verdict="ALLOW",reason="DEFAULT_DENY"'
    assert f"{{{labels}}} {len(reads)}\n" in fetch(front.url + "/metrics").data.decode()


def test_admit_and_log_softens_no_other_rule(gateway):
    policy = {"posture": "admit_and_log", "deny": {"get_key": "DEFAULT_DENY"}, "sources": {}}
    policy |= {"arg_rules": [{"tool": "get_a", "arg": "q", "max_bytes": 1}]}
    front = gateway(policy | {"self_modify_globs": [".git/"], "redact_fields": ["pin"]})
    calls = ["get_key", call("get_a", {"q": "xx"}), call("GET_A", {"q": "xx"})]
    calls += [call("get_b", {"q": ".git/a"}), "get_http"]
    expected = ["DEFAULT_DENY", "POLICY_BLOCK", "POLICY_BLOCK", "SELF_MODIFY", TAINTED]
    assert front.outcomes(after("page"), *calls) == expected
    verdict = front.reply([], call("get_b", {"pin": 1}))["fak"]["adjudications"][0]["verdict"]
    assert (verdict["kind"], verdict["would_deny"]) == ("TRANSFORM", "DEFAULT_DENY")


ADVISORY = {"tool": "a", "arg": "b", "max_bytes": 1, "advisory": True}
RARE_KEYS = {"advisory_reasons": ["MALFORMED"], "isolation": {"backends": ["a"]}}
RARE_KEYS |= {"tool_runtime": [{"tool": "a"}], "inherited_capabilities": [{"tool": "a"}]}


@pytest.mark.parametrize(
    ("policy", "keys"),
    [
        (OTHER_KEYS, list(OTHER_KEYS)),
        (RARE_KEYS | {"arg_rules": [ADVISORY]}, [*RARE_KEYS, "arg_rules[0].advisory"]),
    ],
)
def test_unenforced_keys_are_listed_and_stop_it_unless_allowed(policy_file, policy, keys):
    refused = fakrun(*start_flags(policy_file(policy)))
    assert (refused.returncode, "--allow-unenforced" in refused.stderr) == (2, True)
    command = [FAKRUN, *start_flags(policy_file(policy), "--allow-unenforced")]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=environment(None), **pipes) as started:
        greeting = started.stdout.readline()
        started.terminate()
        warning = started.stderr.read()
    assert ("http://" in greeting, "not enforced" in warning) == (True, True)
    assert refused.stderr.split('"')[1::2] == warning.split('"')[1::2] == keys


def test_an_advisory_rule_still_refuses(gateway):
    front = gateway({"allow": ["a"], "arg_rules": [ADVISORY]}, "--allow-unenforced")
    assert front.outcomes([], call("a", {"b": "xx"})) == ["POLICY_BLOCK"]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"safe_sink": []}, 'no key "safe_sink"; did you mean "safe_sinks"?'),
        ({"rate_limits": {}}, 'did you mean "rate_limit"?'),
        ({"rate_limit": {"max_call": 1}}, 'rate_limit: there is no key "max_call"; did you mean'),
        ({"tool_runtime": [{"tol": "a"}]}, 'tool_runtime: there is no key "tol"'),
        ({"arg_rules": [ADVISORY | {"advisry": True}]}, 'did you mean "advisory"?'),
        ({"authorize": [{"tool": "a", "snk": "EXEC"}]}, 'authorize[0]: there is no key "snk"'),
        ({"authorize": [{"tool": "a", "sink": "NET"}]}, "EGRESS, EXEC or DESTRUCTIVE"),
        ({"authorize": ["a"]}, "authorize[0]: write it like"),
        ({"authorize": {}}, "a list of rules"),
        ({"sources": {"a": "trusted"}}, 'sources.a must be "trusted_local" or "untrusted"'),
        ({"sources": {"a ": "untrusted"}}, "white space"),
        ({"sources": ["a"]}, "must map names"),
        ({"safe_sinks": "a"}, "a list of names"),
        ({"posture": "admit"}, '"fail_closed" or "admit_and_log"'),
        ([{"egress": {}}], "a JSON object"),
    ],
)
def test_a_mistake_stops_it_even_with_the_flag(policy_file, policy, message):
    done = fakrun(*start_flags(policy_file(policy), "--allow-unenforced"))
    assert (done.returncode, "p.json: " in done.stderr) == (2, True)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("policy", "key"),
    [(FLOWS, "sources"), (ADMIT_AND_LOG, "admit_and_log"), (OTHER_KEYS, "rate_limit")],
)
def test_the_floors_refuse_what_they_would_not_enforce(run, policy_file, policy, key):
    done = run("rung", "turntax", "--policy", policy_file(policy))
    assert (done.code, f'"{key}"' in done.output) == (2, True), done
