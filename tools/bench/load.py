#!/usr/bin/env python3
"""Runs fakrun's client and its peers against a server of known timing, each on its own core."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from clients import BUILD, CLIENTS, Client, Load
from trials import ALL_CORES, SERVER_CORE, trial

FAKRUN = CLIENTS["fakrun"]
LOADS = [
    Load(1, 9),
    Load(64, 192),
    Load(256, 768),
    Load(1000, 2000, gap_ms=40),
    Load(256, 768, busy=True),
]
UNPACED = Load(16, 20000, tokens=1000, gap_ms=0)


def fakrun_with(arguments: str) -> Client:
    return replace(FAKRUN, arguments=f"{FAKRUN.arguments} {arguments}")


def compare(names: list[str]) -> None:
    print("| Client | TTFT error (ms): 1 stream | 64 | 256 | 1,000 | 256, busy core ", end="")
    print("| Events per CPU-second, 256 | First request (s) | Memory at 1,000 (MB) |")
    print("|---" * 9 + "|")
    for name in names:
        client = CLIENTS[name]
        if not client.program.exists():
            print(f"| {name} | skipped: {client.program} is not installed |")
            continue
        try:
            trials = [trial(client, load) for load in LOADS]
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


def in_pairs() -> None:
    """The machine's speed drifts, so each ratio is of two trials in a row."""
    print()
    for name in ("bare reader", "vllm-rs bench serve"):
        if not CLIENTS[name].program.exists():
            continue
        shares = sorted(
            trial(FAKRUN, LOADS[2]).events_per_cpu_s
            / trial(CLIENTS[name], LOADS[2]).events_per_cpu_s
            for _ in range(7)
        )
        print(
            f"Events per CPU-second over those of {name}, seven pairs at 256 streams: "
            f"{median(shares):.0%}, from {shares[0]:.0%} to {shares[-1]:.0%}"
        )


def many_streams() -> None:
    """The same requests at the same rate; ten times the gap keeps ten times as many open."""
    print("\n| Streams | Median request late (ms) | TTFT error (ms) | Memory (MB) ", end="")
    print("| Events per CPU-second |\n" + "|---" * 5 + "|")
    for streams in (1000, 10000):
        load = Load(streams * 3 // 2, 40000, tokens=20, gap_ms=streams // 25)
        done = trial(fakrun_with("--rate 1250"), load)
        print(
            f"| {streams:,}{' (flagged)' * done.flagged} | {done.late_ms:.2f} "
            f"| {done.error_ms:.3f} | {done.memory_mb:.0f} | {done.events_per_cpu_s:,.0f} |"
        )


def protocols() -> None:
    print("\n| Protocol | Events per CPU-second, from a server that does not pause |\n|---|---|")
    for name in ("chat", "completions", "messages", "responses"):
        done = trial(fakrun_with(f"--protocol {name}"), UNPACED)
        print(f"| {name} | {done.events_per_cpu_s:,.0f} |")


def threads() -> None:
    print(f"\n| Sending threads, on {len(ALL_CORES)} cores | Events a second | Per CPU-second |")
    print("|---" * 3 + "|")
    for count in (n for n in (1, 2, 4, 8, 16) if n <= len(ALL_CORES)):
        load = replace(UNPACED, requests=2 * UNPACED.requests, threads=count)
        done = trial(fakrun_with(f"--threads {count}"), load)
        print(f"| {count} | {done.events_per_s:,.0f} | {done.events_per_cpu_s:,.0f} |")


def memory() -> None:
    short, long = (trial(FAKRUN, Load(1000, n, gap_ms=40)).memory_mb for n in (2000, 10000))
    print(
        f"\nMemory at 1,000 streams: {short:.1f} MB after 2,000 requests, {long:.1f} after 10,000"
    )


def corpus() -> None:
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        generate = "traces --sessions 400 --turns 250 --peak-tokens 1000000"
        subprocess.run([FAKRUN.program, *generate.split()], stdout=file, check=True)
        os.fsync(file.fileno())
        replay = trial(fakrun_with(f"--traces {file.name} --think-time false"), LOADS[1])
        size_gb = Path(file.name).stat().st_size / 1e9
    print(
        f"\n100,000 requests of up to a million tokens ({size_gb:.1f} GB), 64 sessions at a time: "
        f"first request after {replay.startup_s:.1f} s, {replay.memory_mb:.0f} MB"
    )


def main() -> None:
    steps = (in_pairs, many_streams, protocols, threads, memory, corpus)
    parts = {step.__name__: step for step in steps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=[*CLIENTS, *parts])
    chosen = parser.parse_args().only or [*CLIENTS, *parts]
    os.sched_setaffinity(0, {SERVER_CORE})
    if names := [name for name in CLIENTS if name in chosen]:
        compare(names)
    for name, step in parts.items():
        if name in chosen:
            step()


if __name__ == "__main__":
    main()
