"""Runs another implementation of the three stages for the dsa rung, and holds the clock.

Usage: runner.py IMPLEMENTATION REQUESTS REPLIES. Each request and reply is a line of JSON.
"""

import json
import mmap
import runpy
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

SWEEP_L2S = 2
MOST_COPIES = 8
QUEUEING_CYCLES = 2_000_000  # about a millisecond
INPUTS = ("index_q", "weights", "pages", "q", "kv")


@dataclass
class Call:
    """One call's inputs, on the device. A row is one query of one sequence."""

    prefill: bool
    batch: int
    context: int
    queries: int
    topk: int
    scale: float
    visible: Any  # int32 [row]: how many tokens each sees
    index_q: Any  # e4m3 [row, index head, 128]
    weights: Any  # float32 [row, index head]
    pages: Any  # uint8 [sequence, page, 8448]: 64 keys of e4m3, and then their float32 scales
    q: Any  # bfloat16 [row, head, 576]
    kv: Any  # uint8 [sequence, token, 656], or in prefill bfloat16 [sequence, token, 576]


class Runner:
    """Its public methods are the requests."""

    def __init__(self, implementation: str) -> None:
        self.implementation = implementation
        self.calls = 0

    def open(self, device: int, threads: int) -> dict[str, Any]:
        try:
            import torch

            names = runpy.run_path(self.implementation)
        except ImportError as error:
            return {"absent": f"{error}; name an interpreter that has it in the option python"}
        self.torch, self.kernels = torch, names["Kernels"]
        self.on_gpu = torch.cuda.is_available()
        if names.get("NEEDS_GPU") and not self.on_gpu:
            return {"absent": "these kernels need a GPU, and PyTorch finds none"}
        self.device = torch.device("cuda", device) if self.on_gpu else torch.device("cpu")
        version = f"PyTorch {torch.__version__}"
        versions = f"{names['VERSION']}, {version}" if "VERSION" in names else version
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        if not self.on_gpu:
            return {"versions": versions}
        torch.cuda.set_device(self.device)
        gpu = torch.cuda.get_device_properties(self.device)
        free, total = torch.cuda.mem_get_info()
        self.sweep = torch.zeros(SWEEP_L2S * gpu.L2_cache_size // 4, device=self.device)
        return {"versions": versions, "gpu": gpu.name, "free": free, "total": total}

    def load(self, memory: str, places: list[list[int]], problem: dict[str, Any]) -> None:
        torch = self.torch
        with open(memory, "r+b") as file:
            raw = torch.frombuffer(mmap.mmap(file.fileno(), 0), dtype=torch.uint8)
        batch, context, queries = (problem[name] for name in ("batch", "context", "queries"))
        rows = batch * queries
        layout = {
            "index_q": (torch.float8_e4m3fn, rows, -1, 128),
            "weights": (torch.float32, rows, -1),
            "pages": (torch.uint8, batch, -1, 8448),
            "q": (torch.bfloat16, rows, -1, 576),
            "kv": (torch.bfloat16 if problem["prefill"] else torch.uint8, batch, context, -1),
            "scores": (torch.float32, rows, -1),
            "indices": (torch.int32, rows, -1),
            "out": (torch.bfloat16, rows, -1, 512),
            "lse": (torch.float32, rows, -1),
        }
        self.shared = {
            name: raw[start : start + size].view(kind).view(shape)
            for (name, (kind, *shape)), (start, size) in zip(layout.items(), places, strict=True)
        }
        self.visible = torch.arange(context - queries + 1, context + 1).repeat(batch).int()
        self.copies = [
            self.kernels(
                Call(
                    **problem,
                    visible=self.visible.to(self.device),
                    **{name: self.shared[name].to(self.device) for name in INPUTS},
                )
            )
            for _ in range(self._copy_count(len(raw)))
        ]
        self.made: dict[str, Any] = {}

    def run(self, stage: str) -> dict[str, Any]:
        self.calls += stage == "indexer"
        kernels = self.copies[self.calls % len(self.copies)]
        needs = {"indexer": [], "topk": ["scores"], "attention": ["indices"]}[stage]
        given = [self.made.get(name, self.shared[name]).to(self.device) for name in needs]
        made, ms = self._time(getattr(kernels, stage)(*given))
        names = {"indexer": ["scores"], "topk": ["indices"], "attention": ["out", "lse"]}[stage]
        for name, value in zip(names, made if stage == "attention" else [made], strict=True):
            self.made[name] = self.torch.cat(value) if isinstance(value, list) else value
        return {"ms": ms}

    def fetch(self) -> None:
        for name, value in self.made.items():
            to = self.shared[name]
            if name == "scores":  # what a row can't see is left undefined
                width = min(value.shape[1], to.shape[1])
                to[:, :width] = value[:, :width]
                to[self.torch.arange(to.shape[1]) >= self.visible[:, None]] = -float("inf")
            else:
                to.copy_(value.reshape(to.shape))

    def unload(self) -> None:
        self.copies, self.made, self.shared = [], {}, {}

    def _copy_count(self, size: int) -> int:
        if not self.on_gpu:
            return 1
        room = self.torch.cuda.mem_get_info()[0] // 4 // size
        return int(max(1, min(2 + self.sweep.nbytes // size, room, MOST_COPIES)))

    def _time(self, call: Callable[[], Any]) -> tuple[Any, float]:
        if not self.on_gpu:
            start_ns = time.perf_counter_ns()
            made = call()
            return made, (time.perf_counter_ns() - start_ns) / 1e6
        # The GPU stays busy while Python queues the call, so its time has no launch latency.
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.sweep.sum()
        self.torch.cuda._sleep(QUEUEING_CYCLES)
        start.record()
        made = call()
        end.record()
        end.synchronize()
        return made, start.elapsed_time(end)


def main() -> None:
    runner = Runner(sys.argv[1])
    with open(sys.argv[2]) as requests, open(sys.argv[3], "w") as replies:
        for line in requests:
            ((name, arguments),) = json.loads(line).items()
            try:
                reply = getattr(runner, name)(**arguments) or {}
            except Exception as error:
                traceback.print_exc()
                reply = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
