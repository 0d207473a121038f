"""Runs the commands of a guide as they are printed, with the ports to itself."""

import re
import subprocess

from harness import BUILD, SOURCE, environment, isolated

GUIDES = sorted((SOURCE / "docs/guides").glob("*.md"))
BLOCK = re.compile(r"(<!-- tested .*? -->\n)?```(\w+)\n(.*?)```", re.S)
MARK = "=== next block ==="
WAIT = "until (: </dev/tcp/127.0.0.1/%s) 2>/dev/null; do sleep 0.05; done"


def command_of(kind, text):
    if kind == "toml" and (name := re.match(r"# (\S+\.toml)\n", text)):
        return f"cat > {name[1]} <<'END'\n{text}END"
    if kind == "sh" and text.endswith("&\n"):
        return text + WAIT % re.search(r"--listen 127.0.0.1:(\d+)", text)[1]
    return text if kind == "sh" else ""


def follow(guide, folder, program_folder=BUILD):
    """For each block that is not tested elsewhere: its kind, its text, and what it printed."""
    blocks = [block[1:] for block in BLOCK.findall(guide.read_text()) if not block[0]]
    first = BLOCK.search((SOURCE / "docs/guides/benchmark-a-server.md").read_text()).groups()[1:]
    server = [] if first in blocks else [command_of(*first)]
    steps = [f"echo '{MARK}'\n{command_of(*block)}" for block in blocks]
    script = "\n".join(["ip link set lo up", "trap 'kill $(jobs -p)' EXIT", *server, *steps])
    env = environment({"FAKRUN_PLUGIN_PATH": ""})
    done = subprocess.run(
        [*isolated("--net"), "bash", "-ec", script],
        cwd=folder,
        env=env | {"PATH": f"{program_folder}:{env['PATH']}:/usr/sbin"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    printed = done.stdout.split(MARK + "\n")[1:]
    return [(*block, output) for block, output in zip(blocks, printed, strict=True)]
