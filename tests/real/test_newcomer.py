"""What someone does first: the README's commands, and an install from git or the tarball."""

import os
import re
import shutil
import subprocess

import pytest
from guides import follow
from harness import BUILD, SHORT_DEMO, SOURCE, Run, environment, fakrun
from mocks import engine

RUN_ELSEWHERE = "./bootstrap check"  # CI runs it itself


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
    output = shell(script, tmp_path)
    assert re.findall(r"^(COMPLETE|REHEARSAL)", output, re.M)[0] == "REHEARSAL"
    assert "The run verifies" in output


def try_the_first_steps(prefix, folder):
    for name in ("benchmark-a-server", "write-a-rung"):
        (folder / name).mkdir()
        follow(prefix / f"share/doc/fakrun/docs/guides/{name}.md", folder / name, prefix / "bin")


def test_it_installs_from_a_git_url(tmp_path):
    if not (SOURCE / ".git").exists():
        pytest.skip("the source is no git repository")
    shell(
        f"""git clone -q 'file://{SOURCE}' clone && cd clone
        NVCC=no CFLAGS=-O0 CXXFLAGS=-O0 ./bootstrap install '{tmp_path}/prefix'
        cd .. && rm -rf clone""",
        tmp_path,
    )
    how = {"program": tmp_path / "prefix/bin/fakrun", "cwd": "/", "env": {"FAKRUN_PLUGIN_PATH": ""}}
    assert Run(tmp_path / "out", "demo", *SHORT_DEMO, **how).status == "REHEARSAL"
    try_the_first_steps(tmp_path / "prefix", tmp_path)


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
    try_the_first_steps(moved, tmp_path)
    for manifest in (SOURCE / "manifests").glob("*.toml"):
        assert fakrun("plan", manifest.stem, **how).returncode == 0, manifest
    for page in (moved / "share/man/man1").iterdir():
        assert "warning" not in shell(f"man --warn -l '{page}' >/dev/null", tmp_path)
    assert "--against" in shell("man fakrun-verify", tmp_path, MANPATH=str(moved / "share/man"))
