"""The frontier and the comparison of engines; the sweep's lists, attainment and cost."""

import csv
import json
from xml.etree import ElementTree

import pytest
from harness import MANIFESTS, entry, fakrun
from mocks import engine

SMALL = {"requests": 8, "warmup": 0, "input_tokens": 40, "output_tokens": 8}
SIX = """format = 1
name = "batch-limits"

[matrix]
limit = [1, 4, 8]
tpot = [2, 6]

[[service]]
id = "engine"
command = ["fakrun", "sim", "--listen", "127.0.0.1:${engine.port}", "--model", "m",
           "--batch-limit", "${limit}", "--tpot-ms", "${tpot}", "--batch-slowdown", "0.1"]
[[arm]]
id = "main"
url = "http://127.0.0.1:${engine.port}/v1"
gpus = 2
[[rung]]
id = "sweep"
arm = "main"
concurrency = 8
requests = 16
output_tokens = 8
warmup = 0
[[rung]]
id = "frontier"
sweeps = ["sweep"]
"""


def sweep(id, **options):
    return entry("rung", id, **{"plugin": "sweep", "arm": id, "concurrency": 2} | SMALL | options)


def side_by_side(urls, arms=({}, {}), sweeps=({}, {}), **frontier):
    text = ""
    for id, url, keys, options in zip("ab", urls, arms, sweeps, strict=True):
        setup = "".join(f"setup.{k} = {json.dumps(v)}\n" for k, v in keys.get("setup", {}).items())
        text += entry("arm", id, url=url, **{k: v for k, v in keys.items() if k != "setup"}) + setup
        text += sweep(id, **options)
    return text + entry("rung", "frontier", sweeps=["a", "b"], **frontier)


def standings(done):
    metrics = [m for m in done.result("frontier")["metrics"] if m["name"] == "on_frontier"]
    return {tuple(m["labels"].values()): m["value"] for m in metrics}


@pytest.mark.timed
def test_a_matrix_of_six_with_its_frontier_takes_25_lines(run, tmp_path, keys):
    (tmp_path / "six.toml").write_text(SIX)
    done = run(tmp_path / "six.toml")
    assert (len(SIX.splitlines()), done.status) == (25, "REHEARSAL"), done
    assert standings(done) == {(n, ms, "8"): ms == "2" for n in "148" for ms in "26"}
    result = done.result("frontier")
    assert (len(result["charts"]), len(result["tables"]), result["evidence"]) == (1, 1, "simulated")
    svg = ElementTree.parse(done.folder / "frontier/frontier.svg")
    assert sum("; " in tip.text for tip in svg.findall(".//{*}path/{*}title")) == 6
    fakrun("pack", done.folder, "-o", tmp_path / "a.zip", "--public", "--sign", keys / "ours.pem")
    assert fakrun("verify", tmp_path / "a.zip", "--key", keys / "ours.pub").returncode == 0

    (tmp_path / "six.toml").write_text(SIX + "ttft_ms = 40\n")
    again = done.resume(tmp_path / "six.toml", "--matrix=limit=0,1,4,8")
    assert again.output.count("PASS, kept") == 6
    assert (again.statuses["sweep--0--2"], again.statuses["frontier"]) == ("ERROR", "PASS")
    assert "limit=0, tpot=2 is ERROR, so it is left out" in again.notes("frontier")
    assert "That leaves out what did not pass." in again.stdout
    packed = fakrun("pack", again.folder, "-o", tmp_path / "b.zip", "--public")
    assert packed.returncode == 0, packed.output


@pytest.mark.timed
def test_a_point_whose_queue_grows_meets_no_slo(battery, sim):
    arm = entry("arm", "a", url=sim("--batch-limit", 2))
    load = {"rate": [40, 120], "requests": 100, "concurrency": 256}
    done = battery(arm + sweep("a", **load) + entry("rung", "frontier", sweeps=["a"], ttft_ms=5000))
    assert done.metric("frontier", "best_throughput")["labels"]["rate"] == "40", done
    assert "no (its queue grows)" in [
        row[-1] for row in done.result("frontier")["tables"][0]["rows"]
    ]


@pytest.mark.timed
def test_the_best_within_an_slo_is_named_unless_the_leaders_are_alike(battery, sim):
    quick, slow_start = sim("--tpot-ms", 8), sim("--ttft-ms", 50, "--tpot-ms", 0.5)
    done = battery("repeats = 3\n" + side_by_side([quick, slow_start], ttft_ms=500))
    assert done.metric("frontier", "best_throughput")["labels"] == {
        "sweep": "b",
        "concurrency": "2",
    }
    done = battery(side_by_side([quick, slow_start], ttft_ms=40))
    assert "is sweep=a, concurrency=2" in done.notes("frontier")
    done = battery(side_by_side([quick, slow_start], ttft_ms=5))
    assert "no configuration has TTFT within 5 ms" in done.notes("frontier")
    done = battery(side_by_side([quick, quick], sweeps=[{"requests": 4}] * 2, ttft_ms=500))
    assert "the leaders can't be told apart" in done.notes("frontier")
    assert done.metric("frontier", "best_throughput") is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([{}, {"output_tokens": 9}], '"a" and "b" differ in output_tokens'),
        ([{"input_tokens": [40, 50]}] * 2, '"a" has several input_tokens'),
    ],
)
def test_other_workloads_are_refused_before_anything_runs(battery, options, message):
    done = battery(side_by_side(["http://127.0.0.1:1"] * 2, sweeps=options))
    assert (done.code, message in done.output) == (2, True), done


def test_the_frontier_cannot_vary_and_takes_only_sweeps(battery):
    text = side_by_side(["http://127.0.0.1:1"] * 2, ttft_ms="${ms}")
    assert "runs once, after all combinations" in battery("[matrix]\nms = [1, 2]\n" + text).output
    text = entry("rung", "trial") + entry("rung", "frontier", sweeps=["trial"])
    assert '"trial" is no sweep' in battery(text).output


@pytest.mark.timed
def test_what_is_not_alike_is_never_ranked(battery, serve, sim):
    live = serve(engine(tpot=0.002)).url
    cases = {
        "same_evidence": side_by_side([live, sim()]),
        "same_workload": side_by_side([live] * 2, arms=[{}, {"omit": ["ignore_eos"]}]),
        "gpus_stated": side_by_side([live] * 2, arms=[{"gpus": 1}, {}]),
        "has_points": side_by_side(["http://127.0.0.1:1"] * 2),
    }
    for check, text in cases.items():
        done = battery(text)
        assert (done.failed_checks("frontier"), standings(done)) == ({check}, {}), done


def server_of(serve, owner, page):
    chat = engine(tpot=0.002, card=lambda: {"owned_by": owner, "root": "/models/m"})
    return serve(lambda x: x.reply(page) if "info" in x.path or "props" in x.path else chat(x)).url


@pytest.mark.timed
@pytest.mark.parametrize(
    ("slots", "precision", "fault"),
    [(4, "F32", None), (8, "F32", "batch_limit differs"), (4, "", "precision is not known")],
)
def test_engines_are_quotable_only_with_one_setup(battery, serve, slots, precision, fault):
    config = {"dtype": "torch.float32", "quantization": None, "max_model_len": 512}
    info = {"vllm_config": {"model_config": config, "scheduler_config": {"max_num_seqs": 4}}}
    props = {"total_slots": slots, "default_generation_settings": {"n_ctx": 512}}
    urls = server_of(serve, "vllm", info), server_of(serve, "llamacpp", props)
    setup = {"checkpoint": "org/m", "hardware": "H200", "batch_limit": 4}
    done = battery(
        side_by_side(urls, [{"setup": setup}, {"setup": setup | {"precision": precision}}])
    )
    first, second = done.result("frontier")["tables"][1]["rows"]
    assert first[1:] == [
        "vllm",
        "org/m (declared)",
        "H200, 0 GPUs (declared)",
        "fp32 (observed)",
        "512 (observed)",
        "4 (observed)",
    ]
    assert second[-1] == ("4 (observed)" if slots == 4 else "8 (observed; declared as 4)")
    assert done.metric("frontier", "on_frontier").get("quotable", True) == (not fault), done
    assert (fault or "the engines have the same") in done.notes("frontier")


def test_engines_that_are_not_installed_are_left_out(run):
    absent = [f"--set={name}=/absent" for name in ("vllm", "sglang", "llama_server", "fak")]
    done = run(MANIFESTS / "engines.toml", "--set=checkpoint=org/m", *absent)
    assert (done.code, set(done.statuses.values())) == (3, {"PENDING"}), done


@pytest.fixture
def swept(run):
    def measure(url, **options):
        flags = [f"--{k}={v}" for k, v in (SMALL | options).items() if v is not None]
        return run("rung", "sweep", "--url", url, *flags)

    return measure


def labels_of(done, name):
    return [m["labels"] for m in done.result("sweep")["metrics"] if m["name"] == name]


def test_lists_make_points_that_are_labelled_by_what_varies(swept, sim):
    done = swept(sim(), rate="100,250.5", output_tokens="4,8")
    assert labels_of(done, "requests_ok") == [
        {"concurrency": "1024", "rate": rate, "output_tokens": tokens}
        for tokens in "48"
        for rate in ("100", "250.5")
    ]
    assert done.metric("sweep", "output_tokens", output_tokens="4")["value"] == 32
    dues = [line["due_ns"] for line in done.lines("sweep/evidence/c1024-r250p5-o8/requests.jsonl")]
    assert max(dues) == pytest.approx(7e9 / 250.5, rel=1e-6)
    assert done.json("sweep/vllm/c1024-r250p5-o8.json")["request_rate"] == 250.5
    rows = list(csv.DictReader((done.folder / "sweep/sweep.csv").read_text().splitlines()))
    assert [(row["rate"], row["asked_output_tokens"]) for row in rows][-1] == ("250.5", "8")
    assert "The run verifies" in done.verify().stdout


def test_one_value_keeps_its_labels_and_its_stored_form(swept, sim):
    done = swept(sim(), rate=100, concurrency=4)
    assert labels_of(done, "requests_ok") == [{"concurrency": "4"}]
    assert done.json("sweep/seal.json")["options"]["rate"] == 100
    assert labels_of(done, "slo_attainment") == labels_of(done, "cost_per_million_tokens") == []


def test_attainment_counts_refused_requests_and_those_never_sent(swept, sim):
    full = sim("--batch-limit", 2, "--queue-limit", 1, "--ttft-ms", 500)
    done = swept(full, rate=1000, concurrency=8, goodput_ttft_ms=750)
    assert done.metric("sweep", "requests_ok")["value"] == 3
    assert done.metric("sweep", "slo_attainment")["value"] == 2 / 8
    timed = {"requests": None, "duration_s": 0.45, "goodput_ttft_ms": 5000}
    share = swept(full, rate=100, concurrency=1, **timed).metric("sweep", "slo_attainment")
    assert share["n"] in (40, 41)
    assert share["value"] == pytest.approx(1 / share["n"])


def test_cost_follows_from_the_price_which_a_resumed_run_may_change(battery, manifest, sim):
    text = entry("arm", "sweep", url=sim(), gpus=4, gpu_hour_cost=1.8) + sweep("sweep")
    done = battery(text)
    for tokens in ("input", "output", "total"):
        cost = done.metric("sweep", "cost_per_million_tokens", tokens=tokens)["value"]
        assert cost == pytest.approx(2000 / done.metric("sweep", f"{tokens}_throughput")["value"])
    again = done.resume(manifest(text.replace("1.8", "3.6")))
    if not done.failed_checks("sweep"):
        total = again.metric("sweep", "cost_per_million_tokens", tokens="total")
        assert ("PASS, kept" in again.output, total["value"]) == (True, pytest.approx(2 * cost))
    assert "has gpu_hour_cost but no gpus" in battery(text.replace("gpus = 4", "")).notes("sweep")
