"""What a build shows to programs that use it. freeze.py stores this for a release, and
test_releases.py holds every later build to it."""

import hashlib
import json
import re
import subprocess
import tomllib

import mocks
from harness import BUILD, SOURCE, Run, entry, fakrun, two_arms

PROFILES = {"endpoint": ["own"], "gateways": ["own"], "glm52-vllm": ["fak"]}
PROFILES["glm52-llmd-h200"] = ["rehearsal"]
LIBRARIES = ["libcjson", "libcurl", "libevent", "libcrypto"]
LONG_TEXT = 400


def output(*command, **how):
    return subprocess.run(command, check=True, capture_output=True, text=True, **how).stdout


def is_known_correction(correction):
    """Of intervals, of what follows from them, and of InferenceX's export. No metric's value."""
    then, now = correction["stored"], correction["corrected"]
    if "/inferencex/" in correction["file"]:
        return correction["figure"] in ("request_metrics.qps", "num_requests_total")
    if isinstance(then, dict) and isinstance(now, dict):
        return then["value"] == now["value"]
    return bool(re.search(r"\.(ci95|lost_in_noise)", correction["figure"]))


def helps():
    names = re.findall(r"^  fakrun (\S+)", fakrun("--help").stdout, re.M)
    names += [f"llmd {name}" for name in ("plan", "lint", "import", "serve")]
    return {name: fakrun(*name.split(), "--help").stdout for name in names}


def plugins():
    listed = json.loads(fakrun("plugins", "--json", env={"FAKRUN_PLUGIN_PATH": ""}).stdout)
    return {p["name"]: {o["name"]: o for o in p["options"]} for p in listed if "options" in p}


def plans(folder):
    """Of each manifest there, alone and with each profile, on a machine with no other gateway."""
    found = {}
    for path in sorted(folder.glob("*.toml")):
        for profile in [None, *PROFILES.get(path.stem, [])]:
            flags = ["--profile", profile] if profile else []
            flags += ["--set=nginx=absent-nginx"] * (path.stem == "gateways")
            env = {"HOME": "/HOME", "FAKRUN_CACHE": "/CACHE", "PATH": "/absent"}
            done = fakrun("plan", path, "--json", *flags, env=env)
            assert done.returncode == 0, done.output
            plan = json.loads(done.stdout.replace(str(folder), "FOLDER"))
            found[f"{path.stem} {profile or ''}".strip()] = plan
    return found


def names_in(manifest):
    """What a command line or a script can name: variables, profiles and ids."""
    tables = tomllib.loads(manifest.read_text())
    names = {(kind, name) for kind in ("vars", "profile") for name in tables.get(kind, {})}
    return names | {(k, e["id"]) for k in ("service", "arm", "rung") for e in tables.get(k, [])}


def symbols():
    listing = output("nm", "--defined-only", "--extern-only", BUILD / "sdk/libfakrun.a")
    headers = "".join(path.read_text() for path in (SOURCE / "sdk/fakrun").glob("*.h"))
    return sorted(set(re.findall(r" (fak_\w+)$", listing, re.M)) & set(re.findall(r"\w+", headers)))


def without_chance(body):
    """A body's own bytes, but for what is drawn at random."""
    text = re.sub(r"\[rid:\w+\]|sk-[0-9a-f]{32}", "<random>", body.decode())
    text = re.sub(r'q-\w+(?=\\")|(?<=\\"len\\":)\d+', "<random>", text)
    text = re.sub(r'(Repeat the word \\")\w+', r"\1<word>", text)
    text = re.sub(
        r'(?<=[" ])[a-z]+(?: [a-z]+){5,}', lambda m: f"<{m[0].count(' ') + 1} words>", text
    )
    if len(text) > 2 * LONG_TEXT:
        digest = hashlib.sha256(text.encode()).hexdigest()
        return f"{text[:LONG_TEXT]} <{digest}> {text[-LONG_TEXT:]}"
    return text


def request_bodies(folder, replacements=None, **of_tax):
    """{workload: the distinct bodies that the engine got}"""
    (folder / "prompts.jsonl").write_text('{"messages": [{"role": "user", "content": "Hi."}]}\n')
    both, load = {"arms": ["raw", "gateway"]}, {"arm": "raw", "concurrency": 1, "warmup": 0}
    sessions = {"generated_sessions": 1, "generated_turns": 3, "generated_peak_tokens": 1536}
    sessions |= {"workload": "trace", "replay": "once", "think_time": False}
    rungs = {
        f"tax {case}": both | {"cases": case, "count": 8, "warmup": 0} | of_tax
        for case in ("small", "stream", "chat-128k", "tools-128k", "tool-call")
    }
    rungs["witness"] = both
    rungs["sweep fixed"] = load | {"requests": 2, "input_tokens": 64, "output_tokens": 4}
    rungs["sweep prompts"] = load | {"requests": 2, "prompts": "prompts.jsonl"}
    rungs["sweep trace"] = load | sessions
    rungs["sessionbench"] = {"arm": "raw", "turns": 2, "agents": 1, "prefix": 16}
    bodies = {}
    for name, options in rungs.items():
        server = mocks.Server(mocks.engine(say=lambda body: ["word"] * 4))
        text = 'format = 1\nname = "bodies"\n' + two_arms(server.url)
        (folder / "bodies.toml").write_text(text + entry("rung", name.split()[0], **options))
        Run(folder / name, folder / "bodies.toml")
        server.shutdown()
        server.server_close()
        sent = [raw for _, _, raw in server.requests if raw]
        for now, then in (replacements or {}).items():
            sent = [raw.replace(now, then) for raw in sent]
        bodies[name] = sorted(set(map(without_chance, sent)))
    return bodies
