"""Runs that another version of a plugin wrote: wording may differ, and figures may not."""

import json
import shutil

import pytest
from forger import edit_json, rewrite_every_hash
from harness import SOURCE, fakrun, problems, trial
from release import output

PAGE, EXPORT, TABLE = "sweep-stp/sweep.md", "sweep-stp/vllm/c4.json", "sweep-stp/sweep.csv"


def claim(folder, rung, version):
    """The hash changes too, since the very same library is the same version."""
    edit_json(
        folder / rung / "seal.json",
        lambda seal: seal["plugin"].update(version=version, sha256="0" * 64),
    )


def findings(folder, *flags):
    rewrite_every_hash(folder)
    done = fakrun("verify", folder, "--json", *flags)
    return done.returncode, json.loads(done.stdout)


@pytest.fixture
def earlier(copy):
    claim(copy, "sweep-stp", "1")
    return copy


def test_claiming_another_version_of_the_same_plugin_gains_nothing(copy):
    edit_json(copy / "tax/seal.json", lambda seal: seal["plugin"].update(version="1"))
    (copy / "tax/adjudication-tax-witness.md").write_text("No tax.")
    rewrite_every_hash(copy)
    assert problems(copy) == {("tax/adjudication-tax-witness.md", None)}


@pytest.mark.parametrize("version", ["0", "", "1,2", None])
def test_a_version_that_the_plugin_never_had_fails(copy, version):
    claim(copy, "sweep-stp", version)
    edit_json(copy / EXPORT, lambda export: export.update(mean_ttft_ms=0.001))
    rewrite_every_hash(copy)
    assert ("sweep-stp/seal.json", "plugin.version") in problems(copy)


def test_every_bundled_plugin_lists_its_versions():
    listed = json.loads(fakrun("plugins", "--json", env={"FAKRUN_PLUGIN_PATH": ""}).stdout)
    rungs = [plugin for plugin in listed if "options" in plugin]
    assert len(rungs) >= 15
    assert all(rung["version"] in rung["versions"].split(",") for rung in rungs)


def test_files_that_still_match_are_checked(earlier):
    code, found = findings(earlier)
    assert (code, found["not_checked"]) == (0, [])


def in_table(path, column, value):
    header, row = (line.split(",") for line in path.read_text().splitlines())
    row[header.index(column)] = value
    path.write_text(f"{','.join(header)}\n{','.join(row)}\n")


def in_json(**keys):
    return lambda path: edit_json(path, lambda document: document.update(keys))


def in_check(**keys):
    return lambda path: edit_json(path, lambda result: result["checks"][-1].update(keys))


@pytest.mark.parametrize(
    ("file", "change", "figure"),
    [
        (EXPORT, in_json(mean_ttft_ms=0.001), "mean_ttft_ms"),
        (EXPORT, in_json(mean_ttft_ms="0.001"), "mean_ttft_ms"),
        (EXPORT, in_json(invented=5), "invented"),
        (EXPORT, in_json(request_goodput="9999.5"), "request_goodput"),
        (TABLE, lambda p: p.write_text(p.read_text().replace("concurrency", "users")), "users"),
        (EXPORT, lambda p: p.write_text(p.read_text().replace("simulated", "live")), "evidence"),
        (EXPORT, lambda p: p.write_text('{"mean_ttft_ms": 1,}'), "the whole file"),
        (TABLE, lambda p: in_table(p, "concurrency", "400"), "[0].concurrency"),
        (TABLE, lambda p: p.write_text(p.read_text() + "8,9\n"), "[1]"),
        ("sweep-stp/result.json", in_check(ok=False), "].ok"),
        ("sweep-stp/result.json", in_check(id="never_run"), "checks[never_run]"),
        ("sweep-stp/result.json", in_json(attempts=7), "attempts"),
    ],
)
def test_an_earlier_versions_figures_are_compared_by_key(earlier, file, change, figure):
    change(earlier / file)
    code, found = findings(earlier)
    assert code != 0
    assert [c for c in found["corrections"] if c["file"] == file and figure in c["figure"]], found
    assert file == "sweep-stp/result.json" or found["status"] == "CORRECTED"


def test_an_earlier_version_may_have_reported_less_in_another_order(earlier):
    def as_then(export):
        export.pop("mean_ttft_ms")
        export["remark"] = export.pop("remark", "A sentence that has since been dropped.")

    edit_json(earlier / EXPORT, as_then)
    rows = [line.split(",")[::-1] for line in (earlier / TABLE).read_text().splitlines()]
    (earlier / TABLE).write_text("".join(",".join(row[1:]) + "\n" for row in rows))
    code, found = findings(earlier)
    assert (code, found["corrections"], set(found["not_checked"])) == (0, [], {EXPORT, TABLE})


@pytest.mark.parametrize(
    ("file", "change"),
    [
        (EXPORT, in_json(fakrun=None)),
        (TABLE, lambda path: path.write_text("400,live,9999\n")),
        ("sweep-stp/result.json", lambda p: edit_json(p, lambda r: r["metrics"].pop())),
    ],
)
def test_what_is_left_out_of_a_file_names_it(earlier, file, change):
    change(earlier / file)
    assert file in findings(earlier)[1]["not_checked"]


def test_a_failure_that_the_earlier_version_did_not_check_is_named(earlier):
    edit_json(
        earlier / "sweep-stp/evidence/c4/point.json",
        lambda point: point["counters_after"][0]["counters"].update(requests=1e6),
    )
    edit_json(earlier / "sweep-stp/result.json", lambda result: result.update(checks=[]))
    assert "checks[c4.no_other_traffic].ok" in {
        c["figure"] for c in findings(earlier)[1]["corrections"]
    }


def test_a_page_that_cannot_be_compared_is_named_in_the_verdict(earlier, tmp_path):
    honest = (earlier / PAGE).read_text()
    (earlier / PAGE).write_text("All was fast.")
    assert findings(earlier)[1]["not_checked"] == [PAGE]
    done = fakrun("verify", earlier, "--rewrite", tmp_path / "fresh")
    verdict = done.stdout.splitlines()[-1]
    assert (done.returncode, verdict[:9], f"wrote them: {PAGE}." in verdict) == (
        0,
        "REHEARSAL",
        True,
    )
    assert (tmp_path / "fresh" / PAGE).read_text() == honest
    assert PAGE in fakrun("pack", earlier, "-o", tmp_path / "run.zip").stdout.splitlines()[-1]
    for name in ("report.html", "tax/result.json", "tax/adjudication-tax-witness.md"):
        assert (tmp_path / "fresh" / name).exists()


def test_reworded_checks_and_notes_verify(tmp_path):
    """In a released run, whose results the closing pages repeat."""
    runs = SOURCE / "tests/frozen/release-1/runs"
    output("tar", "--zstd", "-xf", runs / "passing.tar.zst", "-C", tmp_path)
    folder = next(tmp_path.glob("*/run.json")).parent
    for name in ("SHA256SUMS.sig", "SIGNER.pem"):
        (folder / name).unlink()
    old = json.loads((folder / "tax/result.json").read_text())["checks"][-1]["detail"]
    pages = [path for path in folder.glob("*.*") if old.encode() in path.read_bytes()]
    before = findings(folder)
    for path in [*pages, folder / "tax/result.json"]:
        path.write_text(path.read_text().replace(old, "other words"))
    code, found = findings(folder)
    assert (code, found["problems"], found["corrections"]) == (
        before[0],
        [],
        before[1]["corrections"],
    )
    assert pages
    assert {path.name for path in pages} <= set(found["not_checked"])


def test_rewriting_overwrites_nothing_and_needs_a_run_that_verifies(battery, tmp_path):
    run = battery(trial("a"))
    for taken in (tmp_path, run.folder / "fresh"):
        done = run.verify("--rewrite", taken)
        assert (done.returncode, "a new or empty folder outside the run" in done.stderr) == (
            2,
            True,
        )
    assert run.verify("--rewrite", tmp_path / "fresh").returncode == 0
    for name in ("a/report.txt", "a/result.json", "report.html", "final-check.json"):
        assert (tmp_path / "fresh" / name).read_bytes() == (run.folder / name).read_bytes()
    shutil.rmtree(tmp_path / "fresh")
    (run.folder / "a/evidence/numbers").write_text("9\n")
    assert run.verify("--rewrite", tmp_path / "fresh").returncode == 1
    assert not (tmp_path / "fresh").exists()
