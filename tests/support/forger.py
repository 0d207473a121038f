"""Edits a run as a cheat would, and makes its hashes match again."""

import hashlib
import json

from harness import sha256


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document, indent=2) + "\n")
    return document


def hashes(folder, *tops):
    files = [path for top in tops for path in sorted((folder / top).rglob("*")) if path.is_file()]
    return {str(path.relative_to(folder)): sha256(path) for path in files}


def rewrite_checksums(folder):
    listed = {k: v for k, v in hashes(folder, ".").items() if not k.startswith("SHA256SUMS")}
    (folder / "SHA256SUMS").write_text("".join(f"{v}  {k}\n" for k, v in listed.items()))


def digest(document):
    text = json.dumps(document, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def scope(pins, rung):
    def essence(entry):
        return {k: v for k, v in entry.items() if k not in ("timeout_s", "required", "help")}

    arms = {}
    for arm in rung["arms"]:
        while arm and arm not in arms:
            arms[arm] = essence(pins["arms"][arm])
            arm = pins["arms"][arm].get("fronts")
    services = {id: essence(pins["services"][id]) for id in rung["services"]}
    return {"identity": pins["identity"], "rung": essence(rung), "services": services, "arms": arms}


def reseal(folder, run, seals, id):
    rung = run["pins"]["rungs"][id]
    files = hashes(folder / id, "evidence", "private")

    def change(seal):
        withheld = {k: v for k, v in seal["files"].items() if k.startswith("private/")}
        seal.update(
            rung=id,
            run_id=run["run_id"],
            options=rung["options"],
            pins_sha256=digest(scope(run["pins"], rung)),
            dependencies={need: digest(seals.get(need)) for need in rung["needs"]},
            files=files | (withheld if "public" in run else {}),
        )

    return edit_json(folder / id / "seal.json", change)


def rewrite_every_hash(folder):
    def change_run(run):
        run["manifest"]["sha256"] = sha256(folder / "manifest.toml")
        run["files"] = hashes(folder, "private", "superseded")

    run, seals = edit_json(folder / "run.json", change_run), {}
    for id in run["pins"]["rungs"]:
        if (folder / id / "seal.json").exists():
            seals[id] = reseal(folder, run, seals, id)

    def change_gate(final):
        final["run_digest"] = digest(run)
        for rung in final["rungs"]:
            rung["seal_digest"] = digest(seals.get(rung["rung"]))

    edit_json(folder / "final-check.json", change_gate)
    rewrite_checksums(folder)
