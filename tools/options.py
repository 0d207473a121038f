#!/usr/bin/env python3
"""Prints docs/options.md, from what the rungs of the given fakrun declare."""

import json
import subprocess
import sys
from typing import Any

OPENING = """\
# Rung options

These tables are made from the rungs' own declarations, by `make docs`; `fakrun plugins NAME`
prints the same. In a manifest an option is a key of its `[[rung]]`,
and for `fakrun rung` it is a flag."""


def values_of(option: dict[str, Any]) -> str:
    words = [option["type"] + (" list" if option["list"] else "")]
    if option.get("choices"):
        words.append(" or ".join(f"`{choice}`" for choice in option["choices"].split(",")))
    if option.get("min"):
        words.append(f"from {option['min']:,}")
    if option.get("max"):
        words.append(f"up to {option['max']:,}")
    if option["max_count"]:
        words.append(f"at most {option['max_count']} of them")
    return ", ".join(words)


def row_of(option: dict[str, Any]) -> str:
    preset = option.get("preset")
    default = f"`{preset}`" if preset else "" if option["optional"] else "Required"
    meaning = (option.get("help") or "").replace("|", "\\|").replace("*", "\\*")
    return f"| `{option['name']}` | {values_of(option)} | {default} | {meaning} |"


def main() -> None:
    print(OPENING)
    for plugin in json.loads(subprocess.check_output([sys.argv[1], "plugins", "--json"], env={})):
        if plugin["kind"] == "rung":
            print(f"\n## {plugin['name']}\n\n{plugin['summary']}.\n")
            print("| Option | Takes | Default | Meaning |\n|---|---|---|---|")
            print("\n".join(map(row_of, plugin["options"])))


if __name__ == "__main__":
    main()
