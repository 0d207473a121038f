"""The include rule that `./bootstrap lint` holds the source to."""

import subprocess
import sys

import pytest
from harness import SOURCE

HEADERS = ["core/base/a.h", "core/base/b.h", "core/report/r.h", "core/archive/z.h"]
HEADERS += ["plugins/one/one.h", "plugins/two/two.h", "sdk/net/own.h"]


def faults(folder):
    command = [sys.executable, SOURCE / "tools/layers.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == bool(done.stderr)
    return done.stderr


@pytest.mark.parametrize(
    ("includes", "said"),
    [
        ({"core/report/r.h": "core/base/a.h"}, ""),
        ({"core/base/a.h": "core/report/r.h"}, "core/base/a.h:1: may not include core/report/r.h"),
        ({"core/report/r.h": "core/archive/z.h"}, "core/archive is not below core/report"),
        ({"core/base/a.h": "core/base/b.h", "core/base/b.h": "a.h"}, "includes form a circle"),
        ({"plugins/one/one.h": "../two/two.h"}, "plugins/two is not below plugins/one"),
        ({"plugins/one/one.h": "core/base/a.h"}, "core/base is not below plugins/one"),
        ({"core/base/a.h": "sdk/net/own.h"}, "it is private to the SDK"),
        ({"core/new/n.h": "core/base/a.h"}, "it is in no layer"),
    ],
)
def test_an_include_may_only_point_down(tmp_path, includes, said):
    for name in {*HEADERS, *includes}:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{includes.get(name, "stdio.h")}"\n')
    found = faults(tmp_path)
    assert (said in found, bool(found)) == (True, bool(said)), found
