"""The manual, the help and the completion, held against the program."""

import json
import re
import subprocess
import sys

import pytest
from harness import BUILD, FAKRUN, SOURCE, environment, fakrun

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").rglob("*.md"))]


def test_the_option_tables_are_the_rungs_own():
    made = subprocess.check_output([sys.executable, SOURCE / "tools/options.py", FAKRUN], text=True)
    assert made == (SOURCE / "docs/options.md").read_text(), "run: make -C build docs"


def test_every_metric_of_the_demo_is_in_the_manual(demo):
    manual = "".join(page.read_text() for page in PAGES)
    names = {m["name"] for rung in demo.statuses for m in demo.result(rung)["metrics"]}
    assert len(names) > 50
    assert {name for name in names if not re.search(rf"`{name}[`{{]", manual)} == set()


def test_every_evidence_file_and_column_of_the_demo_is_in_the_manual(demo):
    page = (SOURCE / "docs/evidence.md").read_text()
    files = [path for path in demo.folder.glob("*/evidence/**/*") if path.is_file()]
    names = {path.name for path in files if not re.search(rf"[`/]{re.escape(path.name)}`", page)}
    for path in (path for path in files if path.suffix == ".jsonl"):
        records = map(json.loads, path.read_text().splitlines())
        keys = {key for record in records if isinstance(record, dict) for key in record}
        names |= {f"{path.name}: {key}" for key in keys if f"`{key}`" not in page}
    assert (names, len(files) > 50) == (set(), True)


def test_every_installed_header_is_in_the_manual():
    page = (SOURCE / "docs/sdk.md").read_text()
    headers = re.findall(r"sdk/fakrun/(\w+\.h)", (SOURCE / "sdk/local.mk").read_text())
    headers += re.findall(r"sdk/fakrun/(\w+\.h)", (SOURCE / "sdk/rung/local.mk").read_text())
    assert [header for header in headers if f"`{header}`" not in page] == []


def test_each_command_has_its_own_description(tmp_path):
    (tmp_path / "fakrun-mine").write_text("#!/bin/sh\n# fakrun-summary: do my thing\nexit 9\n")
    (tmp_path / "fakrun-mine").chmod(0o755)
    usage = fakrun("--help", env={"FAKRUN_PLUGIN_PATH": str(tmp_path)}).stdout
    described = [line[29:] for line in usage.splitlines() if line.startswith("  fakrun ")]
    assert len(set(described)) == len(described) > 15
    assert "do my thing" in described
    assert not any("--help" in line for line in described)


def test_a_rungs_help_has_its_defaults_its_choices_and_an_example():
    usage = fakrun("rung", "sweep", "--help").stdout
    assert re.search(r"--concurrency N,N .*\(default 1,16,32,64\)", usage)
    assert re.search(r"--arrivals TEXT .*\(one of constant, poisson; default constant\)", usage)
    assert "Example: fakrun rung sweep --url http://127.0.0.1:8000 --concurrency" in usage


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere_and_every_page_is_listed(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for name, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose):
        target = page.parent / name if name else page
        assert anchor in anchors(target) if anchor else target.exists(), (name, anchor)
    assert page == PAGES[0] or str(page.relative_to(SOURCE)) in PAGES[0].read_text()
    assert page.name in (SOURCE / "Makefile.am").read_text()


def commands():
    named = re.findall(r"^  fakrun (\S+)", fakrun("--help").stdout, re.M)
    return [[name] for name in named] + [["llmd", x] for x in ("plan", "lint", "import", "serve")]


def test_every_command_has_an_example_and_a_page_with_its_flags():
    for command in commands():
        done = fakrun(*command, "--help")
        assert done.returncode == 0
        assert re.search("^Example: .*fakrun ", done.stdout, re.M), command
        page = (
            (BUILD / f"tools/install/fakrun-{'-'.join(command)}.1").read_text().replace("\\-", "-")
        )
        assert all(f"\\&{flag}" in page for flag in re.findall(r"^  (--\S+)", done.stdout, re.M))
    assert re.fullmatch(r"fakrun \d+\.\d+\.\d+\n", fakrun("--version").stdout)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ver", ["verify"]),
        ("verify --ag", ["--against"]),
        ("rung tri", ["trial"]),
        ("rung trial --pau", ["--pause-s"]),
        ("llmd li", ["lint"]),
        ("llmd lint --str", ["--strict"]),
        ("my.toml --res", ["--resume"]),
        ("gate", ["gateway", "gateways"]),
        ("plan endp", ["endpoint"]),
        ("help p", ["plan", "pack", "plugins"]),
        ("submit my.toml --on k", ["kubernetes"]),
        ("verify ru", []),
    ],
)
def test_completion(tmp_path, typed, offered):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _fakrun "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, BUILD / "tools/install/fakrun", FAKRUN, *typed.split()]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment(), text=True)
    assert output.split() == offered


def test_a_setting_that_needs_a_profile_is_pointed_out():
    arguments = ["plan", "endpoint", "--set=gateway_url=http://127.0.0.1:1"]
    assert "--set gateway_url changes nothing" in fakrun(*arguments).stderr
    assert "changes nothing" not in fakrun(*arguments, "--profile=own").stderr


def test_a_near_name_is_met_with_the_right_one():
    assert 'did you mean "endpoint"' in fakrun("endpiont").stderr
    assert "fakrun rung sweep" in fakrun("sweep").stderr
    assert fakrun("help", "verify").stdout == fakrun("verify", "--help").stdout


def test_a_bundled_manifest_runs_by_name_unless_a_file_has_it(tmp_path):
    assert "bundled" in fakrun("plan", "endpoint", cwd=tmp_path).stderr
    (tmp_path / "endpoint.toml").write_text("format = 2")
    assert "later fakrun" in fakrun("endpoint.toml", cwd=tmp_path).stderr
