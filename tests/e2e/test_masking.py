"""A secret reaches no stored file, and masking it changes no figure."""

import json

from harness import entry, trial

DIGITS = "31415926"
SECRET = f'[vars]\ntoken = {{ default = "{DIGITS}", secret = true }}\n'
RECORD = f'{{"end_ns": 9{DIGITS}1, "ms": 0.{DIGITS}, "error": "a \\" and key {DIGITS}"}}'
MASKED = {"end_ns": int(f"9{DIGITS}1"), "ms": float(f"0.{DIGITS}"), "error": 'a " and key ***'}


def writing(script, tmp_path):
    (tmp_path / "write.sh").write_text(script)
    return SECRET + trial("a", program=["sh", "write.sh", "${token}"])


def test_a_secret_of_digits_leaves_appended_numbers_alone(battery):
    run = battery(SECRET + trial("a", text=RECORD.replace(DIGITS, "${token}")))
    assert run.json("a/private/text") == MASKED


def test_a_secret_of_digits_leaves_a_programs_json_alone(battery, tmp_path):
    pretty = json.dumps(json.loads(RECORD), indent=1)
    script = f"printf %s '{pretty}' >$OUT; printf '%s\\n' '{RECORD}' $1 \"key $1\" >$OUT.log"
    run = battery(writing(script, tmp_path))
    record, *others = (run.folder / "a/private/out.log").read_text().splitlines()
    assert (run.json("a/private/out"), json.loads(record)) == (MASKED, MASKED)
    assert others == ["***", "key ***"]


def test_a_file_that_cannot_be_masked_is_not_sealed(battery, tmp_path):
    """A folder takes the name under which each of the program's ancestors would stage the file."""
    script = """echo key $1 >$OUT; pid=$$
    while [ "$pid" -gt 1 ]; do
        mkdir "${OUT%/*}/.fakrun-$pid.part"; pid=$(sed 's/.*) . //; s/ .*//' /proc/$pid/stat)
    done"""
    run = battery(writing(script, tmp_path))
    assert (run.code, "a/private/out" in run.output, "masked" in run.output) == (1, True, True), run
    assert run.json("a/seal.json")["files"] is None


def test_a_key_typed_into_an_ordinary_option_is_not_sealed(battery):
    key = "key-0987654321"
    arm = entry("arm", "x", url="http://127.0.0.1:1", api_key_env="KEY")
    run = battery(arm + trial("a", unit=f"per {key}"), env={"KEY": key})
    assert [p for p in run.folder.rglob("*") if p.is_file() and key in p.read_text()] == []
    assert (run.code, run.verify().returncode) == (0, 0), run
