"""The preflight's view of what is installed: the engine, the driver, nvcc and the weights. The
CUDA driver, nvidia-smi, nvcc and the engine are stand-ins."""

import json
import os
import shutil
import sys

import pytest
from harness import BUILD, entry

H200 = {"LD_LIBRARY_PATH": str(BUILD / "tests/cuda"), "FAKE_CUDA": "8 9 0 143771 143000 H200"}
COMMIT = "c0ffee" + "0" * 34
SHARDS = [f"model-0000{i}-of-00002.safetensors" for i in (1, 2)]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def nvcc(folder, version):
    script(folder / "bin/nvcc", f"echo 'Cuda compilation tools, release {version}, V{version}.41'")
    return str(folder)


@pytest.fixture
def preflight(battery, tmp_path):
    def check(env=None, built_for="13.0", driver="580.65.06", answer="echo 0.36.0", **options):
        script(tmp_path / "bin/nvidia-smi", f"echo {driver}")
        vllm = script(tmp_path / "venv/vllm", answer)
        script(tmp_path / "venv/python3", f'PYTHONPATH={tmp_path}/venv exec {sys.executable} "$@"')
        (tmp_path / "venv/torch.py").write_text(f"class version:\n    cuda = {built_for!r}\n")
        usual = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "HF_HOME": str(tmp_path / "hf")}
        usual |= {"CUDA_HOME": nvcc(tmp_path / "cuda", "12.9"), "HF_HUB_CACHE": ""}
        before = options.pop("before", "")
        rung = entry("rung", "preflight", engine=vllm, **options)
        done = battery(before + rung, env=H200 | usual | (env or {}))
        if done.code != 2:
            done.report = done.json("preflight/preflight.json")
            done.verdict = done.report["summary"]["node_verdict"]
            assert "The run verifies" in done.verify().stdout
        return done

    return check


@pytest.mark.parametrize(
    ("answer", "version"),
    [
        ("echo 'WARNING 01-31 [a.py:1] Triton version: 3.1 is old' >&2; echo 0.36.0", "0.36.0"),
        ("echo 0.32.0+cpu; echo 'UserWarning: 2.0 is deprecated' >&2", "0.32.0+cpu"),
        ("echo 'load_backend: loaded 1.5'; echo 'version: 9222 (abc)'", "9222 (abc)"),
        ("echo 'WARNING: no GPU of sm 9.0 here' >&2", None),
    ],
)
def test_a_warning_is_not_taken_for_the_version(preflight, answer, version):
    assert preflight(answer=answer).report["engines"][0]["engine_version"] == version


def test_an_engine_may_take_over_half_a_minute_to_answer(preflight):
    assert preflight(answer="sleep 31; echo 0.36.0").verdict == "READY"


@pytest.mark.parametrize(
    ("built_for", "driver", "supports", "verdict"),
    [
        ("13.0", "580.65.06", "", "READY"),
        ("13.0", "570.172.08", "", "BLOCKED_DRIVER"),
        ("12.9", "570.172.08", "12080", "READY"),
        ("12.9", "520.61.05", "", "BLOCKED_DRIVER"),
        ("13.0", "", "12080", "BLOCKED_DRIVER"),
        ("13.0", "570.172.08", "13000", "READY"),  # with a compatibility package
    ],
)
def test_the_drivers_floor_comes_from_the_installed_build(
    preflight, built_for, driver, supports, verdict
):
    done = preflight({"FAKE_CUDA_VERSION": supports}, built_for, driver)
    assert (done.verdict, done.code) == (verdict, 0 if verdict == "READY" else 3), done
    assert done.report["toolkit"]["driver"]["version"] == (driver or None)
    floor = {"13.0": 580, "12.9": 525}[built_for]
    assert verdict == "READY" or f"driver {floor} or later" in done.stdout


def test_a_driver_that_cannot_be_checked_is_noted(preflight):
    done = preflight(built_for=None)
    assert (done.verdict, "driver was not checked" in done.notes("preflight")) == ("READY", True)


@pytest.mark.parametrize(
    ("version", "options", "verdict"),
    [
        ("12.8", {}, "BLOCKED_NVCC"),
        ("12.10", {}, "READY"),
        ("12.8", {"min_nvcc": "0"}, "READY"),
        ("12.8", {"weights_gb": 16}, "READY"),
        ("12.8", {"weights_gb": 16, "min_nvcc": "13"}, "BLOCKED_NVCC"),
    ],
)
def test_nvcc_must_be_new_enough_for_the_model(preflight, tmp_path, version, options, verdict):
    done = preflight({"CUDA_HOME": nvcc(tmp_path / "other", version)}, **options)
    assert (done.verdict, done.report["toolkit"]["nvcc"]["version"]) == (verdict, version)


def test_nvcc_is_looked_for_in_vllms_order(preflight, tmp_path):
    nvcc(tmp_path, "12.4")
    env = {
        "DG_JIT_NVCC_COMPILER": nvcc(tmp_path / "a", "12.1") + "/bin/nvcc",
        "CUDA_HOME": nvcc(tmp_path / "b", "12.2"),
        "CUDA_PATH": nvcc(tmp_path / "c", "12.3"),
    }
    found = []
    for unset in [None, *env]:
        env |= {unset: ""} if unset else {}
        found.append(preflight(env).report["toolkit"]["nvcc"]["version"])
    assert found == ["12.1", "12.2", "12.3", "12.4"]
    assert "no working nvcc" in preflight({"CUDA_HOME": str(tmp_path / "absent")}).stdout


def test_the_engine_is_probed_with_its_services_environment(preflight, tmp_path):
    service = entry("service", "engine", command=["false"], needs="preflight")
    service += f'env = {{ DEVICE = "0.1", CUDA_HOME = "{nvcc(tmp_path / "own", "13.1")}" }}\n'
    report = preflight(answer='echo "$DEVICE"', before=service).report
    assert report["engines"][0]["engine_version"] == "0.1"
    assert report["toolkit"]["nvcc"]["version"] == "13.1"


def test_a_model_on_the_cpu_needs_no_driver(preflight):
    done = preflight(driver="470.1", device="cpu", min_capability=0, weights_gb=0.5)
    assert (done.verdict, done.report["summary"]["arch"]) == ("READY", "cpu")


def test_a_model_that_is_meant_for_a_gpu_does_not_pass_on_the_hosts_memory(preflight):
    done = preflight(
        {"FAKE_CUDA": "0 9 0 1 1 none"}, device="cuda", min_capability=0, weights_gb=0.5
    )
    assert (done.verdict, done.failed_checks("preflight")) == ("BLOCKED_ARCH", {"device"})


@pytest.mark.parametrize(
    ("used", "verdict"), [(8, "READY"), (2, "BLOCKED_MEMORY"), (16, "BLOCKED")]
)
def test_only_the_gpus_that_the_engine_uses_count(preflight, used, verdict):
    done = preflight(gpus_used=used, min_capability=0)
    assert (done.verdict, done.report["node"]["gpu_count"]) == (verdict, min(used, 8))


def lay_out(folder, shards, index=True):
    folder.mkdir(parents=True)
    for name in shards:
        (folder / name).write_bytes(b"x" * 1000)
    if index:
        listed = {f"layer.{i}": SHARDS[i % 2] for i in range(4)}
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": listed}))


def in_cache(tmp_path, shards, index=True):
    repository = tmp_path / "hf/hub/models--maker--model"
    lay_out(repository / "snapshots" / COMMIT, shards, index)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(COMMIT)


@pytest.mark.parametrize(
    ("shards", "index", "revision", "verdict"),
    [
        (SHARDS, True, "main", "READY"),
        (SHARDS, True, COMMIT, "READY"),
        (SHARDS, True, "v2", "BLOCKED_WEIGHTS"),
        (SHARDS[:1], True, "main", "BLOCKED_WEIGHTS"),
        (SHARDS[:1], False, "main", "BLOCKED_WEIGHTS"),
        ([], False, "main", "BLOCKED_WEIGHTS"),
    ],
)
def test_every_shard_must_be_in_the_cache(preflight, tmp_path, shards, index, revision, verdict):
    in_cache(tmp_path, shards, index)
    done = preflight(checkpoint="maker/model", revision=revision, weights_gb=0.001)
    assert done.verdict == verdict, done
    assert verdict == "READY" or "hf download maker/model" in done.stdout
    assert str(tmp_path) not in (done.folder / "preflight/evidence/probe.json").read_text()


@pytest.mark.parametrize(("may_download", "failed"), [(False, {"weights"}), (True, set())])
def test_a_download_needs_room_on_the_disk(preflight, tmp_path, may_download, failed):
    options = {"checkpoint": "maker/model", "may_download": may_download}
    assert preflight(weights_gb=0.001, **options).failed_checks("preflight") == failed
    too_much = preflight(weights_gb=2 * shutil.disk_usage(tmp_path).free / 1e9, **options)
    assert too_much.failed_checks("preflight") - {"memory", "free_memory"} == failed | {"disk_room"}
    assert "HF_HOME" in too_much.stdout


def test_a_folder_gives_its_own_size_and_is_never_downloaded(preflight, tmp_path):
    lay_out(tmp_path / "a [model]", SHARDS, index=False)
    found = preflight(checkpoint=str(tmp_path / "a [model]"), quant="auto")
    assert (found.verdict, found.report["weights_gb"]) == ("READY", 2000 / 2**30)
    lay_out(tmp_path / "other", ["training_args.bin"], index=False)
    lay_out(tmp_path / "cloned", [], index=False)
    (tmp_path / "cloned/model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    for name in ("absent", "other", "cloned"):
        done = preflight(checkpoint=str(tmp_path / name), quant="auto", may_download=True)
        assert done.verdict == "BLOCKED_WEIGHTS"


def test_every_obstacle_is_explained_at_once(preflight, tmp_path):
    done = preflight({"CUDA_HOME": str(tmp_path)}, driver="550.1", checkpoint="maker/model")
    assert {"driver", "nvcc", "weights"} <= done.failed_checks("preflight")
    reason = done.result("preflight")["reason"]
    assert all(advice in reason for advice in ("driver 580", "CUDA_HOME", "hf download"))


@pytest.mark.parametrize("options", [{"min_nvcc": "new"}, {"quant": "auto"}, {"device": "cpu"}])
def test_options_that_cannot_work_are_refused(preflight, options):
    assert preflight(**options).code == 2
