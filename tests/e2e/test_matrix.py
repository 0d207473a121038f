"""[matrix] and repeats: what runs how often and in which order, and what is made of it."""

import csv
import io
import json
import re
import shutil
import statistics

import pytest
from harness import HEAD, SIM_SERVICE, entry, fakrun, problems, trial, two_arms
from mocks import engine

SUMS = "[matrix]\na = [1, 2, 3]\nb = [10, 20]\n" + trial("sum", numbers=["${a}", "${b}"])
T2 = 4.303  # Student's, for three runs


def ids(done):
    return list(done.statuses)


def plan(path, *flags):
    done = fakrun("plan", path, "--json", *flags)
    assert done.returncode == 0, done.output
    return json.loads(done.stdout)


def exported(folder):
    done = fakrun("export", folder)
    assert done.returncode == 0, done.output
    return list(csv.DictReader(io.StringIO(done.stdout)))


def counting_service(log, *words):
    """Notes each of its starts."""
    script = f'echo "$@" >>{log}; exec sleep 600'
    return entry("service", "engine", command=["sh", "-c", script, "sh", *words])


def sums(done):
    found = [done.result(id) for id in ids(done) if id.startswith("sum")]
    return {(r["matrix"]["a"], r["matrix"]["b"]): r["metrics"][0]["value"] for r in found}


def test_only_what_depends_on_the_matrix_runs_for_each_combination(battery):
    through = '[vars]\nboth = ["${a}", "${b}"]\n[matrix]\na = [1, 2, 3]\nb = [10, 20]\n'
    text = through + trial("first") + trial("sum", numbers="${both}", needs=["first"])
    done = battery(text + trial("then", after="sum") + trial("apart"))
    assert (done.status, done.verify().returncode) == ("COMPLETE", 0), done
    assert ids(done)[:4] == ["first", "apart", "sum--1--10", "then--1--10"]
    assert len(ids(done)) == 2 + 2 * 6
    assert sums(done) == {(str(a), str(b)): a + b for a in (1, 2, 3) for b in (10, 20)}
    assert list(done.json("then--2--20/seal.json")["dependencies"]) == ["sum--2--20"]


def test_a_server_is_restarted_for_each_combination_and_repeat(battery, tmp_path):
    own = counting_service(tmp_path / "own", "${a}")
    shared = counting_service(tmp_path / "shared").replace('"engine"', '"shared"')
    rung = trial("sum", needs=["engine", "shared"], pause_s=0.1)
    done = battery("repeats = 2\n[matrix]\na = [1, 2]\n" + own + shared + rung)
    assert done.code == 0, done
    assert (tmp_path / "own").read_text().split() == ["1", "2", "2", "1"]
    assert (tmp_path / "shared").read_text() == "\n\n"


@pytest.mark.parametrize("count", [2, 3, 4, 5])
@pytest.mark.parametrize("repeats", [2, 3, 4, 5])
def test_every_combination_has_the_same_mean_place(manifest, count, repeats):
    path = manifest(f"[matrix]\na = {list(range(count))}\n" + trial("sum", numbers="${a}"))
    order = [rung["matrix"]["a"] for rung in plan(path, f"--repeats={repeats}")["rungs"]]
    totals = [sum(at for at, a in enumerate(order) if a == str(value)) for value in range(count)]
    assert len(order) == count * repeats
    assert max(totals) - min(totals) == repeats % 2 * (1 - count % 2)


def test_flags_override_the_matrix_and_combinations_can_be_excluded(manifest):
    text = (
        '[vars]\nc = "x"\n' + SUMS.replace("b = [10, 20]", "b = [10, 20]\n%s") + 'text = "${c}"\n'
    )
    path = manifest(text % "exclude = [{ a = [1, 2], b = 20 }]")
    assert [(c["a"], c["b"]) for c in plan(path)["combinations"]] == [
        ("1", "10"),
        ("2", "10"),
        ("3", "10"),
        ("3", "20"),
    ]
    rungs = plan(path, "--matrix", "a=0.5, 3", "--matrix", "c=7,y/z")["rungs"]
    assert len(rungs) == 8
    assert (rungs[0]["id"], rungs[0]["options"]["numbers"]) == ("sum--0p5--10--7", [0.5, 10])
    assert [rung["options"]["text"] for rung in rungs[:2]] == ["7", "y/z"]


def test_an_override_links_other_settings_to_a_value(manifest):
    override = """[[override]]
when = { size = ["m", "l"] }
vars.n = 5
[[override]]
when = { size = "l" }
rung.other.text = "large"
"""
    rungs = trial("sum", numbers="${n}") + trial("other") + trial("apart")
    path = manifest('[vars]\nn = 1\n[matrix]\nsize = ["s", "m", "l"]\n' + override + rungs)
    options = {rung["id"]: rung["options"] for rung in plan(path)["rungs"]}
    assert [options[f"sum--{size}"]["numbers"] for size in "sml"] == [[1], [5], [5]]
    assert [options[f"other--{size}"]["text"] for size in "sml"] == ["hello", "hello", "large"]
    assert "apart" in options


def test_the_plan_counts_and_adds_up(manifest):
    arm = entry("arm", "main", url="http://127.0.0.1:1", model="m")
    rung = entry("rung", "sweep", arm="main", concurrency="${c}", duration_s=100)
    path = manifest("repeats = 3\n[matrix]\nc = [1, 2, 4, 8]\n" + arm + rung)
    page = fakrun("plan", path).stdout
    assert "4 combinations, 3 repeats, 12 rungs" in page
    assert ("about 20 min" in page, page.count("Rung ")) == (True, 1)


MANY = str(list(range(40)))


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (SUMS.replace("[1, 2, 3]", "1"), [], 'a list of values for "a"'),
        (SUMS.replace("[1, 2, 3]", "[]"), [], 'a list of values for "a"'),
        (SUMS.replace("[1, 2, 3]", "[1, 1]"), [], "lists 1 twice"),
        (SUMS.replace("[1, 2, 3]", '[1, "x"]'), [], '"numbers" must be a number'),
        (SUMS.replace("a = [", "c = [1]\na = ["), [], 'no rung depends on "c"'),
        (SUMS, ["--matrix=aa=1"], 'no rung depends on "aa"'),
        (SUMS, ["--matrix=a"], "NAME=A,B"),
        (SUMS, ["--matrix=a=1", "--matrix=a=2"], '"a" twice'),
        (SUMS, ["--set=a=1"], "give its values with --matrix"),
        (SUMS, ["--repeats=0"], "from 1 to 100"),
        (SUMS, ["--repeats=1.5"], "from 1 to 100"),
        (SUMS.replace("a = [", "exclude = [{ c = 1 }]\na = ["), [], "which the matrix lacks"),
        (SUMS.replace("a = [", "exclude = [{ a = 9 }]\na = ["), [], '"a" never takes'),
        (SUMS.replace("a = [", "exclude = { a = 1 }\na = ["), [], "a list of tables"),
        (SUMS.replace("a = [", "exclude = [{ b = [10, 20] }]\na = ["), [], "leaves no combination"),
        (SUMS, [f"--matrix=a={MANY}", f"--matrix=b={MANY}"], "may have 1024 at most"),
        (SUMS, [f"--matrix=a={MANY}", "--repeats=100"], "may make 4096 at most"),
        ("[vars]\na = { secret = true }\n" + SUMS, [], '"a" is secret'),
        ('repeats = "${a}"\n' + SUMS, [], '"repeats" is the same for the whole run'),
        (SUMS + "[[override]]\nvars.x = 1", [], "with a line such as when"),
        (SUMS + "[[override]]\nwhen.a = 1\nname = 1", [], 'can\'t change "name"'),
        (SUMS + "[[override]]\nwhen.a = 1\nrung.sun.text = 1", [], 'did you mean "sum"'),
        (SUMS + trial("sum--1--10"), [], "which is taken"),
        (SUMS.replace('"sum"', f'"{"s" * 60}"'), [], "longer than 64"),
    ],
)
def test_a_mistake_is_named_once_before_anything_starts(battery, text, flags, message):
    done = battery(text, *flags)
    assert (done.code, done.output.count(message), done.folder.exists()) == (2, 1, False), done


def test_a_combination_that_fails_is_reported_and_the_rest_may_be_quoted(battery, tmp_path):
    script = 'test $0 != 2 || { echo "out of memory"; exit 1; }; exec "$@"'
    server = ["python3", "-m", "http.server", "--bind", "127.0.0.1", "${engine.port}"]
    service = entry("service", "engine", command=["sh", "-c", script, "${a}", *server])
    done = battery("[matrix]\na = [1, 2, 3]\n" + service + trial("sum", needs=["engine"]))
    assert done.statuses == {"sum--1": "PASS", "sum--2": "ERROR", "sum--3": "PASS"}
    assert (done.code, "out of memory" in done.output) == (1, True)
    assert "2 of 3 combinations passed" in (done.folder / "report.html").read_text()
    draft = (done.folder / "BENCHMARK-AUTHORITY-DRAFT.md").read_text()
    assert re.findall("Combination: (.*)", draft) == ["a=1", "a=3"]
    assert "The run verifies" in done.verify().stdout


def test_a_failed_rung_keeps_its_whole_combination_from_being_quoted(battery):
    text = "[matrix]\na = [1, 2]\n" + trial("sum", numbers="${a}") + trial("guard", numbers="${a}")
    override = '[[override]]\nwhen.a = 2\nrung.guard = { act = "fail", step = "verify" }\n'
    done = battery(text + override)
    assert (done.statuses["sum--2"], done.statuses["guard--2"]) == ("PASS", "FAIL"), done
    draft = (done.folder / "BENCHMARK-AUTHORITY-DRAFT.md").read_text()
    assert re.findall("Combination: (.*)", draft) == ["a=1", "a=1"]
    rows = [row for row in exported(done.folder) if row["rung"] == "sum"]
    assert [row["quotable"] for row in rows] == ["true", "false"]


def test_a_variable_that_only_a_later_combination_uses_is_required_and_recorded(battery):
    head = '[vars]\nword = { env = "WORD" }\n[matrix]\na = [1, 2]\n'
    text = head + '[[override]]\nwhen.a = 2\nrung.sum.text = "${word}"\n' + trial("sum")
    refused, done = battery(text), battery(text, "--set=word=late")
    assert (refused.code, '"word" is not set' in refused.output) == (2, True), refused
    assert done.json("run.json")["manifest"]["settings"] == {"word": "late"}
    assert done.verify().returncode == 0


def test_a_withheld_value_stays_in_no_id_of_a_public_copy(battery, tmp_path):
    values = ["acme", "acme/big", "open"]
    text = f"repeats = 2\n[matrix]\nt = {json.dumps(values)}\n" + trial("sum", text="${t}")
    done = battery(text + trial("then", after="sum"))
    hashed = "--" + ids(done)[2].split("--")[1]
    packed = fakrun("pack", done.folder, "-o", tmp_path / "p.zip", "--public", "--hide=acme")
    assert packed.returncode == 0, packed.output
    shutil.unpack_archive(tmp_path / "p.zip", tmp_path / "public")
    (top,) = (tmp_path / "public").iterdir()
    files = [path for path in top.rglob("*") if path.is_file()]
    everything = "".join(f"{path.relative_to(top)}{path.read_text()}" for path in files)
    assert ("acme" in everything, hashed in everything) == (False, False)
    assert {"then--withheld-text-1--r2", "sum--open--r1"} <= {path.name for path in top.iterdir()}


def test_resuming_keeps_what_finished_when_values_and_repeats_are_added(battery):
    arm = entry("arm", "main", url="http://127.0.0.1:1", model="m", gpus="${a}")
    text = SUMS.replace("[[rung]]", arm + entry("rung", "contract") + "[[rung]]")
    done = battery(text + 'needs = ["contract"]\n', "--matrix=a=2", "--repeats=2")
    seals = {id: done.json(f"{id}/seal.json") for id in ids(done)}
    again = done.resume(done.arguments[0], "--matrix=a=1,2", "--repeats=3")
    assert (again.code, len(ids(again)), again.verify().returncode) == (0, 15, 0), again
    assert {id: again.json(f"{id}/seal.json") for id in seals} == seals
    last = again.resume()
    assert "--matrix a=1,2 --repeats 3" in last.output
    assert last.output.count(", kept") == 15


def test_only_takes_a_rung_or_one_of_its_combinations(battery):
    for only, count in (("sum", 6), ("sum--2--10", 1)):
        done = battery(SUMS + trial("apart"), f"--only={only}")
        assert list(done.statuses.values()).count("PASS") == count


def test_each_combination_has_its_own_identity_and_server(battery):
    service = SIM_SERVICE.replace('"m"]', '"${model}"]')
    arm = entry("arm", "main", url="http://127.0.0.1:${engine.port}/v1")
    head = '[matrix]\nmodel = ["x", "y"]\n[identity]\nmodel = "${model}"\nengine = "e"\n'
    contract = entry("rung", "contract", arms=["main"])
    done = battery(head + service + arm + contract + trial("look", arm="main"))
    assert (done.code, done.verify().returncode) == (0, 0), done
    assert done.result("look--y")["identity"] == {"model": "y", "engine": "e"}
    assert done.json("final-check.json")["identity"] == {"engine": "e"}


def test_any_plugin_sees_the_ids_that_the_manifest_gives(battery, serve):
    arms = two_arms(serve(engine()).url)
    tax = entry("rung", "tax", arms=["raw", "gateway"], cases=["small"], count="${count}")
    done = battery("repeats = 2\n[matrix]\ncount = [8, 9]\n" + arms + tax)
    assert (done.code, done.verify().returncode) == (0, 0), done
    rows = [row for row in exported(done.folder) if row["metric"] == "added_latency"]
    assert sorted((row["rung"], row["count"], row["repeat"], row["n"]) for row in rows) == [
        ("tax", count, repeat, n)
        for count in "89"
        for repeat, n in (("1", count), ("2", count), ("all", "2"))
    ]


def test_no_prompt_is_sent_twice_to_a_server_that_stays_up(battery, serve):
    server = serve(engine())
    rung = entry("rung", "sweep", arm="main", concurrency=1, requests=2, warmup=0, grace_s="${g}")
    battery("repeats = 2\n[matrix]\ng = [5, 6]\n" + entry("arm", "main", url=server.url) + rung)
    prompts = [str(chat["messages"]) for chat in server.chats() if chat["max_tokens"] == 64]
    assert len(prompts) == len(set(prompts)) == 8


@pytest.fixture
def repeated(battery, serve):
    """Three repeats of a sweep whose replies have 4, 6 and 11 tokens."""
    lengths = iter([4, 6, 11])

    def say(body):
        return ["word"] * (next(lengths) if body["max_tokens"] == 64 else 1)

    arm = entry("arm", "main", url=serve(engine(say)).url, omit=["ignore_eos"])
    return battery(
        "repeats = 3\n"
        + arm
        + entry("rung", "sweep", arm="main", concurrency=1, requests=1, warmup=0)
    )


def test_a_metric_is_pooled_with_students_interval_between_runs(repeated):
    (pooled,) = repeated.json("pooled.json")["results"]
    (tokens,) = (m for m in pooled["metrics"] if m["name"] == "output_tokens")
    reach = T2 * statistics.stdev([4, 6, 11]) / 3**0.5
    assert (pooled["rung"], tokens["value"], tokens["n"]) == ("sweep", 7, 3)
    assert tokens["ci95"] == pytest.approx([7 - reach, 7 + reach])
    rows = [row for row in exported(repeated.folder) if row["metric"] == "output_tokens"]
    assert {row["repeat"]: row["value"] for row in rows} == {
        "all": "7",
        "1": "4",
        "2": "6",
        "3": "11",
    }


def test_the_draft_quotes_the_pooled_figure_and_claims_checks_it(repeated, tmp_path, keys):
    authority = shutil.copy(repeated.folder / "BENCHMARK-AUTHORITY-DRAFT.md", tmp_path / "A.md")
    assert "Artifact: `pooled.json`" in authority.read_text()
    archive = tmp_path / "public.tar.zst"
    packed = fakrun("pack", repeated.folder, "-o", archive, "--public", "--sign", keys / "ours.pem")
    assert packed.returncode == 0, packed.output
    for number, code in ((7, 0), (6, 1)):
        (tmp_path / "doc.md").write_text(f"[{number}](A.md#sweep-output-tokens-concurrency-1)")
        for run in (repeated.folder, archive):
            done = fakrun("claims", authority, tmp_path / "doc.md", "--run", run)
            assert done.returncode == code, done.output


def test_a_figure_from_only_some_repeats_is_not_quotable(battery, tmp_path):
    script = f'mkdir {tmp_path}/1 || mkdir {tmp_path}/2 || exit 1; exec "$@"'
    server = ["python3", "-m", "http.server", "--bind", "127.0.0.1", "${engine.port}"]
    service = entry("service", "engine", command=["sh", "-c", script, "sh", *server])
    done = battery("repeats = 3\n" + service + trial("sum", needs=["engine"], required=False))
    (pooled,) = done.json("pooled.json")["results"]
    assert (pooled["status"], pooled["runs"]) == ("ERROR", ["sum--r1", "sum--r2"])
    assert [(m["n"], m["quotable"]) for m in pooled["metrics"]] == [(2, False)]
    whole = battery("repeats = 3\n" + trial("sum"))
    gate = fakrun("diff", whole.folder, done.folder, "--fail-on=sum:5%")
    assert (gate.returncode, "only from the repeats that passed" in gate.stdout) == (3, True)


def test_a_run_that_gained_repeats_differs_from_its_earlier_self_only_by_noise(battery, serve):
    lengths = iter([4, 6, 11])
    chat = engine(lambda body: ["word"] * (next(lengths) if body["max_tokens"] == 64 else 1))
    arm = entry("arm", "main", url=serve(chat).url, omit=["ignore_eos"])
    rung = entry("rung", "sweep", arm="main", concurrency=1, requests=1, warmup=0)
    done = battery(arm + rung, "--repeats=2")
    earlier = shutil.copytree(done.folder, done.folder.with_name("earlier"))
    done.resume(done.arguments[0], "--repeats=3")
    rows = json.loads(fakrun("diff", earlier, done.folder, "--json").stdout)["metrics"]
    (tokens,) = (row for row in rows if row["name"] == "output_tokens")
    assert (tokens["change"], tokens["verdict"]) == (2, "unresolved")


def test_runs_that_agree_exactly_keep_their_own_interval(battery):
    done = battery("repeats = 3\n" + trial("sum", margin=0.5))
    assert done.json("pooled.json")["results"][0]["metrics"][0]["ci95"] == [2.5, 3.5]


def test_short_runs_that_agree_exactly_get_no_interval_from_that(battery):
    done = battery("repeats = 2\n" + trial("sum", needs_longer=2))
    (pooled,) = done.json("pooled.json")["results"][0]["metrics"]
    assert (pooled.get("ci95"), pooled["needs_longer"]) == (None, 2)


def test_an_edited_label_or_pooled_figure_does_not_verify(battery):
    done = battery(SUMS, "--repeats=2")
    pooled, run = (done.folder / name for name in ("pooled.json", "run.json"))
    pooled.write_text(pooled.read_text().replace('"value": 11', '"value": 12'))
    run.write_text(run.read_text().replace('"a": "3"', '"a": "4"'))
    found = problems(done.folder)
    assert {("pooled.json", None), ("run.json", "pins.rungs.sum--3--10--r1.matrix.a")} <= found


def test_a_matrix_packs_signs_and_verifies_against_its_manifest(battery, tmp_path, keys):
    done = battery(
        SUMS.replace("a = [1,", "exclude = [{ a = 2, b = 10 }]\na = [0.5,"), "--repeats=2"
    )
    for name, flags in (("whole.zip", []), ("public.zip", ["--public"])):
        fakrun("pack", done.folder, "-o", tmp_path / name, "--sign", keys / "ours.pem", *flags)
        check = [
            "verify",
            tmp_path / name,
            "--key",
            keys / "ours.pub",
            "--against",
            done.arguments[0],
        ]
        assert [fakrun(*check, f"--repeats={n}").returncode for n in (2, 3)] == [0, 1]
        assert exported(tmp_path / name) == exported(done.folder)
    shutil.unpack_archive(tmp_path / "public.zip", tmp_path / "public")
    (flat,) = (tmp_path / "public").rglob("manifest.toml")
    assert done.verify("--against", flat).returncode == 0


def test_a_gate_can_name_a_rung_and_a_variable(battery):
    before, after = battery(SUMS.replace('"${b}"]', '"${b}", 1]')), battery(SUMS)
    gate = ["diff", before.folder, after.folder, "--json", "--fail-on"]
    judged = json.loads(fakrun(*gate, "sum/sum{b=10}:7.5%").stdout)["limits"]
    assert [(j["figure"][:10], j["outcome"]) for j in judged] == [
        ("sum--1--10", "REGRESSED"),
        ("sum--2--10", "REGRESSED"),
        ("sum--3--10", "HOLDS"),
    ]


def test_markdown_shows_the_gated_rows_as_text(battery):
    def measure(numbers):
        return battery(trial("a", numbers=numbers, text="<b>|x") + trial("b")).folder

    runs = measure([100]), measure([80])
    done = fakrun("diff", *runs, "--markdown", "--gated-only", "--fail-on=a/sum:5%")
    rows = [line for line in done.stdout.splitlines() if "/sum" in line and line[0] == "|"]
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "### fakrun diff: 1 REGRESSED")
    assert (len(rows), rows[0].count(" | "), "<b>" in done.stdout) == (1, 7, False)
    assert fakrun("diff", *runs, "--markdown").stdout.count("/sum") == 2
    assert fakrun("diff", *runs, "--gated-only").returncode == 2


def test_the_export_keeps_text_as_text_and_columns_apart(battery):
    matrix = '[matrix]\nn = [1]\ntext = ["=1+1", "a,\\"b\\""]\n'
    done = battery(matrix + trial("sum", numbers="${n}", text="${text}!"))
    rows, objects = (
        exported(done.folder),
        json.loads(fakrun("export", done.folder, "--json").stdout),
    )
    assert " ".join(rows[0]).startswith("run rung metric value unit ci_low ci_high n repeat ")
    assert [(r["matrix_n"], r["matrix_text"], r["text"], r["repeat"]) for r in rows] == [
        ("1", "'=1+1", "'=1+1!", "1"),
        ("1", 'a,"b"', 'a,"b"!', "1"),
    ]
    assert [list(each) for each in objects] == [list(row) for row in rows]
    assert (objects[0]["text"], objects[0]["value"], objects[0]["n"]) == ("=1+1!", 1, None)


def test_a_run_that_does_not_verify_is_not_exported(battery):
    done = battery(trial("sum"))
    result = done.folder / "sum/result.json"
    result.write_text(result.read_text().replace('"value": 3', '"value": 4'))
    refused = fakrun("export", done.folder)
    assert (refused.returncode, refused.stdout) == (1, "")


def test_the_report_of_a_large_matrix_is_one_table(battery):
    done = battery(SUMS, f"--matrix=a={list(range(25))}")
    page = (done.folder / "report.html").read_text()
    assert (page.count("<section id"), page.count("<tr><td>")) == (1, 50)
    assert "The report has 10 more rows" in done.stdout


@pytest.mark.timed
def test_three_repeats_hold_a_gate_of_5_percent_and_catch_10(run, tmp_path):
    path = tmp_path / "steady.toml"
    service = SIM_SERVICE.replace('"m"]', '"m", "--tpot-ms", "${tpot}", "--ttft-ms", "1"]')
    arm = entry("arm", "main", url="http://127.0.0.1:${engine.port}/v1")
    rung = entry(
        "rung", "sweep", arm="main", concurrency=8, requests=16, output_tokens=32, warmup=0
    )
    path.write_text(HEAD + "repeats = 3\n[vars]\ntpot = 3.0\n" + service + arm + rung)
    first, second, slower = (run(path, f"--set=tpot={ms}").folder for ms in (3, 3, 3.3))
    gates = ["--fail-on=tpot{stat=p50}:5%", "--fail-on=output_throughput:5%"]
    same, worse = (fakrun("diff", first, other, *gates) for other in (second, slower))
    assert (same.returncode, worse.stdout.count("REGRESSED")) == (0, 2), same.output + worse.output
