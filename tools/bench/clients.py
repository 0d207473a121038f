"""How to run each load generator, and where it leaves its median time to the first token."""

from __future__ import annotations

import json
import math
import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

BUILD = Path(os.environ.get("FAKRUN_BUILD", "build")).resolve()
CACHE = Path(os.environ.get("FAKRUN_CACHE", Path.home() / ".cache/fakrun"))
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Load:
    streams: int
    requests: int
    tokens: int = 100
    gap_ms: int = 10
    busy: bool = False  # a busy loop shares the client's core
    threads: int = 0  # with any, the client gets every core


@dataclass(frozen=True)
class Client:
    program: Path
    arguments: str
    median_ttft_ms: Callable[[Path], float]
    canary_share: float = 0  # of the requests; each has one token, and is not timed
    median_late_ms: Callable[[Path], float] = lambda folder: math.nan
    files: Mapping[str, str] = field(default_factory=dict)  # written before it starts

    def command(self, folder: Path, port: str, load: Load) -> list[str]:
        values = asdict(load) | {"port": port, "tokenizer": TOKENIZER}
        for name, text in self.files.items():
            (folder / name).write_text(text.format(**values), encoding="utf-8")
        return [str(self.program), *(word.format(**values) for word in shlex.split(self.arguments))]


def load(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def fakrun_ttft(folder: Path) -> float:
    metrics = load(folder / "run/sweep/result.json")["metrics"]
    return next(
        float(m["value"])
        for m in metrics
        if (m["name"], m["labels"].get("stat")) == ("ttft", "p50")
    )


def fakrun_lateness(folder: Path) -> float:
    [file] = folder.glob("run/sweep/evidence/**/*requests*.jsonl")
    requests = map(json.loads, file.read_text(encoding="utf-8").splitlines())
    return median(float(request["sent_ns"] - request["due_ns"]) for request in requests) / 1e6


def vllm_ttft(folder: Path) -> float:
    return float(load(folder / "out.json")["median_ttft_ms"])


def mlperf_ttft(folder: Path) -> float:
    [file] = folder.glob("out/**/result_summary.json")
    return float(load(file)["ttft"]["median"]) / 1e6


def guidellm_ttft(folder: Path) -> float:
    metrics = load(folder / "out.json")["benchmarks"][0]["metrics"]
    return float(metrics["time_to_first_token_ms"]["successful"]["median"])


SWEEP = (
    "rung sweep --url http://127.0.0.1:{port} --concurrency {streams} --requests {requests}"
    " --warmup 0 --input-tokens 32 --output-tokens {tokens} --out run"
)
VLLM_BENCH = (
    "bench serve --backend openai-chat --endpoint /v1/chat/completions"
    " --base-url http://127.0.0.1:{port} --model m --tokenizer {tokenizer}"
    " --dataset-name random --random-input-len 32 --random-output-len 100"
    " --num-prompts {requests} --max-concurrency {streams} --ready-check-timeout-sec 0"
    " --disable-tqdm --save-result --result-filename out.json"
)
MLPERF = """
type: online
report_dir: out
enable_cpu_affinity: false
model_params: {{name: m, max_new_tokens: 100, streaming: 'on'}}
datasets: [{{name: words, type: performance, path: prompts.jsonl}}]
endpoint_config: {{endpoints: ['http://127.0.0.1:{port}']}}
settings:
  runtime: {{min_duration_ms: 0, n_samples_to_issue: {requests}}}
  load_pattern: {{type: concurrency, target_concurrency: {streams}}}
  client: {{num_workers: 1, warmup_connections: {streams}}}
"""
CLIENTS = {
    "bare reader": Client(
        BUILD / "tools/bench/bare-reader",
        "{port} {streams} {requests}",
        lambda folder: float((folder / "output").read_text()),
    ),
    "fakrun": Client(BUILD / "fakrun", SWEEP, fakrun_ttft, median_late_ms=fakrun_lateness),
    "fakrun, canaries and 32 ranks": Client(
        BUILD / "fakrun",
        SWEEP
        + " --canaries generated --canary-share 0.05 --canary-max-tokens 1"
        + "".join(f" --metrics-url http://127.0.0.1:{{port}}/rank{rank}" for rank in range(32)),
        fakrun_ttft,
        canary_share=0.05,
    ),
    "aiperf": Client(
        CACHE / "aiperf/bin/aiperf",
        "profile --model m --url http://127.0.0.1:{port} --endpoint-type chat --streaming"
        " --concurrency {streams} --request-count {requests} --isl 32 --osl 100"
        " --tokenizer {tokenizer} --use-server-token-count --ui-type none --no-server-metrics"
        " --no-gpu-telemetry --artifact-dir out",
        lambda folder: float(
            load(folder / "out/profile_export_aiperf.json")["time_to_first_token"]["p50"]
        ),
    ),
    "guidellm": Client(
        CACHE / "guidellm/bin/guidellm",
        "run --backend kind=openai_http,target=http://127.0.0.1:{port},model=m"
        " --profile kind=concurrent,streams={streams}"
        " --constraint kind=max_requests,count={requests}"
        " --data kind=synthetic_text,prompt_tokens=32,output_tokens=100"
        " --tokenizer kind=huggingface_auto,model={tokenizer}"
        " --output kind=json,path=out.json --disable-console",
        guidellm_ttft,
    ),
    "vllm bench serve": Client(CACHE / "vllm/bin/vllm", VLLM_BENCH, vllm_ttft),
    "vllm-rs bench serve": Client(
        next(CACHE.glob("vllm/lib/*/site-packages/vllm/vllm-rs"), CACHE / "vllm/vllm-rs"),
        VLLM_BENCH,
        vllm_ttft,
    ),
    # It is not on PyPI, so ./bootstrap does not install it.
    "MLPerf endpoints": Client(
        CACHE / "mlperf/bin/inference-endpoint",
        "benchmark from-config --config mlperf.yaml",
        mlperf_ttft,
        files={"mlperf.yaml": MLPERF, "prompts.jsonl": '{{"prompt": "' + "word " * 32 + '"}}\n'},
    ),
}
