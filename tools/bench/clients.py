"""How to run each load generator, and where it leaves its median time to the first token."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("FAKRUN_BUILD", "build")).resolve()
CACHE = Path(os.environ.get("FAKRUN_CACHE", Path.home() / ".cache/fakrun"))
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Client:
    program: Path
    arguments: str
    median_ttft_ms: Callable[[Path], float]
    canary_share: float = 0  # of the requests; each has one token, and is not timed

    def command(self, **values: object) -> list[str]:
        words = shlex.split(self.arguments)
        return [str(self.program), *(word.format(tokenizer=TOKENIZER, **values) for word in words)]


def load(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def fakrun_ttft(folder: Path) -> float:
    metrics = load(folder / "run/sweep/result.json")["metrics"]
    return next(
        float(m["value"])
        for m in metrics
        if (m["name"], m["labels"].get("stat")) == ("ttft", "p50")
    )


def guidellm_ttft(folder: Path) -> float:
    metrics = load(folder / "out.json")["benchmarks"][0]["metrics"]
    return float(metrics["time_to_first_token_ms"]["successful"]["median"])


SWEEP = (
    "rung sweep --url http://127.0.0.1:{port} --concurrency {streams} --requests {requests}"
    " --warmup 0 --input-tokens 32 --output-tokens 100 --out run"
)
CLIENTS = {
    "bare reader": Client(
        BUILD / "tools/bench/bare-reader",
        "{port} {streams} {requests}",
        lambda folder: float((folder / "output").read_text()),
    ),
    "fakrun": Client(BUILD / "fakrun", SWEEP, fakrun_ttft),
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
    "vllm bench serve": Client(
        CACHE / "vllm/bin/vllm",
        "bench serve --backend openai-chat --endpoint /v1/chat/completions"
        " --base-url http://127.0.0.1:{port} --model m --tokenizer {tokenizer}"
        " --dataset-name random --random-input-len 32 --random-output-len 100"
        " --num-prompts {requests} --max-concurrency {streams} --ready-check-timeout-sec 0"
        " --disable-tqdm --save-result --result-filename out.json",
        lambda folder: float(load(folder / "out.json")["median_ttft_ms"]),
    ),
}
