"""Jobs on a real Kubernetes of one node, in the image that podman builds from the Containerfile.
The namespace enforces the Pod Security level "restricted". The engines are simulators."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import CACHE, MANIFESTS, SOURCE, entry, eventually, fakrun
from kubernetes_cluster import NAMESPACE, Cluster
from podman_setup import podman_settings

BASE, IMAGE, PAUSE = "localhost/base:test", "localhost/fakrun:test", "localhost/pause:test"
TABLE = f'[kubernetes]\nimage = "{IMAGE}"\ncpu = 0.01\nmemory = "512Mi"\nstorage = "1Gi"\n'
KEY = "sk-kept-in-a-secret"
SMALL = {"arm": "a", "warmup": 0, "output_tokens": 8, "input_tokens": 40}


def base_archive():
    archive = CACHE / "debian-12-minbase.tar"
    if not archive.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            script = "debootstrap --variant=minbase bookworm root"
            script += " && tar -C root --exclude='*.deb' -cf base.tar ."
            subprocess.run(script, shell=True, cwd=folder, check=True)
            Path(folder, "base.tar").rename(archive)
    return archive


@pytest.fixture(scope="module")
def podman():
    """Runs a podman that holds the image. Its code is not optimised, to build sooner."""
    with tempfile.TemporaryDirectory() as name:
        env = os.environ | podman_settings(Path(name), "overlay")

        def call(*words, **how):
            done = subprocess.run(
                ["podman", *words], env=env, text=True, capture_output=True, **how
            )
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        call("import", base_archive(), BASE)
        settings = [f"--build-arg=BASE={BASE}", "--build-arg=CFLAGS=-O0", "--network=host"]
        call(
            "build",
            *settings,
            "--file=tools/image/Containerfile",
            f"--tag={IMAGE}",
            ".",
            cwd=SOURCE,
        )
        Path(name, "pause").mkdir()
        Path(name, "pause/Containerfile").write_text(f'FROM {IMAGE}\nENTRYPOINT ["sleep", "inf"]\n')
        call("build", f"--tag={PAUSE}", Path(name, "pause"))
        yield call


def volume(folder):
    folder.mkdir()
    folder.chmod(0o777)
    spec = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"]}
    spec["hostPath"] = {"path": str(folder)}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": folder.name},
        "spec": spec,
    }


@pytest.fixture(scope="module")
def cluster(podman):
    with tempfile.TemporaryDirectory() as name:  # short, since it holds sockets
        folder = Path(name)
        podman("save", "--multi-image-archive", f"--output={folder}/images.tar", IMAGE, PAUSE)
        cluster = Cluster(folder)
        try:
            cluster.start_control_plane()
            cluster.start_node(folder / "images.tar", PAUSE)
            cluster.create(*(volume(folder / f"volume-{number}") for number in range(8)))
            yield cluster
            cluster.stop_pods()
        finally:
            cluster.close()


def pod(name, labels, *arguments, **spec):
    security = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    security |= {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    container = {"name": "engine", "image": IMAGE, "args": arguments, "securityContext": security}
    container["readinessProbe"] = {
        "tcpSocket": {"port": 8200},
        "periodSeconds": 1,
        "failureThreshold": 60,
    }
    spec |= {"containers": [container], "terminationGracePeriodSeconds": 1}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels},
        "spec": spec,
    }


@pytest.fixture
def engine(cluster):
    """Starts a simulator in a pod with the label llm-d.ai/role=NAME, and returns its URL."""

    def start(name, *flags):
        listen = ["sim", "--listen=0.0.0.0:8200", "--model=m"]
        cluster.create(pod(name, {"llm-d.ai/role": name}, *listen, *flags))
        cluster.kubectl("wait", f"pod/{name}", "--for=condition=Ready", "--timeout=180s")
        return f"http://{cluster.get(f'pod/{name}')['status']['podIP']}:8200"

    return start


def fetch(cluster, job, folder):
    done = cluster.fakrun("fetch", job, "--out", folder)
    assert done.returncode == 0, done.output
    done = fakrun("verify", folder, "--json")
    assert json.loads(done.stdout)["problems"] == [], done.output
    return lambda name: json.loads((folder / name).read_text())


def faults(result):
    """The failed checks, but for the one that a busy machine fails."""
    failed = {check["id"] for check in result["checks"] if not check["ok"]}
    return {id for id in failed if not id.endswith(".client_kept_up")}


def exit_code_of(read):
    return {"FAILED": 1, "REHEARSAL": 0}[read("final-check.json")["status"]]


def test_the_image_has_every_plugin_and_no_root(podman):
    def names(listing):
        return [line.split()[0] for line in listing.splitlines() if line]

    ours = fakrun("plugins", env={"FAKRUN_PLUGIN_PATH": ""}).stdout
    assert names(podman("run", "--rm", IMAGE, "plugins")) == names(ours)
    assert podman("run", "--rm", "--entrypoint=id", IMAGE, "-u") == "65532\n"


def test_the_bundled_manifest_goes_from_submit_to_a_verified_archive(cluster, engine, tmp_path):
    settings = {"image": IMAGE, "base_url": engine("decode"), "model": "m", "decode_ports": 8200}
    settings |= {
        "cpu": 0.01,
        "concurrency": 2,
        "input_tokens": 40,
        "output_tokens": 8,
        "point_s": 3,
    }
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    manifest = MANIFESTS / "llmd-kubernetes.toml"
    done = cluster.fakrun("submit", manifest, "--profile=aggregated", *flags, "--wait")
    assert "to fetch its run" in done.stderr, done.output
    read = fetch(cluster, done.stdout.strip(), tmp_path / "run")
    assert (done.returncode, faults(read("sweep/result.json"))) == (exit_code_of(read), set())
    passed = {check["id"] for check in read("sweep/result.json")["checks"]}
    assert {"c2.pods_unchanged", "c2.no_other_traffic"} <= passed
    archive = tmp_path / "public.tar.zst"
    packed = fakrun("pack", tmp_path / "run", "--public", "--out", archive)
    assert archive.exists(), packed.output
    assert fakrun("verify", archive).returncode == done.returncode
    assert b"10.88.0." not in subprocess.check_output(["tar", "-xOf", archive])


def test_inputs_and_secrets_reach_the_pod(cluster, engine, manifest, tmp_path):
    """The prompts are more than an annotation holds, and the gateway's script is in a folder."""
    (tmp_path / "prompts.jsonl").write_text('{"prompt": "Say hello"}\r\n' * 20000)
    (tmp_path / "tools").mkdir()
    script = (
        f"#!/bin/sh\n[ \"$1\" = '$(OWN_KEY) $$' ] && [ ${{#OWN_KEY}} = {len(KEY)} ] && shift && "
    )
    (tmp_path / "tools/gateway").write_text(script + 'exec fakrun gateway "$@"\n')
    (tmp_path / "tools/gateway").chmod(0o755)
    cluster.kubectl("create", "secret", "generic", "keys", f"--from-literal=OWN_KEY={KEY}")
    keys = """secrets = ["keys"]\nfiles = ["tools"]\npull_policy = "Never"\nuser = 1234
        node_selector = { "kubernetes.io/hostname" = "node" }\nannotations = { a = "b" }
        tolerations = [{ key = "gpu", operator = "Exists" }]\npull_secrets = ["none"]\n"""
    gateway = ["tools/gateway", "${word}", "--listen=127.0.0.1:@PORT@", "--upstream=@UPSTREAM@"]
    text = '[vars]\nword = ""\n' + TABLE + keys
    text += entry("arm", "raw", url=engine("keyed"), api_key_env="OWN_KEY")
    text += entry("arm", "a", fronts="raw", command=gateway)
    text += entry("rung", "sweep", arm="a", concurrency=2, requests=4, prompts="prompts.jsonl")
    flags = ["--out=inputs", "--set=word=$(OWN_KEY) $$", "--wait"]
    done = cluster.fakrun("submit", manifest(text), *flags)
    read = fetch(cluster, "fakrun-inputs", tmp_path / "run")
    assert read("sweep/evidence/c2/point.json")["sent"] == 4, done.output
    assert faults(read("sweep/result.json")) == set()


def test_a_claim_of_ones_own_holds_large_inputs_and_the_run(cluster, engine, manifest, tmp_path):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "own"}}
    cluster.create(volume(cluster.folder / "own"), claim | {"spec": spec | {"volumeName": "own"}})
    (tmp_path / "data").mkdir()
    for folder in (cluster.folder / "own", tmp_path / "data"):
        (folder / "big.jsonl").write_text('{"prompt": "Say hello"}\n' * 50000)
    text = TABLE.replace('storage = "1Gi"', 'claim = "own"\nmounts = { data = "own" }')
    text += entry("arm", "a", url=engine("large"))
    text += entry("rung", "sweep", arm="a", concurrency=2, requests=4, prompts="data/big.jsonl")
    done = cluster.fakrun("submit", manifest(text), "--out=own", "--wait")
    cluster.kubectl("delete", "job/fakrun-own")  # the run outlives it
    read = fetch(cluster, "fakrun-own", tmp_path / "run")
    assert read("sweep/evidence/c2/point.json")["sent"] == 4, done.output
    assert list(cluster.folder.glob("own/fakrun-own-*/run.json"))


def on_claim(cluster, job, pattern):
    return list(cluster.folder.glob(f"volume-*/{job}-*/{pattern}"))


def test_a_deleted_pod_is_replaced_and_resumes(cluster, engine, manifest, tmp_path):
    text = TABLE + entry("arm", "a", url=engine("steady"), model="m")
    text += entry("rung", "first", plugin="contract")
    text += entry("rung", "sweep", concurrency=2, duration_s=10, **SMALL)
    assert cluster.fakrun("submit", manifest(text), "--out=twice").returncode == 0
    assert eventually(lambda: on_claim(cluster, "fakrun-twice", "sweep/evidence/setup.json"), 180)
    cluster.kubectl("delete", "pods", "--selector=job-name=fakrun-twice")
    assert eventually(lambda: has_ended(cluster.get("job/fakrun-twice")), 180)
    read = fetch(cluster, "fakrun-twice", tmp_path / "run")
    assert read("run.json")["attempts"] == 2
    assert [aside["rung"] for aside in read("run.json")["superseded"]] == ["sweep"]
    assert faults(read("sweep/result.json")) == set()


def has_ended(job):
    return any(c["type"] in ("Complete", "Failed") for c in job["status"].get("conditions", []))


def test_a_restart_fails_the_point_once_and_the_job_can_be_resumed(
    cluster, engine, manifest, tmp_path
):
    """The pod that restarts takes no request, so only the list of pods shows it."""
    url = engine("serving")
    engine("restarting")
    pages = ["http://pods{llm-d.ai/role in (serving,restarting)}:8200/metrics"]
    text = "[vars]\nseconds = 20\n" + TABLE + entry("arm", "a", url=url, metrics_urls=pages)
    path = manifest(text + entry("rung", "sweep", concurrency=2, duration_s="${seconds}", **SMALL))
    assert cluster.fakrun("submit", path, "--out=again").returncode == 0
    assert eventually(lambda: on_claim(cluster, "fakrun-again", "sweep/evidence/c2/*"), 180)
    cluster.kubectl(
        "exec", "pod/restarting", "--", "sh", "-c", "(sleep 1; kill 1) >/dev/null 2>&1 &"
    )
    assert eventually(lambda: has_ended(cluster.get("job/fakrun-again")), 180)
    read = fetch(cluster, "fakrun-again", tmp_path / "failed")
    assert "c2.pods_unchanged" in faults(read("sweep/result.json"))
    assert read("run.json")["attempts"] == 1
    cluster.kubectl("wait", "pod/restarting", "--for=condition=Ready", "--timeout=180s")
    done = cluster.fakrun("submit", path, "--out=again", "--set=seconds=3", "--resume", "--wait")
    read = fetch(cluster, "fakrun-again", tmp_path / "resumed")
    assert (read("run.json")["attempts"], faults(read("sweep/result.json"))) == (2, set())
    assert done.returncode == exit_code_of(read)


def test_a_job_that_the_server_refuses_leaves_nothing(cluster, manifest):
    text = TABLE + 'tolerations = [{ kee = "gpu" }]\n' + entry("rung", "contract")
    done = cluster.fakrun("submit", manifest(text), "--out=refused")
    assert (done.returncode, "kee" in done.stderr) == (1, True), done.output
    assert "fakrun-refused" not in cluster.kubectl("get", "jobs,configmaps,pvc")


def test_more_pods_than_a_page_are_found_with_the_jobs_one_right(
    cluster, engine, manifest, tmp_path
):
    """No node runs these pods. Their status gives each the address of one simulator."""
    url = engine("shared")
    status = {"phase": "Running", "podIP": cluster.get("pod/shared")["status"]["podIP"]}
    status["conditions"] = [{"type": "Ready", "status": "True"}]
    pods = [pod(f"many-{n}", {"many": "yes"}, schedulerName="none") for n in range(110)]
    cluster.create(*pods)
    pods = [each | {"status": status} for each in pods]
    cluster.kubectl("replace", "--subresource=status", "--filename=-", objects=pods)
    pages = ["decode=http://pods{many=yes}:8200/metrics"]
    text = TABLE + entry("arm", "a", url=url, metrics_urls=pages)
    path = manifest(text + entry("rung", "sweep", concurrency=1, requests=2, **SMALL))
    done = cluster.fakrun("submit", path, "--out=many", "--wait")
    point = fetch(cluster, "fakrun-many", tmp_path / "run")("sweep/evidence/c1/point.json")
    assert len(point["pods"]["after"]["marks"]) == len(point["counters_after"]) == 110, done.output
    account = f"--as=system:serviceaccount:{NAMESPACE}:fakrun-many"
    rights = [
        line.split() for line in cluster.kubectl("auth", "can-i", "--list", account).splitlines()
    ]
    assert [row for row in rights[1:] if not row[0].startswith(("[", "self"))] == [
        ["pods", "[]", "[]", "[list]"]
    ]
