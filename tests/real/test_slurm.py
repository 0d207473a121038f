"""A real Slurm of four nodes, all on this machine."""

import contextlib
import getpass
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import CACHE, FAKRUN, HEAD, MANIFESTS, Run, entry, eventually, fakrun, free_hundred

NODES = [f"n{i}" for i in range(4)]
JOB = '[slurm]\naccount = "a"\npartition = "test"\nnodes = 2\ntime = "5"\n'
CONFIG = """\
ClusterName=fakrun
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd-%n.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
PartitionName=test Nodes=n[0-3] State=UP
"""


@pytest.fixture(scope="module")
def slurm():
    """The whole environment that a client of this cluster needs."""
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        port, host = 100 * free_hundred(), socket.gethostname().split(".")[0]
        text = CONFIG.format(host=host, port=port, user=getpass.getuser(), home=home)
        for number, node in enumerate(NODES, port + 1):
            text += f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={number} CPUs=1\n"
        (home / "slurm.conf").write_text(text)
        (home / "munge.key").write_bytes(os.urandom(64))
        (home / "munge.key").chmod(0o600)
        env = {"SLURM_CONF": str(home / "slurm.conf")}

        def start(program, *flags):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            daemon = subprocess.Popen([f"/usr/sbin/{program}", *flags], env=env, **quiet)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
        start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        assert eventually((home / "munge.socket").exists)
        start("slurmctld", "-D")
        for node in NODES:
            start("slurmd", "-D", "-N", node)
        assert eventually(lambda: ask(env, "sinfo", "-h", "-t", "idle", "-o", "%D") == "4", 60)
        yield env
        ask(env, "scancel", "--partition=test")
        eventually(lambda: not ask(env, "squeue", "-h"))


def ask(env, *command):
    return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()


def submit(env, *arguments):
    return subprocess.run(
        [FAKRUN, "submit", *arguments], env=env, capture_output=True, text=True, timeout=2700
    )


def rehearsal(folder, *flags, profile="rehearsal"):
    settings = {"account": "team", "partition": "test", "ports": free_hundred()}
    sets = [f"--set={name}={value}" for name, value in settings.items()]
    return [
        MANIFESTS / "glm52-llmd-h200.toml",
        f"--profile={profile}",
        *sets,
        "--out",
        folder,
        *flags,
    ]


def finished(folder):
    run = Run.__new__(Run)
    run.folder, run.output = folder, Path(f"{folder}.log").read_text()
    return run


def processes_of(env):
    """{pid: command line} of what this cluster started for its jobs."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            variables = (folder / "environ").read_bytes()
            if env["SLURM_CONF"].encode() in variables and b"SLURM_JOB_ID=" in variables:
                found[int(folder.name)] = (folder / "cmdline").read_text()
    return found


def test_the_rehearsal_runs_and_verifies(slurm, tmp_path):
    done = submit(slurm, *rehearsal(tmp_path / "run", "--wait"))
    assert done.returncode == 0, done.stderr
    run = finished(tmp_path / "run")
    assert (run.status, set(run.statuses.values())) == ("REHEARSAL", {"PASS"})
    assert (run.verify().returncode, processes_of(slurm)) == (0, {})
    assert run.lines("sweep-mtp/evidence/setup.json")[0]["gpus"] == 32
    assert run.metric("sweep-mtp", "interactivity_ratio", concurrency="1")["value"] > 1
    assert run.result("llmd-witness")["evidence"] == "simulated"
    assert len(run.table("sweep-stp", "Ranks")) == 4 * 32
    assert run.metric("frontier", "on_frontier") is not None
    job = ask(slurm, "scontrol", "show", "job", done.stdout.strip()).split()
    assert {"Account=team", "Partition=test", "NumNodes=4"} <= set(job)


def test_a_port_for_each_rank_earns_more_cache_hits_than_one_for_each_node(slurm, tmp_path):
    def hit_rate(name, *flags):
        flags += ("--only=sweep-stp", "--set=concurrency=16", "--allow-pending", "--wait")
        done = submit(slurm, *rehearsal(tmp_path / name, *flags))
        assert done.returncode == 0, done.stderr
        return finished(tmp_path / name).metric("sweep-stp", "cache_hit_rate")["value"]

    per_rank, hybrid = hit_rate("per-rank"), hit_rate("hybrid", "--profile=hybrid")
    print(f"cache hit rates: {per_rank:.2f} and {hybrid:.2f}")
    assert per_rank > hybrid + 0.15


def on_the_cpu(slurm, folder, *flags):
    done = submit(
        slurm, *rehearsal(folder, f"--set=cache={CACHE}", "--wait", *flags, profile="cpu")
    )
    assert processes_of(slurm) == {}
    return done, finished(folder)


def test_real_engines_hand_their_kv_from_prefill_to_decode(slurm, tmp_path):
    done, run = on_the_cpu(slurm, tmp_path / "run")
    assert (done.returncode, run.status, run.verify().returncode) == (0, "COMPLETE", 0), run
    assert run.metric("llmd-witness", "kv_transferred_share", sweep="sweep-mtp")["value"] > 0.9
    assert run.result("llmd-witness")["evidence"] == "live"
    assert "vllm-router stands in for" in run.notes("sweep-stp")
    assert run.metric("sweep-stp", "output_throughput_per_gpu") is None


def test_the_same_engines_as_plain_replicas_fail_the_witness(slurm, tmp_path):
    done, run = on_the_cpu(slurm, tmp_path / "run", "--set=runtime=cpu-replicas")
    assert (done.returncode, run.statuses["sweep-stp"]) == (1, "PASS"), run
    assert run.failed_checks("transfer") == {"sweep-stp/c2/kv_from_prefill"}


def in_second_point(slurm, folder):
    flags = ["--only=sweep-stp", "--set=concurrency=1,2", "--set=point_s=4"]
    job = submit(slurm, *rehearsal(folder, *flags)).stdout.strip()
    assert eventually((folder / "sweep-stp/evidence/c2").exists, 90), Path(
        f"{folder}.log"
    ).read_text()
    return job


def ends_cleanly(slurm):
    return eventually(lambda: not ask(slurm, "squeue", "-h"), 60) and eventually(
        lambda: not processes_of(slurm)
    )


def test_a_rank_that_dies_is_named_and_leaves_nothing(slurm, tmp_path):
    in_second_point(slurm, tmp_path / "run")
    (victim,) = (
        p
        for p, words in processes_of(slurm).items()
        if "llmd\0serve" in words and "--rank\x001\0" in words
    )
    os.kill(victim, signal.SIGKILL)
    assert ends_cleanly(slurm), processes_of(slurm)
    result = finished(tmp_path / "run").result("sweep-stp")
    assert result["status"] == "ERROR"
    assert "rank 1 on n1 died of SIGKILL; its log is private/stp-n1.log" in result["reason"]


def test_a_cancelled_job_leaves_nothing_and_resumes(slurm, tmp_path):
    folder = tmp_path / "run"
    ask(slurm, "scancel", in_second_point(slurm, folder))
    assert ends_cleanly(slurm), processes_of(slurm)
    flags = ["--out", folder, "--resume", "--only=sweep-stp", "--allow-pending", "--wait"]
    done = submit(slurm, MANIFESTS / "glm52-llmd-h200.toml", *flags)
    assert done.returncode == 0, done.stderr
    run = finished(folder)
    assert (run.statuses["sweep-stp"], "kept 1 finished unit" in run.output) == ("PASS", True)
    assert fakrun("verify", folder).returncode != 1


# Docker's client, where a container is a file that takes longer to remove than a local service is
# given to stop, and longer on one node than on the other.
SLOW_DOCKER = """\
#!/bin/sh
container="$(dirname "$0")/container-$SLURMD_NODENAME"
case "$*" in
*--help) ;;
rm*) sleep $((1 + 4 * ${SLURMD_NODENAME#n})); rm "$container" ;;
*) for word; do case $word in --cidfile=*) printf c1 >"${word#*=}" ;; esac; done
   echo $$ >"$container"; exec sleep 99 ;;
esac
"""


@pytest.mark.parametrize("cause", ["the run stops", "scancel", "a rank fails"])
def test_every_rank_removes_its_containers(slurm, tmp_path, cause):
    (tmp_path / "docker").write_text(SLOW_DOCKER)
    (tmp_path / "docker").chmod(0o755)
    ports = free_hundred()
    command = ["fakrun", "llmd", "serve", str(MANIFESTS / "recipes/glm52-h200-stp.yaml")]
    command += ["--rank=@RANK@", "--hosts=${s.hosts}", "--model=m", "--runtime=docker"]
    command += ["--image=i:1", f"--base-port={ports}00"]
    text = JOB + entry(
        "service", "s", nodes=2, command=command, ready=f"http://127.0.0.1:{ports}41"
    )
    (tmp_path / "m.toml").write_text(HEAD + text + entry("rung", "sessionbench", needs="s"))
    env = slurm | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    job = submit(env, tmp_path / "m.toml", "--out", tmp_path / "run").stdout.strip()
    containers = [tmp_path / f"container-{node}" for node in NODES[:2]]
    assert eventually(lambda: all(c.exists() and c.read_text() for c in containers), 60)
    if cause == "a rank fails":
        os.kill(int(containers[0].read_text()), signal.SIGKILL)
    else:
        ask(slurm, "scancel", *["--batch", "--signal=TERM"] * (cause == "the run stops"), job)
    assert ends_cleanly(slurm), processes_of(slurm)
    assert [container.name for container in containers if container.exists()] == []
    reason = finished(tmp_path / "run").result("sessionbench")["reason"]
    assert ("rank 0 on n0" if cause == "a rank fails" else "interrupted") in reason


def test_waiting_for_a_job_that_is_cancelled_in_the_queue_is_pending(slurm, tmp_path):
    text = JOB + 'sbatch_args = ["--hold"]\n' + entry("rung", "sessionbench")
    (tmp_path / "m.toml").write_text(HEAD + text)
    command = [FAKRUN, "submit", tmp_path / "m.toml", "--out", tmp_path / "run", "--wait"]
    with subprocess.Popen(command, env=slurm) as waiting:
        ask(
            slurm, "scancel", eventually(lambda: ask(slurm, "squeue", "-h", "-t", "PD", "-o", "%i"))
        )
        assert waiting.wait(60) == 3


def test_odd_values_and_secrets_reach_every_rank_intact(slurm, tmp_path):
    odd, secret = """a b 'c' "d" $HOME ${x} `e` \\ é,%j""", "s3cret $ 'value' here"
    script = (
        "import json, os, sys, time; seen = [sys.argv[2:], os.environ['S'], os.getenv('STRAY')]"
    )
    script += "; json.dump(seen, open(sys.argv[1], 'w')); time.sleep(99)"
    command = [sys.executable, "-c", script, f"{tmp_path}/seen-@RANK@", "${odd}", "${all.hosts}"]
    text = '[vars]\nodd = { env = "ODD" }\nkey = { env = "KEY", secret = true }\n'
    text += JOB
    text += entry("service", "all", nodes=2, command=command) + 'env = { S = "${key}" }\n'
    (tmp_path / "m.toml").write_text(
        HEAD + text + entry("rung", "sessionbench", needs="all", turns=2000)
    )
    env = slurm | {"ODD": odd, "KEY": secret, "STRAY": "inherited"}
    done = submit(env, tmp_path / "m.toml", "--out", tmp_path / "a %j run", "--wait")
    assert done.returncode == 0, done.stderr
    for rank in "01":
        seen = json.loads((tmp_path / f"seen-{rank}").read_text())
        assert seen == [[odd, "127.0.0.1,127.0.0.1"], secret, None]
    assert not any("s3cret" in p.read_text() for p in tmp_path.glob("a %j run.*"))
