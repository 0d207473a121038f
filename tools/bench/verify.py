#!/usr/bin/env python3
"""Times `fakrun verify` on runs of growing size, beside sha256sum on the same files.

The runs are real sweeps of the simulator at full speed. Their figures mean nothing, and the sweep
may well call them client-bound; verifying recomputes them all the same.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

FAKRUN = Path(os.environ["FAKRUN_BUILD"]) / "fakrun"
SIZES = (10_000, 100_000, 1_000_000)
MANIFEST = """
format = 1
name = "large"

[[service]]
id = "engine"
command = ["fakrun", "sim", "--listen", "127.0.0.1:${engine.port}", "--model", "m",
           "--ttft-ms", "0", "--tpot-ms", "0"]

[[arm]]
id = "raw"
url = "http://127.0.0.1:${engine.port}/v1"

[[rung]]
id = "sweep"
arm = "raw"
concurrency = 64
input_tokens = 32
output_tokens = 16
requests = %d
"""


def timed(*command: str | Path, folder: Path | None = None) -> tuple[float, float, str]:
    """Seconds, the peak megabytes of its largest process, and what it printed."""
    began = time.monotonic()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6, output


def verified(run: Path) -> str:
    seconds, megabytes, output = timed(FAKRUN, "verify", run, "--json")
    if not json.loads(output)["verified"]:
        raise SystemExit(f"{run} does not verify:\n{output}")
    return f"{seconds:.2f} | {megabytes:.0f}"


def measure(scratch: Path, requests: int) -> str:
    manifest, run, archive = scratch / "large.toml", scratch / "run", scratch / "run.tar.zst"
    manifest.write_text(MANIFEST % requests)
    subprocess.run([FAKRUN, manifest, "--out", run], capture_output=True)
    metrics = json.loads((run / "sweep/result.json").read_text())["metrics"]
    (counted,) = (metric["value"] for metric in metrics if metric["name"] == "requests_ok")
    subprocess.run([FAKRUN, "pack", run, "-o", archive], capture_output=True, check=True)
    size = sum(path.stat().st_size for path in run.rglob("*") if path.is_file())
    hashing_s = timed("sha256sum", "--quiet", "-c", "SHA256SUMS", folder=run)[0]
    row = f"| {counted:,} | {size / 1e6:.0f} | {hashing_s:.2f}"
    return f"{row} | {verified(run)} | {verified(archive)} |"


def main() -> None:
    print(
        "| Requests | Run (MB) | `sha256sum -c` (s) | Folder (s) | (MB) | `.tar.zst` (s) | (MB) |"
    )
    print("|---" * 7 + "|")
    for requests in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(Path(scratch), requests), flush=True)


if __name__ == "__main__":
    main()
