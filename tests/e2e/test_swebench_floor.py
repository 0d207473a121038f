import json

import pytest

FLOOR = "swebench-floor"
LABELS = {"b__b-2": "1-4 hours", "a__a-1": "<15 min fix", "c__c-3": "15 min - 1 hour"}
ROWS = [{"instance_id": id, "difficulty": label} for id, label in LABELS.items()]


@pytest.fixture
def count(run, tmp_path):
    def play(text, *flags, option="--difficulty"):
        (tmp_path / "map").write_text(text, newline="")
        return run("rung", FLOOR, option, tmp_path / "map", *flags)

    return play


def steps(done):
    assert done.code == 0, done
    return done.metric(FLOOR, "total_agent_steps")["value"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"_meta": {"note": 1}} | LABELS),
        json.dumps(dict(zip(LABELS, ("1-4hr", "<15min", "15min-1hr"), strict=True))),
        json.dumps(ROWS, indent=1),
        "\n".join(map(json.dumps, ROWS)),
        "\n".join(map(",".join, LABELS.items())),
        '\ufeffRepo;Instance ID;Difficulty\r\n;;\r\n"b;""b""";b__b-2;"1-4 HOURS"\r\n\r\n'
        "a; a__a-1 ;<15 Min Fix\r\nc;c__c-3;15 min \u2013 1 hour\r\n;;\r\n",
    ],
    ids=["official", "short", "array", "lines", "headless", "spreadsheet"],
)
def test_every_form_of_a_map_reads_alike(count, text):
    assert steps(count(text, "--workers=1")) == 38 + 12 + 22


def test_a_map_is_sorted_and_a_dataset_is_not(count):
    assert steps(count(json.dumps(ROWS), "--limit=1")) == 12
    assert steps(count(json.dumps(ROWS), "--limit=1", option="--dataset")) == 38
    assert steps(count(json.dumps(ROWS), "--instance-ids=c__c-3")) == 22


def test_a_problem_statement_lengthens_the_prefix(count):
    row = ROWS[1] | {"problem_statement": "Fix it, now! " * 10}
    done = count(json.dumps([row]), "--workers=2", option="--dataset")
    prefix, results = 2500 + (130 // 4 + 30 + 20 // 2) // 2, 11 * 400
    reuse = done.metric(FLOOR, "cross_worker_prefix_reuse_B_over_C")["value"]
    assert reuse == pytest.approx(2 * (prefix + results) / (prefix + 2 * results), rel=1e-9)


def test_trajectories_replace_the_assumed_turns(count, tmp_path):
    (tmp_path / "out/a__a-1").mkdir(parents=True)
    trajectory = {"info": {"model_stats": {"api_calls": 57}}}
    (tmp_path / "out/a__a-1/a__a-1.traj.json").write_text(json.dumps(trajectory))
    done = count(json.dumps(LABELS), "--limit=1", "--trajectories", tmp_path / "out")
    assert (steps(done), "assumed" in done.notes(FLOOR)) == (57, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"a__a-1": "<15min",\n"b__b-2": "easy"}', 'map:3: b__b-2 has the difficulty "easy"'),
        ("instance_id,difficulty\na__a-1,\n", "map:2: a__a-1 has the difficulty"),
        ("id,label\na__a-1,<15min\na__a-1,>4hr\n", "is also on line"),
        ('id,label\n"a__a-1,<15min\n', "map:2"),
        ("{}", "lists no instance"),
        ("hello", "no JSON, and no CSV"),
    ],
)
def test_a_bad_map_is_refused_at_its_line(count, text, message):
    done = count(text)
    assert (done.code, message in done.output) == (2, True), done


def test_without_a_map_it_is_pending(run):
    assert run("rung", FLOOR).statuses == {FLOOR: "PENDING"}


def test_the_demo_is_marked_invented_and_grades_nothing(demo):
    report = demo.json(f"{FLOOR}/swebench-6-fak-floor.json")
    figures = {m["name"]: m["value"] for family in report["families"] for m in family["metrics"]}
    assert (report["dataset"]["invented"], figures["pass_rate_pct"]) == (True, None)
    assert "INVENTED" in (demo.folder / FLOOR / "swebench-6-fak-floor.md").read_text()
    assert 0 < figures["in_process_adjudication_p50"] < figures["spawn_per_hook_p50"]


def test_the_invented_mark_holds_in_json_lines(run, tmp_path):
    lines = '{"_meta": {"invented": "true"}}\n{"instance_id": "a-1", "difficulty": "<15min"}\n'
    (tmp_path / "rows.jsonl").write_text(lines)
    done = run("rung", "swebench-floor", "--dataset", tmp_path / "rows.jsonl")
    assert (done.code, "INVENTED" in done.notes("swebench-floor")) == (0, True)
