#!/usr/bin/env python3
"""Times the five floors at the battery's parameters, one adjudication, and how the cost grows."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

FAKRUN = Path(os.environ["FAKRUN_BUILD"]) / "fakrun"
BATTERY = Path(__file__).resolve().parents[2] / "manifests/glm52-vllm.toml"
FLOORS = "contract,swebench-floor,turntax,sessionbench,fanbench,radixbench"
REPEATS = 5
GROWTH = (
    ("fanbench", "agents", 4_000),
    ("sessionbench", "agents", 200),
    ("sessionbench", "prefix", 200_000),
    ("radixbench", "scale", 500),
)


def timed(scratch: Path, *arguments: str | Path) -> tuple[float, list[Path]]:
    """The median seconds of whole runs, from the command to the report, and their folders."""
    seconds, folders = [], []
    for _ in range(REPEATS):
        folders.append(Path(tempfile.mkdtemp(dir=scratch)))
        began = time.monotonic()
        command = [FAKRUN, *arguments, "--allow-pending", "--out", folders[-1]]
        subprocess.run(command, capture_output=True, check=True)
        seconds.append(time.monotonic() - began)
    return statistics.median(seconds), folders


def battery(scratch: Path) -> list[Path]:
    labels = ["<15min"] * 4 + ["15min-1hr"] * 13 + ["1-4hr"] * 3
    difficulty = scratch / "difficulty.json"
    difficulty.write_text(json.dumps({f"invented-{i}": label for i, label in enumerate(labels)}))
    settings = ["--set=parser=none", f"--set=difficulty={difficulty}"]
    seconds, folders = timed(scratch, BATTERY, "--only", FLOORS, *settings)
    print(f"The five floors together: {seconds:.2f} s\n")
    return folders


def adjudication(folders: list[Path]) -> None:
    samples: dict[str, list[float]] = {}
    for folder in folders:
        calls = (folder / "turntax/evidence/calls.jsonl").read_text().splitlines()
        times = json.loads((folder / "turntax/evidence/timing.json").read_text())
        for call, ns in zip(calls, times, strict=True):
            samples.setdefault(json.loads(call)["guarded"]["class"], []).append(ns)
        spawned = json.loads((folder / "swebench-floor/evidence/timing.json").read_text())
        samples.setdefault("a spawned hook", []).extend(spawned["spawned_ns"])
    print("| Call | Nanoseconds |\n|---|---|")
    for name in sorted(samples, key=lambda name: statistics.median(samples[name])):
        print(f"| {name} | {statistics.median(samples[name]):,.0f} |")


def growth(scratch: Path) -> None:
    print("\n| Floor | Option | Seconds | At ten times that | Ratio |\n" + "|---" * 5 + "|")
    for floor, option, size in GROWTH:
        small, large = (
            timed(scratch, "rung", floor, f"--{option}={value}")[0] for value in (size, 10 * size)
        )
        row = f"| `{floor}` | `{option}` = {size:,} | {small:.2f} | {large:.2f}"
        print(f"{row} | {large / small:.1f} |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        adjudication(battery(Path(scratch)))
        growth(Path(scratch))


if __name__ == "__main__":
    main()
