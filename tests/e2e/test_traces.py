"""Reading traces, and the rules of replaying them."""

import gzip
import json
import random
import subprocess

import pytest
from harness import fakrun
from mocks import DONE, delta, engine, event

BLOCK = 16


def request(t, ids, out=2, extra=0, **more):
    return {"t": t, "type": "n", "in": BLOCK * len(ids) + extra, "out": out, "hash_ids": ids} | more


def subagent(t, *requests):
    return {"t": t, "type": "subagent", "requests": list(requests)}


def weka(*requests, **more):
    return json.dumps({"id": "t", "block_size": BLOCK, "requests": list(requests)} | more) + "\n"


def chain(turns, gap=0.0):
    return [request(i * gap, list(range(i + 2)), out=2 + i) for i in range(turns)]


def mooncake(*rows):
    keys = ("timestamp", "input_length", "output_length", "hash_ids")
    return "".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in rows)


@pytest.fixture
def replay(run, tmp_path):
    def play(url, text, name="trace.jsonl", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        options = {"concurrency": 1, "replay": "once", "traces": tmp_path / name} | options
        flags = [f"--{key}={value}" for key, value in options.items() if value is not None]
        done = run("rung", "sweep", "--url", url, *flags)
        name = f"sweep/evidence/c{options['concurrency']}/requests.jsonl"
        done.sent = done.lines(name) if (done.folder / name).exists() else []
        done.sent.sort(key=lambda record: record["index"])
        return done

    return play


def value(run, name):
    return run.metric("sweep", name)["value"]


def times(run):
    """When each request, known by its `out`, was sent and had ended, in seconds."""
    return {
        r["out"]: (r["sent_ns"] / 1e9, (r["sent_ns"] + r["reply"]["end_ns"]) / 1e9)
        for r in run.sent
    }


def words(chat):
    return [(m["role"], word) for m in chat["messages"] for word in m["content"].split()]


def common_blocks(a, b):
    return next(i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y) // BLOCK


def replayed(server):
    return [chat for chat in server.chats() if chat.get("ignore_eos")]


def test_prompts_keep_the_prefix_structure_and_the_roles(replay, serve):
    server = serve(engine())
    trace = weka(
        request(0, [1, 2, 3], out=20, extra=5),
        request(0, [1, 2, 3, 4, 5, 6], extra=9),
        request(0, [1, 2, 3, 4, 7]),
        system_tokens=10,
        tool_tokens=10,
    )
    done = replay(server.url, trace)
    first, second, third = map(words, replayed(server))
    assert [len(prompt) for prompt in (first, second, third)] == [53, 105, 80]
    assert [common_blocks(first, second), common_blocks(second, third)] == [3, 4]
    roles = [role for role, _ in second[::BLOCK]]
    assert roles == ["system", "system", "user", "assistant", "assistant", "user", "user"]
    assert next(word for role, word in second if role == "user").startswith("[rid:")
    assert third[-1][0] == "user"
    assert value(done, "theoretical_cache_hit_rate") == 0.5


def test_any_tree_of_ids_gives_its_hits(replay, sim):
    rng, prompts, seen, hits = random.Random(1), [[]], set(), 0
    for _ in range(150):
        base = rng.choice(prompts)
        ids = base[: rng.randint(0, len(base))] + rng.choices(
            [1, 2, 3, 2**64 - 1], k=rng.randint(1, 4)
        )
        prefixes = {tuple(ids[: depth + 1]) for depth in range(len(ids))}
        hits += len(prefixes & seen)
        seen |= prefixes
        prompts.append(ids)
    trace = mooncake(*((0, 512 * len(ids), 1, ids) for ids in prompts[1:]))
    done = replay(sim("--ttft-ms", 0), trace)
    assert sum(record["hit_blocks"] for record in done.sent) == hits
    assert value(done, "cached_tokens") == pytest.approx(512 * hits, abs=400)
    assert value(done, "cache_hit_rate") == pytest.approx(
        value(done, "theoretical_cache_hit_rate"), abs=0.01
    )


@pytest.mark.timed
def test_lengths_hold_by_the_servers_own_count(replay, serve):
    def counts_its_own_way(exchange):
        messages = exchange.body["messages"]
        count = 25 * (messages[0]["role"] != "system") + 7 * len(messages)
        count += sum(1 + (word < "h") for m in messages for word in m["content"].split())
        usage = {"prompt_tokens": count, "completion_tokens": exchange.body["max_tokens"]}
        exchange.stream([delta(content="a"), delta("length"), event({"usage": usage}), DONE])

    server = serve(lambda x: counts_its_own_way(x) if x.raw else engine()(x))
    trace = fakrun("traces", "--sessions=3", "--turns=30", "--peak-tokens=30000").stdout
    done = replay(server.url, trace, think_time="false")
    assert (done.code, len(done.sent)) == (0, 90)
    assert max(abs(r["reply"]["prompt_tokens"] / r["in"] - 1) for r in done.sent) < 0.02


@pytest.mark.timed
def test_sub_agents_start_at_their_offsets_and_are_waited_for(replay, sim):
    trace = weka(
        subagent(0, request(0, [90], out=99)),
        request(0, [1], out=2, api_time=10),
        subagent(10.2, request(0, [5], out=3, api_time=9), request(9.3, [5, 6], out=4)),
        subagent(10.2, request(10.2, [7], out=5)),
        request(10.3, [1, 2], out=6),
        subagent(10.3, request(0.1, [8], out=7)),
    )
    done = replay(sim("--ttft-ms", 100), trace)
    at = times(done)
    assert sorted(at) == [2, 3, 4, 5, 6, 7]
    gaps = [at[3][0] - at[2][1], at[5][0] - at[2][1], at[4][0] - at[3][1], at[6][0] - at[4][1]]
    assert gaps == pytest.approx([0.2, 0.2, 0.3, 0], abs=0.06)
    assert at[7][0] >= at[6][1]
    assert "1 recorded requests were left out" in done.notes("sweep")


@pytest.mark.timed
def test_a_hidden_agent_runs_beside_the_main_one_and_a_compaction_does_not(replay, sim):
    trace = weka(
        request(0.5, [1, 2], out=2, api_time=0.5),
        request(1.0, [1, 2, 3], out=3, api_time=0.5),
        request(1.01, [1, 8], out=4, api_time=0.2),
        request(1.5, [1, 2, 3, 4], out=5, api_time=0.5),
        request(2.0, [1, 9], out=6, api_time=0.5),
    )
    at = times(replay(sim("--ttft-ms", 150), trace))
    assert at[2][1] <= at[4][0] < at[3][1]
    assert max(at[3][1], at[4][1]) <= at[5][0] < at[5][1] <= at[6][0]


@pytest.mark.parametrize(
    ("options", "pause"),
    [({"idle_cap_s": 0.3}, 0.3), ({"global_idle_cap_s": 0.2}, 0.2), ({"think_time": "false"}, 0)],
)
@pytest.mark.timed
def test_long_pauses_are_capped(replay, sim, options, pause):
    at = times(replay(sim(), weka(*chain(2, gap=1000)), **options))
    assert at[3][0] - at[2][1] == pytest.approx(pause, abs=0.06)


def test_lanes_start_midway_warm_up_and_recycle_under_new_tags(replay, serve):
    server = serve(engine())
    options = {"replay": "lanes", "requests": 12, "warmup": 2, "start_range": "0.5,0.5"}
    done = replay(server.url, weka(*chain(10, gap=1)), think_time="false", **options)
    chats = replayed(server)
    assert [len(words(chat)) // BLOCK - 2 for chat in chats] == [*range(4, 10), *range(9)]
    assert [chat["max_tokens"] for chat in chats[:4]] == [1, 1, 1, 9]
    tags = [words(chat)[0] for chat in chats]
    assert (len(set(tags[:6])), len(set(tags[6:])), len(set(tags))) == (1, 1, 2)
    assert (done.sent[0]["blocks"], done.sent[0]["hit_blocks"]) == (9, 8)
    aggregate = done.json("sweep/inferencex/agg_c1.json")
    assert aggregate["request_accounting"]["records_warmup_dropped"] == 3


def test_once_sends_every_request_one_time_in_each_lane_count(replay, sim):
    trace = fakrun("traces", "--sessions=9", "--turns=12", "--peak-tokens=1024").stdout
    assert trace == fakrun("traces", "--sessions=9", "--turns=12", "--peak-tokens=1024").stdout
    assert '"subagent"' in trace
    done = replay(
        sim("--ttft-ms", 0, "--tpot-ms", 0), trace, concurrency=4, warmup=5, think_time="false"
    )
    corpus = done.json("sweep/sweep.json")["setup"]["workload"]["corpus"]
    assert value(done, "requests_ok") == corpus["requests"] == 108
    assert value(done, "input_tokens") == corpus["input_tokens"]
    assert len({record["cluster"] for record in done.sent}) == 9


@pytest.mark.timed
def test_mooncake_is_sent_open_loop_at_its_timestamps(replay, sim):
    trace = mooncake((5000, 600, 2, [0, 1]), (5400, 700, 4, [0, 2]), (5100, 512, 3, [0]))
    done = replay(sim("--ttft-ms", 300), trace, concurrency=8, replay=None)
    assert [times(done)[out][0] for out in (2, 3, 4)] == pytest.approx([0, 0.1, 0.4], abs=0.06)
    assert value(done, "input_tokens") == 1812


@pytest.mark.timed
def test_a_failure_goes_on_and_an_overflow_ends_the_session(replay, serve):
    errors = {3: "busy", 5: "This model's maximum context length is 10 tokens"}

    def behave(exchange):
        error = exchange.raw and errors.get(exchange.body["max_tokens"])
        return exchange.reply({"error": error}, 400) if error else engine()(exchange)

    done = replay(serve(behave).url, weka(*chain(6)), max_error_rate=1)
    assert [record["out"] for record in done.sent] == [2, 3, 4, 5]
    assert done.faults() == {"c1.prompts_fit"}


def test_a_trace_too_long_for_the_context_is_left_out_whole(replay, sim):
    trace = weka(*chain(6)) + weka(*chain(2))
    assert len(replay(sim(), trace, max_context=60).sent) == 2
    assert "no trace fits" in replay(sim(), trace, max_context=10).output


def test_a_large_prompt_arrives_whole(replay, sim):
    trace = mooncake((0, 1_000_000, 2, list(range(1954))))
    assert value(replay(sim(), trace), "input_tokens") == 1_000_000


def test_every_form_of_a_file_reads_the_same(replay, sim, tmp_path):
    lines = weka(*chain(3)) + weka(*chain(2))
    documents = [json.loads(line) for line in lines.splitlines()]
    forms = {
        "plain.jsonl": lines.encode(),
        "windows.jsonl": b"\xef\xbb\xbf\r\n" + lines.replace("\n", "\r\n\r\n").strip().encode(),
        "array.json": json.dumps(documents, indent=2).encode(),
        "packed.gz": gzip.compress(lines.encode()),
        "packed.zst": subprocess.check_output(["zstd", "-q"], input=lines.encode()),
    }
    url = sim("--ttft-ms", 0)
    runs = [replay(url, text, name) for name, text in forms.items()]
    (tmp_path / "folder/inner").mkdir(parents=True)
    for name, document in zip(["a.json", "inner/b.JSON"], documents, strict=True):
        (tmp_path / "folder" / name).write_text(json.dumps(document))
    (tmp_path / "folder/README.md").write_text("Not a trace.")
    runs.append(replay(url, "", traces=tmp_path / "folder"))
    digests = {
        run.json("sweep/sweep.json")["setup"]["workload"]["corpus"]["digest"] for run in runs
    }
    assert (len(digests), {len(run.sent) for run in runs}) == (1, {5})


GOOD = mooncake((0, 10, 1, [0]))
MALFORMED = [
    (GOOD + "\n" + GOOD.replace("10", '"10"'), '3: "input_length" must be'),
    (GOOD + GOOD.replace('"timestamp": 0, ', ""), '2: "timestamp" is missing'),
    (GOOD + GOOD.replace("[0]", "[0, x]"), '2: "hash_ids" must be a list of whole numbers'),
    (GOOD + GOOD.replace("[0]", "[0, 1]"), '2: "hash_ids" has 2 blocks'),
    (GOOD + GOOD[:30] + "\n" + GOOD, "2: the JSON ends too soon"),
    (json.dumps({"requests": [request(0, [1]), request(1, [1], out=-1)]}, indent=1), '12: "out"'),
    (weka(request(0, [1], type="x")), '1: "type" must be'),
    (weka(subagent(0) | {"requests": 3}), '1: "requests" must be'),
    ('{"hello": 1}', "1: this is no trace"),
    ("timestamp,input_length\n", "1: expected a JSON object"),
    ("", "1: it holds no trace"),
    (gzip.compress((GOOD * 3).encode())[:-12], ""),
]


@pytest.mark.parametrize(("text", "message"), MALFORMED, ids=[m[1] for m in MALFORMED])
def test_a_malformed_trace_is_named_before_anything_is_sent(replay, serve, text, message):
    server = serve(engine())
    done = replay(server.url, text)
    assert (done.code, f"trace.jsonl:{message}" in done.output) == (2, True), done
    assert not server.requests


def test_a_side_request_at_the_start_is_not_the_main_agent(replay, sim):
    trace = weka(
        request(0, [50], out=9, model="small"),
        request(0.1, [1, 2], out=2, model="large"),
        subagent(0.1, request(0.1, [5], out=3)),
        request(0.1, [1, 2, 3], out=4, model="large"),
    )
    at = times(replay(sim("--ttft-ms", 100), trace))
    assert at[2][1] <= at[3][0] < at[3][1] <= at[4][0]


def test_the_two_formats_are_not_mixed(replay, tmp_path):
    (tmp_path / "a.json").write_text(weka(*chain(2)))
    done = replay("http://127.0.0.1:1", GOOD, traces=tmp_path)
    assert (done.code, "a sweep of its own" in done.output) == (2, True)
