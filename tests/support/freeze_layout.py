"""Run inside gdb by freeze.py: prints an assertion for each member and enumerator of the SDK.

The structs in ABI cross between fakrun and compiled plugins, so their offsets and sizes are fixed.
The others belong to a static library, so a plugin's source needs only their members' names.
"""

import re

import gdb

TYPES = gdb.execute("info types ^fak_", to_string=True)

for kind, name in sorted(set(re.findall(r"(struct|enum) (fak_\w+);", TYPES))):
    type = gdb.lookup_type(f"{kind} {name}")
    fixed = name in globals()["ABI"]
    facts = [f"sizeof(struct {name}) >= {type.sizeof}"] * fixed
    for field in type.fields():
        if kind == "enum":
            facts += [f"{field.name} == {field.enumval}"]
            continue
        size = f"sizeof(((struct {name} *)0)->{field.name})"
        place = f"offsetof(struct {name}, {field.name}) == {field.bitpos // 8}"
        facts += [f"{place} && {size} == {field.type.sizeof}" if fixed else size]
    print("".join(f'_Static_assert({fact}, "");\n' for fact in facts), end="")
