"""Every key of every evidence file, deleted and then given another type. Either must be an error
that names the file and the key, unless a table here says why not. A result that merely stays the
same is no excuse: a default that happens to equal the stored value would hide a check."""

import copy
import re
from fnmatch import fnmatchcase

import pytest
from quick_host import stored

# Each pattern is FILE:KEY, with the file's last name and without the indexes of lists.
# These may be absent, but are an error with another type.
OPTIONAL = """
    statement.json:terms.arms.model
    kernels.jsonl:error kernels.jsonl:absent
    passes-*:budget
    config.json:config.num_key_value_heads
    calls.jsonl:expected calls.jsonl:guarded.executor calls.jsonl:vdso_off.executor
    calls.jsonl:guarded.verdict.by
    probes.jsonl:reply.prompt_tokens
    lint.json:waived
    point.json:counters_*.counters.*
    probe.json:engines.cuda probe.json:weights.disk_free_bytes
    tasks.jsonl:digest.verdict*.*
    grades.jsonl:digest.*_ids grades.jsonl:digest.tasks.*
"""
# Verify does not read these, so nothing that it reports may change.
UNREAD = """
    kernels.jsonl:seed
    cells.jsonl:turns cells.jsonl:agents
    calls.jsonl:guarded.verdict.[!b]* calls.jsonl:vdso_off.verdict
    probes.jsonl:request probes.jsonl:reply.*
    plan.json:*
    point.json:[!c]* point.json:c[!o]* point.json:concurrency
    preflight.json:gpu preflight.json:versions.* preflight.json:arms.listed
    tasks.jsonl:exit_code
"""
# These are compared as a whole with the pins, or copied as a whole into a report.
OPAQUE = """
    statement.json:terms.*
    setup.json:agent.*
    preflight.json:arms.self_test.*
"""
# Of a rung's files, verify holds no shape to these: other programs wrote them, or it reads none.
NO_SHAPE = r"\.log$|replies\.jsonl|transcript|self-tests|private/(tasks|grades)/|/live-"
RUNGS = ["contract", "dsa", "fanbench", "llmd", "llmd-witness", "preflight", "radixbench"]
RUNGS += ["sessionbench", "swebench-compare", "swebench-floor", "turntax", "witness"]


def probed_node(evidence):
    for name in ("gpu_name", "gpu_count", "gpu_memory_total_gb"):
        del evidence.options[name]
    evidence.options["checkpoint"], evidence.seal["plugin"]["schema"] = "org/model", 2
    memory = {"memory_total_mib": 143771, "memory_free_mib": 143000}
    probe = evidence["evidence/probe.json"]
    probe["gpu_probe"]["gpus"] = [{"index": 0, "name": "H200", "compute_cap": 9} | memory]
    probe["host"] = dict(memory)
    probe["engines"] = [{"present": True, "version": "1", "detail": "", "cuda": "13.0"}]
    probe["toolkit"] = {"driver": {"version": "580.1", "cuda": "13.0"}}
    probe["toolkit"]["nvcc"] = {"version": "12.9", "found_by": "the PATH"}
    probe["weights"] = {"place": "cache", "files": 1, "missing_files": 1, "bytes": 9}
    probe["weights"]["disk_free_bytes"] = 1e13


def waived_finding(evidence):
    finding = stored("llmd", "failing")["evidence/lint.json"][0]
    evidence["evidence/lint.json"] = [finding | {"waived": "known"}]


def second_schema(evidence):
    evidence.seal["plugin"]["schema"] = 2
    for task in evidence["evidence/tasks.jsonl"]:
        task["digest"] |= {"verdicts": {"DENY X": 1}, "verdict_kinds": {"DENY": 1}}


def failed_gpu_kernels(evidence):
    tried = evidence["evidence/kernels.jsonl"]
    tried.insert(0, copy.deepcopy(tried[0]) | {"backend": "cuda", "error": "no launch"})


def counted_turns(evidence):
    evidence.options["trajectories"] = "out"
    for instance in evidence["evidence/instances.json"]["instances"]:
        instance["turns"] = 12


# What the frozen run lacks.
ENRICH = {"preflight": probed_node, "llmd": waived_finding, "swebench-compare": second_schema}
ENRICH |= {"dsa": failed_gpu_kernels, "swebench-floor": counted_turns}


def is_listed(table, name):
    return any(fnmatchcase(name, pattern) for pattern in table.split())


def members(value, path=""):
    """(path, object, key) of each member at any depth."""
    for key, item in enumerate(value) if isinstance(value, list) else value.items():
        here = path if isinstance(value, list) else f"{path}.{key}".lstrip(".")
        if isinstance(value, dict):
            yield here, value, key
        if isinstance(item, list | dict):
            yield from members(item, here)


def files_read(evidence):
    owner = evidence.needs["sweep-split"] if evidence.plugin == "llmd-witness" else evidence
    names = [n for n in owner if owner is evidence or n.endswith("point.json")]
    return [(owner, name) for name in names if not re.search(NO_SHAPE, name)]


def outcome(evidence, file, key, before):
    verdict = evidence.verify()
    if verdict.error:
        named = re.search(rf'{file}(:\d+)?: "(.*\.)?{re.escape(key)}"', verdict.error)
        return "error" if named else verdict.error
    return "same" if verdict.events == before.events else "changed"


def faults_in(evidence, file, content, before):
    seen, skipped = set(), ()
    for path, parent, key in list(members(content)):
        name = f"{file.rsplit('/')[-1]}:{path}"
        if name in seen or name.startswith(skipped):
            continue
        seen.add(name)
        whole = dict(parent)
        del parent[key]
        deleted = outcome(evidence, file, key, before)
        parent[key] = 0.5 if isinstance(whole[key], str) or whole[key] is None else "x"
        if whole[key] is None and deleted == "error":
            parent[key] = [[]]
        mistyped = outcome(evidence, file, key, before)
        parent.clear()
        parent.update(whole)
        if mistyped == "error" and (deleted == "error" or is_listed(OPTIONAL, name)):
            continue
        skipped += (f"{name}.",)
        unread = is_listed(UNREAD, name) and (deleted, mistyped) == ("same", "same")
        if not unread and not is_listed(OPAQUE, name):
            yield f"{name}: deleted: {deleted}; mistyped: {mistyped}"


@pytest.mark.parametrize("rung", RUNGS)
def test_each_key_is_required_or_known_to_be_optional(rung):
    evidence = stored(rung)
    ENRICH.get(rung, lambda _: None)(evidence)
    before = evidence.verify()
    assert not before.error
    files = [(o, name) for o, name in files_read(evidence) if not re.search("passes-[1-9]", name)]
    assert files
    assert [f for o, name in files for f in faults_in(evidence, name, o[name], before)] == []


@pytest.mark.parametrize("rung", RUNGS)
def test_a_file_that_is_absent_or_damaged_fails_its_rung(rung):
    for index, (_, name) in enumerate(files_read(stored(rung))):
        evidence = stored(rung)
        owner = files_read(evidence)[index][0]
        owner[name] = "{\n"
        assert name in evidence.verify().error
        del owner[name]
        verdict = evidence.verify()
        if name != "private/corpus.jsonl":  # which is sent only through a gateway that is tapped
            assert name in verdict.error if verdict.error else verdict.failed, name
