import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile

import pytest
from harness import FAKRUN, environment, fakrun, isolated, problems, trial

ENDINGS = ["tar.zst", "tar.gz", "zip"]


def pack(run, path, *arguments, **how):
    done = fakrun("pack", run, "-o", path, *arguments, **how)
    assert done.returncode == 0, done.output
    return path


def shell(script, folder):
    subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_same_run_gives_the_same_bytes(small_demo, copy, keys, tmp_path, ending):
    for path in copy.rglob("*"):
        path.chmod(0o700)
        os.utime(path, (1e9, 1e9))
    for flags in ([], ["--public", "--sign", keys / "ours.pem"]):
        first = pack(small_demo.folder, tmp_path / f"first.{ending}", *flags)
        second = pack(copy, tmp_path / f"second.{ending}", *flags, env={"TZ": "Asia/Tokyo"})
        third = pack(first, tmp_path / f"third.{ending}")
        assert first.read_bytes() == second.read_bytes() == third.read_bytes()


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_archive_verifies_without_a_network_and_by_plain_tools(
    small_demo, keys, tmp_path, ending
):
    archive = pack(small_demo.folder, tmp_path / f"run.{ending}", "--sign", keys / "ours.pem")
    shell(f"{'unzip' if ending == 'zip' else 'tar xf'} {archive.name}", tmp_path)
    shell(
        "sha256sum -c SHA256SUMS && openssl pkeyutl -verify -rawin -pubin"
        f" -inkey {keys}/ours.pub -in SHA256SUMS -sigfile SHA256SUMS.sig",
        tmp_path / small_demo.json("run.json")["run_id"],
    )
    command = [*isolated("--net"), FAKRUN, "verify", archive, "--key", keys / "ours.pub"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert (done.returncode, "The run verifies" in done.stdout) == (0, True), done


def test_a_key_refuses_an_unsigned_or_foreign_archive(small_demo, keys, tmp_path):
    unsigned = pack(small_demo.folder, tmp_path / "unsigned.zip")
    foreign = pack(small_demo.folder, tmp_path / "foreign.zip", "--sign", keys / "theirs.pem")
    assert "only --key shows whose" in fakrun("verify", foreign).stdout
    for archive in (unsigned, foreign):
        assert problems(archive, "--key", keys / "ours.pub") == {("SHA256SUMS.sig", None)}
    (tmp_path / "saved.pem").write_bytes(
        b"\xef\xbb\xbf" + (keys / "theirs.pub").read_bytes().replace(b"\n", b"\r\n")
    )
    assert fakrun("verify", foreign, "--key", tmp_path / "saved.pem").returncode == 0
    mixed_up = fakrun("verify", foreign, "--key", keys / "theirs.pem")
    assert (mixed_up.returncode, "-pubout" in mixed_up.stderr) == (2, True)


@pytest.mark.parametrize(
    "script",
    [
        "tar cf out run-0",
        "tar czf out -C run-0 .",
        "cd run-0 && tar --format=posix --zstd -cf ../out *",
        "mkdir -p a/b && mv run-0 a/b && tar czf out a",
        "zip -r out.zip run-0 && mv out.zip out",
        "cd run-0 && zip -r - . | cat >../out",
    ],
)
def test_a_run_repacked_by_hand_verifies(battery, tmp_path, script):
    program = ["sh", "-c", 'mkdir "$OUT" && echo hi >"$OUT/caf\u00e9 au lait"']
    assert battery(trial("a", program=program)).code == 0
    shell(script, tmp_path)
    for archive in (tmp_path / "out", pack(tmp_path / "out", tmp_path / "again.zip")):
        assert fakrun("verify", archive).returncode == 0


def member(name, **fields):
    info = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(info, key, value)
    return info


def refusal(archive, *arguments):
    """What verify says of an archive, which must leave nothing behind."""
    scratch = archive.parent / "deep/scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    before = set(archive.parent.rglob("*"))
    done = fakrun("verify", archive, *arguments, env={"TMPDIR": str(scratch)}, timeout=20)
    assert (done.returncode, set(archive.parent.rglob("*"))) == (1, before), done.output
    return done.output


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([member("run/../../escaped")], '".."'),
        ([member("@HERE@/escaped")], "absolute path"),
        (
            [member("run/link", type=tarfile.SYMTYPE, linkname="../.."), member("run/link/x")],
            "a link",
        ),
        ([member("run/link", type=tarfile.LNKTYPE, linkname="run/run.json")], "a link"),
        ([member("run/null", type=tarfile.CHRTYPE, devmajor=1, devminor=3)], "a device"),
        ([member("run/pipe", type=tarfile.FIFOTYPE)], "a pipe"),
        ([member("run/run.json")], "occurs twice"),
        ([member("./run//run.json")], "occurs twice"),
        ([member("run/run.json/inside")], "occurs twice"),
        ([member("run/" + "a/" * 40 + "x")], "32 folders"),
        ([member("run/unlisted.so")], "SHA256SUMS does not list it"),
    ],
)
def test_a_bad_tar_is_refused(battery, tmp_path, members, words):
    with tarfile.open(tmp_path / "bad.tar", "w") as archive:
        archive.add(battery(trial("a")).folder, "run")
        for info in members:
            info.name = info.name.replace("@HERE@", str(tmp_path))
            archive.addfile(info, io.BytesIO())
    assert words in refusal(tmp_path / "bad.tar")


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "mode", "words"),
    [
        ("../escaped", 0o100644, '".."'),
        ("link", 0o120777, "a link"),
        ("run.json", 0o100644, "twice"),
    ],
)
def test_a_bad_zip_is_refused(tmp_path, name, mode, words):
    info = zipfile.ZipInfo(name)
    info.external_attr = mode << 16
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr("run.json", "{}")
        archive.writestr(info, "..")
    assert words in refusal(tmp_path / "bad.zip")


@pytest.mark.parametrize("ending", [*ENDINGS, "tar"])
def test_a_cut_archive_is_refused(battery, tmp_path, ending):
    whole, run = tmp_path / f"whole.{ending}", battery(trial("a"))
    if ending == "tar":
        shell("tar -b1 -cf whole.tar run-0", tmp_path)
    else:
        pack(run.folder, whole)
    size = whole.stat().st_size
    for kept in (0, 10, size // 2, size - 30, size - 1):
        (tmp_path / "cut").write_bytes(whole.read_bytes()[:kept])
        assert "cut short" in refusal(tmp_path / "cut"), kept


def test_an_archive_past_the_limit_is_refused(small_demo, tmp_path):
    (tmp_path / "huge.tar").write_bytes(member("run/huge", size=1 << 40).tobuf() + bytes(4096))
    assert "the limit of 8 GiB" in refusal(tmp_path / "huge.tar")
    assert "--max-gib" in refusal(
        pack(small_demo.folder, tmp_path / "run.zip"), "--max-gib", "0.00001"
    )
    shell("(tar cf - huge.tar; head -c 100M /dev/zero) | zstd -o padded.tar.zst", tmp_path)
    assert "far more than its files" in refusal(tmp_path / "padded.tar.zst")


def test_no_plugin_is_loaded_from_an_archive(battery, tmp_path):
    run = battery(trial("a", program=["sh", "-c", 'cp "$FAKRUN_PLUGIN_PATH/trial.so" "$OUT"']))
    archive = pack(run.folder, tmp_path / "run.zip")
    done = fakrun("verify", archive, "--json", env={"FAKRUN_PLUGIN_PATH": ""})
    assert (done.returncode, json.loads(done.stdout)["status"]) == (3, "UNVERIFIED")


def test_what_pack_refuses(copy, keys, tmp_path):
    for arguments, words in [
        (["-o", tmp_path / "run.rar"], ".tar.zst, .tar.gz or .zip"),
        (["-o", copy / "new/run.zip"], "would change the run itself"),
        (["-o", tmp_path / "run.zip", "--sign", keys / "ours.pub"], "openssl genpkey"),
        ([], "--out FILE is missing"),
    ]:
        done = fakrun("pack", copy, *arguments)
        assert (done.returncode, words in done.stderr) == (2, True), done.output
    shutil.rmtree(copy / "tax")
    assert fakrun("pack", copy, "-o", tmp_path / "run.zip").returncode == 1
    assert list(tmp_path.iterdir()) == [copy]
