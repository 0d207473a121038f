"""The strict readers of fakrun/evidence.h, and the host that table tests use."""

import json

import pytest
from harness import BUILD
from quick_host import Evidence, frozen_run, stored


def read(shape, text, file="e.json", schema=2):
    """The error, or else what the plugin got."""
    seal = {"rung": "r", "plugin": {"name": "shaped", "schema": schema}, "files": {}}
    seal["options"] = {"file": file, "shape": shape}
    evidence = Evidence(None, seal, library=BUILD / "tests/shaped/shaped.so")
    if text is not None:
        evidence[file] = text
    verdict = evidence.verify()
    assert bool(verdict.error) != bool(verdict.checks)
    return verdict.error or json.loads(verdict.detail("read"))


@pytest.mark.parametrize(
    ("shape", "text"),
    [
        ("{a: text, b: number, c: bool}", '{"c": false, "b": 0.5, "a": "", "other": 1}'),
        ("[int, count, null, any]", "[-1, 0, null, {}]"),
        ("{a?: text, b?: text, c: text|null}", '{"b": null, "c": null}'),
        ("['a b'|'c']", '["c", "a b"]'),
        ("[{a: [count]}]", '[{"a": []}, {"a": [1, 2, 3]}]'),
        ("{a: [{b: text}], c: count}", '{"a": [], "c": 1}'),
        ("{*: {n: count}}", '{"x": {"n": 1}, "y": {"n": 2}}'),
        ("[{a: count}|[text]|null]", '[{"a": 1}, ["b"], null]'),
        ("{a@3: text}", "{}"),
        ("?{a: text}", '{"a": ""}'),
    ],
)
def test_evidence_that_has_its_shape_is_read(shape, text):
    assert read(shape, text) == json.loads(text)


@pytest.mark.parametrize(
    ("shape", "text", "fault"),
    [
        ("{a: text}", None, "it is missing"),
        ("?{a: text}", "{", "it is not JSON: 1:2: "),
        ("?{a: text}", "[]", "it must be an object"),
        ("{a: text}", "{}", '"a" is missing'),
        ("{a: any}", "{}", '"a" is missing'),
        ("{a: text|null}", "{}", '"a" is missing'),
        ("{a@2: text}", "{}", '"a" is missing'),
        ("{a@3: text}", '{"a": 1}', '"a" must be text'),
        ("{a?: text}", '{"a": 1}', '"a" must be text'),
        ("{a: bool}", '{"a": null}', '"a" must be bool'),
        ("{a: number|null}", '{"a": "1"}', '"a" must be number|null'),
        ("{a: int}", '{"a": 0.5}', '"a" must be int'),
        ("{a: count}", '{"a": -1}', '"a" must be count'),
        ("{a: count}", '{"a": 1e300}', '"a" must be count'),
        ("{a: 'on'|'off'}", '{"a": "only"}', "\"a\" must be 'on'|'off'"),
        ("{a: [text]}", '{"a": {}}', '"a" must be a list'),
        ("{a: [{b: int}]}", '{"a": [{"b": 1}, {"b": 1}, {}]}', '"a[2].b" is missing'),
        ("{a: [int, int]}", '{"a": [1]}', '"a" must have 2 items'),
        ("{a: [int, int]}", '{"a": [1, 2, 3]}', '"a" must have 2 items'),
        ("{*: {n: count}}", '{"x": {"n": 1}, "y": {}}', '"y.n" is missing'),
        ("{a: txet}", '{"a": ""}', "the plugin's shape is wrong"),
        ("{a?: [text}", "{}", "the plugin's shape is wrong"),
        ("{a: text", '{"a": ""}', "the plugin's shape is wrong"),
    ],
)
def test_a_fault_ends_verify_and_names_the_file_and_the_key(shape, text, fault):
    assert read(shape, text).startswith(f"e.json: {fault}")


def test_a_fault_in_a_record_names_its_line():
    assert read("{a: int}", '{"a": 1}\n{"a": 2}\n', "e.jsonl") == [{"a": 1}, {"a": 2}]
    assert read("{a: int}", '{"a": 1}\n{}\n', "e.jsonl") == 'e.jsonl:2: "a" is missing'
    assert read("{a: int}", None, "e.jsonl") == "e.jsonl: it is missing"


@pytest.mark.parametrize("file", ["e.json", "e.jsonl"])
def test_a_file_may_be_declared_optional(file):
    assert read("?{a: int}", None, file) is None


def test_the_quick_host_comes_to_what_a_run_came_to():
    evidence, folder = stored("fanbench"), frozen_run("passing") / "fanbench"
    before = sorted(folder.rglob("*"))
    result, verdict = json.loads((folder / "result.json").read_text()), evidence.verify()
    assert (verdict.failed, verdict.metrics) == (set(), result["metrics"])
    name = "fanbench-research.csv"
    assert evidence.emit()[name] == (folder / name).read_text()
    assert sorted(folder.rglob("*")) == before
