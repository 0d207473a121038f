#!/usr/bin/env python3
"""Fails if an include points up a layer or closes a circle. Run it from the top folder."""

import graphlib
import re
import sys
from pathlib import Path

# A folder includes only itself and those in the rows above it.
LAYERS = [
    ["sdk/base"],
    ["sdk/data"],
    ["sdk/stats"],
    ["sdk/net"],
    ["sdk/protocols"],
    ["sdk/client"],
    ["sdk/rung"],
    ["sdk/compat"],
    ["core/base"],
    ["core/options"],
    ["core/plan"],
    ["core/process"],
    ["core/launch"],
    ["core/record"],
    ["core/worker"],
    ["core/manifest"],
    ["core/report", "core/archive"],
    ["core/battery", "core/audit"],
    ["core/tools"],
    ["core/command"],
    ["core/main.c"],
]
RANKS = {folder: rank for rank, row in enumerate(LAYERS) for folder in row}
ROOTS = (Path(), Path("sdk"))
INCLUDE = re.compile(r'#\s*include\s*(?:"(.+?)"|<((?:fakrun|sdk|core|plugins|kernels)/.+?)>)')
# Each installed header names its layer, since all of them lie in one folder.
LAYER_OF_HEADER = re.compile(r"Layer: (sdk/\w+)")


def owner(file: Path) -> str:
    """The layer, plugin or other top folder that a file belongs to."""
    if file.parent == Path("sdk/fakrun"):
        named = LAYER_OF_HEADER.search(file.read_text())
        return named[1] if named else "sdk/fakrun"
    return "/".join(file.parts[: 1 if file.parts[0] == "kernels" else 2])


def objection(source: Path, target: Path) -> str | None:
    ours, theirs = owner(source), owner(target)
    if ours == theirs:
        return None
    if theirs == "sdk/compat":
        return "it is kept for released plugins only"
    if theirs.startswith("sdk/") and not ours.startswith("sdk/"):
        return None if target.parent.name == "fakrun" else "it is private to the SDK"
    if ours.startswith("plugins/") and theirs == "kernels":
        return None
    if ours in RANKS and theirs in RANKS and RANKS[theirs] < RANKS[ours]:
        return None
    return f"{theirs} is not below {ours}"


def includes(file: Path) -> list[tuple[int, Path]]:
    found = []
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            places = [folder / (match[1] or match[2]) for folder in (file.parent, *ROOTS)]
            existing = [place.resolve() for place in places if place.is_file()]
            found += [(number, place.relative_to(Path.cwd())) for place in existing[:1]]
    return found


def main() -> int:
    graph = {
        file: includes(file)
        for top in ("sdk", "core", "plugins", "kernels")
        for file in sorted(Path(top).rglob("*"))
        if file.suffix in (".c", ".cc", ".h", ".cu", ".cuh")
    }
    faults = [
        f"{file}: it is in no layer; see LAYERS in tools/layers.py"
        for file in graph
        if file.parts[0] in ("sdk", "core") and owner(file) not in RANKS
    ]
    faults += [
        f"{file}:{line}: may not include {target}: {why}"
        for file, targets in graph.items()
        for line, target in targets
        if (why := objection(file, target))
    ]
    try:
        edges = {file: [target for _, target in targets] for file, targets in graph.items()}
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        faults.append("includes form a circle: " + " -> ".join(map(str, reversed(error.args[1]))))
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
