#!/usr/bin/env python3
"""Runs fakrun's client and its peers against a server of known timing, each on its own core."""

from __future__ import annotations

import argparse
import math
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from clients import BUILD, CLIENTS, Client

TOKENS = 100
PATIENCE_S = 300
SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
BUSY_LOOP = f"import time\nend = time.time() + {PATIENCE_S}\nwhile time.time() < end: pass"


@dataclass(frozen=True)
class Trial:
    error_ms: float
    events_per_cpu_s: float
    startup_s: float
    memory_mb: float
    flagged: bool


@contextmanager
def started(
    command: list[str], core: int, folder: Path | None
) -> Iterator[subprocess.Popen[bytes]]:
    """With a folder, the program runs and writes there; without, its output is a pipe."""
    with ExitStack() as stack:
        output = stack.enter_context((folder / "output").open("wb")) if folder else subprocess.PIPE
        process = subprocess.Popen(
            command,
            bufsize=0,
            cwd=folder,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | {"VLLM_NO_USAGE_STATS": "1"},
            start_new_session=True,
            preexec_fn=lambda: os.sched_setaffinity(0, {core}),
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def family(pid: int) -> list[Path]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return [Path(f"/proc/{member}") for member in members]


def usage(processes: list[Path]) -> tuple[float, float]:
    """CPU seconds, and the sum of the peak resident sizes in MB."""
    cpu_ns = peak_kb = 0
    for process in processes:
        with suppress(OSError, IndexError):
            cpu_ns += sum(int(t.read_text().split()[0]) for t in process.glob("task/*/schedstat"))
            peak_kb += int((process / "status").read_text().split("VmHWM:")[1].split()[0])
    return cpu_ns / 1e9, peak_kb / 1024


def await_word(
    server: subprocess.Popen[bytes], client: subprocess.Popen[bytes] | None
) -> list[str]:
    assert server.stdout
    for _ in range(PATIENCE_S):
        if select.select([server.stdout], [], [], 1)[0]:
            return server.stdout.readline().decode().split()
        if client and client.poll() is not None:
            break
    raise RuntimeError("it ended or stalled before its requests were done")


def trial(client: Client, streams: int, rounds: int = 3, busy: bool = False) -> Trial:
    """CPU counts only while the load is on, so a slow start costs a client nothing here."""
    requests, gap_ms = streams * rounds, 40 if streams >= 1000 else 10
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        timed = requests - math.ceil(requests * client.canary_share)
        serve = [str(BUILD / "tools/bench/server"), str(gap_ms), str(timed)]
        server = stack.enter_context(started(serve, SERVER_CORE, None))
        port = await_word(server, None)[1]
        if busy:
            stack.enter_context(started([sys.executable, "-c", BUSY_LOOP], CLIENT_CORE, None))
        began = time.monotonic()
        command = client.command(port=port, streams=streams, requests=requests)
        process = stack.enter_context(started(command, CLIENT_CORE, folder))
        try:
            await_word(server, process)
            startup_s = time.monotonic() - began
            processes = family(process.pid)
            await_word(server, process)
            cpu_before, _ = usage(processes)
            time.sleep(0.3)
            processes = family(process.pid)
            true_ttft_ms = float(await_word(server, process)[1])
            cpu_after, memory_mb = usage(processes)
            process.wait(PATIENCE_S)
            error_ms = client.median_ttft_ms(folder) - true_ttft_ms
        except (RuntimeError, OSError) as problem:
            output = (folder / "output").read_text(errors="replace")[-2000:]
            raise RuntimeError(f"{client.program.name}: {problem}\n{output}") from problem
        flagged = "client-bound" in (folder / "output").read_text(errors="replace")
    rate = timed * TOKENS / (cpu_after - cpu_before)
    return Trial(error_ms, rate, startup_s, memory_mb, flagged)


def compare(names: list[str]) -> None:
    print("| Client | TTFT error (ms): 1 stream | 64 | 256 | 1,000 | 256, busy core ", end="")
    print("| Events per CPU-second, 256 | First request (s) | Memory at 1,000 (MB) |")
    print("|---" * 9 + "|")
    for name in names:
        client = CLIENTS[name]
        if not client.program.exists():
            print(f"| {name} | skipped: ./bootstrap bench installs it |")
            continue
        try:
            loads = [(1, 9, False), (64, 3, False), (256, 3, False), (1000, 2, False)]
            trials = [trial(client, *load) for load in [*loads, (256, 3, True)]]
        except RuntimeError as problem:
            if client.program.is_relative_to(BUILD):
                raise
            print(f"| {name} | failed |")
            print(problem, file=sys.stderr)
            continue
        errors = " | ".join(f"{t.error_ms:.2f}{' (flagged)' * t.flagged}" for t in trials)
        print(
            f"| {name} | {errors} | {trials[2].events_per_cpu_s:,.0f} "
            f"| {trials[0].startup_s:.3f} | {trials[3].memory_mb:.0f} |",
            flush=True,
        )


def scale() -> None:
    fakrun = CLIENTS["fakrun"]
    short, long = (trial(fakrun, 1000, rounds).memory_mb for rounds in (2, 10))
    print(
        f"\nMemory at 1,000 streams: {short:.1f} MB after 2,000 requests, {long:.1f} after 10,000"
    )
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as corpus:
        generate = "traces --sessions 400 --turns 250 --peak-tokens 1000000"
        subprocess.run([fakrun.program, *generate.split()], stdout=corpus, check=True)
        arguments = f"{fakrun.arguments} --traces {corpus.name} --think-time false"
        replay = trial(replace(fakrun, arguments=arguments), 64)
        size_gb = Path(corpus.name).stat().st_size / 1e9
    print(
        f"100,000 requests of up to a million tokens ({size_gb:.1f} GB), 64 sessions at a time: "
        f"first request after {replay.startup_s:.1f} s, {replay.memory_mb:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=[*CLIENTS, "scale"])
    chosen = parser.parse_args().only or [*CLIENTS, "scale"]
    os.sched_setaffinity(0, {SERVER_CORE})
    compare([name for name in CLIENTS if name in chosen])
    if "scale" in chosen:
        scale()


if __name__ == "__main__":
    main()
