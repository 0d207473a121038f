"""What the two SWE-bench rungs and the preflight must take alike: datasets, and GPUs' names."""

import json

import pytest
from harness import entry, fakrun, two_arms
from swebench_setup import PYTHON, RUNG, row, stand_ins, write_rows

LABELS = {"a__a-1": "<15 min fix", "b__b-2": "1-4 hours"}
ROWS = [{"instance_id": id, "difficulty": label} for id, label in LABELS.items()]
LINES = "\n".join(map(json.dumps, ROWS))


def table(separator, head=""):
    return head + "".join(f"{id}{separator}{label}\n" for id, label in LABELS.items())


@pytest.fixture
def plan(manifest, tmp_path):
    def make(text, rung=RUNG, **options):
        (tmp_path / "rows").write_text(text)
        options |= {"arms": ["raw", "gateway"]} if rung == RUNG else {}
        rung = entry("rung", rung, dataset=str(tmp_path / "rows"), **options)
        return fakrun("plan", manifest(two_arms("http://127.0.0.1:1") + rung), "--json")

    return make


def selection(planned):
    assert planned.returncode == 0, planned.output
    return json.loads(planned.stdout)["rungs"][0]["pins"]["selection"]


FORMS = {
    "lines": LINES,
    "marked lines": '{"_meta": {"invented": true}}\n' + LINES,
    "array": json.dumps(ROWS, indent=1),
    "map of labels": json.dumps(LABELS),
    "map of rows": json.dumps(dict(zip(LABELS, ROWS, strict=True)), indent=1),
    "csv": table(",", "instance_id,difficulty\n"),
    "other headings": table("\t", "ID\tLabel\n"),
    "under a title": table("|", "Instance ID\nInstance ID|Difficulty\n"),
    "no header": table(";"),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_both_rungs_read_every_form_of_a_dataset(plan, text):
    assert selection(plan(text, slice=":")) == list(LABELS)
    floor = plan(text, "swebench-floor")
    assert (floor.returncode, "swebench-2-fak-floor.json" in floor.stdout) == (0, True)


def test_both_rungs_read_a_table_without_labels(plan, tmp_path):
    text = "repo,instance_id\na/a,a__a-1\n"
    assert selection(plan(text)) == ["a__a-1"]
    (tmp_path / "labels").write_text(LINES)
    floor = plan(text, "swebench-floor", difficulty=str(tmp_path / "labels"))
    assert (floor.returncode, "swebench-1-fak-floor.json" in floor.stdout) == (0, True)


@pytest.mark.parametrize("odd", ["c++__c-1", "grading", "c" * 121])
def test_an_id_that_cannot_name_a_container_matters_only_if_it_is_selected(plan, odd):
    text = LINES + "\n" + json.dumps({"instance_id": odd, "difficulty": "1-4 hours"})
    assert plan(text, "swebench-floor").returncode == 0
    assert selection(plan(text, slice="0:2")) == list(LABELS)
    for options in ({"slice": ":"}, {"sample": 3}, {"instance_ids": [odd]}):
        refused = plan(text, **options)
        assert (refused.returncode, f'"{odd}" is no id' in refused.output) == (2, True)


@pytest.mark.parametrize("rung", [RUNG, "swebench-floor"])
@pytest.mark.parametrize("id", ["../a", "a/b", ".a", "a b", ""])
def test_no_rung_takes_an_id_that_is_no_plain_file_name(plan, rung, id):
    refused = plan(LINES + "\n" + json.dumps({"instance_id": id}), rung)
    assert (refused.returncode, "rows:3: this row has no instance_id" in refused.output) == (
        2,
        True,
    )


@pytest.mark.parametrize(
    ("name", "required", "matches"),
    [
        ("NVIDIA A10", "a10", True),
        ("NVIDIA A100-SXM4-80GB", "A100", True),
        ("NVIDIA A10G", "A10", False),
        ("NVIDIA L40S", "L40", False),
        ("NVIDIA GH200", "H200", False),
    ],
)
def test_require_gpu_name_has_one_rule(battery, sim, tmp_path, name, required, matches):
    dataset = str(write_rows(tmp_path / "tasks.jsonl", [row("made__up-1")]))
    text = two_arms(sim()) + entry("rung", "preflight", gpu_name=name, require_gpu_name=required)
    options = {"dataset": dataset, "python": str(PYTHON), "require_gpu_name": required}
    text += entry("rung", RUNG, arms=["raw", "gateway"], preflight_only=True, **options)
    done = battery(text, env=stand_ins(tmp_path))
    assert ["gpu_name" not in done.failed_checks(r) for r in ("preflight", RUNG)] == [matches] * 2
