"""What `fakrun submit --on kubernetes` and `fakrun fetch` check and send, with a stand-in for
kubectl."""

import base64
import json
import os
import re
import shutil

import pytest
from harness import MANIFESTS, SOURCE, entry, fakrun, trial

TABLE = '[kubernetes]\nimage = "i"\n'
SLURM = '[slurm]\naccount = "a"\npartition = "p"\ntime = "10"\n'
ARM = entry("arm", "a", url="http://router")
PROMPT = '{"prompt": "Say hello"}\n'
KEY = "sk-never-to-be-shown"


def sweep(id="sweep", **options):
    return entry("rung", id, plugin="sweep", arm="a", concurrency=1, **options)


@pytest.fixture
def cluster(tmp_path):
    """The folder in which the stand-in keeps its state."""
    folder = tmp_path / "cluster"
    folder.mkdir()
    (folder / "kubectl").symlink_to(SOURCE / "tests/support/fake_kubectl.py")
    return folder


@pytest.fixture
def call(cluster, tmp_path):
    def start(*arguments, cwd=tmp_path, **variables):
        env = {"PATH": f"{cluster}:{os.environ['PATH']}", "FAKE_CLUSTER": str(cluster)}
        (cluster / "calls").write_text("")
        done = fakrun(*arguments, env=env | {"KUBECONFIG": os.devnull} | variables, cwd=cwd)
        done.calls = [json.loads(line) for line in (cluster / "calls").read_text().splitlines()]
        return done

    return start


@pytest.fixture
def printed(call):
    """The objects of a dry run, by kind."""

    def dry_run(*arguments, **how):
        done = call("submit", *arguments, "--dry-run", **how)
        assert (done.returncode, done.calls) == (0, []), done.output
        assert KEY not in done.output
        return {item["kind"]: item for item in json.loads(done.stdout)["items"]}

    return dry_run


def pod_of(objects):
    return objects["Job"]["spec"]["template"]["spec"]


def container_of(objects):
    return pod_of(objects)["containers"][0]


def files_in_pod(objects):
    stored = {key: text.encode() for key, text in objects["ConfigMap"]["data"].items()}
    stored |= {k: base64.b64decode(text) for k, text in objects["ConfigMap"]["binaryData"].items()}
    (items,) = (v["configMap"]["items"] for v in pod_of(objects)["volumes"] if "configMap" in v)
    return {
        mount["mountPath"] + item["path"].removeprefix(mount["subPath"]): stored[item["key"]]
        for mount in container_of(objects)["volumeMounts"]
        for item in items
        if item["path"].split("/")[0] == mount.get("subPath")
    }


def test_an_image_is_enough_and_the_job_gets_no_rights(printed, manifest):
    path = manifest(TABLE + ARM + sweep())
    objects = printed(path, PATH="/nowhere")
    assert list(objects) == ["PersistentVolumeClaim", "ConfigMap", "Job"]
    assert pod_of(objects)["automountServiceAccountToken"] is False
    assert pod_of(objects)["securityContext"]["runAsNonRoot"]
    assert files_in_pod(objects) == {str(path): path.read_bytes()}


def test_only_a_job_that_finds_pods_may_list_them(printed):
    arguments = [MANIFESTS / "llmd-kubernetes.toml", "--set=image=i", "--set=model=m"]
    objects = printed(*arguments, "--set=base_url=http://router")
    assert objects["Role"]["rules"] == [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}
    ]
    assert pod_of(objects)["serviceAccountName"] == objects["RoleBinding"]["subjects"][0]["name"]
    assert pod_of(objects)["automountServiceAccountToken"]


def test_the_tables_keys_reach_the_objects(printed, manifest):
    keys = """namespace = "n"\nclaim = "mine"\ncpu = 0.5\nmemory = "8Gi"\nservice_account = "me"
        pull_secrets = ["p"]\nnode_selector = { "a.b/c" = "d" }\nlabels = { team = "t" }
        tolerations = [{ key = "gpu", operator = "Exists" }]\ncluster_picks_user = true\n"""
    arm = ARM + 'metrics_urls = ["http://pods{a=b}:1/metrics"]\n'
    objects = printed(manifest(TABLE + keys + arm + sweep()))
    pod = pod_of(objects)
    assert list(objects) == ["ConfigMap", "Job"]
    assert {item["metadata"]["namespace"] for item in objects.values()} == {"n"}
    assert objects["Job"]["spec"]["template"]["metadata"]["labels"]["team"] == "t"
    assert pod["volumes"][0]["persistentVolumeClaim"] == {"claimName": "mine"}
    assert (pod["serviceAccountName"], pod["imagePullSecrets"]) == ("me", [{"name": "p"}])
    assert (pod["nodeSelector"], pod["tolerations"][0]["key"]) == ({"a.b/c": "d"}, "gpu")
    assert "runAsUser" not in pod["securityContext"]
    resources = {"requests": {"cpu": "500m", "memory": "8Gi"}, "limits": {"memory": "8Gi"}}
    assert container_of(objects)["resources"] == resources


def test_inputs_lie_in_the_pod_where_they_lie_here(printed, tmp_path):
    files = {"m/near.jsonl": PROMPT.encode(), "far.jsonl": b'{"prompt": "Far"}\r\n'}
    files |= {"here/typed.jsonl": PROMPT.encode(), "m/more/a/b.bin": bytes(range(256))}
    files |= {"m/more/empty": b"", "m/ca.pem": b"certificate"}
    text = 'format = 1\nname = "t"\n[vars]\np = { path = true }\n'
    text += TABLE + 'files = ["more", "more/empty"]\n' + ARM + 'ca_file = "ca.pem"\n'
    text += sweep("x", prompts="near.jsonl") + sweep("y", prompts="../far.jsonl")
    files["m/m.toml"] = (text + sweep("z", prompts="${p}")).encode()
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    objects = printed("../m/m.toml", "--set=p=typed.jsonl", cwd=tmp_path / "here")
    assert files_in_pod(objects) == {str(tmp_path / name): data for name, data in files.items()}
    command = container_of(objects)["command"]
    assert command[:3] == ["fakrun", "run", f"{tmp_path}/m/m.toml"]
    assert {"--resume", f"--set=p={tmp_path}/here/typed.jsonl"} <= set(command)


@pytest.mark.parametrize(
    "flag", ["--set=p=../../p.jsonl", "--matrix=p=../../p.jsonl,../../m/p.jsonl"]
)
def test_a_typed_path_does_not_lead_through_a_folder_that_the_pod_lacks(printed, tmp_path, flag):
    for folder in ("m", "here/below/m"):
        (tmp_path / folder).mkdir(parents=True)
    text = 'format = 1\nname = "t"\n[vars]\np = { path = true }\n' + TABLE + ARM
    (tmp_path / "here/below/m/m.toml").write_text(text + sweep(prompts="${p}"))
    for name in ("p.jsonl", "m/p.jsonl"):
        (tmp_path / name).write_text(PROMPT)
    objects = printed("m/m.toml", flag, cwd=tmp_path / "here/below")
    passed = container_of(objects)["command"][-1]
    assert (f"{tmp_path}/p.jsonl" in passed, ".." in passed) == (True, False)
    assert f"{tmp_path}/p.jsonl" in files_in_pod(objects)


@pytest.mark.parametrize(
    "key", ['namespace = "${v}"', 'mounts = { a = "${v}" }', 'secrets = ["${v}"]']
)
def test_the_table_needs_its_variables_for_a_part_of_the_plan_too(call, manifest, key):
    text = '[vars]\nv = { help = "h" }\n' + TABLE + key + trial("a")
    done = call("submit", manifest(text), "--only=a")
    assert (done.returncode, done.calls, "not set" in done.stderr) == (2, [], True), done.output


def test_a_big_input_is_refused_unless_a_claim_holds_it(call, printed, manifest, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/big.jsonl").write_text(json.dumps({"prompt": "word " * 220000}))
    rest = ARM + sweep(prompts="data/big.jsonl")
    done = call("submit", manifest(TABLE + rest))
    assert (done.returncode, "big.jsonl" in done.stderr, "1 MiB" in done.stderr) == (2, True, True)
    objects = printed(manifest(TABLE + 'mounts = { data = "traces" }\n' + rest))
    assert list(files_in_pod(objects)) == [f"{tmp_path}/test.toml"]
    (volume,) = (v["name"] for v in pod_of(objects)["volumes"] if "traces" in str(v))
    assert {"name": volume, "mountPath": f"{tmp_path}/data"} in container_of(objects)[
        "volumeMounts"
    ]


def test_a_setting_stays_text_in_the_pods_command(printed, manifest):
    path = manifest('[vars]\nv = ""\n' + TABLE + ARM + 'model = "${v}"\n' + sweep())
    assert '--set=v=$$(KEY) "$$$$' in container_of(printed(path, '--set=v=$(KEY) "$$'))["command"]


SECRET = '[vars]\nt = { env = "OWN_TOKEN", secret = true }\n'
KEYED = ARM + 'api_key_env = "OWN_KEY"\nheaders = { x-token = "${t}" }\n' + sweep()


@pytest.mark.parametrize("here", [{}, {"OWN_KEY": KEY, "OWN_TOKEN": KEY}])
def test_secrets_go_by_reference_and_need_not_be_set_here(call, printed, manifest, here):
    objects = printed(manifest(SECRET + TABLE + 'secrets = ["keys"]\n' + KEYED), **here)
    assert container_of(objects)["envFrom"] == [{"secretRef": {"name": "keys"}}]
    done = call("submit", manifest(SECRET + TABLE + KEYED), **here)
    assert (done.returncode, "$OWN_KEY" in done.stderr, "$OWN_TOKEN" in done.stderr) == (2, 1, 1)


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ("", [f"--set=t={KEY}"], 'would show the secret "t"'),
        (f"# {KEY}\n", [], "test.toml holds a secret"),
        ('annotations = { a = "${t}" }\n', [], "holds a secret"),
        (
            entry("arm", "b", url="http://h", metrics_urls=["http://u:a-password@h/m"]),
            [],
            "holds a",
        ),
        (
            entry("arm", "b", url="http://h", metrics_urls=["http://h/m?token=12345678"]),
            [],
            "holds a",
        ),
    ],
)
def test_a_secret_that_would_be_shown_is_refused(call, manifest, keys, flags, message):
    path = manifest(SECRET + TABLE + 'secrets = ["keys"]\n' + keys + KEYED)
    done = call("submit", path, "--dry-run", *flags, OWN_TOKEN=KEY)
    assert (done.returncode, message in done.stderr, KEY in done.output) == (2, True, False)


@pytest.mark.parametrize(
    ("text", "on", "message"),
    [
        ("", "kubernetes", 'needs "image"'),
        (TABLE, "slurm", 'needs "account"'),
        (TABLE, "kubernets", 'did you mean "kubernetes"'),
        (TABLE + entry("service", "s", nodes=1, command=["x"]), "kubernetes", "a Job is one pod"),
        (TABLE + 'claim = "c"\nstorage = "1Gi"\n', "kubernetes", "give only one"),
        (TABLE + 'files = ["absent"]\n', "kubernetes", "absent: No such file"),
        (TABLE + "node_selector = { a.b = 'c' }\n", "kubernetes", "must be text"),
    ],
)
def test_a_mistake_never_reaches_kubectl(call, manifest, text, on, message):
    done = call("submit", manifest(text + trial("a")), "--on", on)
    assert (done.returncode, done.calls, message in done.stderr) == (2, [], True), done.output


def test_with_both_tables_slurm_is_chosen_and_that_is_said(call, printed, manifest):
    path = manifest(TABLE + SLURM + trial("a"))
    done = call("submit", path, "--dry-run")
    assert (done.stdout.split()[0], "--on kubernetes" in done.stderr) == ("sbatch", True)
    assert "Job" in printed(path, "--on=kubernetes")


def test_any_folder_gives_a_name_of_its_own_that_stands_for_itself(printed, manifest):
    def name(out):
        return printed(manifest(TABLE + trial("a")), f"--out={out}")["Job"]["metadata"]["name"]

    names = [name(out) for out in ("runs/a-b", "a_b", "a b", "é-", "x" * 80, "x" * 81)]
    assert (names[0], len(set(names))) == ("fakrun-a-b", 6)
    assert all(re.fullmatch("[a-z0-9-]{1,62}[a-z0-9]", n) and name(n) == n for n in names)


def end(cluster, exit_code):
    """The Job, or the next one, has ended so."""
    (cluster / "exit_code").write_text(str(exit_code))


@pytest.mark.parametrize(("pods", "ours"), [(0, 0), (1, 1), (2, 2), (3, 3), (137, 1)])
def test_a_wait_exits_as_the_run_did(call, cluster, manifest, pods, ours):
    end(cluster, pods)
    path = manifest(TABLE + 'context = "c d"\nnamespace = "n"\n' + trial("a"))
    done = call("submit", path, "--out=x", "--wait")
    assert (done.returncode, done.stdout) == (ours, "fakrun-x\n"), done.output
    assert all(words[:2] == ["--context=c d", "--namespace=n"] for words in done.calls)
    assert "the end of the log" in done.stderr
    assert re.search("fakrun fetch fakrun-x --out .*/x '--context=c d' --namespace=n", done.stderr)


def test_a_job_is_replaced_only_to_resume_it_once_it_has_ended(call, cluster, manifest):
    def submit(*flags):
        done = call("submit", manifest(TABLE + trial("a")), "--out=x", *flags)
        return done.returncode, done.stderr

    def folder():
        return json.loads((cluster / "Job").read_text())["metadata"]["annotations"]["fakrun/folder"]

    assert "no Job fakrun-x to resume" in submit("--resume")[1]
    assert submit()[0] == 0
    first = folder()
    assert "exists already" in submit()[1]
    assert "has not ended" in submit("--resume")[1]
    end(cluster, 1)
    assert (submit("--resume")[0], folder()) == (0, first)
    (cluster / "Job").unlink()  # its run is still on the claim
    assert "exists already" in submit()[1]
    assert (submit("--resume")[0], folder()) == (0, first)
    (cluster / "Job").unlink()
    (cluster / "ConfigMap").unlink()
    assert (submit()[0], folder() == first) == (0, False)


def test_a_file_of_keys_does_not_travel_in_a_folder(call, manifest, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/.env").write_text(f"API_KEY={KEY}\n")
    done = call("submit", manifest(TABLE + 'files = ["more"]\n' + trial("a")), "--dry-run")
    assert (done.returncode, "more/.env" in done.stderr, KEY in done.output) == (2, True, False)


def test_without_kubectl_a_job_is_pending(call, manifest):
    done = call("submit", manifest(TABLE + trial("a")), PATH="/nowhere")
    assert (done.returncode, "no kubectl" in done.stderr) == (3, True)


def test_a_run_is_fetched_whole_or_not_at_all(call, cluster, manifest, battery, tmp_path):
    assert call("fetch", "fakrun-x").returncode == 2
    call("submit", manifest(TABLE + trial("a")), "--out=x")
    assert call("fetch", "fakrun-x").returncode == 3
    end(cluster, 0)
    job = json.loads((cluster / "Job").read_text())
    folder = cluster / "runs" / job["metadata"]["annotations"]["fakrun/folder"]
    shutil.copytree(battery(trial("a")).folder, folder)
    cut = call("fetch", "fakrun-x", FAKE_CUT="1")
    assert (cut.returncode, list((tmp_path / "runs").iterdir())) == (1, []), cut.output
    assert not (cluster / "Pod").exists()
    (cluster / "Job").unlink()
    assert call("fetch", "fakrun-x").returncode == 0
    assert call("verify", "runs/fakrun-x").returncode == 0
    assert call("fetch", "fakrun-x").returncode == 2
