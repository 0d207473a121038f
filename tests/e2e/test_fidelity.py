import re
import shutil
import sys

import pytest
from forger import edit_json, rewrite_every_hash
from harness import OUR_GATEWAY, SOURCE, entry, fakrun, problems, trial, two_arms
from mocks import engine
from quick_host import fails, stored

PROBES = re.findall(r'\{"(\w+)", (true|false),', (SOURCE / "plugins/fidelity/probes.c").read_text())
FIDELITY = entry("rung", "fidelity", arms=["raw", "*"], disconnect_s=1)


def unfaithful(fault):
    script = SOURCE / "tests/support/unfaithful.py"
    return [sys.executable, str(script), fault, "@PORT@", "@UPSTREAM@"]


def faults(run, arm):
    fates = run.json("fidelity/fidelity.json")["arms"][arm]
    return {probe: found["fate"] for probe, found in fates.items() if found["fate"] != "kept"}


def test_ours_keeps_everything_and_no_probe_reaches_the_engine(battery, serve):
    server = serve(engine())
    run = battery(two_arms(server.url) + FIDELITY)
    assert (run.status, faults(run, "gateway"), server.chats()) == ("COMPLETE", {}, []), run
    assert run.metric("fidelity", "features_kept", arm="gateway")["value"] == len(PROBES)
    assert run.verify().returncode == 0


@pytest.mark.timed
def test_each_fault_trips_its_own_probe_and_no_other(battery, serve):
    arms = [entry("arm", name, fronts="raw", command=unfaithful(name)) for name, _ in PROBES]
    run = battery(two_arms(serve(engine()).url) + "".join(arms) + FIDELITY)
    assert {name: list(faults(run, name)) for name, _ in PROBES} == {n: [n] for n, _ in PROBES}
    assert run.failed_checks("fidelity") == {f"{n}/{n}" for n, vital in PROBES if vital == "true"}
    assert faults(run, "seed") | faults(run, "tool_choice") == {
        "seed": "dropped",
        "tool_choice": "changed",
    }
    assert "disconnect/disconnect: dropped" in run.notes("fidelity")


@pytest.mark.parametrize(
    ("waiver", "code"),
    [
        ('seed = "greedy"', 0),
        ('"gateway/seed" = "greedy"', 0),
        ('"other/seed" = "greedy"', 1),
        ('sead = "x"', 2),
        ('seed = ""', 2),
    ],
)
def test_a_waiver_needs_a_probe_and_a_reason(battery, serve, waiver, code):
    text = two_arms(serve(engine()).url, unfaithful("seed")) + FIDELITY
    run = battery(text + f"waive = {{ {waiver} }}\n")
    assert run.code == code, run
    assert code or "greedy" in (run.folder / "fidelity/fidelity.md").read_text()


def test_a_gateway_given_by_url_is_refused(battery):
    run = battery(two_arms("http://127.0.0.1:1", "http://127.0.0.1:2") + FIDELITY)
    assert (run.code, "in front of a tap" in run.output) == (2, True)


def test_a_gateway_that_goes_round_the_tap_fails(battery, sim):
    url = sim()
    run = battery(two_arms(url, [*OUR_GATEWAY[:-1], url]) + FIDELITY)
    assert "gateway/tapped" in run.failed_checks("fidelity")


def test_a_gateway_that_leaves_the_client_waiting_fails(battery, serve):
    text = two_arms(serve(engine()).url, unfaithful("hangs")) + FIDELITY
    run = battery(text + "request_timeout_s = 3\n")
    assert run.failed_checks("fidelity") == {"gateway/dropped_connection"}


def test_fields_that_are_added_to_every_request_count_against_one_probe(battery, serve):
    run = battery(two_arms(serve(engine()).url, unfaithful("defaults")) + FIDELITY)
    assert faults(run, "gateway") == {"unset_fields": "changed"}
    assert "added max_tokens 1024, added temperature 0" in run.notes("fidelity")


def measuring_after_fidelity(url, gateway):
    return (
        two_arms(url, gateway)
        + FIDELITY
        + "required = false\n"
        + entry("rung", "tax", arms=["raw", "gateway"], count=8, cases="small")
        + trial("direct", arm="raw")
    )


def test_what_a_gateway_changes_stands_beside_every_later_figure_of_its_arm(
    battery, serve, tmp_path
):
    run = battery(measuring_after_fidelity(serve(engine()).url, unfaithful("seed")))
    assert (run.status, run.statuses["fidelity"]) == ("COMPLETE", "FAIL"), run
    change = "seed dropped (lost from seed)"
    assert (change in run.notes("tax"), change in run.notes("direct")) == (True, False)
    assert change in (run.folder / "tax/adjudication-tax-witness.md").read_text()
    assert change in run.stdout.split("tax (live):")[1]
    entries = (run.folder / "BENCHMARK-AUTHORITY-DRAFT.md").read_text().split("\n### ")[1:]
    assert {e.split("-")[0] for e in entries} == {"tax", "direct"}
    assert all((change in e.split("\n## ")[0]) == e.startswith("tax") for e in entries)

    assert run.verify().returncode == 0
    assert fakrun("pack", run.folder, "--public", "-o", tmp_path / "a.tar.zst").returncode == 0
    assert fakrun("verify", tmp_path / "a.tar.zst").returncode == 0
    forged = shutil.copytree(run.folder, tmp_path / "forged")
    edit_json(forged / "tax/result.json", lambda result: result.pop("caveats"))
    rewrite_every_hash(forged)
    assert "tax/result.json" in {file for file, _ in problems(forged)}


def test_a_kept_rung_follows_what_fidelity_finds_on_resume(battery, serve, tmp_path):
    script = f'exec {" ".join(unfaithful("$(cat fault)")[:3])} "$0" "$1"'
    (tmp_path / "fault").write_text("seed")
    gateway = ["sh", "-c", script, "@PORT@", "@UPSTREAM@"]
    first = battery(measuring_after_fidelity(serve(engine()).url, gateway))
    assert "seed dropped" in first.notes("tax")
    (tmp_path / "fault").write_text("sampling")
    again = first.resume()
    assert ("tax: PASS, kept" in again.output, again.verify().returncode) == (True, 0), again
    assert ("seed" in again.notes("tax"), "sampling dropped" in again.notes("tax")) == (False, True)


def test_figures_say_so_when_their_gateway_was_not_checked(battery, serve):
    run = battery(measuring_after_fidelity(serve(engine()).url, OUR_GATEWAY), "--only=tax")
    assert 'what "gateway" changes was not checked' in run.notes("tax")
    assert "The run verifies" in run.verify().stdout
    again = run.resume()
    assert ("tax: PASS, kept" in again.output, "not checked" in again.notes("tax")) == (True, False)
    assert again.verify().returncode == 0


RECORDS = "private/probes.jsonl"


@fails("fidelity", "gateway/tapped", *(f"gateway/{n}" for n, vital in PROBES if vital == "true"))
def test_a_gateway_that_passes_nothing_on_fails_every_check(evidence):
    for record in evidence[RECORDS]:
        record.update(received=[], status=502)


@pytest.mark.parametrize(
    ("probe", "path"),
    [
        *(("answer", key) for key in ("arm", "sent", "script", "received", "status", "reply")),
        ("cut_stream", "whole"),
        ("engine_failure", "timed_out"),
        ("disconnect", "engine_saw_departure"),
        ("seed", "sent.seed"),
        ("reasoning", "script.events"),
    ],
)
def test_a_missing_key_is_an_error_that_names_it(probe, path):
    evidence = stored("fidelity")
    (record,) = (record for record in evidence[RECORDS] if record["probe"] == probe)
    part, _, key = path.rpartition(".")
    del (record[part] if part else record)[key]
    assert evidence.verify().error.endswith(f'"{path}" is missing')
