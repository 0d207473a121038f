import json
import subprocess

import pytest
from harness import FAKRUN, HEAD, MANIFESTS, SIM_SERVICE, entry, environment, fakrun, trial

ARM = entry("arm", "a", url="http://127.0.0.1:1")
MISTAKES = [
    (trial("a") + "text = hello\n", "7:8", 'text in "quotes"'),
    (trial("a") + "text = “hello”\n", "7:8", "straight quotes"),
    (trial("a") + "numbers = [}\n", "7:12", "bad TOML"),
    ("nmae = 1\n" + trial("a"), "3:1", 'did you mean "name"?'),
    (trial("a", txet="x"), "7:1", 'rung "a" has no option "txet"; did you mean "text"?'),
    (trial("a", numbers="2"), "7:11", "must be a number, not text"),
    (trial("a", numbers=[-1]), "7:12", "must be at least 0"),
    (trial("a", step="verfy"), "7:8", 'did you mean "verify"?'),
    (trial("a", required="no"), "7:12", "true or false"),
    (trial("a", needs="b") + trial("b", after="a"), "7:9", "a needs b needs a"),
    (trial("a", needs=["nobody"]), "7:9", "no rung and no service"),
    (entry("rung", "trail"), "5:6", 'there is no plugin "trail"'),
    (trial("a", text="${nope}"), "7:8", 'there is no variable "nope"'),
    (trial("a", text="${engine.port}"), "7:8", "names no service"),
    ('[vars]\nx = { env = "UNSET_X" }\n' + trial("a", text="${x}"), "4:1", "export UNSET_X"),
    ('[vars]\nx = "${y}"\ny = "${x}"\n' + trial("a", text="${x}"), "5:5", "through itself"),
    (trial("a") + trial("a"), "9:6", 'the id "a" is taken'),
    (trial("../a"), "5:6", "names a folder"),
    (trial("a", arm="b") + ARM, "7:7", 'there is no arm "b"'),
    (trial("a", input="absent.txt"), "7:9", "can't read"),
    (trial("a", act="refuse", text="x"), "8:8", "it won't do; try another"),
    (entry("arm", "a", url="localhost:8000") + trial("r"), "6:7", "start with http://"),
    (entry("arm", "a", url="http://h/v1?a b") + trial("r"), "6:7", "its query has a space"),
    (entry("arm", "a") + trial("r"), "4:1", 'give it a "url"'),
    (ARM + 'fronts = "a"\n' + trial("r"), "7:10", "cycle"),
    (ARM + 'api_key_env = "UNSET_KEY"\n' + trial("r"), "7:15", "export UNSET_KEY"),
    (entry("service", "s", command="sleep 5") + trial("r"), "6:11", "list its words"),
    (entry("rung", "tax", count=7), "4:1", 'lacks "arms"'),
    ('[rung]\nid = "trial"\n', "3:2", "double brackets"),
    (trial("a") + "[profile.p.rung.b]\ntext = 'x'\n", "7:17", 'did you mean "a"?'),
    ("", "1:1", "has no rung"),
]


@pytest.mark.parametrize(("text", "place", "remedy"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_a_mistake_has_a_place_and_a_remedy(battery, text, place, remedy):
    run = battery(text)
    assert run.code == 2
    assert any(f"test.toml:{place}: " in x and remedy in x for x in run.output.splitlines()), run
    assert not run.folder.exists()


def test_all_mistakes_are_listed_at_once_and_nothing_starts(battery, tmp_path):
    run = battery(
        entry("service", "s", command=["touch", "started"], redy="x")
        + trial("a", needs=["s"], numbers=True)
        + "text = oops\n"
        + trial("b", needs="c", txet=1)
        + trial("c", needs="b")
    )
    lines = [int(line.split(":")[1]) for line in run.output.splitlines()]
    assert lines == [7, 13, 14, 19, 20]
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"#" * 1_100_000, "larger than the limit of 1 MiB"),
        (b"a" + b".a" * 400_000 + b" = 1", "30,000 dots"),
        (b"".join(b"k%d = 1\n" % i for i in range(4097)), "4,096 keys"),
        (HEAD.encode() + b"[[arm]]\n" * 1025, "1024 arms at most"),
        (b"a" + b".a" * 25000 + b" = 1", "nest"),
        (HEAD.encode("utf-16"), "save it as UTF-8"),
        (b'name = "caf\xe9"', "UTF-8"),
        (HEAD.replace("\n", "\r").encode(), "LF or CRLF"),
        (b"```toml\n" + HEAD.encode(), "code fence"),
        ("format =\u00a01".encode(), "plain space"),
        (b"format = 2\n", "later fakrun"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_manifest_is_refused(tmp_path, content, message):
    (tmp_path / "m.toml").write_bytes(content)
    done = fakrun(tmp_path / "m.toml")
    assert done.returncode == 2
    assert message in done.stderr


def test_a_manifest_may_list_every_task_of_a_large_dataset(battery):
    run = battery(entry("rung", "contract", selection=[f"org__repo-{i}" for i in range(20_000)]))
    assert "limit" not in run.output
    assert len(run.json("run.json")["pins"]["rungs"]["contract"]["options"]["selection"]) == 20_000


def test_a_chain_of_arms_has_an_end(battery):
    arms = [entry("arm", f"a{i}", url="http://127.0.0.1:1", fronts=f"a{i + 1}") for i in range(40)]
    run = battery("".join(arms) + entry("arm", "a40", url="http://127.0.0.1:1") + trial("a"))
    assert (run.code, "over 32 arms" in run.output) == (2, True)


def test_variables_that_double_at_each_level_are_refused(battery):
    levels = "".join(f'v{i + 1} = "${{v{i}}}${{v{i}}}"\n' for i in range(60))
    run = battery('[vars]\nv0 = "x"\n' + levels + trial("a", text="${v60}"))
    assert (run.code, "nest fewer" in run.output) == (2, True)


def test_a_manifest_saved_on_windows_reads_the_same(run, tmp_path):
    folder = tmp_path / "mes mesures é"
    folder.mkdir()
    (folder / "in put.txt").write_text("x")
    text = HEAD + trial("a", text="café", input="in put.txt")
    (folder / "m.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").rstrip().encode())
    done = run(folder / "m.toml")
    assert done.metric("a", "sum", text="café")["value"] == 3
    assert len(done.json("a/seal.json")["inputs"]["input"][0]) == 64
    assert done.verify().returncode == 0


VARIABLES = """
[vars]
n = 5
list = [1, 2]
word = { env = "WORD", default = "plain" }
phrase = "${word}-${n}"
[profile.p.vars]
n = 6
[profile.p.rung.a]
act = "fail"
""" + trial("a", numbers=["${list}", "${n}"], text="${phrase} $${kept}")


@pytest.mark.parametrize(
    ("arguments", "env", "total", "text", "code"),
    [
        ([], {}, 8, "plain-5 ${kept}", 0),
        (["--set", "n=7", "--set=list=10,20"], {"WORD": "env"}, 37, "env-7 ${kept}", 0),
        (["--set", "word=${n}$"], {"WORD": "env"}, 8, "${n}$-5 ${kept}", 0),
        (["--profile", "p"], {}, 9, "plain-6 ${kept}", 1),
    ],
)
def test_variables_and_profiles(battery, arguments, env, total, text, code):
    run = battery(VARIABLES, *arguments, env=env)
    assert run.metric("a", "sum", text=text)["value"] == total
    assert (run.folder / "a/private/text").read_text() == text
    assert run.code == code


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "n=many"], "takes a whole number"),
        (["--set", "wrod=1"], 'did you mean "word"?'),
        (["--set", "n"], "NAME=VALUE"),
        (["--profile", "q"], 'there is no profile "q"'),
        (["--uot", "x"], "did you mean --out?"),
    ],
)
def test_bad_arguments(battery, arguments, message):
    run = battery(VARIABLES, *arguments)
    assert (run.code, message in run.output) == (2, True), run


def test_rungs_run_in_dependency_order_with_ties_in_file_order(battery):
    run = battery(trial("c", after="a") + trial("stranger") + trial("a", numbers=10))
    assert list(run.statuses) == ["stranger", "a", "c"]
    assert run.metric("c", "sum")["value"] == 13
    assert run.statuses["c"] == "PASS"  # it could read "a", and not "stranger"


def test_plan_lists_what_is_unset_and_starts_nothing(manifest, tmp_path):
    path = manifest(
        '[vars]\nx = { env = "UNSET_X", help = "the x" }\nk = { secret = true }\ny = ""\n'
        + entry("service", "s", command=["touch", "started", "${x}", "${k}"])
        + trial("b", needs="a", numbers="${x}")
        + trial("a", needs="s", text="${y}")
    )
    settings = ["--set", "k=hidden-value", "--set", "y=$(touch pwned)\n'"]
    files = ["--markdown", tmp_path / "plan.md", "--script", tmp_path / "plan.sh"]
    done = fakrun("plan", path, "--json", *settings, *files)
    plan = json.loads(done.stdout)
    assert [rung["id"] for rung in plan["rungs"]] == ["a", "b"]
    assert plan["unset_variables"] == [{"name": "x", "env": "UNSET_X", "help": "the x"}]
    assert not (tmp_path / "started").exists()
    written = (tmp_path / "plan.md").read_text() + (tmp_path / "plan.sh").read_text()
    assert "touch started" in written
    assert "hidden-value" not in written + done.output
    echoed = subprocess.check_output(
        [tmp_path / "plan.sh"], env=environment({"FAKRUN": "echo"}), cwd=tmp_path, text=True
    )
    assert echoed == f"run {path} --set y=$(touch pwned)\n'\n"


@pytest.mark.parametrize("path", sorted(MANIFESTS.glob("*.toml")), ids=lambda path: path.name)
def test_every_bundled_manifest_plans(path):
    done = fakrun("plan", path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Rung 1: " in done.stdout


def test_an_optional_arm_without_its_program_is_left_out(battery):
    run = battery(
        SIM_SERVICE
        + entry("arm", "raw", url="http://127.0.0.1:${engine.port}")
        + entry("arm", "other", fronts="raw", optional=True, command=["no-such-proxy", "@PORT@"])
        + trial("uses-raw", arm="raw")
        + trial("uses-other", arm="other", required=False)
    )
    assert run.statuses == {"uses-raw": "PASS", "uses-other": "PENDING"}
    assert "no-such-proxy" in (run.folder / "FINAL-CHECK.md").read_text()


def test_usage(tmp_path):
    assert 'did you mean "verify"' in fakrun("verfy").stderr
    assert fakrun().returncode == fakrun("absent.toml").returncode == 2
    for command in ("run", "plan", "rung", "verify", "plugins", "sim", "gateway"):
        assert "Example: fakrun" in fakrun(command, "--help").stdout
    assert "rounds for each case" in fakrun("plugins", "tax").stdout
    assert "--stream-tokens" in fakrun("rung", "tax", "--help").stdout
    assert "--url 2 times" in fakrun("rung", "tax", "--url", "http://127.0.0.1:1").stderr
    subprocess.run([FAKRUN, "rung", "trial"], cwd=tmp_path, env=environment(), check=True)
    assert len(list(tmp_path.glob("runs/trial-*/final-check.json"))) == 1
