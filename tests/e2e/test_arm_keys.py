"""Servers that want their requests another way, and what a user is told when they refuse."""

import itertools
import json
import platform

import pytest
from harness import SOURCE, entry, fakrun, two_arms
from mocks import engine, fetch

SMALL = ["--concurrency=2", "--requests=4", "--warmup=0", "--output-tokens=16"]
SESSIONS = ["--workload=trace", "--generated-sessions=3", "--generated-turns=4", "--replay=once"]
SESSIONS += ["--think-time=false", "--concurrency=2", "--generated-peak-tokens=1024"]
KEY = "a-key-0123456789"


def strict(objection):
    """An engine that refuses a request if `objection` has words for it."""

    def behave(exchange):
        words = exchange.raw and objection(exchange)
        if words:
            return exchange.reply({"error": {"message": words}}, 400)
        if exchange.raw:
            body = exchange.body
            body.setdefault("max_tokens", body.get("max_completion_tokens"))
            exchange.raw = json.dumps(body).encode()
        return engine()(exchange)

    return behave


def assert_nowhere(secret, done):
    assert secret not in done.output
    for path in done.folder.rglob("*"):
        assert not path.is_file() or secret.encode() not in path.read_bytes(), path


@pytest.mark.parametrize(
    ("field", "cure", "flag"),
    [
        ("ignore_eos", 'omit = ["ignore_eos"]', "--omit=ignore_eos"),
        ("stream_options", 'omit = ["stream_options"]', "--omit=temperature,stream_options"),
        ("temperature", 'omit = ["temperature"]', "--omit=temperature"),
        ("max_tokens", "max_tokens_field", "--max-tokens-field=max_completion_tokens"),
    ],
)
def test_a_refusal_is_printed_with_its_cure(run, serve, field, cure, flag):
    server = serve(strict(lambda x: field in x.body and f"We take no {field} here."))
    refused = run("rung", "sweep", "--url", server.url, *SMALL)
    assert refused.output.count(f"HTTP 400: We take no {field} here.") == 1, refused
    assert (refused.code, cure in refused.output) == (1, True), refused
    assert "4 refused (HTTP 400)" in json.dumps(refused.result("sweep"))
    assert "We take no" not in json.dumps(refused.result("sweep"))
    cured = run("rung", "sweep", "--url", server.url, *SMALL, flag)
    assert (cured.faults(), cured.metric("sweep", "output_tokens")["value"]) == (set(), 64)
    assert ("lengths were not forced" in cured.notes("sweep")) == (field == "ignore_eos")


def test_rungs_that_write_their_own_chats_obey_the_keys_too(battery, serve):
    server = serve(strict(lambda x: {"max_tokens", "temperature"} & set(x.body) and "No."))
    keys = {"omit": "temperature", "max_tokens_field": "max_completion_tokens"}
    text = '[identity]\nmodel = "m"\n' + entry("arm", "raw", url=server.url, **keys)
    text += two_arms("").split("[[arm]]", 2)[2].join(["[[arm]]", ""])
    done = battery(text + entry("rung", "witness", arms=["raw", "gateway"]))
    assert done.failed_checks("witness") == set(), done


def test_azures_url_and_key(run, serve):
    def azure(exchange):
        if exchange.path != "/openai/deployments/m/chat/completions?api-version=2024-10-21":
            return exchange.reply({"error": {"message": "Resource not found"}}, 404)
        if (exchange.headers["api-key"], exchange.headers["Authorization"]) != (KEY, None):
            return exchange.reply({"error": {"message": f"Not {exchange.headers}"}}, 401)
        exchange.path = "/chat/completions"
        return engine()(exchange)

    base = serve(azure).url + "/openai/deployments/m"
    flags = [*SMALL, "--model=m", "--api-key-env=KEY"]
    for path in ("", "/chat/completions"):
        url = f"--url={base}{path}?api-version=2024-10-21"
        done = run("rung", "sweep", url, *flags, "--api-key-header=api-key", env={"KEY": KEY})
        assert (done.faults(), done.verify().returncode) == (set(), done.code), done
        assert_nowhere(KEY, done)
    refused = run("rung", "sweep", url, *flags, env={"KEY": KEY})
    assert ("HTTP 401" in refused.output, "api_key_header" in refused.output) == (True, True)
    assert_nowhere(KEY, refused)


@pytest.mark.parametrize("served", ["/api/chat/completions", "/api/v1/chat/completions"])
def test_a_full_path_is_kept_unless_only_the_usual_one_exists(run, serve, served):
    def behave(exchange):
        known = (served, served.replace("chat/completions", "models"))
        return engine()(exchange) if exchange.path in known else exchange.reply({}, 404)

    done = run("rung", "sweep", "--url", serve(behave).url + "/api/chat/completions", *SMALL)
    assert done.faults() == set(), done
    assert ("so /v1/chat/completions is used" in done.output) == ("v1" in served)


def test_headers_are_sent_and_secret_ones_are_not_stored(run, serve, tmp_path):
    server, elsewhere = serve(engine()), serve(engine())
    flags = ["--header=X-Tenant: blue, green", f"--header=X-Ticket:{KEY}", "--header=X-Empty:"]
    flags += ["--header=User-Agent: mine", f"--metrics-url={elsewhere.url}/metrics"]
    done = run("rung", "sweep", f"--url={server.url}?sig={KEY}x", "--model=m", *SMALL, *flags)
    for _, headers, _ in server.requests:
        sent = [headers.get_all(name) for name in ("X-Tenant", "X-Ticket", "X-Empty", "User-Agent")]
        assert sent == [["blue, green"], [KEY], [""], ["mine"]]
    assert {path for path, _, raw in server.requests if raw} == {f"/v1/chat/completions?sig={KEY}x"}
    assert {headers["X-Ticket"] for _, headers, _ in elsewhere.requests} == {None}
    assert_nowhere(KEY, done)
    assert done.verify().returncode == done.code


@pytest.mark.parametrize("written", ["Bearer ${key}", f"Bearer {KEY}"])
def test_a_manifests_secret_header(battery, serve, written, tmp_path):
    server = serve(engine())
    text = '[vars]\nkey = { env = "KEY", default = "", secret = true }\n'
    text += entry("arm", "a", url=server.url) + f'headers = {{ Authorization = "{written}" }}\n'
    text += entry("rung", "sweep", arm="a", concurrency=1, requests=2)
    done = battery(text, env={"KEY": KEY if "$" in written else ""})
    assert {headers["Authorization"] for _, headers, _ in server.requests} == {f"Bearer {KEY}"}
    assert_nowhere(KEY, done)
    assert done.verify().returncode == done.code == 0, done.verify().output
    assert fakrun("pack", done.folder, "--public", "-o", tmp_path / "p.tar.zst").returncode == 0


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--header=X-A: one\r\nX-B: two", "line break"),
        (f"--header=X-Key: {KEY}\nX-B: two", "line break"),
        ("--header=X-A one", "'Name: value'"),
        ("--header=X A: one", "a space"),
        ("--header=Content-Length: 3", "writes Content-Length itself"),
        ("--session-header=X-A\nX-B", "line break"),
        ("--api-key-header=api-key", "has no key"),
        ("--omit=messages", 'needs "messages"'),
        ("--protocol=message", 'did you mean "messages"'),
        ("--protocol=responses", 'route of the protocol "chat"'),
    ],
)
def test_a_bad_key_is_refused(run, flag, words):
    done = run("rung", "sweep", "--url=http://127.0.0.1:1/v1/chat/completions", flag)
    assert (done.code, words in done.output, KEY in done.output) == (2, True, False), done


def test_a_long_header_is_kept_out_of_the_run_and_alters_none_of_it(run, serve):
    flags = [
        "rung",
        "sweep",
        "--url",
        serve(engine(listed="llama-3-8b", replies_as="llama-3-8b")).url,
        *SMALL,
    ]
    done = run(*flags, "--header=X-Deployment: llama-3-8b", "--header=X-Kind: prompt_tokens")
    assert (done.faults(), done.verify().returncode) == (set(), done.code), done
    assert done.json("sweep/evidence/setup.json")["model"] == "llama-3-8b"
    assert "prompt_tokens" not in (done.folder / "manifest.toml").read_text()
    for kind, is_kept in (("prompt_tokens", True), ("another-kind", False)):
        again = done.resume(*flags, "--header=X-Deployment: llama-3-8b", f"--header=X-Kind: {kind}")
        assert ("PASS, kept" in again.output) == is_kept, again


def test_the_witness_needs_no_list_of_models(battery, serve):
    server = serve(lambda x: engine()(x) if x.raw else x.reply({}, 404))
    done = battery(two_arms(server.url) + entry("rung", "witness", arms=["raw", "gateway"]))
    assert (done.code, "no list of models" in done.notes("witness")) == (0, True), done


def test_each_agent_has_a_session_id_and_echoes_its_token(run, serve, sim):
    upstream, numbers = sim("--tpot-ms=0", "--ttft-ms=0"), itertools.count()

    def router(exchange):
        token = exchange.headers["x-session-token"] or f"pod-{next(numbers)}"
        reply = fetch(upstream + exchange.path, exchange.raw or None)
        exchange.reply(reply.data, headers={"X-Session-Token": token})

    server = serve(router)
    flags = ["--session-header=X-Session-ID,X-Key", "--session-header=x-session-token"]
    done = run("rung", "sweep", "--url", server.url, *SESSIONS, *flags, "--generated-turns=20")
    agents = {}
    for _, headers, raw in server.requests:
        if b"ignore_eos" in raw:
            assert headers["X-Session-ID"] == headers["X-Key"]
            opening = json.loads(raw)["messages"][0]["content"]
            agents.setdefault(headers["X-Key"], []).append((opening, headers["x-session-token"]))
    assert (len(agents) > 3, sum(map(len, agents.values()))) == (True, 60), done
    assert len({turns[0][0] for turns in agents.values()}) == len(agents)
    for turns in agents.values():
        assert len({opening for opening, _ in turns}) == 1
        assert (turns[0][1], len({token for _, token in turns[1:]} - {None})) == (
            None,
            len(turns) > 1,
        )


def test_a_server_without_a_system_role(run, serve, tmp_path):
    def objection(exchange):
        roles = [message["role"] for message in exchange.body["messages"]]
        return "system" in roles and "System role not supported"

    url = serve(strict(objection)).url
    folded, plain = (
        run("rung", "sweep", "--url", u, *SESSIONS) for u in (url, serve(engine()).url)
    )
    assert (folded.faults(), "refuses a system message" in folded.notes("sweep")) == (set(), True)
    for name in ("input_tokens", "theoretical_cache_hit_rate"):
        assert folded.metric("sweep", name)["value"] == plain.metric("sweep", name)["value"]
    (tmp_path / "p.jsonl").write_text('{"system": "Be brief.", "prompt": "Why?"}')
    flags = ["--url", url, "--prompts", tmp_path / "p.jsonl", *SMALL, "--prompt-max-tokens=9"]
    assert 'omit = ["system"]' in run("rung", "sweep", *flags).output
    assert run("rung", "sweep", *flags, "--omit=system").faults() == set()


def test_a_floor_on_the_limit(run, serve):
    url = serve(strict(lambda x: x.body["max_tokens"] < 21 and "max_tokens is at least 21")).url
    done = run("rung", "sweep", "--url", url, *SESSIONS, "--warmup=2")
    assert (done.faults(), "a limit under 21 tokens" in done.notes("sweep")) == (set(), True), done
    assert min(line["out"] for line in done.lines("sweep/evidence/c2/requests.jsonl")) == 21
    short = run("rung", "sweep", "--url", url, *SMALL)
    assert (short.code, "Ask for longer replies" in short.output) == (1, True)
    live = run(
        "rung",
        "sessionbench",
        "--omit=temperature",
        "--url",
        url,
        "--turns=2",
        "--agents=1",
        "--prefix=32",
    )
    assert live.failed_checks("sessionbench") == set(), live


@pytest.mark.parametrize(
    ("listed", "asked", "replies_as"),
    [("*", "m", "m"), ("org/*", "org/m", "org/m"), ("m:latest", "m", "m:latest")],
)
def test_wildcard_and_tagged_names(run, serve, listed, asked, replies_as):
    server = serve(engine(listed=listed, replies_as=replies_as))
    assert run("rung", "sweep", "--url", server.url, "--model", asked, *SMALL).faults() == set()
    unnamed = run("rung", "sweep", "--url", server.url, *SMALL)
    assert ("name one with model" in unnamed.output) == ("*" in listed)
    assert {body["model"] for body in server.chats()} <= {asked, replies_as}


@pytest.mark.parametrize(
    ("status", "words", "is_overflow"),
    [
        (400, "Input length (1200 tokens) exceeds the maximum allowed length (1000 tokens).", True),
        (400, "the request exceeds the available context size, try increasing it", True),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", True),
        (400, "Your input exceeds the context window of this model.", True),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096.", True),
        (400, "The decoder prompt is longer than the maximum model length of 512.", True),
        (429, "Too many tokens a minute; reduce the length of the prompt.", False),
    ],
)
def test_overflow_across_engines(run, serve, status, words, is_overflow):
    server = serve(lambda x: x.reply({"message": words}, status) if x.raw else engine()(x))
    done = run("rung", "sweep", "--url", server.url, *SMALL)
    assert ("c2.prompts_fit" in done.faults()) == is_overflow


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the stored plugin is for x86-64")
@pytest.mark.parametrize(
    ("suffix", "flag"),
    [("", "--header=A: b"), ("", "--omit=a"), ("", "--protocol=messages"), ("?a=b", "--gpus=1")],
)
def test_an_old_plugin_is_not_given_keys_that_it_would_ignore(run, suffix, flag):
    path = ["--plugin-path", SOURCE / "tests/frozen/release-1"]
    done = run("rung", "vendor", f"--url=http://127.0.0.1:1{suffix}", flag, *path)
    assert (done.code, 'the plugin "vendor"' in done.output) == (2, True), done


def test_runs_in_other_protocols_are_not_gated_against_each_other(run, sim):
    url = sim()
    runs = [run("rung", "sweep", "--url", url + route, *SMALL) for route in ("", "/v1/responses")]
    done = fakrun("diff", *(done.folder for done in runs), "--fail-on=ttft:50%")
    assert (done.returncode, "protocol is chat in a baseline" in done.output) == (3, True), done
