import json
import shutil

import pytest
from forger import edit_json, rewrite_every_hash
from harness import MANIFESTS, SHORT_DEMO, entry, fakrun, problems, trial, two_arms


@pytest.fixture
def publish(tmp_path):
    """Packs a run with --public, and returns the unpacked folder."""

    def pack(run, *arguments):
        done = fakrun("pack", run.folder, "-o", tmp_path / "public.zip", "--public", *arguments)
        assert done.returncode == 0, done.output
        shutil.unpack_archive(tmp_path / "public.zip", tmp_path / "public")
        return tmp_path / "public" / run.json("run.json")["run_id"]

    return pack


def everything_in(folder):
    return "".join(
        f"{path.name}\n{path.read_text()}" for path in folder.rglob("*") if path.is_file()
    )


def test_the_demo_verifies_without_its_prompts_and_names_what_it_cannot_recompute(demo, publish):
    folder = publish(demo)
    assert "Repeat the word" in everything_in(demo.folder)
    assert "Repeat the word" not in everything_in(folder)
    assert list(folder.rglob("private")) == []
    done = fakrun("verify", folder, "--json", "--against", MANIFESTS / "demo.toml", *SHORT_DEMO)
    ((rung, skipped),) = json.loads(done.stdout)["not_recomputed"].items()
    assert (done.returncode, rung, skipped["file"]) == (
        0,
        "witness",
        "witness/private/probes.jsonl",
    )
    assert "secret_withheld" in skipped["checks"]
    assert "arms_differ" not in skipped["checks"]
    assert "secret_withheld" in fakrun("verify", folder).stdout
    assert (folder / "tax/result.json").read_text() == (demo.folder / "tax/result.json").read_text()
    assert fakrun("verify", demo.folder, "--against", folder / "manifest.toml").returncode == 0
    assert "public copy" in fakrun(folder / "manifest.toml", "--resume", "--out", folder).stderr


def test_hosts_and_paths_are_withheld_wherever_they_stand(battery, publish, program, tmp_path):
    model = "/srv/acme weights/tiny"
    (tmp_path / "acme-data").mkdir()
    (tmp_path / "acme-data/input").write_text("data")
    command = [
        "launch",
        "--host",
        "acmezeus",
        "--peer=10.9.8.7",
        "acme7:29500",
        "fd00:ac3e::5",
        "acme@acme17",
        "data/acme/x.gguf",
        "/opt/acme/bin/x",
    ]
    run = battery(
        '# Ask at acme.\n[vars]\nnode = "gpu7"\n'
        + two_arms(program("sim", "--model", model)).replace('"m"', json.dumps(model))
        + entry("arm", "unused", url="https://${node}.acme.example/v1")
        + entry("service", "idle", command=command)
        + entry("rung", "contract")
        + entry("rung", "tax", arms=["raw", "gateway"], count=8, cases="small")
        + trial("a", input="acme-data/input")
    )
    assert run.code == 0, run
    folder = publish(run)
    for private in ("acme", "gpu7", "10.9.8.7", "ac3e:", str(tmp_path)):
        assert private in everything_in(run.folder)
        assert private not in everything_in(folder)
    assert fakrun("verify", folder).returncode == 0
    assert (
        json.loads((folder / "tax/result.json").read_text())["metrics"]
        == run.result("tax")["metrics"]
    )
    against = fakrun("verify", folder, "--against", tmp_path / "test.toml")
    assert (against.returncode, "identity.model was not compared" in against.stdout) == (3, True)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("sk-" + "a1" * 12, "sk-" + "a1" * 12),
        ("Authorization: Bearer " + "b2" * 8, "b2" * 8),
        ("DB_PASSWORD=opensesame", "opensesame"),
        ("--api-key opensesame", "opensesame"),
        ("redis://me:opensesame@localhost", "opensesame"),
        ("known to the environment", "known to the environment"),
    ],
)
def test_a_secret_stops_the_packing_until_it_is_hidden_or_allowed(
    battery, publish, tmp_path, text, secret
):
    run, archive = battery(trial("a", text=text)), tmp_path / "run.zip"
    pack, env = (
        ["pack", run.folder, "-o", archive, "--public"],
        {"MY_TOKEN": "known to the environment"},
    )
    done = fakrun(*pack, env=env)
    assert (done.returncode, archive.exists(), secret in done.output) == (1, False, False)
    assert "a/result.json:" in done.stderr
    assert fakrun(*pack, "--allow", secret, env=env).returncode == 0
    assert secret not in everything_in(publish(run, "--hide", secret))


def test_superseded_attempts_are_withheld_but_counted(battery, publish):
    folder = publish(battery(trial("a", act="stumble")).resume())
    assert not (folder / "superseded").exists()
    assert "This run took 2 attempts" in fakrun("verify", folder).stdout


@pytest.mark.parametrize(
    ("name", "change", "field"),
    [
        (
            "tax",
            lambda r: r["metrics"][0].update(value=0),
            "metrics[added_latency{case=small}].value",
        ),
        ("witness", lambda r: r["checks"][2].update(detail="x"), "checks[arms_differ].detail"),
        ("witness", lambda r: r["checks"][-1].update(ok=False), "status"),
        ("witness", lambda r: r.update(evidence="live"), "evidence"),
    ],
)
def test_a_public_copy_is_still_held_to_what_it_has(small_demo, publish, name, change, field):
    folder = publish(small_demo)
    edit_json(folder / name / "result.json", change)
    rewrite_every_hash(folder)
    assert (f"{name}/result.json", field) in problems(folder)


def test_it_needs_every_plugin(battery, tmp_path):
    run = battery(trial("a"))
    done = fakrun(
        "pack", run.folder, "-o", tmp_path / "a.zip", "--public", env={"FAKRUN_PLUGIN_PATH": ""}
    )
    assert (done.returncode, "needs every plugin" in done.stderr) == (3, True)


def test_a_plugins_name_cannot_be_hidden(battery, tmp_path):
    done = fakrun(
        "pack", battery(trial("a")).folder, "-o", tmp_path / "a.zip", "--public", "--hide=tri"
    )
    assert (done.returncode, 'the name "trial"' in done.stderr) == (2, True)
