"""A failed unit, such as a sweep's point, leaves the figures of the others to compare and quote."""

import json
import re
import shutil

import pytest
from forger import edit_json, rewrite_every_hash
from harness import entry, fakrun, problems, sha256, trial

DRAFT = "BENCHMARK-AUTHORITY-DRAFT.md"
SOUND = ["a-number-of-number-0", "a-number-of-number-2"]


def partly(id="a", **options):
    """Its second unit fails."""
    return trial(id, **{"itemise": True, "numbers": [5, 0, 7]} | options)


def anchors(run):
    return re.findall("^### (.*)", (run.folder / DRAFT).read_text(), re.M)


def claim(run, text, anchor, authority=None, **how):
    home = run.folder.parent
    (home / "BENCHMARK-AUTHORITY.md").write_text(authority or (run.folder / DRAFT).read_text())
    (home / "doc.md").write_text(f"[{text}](BENCHMARK-AUTHORITY.md#{anchor})")
    return fakrun("claims", "BENCHMARK-AUTHORITY.md", "doc.md", cwd=home, **how)


def outcomes(*runs, limit):
    done = fakrun("diff", *(run.folder for run in runs), "--fail-on", limit, "--json")
    return [judgement["outcome"] for judgement in json.loads(done.stdout)["limits"]]


def test_the_sound_figures_are_compared(battery):
    whole, failed = battery(partly(numbers=[5, 6, 9])), battery(partly())
    assert outcomes(whole, failed, limit="number:5%") == ["HOLDS", "VANISHED", "REGRESSED"]
    assert outcomes(failed, whole, limit="number:5%") == ["HOLDS", "HOLDS"]
    for unplaced in ("sum", "stray"):
        assert outcomes(whole, failed, limit=f"{unplaced}:500%") == ["VANISHED"]


@pytest.mark.parametrize("act", ["fail", "give-up"])
def test_a_failure_of_the_whole_rung_spares_nothing(battery, act):
    whole, failed = battery(partly(numbers=[5, 6, 7])), battery(partly(act=act))
    assert outcomes(whole, failed, limit="number:5%") == ["VANISHED"] * 3
    assert not (failed.folder / DRAFT).exists()


def test_the_run_fails_and_drafts_its_sound_figures(battery):
    contract = entry("rung", "contract", metrics_required=["number"])
    run = battery(contract + partly() + trial("b") + partly("c", numbers=[0, 2]))
    final = run.json("final-check.json")
    assert (run.code, run.status, final["result_claim_allowed"]) == (1, "FAILED", False)
    assert (final["sound_figures_quotable"], final["rungs"][1]["failed_units"]) == (
        True,
        ["number-1"],
    )
    assert anchors(run) == [*SOUND, "b-sum-text-hello", "c-number-of-number-1"]
    draft = (run.folder / DRAFT).read_text()
    assert "The run is FAILED" in draft
    assert "Failed: number-1.positive: its number is above zero" in draft
    assert draft.count("- Caveat: its rung failed in number-1,") == 2
    verified = run.verify()
    assert (verified.returncode, "The run verifies" in verified.stdout) == (1, True)


def test_the_reports_tell_the_sound_figures_from_the_others(battery):
    run = battery(partly())
    markdown, page = ((run.folder / name).read_text() for name in ("FINAL-CHECK.md", "report.html"))
    for text in (run.stdout, markdown, page):
        assert "only number-1 failed, so the figures of the rest may be compared and quoted" in text
        lines = [line for line in text.splitlines() if not line.startswith(("<text", "<rect"))]
        rows = [line for line in lines if "of=number-" in line]
        assert ["not quotable" in row for row in rows] == [False, True, False]


@pytest.mark.parametrize(
    "other",
    [
        trial("b", act="fail"),
        trial("b", act="pending"),
        trial("b", needs="a"),
        partly("b", numbers=[0]),
        entry("rung", "contract", metrics_required=["sum"]),
    ],
    ids=["failed", "pending", "blocked", "no unit passed", "metric missing"],
)
def test_any_other_shortfall_leaves_nothing_to_quote(battery, other):
    run = battery(partly() + other)
    assert (run.code, (run.folder / DRAFT).exists()) == (1, False)
    assert "the figures of the rest may be compared." in run.stdout


def test_a_simulator_leaves_nothing_to_quote(battery, sim):
    run = battery(entry("arm", "x", url=sim()) + partly() + trial("b", arm="x", required=False))
    assert (run.status, (run.folder / DRAFT).exists()) == ("FAILED", False)


def test_figures_that_are_too_old_are_not_quotable(battery):
    run = battery(partly())
    assert "may be compared and quoted" in run.verify("--max-age", "1d").stdout
    edit_json(
        run.folder / "a/seal.json",
        lambda seal: seal["unit_contents"]["number-0"].update(finished_at="2020-01-01T00:00:00Z"),
    )
    rewrite_every_hash(run.folder)
    stale = run.verify("--max-age", "1d")
    assert "The run verifies" in stale.stdout
    assert (stale.returncode, "may be compared" in stale.stdout) == (1, False)


@pytest.mark.parametrize("required", [True, False])
def test_claims_accepts_just_the_sound_figures(battery, required):
    run = battery(partly(required=required) + trial("b"))
    assert run.status == ("FAILED" if required else "COMPLETE")
    assert anchors(run) == [*SOUND, "b-sum-text-hello"]
    assert claim(run, "5", SOUND[0]).returncode == 0
    assert claim(run, "3", "b-sum-text-hello").returncode == 0
    draft = (run.folder / DRAFT).read_text()
    for figure, value in (("number{of=number-1}", "0"), ("stray", "1")):
        forged = draft.replace("number{of=number-0}\n- Value: 5", f"{figure}\n- Value: {value}")
        done = claim(run, value, SOUND[0], forged)
        assert (done.returncode, "not from a part that passed" in done.stdout) == (1, True)


def test_a_claim_waits_for_the_plugin_of_the_rung_that_failed_in_part(battery):
    run = battery(partly() + entry("rung", "sessionbench", turns=[2], agents=[2]))
    done = claim(run, "source", anchors(run)[-1], env={"FAKRUN_PLUGIN_PATH": ""})
    assert done.returncode == 3, done.output


def test_a_public_copy_keeps_the_draft(battery, tmp_path):
    fakrun("pack", battery(partly()).folder, "--public", "-o", tmp_path / "run.zip")
    assert json.loads(fakrun("verify", tmp_path / "run.zip", "--json").stdout)["verified"]
    shutil.unpack_archive(tmp_path / "run.zip", tmp_path / "public")
    assert list((tmp_path / "public").rglob(DRAFT))


def as_layout(run, layout):
    edit_json(run.folder / "run.json", lambda run: run["versions"].update(reports=layout))
    rewrite_every_hash(run.folder)


@pytest.mark.parametrize("layout", [1, 2])
def test_a_figure_cannot_be_moved_out_of_the_failed_unit(battery, layout):
    run = battery(partly())
    path = run.folder / "a/result.json"
    edit_json(path, lambda result: result["metrics"][1].update(measured_in="number-0"))
    as_layout(run, layout)
    found = json.loads(run.verify("--json").stdout)
    named = [item.get("field") or item.get("figure") for item in found["problems"]]
    named += [item["figure"] for item in found["corrections"]]
    assert not found["verified"]
    assert any(name and name.endswith(".measured_in") for name in named), found


@pytest.mark.parametrize("layout", [1, 2])
@pytest.mark.parametrize("rung", [partly(), partly(act="fail"), trial("a")], ids=range(3))
def test_a_forged_draft_does_not_verify_in_any_known_layout(battery, rung, layout):
    run = battery(rung)
    with (run.folder / DRAFT).open("a") as draft:
        draft.write(f"\n### forged\n\n- SHA-256: `{sha256(run.folder / 'a/result.json')}`\n")
    as_layout(run, layout)
    assert problems(run.folder) == {(DRAFT, None)}
