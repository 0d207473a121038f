"""The dsa rung with kernels that are not ours, on the real PyTorch and vLLM's real signatures."""

import pytest
from harness import SOURCE
from vllm_setup import VLLM

QUICK = ("rung", "dsa", "--python", VLLM.with_name("python"), "--crossover=false", "--duration-s=0")
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize("mode", [["--batch=2"], ["--mode=prefill", "--queries=40"]], ids=str)
def test_pytorch_is_checked_and_timed_as_ours_is(run, mode):
    done = run(*QUICK, "--backend=pytorch", "--context=700", "--topk=256", *mode, env=NO_GPU)
    assert done.code == 0, done
    report = done.json("dsa/dsa.json")
    assert "with PyTorch 2." in report["kernels"]["device"]
    assert 0 < report["points"][0]["attention"]["fraction_of_peak"] < 1
    assert done.verify().returncode == 0


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        (".relu_()", "", "indexer differs"),
        ("sorted=False).indices", "largest=False).indices", "topk differs"),
        ("return torch.nn", "best[:, 0] = best[:, 1]; return torch.nn", "topk differs"),
        ("* self.call.scale", "/ 24", "attention differs"),
        ("self.call = call", "self.call = cal", "NameError"),
    ],
)
def test_a_wrong_implementation_gives_no_figure(run, tmp_path, right, wrong, said):
    source = (SOURCE / "plugins/dsa/python/pytorch_kernels.py").read_text()
    assert right in source
    (tmp_path / "mine.py").write_text(source.replace(right, wrong))
    flags = ("--backend=external", "--implementation", tmp_path / "mine.py", "--topk=96")
    done = run(*QUICK, *flags, "--context=99", env=NO_GPU)
    assert (done.code, done.failed_checks("dsa")) == (1, {"agrees_with_reference"}), done
    assert (said in done.result("dsa")["reason"], done.result("dsa")["metrics"]) == (True, [])


@pytest.mark.parametrize(
    "shape",
    [
        ["--topk=512"],
        ["--topk=512", "--batch=65"],
        ["--topk=128", "--batch=3"],
        ["--topk=128", "--batch=2", "--mode=prefill", "--queries=3"],
    ],
    ids=["cooperative", "persistent", "by-row", "prefill"],
)
def test_the_calls_of_vllms_kernels_fit_the_wheel(run, shape):
    stand_ins = SOURCE / "tests/fixtures/vllm_kernel_stand_ins.py"
    flags = ("--backend=external", "--implementation", stand_ins, "--context=150")
    done = run(*QUICK, *flags, *shape, env=NO_GPU)
    assert done.code == 0, done


def test_vllms_kernels_are_pending_without_a_gpu(run):
    done = run(*QUICK, "--backend=vllm", "--context=99", env=NO_GPU)
    assert (done.code, "need a GPU" in done.result("dsa")["reason"]) == (3, True), done
