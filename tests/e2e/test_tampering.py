"""Every way that we know to alter a finished run."""

import json
import os
import shutil

import pytest
from forger import edit_json, rewrite_checksums, rewrite_every_hash
from harness import MANIFESTS, SHORT_DEMO, entry, fakrun, problems, trial


def replace(name, old, new):
    def change(folder):
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new))

    return change


def edit(name, change):
    return lambda folder: edit_json(folder / name, change)


def write(name, text):
    return lambda folder: (folder / name).write_text(text)


def edit_lines(name, change):
    def rewrite(folder):
        records = change([json.loads(line) for line in (folder / name).read_text().splitlines()])
        (folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))

    return rewrite


def speed_up_the_gateway(records):
    for record in records:
        record["reply"]["end_ns"] -= 100000 * (record["leg"] == "gateway")
    return records


def relabel_complete(folder):
    for path in folder.rglob("*"):
        if path.is_file() and path.parent.name not in ("evidence", "private"):
            text = path.read_text().replace("REHEARSAL", "COMPLETE")
            text = text.replace('"evidence": "simulated"', '"evidence": "live"')
            path.write_text(text.replace('_allowed": false', '_allowed": true'))


def remove_rung(folder):
    shutil.rmtree(folder / "sweep-mtp")
    edit_json(folder / "run.json", lambda run: run["pins"]["rungs"].pop("sweep-mtp"))
    edit_json(folder / "final-check.json", lambda final: final["rungs"].pop())


def add_rung(folder):
    shutil.copytree(folder / "tax", folder / "tax2")
    edit_json(folder / "tax2/result.json", lambda result: result.update(rung="tax2"))
    edit_json(
        folder / "run.json", lambda r: r["pins"]["rungs"].update(tax2=r["pins"]["rungs"]["tax"])
    )


def swap_rungs(folder):
    (folder / "sweep-stp").rename(folder / "held")
    (folder / "sweep-mtp").rename(folder / "sweep-stp")
    (folder / "held").rename(folder / "sweep-mtp")


def tax_pins(**keys):
    return edit("run.json", lambda run: run["pins"]["rungs"]["tax"].update(keys))


def tax_seal(**keys):
    return edit("tax/seal.json", lambda seal: seal.update(keys))


SAMPLES = "tax/evidence/small/samples.jsonl"
FIGURE = "metrics[added_latency{case=small}]"
RESULT = "tax/result.json"
LATER = "2999-01-01T00:00:00Z"

# What is done, and the file and field that are named once every hash matches again.
FORGERIES = {
    "a metric": (
        edit(RESULT, lambda r: r["metrics"][0].update(value=0.01)),
        RESULT,
        f"{FIGURE}.value",
    ),
    "an interval": (
        edit(RESULT, lambda r: r["metrics"][0].update(ci95=[0, 0])),
        RESULT,
        f"{FIGURE}.ci95[0]",
    ),
    "a metric added": (
        edit(RESULT, lambda r: r["metrics"].append({"name": "x"})),
        RESULT,
        "metrics[x]",
    ),
    "a check dropped": (
        edit(RESULT, lambda r: r["checks"].pop()),
        RESULT,
        "checks[no_prompt_shared]",
    ),
    "a chart": (
        edit(RESULT, lambda r: r["charts"][0].update(title="x")),
        RESULT,
        "charts[0].title",
    ),
    "a class": (edit(RESULT, lambda r: r.update(evidence="live")), RESULT, "evidence"),
    "a note dropped": (
        edit("contract/result.json", lambda r: r.update(notes=[])),
        "contract/result.json",
        "notes[0]",
    ),
    "samples": (edit_lines(SAMPLES, speed_up_the_gateway), RESULT, f"{FIGURE}.value"),
    "a sample dropped": (edit_lines(SAMPLES, lambda records: records[:-1]), RESULT, "status"),
    "a request dropped": (
        edit_lines("sweep-mtp/evidence/c4/requests.jsonl", lambda records: records[1:]),
        "sweep-mtp/result.json",
        "status",
    ),
    "a private file": (write("witness/private/tap.jsonl", ""), "witness/result.json", "status"),
    "the contract": (
        replace("contract/evidence/statement.json", "None:", "All:"),
        "contract/result.json",
        "checks[states_the_pins].ok",
    ),
    "emitted JSON": (
        replace("sweep-stp/vllm/c4.json", "simulated", "live"),
        "sweep-stp/vllm/c4.json",
        None,
    ),
    "emitted Markdown": (
        write("tax/adjudication-tax-witness.md", "No tax."),
        "tax/adjudication-tax-witness.md",
        None,
    ),
    "emitted CSV": (
        replace("sweep-stp/sweep.csv", "simulated", "live"),
        "sweep-stp/sweep.csv",
        None,
    ),
    "emitted SVG": (
        replace("sweep-stp/sweep.svg", "simulated", "live"),
        "sweep-stp/sweep.svg",
        None,
    ),
    "a report added": (write("tax/extra.json", "{}"), "tax/extra.json", None),
    "a report removed": (lambda f: (f / "sweep-stp/sweep.md").unlink(), "sweep-stp/sweep.md", None),
    "a stray file": (write("README", "Trust me."), "README", None),
    "the status": (
        edit("final-check.json", lambda f: f.update(status="COMPLETE")),
        "final-check.json",
        "status",
    ),
    "the gate's page": (replace("FINAL-CHECK.md", "REHEARSAL", "COMPLETE"), "FINAL-CHECK.md", None),
    "the report": (replace("report.html", "SIMULATED", "LIVE"), "report.html", None),
    "the JUnit file": (replace("junit.xml", "simulated", "live"), "junit.xml", None),
    "a draft": (
        write("BENCHMARK-AUTHORITY-DRAFT.md", "Quote me."),
        "BENCHMARK-AUTHORITY-DRAFT.md",
        None,
    ),
    "all relabelled COMPLETE": (relabel_complete, RESULT, "evidence"),
    "the manifest": (
        replace("manifest.toml", 'count = "${count}"', "count = 1000"),
        "run.json",
        "pins.rungs.tax.options.count",
    ),
    "a command": (
        replace("manifest.toml", '"--tpot-ms", "1"]', '"--tpot-ms", "9"]'),
        "run.json",
        "pins.services.engine.command[9]",
    ),
    "no manifest": (write("manifest.toml", "[["), "manifest.toml", None),
    "the identity": (
        edit("run.json", lambda run: run["pins"]["identity"].update(engine="vllm")),
        "run.json",
        "pins.identity.engine",
    ),
    "a rung made optional": (tax_pins(required=False), "run.json", "pins.rungs.tax.required"),
    "a rung removed": (remove_rung, "run.json", "pins.rungs"),
    "a rung's folder removed": (lambda f: shutil.rmtree(f / "witness"), "witness/seal.json", None),
    "a rung added": (add_rung, "run.json", "pins.rungs"),
    "a folder added": (lambda f: shutil.copytree(f / "tax", f / "tax2"), "tax2/seal.json", None),
    "two rungs swapped": (swap_rungs, "sweep-stp/result.json", "rung"),
    "dated 2001": (tax_seal(started_at="2001-01-01T00:00:00Z"), "tax/seal.json", "started_at"),
    "a dependency redone": (
        edit("witness/seal.json", lambda seal: seal.update(finished_at=LATER)),
        "tax/seal.json",
        "started_at",
    ),
    "attempts": (tax_seal(attempts=2), "tax/seal.json", "attempts"),
    "the run's attempts": (
        edit("run.json", lambda run: run.update(attempts=2)),
        "run.json",
        "attempts",
    ),
    "a key dropped": (
        edit("run.json", lambda run: run["pins"]["rungs"]["tax"].pop("required")),
        "run.json",
        "pins.rungs.tax.required",
    ),
    "a need that comes later": (tax_pins(needs=["sweep-mtp"]), "run.json", "pins.rungs.tax.needs"),
    "an arm in front of itself": (
        edit("run.json", lambda run: run["pins"]["arms"]["raw"].update(fronts="gateway")),
        "run.json",
        "pins.arms.gateway.fronts",
    ),
    "a later format": (edit("run.json", lambda run: run.update(format=2)), "run.json", "format"),
}


def test_the_forger_leaves_an_honest_run_whole(copy):
    rewrite_every_hash(copy)
    done = fakrun("verify", copy)
    assert done.returncode == 0, done.output


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forgery_is_found_whichever_hashes_match(copy, forgery):
    change, file, field = FORGERIES[forgery]
    change(copy)
    if not field:  # a file may have come or gone; a changed byte has a test of its own
        assert problems(copy)
    rewrite_checksums(copy)
    assert problems(copy)
    rewrite_every_hash(copy)
    assert (file, field) in problems(copy)


def test_one_changed_byte_in_each_file_is_found(whole_copy):
    files = [path for path in whole_copy.rglob("*") if path.is_file() and path.name != "SHA256SUMS"]
    assert len(files) > 30
    for path in files:
        changed = bytearray(path.read_bytes() or b"x")
        changed[len(changed) // 2] ^= 1
        path.write_bytes(changed)
    assert {str(path.relative_to(whole_copy)) for path in files} <= {
        file for file, _ in problems(whole_copy)
    }


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("private/engine.log", lambda p: p.write_text("All well.")),
        ("witness/private/tap.jsonl", lambda p: (p.unlink(), os.mkfifo(p))),
        (
            "tax/result.json",
            lambda p: (p.rename(p.parents[2] / "away"), p.symlink_to("../../away")),
        ),
        ("run.json", lambda p: p.write_text('{"format": 1, "pins": {"rungs": {"..": {}}}}')),
    ],
)
def test_an_odd_file_is_found_though_the_checksums_match(copy, name, change):
    change(copy / name)
    rewrite_checksums(copy)
    assert name in {file for file, _ in problems(copy)}


def test_a_rung_from_another_run_is_stale(copy, run):
    other = run(MANIFESTS / "demo.toml", *SHORT_DEMO, "--only", "preflight")
    shutil.rmtree(copy / "preflight")
    shutil.copytree(other.folder / "preflight", copy / "preflight")
    rewrite_checksums(copy)
    assert {("preflight/seal.json", "run_id"), ("tax/seal.json", "dependencies")} <= problems(copy)
    assert "preflight STALE" in " ".join(fakrun("verify", copy).stdout.split())


@pytest.mark.parametrize("rung", ["witness", "tax", "sweep-stp"])
def test_the_replies_outvote_a_seal_that_denies_the_simulator(copy, rung):
    replace(f"{rung}/seal.json", '"simulated": true', '"simulated": false')(copy)
    replace(f"{rung}/result.json", '"evidence": "simulated"', '"evidence": "live"')(copy)
    rewrite_every_hash(copy)
    assert (f"{rung}/result.json", "evidence") in problems(copy)


def test_resuming_does_not_bless_an_edit(battery, sim):
    first = battery(entry("arm", "x", url=sim()) + trial("a", arm="x"))
    replace("a/seal.json", '"simulated": true', '"simulated": false')(first.folder)
    run = first.resume()
    assert (run.status, "its seal was changed" in run.output) == ("REHEARSAL", True)
    edit_json(run.folder / "run.json", lambda r: r.update(superseded=[]))
    assert "was changed after the run had finished" in first.resume().output


def test_a_failed_attempt_cannot_be_struck_from_the_record(battery):
    run = battery(trial("a", act="stumble")).resume()
    edit_json(run.folder / "run.json", lambda r: r.update(superseded=[]))
    rewrite_every_hash(run.folder)
    assert {("run.json", "superseded"), ("a/seal.json", "attempts")} <= problems(run.folder)


def test_a_signature_catches_what_recomputing_cannot(small_demo, keys, tmp_path):
    fakrun("pack", small_demo.folder, "-o", tmp_path / "run.zip", "--sign", keys / "ours.pem")
    shutil.unpack_archive(tmp_path / "run.zip", tmp_path / "open")
    (folder,) = (tmp_path / "open").iterdir()
    (folder / "private/engine.log").write_text("All well.")
    rewrite_every_hash(folder)
    assert problems(folder) == {("SHA256SUMS.sig", None)}
    (folder / "SHA256SUMS.sig").unlink()
    (folder / "SIGNER.pem").unlink()
    rewrite_checksums(folder)
    assert fakrun("verify", folder).returncode == 0
    assert problems(folder, "--key", keys / "ours.pub") == {("SHA256SUMS.sig", None)}
