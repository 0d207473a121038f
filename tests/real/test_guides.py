"""Each guide's commands work as they are printed, and print what the guide shows."""

import itertools
import re

import pytest
from guides import GUIDES, follow


def words_of(line):
    return " ".join(line.split())


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_can_be_followed(guide, tmp_path):
    blocks = follow(guide, tmp_path)
    assert any(kind == "sh" for kind, _, _ in blocks)
    for (_, _, printed), (kind, shown, _) in itertools.pairwise(blocks):
        fixed = [line for line in shown.splitlines() if not re.search(r"\b\d|\.\.\.", line)]
        for line in fixed if kind == "text" else []:
            assert words_of(line) in words_of(printed), printed
