import shutil
import statistics
import subprocess
import sys

import pytest
from harness import BUILD, EMULATED, SOURCE, configured, needs_nvcc, processor_runs

QUICK = ("--topk=96", "--duration-s=0")
ON_GPU = ("rung", "dsa", "--backend=cuda", "--topk=40", "--context=70")


def test_the_figures_follow_from_the_times(demo):
    report = demo.json("dsa/dsa.json")
    assert (report["evidence"], "not serving throughput" in report["scope"]) == ("kernel", True)
    ms = {}
    for stage, flops, moved in [
        ("indexer", 8192 * 32768, 136 * 32768 + 4224),
        ("topk", 0, 4 * 32768 + 8192),
        ("attention", 139264 * 2048, 660 * 2048 + 139264),
    ]:
        found = {
            m["name"]: m["value"]
            for m in report["metrics"]
            if m["labels"] == {"stage": stage, "context": "32768"}
        }
        ms[stage], peak = found["time"], report["ceilings"]
        assert found.get("flops_per_s", 0) == pytest.approx(1000 * flops / ms[stage])
        assert found["bytes_per_s"] == pytest.approx(1000 * moved / ms[stage])
        least_s = max(flops / peak["flops_per_s"], moved / peak["bytes_per_s"])
        assert found["fraction_of_peak"] == pytest.approx(1000 * least_s / ms[stage])
    per_token = demo.metric("dsa", "attention_per_token", context="32768")["value"]
    assert per_token == pytest.approx(21 * (ms["indexer"] + ms["topk"]) + 78 * ms["attention"])
    assert "measured ceiling" in (demo.folder / "dsa/roofline.svg").read_text()


def test_the_crossover_lies_where_the_leads_line_crosses_zero(demo):
    points = [p for p in demo.lines("dsa/evidence/points.jsonl") if p["kind"] != "context"]
    ms = {
        (p["kind"], p["context"]): [statistics.median(s) for s in p["ms"].values()] for p in points
    }

    def lead(context):
        indexer, topk, attention = ms["sparse", context]
        dense = ms.get(("dense", context), ms["sparse", context])[2]
        return 78 * (dense - attention) - 21 * (indexer + topk)

    high = points[-1]["context"]
    low = high // 2
    expected = low + (high - low) * lead(low) / (lead(low) - lead(high))
    assert demo.json("dsa/dsa.json")["crossover_context"] == pytest.approx(expected, abs=1)


def test_prefill_counts_only_the_keys_that_a_query_sees(run):
    sizes = ("--context=100", "--queries=10", "--batch=2", "--crossover=false")
    done = run(
        "rung", "dsa", "--backend=cpu", "--mode=prefill", "--shape=deepseek-v3.2", *sizes, *QUICK
    )
    (point,) = done.json("dsa/dsa.json")["points"]
    seen = range(91, 101)
    assert point["indexer"]["flops"] == 2 * 2 * 64 * 128 * sum(seen)
    assert point["attention"]["flops"] == 2 * 2 * 128 * 1088 * sum(min(n, 96) for n in seen)
    assert done.verify().returncode == 0


@pytest.mark.parametrize("name", ["avx2", "avx512", "avx512-bf16"])
def test_the_ceiling_is_the_processors_whichever_kernels_are_timed(run, name):
    flags = ("--backend=cpu", f"--instructions={name}", "--context=99", "--crossover=false")
    done = run("rung", "dsa", *flags, *QUICK)
    if not processor_runs(name):
        assert (done.code, f"can't run the {name}" in done.result("dsa")["reason"]) == (3, True)
        return
    report = done.json("dsa/dsa.json")
    ceilings = report["ceilings"]
    assert (done.code, report["kernels"]["variant"]) == (0, name)
    assert ceilings["flops_per_s"] >= ceilings["own_flops_per_s"]
    assert f"the ceiling is that of {ceilings['instructions']}" in done.notes("dsa")


@pytest.mark.parametrize(
    ("python", "reason"), [("no-such-python", "can't be started"), ("./bare", "'torch'")]
)
def test_other_kernels_are_pending_without_their_python(run, tmp_path, python, reason):
    (tmp_path / "bare").write_text(f'#!/bin/sh\nexec {sys.executable} -I -S "$@"\n')
    (tmp_path / "bare").chmod(0o755)
    python = tmp_path / python if "/" in python else python
    done = run("rung", "dsa", "--backend=pytorch", "--python", python, "--context=99")
    assert (done.code, reason in done.result("dsa")["reason"]) == (3, True), done


def test_a_python_that_ends_fails_the_rung(run):
    done = run("rung", "dsa", "--backend=pytorch", "--python=false", "--context=99")
    assert (done.code, "process ended" in done.result("dsa")["reason"]) == (1, True), done


def test_the_reference_says_that_nothing_checked_it(run):
    done = run(
        "rung", "dsa", "--plain=true", "--backend=cpu", "--context=99", "--crossover=false", *QUICK
    )
    assert (done.code, "checked against nothing else" in done.notes("dsa")) == (0, True)


@pytest.mark.parametrize(
    ("file", "right", "wrong", "check"),
    [
        (
            "indexer.h",
            "larger(sums.high[key], zero)",
            "sums.high[key]",
            "agrees_with_reference",
        ),
        ("topk.c", "(cut.ties > 0)", "(cut.ties > 1)", "agrees_with_reference"),
        ("attention.h", "LOG2_E 1.44269504F", "LOG2_E 1.43F", "agrees_with_reference"),
        (
            "indexer.h",
            "totals[i] *",
            "totals[i] * (float)(problem->context != 2000) *",
            "timed_calls_agree",
        ),
    ],
)
def test_a_planted_error_fails_the_rung(run, tmp_path, file, right, wrong, check):
    kernels = shutil.copytree(SOURCE / "kernels/dsa/x86", tmp_path / "kernels/dsa/x86")
    source = (kernels / file).read_text()
    assert right in source
    (kernels / file).write_text(source.replace(right, wrong))
    parts = [
        *(BUILD / "plugins/dsa").glob("*.o"),
        BUILD / "kernels/libdsa.a",
        BUILD / "sdk/libfakrun.a",
    ]
    command = [
        "cc",
        "-shared",
        "-fPIC",
        "-O1",
        "-I.",
        f"-I{SOURCE}",
        *configured("SANITIZERS").split(),
    ]
    command += [kernels / "avx2.c", kernels / "topk.c"]
    subprocess.run([*command, *parts, "-lcjson", "-lm", "-o", "dsa.so"], cwd=tmp_path, check=True)
    flags = ("--backend=cpu", "--instructions=avx2", "--context=2000", "--crossover=false", *QUICK)
    done = run("rung", "dsa", "--plugin-path", tmp_path, *flags)
    assert (done.code, done.failed_checks("dsa"), done.result("dsa")["metrics"]) == (1, {check}, [])
    assert file[:-2] in done.result("dsa")["reason"]


@needs_nvcc
def test_an_emulated_gpu_gives_no_time(run):
    done = run(*ON_GPU, env=EMULATED)
    assert (done.status, done.result("dsa")["metrics"]) == ("REHEARSAL", [])
    assert done.json("dsa/dsa.json")["kernels"]["variant"] == "mma"
    assert [p["ms"]["indexer"] for p in done.lines("dsa/evidence/points.jsonl")] == [[]]


@needs_nvcc
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"EMULATED_WRONG": "indexer_mma_32"}, "indexer differs from the reference"),
        ({"EMULATED_FAULT": "attention_mma_decode"}, "CUDA_ERROR_ILLEGAL_ADDRESS"),
    ],
)
def test_a_tensor_core_kernel_that_fails_gives_way_to_the_plain_one(run, fault, said):
    done = run(*ON_GPU, env=EMULATED | fault)
    assert (done.code, done.json("dsa/dsa.json")["kernels"]["variant"]) == (0, "plain")
    assert said in done.result("dsa")["waivers"][0]["detail"]


@needs_nvcc
def test_a_gpu_whose_every_variant_is_wrong_fails(run):
    done = run(*ON_GPU, env=EMULATED | {"EMULATED_WRONG": "topk_select"})
    assert (done.code, done.failed_checks("dsa")) == (1, {"agrees_with_reference"})


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ({"LD_LIBRARY_PATH": str(BUILD / "tests/cuda")}, "the CUDA driver lacks"),
        (EMULATED | {"EMULATED_DEVICE": "8 2 81000"}, "is sm_80, and the kernels need sm_90"),
        pytest.param(
            EMULATED | {"EMULATED_DEVICE": "9 2 900"}, "another program holds 99%", marks=needs_nvcc
        ),
    ],
)
def test_without_a_capable_gpu_it_is_pending(run, env, reason):
    done = run(*ON_GPU, env=env)
    assert (done.code, reason in done.result("dsa")["reason"]) == (3, True), done


def test_auto_falls_back_to_the_cpu_and_says_why(run):
    old = EMULATED | {"EMULATED_DEVICE": "8 2 81000"}
    done = run("rung", "dsa", "--context=99", "--crossover=false", *QUICK, env=old)
    assert (done.code, "sm_80" in done.notes("dsa")) == (0, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--context=16000000", "--batch=60000"], "GB are available"),
        (["--context=0"], "context"),
        (["--queries=4"], "decode has one query"),
        (["--backend=rocm"], "backend"),
        (["--backend=external"], "set both or neither"),
        (["--backend=pytorch", "--plain=true"], "only our own kernels"),
        (["--backend=cuda", "--instructions=avx2"], "for the CPU"),
    ],
)
def test_a_bad_option_is_refused(run, flags, message):
    done = run("rung", "dsa", "--mode=decode", *flags)
    assert (done.code, message in done.output) == (2, True), done
