"""The two promises: what was written against a release keeps working, and what it stored opens."""

import json
import platform
import re
import subprocess

import forger
import pytest
import release
from harness import BUILD, MANIFESTS, SOURCE, Run, configured, entry, fakrun

RELEASES = sorted((SOURCE / "tests/frozen").glob("release-*"))
SDK_FLAGS = release.output("pkg-config", "--cflags", "--libs", *release.LIBRARIES).split()
EXIT_CODES = {"COMPLETE": 0, "REHEARSAL": 0, "FAILED": 1}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def frozen(request):
    return request.param


def stored(frozen, name):
    return json.loads((frozen / f"{name}.json").read_text())


def unpack(frozen, name, folder):
    release.output("tar", "--zstd", "-xf", frozen / f"runs/{name}.tar.zst", "-C", folder)
    return next(folder.glob("*/run.json")).parent


def findings_of(*arguments):
    done = fakrun("verify", *arguments, "--json")
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize("name", ["passing", "public", "failing", "resumed", "complete"])
def test_a_stored_run_verifies_as_it_did(frozen, name):
    expected = stored(frozen, "outcomes")[name]
    code, found = findings_of(frozen / f"runs/{name}.tar.zst", "--key", frozen / "signer.pem")
    assert found["problems"] == []
    assert {rung["rung"]: rung["status"] for rung in found["rungs"]} == expected["rungs"]
    assert [c for c in found["corrections"] if not release.is_known_correction(c)] == []
    was = (expected["status"], EXIT_CODES[expected["status"]])
    assert (found["status"], code) == (("CORRECTED", was[1] or 3) if found["corrections"] else was)


@pytest.mark.parametrize("name", ["passing", "failing", "resumed"])
def test_every_stored_figure_is_recomputed(frozen, name, tmp_path):
    """With every hash made to match again, only recomputing can find an edited figure."""
    folder, edited = unpack(frozen, name, tmp_path), {}

    def inflate(result):
        figures = [metric for metric in result["metrics"] if metric["value"] is not None]
        for metric in figures:
            metric["value"] = 2 * metric["value"] + 1
        edited.update({result["rung"]: len(figures)} if figures else {})

    for path in folder.glob("*/result.json"):
        forger.edit_json(path, inflate)
    forger.rewrite_every_hash(folder)
    code, found = findings_of(folder)
    named = {problem["file"].split("/")[0] for problem in found["problems"]}
    named |= {c["rung"] for c in found["corrections"] if not release.is_known_correction(c)}
    assert (code != 0, len(edited) >= 5) == (True, True)
    assert set(edited) <= named


def test_a_stored_run_can_be_compared_packed_and_resumed(frozen, tmp_path):
    runs = [frozen / f"runs/{name}.tar.zst" for name in ("passing", "resumed")]
    compared = fakrun("diff", *runs)
    assert (compared.returncode, "added_latency" in compared.stdout) == (0, True), compared.output
    folder = unpack(frozen, "complete", tmp_path)
    assert fakrun("pack", folder, "--public", "-o", tmp_path / "again.tar.zst").returncode == 0
    assert findings_of(tmp_path / "again.tar.zst")[0] == 0
    manifest = tmp_path / "complete.toml"
    manifest.write_text((folder / "manifest.toml").read_text() + entry("rung", "radixbench"))
    run_id = json.loads((folder / "run.json").read_text())["run_id"]
    resumed = Run(folder, manifest, "--resume")
    assert (resumed.status, resumed.json("run.json")["run_id"]) == ("COMPLETE", run_id), resumed
    assert resumed.verify().returncode == 0


def test_a_stored_baseline_still_gates(frozen, tmp_path, run):
    baseline = next((unpack(frozen, "passing", tmp_path) / "tax").glob("*baseline*.json"))
    cases = list(json.loads(baseline.read_text())["cases"])
    text = (MANIFESTS / "demo.toml").read_text()
    text += entry("rung", "gated", plugin="tax", arms=["raw", "gateway"], count=8, cases=cases[0])
    (tmp_path / "gated.toml").write_text(text + f'baseline = "{baseline}"\n')
    done = run(tmp_path / "gated.toml", "--only=gated")
    (gate,) = [c for c in done.result("gated")["checks"] if c["id"] == "baseline_gate"]
    assert gate["detail"].startswith(("KEEP", "REVERT")), gate


def test_the_headers_declare_all_that_they_did(frozen):
    command = ["cc", "-fsyntax-only", "-Werror", f"-I{SOURCE}/sdk", frozen / "declarations.c"]
    done = subprocess.run([*command, *SDK_FLAGS], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_library_has_every_symbol(frozen):
    assert set(stored(frozen, "symbols")) <= set(release.symbols())


@pytest.mark.parametrize("built", ["then", "now"])
def test_a_vendors_rung_still_runs(frozen, built, run, sim, tmp_path):
    if built == "now":
        sources = [f"-I{SOURCE}/sdk", frozen / "vendor.c", BUILD / "sdk/libfakrun.a"]
        flags = [*configured("SANITIZERS").split(), *SDK_FLAGS, "-lm"]
        release.output("cc", "-shared", "-fPIC", *sources, *flags, "-o", tmp_path / "vendor.so")
    elif platform.machine() != "x86_64":
        pytest.skip("the stored plugin is for x86-64")
    path = ["--plugin-path", tmp_path if built == "now" else frozen]
    done = run("rung", "vendor", "--url", sim(), *path)
    assert (done.code, done.metric("vendor", "tokens")["value"]) == (0, 4), done
    assert done.json("vendor/vendor.json")["answered"] == 8
    assert done.verify(*path).returncode == 0


def test_every_command_keeps_its_flags(frozen):
    def flags(text):
        return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.M))

    now = release.helps()
    for command, text in stored(frozen, "help").items():
        assert flags(text) <= flags(now[command]), command


def test_every_rung_keeps_its_options(frozen):
    now = release.plugins()
    for plugin, options in stored(frozen, "options").items():
        for name, then in options.items():
            option = now[plugin][name]
            kept = ("type", "preset") + (() if option.get("bare_if_single") else ("list",))
            assert [option.get(k) for k in kept] == [then.get(k) for k in kept], (plugin, name)
            assert set(then.get("choices", "").split(",")) <= set(
                option.get("choices", "").split(",")
            )
        required = {n for n, o in now[plugin].items() if not (o["optional"] or "preset" in o)}
        assert required <= set(options), plugin


def assert_holds(now, then, place):
    """`now` may have more keys. Estimates and sentences may change."""
    if isinstance(then, dict):
        for key in then.keys() - {"expected_s", "obstacle", "help"}:
            assert key in now, f"{place}.{key}"
            assert_holds(now[key], then[key], f"{place}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}[{index}]")
    else:
        assert now == then, place


def test_a_released_manifest_has_the_same_plan(frozen):
    assert_holds(release.plans(frozen / "manifests"), stored(frozen, "plans"), "plans")


def test_the_bundled_manifests_keep_their_variables_profiles_and_ids(frozen):
    for path in (frozen / "manifests").glob("*.toml"):
        assert release.names_in(path) <= release.names_in(MANIFESTS / path.name), path.name


def test_the_requests_are_the_same_bytes(frozen, tmp_path):
    """But for three corrections: strict arguments, tool-call ids that every model takes, and tool
    results that a gateway can't have seen."""
    ids = {b"witness01": b"call_witness", b"call0": b"call_"}
    now = release.request_bodies(tmp_path, ids, new_results="none")
    for added in ('"strict":true,', ',"additionalProperties":false'):
        now["tax tool-call"] = [body.replace(added, "") for body in now["tax tool-call"]]
    assert now == stored(frozen, "requests")
