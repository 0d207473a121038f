import os

import pytest
from harness import BUILD

FAKE_DRIVER = {"LD_LIBRARY_PATH": str(BUILD / "tests/cuda")}


@pytest.fixture
def preflight(run, tmp_path):
    def check(*arguments, cuda=None, smi="exit 9", engine="absent-engine"):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{smi}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        env = FAKE_DRIVER | {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "PYTHONPATH": str(tmp_path),
        }
        env |= {"FAKE_CUDA": cuda} if cuda else {}
        done = run("rung", "preflight", "--engine", engine, *arguments, env=env)
        done.report = done.json("preflight/preflight.json") if done.code != 2 else None
        done.verdict = done.report and done.report["summary"]["node_verdict"]
        return done

    return check


def planned(name, count, total_gb):
    return ["--gpu-name", name, "--gpu-count", count, "--gpu-memory-total-gb", total_gb]


@pytest.mark.parametrize(
    ("quant", "need", "per_card"),
    [
        ("bf16", 1731.9, 223.5),
        ("fp8", 865.9, 115.2),
        ("nvfp4", 527.8, 73.0),
        ("w4afp8", 423.2, 59.9),
        ("int4", 432.4, 61.0),
    ],
)
def test_what_each_quant_needs(preflight, quant, need, per_card):
    engine = preflight("--quant", quant, *planned("B200", 8, 1440)).report["engines"][0]
    assert (engine["required_vram_gb"], engine["required_per_gpu_vram_gb"]) == (need, per_card)


@pytest.mark.parametrize(
    ("node", "more", "verdict", "recommended"),
    [
        (("NVIDIA H200", 8, 1128), [], "READY_PENDING_INSTALL", "fp8"),
        (("NVIDIA H20", 8, 768), ["--quant=int4"], "READY_PENDING_INSTALL", "w4afp8"),
        (("A100-SXM4-80GB", 16, 1280), [], "BLOCKED_ARCH", None),
        (("Mystery 9000", 8, 2000), [], "BLOCKED_ARCH", None),
        (("H200", 8, 1128), ["--quant=nvfp4"], "BLOCKED_QUANT_ARCH", "fp8"),
        (("H100", 8, 640), [], "BLOCKED_MEMORY", "w4afp8"),
        (("H100", 8, 440), ["--quant=w4afp8"], "BLOCKED_MEMORY", None),
        (("H200", 8, 1128), ["--context-length=1048576"], "BLOCKED_MEMORY", "w4afp8"),
        (("H200", 8, 1128), ["--require-gpu-name=h200"], "READY_PENDING_INSTALL", "fp8"),
        (("GH200", 8, 1128), ["--require-gpu-name=H200"], "BLOCKED", "fp8"),
        (
            ("RTX 4090", 1, 24),
            ["--weights-gb=16", "--min-capability=8"],
            "READY_PENDING_INSTALL",
            "fp8",
        ),
    ],
)
def test_the_decision_table(preflight, node, more, verdict, recommended):
    done = preflight(*planned(*node), *more)
    assert (done.verdict, done.report["summary"]["recommended_quant"]) == (verdict, recommended)
    ready = verdict.startswith("READY")
    assert done.status == ("REHEARSAL" if ready else "PENDING_MEASUREMENT")
    assert ready or "What would work" in done.result("preflight")["reason"]


def test_local_cards_stay_out_of_a_plan(preflight):
    done = preflight("--gpu-name", "H200", cuda="8 9 0 143771 143000 NVIDIA H200")
    assert (done.verdict, done.report["nvidia_smi"]["gpus"]) == ("BLOCKED_MEMORY", [])


def test_the_driver_is_asked_first(preflight, tmp_path):
    (tmp_path / "an_engine.py").write_text("print('noise')\n__version__ = '1.2'\n")
    done = preflight(cuda="8 9 0 143771 143000 NVIDIA H200", engine="an_engine")
    assert (done.verdict, done.status) == ("READY", "COMPLETE")
    assert done.report["nvidia_smi"]["source"] == "cuda-driver"
    assert done.report["engine_probes"]["an_engine"]["version"] == "1.2"
    assert done.json("run.json")["pins"]["rungs"]["preflight"]["pins"]["gpu_count"] == 8


def test_memory_that_others_hold_blocks(preflight):
    done = preflight(cuda="8 9 0 143771 20000 NVIDIA H200")
    assert (done.verdict, done.failed_checks("preflight")) == ("BLOCKED_MEMORY", {"free_memory"})
    assert "stopping what holds that memory" in done.stdout


def test_an_old_nvidia_smi_and_one_small_card(preflight):
    smi = """case $1 in *compute_cap*) echo 'not a valid field'; exit 2; esac
        for i in 0 1 2 3 4 5 6; do echo "$i, NVIDIA H200, 143771, [N/A]"; done
        echo '7, NVIDIA H100, 81559, [N/A]'"""
    done = preflight(smi=smi)
    node = done.report["node"]
    assert (node["compute_cap"], node["compute_cap_source"]) == (9, "name")
    assert (done.verdict, node["per_gpu_vram_gb"]) == ("BLOCKED_MEMORY", 79.6)


def test_a_model_on_the_cpu(preflight):
    small = preflight("--min-capability=0", "--weights-gb=0.1", "--quant=q8_0")
    assert (small.status, small.report["summary"]["arch"]) == ("COMPLETE", "cpu")
    assert preflight("--min-capability=0", "--weights-gb=1e6").verdict == "BLOCKED_MEMORY"


def test_an_unknown_quant_needs_its_size(preflight):
    done = preflight("--quant=q8_0")
    assert (done.code, "give weights_gb" in done.output) == (2, True)
