"""Rungs against one running vLLM. Its model has one layer of dummy weights, so the text is noise;
the scheduler, the cache, the parsers and the protocol are vLLM's own."""

import itertools
import json
import os
import re
import subprocess

import pytest
from harness import CACHE, entry, eventually, mock_gateway, two_arms
from mocks import fetch
from vllm_setup import ENV, PROFILE, VLLM, free_port, serving, tiny_model

ARMS = ["raw", "gateway"]
BLOCK_TOKENS = 128
THINKS = "extra_body = { chat_template_kwargs = { enable_thinking = true }%s }\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("vllm") / "tiny")


def serve_model(model, parses=True):
    port = free_port()
    command = [VLLM, "serve", model, "--served-model-name=m", "--host=127.0.0.1", f"--port={port}"]
    command += ["--load-format=dummy", "--enable-prompt-tokens-details", *PROFILE["device_flags"]]
    command += [f"--prefix-cache-retention-interval={BLOCK_TOKENS}"]  # keep every block of a window
    command += ["--default-chat-template-kwargs", '{"enable_thinking": false}']
    if parses:
        command += ["--enable-auto-tool-choice", "--tool-call-parser=hermes"]
        command += ["--reasoning-parser=glm47"]
    return serving(command, f"http://127.0.0.1:{port}", model.parent / f"vllm-{port}.log")


@pytest.fixture(scope="module")
def vllm(model):
    with serve_model(model) as url:
        yield url


@pytest.fixture(scope="module")
def plain_vllm(model):
    """With a reasoning parser, vLLM streams special tokens as text."""
    with serve_model(model, parses=False) as url:
        yield url


def serve_router(model, policy, engines):
    port = free_port()
    command = [CACHE / "vllm-router/bin/vllm-router", "--host=127.0.0.1", f"--port={port}"]
    command += ["--prometheus-host=127.0.0.1", f"--prometheus-port={free_port()}"]
    command += [f"--policy={policy}", "--worker-urls", *engines]
    return serving(command, f"http://127.0.0.1:{port}", model.parent / "router.log")


def counter(url, name):
    page = fetch(url + "/metrics").data.decode()
    return sum(map(float, re.findall(rf"^vllm:{name}{{.*}} (\S+)$", page, re.M)))


def value(done, name, **labels):
    return done.metric("sweep", name, **labels)["value"]


def check_ids(done, rung):
    return {check["id"] for check in done.result(rung)["checks"]}


def test_all_five_tax_cases(battery, vllm, model):
    """vLLM's grammar writes the tool call. The bias keeps noise from filling it with blanks."""
    cases = ["small", "stream", "chat-128k", "tools-128k"]
    vocabulary = json.loads((model / "vocab.json").read_text())
    bias = {'"': 5, ":": 5, "}": 5, ">": 5, "<|im_end|>": 10}
    logit_bias = ", ".join(f"{vocabulary[token]} = {by}" for token, by in bias.items())
    done = battery(
        two_arms(vllm)
        + entry("rung", "tax", arms=ARMS, count=8, warmup=0, cases=cases)
        + entry("rung", "calls", plugin="tax", arms=ARMS, count=8, warmup=1, cases="tool-call")
        + f"extra_body = {{ logit_bias = {{ {logit_bias} }} }}\n",
        timeout=1200,
    )
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    assert [done.metric("tax", "added_latency", case=case)["n"] for case in cases] == [8] * 4
    assert {f"{case}/same_work" for case in cases[2:]} <= check_ids(done, "tax")
    assert done.metric("calls", "added_latency", case="tool-call")["n"] == 8
    calls = done.lines("calls/evidence/tool-call/samples.jsonl")
    assert {line["reply"]["calls"] for line in calls} == {1}
    history = done.lines("tax/evidence/chat-128k/samples.jsonl")[0]["reply"]
    assert (history["prompt_tokens"] > 25000, history["cached_tokens"]) == (True, 0)


def test_a_fixed_sweep_has_the_lengths_and_the_version_that_vllm_gives(run, vllm):
    """vLLM refuses min_tokens in a request for one token, such as the first probe."""
    flags = ["--concurrency=1,4", "--requests=12", "--input-tokens=300", "--output-tokens=24"]
    flags += ["--reset-cache", '--extra-body={"min_tokens": 16}']
    done = run("rung", "sweep", "--url", vllm, *flags, timeout=600)
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    assert {"c4.prompt_lengths", "c4.no_other_traffic"} <= check_ids(done, "sweep")
    assert value(done, "output_tokens", concurrency="4") == 12 * 24
    assert value(done, "input_tokens", concurrency="4") == pytest.approx(12 * 300, rel=0.02)
    assert done.json("sweep/evidence/c4/point.json")["cache_reset"] is True
    version = json.loads(fetch(vllm + "/version").data)["version"]
    assert done.json("sweep/sweep.json")["setup"]["engine_version"] == version


def test_a_trace_sweep_gets_the_reuse_that_the_trace_has(run, vllm):
    sessions = ["--generated-sessions=3", "--generated-turns=6", "--generated-peak-tokens=6144"]
    flags = ["--workload=trace", "--replay=once", "--think-time=false", "--concurrency=2"]
    done = run("rung", "sweep", "--url", vllm, *flags, *sessions, timeout=600)
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    records = done.lines("sweep/evidence/c2/requests.jsonl")
    cached = [record["reply"].get("cached_tokens", 0) for record in records]
    assert (len(records), sum(cached) > 20000) == (18, True)
    for record, tokens in zip(records, cached, strict=True):
        assert record["reply"]["prompt_tokens"] == pytest.approx(record["in"], rel=0.02)
        assert tokens == pytest.approx(64 * record["hit_blocks"], abs=BLOCK_TOKENS + 32)
    prompts = sum(record["reply"]["prompt_tokens"] for record in records)
    assert value(done, "cache_hit_rate") == pytest.approx(sum(cached) / prompts)


@pytest.mark.parametrize("protocol", ["chat", "completions", "messages", "responses"])
def test_in_each_protocol_the_counts_are_the_servers(run, vllm, protocol):
    sessions = ["--generated-sessions=2", "--generated-turns=5", "--generated-peak-tokens=3072"]
    flags = ["--workload=trace", "--replay=once", "--think-time=false", "--concurrency=2"]
    done = run(
        "rung", "sweep", "--url", vllm, "--protocol", protocol, *flags, *sessions, timeout=600
    )
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    point = done.json("sweep/evidence/c2/point.json")
    before, after = (point[f"counters_{when}"][0]["counters"] for when in ("before", "after"))
    rises = [
        after[name] - before[name] for name in ("prompt_tokens", "generated_tokens", "cache_hits")
    ]
    assert [value(done, f"{kind}_tokens") for kind in ("input", "output", "cached")] == rises
    assert (value(done, "requests_ok"), rises[2] > 2000) == (10, True)
    assert done.metric("sweep", "tpot", stat="p50")


@pytest.mark.parametrize("protocol", ["completions", "messages", "responses"])
def test_the_tax_in_the_other_protocols(run, serve, vllm, protocol):
    def relay(exchange):
        reply = fetch(
            vllm + exchange.path, exchange.raw or None, {"Content-Type": "application/json"}
        )
        exchange.reply(reply.data, reply.status)

    flags = ["--protocol", protocol, "--count=8", "--warmup=0", "--cases=small,stream,tools-128k"]
    done = run("rung", "tax", "--url", vllm, "--url", serve(relay).url, *flags, timeout=1200)
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done


@pytest.mark.parametrize("tokens", [512, 8192])
def test_code_has_the_asked_length_by_a_real_tokenizer(run, vllm, tokens):
    flags = ["--text=code", f"--input-tokens={tokens}", "--output-tokens=2", "--warmup=0"]
    done = run(
        "rung", "sweep", "--url", vllm, *flags, "--concurrency=2", "--requests=40", timeout=600
    )
    records = done.lines("sweep/evidence/c2/requests.jsonl")
    errors = sorted(abs(record["reply"]["prompt_tokens"] / tokens - 1) for record in records)
    print(f"{tokens} tokens: median error {errors[20]:.2%}, worst {errors[-1]:.2%}")
    assert value(done, "input_tokens") == pytest.approx(40 * tokens, rel=0.01)
    assert errors[-1 if tokens > 512 else 32] <= 0.02


def test_behind_vllm_router_a_session_header_raises_the_hit_rate(run, vllm, model):
    """Without one, the router hashes a completion's text, and sends every chat to one replica."""
    flags = ["--workload=trace", "--replay=once", "--think-time=false", "--concurrency=3"]
    flags += ["--generated-sessions=16", "--generated-turns=4", "--generated-peak-tokens=4096"]
    rates, replicas = {}, {}
    with serve_model(model) as other, serve_router(model, "consistent_hash", [vllm, other]) as url:
        flags += ["--url", url, "--model=m", *(f"--metrics-url={e}/metrics" for e in (vllm, other))]
        for case in itertools.product(("completions", "chat"), ("", "X-Session-ID")):
            how = [f"--protocol={case[0]}", *[f"--session-header={case[1]}"] * bool(case[1])]
            done = run("rung", "sweep", *flags, *how, timeout=600)
            assert done.status == "COMPLETE", done
            point = done.json("sweep/evidence/c3/point.json")
            pages = zip(point["counters_before"], point["counters_after"], strict=True)
            replicas[case] = sum(before != after for before, after in pages)
            rates[case] = value(done, "cache_hit_rate")
    possible = value(done, "theoretical_cache_hit_rate")
    print(f"hit rates {rates}, of {possible:.3f} possible; replicas used {replicas}")
    assert rates["completions", ""] + 0.05 < rates["completions", "X-Session-ID"]
    assert rates["chat", "X-Session-ID"] == pytest.approx(possible, abs=0.07)
    assert (replicas["chat", ""], replicas["chat", "X-Session-ID"]) == (1, 2)


def tokenize(url, text):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    return json.loads(fetch(url + "/tokenize", body, {"Content-Type": "application/json"}).data)


@pytest.mark.parametrize(
    ("floor", "flags"),
    [("radixbench", []), ("sessionbench", ["--turns=6", "--agents=2", "--prefix=300"])],
)
def test_the_floors_live_hit_rate_is_that_of_the_replies(run, vllm, floor, flags):
    """The workload's words start where the template's opening ends, which /tokenize shows."""
    one, other = (tokenize(vllm, word)["tokens"] for word in ("one", "other"))
    ending = next(n for n in range(len(one)) if one[-1 - n] != other[-1 - n])
    done = run("rung", floor, "--url", vllm, *flags, timeout=600)
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    metrics = [m for m in done.result(floor)["metrics"] if m["name"] == "live_cache_hit_rate"]
    units = [unit for unit in done.json(f"{floor}/seal.json")["units"] if unit.startswith("live-")]
    assert len(metrics) == len(units) > 0
    for metric, unit in zip(metrics, units, strict=True):
        _, probe, *records = done.lines(f"{floor}/evidence/{unit}/requests.jsonl")
        template = probe["reply"]["prompt_tokens"] - 1
        cached = [record["reply"].get("cached_tokens", 0) for record in records]
        words = sum(record["reply"]["prompt_tokens"] - template for record in records)
        true = sum(max(tokens - (template - ending), 0) for tokens in cached) / words
        print(f"{unit}: {metric['value']:.3f}, and {true:.3f} from the replies")
        assert true - ending * sum(map(bool, cached)) / words - 1e-9 <= metric["value"] <= true
    assert max(metric["value"] for metric in metrics) > 0.5


def test_reasoning_comes_before_the_answer_and_both_are_timed(battery, vllm):
    tax = entry("rung", "tax", arms=ARMS, count=8, cases="stream")
    done = battery(two_arms(vllm) + tax + THINKS % ", thinking_token_budget = 3", timeout=600)
    assert done.status == "COMPLETE", done
    for line in done.lines("tax/evidence/stream/samples.jsonl"):
        reply = line["reply"]
        assert 0 < reply["reasoning_bytes"] < reply["text_bytes"]
        assert reply["first_token_ns"] < reply["first_answer_ns"]


def test_a_reply_that_is_all_reasoning_is_timed_through_a_gateway_that_drops_it(battery, vllm):
    tax = entry("rung", "tax", arms=ARMS, count=8)
    done = battery(two_arms(vllm, mock_gateway("drops-reasoning")) + tax + THINKS % "", timeout=600)
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    assert [done.metric("tax", "added_latency", case=c)["n"] for c in ("small", "stream")] == [8, 8]
    assert done.metric("tax", "added_ttft") is None


def test_a_reset_through_vllm_router_is_not_taken_for_a_reset_of_every_engine(battery, vllm, model):
    """The router is given the one engine under two names."""
    engines = [vllm, vllm.replace("127.0.0.1", "localhost")]
    load = {"plugin": "sweep", "concurrency": 2, "requests": 4, "reset_cache": True}
    with serve_router(model, "round_robin", engines) as router:
        assert fetch(router + "/reset_prefix_cache", b"").status == 200  # from one of them
        pages = [f"{engine}/metrics" for engine in engines]
        done = battery(
            entry("arm", "router", url=router, model="m")
            + entry("arm", "engines", url=router, model="m", metrics_urls=pages)
            + entry("rung", "blind", arm="router", output_tokens=4, **load)
            + entry("rung", "each", arm="engines", output_tokens=4, **load),
            timeout=600,
        )
    resets = [done.json(f"{id}/evidence/c2/point.json")["cache_reset"] for id in ("blind", "each")]
    assert resets == [False, True], done
    assert "at least 2 engines" in done.notes("blind")


@pytest.mark.parametrize("ending", ["text", "EOS tokens"])
def test_fakrun_and_vllm_bench_serve_agree_on_one_server_at_once(
    run, plain_vllm, model, tmp_path, ending
):
    """At once, because the engine's speed moves from one minute to the next on a shared machine."""
    vllm = plain_vllm
    requests, concurrency, input_tokens, output_tokens = 96, 4, 96, 128
    extra = {"ignore_eos": True, "temperature": 0}
    if ending == "EOS tokens":
        eos = json.loads((model / "vocab.json").read_text())["<|im_end|>"]
        extra |= {"logit_bias": {eos: 100}, "min_tokens": 32}
    text = "word " * (input_tokens - 18)  # fakrun puts a tag before it
    request = {"messages": [{"role": "user", "content": text}], "max_tokens": output_tokens}
    (tmp_path / "prompts.jsonl").write_text(json.dumps(request) + "\n")
    theirs = (
        f"bench serve --backend openai-chat --endpoint /v1/chat/completions --base-url {vllm}"
        f" --model m --tokenizer {model} --dataset-name random --random-input-len {input_tokens}"
        f" --random-output-len {output_tokens} --num-prompts {requests} --ignore-eos"
        f" --max-concurrency {concurrency} --temperature 0 --ready-check-timeout-sec 0"
        " --disable-tqdm --save-result --result-filename peer.json"
    )
    ours = [f"--concurrency={concurrency}", f"--requests={requests}", "--warmup=0"]
    ours += ["--prompts", tmp_path / "prompts.jsonl"]
    ours += ["--extra-body", json.dumps(extra)]
    theirs += " --extra-body " + json.dumps(extra, separators=(",", ":"))
    sample = request | extra | {"model": "m", "stream": True}
    stream = fetch(vllm + "/v1/chat/completions", sample, {"Content-Type": "application/json"}).data
    chunks_with_text = len(re.findall(b'"content":"[^"]', stream))
    assert (0 < chunks_with_text <= 32) == (ending == "EOS tokens")
    before = counter(vllm, "prompt_tokens_total")
    with subprocess.Popen([VLLM, *theirs.split()], cwd=tmp_path, env=os.environ | ENV) as bench:
        assert eventually(lambda: counter(vllm, "prompt_tokens_total") > before, 300)
        done = run("rung", "sweep", "--url", vllm, *ours, timeout=600)
    assert bench.returncode == 0
    assert done.failed_checks("sweep") == {f"c{concurrency}.no_other_traffic"}, done
    peer = json.loads((tmp_path / "peer.json").read_text())
    assert value(done, "output_tokens") == peer["total_output_tokens"] == requests * output_tokens
    counted = counter(vllm, "prompt_tokens_total") - before
    assert value(done, "input_tokens") + peer["total_input_tokens"] == counted
    ratios = {
        "mean tpot": value(done, "tpot", stat="mean") / peer["mean_tpot_ms"],
        "median tpot": value(done, "tpot", stat="p50") / peer["median_tpot_ms"],
        "throughput": value(done, "output_throughput") / peer["output_throughput"],
    }
    print(f"fakrun over vllm bench serve, in {peer['duration']:.0f} s: {ratios}")
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), rel=0.03)
