"""What `fakrun submit` checks and sends, with a stand-in for sbatch."""

import os

import pytest
from harness import MANIFESTS, entry, fakrun, trial

GLM = MANIFESTS / "glm52-llmd-h200.toml"
SITE = {"SLURM_ACCOUNT": "team", "SLURM_PARTITION": "h200", "MODEL_PATH": "/models/glm"}
SITE["CONTAINER_IMAGE"] = "vllm/vllm-openai:v0.35.0"
JOB = '[slurm]\naccount = "a"\npartition = "p"\ntime = "10"\n'


@pytest.fixture
def submit(tmp_path):
    (tmp_path / "sbatch").write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >{tmp_path}/asked; echo 77\n')
    (tmp_path / "sbatch").chmod(0o755)

    def call(*arguments, **variables):
        env = SITE | {"PATH": f"{tmp_path}:{os.environ['PATH']}"} | variables
        done = fakrun("submit", *arguments, env=env, cwd=tmp_path)
        asked = tmp_path / "asked"
        done.asked = asked.read_text().splitlines() if asked.exists() else None
        return done

    return call


def test_the_account_and_partition_reach_sbatch_and_the_job(submit, tmp_path):
    done = submit(GLM, "--out=run", "--deadline=11h", HF_TOKEN="hf_very_secret")
    assert (done.returncode, done.stdout) == (0, "77\n"), done.output
    expected = {"--account=team", "--partition=h200", "--nodes=4", "--gres=gpu:8", "--export=NONE"}
    assert expected | {"--time=12:00:00", "--signal=B:TERM@120"} <= set(done.asked)
    script = (tmp_path / "run.sbatch").read_text()
    assert all(
        word in script for word in ("account=team", "weights=/models/glm", "--deadline=39600")
    )
    assert "hf_very_secret" not in script
    assert (tmp_path / "run.secrets").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", ["--mem=0"]),
        ("exclusive = false", []),
        ('sbatch_args = ["--mem=9G"]', ["--mem=9G"]),
        ('sbatch_args = ["--mem-per-gpu", "9G"]', ["--mem-per-gpu"]),
        ('sbatch_args = ["--mem-bind=local"]', ["--mem=0", "--mem-bind=local"]),
    ],
)
def test_an_exclusive_job_asks_for_all_memory_unless_told(submit, manifest, keys, expected):
    asked = submit(manifest(JOB + keys + trial("a"))).asked
    assert [word for word in asked if word.startswith("--mem")] == expected


def test_a_wait_succeeds_only_if_the_job_wrote_the_run(submit, manifest, tmp_path):
    def wait(job, *flags):
        (tmp_path / "sbatch").write_text(f"#!/bin/sh\nfor script; do :; done; {job}\n")
        done = submit(manifest(JOB + trial("a")), "--out=run", "--wait", *flags)
        return done.returncode, "without writing a run" in done.output

    for flags in ([], ["--resume"]):
        assert wait("true", *flags) == (3, True)
        assert wait("exit 1", *flags) == (1, False)
        assert wait('sh "$script"', *flags) == (0, False)


def test_a_dry_run_writes_and_queues_nothing(submit, tmp_path):
    done = submit(GLM, "--dry-run")
    assert (done.returncode, done.asked, "--account=team" in done.stdout) == (0, None, True)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        ([], {"SLURM_ACCOUNT": ""}, "SLURM_ACCOUNT"),
        (["--set=partition="], {}, 'needs "partition"'),
        ([], {"CONTAINER_IMAGE": ""}, "CONTAINER_IMAGE"),
        ([], {"CONTAINER_IMAGE": "vllm/vllm-openai:nightly"}, "floating-image"),
        (["--set=mtp_recipe=absent.yaml"], {}, "absent.yaml"),
        (["--set=time=08:00:00"], {}, "at least 9.50 hours"),
        (["--set=time=09:31:00"], {}, "at least 9.50 hours"),
        (["--set=time=08:00:00", "--resume", "--out=fresh"], {}, "at least 9.50 hours"),
        (["--set=image="], {}, "give --image"),
        (["--set=image=vllm:cu130-nightly"], {}, "floating-image"),
        (["--set=runtime=pyxis", "--set=image=/absent.sqsh"], {}, "import it first"),
        (["--set=runtime=dokcer"], {}, "bare, docker"),
        (["--set=weights=models/glm"], {}, "absolute path"),
        (["--set=mtp_recipe=recipes/glm52-h200-stp.yaml"], {}, "swapped"),
        (["--set=time=8h"], {}, "as Slurm does"),
    ],
)
def test_a_mistake_never_reaches_sbatch(submit, flags, variables, message):
    done = submit(GLM, *flags, **variables)
    assert (done.returncode, done.asked, message in done.output) == (2, None, True), done.output


@pytest.mark.parametrize("flag", ["--only=sweep-stp", "--deadline=7h"])
def test_a_part_of_a_long_plan_fits(submit, flag):
    assert submit(GLM, "--set=time=08:00:00", flag).returncode == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JOB + 'container = "./absent.sqsh"\n', "import it first"),
        (JOB + entry("service", "s", nodes=2, command=["x"]), "more nodes"),
        (JOB + entry("service", "s", nodes=1, command=["${s.host.1}"]), "count from 0 to 0"),
        (JOB + entry("service", "s", command=["${s.hosts}"]), "names no host"),
        (JOB + 'sbatch_args = ["--time=1"]\n', "give the limit"),
        ("", 'needs "account"'),
    ],
)
def test_a_bad_cluster_setting_is_named(submit, manifest, text, message):
    done = submit(manifest(text + trial("a")))
    assert (done.returncode, message in done.output) == (2, True), done.output


def test_outside_a_job_a_service_with_nodes_is_pending(battery):
    done = battery(entry("service", "s", nodes=2, command=["true"]) + trial("a", needs="s"))
    assert (done.code, "fakrun submit" in done.result("a")["reason"]) == (3, True)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["load_balancing=hybrid"], "engine listens, which is port 18200 to 18200"),
        (["role_nodes=4", "nodes=8"], "clients' port is 18240 on node 4"),
        (["max_context=1000000"], "context is 540672 tokens"),
    ],
)
def test_a_mismatch_that_would_show_after_the_load_is_refused(submit, settings, said):
    done = submit(GLM, "--dry-run", *(f"--set={setting}" for setting in settings))
    assert (done.returncode, said in done.stderr) == (2, True), done.output
