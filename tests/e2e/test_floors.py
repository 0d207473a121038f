"""sessionbench, radixbench and fanbench, and what holds for all five floors."""

import csv
import itertools
import json

import pytest
from forger import edit_json, rewrite_every_hash
from harness import MANIFESTS, problems
from mocks import DONE, delta, engine, event

FLOORS = ("turntax", "sessionbench", "fanbench", "radixbench", "swebench-floor")
SMALL_SESSIONS = ("--turns=4", "--agents=2", "--prefix=512")


def session_cells(done):
    return done.json("sessionbench/sessionbench-synthetic.json")["cells"]


def test_sessions_count_what_the_formulas_give(run):
    done = run("rung", "sessionbench", "--turns=1,50", "--agents=5,7")
    counts = {
        (cell["turns"], cell["agents"]): [cell["prefill_tokens"][arm] for arm in "abc"]
        for cell in session_cells(done)
    }
    assert (done.code, len(counts)) == (0, 4)
    assert counts[50, 5] == [1_100_000, 25_920, 17_728]
    assert counts[1, 7] == [7 * 2048, 7 * 2048, 2048]


def test_flops_and_bytes_follow_the_shape(run, tmp_path):
    config = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 4}
    config |= {"num_key_value_heads": 1, "intermediate_size": 16, "vocab_size": 10}
    (tmp_path / "config.json").write_text(json.dumps({"text_config": config}))
    sizes = ("--turns=1", "--agents=2", "--prefix=3", "--decode=1")
    done = run("rung", "sessionbench", "--config", tmp_path / "config.json", *sizes)
    (cell,) = session_cells(done)
    weights = 8 * 8 + 2 * 8 * 2 + 8 * 8 + 3 * 8 * 16
    attention = 4 * 8 * (1 + 2 + 3)
    assert cell["prefill_flops"]["c"] == 2 * (3 * 2 * weights + attention) + 2 * 8 * 10
    assert cell["kv_bytes"] == {"b": 16 * 2 * (3 + 1), "c": 16 * (3 + 2)}


def test_glm_has_about_forty_billion_active_weights(run):
    report = run("rung", "sessionbench", "--synthetic=glm-5.2").json(
        "sessionbench/sessionbench-synthetic.json"
    )
    assert report["shape"]["flops_per_token"] / 2 == pytest.approx(40e9, rel=0.03)


def test_the_radix_table(demo):
    report = demo.json("radixbench/radixbench-synthetic.json")
    columns = ("total_prompt_tokens", "radix_reused_tokens", "radix_edge_splits")
    columns += ("declare_one_prefix_reused_tokens", "bounded_budget_tokens")
    columns += ("bounded_fcfs_evictions", "bounded_fcfs_hit_rate", "cacheaware_pct_of_optimal")
    assert {w["name"]: [round(w[key], 6) for key in columns] for w in report["workloads"]} == {
        "few-shot": [4352, 3840, 1, 3840, 408, 7, 0.882353, 1],
        "multi-turn-chat": [1408, 1120, 0, 448, 432, 0, 0.795455, 1],
        "tree-of-thought": [3024, 2336, 13, 1664, 168, 33, 0.772487, 1],
        "agents": [6360, 5512, 1, 3712, 408, 29, 0.621384, 1],
    }
    witness = report["policy_eviction"]
    matches = [witness[key] for key in ("poisoned_match_after", "benign_match_after")]
    assert (witness["freed_tokens"], matches) == (8, [16, 24])


def test_the_scheduler_sees_only_what_has_arrived(run):
    def rates(window):
        done = run("rung", "radixbench", f"--window={window}")
        labels = {"workload": "agents", "budget": "1.5"}
        return [
            done.metric("radixbench", "bounded_hit_rate", policy=policy, **labels)["value"]
            for policy in ("fcfs", "arrived", "sorted")
        ]

    (fcfs, blind, _), (_, seeing, bound) = rates(1), rates(8)
    assert fcfs == blind < seeing < bound


def test_no_cache_reuses_more_than_its_budget_holds(run):
    done = run("rung", "radixbench", "--budgets=0.1")
    for policy in ("fcfs", "arrived", "sorted", "blocks"):
        labels = {"workload": "multi-turn-chat", "budget": "0.1", "policy": policy}
        assert done.metric("radixbench", "bounded_hit_rate", **labels)["value"] < 0.2


def test_an_unknown_family_of_models_is_noted(run, tmp_path):
    config = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 9}
    config |= {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 4}
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_type": "novel"}))
    done = run("rung", "sessionbench", "--config", tmp_path / "config.json")
    assert (done.code, '"novel" is no family' in done.notes("sessionbench")) == (0, True)


def test_what_is_possible_follows_the_words_that_were_sent(run, sim, tmp_path):
    requests = [[token] for token in range(300)]
    (tmp_path / "w.json").write_text(json.dumps({"name": "mine", "requests": requests}))
    done = run("rung", "radixbench", "--workload", tmp_path / "w.json", "--url", sim("--ttft-ms=0"))
    assert done.metric("radixbench", "cache_hit_rate")["value"] == 0
    assert done.metric("radixbench", "possible_cache_hit_rate")["value"] >= 1 - 64 / 300


def test_a_workload_of_ones_own(run, tmp_path):
    requests = [[1, 2, 3, 4, 5], [1, 2, 3, 9], [1, 2, 3, 4]]
    (tmp_path / "w.json").write_text(json.dumps({"name": "mine", "requests": requests}))
    done = run("rung", "radixbench", "--workload", tmp_path / "w.json", "--block-size=2")
    (workload,) = done.json("radixbench/radixbench-workload.json")["workloads"]
    assert (done.code, workload["radix_reused_tokens"], workload["block_reused_tokens"]) == (
        0,
        7,
        4,
    )


@pytest.mark.parametrize(
    ("profile", "sign"), [("no-share", 0), ("write-heavy", -1), ("research", 1)]
)
def test_a_profile_gains_or_loses_by_sharing(run, profile, sign):
    done = run("rung", "fanbench", f"--profile={profile}", "--agents=128")
    low, high = done.metric("fanbench", "cross_uplift")["ci95"]
    assert (done.code, (low > 0) - (high < 0)) == (0, sign)
    with (done.folder / f"fanbench/fanbench-{profile}.csv").open() as table:
        (row,) = csv.DictReader(table)
    assert (row["token_mult_naive"], row["parallel_speedup"]) == ("137.1954", "43.333")
    columns = done.json(f"fanbench/fanbench-{profile}.json")["columns"]
    assert set(row) <= set(columns)
    assert "modelled" in columns["net_dollars_saved"]


def test_the_seed_alone_decides_the_counts(run):
    def table(seed, agents):
        done = run("rung", "fanbench", f"--seed={seed}", f"--agents={agents}", "--trials=3")
        return (done.folder / "fanbench/fanbench-research.csv").read_text().splitlines()[-1]

    assert table(1, "200") == table(1, "7,200") != table(2, "200")


def test_a_second_run_gives_the_same_bytes(demo, run):
    again = run(MANIFESTS / "demo.toml", "--only", ",".join(FLOORS))
    for floor in FLOORS:
        files = [p for p in (again.folder / floor).glob("evidence/*") if "timing" not in p.name]
        assert files, floor
        for path in files:
            assert path.read_bytes() == (demo.folder / path.relative_to(again.folder)).read_bytes()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("turntax/evidence/setup.json", '"denies":1', '"denies":0'),
        ("sessionbench/evidence/cells.jsonl", "[2048,0,", "[2048,1,"),
        ("fanbench/evidence/controls.jsonl", '"repaired":', '"repaired":1'),
        (
            "radixbench/evidence/witness.json",
            '"poisoned_match_after":16',
            '"poisoned_match_after":24',
        ),
    ],
)
def test_other_evidence_fails_the_floor(whole_copy, file, old, new):
    text = (whole_copy / file).read_text()
    assert old in text
    (whole_copy / file).write_text(text.replace(old, new, 1))
    rewrite_every_hash(whole_copy)
    assert (f"{file.split('/')[0]}/result.json", "status") in problems(whole_copy)


def test_an_edited_report_is_found(whole_copy):
    name = "sessionbench/sessionbench-synthetic.json"
    edit_json(
        whole_copy / name, lambda report: report["cells"][0].update(net_value_add_vs_tuned=4.12)
    )
    rewrite_every_hash(whole_copy)
    assert name in {file for file, _ in problems(whole_copy)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sessionbench --turns=0", "turns"),
        ("sessionbench --prefix=-5", "prefix"),
        ("sessionbench --synthetic=gpt", "choose smollm2-135m"),
        ("sessionbench --agents=100000 --turns=10000", "agents"),
        ("fanbench --profile=reserch", '"research"'),
        ("fanbench --agents=4,4", "listed twice"),
        ("fanbench --trials=0", "trials"),
        ("radixbench --scale=0", "scale"),
        (f"radixbench --workload={MANIFESTS}/agent-policy.json", "agent-policy.json:1"),
        ("swebench-floor --workers=0", "workers"),
    ],
)
def test_a_bad_option_is_named(run, arguments, message):
    done = run("rung", *arguments.split())
    assert (done.code, message in done.output) == (2, True), done


@pytest.mark.parametrize("floor", ["sessionbench", "radixbench"])
def test_an_engine_with_a_cache_reuses_nearly_all_that_it_could(run, sim, floor):
    sizes = SMALL_SESSIONS if floor == "sessionbench" else ["--scale=4"]
    done = run("rung", floor, "--url", sim("--ttft-ms=0"), *sizes)
    share = done.metric(floor, "live_share_of_possible")
    assert (done.status, done.verify().returncode) == ("REHEARSAL", 0)
    assert (share["value"], share["evidence"]) == (pytest.approx(1, abs=0.03), "simulated")


def test_an_engine_that_tells_no_cached_tokens_gets_no_rate(run, serve):
    done = run("rung", "sessionbench", "--url", serve(engine()).url, *SMALL_SESSIONS)
    assert (done.code, done.metric("sessionbench", "live_share_of_possible")) == (0, None)
    assert done.metric("sessionbench", "live_ttft")["evidence"] == "live"
    assert "reported no cached tokens" in done.notes("sessionbench")


def test_an_engine_that_refuses_the_workload_fails_it(run, serve):
    server = serve(lambda exchange: exchange.reply({"error": "too long"}, status=400))
    done = run("rung", "sessionbench", "--url", server.url, "--model=m", *SMALL_SESSIONS)
    assert done.failed_checks("sessionbench") == {"live-t4-a2.answered"}


def block_cache(block, source, hits):
    """An engine with a template of 24 tokens before the prompt and 5 after it. `hits` gets the
    cached and the total words of each prompt past its opening of 8."""
    known, counted = set(), [0]

    def behave(exchange):
        if exchange.path == "/metrics" and source == "counters":
            return exchange.reply(b"vllm:prefix_cache_hits_total %d\n" % counted[0])
        if not exchange.raw:
            return engine()(exchange)
        words = exchange.body["messages"][0]["content"].split()
        tokens = ["<"] * 24 + words + [">"] * 5
        prefixes = [tuple(tokens[:end]) for end in range(block, len(tokens), block)]
        cached = block * sum(prefix in known for prefix in prefixes)
        known.update(prefixes)
        counted[0] += cached
        hits.append((max(cached - 32, 0), len(words) - 8))
        usage = {"prompt_tokens": len(tokens), "completion_tokens": 1}
        if source == "usage" and cached:
            usage["prompt_tokens_details"] = {"cached_tokens": cached}
        return exchange.stream([delta(content="a"), delta("stop"), event({"usage": usage}), DONE])

    return behave


@pytest.mark.parametrize("source", ["usage", "counters"])
@pytest.mark.parametrize("block", [1, 16, 128, 256])
def test_the_template_is_no_part_of_the_live_hit_rate(run, serve, block, source):
    hits = []
    sizes = ["--turns=4", "--agents=2", "--prefix=301", "--decode=20", "--result=21"]
    done = run("rung", "sessionbench", "--url", serve(block_cache(block, source, hits)).url, *sizes)
    cached, words = map(sum, zip(*hits[2:], strict=True))
    rate = done.metric("sessionbench", "live_cache_hit_rate")["value"]
    ending = 0 if block == 1 else 5 * len(hits[2:])
    assert (cached - ending) / words - 1e-9 <= rate <= cached / words + 1e-9
    assert done.verify().returncode == 0


@pytest.mark.parametrize("block", [1, 16])
def test_the_live_hit_rate_holds_when_the_probes_meet_different_replicas(run, serve, block):
    hits = []
    replicas = itertools.cycle([block_cache(block, "usage", hits) for _ in range(2)])
    server = serve(lambda exchange: (next(replicas) if exchange.raw else engine())(exchange))
    sizes = ["--turns=4", "--agents=3", "--prefix=40", "--decode=5", "--result=6"]
    done = run("rung", "sessionbench", "--url", server.url, *sizes)
    cached, words = map(sum, zip(*hits[2:], strict=True))
    rate = done.metric("sessionbench", "live_cache_hit_rate")["value"]
    assert (cached - 5 * len(hits[2:])) / words <= rate <= cached / words
