import re
import sys

import pytest
from harness import OUR_GATEWAY, SOURCE, entry, two_arms
from mocks import engine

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
