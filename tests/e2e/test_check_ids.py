"""A check that no test makes fail may be one that can't.

The ids are those that the source spells out, and those that the stored runs and the demo report.
A test counts for an id if it looks at failed checks and names the id, itself or in a table it uses.
"""

import ast
import functools
import json
import re

import pytest
from harness import SOURCE
from quick_host import frozen_run

PLUGINS = sorted(path.parent.name for path in SOURCE.glob("plugins/*/rung.c"))
CORE_IDS = re.compile(r"\{id: '(\w+)', ok:")
SPELLED = re.compile(
    r'(?:->check\(|\b(?:check|add_item|add_finding)\(\s*[&\w>.-]+,|GRADING_UNIT)\s*"([^"]+)"'
)
FORMATTED = re.compile(r'\*(\w+) =\s*fak_format\((?:\w+ )?"([^"]+)"')
NAMED_THROUGH = {"swebench-compare": "swebench_setup"}
LOOKS_AT_FAILURES = re.compile(r"\bfails\(|\.failed\b|\bfailed_checks\b")


def stem(id):
    """Without the unit, case or arm: "c4.no_errors", "small/same_work", "endpoint:raw"."""
    return re.split(r"[./]", id.partition(":")[0])[-1]


def ids_in_source(text):
    """As patterns, since some are formats."""
    formats = [
        form
        for function in text.split("\n}\n")
        for name, form in FORMATTED.findall(function)
        if re.search(rf"(->check\(|add_item\(\s*preflight,)\s*{name},", function)
    ]
    return {stem(id).replace("%s", r"\w+") for id in SPELLED.findall(text) + formats}


def source_under(folder):
    return "".join(path.read_text() for path in (SOURCE / folder).rglob("*.c"))


def ids_in_runs(plugin, folders):
    results = [json.loads(p.read_text()) for f in folders for p in f.glob("*/result.json")]
    return {stem(c["id"]) for r in results if r["plugin"] == plugin for c in r["checks"]}


@functools.cache
def ids_failed_in(path):
    text = path.read_text()
    tree, found = ast.parse(text), set()
    tables = {n.targets[0].id: n for n in tree.body if isinstance(n, ast.Assign) and is_plain(n)}
    for test in tree.body:
        if isinstance(test, ast.FunctionDef) and LOOKS_AT_FAILURES.search(ast.unparse(test)):
            used = [tables[n.id] for n in ast.walk(test) if getattr(n, "id", None) in tables]
            nodes = [node for part in (test, *used) for node in ast.walk(part)]
            found |= {stem(n.value) for n in nodes if isinstance(getattr(n, "value", None), str)}
    return found


def is_plain(assignment):
    return isinstance(assignment.targets[0], ast.Name)


def untested(ids, subject=""):
    """Only the tests of files that name the subject count."""
    paths = (SOURCE / "tests/e2e").glob("test_*.py")
    names = (subject, NAMED_THROUGH.get(subject, subject))
    paths = [path for path in paths if any(name in path.read_text() for name in names)]
    failed = set().union(*map(ids_failed_in, paths))
    return {id for id in ids if not any(re.fullmatch(id, name) for name in failed)}


@pytest.mark.parametrize("plugin", PLUGINS)
def test_each_check_of_a_plugin_has_a_test_that_fails_it(plugin, demo):
    runs = [demo.folder, frozen_run("passing"), frozen_run("failing")]
    ids = ids_in_source(source_under(f"plugins/{plugin}")) | ids_in_runs(plugin, runs)
    if plugin == "fidelity":  # whose tests read the table of probes, and fail each of its rows
        ids -= set(re.findall(r'\{"(\w+)", true,', source_under("plugins/fidelity")))
    assert ids
    assert untested(ids - set(CORE_IDS.findall(source_under("core"))), plugin) == set()


def test_each_check_of_the_core_and_the_sdk_has_a_test_that_fails_it():
    ids = set(CORE_IDS.findall(source_under("core"))) | ids_in_source(source_under("sdk"))
    assert ids >= {"pinned_model", "pinned_endpoint", "arms_differ"}
    assert untested(ids) == set()
