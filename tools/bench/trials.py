"""Runs one client against the server of known timing, each on its own core."""

from __future__ import annotations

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
from dataclasses import dataclass
from pathlib import Path

from clients import BUILD, Client, Load

PATIENCE_S = 300
ALL_CORES = os.sched_getaffinity(0)
SERVER_CORE, CLIENT_CORE = sorted(ALL_CORES)[:2]
BUSY_LOOP = f"import time\nend = time.time() + {PATIENCE_S}\nwhile time.time() < end: pass"


@dataclass(frozen=True)
class Trial:
    error_ms: float
    events_per_cpu_s: float
    startup_s: float
    memory_mb: float
    flagged: bool
    events_per_s: float
    late_ms: float


@contextmanager
def started(
    command: list[str], cores: set[int], folder: Path | None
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
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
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


def trial(client: Client, load: Load) -> Trial:
    """CPU counts only while the load is on, so a slow start costs a client nothing here."""
    cores = ALL_CORES if load.threads else {CLIENT_CORE}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        timed = load.requests - math.ceil(load.requests * client.canary_share)
        serve = [str(BUILD / "tools/bench/server"), *map(str, (load.gap_ms, timed, load.tokens))]
        server = stack.enter_context(started(serve, {SERVER_CORE}, None))
        port = await_word(server, None)[1]
        if load.busy:
            stack.enter_context(started([sys.executable, "-c", BUSY_LOOP], {CLIENT_CORE}, None))
        began = time.monotonic()
        process = stack.enter_context(started(client.command(folder, port, load), cores, folder))
        try:
            await_word(server, process)
            startup_s = time.monotonic() - began
            processes = family(process.pid)
            await_word(server, process)
            loaded = time.monotonic()
            cpu_before, _ = usage(processes)
            time.sleep(0.1)
            processes = family(process.pid)
            true_ttft_ms = float(await_word(server, process)[1])
            load_s = time.monotonic() - loaded
            cpu_after, memory_mb = usage(processes)
            process.wait(PATIENCE_S)
            error_ms = client.median_ttft_ms(folder) - true_ttft_ms
            late_ms = client.median_late_ms(folder)
        except (RuntimeError, OSError) as problem:
            output = (folder / "output").read_text(errors="replace")[-2000:]
            raise RuntimeError(f"{client.program.name}: {problem}\n{output}") from problem
        flagged = "client-bound" in (folder / "output").read_text(errors="replace")
    events = timed * load.tokens
    rate = events / (cpu_after - cpu_before)
    return Trial(error_ms, rate, startup_s, memory_mb, flagged, events / load_s, late_ms)
