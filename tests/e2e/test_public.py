import json
import re
import shutil
from html import escape
from urllib.parse import quote

import pytest
from forger import edit_json, rewrite_every_hash
from harness import BUILD, MANIFESTS, SHORT_DEMO, entry, fakrun, problems, sha256, trial, two_arms

REVISED = ["--plugin-path", BUILD / "tests/revised"]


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


SIGNED = "https://hush1:hush2@files.hush.example/w/x.bin?se=1&sig=hush3%2B%20hush4&b=hush5#hush6"
PRIVATE = {
    "urls": [
        SIGNED,
        "--from=s3://hush-bucket/x?sig=hush&list=hush,hush;hush",
        "curl -o x 'https://10.9.8.7:8443?sig=hush' && ls",
        "https://[fd00::5]:8443/x#hush",
        "https://hush@hush.example/a(1)#hush",
        "https://me:hush/hush@hush.example/",
        'https://hush.example/x?filter={"a":"hush"}&sig=hush',
        "https://hush.example/a?sig=hush1,https://hush2.example/b?sig=hush2",
        "https://huggingface.co/x?sig=hush",
        "files.hush.example/x?sig=hush",
        "hush7:9000?sig=hush",
    ],
    "json": [json.dumps(SIGNED).replace("/", r"\/").replace("&", r"\u0026")],
    "json twice": [json.dumps(json.dumps({"note": f"see\n{SIGNED}\nthen"}))],
    "html": [escape(f'<a href="{SIGNED}">'), SIGNED.replace("/", "&#x2F;").replace("?", "&#63;")],
    "percent": ["http://localhost/get?u=" + quote(SIGNED, safe="")],
    "percent twice": [quote(quote(SIGNED, safe=""), safe="")],
    "images": [
        "a.hush.example/team/vllm",
        "b.hush.example:5000/vllm:v1",
        "c.hush.example/vllm@sha256:" + "ab" * 32,
        "docker://d.hush.example/team/vllm:v1",
        "docker://hush@e.hush.example#team/vllm",
        "--container-image=f.hush.example#vllm",
        "hush1#team/vllm:v1",
        "--image=hush2#vllm",
        "IMAGE=hush3:5000/vllm",
        "docker run `echo 123.dkr.hush.example/vllm`",
        "$${IMAGE:-g.hush.example/vllm}",
        "me:hush@h.hush.example/vllm",
        "hush.sh/vllm:v1",
        quote("i.hush.example/team/vllm:v1", safe=""),
    ],
}


@pytest.mark.parametrize("texts", PRIVATE.values(), ids=PRIVATE)
def test_the_private_parts_of_urls_and_images_are_withheld(battery, publish, texts):
    run = battery(entry("service", "idle", command=texts) + trial("a", act="adorn", text=texts[0]))
    assert run.code == 0, run
    folder = publish(run)
    assert re.findall(".{,30}hush.{,30}", everything_in(folder)) == []
    assert fakrun("verify", folder).returncode == 0


def test_public_names_and_advice_stay_readable(battery, publish):
    texts = [
        "vllm/vllm-openai:v0.11",
        "docker://vllm/vllm-openai:v0.11",
        "docker://ubuntu@sha256:" + "ab" * 32,
        "--image=postgres:16",
        "org/model",
        "glm-5.2/config.json",
        "llama.cpp/llama-server",
        "notes.md#top",
        "ghcr.io/llm-d/llm-d:v0.3",
        "docker://nvcr.io#nvidia/pytorch:25.01-py3",
        "http://127.0.0.1:8000/reset?all=true",
        "run ./bootstrap vllm",
        "./bootstrap",
        "run ./bootstrap.",
    ]
    private = ["./bootstrap-hush", "./bootstrap/hush", "./bootstrap /opt/hush/x"]
    folder = publish(battery(entry("service", "idle", command=texts + private) + trial("a")))
    command = json.loads((folder / "run.json").read_text())["pins"]["services"]["idle"]["command"]
    assert (command[: len(texts)], "hush" in everything_in(folder)) == (texts, False)


def test_a_table_is_withheld_in_the_export_too(battery, publish, sim):
    fields = f"""export_fields.image = "registry.hush.example/team/vllm:v1"
        export_fields.more = {{ "mirror.hush.example/vllm" = [{{ from = "{SIGNED}" }}] }}
        """
    sweep = entry("rung", "sweep", arm="raw", concurrency=1, requests=2, output_tokens=2)
    run = battery(two_arms(sim("--ttft-ms", 1)) + sweep + fields)
    folder = publish(run)
    exported = everything_in(folder / "sweep/inferencex")
    assert re.search(r'"withheld-host-\d/team/vllm:v1"', exported)
    assert re.search(r'//withheld-user-\d@withheld-host-\d/w/x.bin\?withheld-query-\d"', exported)
    assert "hush" not in everything_in(folder)
    assert json.loads(fakrun("verify", folder, "--json").stdout)["verified"]


def test_what_only_the_evidence_names_is_withheld(run, publish, tmp_path):
    tools = {"look": {"result": f"Get\n{SIGNED}\nor\nregistry.hush.example/vllm:v1"}}
    (tmp_path / "agent.json").write_text(json.dumps({"policy": {}, "tools": tools}))
    (tmp_path / "trace.json").write_text('{"calls": [{"tool": "look"}]}')
    done = run("rung", "turntax", "--agent=agent.json", "--trace=trace.json", cwd=tmp_path)
    folder = publish(done)
    result = json.loads((folder / "turntax/agent.json").read_text())["tools"]["look"]["result"]
    assert (result.split()[::2], "hush" in everything_in(folder)) == (["Get", "or"], False)
    assert fakrun("verify", folder).returncode == 0


def test_a_public_copy_that_kept_a_query_is_withheld_anew(battery, publish, tmp_path):
    run = battery(trial("a", text="https://a.example/x?sig=hush hush.example/vllm:v1"))
    old = publish(run, "--allow", "sig=hush", "--allow", "hush.example")
    assert fakrun("pack", old, "-o", tmp_path / "a.zip", "--public").returncode == 0
    shutil.unpack_archive(tmp_path / "a.zip", tmp_path / "new")
    everything = everything_in(tmp_path / "new")
    assert "https://withheld-host-1/x?withheld-query-1 withheld-host-2/vllm:v1" in everything
    assert ("hush" in everything, fakrun("verify", tmp_path / "a.zip").returncode) == (False, 0)


def test_a_query_is_not_printed_and_can_be_allowed(battery, publish, tmp_path):
    run = battery(trial("a", text="https://example.com/x?page=hush"))
    done = fakrun("pack", run.folder, "-o", tmp_path / "a.zip", "--public")
    assert (done.returncode, "hush" in done.output) == (0, False)
    folder = publish(run, "--allow", "example.com", "--allow", "page=hush")
    assert "https://example.com/x?page=hush" in (folder / "manifest.toml").read_text()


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


def assert_is_renewed(folder):
    found = json.loads(fakrun("verify", folder, "--json", *REVISED).stdout)
    assert (found["verified"], found["status"], found["not_checked"]) == (True, "COMPLETE", [])
    assert "a/result.json" in json.loads((folder / "run.json").read_text())["public"]["corrected"]
    everything = everything_in(folder)
    assert ("19 things" in everything, "20 things" in everything) == (True, False)


def test_a_corrected_run_is_published_with_the_corrected_figures(battery, publish, tmp_path):
    run = battery(trial("a", numbers=[20]))
    done = fakrun("pack", run.folder, "-o", tmp_path / "a.zip", "--public", *REVISED)
    assert "stored 20 things, corrected 19 things" in done.stdout
    assert "corrected figures only" in done.stdout
    assert_is_renewed(publish(run, *REVISED))


def test_a_corrected_public_copy_is_renewed(battery, publish, tmp_path):
    old = publish(battery(trial("a", numbers=[20]) + trial("b", act="confide")))
    assert fakrun("pack", old, "-o", tmp_path / "a.zip", "--public", *REVISED).returncode == 0
    shutil.unpack_archive(tmp_path / "a.zip", tmp_path / "new")
    assert_is_renewed(tmp_path / "new" / old.name)
    assert (tmp_path / "new" / old.name / "b/report.txt").read_text() == "handed over"


def test_a_correction_that_needs_a_withheld_file_names_the_way_out(battery, publish, tmp_path):
    old = publish(battery(trial("a", act="confide")))
    result, draft = old / "a/result.json", old / "BENCHMARK-AUTHORITY-DRAFT.md"
    before = sha256(result)
    edit_json(result, lambda stored: stored.update(format=0))
    draft.write_text(draft.read_text().replace(before, sha256(result)))
    rewrite_every_hash(old)
    done = fakrun("pack", old, "-o", tmp_path / "a.zip", "--public", *REVISED)
    assert (done.returncode, "give it the original run" in done.stderr) == (3, True), done.output


@pytest.mark.parametrize(("needs", "code", "said"), [([], 0, "FAILED"), (["a"], 3, "--rewrite")])
def test_a_rung_that_no_longer_passes(battery, tmp_path, needs, code, said):
    run = battery(trial("a", act="stumble", numbers=[1]) + trial("b", needs=needs))
    (run.folder / "a/evidence/numbers").write_text("-1\n")
    rewrite_every_hash(run.folder)
    done = fakrun("pack", run.folder, "-o", tmp_path / "a.zip", "--public", *REVISED)
    assert (done.returncode, said in done.output.splitlines()[-1]) == (code, True), done.output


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
