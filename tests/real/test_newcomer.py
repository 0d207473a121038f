"""What someone does first: the README's commands, and an install from the tarball."""

import os
import re
import shutil
import subprocess

from harness import BUILD, SHORT_DEMO, SOURCE, Run, environment, fakrun
from mocks import engine

# CI runs the first itself. test_llama_cpp.py and test_vllm_manifests.py run the others.
RUN_ELSEWHERE = ("./bootstrap check", "fakrun llama-cpp", "fakrun glm52-vllm --profile cpu")


def shell(script, folder, **env):
    done = subprocess.run(
        ["bash", "-exc", script],
        cwd=folder,
        env=environment({"FAKRUN_PLUGIN_PATH": ""} | env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def test_the_readmes_commands_work(serve, tmp_path):
    for name in ("bootstrap", "configure", "manifests", "tools"):
        (tmp_path / name).symlink_to(SOURCE / name)
    (tmp_path / "build").symlink_to(BUILD)
    blocks = re.findall(r"```sh\n(.*?)```", (SOURCE / "README.md").read_text(), re.S)
    lines = [line for line in "".join(blocks).splitlines() if not line.startswith(RUN_ELSEWHERE)]
    server = serve(engine(listed="my-model", replies_as="my-model", tpot=0.0001))
    script = "\n".join(lines).replace("http://127.0.0.1:8000", server.url)
    shorter = "fakrun gateways --set count=10 --set throughput_s=0.1"
    script = script.replace("rung capacity", "rung capacity --max-load 50 --attainment 0.9")
    output = shell(script.replace("fakrun gateways", shorter), tmp_path)
    assert re.findall(r"^(COMPLETE|REHEARSAL)", output, re.M)[:2] == ["REHEARSAL"] * 2
    assert (tmp_path / "my-rung/my-rung.so").exists()


def test_the_tarball_builds_with_clang_and_its_prefix_can_move(tmp_path):
    shell(
        f"""make -s -C '{BUILD}' dist-gzip && mv '{BUILD}'/fakrun-*.tar.gz .
        tar xf fakrun-*.tar.gz && cd fakrun-*/
        ./configure -q --prefix='{tmp_path}/prefix' --enable-werror NVCC=no \\
            CC=clang CXX=clang++ CFLAGS=-O0 CXXFLAGS=-O0
        make -s -j{os.cpu_count()} install && cd .. && rm -r fakrun-*""",
        tmp_path,
    )
    moved = shutil.move(tmp_path / "prefix", tmp_path / "moved é")
    how = {"program": moved / "bin/fakrun", "cwd": "/", "env": {"FAKRUN_PLUGIN_PATH": ""}}
    demo = Run(tmp_path / "out", "demo", *SHORT_DEMO, **how)
    assert (demo.status, demo.verify(**how).returncode) == ("REHEARSAL", 0), demo
    for manifest in (SOURCE / "manifests").glob("*.toml"):
        assert fakrun("plan", manifest.stem, **how).returncode == 0, manifest
    for page in (moved / "share/man/man1").iterdir():
        assert "warning" not in shell(f"man --warn -l '{page}' >/dev/null", tmp_path)
    assert "--against" in shell("man fakrun-verify", tmp_path, MANPATH=str(moved / "share/man"))
