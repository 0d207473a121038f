"""The DSA kernels beside PyTorch on the CPU, on the same inputs and the same threads."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

BUILD = Path(os.environ["FAKRUN_BUILD"])
THREADS = len(os.sched_getaffinity(0))
STAGES = ("indexer", "topk", "attention")
ROUNDS = 5
FP8 = torch.float8_e4m3fn


def buffers(context: int) -> dict[str, Any]:
    """One decode call's inputs, and what our kernels made of them."""
    layout = {
        "index_q": (FP8, 32, 128),
        "weights": (torch.float32, 1, 32),
        "pages": (torch.uint8, context // 64, 8448),
        "q": (torch.bfloat16, 64, 576),
        "kv": (torch.uint8, context, 656),
        "scores": (torch.float32, 1, context),
        "indices": (torch.int32, 1, 2048),
        "out": (torch.bfloat16, 64, 512),
    }
    with tempfile.NamedTemporaryFile() as file:
        command = [str(BUILD / "tests/dsa-driver"), f"--context={context}", f"--save={file.name}"]
        subprocess.run(command, check=True)
        return {
            name: torch.frombuffer(bytearray(file.read(rows * size * kind.itemsize)), dtype=kind)
            .reshape(rows, size)
            .clone()
            for name, (kind, rows, size) in layout.items()
        }


class Peer:
    """From FP8, it decodes by the faster of a cast and a table, unless that is already done."""

    def __init__(self, given: dict[str, Any], kind: Any, decoded: bool) -> None:
        self.given, self.kind = given, kind
        self.codes = given["pages"][:, :8192].reshape(-1, 128).contiguous()
        self.scales = given["pages"][:, 8192:].contiguous().view(torch.float32).flatten()
        table = torch.arange(256, dtype=torch.uint8).view(FP8).to(kind)
        ways: list[Callable[[Any], Any]] = [
            lambda codes: codes.view(FP8).to(kind),
            lambda codes: table.index_select(0, codes.flatten().int()).reshape(codes.shape),
        ]
        self.decode = min(ways, key=lambda way: median_ms(lambda: way(self.codes)))
        self.keys = self.decode(self.codes) if decoded else None
        self.cache = self.rows(given["kv"]) if decoded else None

    def rows(self, raw: Any) -> Any:
        scales = raw[:, 512:528].contiguous().view(torch.float32).to(self.kind)
        latent = self.decode(raw[:, :512].contiguous()).reshape(-1, 4, 128) * scales[:, :, None]
        rope = raw[:, 528:].contiguous().view(torch.bfloat16).to(self.kind)
        return torch.cat([latent.reshape(-1, 512), rope], 1)

    def indexer(self) -> Any:
        keys = self.decode(self.codes) if self.keys is None else self.keys
        dots = (keys @ self.given["index_q"].to(self.kind).T).relu_()
        return (dots @ self.given["weights"][0].to(self.kind)) * self.scales

    def topk(self) -> Any:
        return torch.topk(self.given["scores"][0], 2048, sorted=False).indices

    def attention(self) -> Any:
        chosen = self.given["indices"][0]
        if self.cache is None:
            rows = self.rows(self.given["kv"].index_select(0, chosen))
        else:
            rows = self.cache.index_select(0, chosen)
        return torch.softmax(self.given["q"].to(self.kind) / 16 @ rows.T, 1) @ rows[:, :512]

    def check(self) -> None:
        """In bf16 it rounds its logits too, so it is allowed ten times the rung's gap."""
        assert sorted(self.topk().tolist()) == self.given["indices"][0].tolist()
        for found, name in ((self.indexer(), "scores"), (self.attention(), "out")):
            x, y = found.double().flatten(), self.given[name].double().flatten()
            assert (x - y).square().sum() / (x @ x + y @ y) < 5e-5


def median_ms(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(15):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def ours(context: int, instructions: str = "auto") -> tuple[dict[str, Any], float]:
    """The rung's figures, and its peak memory in bytes."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(BUILD / "fakrun"), "rung", "dsa", "--backend=cpu", "--crossover=false"]
        command += [f"--context={context}", f"--threads={THREADS}", f"--out={folder}/run"]
        command += [f"--instructions={instructions}"]
        measured = ["time", "--format=%M", f"--output={folder}/peak", *command]
        subprocess.run(measured, check=True, capture_output=True)
        report = json.loads(Path(folder, "run/dsa/dsa.json").read_text())
        return report["points"][0] | report["ceilings"], 1024 * float(
            Path(folder, "peak").read_text()
        )


def instruction_sets() -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    needs = {"avx2": "avx2", "avx512": "avx512bw", "avx512-bf16": "avx512_bf16"}
    return [name for name, flag in needs.items() if flag in flags]


def one_round(context: int, peers: dict[str, list[Peer]]) -> dict[str, list[float]]:
    """Each stage's ms. Ours add the peak of their own instructions, and two shares of it."""
    rows = {}
    for name in instruction_sets():
        point, _ = ours(context, name)
        peak = point["own_flops_per_s"]
        shares = [1000 * point[s]["flops"] / point[s]["time_ms"] / peak for s in STAGES[::2]]
        rows[name] = [*(point[stage]["time_ms"] for stage in STAGES), peak / 1e9, *shares]
    for name, each in peers.items():
        rows[name] = [min(median_ms(getattr(peer, stage)) for peer in each) for stage in STAGES]
    time.sleep(0.3)  # for PyTorch's threads to stop spinning
    return rows


def compare(context: int) -> None:
    given = buffers(context)
    peers = {
        name: [Peer(given, kind, decoded) for kind in (torch.float32, torch.bfloat16)]
        for name, decoded in (("torch, from FP8", False), ("torch, decoded", True))
    }
    for each in peers.values():
        for peer in each:
            peer.check()
    rounds = [one_round(context, peers) for _ in range(ROUNDS)]
    print(f"\ndecode at {context} keys; PyTorch in the faster of f32 and bf16 for each stage")
    titles = (*STAGES, "all, ms", "own GFLOP/s", "indexer/own", "attn/own")
    print(" " * 16, *(f"{title:>11}" for title in titles))
    for name in rounds[0]:
        row = torch.tensor([rows[name] for rows in rounds]).median(0).values.tolist()
        print(f"{name:16}", *(f"{cell:11.3f}" for cell in (*row[:3], sum(row[:3]), *row[3:])))


def main() -> None:
    torch.set_num_threads(THREADS)
    print(f"PyTorch {torch.__version__}, {THREADS} threads, medians of {ROUNDS} rounds")
    compare(32768)
    compare(131072)
    print("\ncontext  indexer and top-k, ns a key  memory over the cache")
    for context in (131072, 524288, 1048576):
        point, peak = ours(context)
        each_ns = (point["indexer"]["time_ms"] + point["topk"]["time_ms"]) * 1e6 / context
        print(f"{context:7} {each_ns:28.1f} {peak / (context * (656 + 132)):22.2f}")


if __name__ == "__main__":
    main()
