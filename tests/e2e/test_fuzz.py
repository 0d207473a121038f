"""Each fuzz target, on its seeds and past findings, and on seeded mutations of them."""

import subprocess

import pytest
from harness import BUILD, SOURCE

CASES = SOURCE / "tests/fuzz/cases"


@pytest.mark.parametrize("target", sorted(folder.name for folder in CASES.iterdir()))
def test_a_parser_keeps_its_properties(target):
    cases = sorted((CASES / target).iterdir())
    command = [BUILD / "tests/fuzz" / target, "300", *cases]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
