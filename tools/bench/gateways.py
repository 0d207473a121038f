#!/usr/bin/env python3
"""Our gateway beside nginx and LiteLLM, in front of an engine that takes no time."""

import contextlib
import json
import math
import os
import re
import resource
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

BUILD = Path(os.environ["FAKRUN_BUILD"])
CACHE = Path(os.environ.get("FAKRUN_CACHE", Path.home() / ".cache/fakrun"))
MANIFEST = Path(__file__).resolve().parents[2] / "manifests/gateways.toml"
STREAMS = 1000
DRIFT_REQUESTS = 200_000
COLUMNS = ("added_latency", "added_latency_p99", "cpu_per_request", "throughput", "peak_memory")
CHUNK_GAP_US = 50
# For each meeting, the bounds of our figure over the peer's.
TARGETS: dict[str, list[tuple[str, str, float, float]]] = {
    "litellm": [("tools-128k", "added_latency", 0, 1 / 50)],
    "nginx": [
        ("small", "added_latency", 0, 2.5),
        ("tools-128k", "added_latency", 0, 3),
        ("small", "throughput", 0.4, math.inf),
        ("stream", "throughput", 0.4, math.inf),
        ("tools-128k", "throughput", 0.5, math.inf),
    ],
    "nginx, only the last result new": [
        ("tools-128k", "added_latency", 0, 2),
        ("tools-128k", "throughput", 0.5, math.inf),
    ],
    "nginx, paced chunks": [("stream", "added_latency", 0, 1.5)],
}

Figures = dict[tuple[str, str, str], float]


@contextlib.contextmanager
def server(*command: str | Path) -> Iterator[tuple[int, int]]:
    """The process id and port of a program that prints its port last."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.pid, int(re.findall(r"\d+", process.stdout.readline())[-1])
        finally:
            process.terminate()


def taxed(port: int, *settings: str) -> Figures:
    with tempfile.TemporaryDirectory() as out:
        flags = [f"--set={s}" for s in (f"url=http://127.0.0.1:{port}", "model=m", *settings)]
        flags += ["--profile=own", "--only=contract,tax", "--allow-pending", f"--out={out}"]
        subprocess.run([BUILD / "fakrun", MANIFEST, *flags], stdout=subprocess.DEVNULL, check=True)
        metrics = json.loads(Path(out, "tax/result.json").read_text())["metrics"]
    return {
        (m["labels"]["case"], m["labels"].get("arm", ""), m["name"]): m["value"] for m in metrics
    }


def side_by_side(figures: Figures) -> None:
    print("\n| Case | Gateway | " + " | ".join(COLUMNS) + " |\n" + "|---" * 7 + "|")
    for case, arm in dict.fromkeys(key[:2] for key in figures):
        cells = [figures[case, arm, column] for column in COLUMNS]
        row = " | ".join(f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" for cell in cells)
        print(f"| `{case}` | {arm} | {row} |", flush=True)


def meet(meeting: str, port: int, *settings: str) -> None:
    peer = meeting.split(",")[0]
    litellm = CACHE / "litellm/bin/litellm" if peer == "litellm" else "absent"
    figures = taxed(port, f"litellm={litellm}", "throughput_s=1", *settings)
    print(f"\nBeside {meeting}")
    side_by_side(figures)
    for case, metric, low, high in TARGETS[meeting]:
        if (case, peer, metric) in figures:
            ratio = figures[case, "fakrun", metric] / figures[case, peer, metric]
            verdict = "met" if low <= ratio <= high else "MISSED"
            print(f"{case}: {metric} is {ratio:.3g} times {peer}'s: {verdict}", flush=True)


def open_streams() -> None:
    body = b'{"messages":[{"role":"user","content":"Hello"}],"stream":true}'
    head = b"POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"
    with contextlib.ExitStack() as stack:
        _, engine = stack.enter_context(server(BUILD / "tools/bench/server", "200", str(STREAMS)))
        flags = ["--listen=0", f"--upstream=http://127.0.0.1:{engine}"]
        pid, port = stack.enter_context(server(BUILD / "fakrun", "gateway", *flags))
        clients = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), 30))
            for _ in range(STREAMS)
        ]
        for client in clients:
            client.sendall(head % len(body) + body)
        for _ in range(10):
            assert all(client.recv(4096) for client in clients)
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    print(f"\nWith {STREAMS:,} open streams: {int(peak_kb) / 1024:.1f} MiB")


def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with server(BUILD / "tools/bench/instant") as (_, port):
        # Between a slow gateway's turns the others' caches go cold, so two also meet alone.
        meet("litellm", port, "count=150")
        meet("nginx", port, "count=2000")
        last = ("count=2000", "cases=tools-128k", "new_results=last")
        meet("nginx, only the last result new", port, *last)
        alone = ("litellm=absent", "nginx=absent", "cases=small", "throughput_s=0.1")
        drift = taxed(port, f"count={DRIFT_REQUESTS}", *alone)
    print(
        f"\nOver {DRIFT_REQUESTS:,} requests: {drift['small', '', 'latency_drift']:+.4f} ms, "
        f"{drift['small', '', 'memory_drift']:+.2f} MiB"
    )
    # Chunks that come at once are merged on the way, which can save more than a proxy costs.
    with server(BUILD / "tools/bench/instant", str(CHUNK_GAP_US)) as (_, port):
        meet("nginx, paced chunks", port, "count=400", "cases=stream", "concurrency=1")
    open_streams()


if __name__ == "__main__":
    main()
