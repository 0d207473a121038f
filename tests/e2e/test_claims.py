import json
import shutil

import pytest
from harness import fakrun, sha256, trial

DRAFT = "BENCHMARK-AUTHORITY-DRAFT.md"
TARGET = "BENCHMARK-AUTHORITY.md#a-sum-text-16"


@pytest.fixture
def source(battery, tmp_path):
    """A complete run, whose draft has been copied to be the authority."""
    run = battery(trial("a", numbers=[1234.56], unit="ms", margin=10, text="16"))
    shutil.copy(run.folder / DRAFT, tmp_path / "BENCHMARK-AUTHORITY.md")
    return run


@pytest.fixture
def claims(tmp_path):
    def check(text, *arguments, **how):
        (tmp_path / "doc.md").write_bytes(text.encode())
        return fakrun("claims", "BENCHMARK-AUTHORITY.md", "doc.md", *arguments, cwd=tmp_path, **how)

    return check


def test_an_entry_has_all_that_a_sceptic_needs(source, tmp_path):
    entry = (source.folder / DRAFT).read_text().split("### a-sum-text-16\n\n")[1]
    fields = dict(line[2:].split(": ", 1) for line in entry.replace("`", "").splitlines())
    assert (fields["Value"], fields["Evidence"]) == ("1235 ms [1225, 1245]", "live")
    assert fields["SHA-256"] == sha256(source.folder / fields["Artifact"])
    assert "1235 ms" in fakrun(*fields["Reproduce"].split()[1:], cwd=tmp_path).stdout


def test_numbers_are_held_to_their_printed_precision(source, claims):
    good = ["1234.56 ms", "1234.6", "1,235 ms", "**1.23 s**", "1.2s", "1235 ms [1225, 1245]"]
    good += ["p90 of 1235\u00a0ms at 16 on H200", "1.2k ms"]
    bad = ["1234.5 ms", "1234 ms", "1,200 ms", "1235 s", "1235%", "-1235 ms", "1.22 s", "1225 ms"]
    bad += [
        "1235 ms, down from 2000",
        "16 ms",
        "999msec",
        "999K",
        "1235foo",
        "sub-5 ms",
        "1235 hours",
    ]
    done = claims("".join(f"[{text}]({TARGET})\n" for text in good + bad), "--json")
    statuses = {claim["text"]: claim["status"] for claim in json.loads(done.stdout)["claims"]}
    assert statuses == dict.fromkeys(good, "HOLDS") | dict.fromkeys(bad, "FAILS")
    assert done.returncode == 1


@pytest.mark.parametrize(
    "form",
    [
        f'[@](../{TARGET} "title")',
        f"[@][Ref]\r\n\r\n[ref]: https://example.com/{TARGET}\r\n",
        f'\ufeff<a class="x" href="{TARGET}">@</a>',
        f"`@` ([source]({TARGET}))\n````\n```\n````\n",
        f"It took @ ([source]({TARGET})).",
    ],
)
def test_each_form_of_link(source, claims, form):
    assert claims(form.replace("@", "1235 ms"), "--strict").returncode == 0
    wrong = claims(form.replace("@", "999 ms"))
    assert (wrong.returncode, 'doc.md:1: FAILS: "999 ms"' in wrong.stdout) == (1, True)


def test_measurements_without_a_link_are_listed(source, claims):
    text = "In 2026, GLM-5.2 on 8 H200s was 2.5x faster:\n"
    text += "40 tok/s, [7%](other.md), `5 ms`.\n```\n9 ms\n```\n"
    done = claims(text, "--json")
    unlinked = [(n["line"], n["text"]) for n in json.loads(done.stdout)["unlinked"]]
    assert (done.returncode, unlinked) == (0, [(1, "2.5x"), (2, "40 tok/s"), (2, "7%")])
    assert claims(text, "--strict").returncode == 1


def test_a_longer_fence_holds_a_shorter_one(source, claims):
    assert claims(f"````\n```\n````\n[999 ms]({TARGET})").returncode == 1


def test_a_link_must_name_an_entry(source, claims):
    for target, words in (
        (TARGET[:-1], "the nearest is #a-sum-text-16"),
        (DRAFT, "end the link with #"),
    ):
        done = claims(f"[1235 ms]({target})")
        assert (done.returncode, words in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("BENCHMARK-AUTHORITY.md", "1235 ms", "1000 ms", "the evidence gives 1235 ms"),
        ("BENCHMARK-AUTHORITY.md", "Evidence: live", "Evidence: floor", "should be live"),
        ("BENCHMARK-AUTHORITY.md", "SHA-256: `", "SHA-256: `0", "no longer has the entry's hash"),
        ("run-0/a/evidence/numbers", "1234", "1000", "does not verify"),
    ],
)
def test_the_entry_is_held_to_its_artifact(source, claims, tmp_path, file, old, new, words):
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    done = claims(f"[1235 ms]({TARGET})")
    assert (done.returncode, words in done.stdout) == (1, True), done.output


def test_without_its_run_a_claim_is_held_to_its_entry(source, claims):
    shutil.rmtree(source.folder)
    true = ["1235 ms", "1234.56 ms", "1.23 s", "1235 ms [1225, 1245]", "1235 ms at 16", "source"]
    wrong = ["1234.4 ms", "999 ms", "1235 s", "1225 ms", "1235 ms [1000 ms, 1245 ms]", "16"]
    done = claims("".join(f"[{text}]({TARGET})\n\n" for text in true))
    assert (done.returncode, done.stdout.count("was not found")) == (3, len(true)), done.output
    done = claims("".join(f"[{text}]({TARGET})\n\n" for text in true + wrong), "--json")
    statuses = {claim["text"]: claim["status"] for claim in json.loads(done.stdout)["claims"]}
    assert statuses == dict.fromkeys(true, "UNVERIFIED") | dict.fromkeys(wrong, "FAILS")
    assert done.returncode == 1


def test_an_archive_that_the_entry_names_may_be_absent(source, claims, tmp_path):
    path = tmp_path / "BENCHMARK-AUTHORITY.md"
    path.write_text(path.read_text().replace("`a/result", "`results/run.zip/a/result"))
    shutil.rmtree(source.folder)
    assert claims(f"[1235 ms]({TARGET})").returncode == 3


def test_a_run_that_is_no_longer_complete_supports_nothing(source, claims, manifest):
    text = source.arguments[0].read_text() + trial("b", act="fail")
    assert source.resume(manifest(text, head="")).code == 1
    assert "only a COMPLETE one may be quoted" in claims(f"[1235 ms]({TARGET})").stdout


def test_entries_from_a_public_archive(battery, claims, keys, tmp_path):
    text = '[identity]\ncheckpoint = "/srv/weights/tiny"\n' + trial("a") + trial("b", act="confide")
    run = battery(text)
    shutil.copy(run.folder / DRAFT, tmp_path / "BENCHMARK-AUTHORITY.md")
    fakrun("pack", run.folder, "-o", tmp_path / "run.zip", "--public", "--sign", keys / "ours.pem")
    link, archive = "[3](BENCHMARK-AUTHORITY.md#%s-sum-text-hello)", ["--run", "run.zip"]
    assert claims(link % "a", *archive, "--key", keys / "ours.pub").returncode == 0
    assert claims(link % "a", *archive, "--key", keys / "theirs.pub").returncode == 1
    assert claims(link % "b", *archive).returncode == 3
    assert claims(link % "a", env={"FAKRUN_PLUGIN_PATH": ""}).returncode == 3
