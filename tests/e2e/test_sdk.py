"""What a vendor does: install fakrun, and build rungs against that alone."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import BUILD, FAKRUN, SOURCE, configured, entry, fakrun, trial, two_arms
from swebench_setup import PYTHON, RUNG, row, stand_ins, write_rows

# The library of a sanitized build needs the same of what links it.
SANITIZERS = configured("SANITIZERS")
PASS = 'return !host->check("fine", true, "no fault was seen");'


def shell(command, cwd, **variables):
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
    done = subprocess.run(
        command, shell=True, cwd=cwd, env=clean | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation, moved from where it was made."""
    stage = tmp_path_factory.mktemp("stage")
    shell(f"make install DESTDIR={stage}", BUILD)
    return next(stage.rglob("bin/fakrun")).parents[1].rename(stage / "moved")


def test_a_rung_builds_out_of_the_tree_and_is_unverified_without_its_plugin(
    prefix, battery, sim, tmp_path
):
    vendor = shutil.copytree(SOURCE / "plugins" / RUNG, tmp_path / "vendor")
    output = shell(
        f"make CFLAGS='-Wall {SANITIZERS}'", vendor, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig"
    )
    assert "warning" not in output
    (prefix / f"lib/fakrun/{RUNG}.so").unlink()
    installed = {"program": prefix / "bin/fakrun"}
    dataset = write_rows(tmp_path / "tasks.jsonl", [row("made__up-1")])
    rung = entry("rung", RUNG, arms=["raw", "gateway"], dataset=str(dataset), python=str(PYTHON))
    text = two_arms(sim()) + entry("rung", "contract") + rung + trial("other")
    done = battery(text, "--plugin-path", vendor, env=stand_ins(tmp_path), **installed)
    assert (done.code, done.metric(RUNG, "pass_rate")["value"]) == (0, 1), done
    checked = fakrun("plugins", "--check", vendor / f"{RUNG}.so", "--run", done.folder, **installed)
    assert checked.returncode == 0, checked.output

    archive = tmp_path / "run.tar.zst"
    assert (
        fakrun("pack", done.folder, "-o", archive, "--plugin-path", vendor, **installed).returncode
        == 0
    )
    assert fakrun("verify", archive, "--plugin-path", vendor, **installed).returncode == 0
    without = fakrun("verify", archive, "--json", **installed)
    statuses = {rung["rung"]: rung["status"] for rung in json.loads(without.stdout)["rungs"]}
    assert without.returncode == 3
    assert statuses == {"contract": "PASS", RUNG: "UNVERIFIED", "other": "PASS"}


def test_a_rung_in_cxx_loads(prefix, run, tmp_path):
    source = SOURCE / "tests/fixtures/cxx_rung.cc"
    command = f"c++ -shared {SANITIZERS} {source} -o cxx.so $(pkg-config --cflags --libs fakrun)"
    shell(command, tmp_path, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig")
    done = run("rung", "cxx", "--plugin-path", tmp_path)
    assert (done.code, done.metric("cxx", "answer")["value"]) == (0, 42)


def test_a_rung_of_the_first_header_still_runs(run, tmp_path):
    frozen = SOURCE / "tests/frozen/abi-1"
    shell(f"cc -shared -fPIC -I{frozen} {frozen}/first.c -o first.so", tmp_path)
    done = run("rung", "first", "--count=3", "--plugin-path", tmp_path)
    assert (done.code, done.metric("first", "time")["n"]) == (0, 3)
    assert len(done.result("first")["charts"][0]["points"]) == 3
    assert done.verify("--plugin-path", tmp_path).returncode == 0


@pytest.fixture
def scaffold(tmp_path):
    assert fakrun("new", "my-rung", cwd=tmp_path).returncode == 0
    return tmp_path / "my-rung"


def test_a_new_rung_builds_and_passes_its_own_test(scaffold):
    output = shell("make CFLAGS='-Wall -Werror' test", scaffold, FAKRUN=str(FAKRUN))
    assert "all tests passed" in output
    assert len((scaffold / "rung.c").read_text().splitlines()) < 60
    assert fakrun("plugins", "--check", "my-rung.so", cwd=scaffold).returncode == 0


@pytest.mark.parametrize("name", ["my-rung", "../up", "private"])
def test_a_bad_name_overwrites_nothing(scaffold, name):
    (scaffold / "rung.c").write_text("mine")
    assert fakrun("new", name, cwd=scaffold.parent).returncode == 2
    assert (scaffold / "rung.c").read_text() == "mine"


@pytest.mark.parametrize(
    ("old", "new", "code", "said"),
    [
        (".value = mean_ms", ".value = (double)time(NULL)", 1, "not deterministic: result.json"),
        (
            "int64_t count = 0;",
            f"int64_t count = 0; if (!text) {PASS}",
            1,
            "passes on empty evidence",
        ),
        (
            "int64_t count = 0;",
            f"int64_t count = 0; if (text && !*text) {PASS}",
            1,
            "passes on empty evidence",
        ),
        ("int64_t count = 0;", "int64_t count = *(volatile char *)text - *text;", 1, "crashes on"),
        ('.preset = "1000"', '.preset = "0"', 3, "--run DIR"),
        (".verify = verify", ".emit = NULL", 1, 'lacks the callback "verify"'),
        ('.preset = "5", ', "", 3, "--run DIR"),
    ],
)
def test_check_tells_an_author_what_is_wrong(scaffold, old, new, code, said):
    source = (scaffold / "rung.c").read_text()
    assert old in source
    (scaffold / "rung.c").write_text(source.replace(old, new))
    shell("make", scaffold)
    done = fakrun("plugins", "--check", scaffold / "my-rung.so")
    assert (done.returncode, said in done.output) == (code, True), done.output


@pytest.mark.parametrize(
    ("file", "code", "said"), [("other-abi.so", 1, "ABI 2"), ("absent.so", 2, "is no file")]
)
def test_check_refuses_what_it_cannot_load(file, code, said):
    done = fakrun("plugins", "--check", BUILD / "tests/plugins" / file)
    assert (done.returncode, said in done.output) == (code, True), done.output


def test_a_new_endpoint_rung_links_the_installed_sdk_and_tests_itself(prefix, run, sim, tmp_path):
    installed = prefix / "bin/fakrun"
    assert fakrun("new", "ping", "--endpoint", cwd=tmp_path, program=installed).returncode == 0
    make = f"make CFLAGS='-Wall -Werror {SANITIZERS}' test"
    assert "all tests passed" in shell(make, tmp_path / "ping", FAKRUN=str(installed))
    flags = ["--plugin-path", tmp_path / "ping", "--url", sim("--ttft-ms=5"), "--repeats=2"]
    done = run("rung", "ping", *flags, '--prompt=Say "hi"')
    mean = done.json("pooled.json")["results"][0]["metrics"][0]["value"]
    assert mean > 5
    heading = re.search("<h1>(.*) after (.*) ms", (done.folder / "report.html").read_text())
    assert (heading[1], float(heading[2])) == ("The first token comes", pytest.approx(mean, 0.01))
    source = tmp_path / "ping/rung.c"
    source.write_text(source.read_text().replace('FAK_LIST("ttft")', 'FAK_LIST("renamed")'))
    said = shell(make + " 2>&1 || true", tmp_path / "ping", FAKRUN=str(installed))
    assert "FAIL  each finding names a metric that verify does not report" in said


def test_a_new_member_would_raise_each_structs_size(tmp_path):
    """Otherwise it would lie in padding, and a plugin's `size` could not tell that it lacks it."""
    header = (SOURCE / "sdk/fakrun/rung.h").read_text()
    structs = re.findall(r"^struct (fak_\w+) \{\n(.*?)^\};", header, re.M | re.S)
    assert len(structs) >= 13
    (tmp_path / "grown.c").write_text(
        '#include "fakrun/rung.h"\n'
        + "".join(
            f"struct grown_{name} {{ {members} char added; }};\n"
            f'_Static_assert(offsetof(struct grown_{name}, added) >= sizeof(struct {name}), "");\n'
            for name, members in structs
        )
    )
    command = ["cc", "-fsyntax-only", "-Wpedantic", f"-I{SOURCE}/sdk", tmp_path / "grown.c"]
    assert subprocess.run(command, capture_output=True, text=True).stderr == ""
