"""`fakrun llmd serve`, the simulator's roles, and the two rungs, without Slurm."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    FAKRUN,
    MANIFESTS,
    entry,
    environment,
    eventually,
    fakrun,
    free_hundred,
    isolated,
    trial,
)
from mocks import engine, fetch

RECIPE = MANIFESTS / "recipes/glm52-h200-mtp.yaml"
LOAD = {"concurrency": 2, "requests": 4, "warmup": 0, "input_tokens": 64, "output_tokens": 8}


@pytest.fixture
def deployment(sim):
    """An arm behind the simulator's router and sidecar."""

    def start(id, *decode_flags, prefill_role="prefill"):
        def address(*flags):
            return sim("--ttft-ms=1", *flags).split("/")[2]

        prefill = address(*[f"--role={prefill_role}"] * bool(prefill_role))
        decode = address("--role=decode", *decode_flags)
        sidecar = address("--role=sidecar", "--decode", decode)
        front = address("--role=router", "--prefill", prefill, "--decode", sidecar)
        pages = [f"prefill=http://{prefill}/metrics", f"decode=http://{decode}/metrics"]
        text = entry("arm", id, url=f"http://{front}", model="m", metrics_urls=pages)
        return text + entry("rung", f"sweep-{id}", plugin="sweep", arm=id, **LOAD)

    return start


def witness(**sweeps):
    return entry("rung", "llmd-witness", **{kind: f"sweep-{id}" for kind, id in sweeps.items()})


def test_the_witness_sees_the_transfer_and_who_speculated(battery, deployment):
    done = battery(
        deployment("a") + deployment("b", "--acceptance-length=2") + witness(stp="a", mtp="b")
    )
    assert (done.code, done.result("llmd-witness")["evidence"]) == (0, "simulated"), done
    assert done.metric("llmd-witness", "kv_transferred_share")["value"] == 1
    assert done.verify().returncode == 0


def test_swapped_arms_fail_the_witness(battery, deployment):
    done = battery(
        deployment("a") + deployment("b", "--acceptance-length=2") + witness(stp="b", mtp="a")
    )
    assert done.failed_checks("llmd-witness") == {
        "sweep-b/c2/did_not_speculate",
        "sweep-a/c2/speculated",
    }


def test_a_decode_that_computes_its_own_prompts_fails_the_witness(battery, deployment):
    done = battery(deployment("a", prefill_role="") + witness(stp="a"))
    assert done.statuses["sweep-a"] == "PASS"
    assert done.failed_checks("llmd-witness") == {"sweep-a/c2/kv_from_prefill"}


def test_the_sidecar_asks_prefill_for_one_token_and_passes_its_error_on(sim, serve):
    prefill = serve(lambda exchange: exchange.reply({"error": "full"}, 503))
    sidecar = sim("--role=sidecar", "--decode", sim().split("/")[2])
    body = {"messages": [{"role": "user", "content": "hi"}], "stream": True, "stream_options": {}}
    headers = {"x-prefiller-host-port": prefill.url.removeprefix("http://")}
    assert fetch(f"http://{sidecar.split('/')[2]}/v1/chat/completions", body, headers).status == 503
    (asked,) = prefill.chats()
    assert (asked["max_tokens"], asked["stream"], "stream_options" in asked) == (1, False, False)
    assert asked["kv_transfer_params"]["do_remote_decode"] is True


def test_prefill_tells_decode_of_its_cache_under_vllms_name(sim):
    prefill, decode = (sim(f"--role={role}").split("/")[2] for role in ("prefill", "decode"))
    body = {"messages": [{"role": "user", "content": "one two three " * 9}], "model": "m"}

    def ask(address, parameters):
        url = f"http://{address}/v1/chat/completions"
        return json.loads(fetch(url, body | {"kv_transfer_params": parameters}).data)

    _, offer = (ask(prefill, {"do_remote_decode": True})["kv_transfer_params"] for _ in range(2))
    cached = ask(decode, offer)["usage"]["prompt_tokens_details"]["cached_tokens"]
    assert offer["remote_prefill_cached_tokens"] == cached > 0


def test_a_sweep_has_no_way_around_the_chat_template(battery, serve):
    server = serve(engine())
    arm = entry("arm", "mtp", url=server.url, model="m")
    assert battery(arm + entry("rung", "sweep", arm="mtp", **LOAD)).code == 0
    assert {path for path, _, raw in server.requests if raw} == {"/v1/chat/completions"}
    assert battery(arm + entry("rung", "sweep", arm="mtp", endpoint="/v1/completions")).code == 2


def test_a_recipe_without_the_chat_template_is_never_deployed(battery, tmp_path):
    text = RECIPE.read_text().replace("--language-model-only", "--skip-tokenizer-init")
    (tmp_path / "r.yaml").write_text(text)
    service = entry("service", "s", needs="llmd", command=["touch", "started"])
    done = battery(entry("rung", "llmd", recipe="r.yaml") + service + trial("sweep", needs="s"))
    assert done.statuses == {"llmd": "FAIL", "sweep": "BLOCKED"}
    assert ("chat-template" in done.output, (tmp_path / "started").exists()) == (True, False)


def test_an_arm_with_another_gpu_count_is_refused(battery):
    arm = entry("arm", "a", url="http://127.0.0.1:1", gpus=2)
    done = battery(arm + entry("rung", "llmd", recipe=str(RECIPE), arm="a"))
    assert (done.code, "the plan has 16" in done.output) == (2, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["other.yaml"], "does not deploy"),
        ([str(RECIPE), "--decode-nodes=3"], "make them agree"),
        ([str(RECIPE), "--load-balancing=hybrid"], "load_balancing"),
        ([str(RECIPE), "--runtime=docker", "--image=i", "--router-dir=here"], "absolute path"),
    ],
)
def test_a_service_must_deploy_what_was_linted(run, manifest, words, message):
    service = entry("service", "s", needs="llmd", command=["fakrun", "llmd", "serve", *words])
    done = run(
        manifest(entry("rung", "llmd", recipe=str(RECIPE)) + service + trial("a", needs="s"))
    )
    assert (done.code, message in done.output) == (2, True), done


def test_a_recipe_with_a_secret_is_never_stored(battery, tmp_path):
    text = RECIPE.read_text().replace("TRITON_LIBCUDA_PATH: /usr/lib64", "HF_TOKEN: hf_hidden")
    (tmp_path / "r.yaml").write_text(text)
    done = battery(entry("rung", "llmd", recipe="r.yaml"))
    assert (done.code, "HF_TOKEN" in done.output, "hf_hidden" in done.output) == (2, True, False)


def serve_flags(rank, *flags):
    hosts = "--hosts=127.0.0.1,127.0.0.1"
    return ["llmd", "serve", RECIPE, f"--rank={rank}", hosts, "--model=m", *flags]


@pytest.mark.parametrize(
    ("runtime", "program", "words"),
    [
        ("bare", "vllm", ["serve", "/my 'weights' $x"]),
        (
            "docker",
            "docker",
            [
                "--gpus=all",
                "--volume=/my 'weights' $x:/my 'weights' $x",
                "--env=NCCL_SOCKET_IFNAME=lo",
                "img:1",
            ],
        ),
        ("pyxis", "srun", ["--container-image=img:1", "VLLM_NIXL_SIDE_CHANNEL_HOST=127.0.0.1"]),
    ],
)
def test_a_process_that_dies_ends_its_node(tmp_path, runtime, program, words):
    (tmp_path / program).write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >{tmp_path}/argv; exit 7\n')
    (tmp_path / program).chmod(0o755)
    flags = [f"--runtime={runtime}", "--image=img:1", "--weights=/my 'weights' $x"]
    flags += [f"--base-port={free_hundred()}00"]
    done = fakrun(*serve_flags(0, *flags), env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert (done.returncode, "rank 0: vllm ended with status 7" in done.stderr) == (1, True)
    assert set(words) <= set((tmp_path / "argv").read_text().splitlines())


def test_an_absent_router_is_found_before_the_model_loads():
    done = fakrun(*serve_flags(1, "--router-dir=/absent", f"--base-port={free_hundred()}00"))
    assert (done.returncode, "pd-sidecar is not installed" in done.stderr) == (1, True)
    assert "starting vllm" not in done.stderr


def stand_in(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.mark.parametrize("fault", ["processor", "permission"])
def test_a_router_that_cannot_run_here_is_found_too(tmp_path, fault):
    program = bytearray(Path("/bin/true").read_bytes())
    if fault == "processor":
        program[18] = 183 if program[18] == 62 else 62  # e_machine: arm64, or x86-64
    (tmp_path / "pd-sidecar").write_bytes(program)
    done = fakrun(*serve_flags(1, f"--router-dir={tmp_path}", f"--base-port={free_hundred()}00"))
    message = "pd-sidecar is built for" if fault == "processor" else "can't be executed"
    assert (message in done.stderr, "starting vllm" in done.stderr) == (True, False), done.stderr


def test_a_container_that_does_not_see_the_routers_files_is_found(tmp_path):
    without_the_file = f"rm -f {tmp_path}/*/epp.yaml"
    without_the_file += '; until [ "$1" = i:1 ]; do shift; done; exec sh -c "$3" sh "$5" true'
    env = stand_in(tmp_path, "docker", without_the_file)
    flags = ["--runtime=docker", "--image=i:1", f"--base-port={free_hundred()}00"]
    done = fakrun(*serve_flags(1, *flags), env=env | {"FAKRUN_PRIVATE_FOLDER": str(tmp_path)})
    assert f"does not see the router's files in {tmp_path}/" in done.stderr
    assert "starting vllm" not in done.stderr


def test_pyxis_reuses_one_container_and_it_is_removed(tmp_path):
    stand_in(tmp_path, "enroot", f'echo "$3" >>{tmp_path}/removed')
    env = stand_in(tmp_path, "srun", f'printf "%s\\n" "$@" >>{tmp_path}/argv')
    flags = ["--runtime=pyxis", "--image=i:1", f"--base-port={free_hundred()}00"]
    fakrun(*serve_flags(1, *flags), env=env | {"SLURM_JOB_ID": "77"})
    names = re.findall(r"--container-name=(.*)", (tmp_path / "argv").read_text())
    assert (len(names), len(set(names)), "-77-" in names[0]) == (4, 1, True)
    assert (tmp_path / "removed").read_text().split() == [
        f"pyxis_{names[0]}",
        f"pyxis_77_{names[0]}",
    ]


def test_a_nodes_own_name_may_map_to_loopback(tmp_path):
    (tmp_path / "hosts").write_text("127.0.1.1 first\n192.0.2.2 second\n")
    env = stand_in(tmp_path, "vllm", f"echo $VLLM_NIXL_SIDE_CHANNEL_HOST >{tmp_path}/address")
    setup = f"mount --bind {tmp_path}/hosts /etc/hosts && ip link set lo up"
    setup += " && ip address add 192.0.2.1/32 dev lo"
    setup += ' && ip route add 192.0.2.2 dev lo src 192.0.2.1 && exec "$@"'
    flags = ["llmd", "serve", RECIPE, "--rank=0", "--hosts=first,second", "--model=m"]
    command = [*isolated("--net", "--mount"), "sh", "-c", setup, "sh", FAKRUN, *flags]
    env["PATH"] += ":/usr/sbin"
    done = subprocess.run(command, env=environment(env), capture_output=True, text=True)
    assert "vllm ended" in done.stderr
    assert (tmp_path / "address").read_text() == "192.0.2.1\n"


def test_a_simulator_with_ranks_balances_among_them(program):
    def served(url):
        page = fetch(url + "/metrics").data.decode()
        return re.findall(r'^vllm:request_success_total{engine="(\d)".* (\d)\.0$', page, re.M)

    body = {"messages": [{"role": "user", "content": "hi"}], "max_tokens": 1}
    url = program("sim", "--model=m", "--ranks=2").removesuffix("/v1")
    assert [fetch(url + "/v1/chat/completions", body).status for _ in range(4)] == [200] * 4
    assert served(url) == [("0", "2"), ("1", "2")]
    done = fakrun("sim", "--model=m", "--listen=0", "--ranks=2", "--port-per-rank")
    assert (done.returncode, "ports in a row" in done.stderr) == (2, True)


def with_fake_docker(folder, on_removal):
    """The flags of a node whose `docker`, in that folder, runs this when told to remove."""
    (folder / "docker").write_text(
        f'#!/bin/sh\n[ "$1" = rm ] && cd {folder} && {on_removal}\n'
        'for word; do case $word in --cidfile=*) printf c1 >"${word#*=}";; esac; done\n'
    )
    (folder / "docker").chmod(0o755)
    return serve_flags(0, "--runtime=docker", "--image=i:1", f"--base-port={free_hundred()}00")


def test_a_container_is_removed_when_its_node_ends(tmp_path):
    flags = with_fake_docker(tmp_path, 'echo "$@" >removed')
    fakrun(*flags, env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)})
    assert (tmp_path / "removed").read_text() == "rm --force c1\n"
    assert not list(tmp_path.glob("fakrun-llmd-*"))


def test_a_second_signal_does_not_cut_the_removal_short(tmp_path):
    flags = with_fake_docker(tmp_path, "touch begun && sleep 0.5 && touch removed")
    env = environment({"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    with subprocess.Popen([FAKRUN, *flags], env=env, start_new_session=True) as node:
        assert eventually((tmp_path / "begun").exists)
        os.killpg(node.pid, signal.SIGTERM)
    assert (tmp_path / "removed").exists()


def test_the_router_is_ready_only_when_every_node_is():
    base = free_hundred()

    def start(rank):
        flags = serve_flags(rank, "--runtime=sim", f"--base-port={base}00")
        return subprocess.Popen([FAKRUN, *flags], env=environment())

    def answers(port, route):
        try:
            return json.loads(fetch(f"http://127.0.0.1:{base}{port}{route}").data)
        except OSError:
            return None

    nodes = [start(1)]
    try:
        assert eventually(lambda: answers(40, "/v1/models"))
        assert not eventually(lambda: answers(41, "/"), 0.3)
        nodes.append(start(0))
        assert eventually(lambda: answers(41, "/"))
    finally:
        for node in nodes:
            node.terminate()
        assert [node.wait(20) for node in nodes] == [0] * len(nodes)
    assert not answers(40, "/v1/models")
