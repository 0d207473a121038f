"""Stores what a release promises: freeze.py FOLDER, run in that release's built checkout.

FOLDER must hold vendor.c, a rung that uses the library.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import release
from harness import BUILD, MANIFESTS, SHORT_DEMO, SOURCE, Run, entry, fakrun, two_arms
from release import LIBRARIES, output
from swebench_setup import PYTHON, row, stand_ins, write_rows

ARMS = ["raw", "gateway"]
LOAD = {"concurrency": 2, "requests": 4, "warmup": 0, "input_tokens": 64, "output_tokens": 8}


def simulator(id, *flags):
    listen = f"127.0.0.1:${{{id}.port}}"
    return entry("service", id, command=["fakrun", "sim", "--listen", listen, "--model=m", *flags])


def disaggregated(prefill_role):
    def at(id):
        return f"127.0.0.1:${{{id}.port}}"

    pages = [f"{role}=http://{at(role)}/metrics" for role in ("prefill", "decode")]
    return (
        simulator("prefill", *prefill_role)
        + simulator("decode", "--role=decode")
        + simulator("sidecar", "--role=sidecar", "--decode", at("decode"))
        + simulator(
            "router", "--role=router", "--prefill", at("prefill"), "--decode", at("sidecar")
        )
        + entry(
            "arm", "split", url=f"http://{at('router')}", model="demo-model", metrics_urls=pages
        )
        + entry("rung", "sweep-split", plugin="sweep", arm="split", **LOAD)
        + entry("rung", "llmd-witness", stp="sweep-split")
    ).replace("--model=m", "--model=demo-model")


def comparison():
    return entry("rung", "swebench-compare", arms=ARMS, dataset="tasks.jsonl", python="./python")


def passing():
    """All fifteen rungs."""
    return (
        (MANIFESTS / "demo.toml").read_text()
        + entry("rung", "fidelity", arms=ARMS)
        + entry("rung", "tax-cases", plugin="tax", arms=ARMS, count=8, cases="tool-call")
        + "concurrency = 2\nthroughput_s = 0.2\n"
        + entry("rung", "live", plugin="sessionbench", arm="raw", turns=3, agents=2, prefix=64)
        + comparison()
        + entry("rung", "llmd", recipe="recipe.yaml")
        + disaggregated(["--role=prefill"])
    )


def failing():
    """Each way of not passing: FAIL, ERROR, PENDING and BLOCKED."""
    text = two_arms(
        "http://127.0.0.1:${engine.port}", ["./unfaithful.py", "seed", "@PORT@", "@UPSTREAM@"]
    )
    return (
        'format = 1\nname = "failing"\n'
        + text.replace('"m"', '"demo-model"')
        + simulator("engine").replace("--model=m", "--model=demo-model")
        + entry("arm", "broken", fronts="raw", command=["false", "@PORT@"])
        + entry("rung", "preflight", gpu_name="H100", gpu_count=8, gpu_memory_total_gb=640)
        + entry("rung", "turntax", needs="preflight")
        + entry("rung", "witness", arms=ARMS)
        + entry("rung", "fidelity", arms=ARMS, disconnect_s=1)
        + entry("rung", "tax", arms=ARMS, count=8, cases="small", baseline="baseline.json")
        + entry("rung", "unstarted", plugin="tax", arms=["raw", "broken"])
        + entry("rung", "sweep", arm="raw", request_timeout_s=0.001, **LOAD)
        + comparison()
        + entry("rung", "llmd", recipe="faulty.yaml")
        + entry("rung", "swebench-floor")
        + disaggregated([])
        + entry("rung", "contract")
    )


def lay_out_inputs(work):
    shutil.copy(PYTHON, work / "python")
    shutil.copy(MANIFESTS / "demo-difficulty.json", work)
    shutil.copy(MANIFESTS / "recipes/glm52-h200-mtp.yaml", work / "recipe.yaml")
    faulty = (
        (work / "recipe.yaml").read_text().replace("language-model-only", "skip-tokenizer-init")
    )
    (work / "faulty.yaml").write_text(faulty)
    shutil.copy(SOURCE / "tests/support/mocks.py", work)
    gateway = (SOURCE / "tests/support/unfaithful.py").read_text()
    (work / "unfaithful.py").write_text("#!/usr/bin/env python3\n" + gateway)
    (work / "unfaithful.py").chmod(0o755)
    write_rows(work / "tasks.jsonl", [row("made__up-1"), row("made__up-2")])
    small = {"tokens": 4, "added_latency": 0.001, "ci95": [0.001, 0.001]}
    baseline = {"format": 1, "model": "demo-model", "evidence": "simulated"}
    (work / "baseline.json").write_text(json.dumps(baseline | {"cases": {"small": small}}))


def store_runs(folder, work):
    def run(name, text, *flags, plan=None):
        (work / f"{name}.toml").write_text(text)
        done = Run(work / name, f"{name}.toml", *flags, cwd=work, env=stand_ins(work, plan))
        assert done.code != 2, done
        return done

    def pack(done, name, *flags):
        archive = folder / f"runs/{name}.tar.zst"
        packed = fakrun("pack", done.folder, "-o", archive, "--sign", work / "key.pem", *flags)
        assert packed.returncode == 0, packed.output
        outcomes[name] = {"status": done.status, "rungs": done.statuses}

    outcomes = {}
    lay_out_inputs(work)
    (folder / "runs").mkdir()
    output("openssl", "genpkey", "-algorithm", "ed25519", "-out", work / "key.pem")
    output("openssl", "pkey", "-in", work / "key.pem", "-pubout", "-out", folder / "signer.pem")
    done = run("passing", passing(), *SHORT_DEMO, plan={"made__up-2 gateway": "quarantined"})
    pack(done, "passing")
    pack(done, "public", "--public")
    pack(run("failing", failing(), plan={"gateway": "no replies"}), "failing")
    run("resumed", passing(), *SHORT_DEMO, plan={"made__up-2 raw": "cut short"})
    pack(run("resumed", passing(), "--resume", "--set=count=9"), "resumed")
    floors = (
        'format = 1\nname = "complete"\n' + entry("rung", "contract") + entry("rung", "turntax")
    )
    pack(run("complete", floors), "complete")
    return outcomes


def declarations(folder, work):
    """C that compiles only against headers that declare all that these do, in the same way."""
    names = sorted(path.name for path in (folder / "include/fakrun").iterdir())
    includes = "".join(f"#include <fakrun/{name}>\n" for name in names)
    (work / "all.c").write_text(includes)
    flags = [f"-I{folder}/include", *output("pkg-config", "--cflags", *LIBRARIES).split()]
    debug = ["-g", "-fno-eliminate-unused-debug-types", "-aux-info", "all.txt"]
    output("gcc", *flags, *debug, "-c", "all.c", cwd=work)
    lines = re.findall(r"/fakrun/.*\*/ (extern .*;)$", (work / "all.txt").read_text(), re.M)
    lines = [line.replace("__va_list_tag *", "va_list") for line in lines]
    headers = output("gcc", *flags, "-E", "-dM", "all.c", cwd=work)
    for macro in sorted(re.findall(r"^#define (FAK_\w+)", headers, re.M)):
        lines += [f"#ifndef {macro}\n#error {macro} is gone\n#endif"]
    abi = re.findall(r"^struct (\w+) \{", (folder / "include/fakrun/rung.h").read_text(), re.M)
    script = SOURCE / "tests/support/freeze_layout.py"
    asked = ["-ex", f"python ABI = {abi}", "-x", script]
    return includes + "\n".join(lines) + "\n" + output("gdb", "-batch", *asked, work / "all.o")


def build_vendor(folder):
    flags = output("pkg-config", "--cflags", "--libs", *LIBRARIES).split()
    sources = [f"-I{folder}/include", folder / "vendor.c", BUILD / "sdk/libfakrun.a"]
    small = ["-Os", "-s", "-fvisibility=hidden", "-Wl,--as-needed"]
    output("cc", "-shared", "-fPIC", *small, *sources, *flags, "-lm", "-o", folder / "vendor.so")


def freeze(folder, work):
    shutil.copytree(SOURCE / "sdk/fakrun", folder / "include/fakrun")
    shutil.copytree(MANIFESTS, folder / "manifests")
    (folder / "declarations.c").write_text(declarations(folder, work))
    build_vendor(folder)
    documents = {
        "help": release.helps(),
        "options": release.plugins(),
        "plans": release.plans(folder / "manifests"),
        "symbols": release.symbols(),
        "requests": release.request_bodies(work),
        "outcomes": store_runs(folder, work),
    }
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(sys.argv[1]).resolve(), Path(scratch))
