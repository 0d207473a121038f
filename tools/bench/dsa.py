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
    """From FP8, it decodes by the faster of a cast and a table. From f32, that is already done."""

    def __init__(self, given: dict[str, Any], decoded: bool) -> None:
        self.given = given
        self.codes = given["pages"][:, :8192].reshape(-1, 128).contiguous()
        self.scales = given["pages"][:, 8192:].contiguous().view(torch.float32).flatten()
        table = torch.arange(256, dtype=torch.uint8).view(FP8).float()
        ways: list[Callable[[Any], Any]] = [
            lambda codes: codes.view(FP8).float(),
            lambda codes: table.index_select(0, codes.flatten().int()).reshape(codes.shape),
        ]
        self.decode = min(ways, key=lambda way: median_ms(lambda: way(self.codes)))
        self.keys = self.decode(self.codes) if decoded else None
        self.cache = self.rows(given["kv"]) if decoded else None

    def rows(self, raw: Any) -> Any:
        scales = raw[:, 512:528].contiguous().view(torch.float32)
        latent = self.decode(raw[:, :512].contiguous()).reshape(-1, 4, 128) * scales[:, :, None]
        rope = raw[:, 528:].contiguous().view(torch.bfloat16).float()
        return torch.cat([latent.reshape(-1, 512), rope], 1)

    def indexer(self) -> Any:
        keys = self.decode(self.codes) if self.keys is None else self.keys
        dots = (keys @ self.given["index_q"].float().T).relu_()
        return (dots @ self.given["weights"][0]) * self.scales

    def topk(self) -> Any:
        return torch.topk(self.given["scores"][0], 2048, sorted=False).indices

    def attention(self) -> Any:
        chosen = self.given["indices"][0]
        if self.cache is None:
            rows = self.rows(self.given["kv"].index_select(0, chosen))
        else:
            rows = self.cache.index_select(0, chosen)
        return torch.softmax(self.given["q"].float() / 16 @ rows.T, 1) @ rows[:, :512]

    def check(self) -> None:
        torch.testing.assert_close(self.indexer(), self.given["scores"][0], atol=1e-4, rtol=1e-4)
        assert sorted(self.topk().tolist()) == self.given["indices"][0].tolist()
        torch.testing.assert_close(
            self.attention(), self.given["out"].float(), atol=1e-3, rtol=0.02
        )


def median_ms(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(15):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def ours(context: int) -> tuple[dict[str, Any], float]:
    """The rung's figures, and its peak memory in bytes."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(BUILD / "fakrun"), "rung", "dsa", "--backend=cpu", "--crossover=false"]
        command += [f"--context={context}", f"--threads={THREADS}", f"--out={folder}/run"]
        measured = ["time", "--format=%M", f"--output={folder}/peak", *command]
        subprocess.run(measured, check=True, capture_output=True)
        report = json.loads(Path(folder, "run/dsa/dsa.json").read_text())
        return report["points"][0] | report["ceilings"], 1024 * float(
            Path(folder, "peak").read_text()
        )


def compare(context: int) -> None:
    given = buffers(context)
    peers = [Peer(given, decoded) for decoded in (False, True)]
    for peer in peers:
        peer.check()
    rounds, peaks = [], []
    for _ in range(ROUNDS):
        point, _ = ours(context)
        peaks.append(point["flops_per_s"])
        times = [[median_ms(getattr(peer, stage)) for peer in peers] for stage in STAGES]
        rounds.append(
            [
                [point[s]["time_ms"], point[s]["fraction_of_peak"], *t]
                for s, t in zip(STAGES, times, strict=True)
            ]
        )
        time.sleep(0.3)  # for PyTorch's threads to stop spinning
    rows = torch.tensor(rounds).median(0).values
    print(f"\ndecode at {context} keys; FMA peak {statistics.median(peaks) / 1e9:.0f} GFLOP/s")
    print("stage          ms  of peak  torch FP8 ms  ratio  torch f32 ms  ratio")
    for name, (ms, share, fp8, f32) in zip([*STAGES, "all"], [*rows, rows.sum(0)], strict=True):
        peak = f"{share:8.2f}" if name != "all" else " " * 8
        print(f"{name:9} {ms:7.3f} {peak} {fp8:13.3f} {fp8 / ms:6.1f} {f32:13.3f} {f32 / ms:6.1f}")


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
