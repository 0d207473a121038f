"""`fakrun llmd plan`, `lint` and `import`."""

import json
import re
import shutil

import pytest
from harness import MANIFESTS, SOURCE, fakrun, named

STP, MTP = (MANIFESTS / f"recipes/glm52-h200-{arm}.yaml" for arm in ("stp", "mtp"))
MASTER = """\
glm:
  image: vllm/vllm-openai:v0.35.0
  model: zai-org/GLM-5.2-FP8
  runner: cluster:h200
  framework: llmd-vllm
  scenarios:
    agentic-coding:
    - search-space:
      - spec-decoding: mtp
        conc-list: [1, 64]
        prefill: {tp: 1, ep: 16, dp-attn: true,
          additional-settings: [PREFILL_NODES=2, CONFIG_FILE=r.yaml]}
        decode: {tp: 1, ep: 16, dp-attn: true, additional-settings: [DECODE_NODES=2]}
"""
MASTER = MASTER.replace("{tp: 1,", "{tp: 1, pp: 16,")  # so that InferenceX counts every GPU
SEQUENCES = "--max-num-seqs 64"
VARIABLE = "TRITON_LIBCUDA_PATH: /usr/lib64"
FIXED = (
    "agentic-coding:\n    - search",
    "fixed-seq-len:\n    - isl: 8192\n      osl: 1024\n      search",
)

# A change to the recipe, and one to the master, that trip each rule.
TRIPS = {
    "chat-template": [(SEQUENCES, "--skip-tokenizer-init")],
    "decode-batch": [("tokens 256", "tokens 255")],
    "queue-depth": [
        (
            "deepep_v2 --max-num-batched-tokens 256",
            "deepep_low_latency --max-num-batched-tokens 512",
        )
    ],
    "inline-json": [(SEQUENCES, '--compilation-config {"level": 3}')],
    "owned-flag": [(SEQUENCES, "--port=8000")],
    "bad-value": [("utilization 0.80", "utilization 80")],
    "secret": [("TRITON_LIBCUDA_PATH", "HF_TOKEN")],
    "not-disaggregated": [("- name: decode", "- name: decod")],
    "served-name": [(SEQUENCES, "--served_model_name other")],
    "altered-model": [(SEQUENCES, '--hf-overrides {"index_topk":512}')],
    "context-fit": [("len 540672", "len 9000"), FIXED],
    "divisibility": [("  tp: 1", "  tp: 3")],
    "synthetic-acceptance": [("2.99}", "3.5}")],
    "memory-heap": [("utilization 0.80", "utilization 0.90")],
    "graph-memory": [("utilization 0.80", "utilization 0.95")],
    "graph-size": [(SEQUENCES, f"{SEQUENCES} --max-cudagraph-capture-size 256")],
    "model-runner": [(VARIABLE, 'VLLM_USE_V2_MODEL_RUNNER: "0"')],
    "kv-mismatch": [(SEQUENCES, "--kv-cache-dtype auto")],
    "plugin-ref": [("pluginRef: queue-scorer", "pluginRef: queue")],
    "foreign-key": [("extra-args", "extra_args")],
    "image-mismatch": [("kind:", "image: other:1\nkind:")],
    "breaker": [None, ("[1, 64]", "[50000]")],
    "role-mismatch": [(SEQUENCES, "--block-size 64")],
    "floating-image": [None, (":v0.35.0", ":latest")],
    "gpu-count": [None, ("DECODE_NODES=2", "DECODE_NODES=3")],
    "spec-mismatch": [None, ("decoding: mtp", "decoding: none")],
    "missing-recipe": [None, ("=r.yaml", "=gone.yaml")],
    "scenario": [None, ("cluster:h200", "h200")],
    "stale-topology": [("each DEP16", "each DEP8")],
    "aggregated-gpus": [None, (" pp: 16,", "")],
    "auto-context": [("len 540672", "len auto")],
    "waiver": [("kind:", "# fakrun-waive memory-heap:\nkind:")],
}


@pytest.fixture
def lint(tmp_path):
    def check(in_recipe=None, in_master=None, *flags):
        for name, text, change in [("r", MTP.read_text(), in_recipe), ("m", MASTER, in_master)]:
            assert not change or change[0] in text
            (tmp_path / f"{name}.yaml").write_text(text.replace(*change) if change else text)
        done = fakrun("llmd", "lint", "r.yaml", "--master=m.yaml", "--json", *flags, cwd=tmp_path)
        done.findings = json.loads(done.stdout)["findings"]
        return done

    return check


def test_a_sound_recipe_trips_no_rule(lint):
    done = lint(None, None, "--strict")
    assert (done.returncode, done.findings) == (0, [])


def test_every_rule_has_a_test_and_a_line_in_the_manual():
    sources = "".join(path.read_text() for path in (SOURCE / "plugins/llmd").glob("*.c"))
    assert set(re.findall(r'\{\s*"([a-z-]+)",\s+(?:true|false),', sources)) == set(TRIPS)
    assert all(f"`{rule}`" in (SOURCE / "docs/llmd.md").read_text() for rule in TRIPS)


@pytest.mark.parametrize("rule", TRIPS)
def test_a_rule_trips(lint, rule):
    done = lint(*TRIPS[rule])
    found = next(finding for finding in done.findings if finding["rule"] == rule)
    assert found["file"] in ("r.yaml", "m.yaml")
    assert all(found[key] for key in ("line", "reason", "remedy"))
    assert done.returncode == any(finding["severity"] == "error" for finding in done.findings)


@pytest.mark.parametrize(
    ("rule", "old", "new"),
    [
        ("decode-batch", f"tokens 256 {SEQUENCES}", "tokens 64"),
        (
            "queue-depth",
            "v2 --max-num-batched-tokens 256",
            "low_latency --max-num-batched-tokens 8k",
        ),
        ("bad-value", "tokens 256", "tokens abc"),
        ("bad-value", SEQUENCES, "# a remark"),
        ("bad-value", SEQUENCES, "--speculative-config.num_speculative_tokens 7"),
        ("bad-value", "--speculative-config", "-sc"),
        ("bad-value", SEQUENCES, "-sc.method mtp"),
        ("bad-value", SEQUENCES, "--spec-method mtp"),
        ("bad-value", SEQUENCES, "--spec_tokens=3"),
        ("bad-value", "parallel: true", "parallel: ture"),
        ("owned-flag", SEQUENCES, "-dp 2"),
        ("owned-flag", SEQUENCES, "--api-server-count 4"),
        ("owned-flag", "TRITON_LIBCUDA_PATH", "VLLM_NIXL_SIDE_CHANNEL_HOST"),
        ("not-disaggregated", "      - { pluginRef: decode-filter }\n", ""),
        ("not-disaggregated", "type: disagg-profile-handler", "type: other"),
    ],
)
def test_a_rule_sees_other_spellings(lint, rule, old, new):
    assert rule in [finding["rule"] for finding in lint((old, new)).findings]


def test_the_model_runner_may_be_switched_on(lint):
    assert lint((VARIABLE, "VLLM_USE_V2_MODEL_RUNNER: 1")).findings == []


def test_an_unset_utilization_is_vllms_default(lint):
    findings = lint(("--gpu-memory-utilization 0.80", "")).findings
    assert "utilization of 0.92 leaves 11.2 of 140 GiB" in findings[0]["reason"]


def test_a_warning_fails_only_when_strict_and_unwaived(lint):
    trip = TRIPS["memory-heap"][0]
    assert lint(trip, None, "--strict").returncode == 1
    assert lint(trip, None, "--strict", "--waive=memory-heap=the heap is 8G here").returncode == 0
    assert lint(trip, None, "--waive=memory-heap").returncode == 1


def test_a_note_never_fails(lint):
    done = lint(TRIPS["auto-context"][0], None, "--strict")
    assert (done.returncode, {finding["severity"] for finding in done.findings}) == (0, {"note"})


def test_nvshmems_rules_spare_deepep_v2(lint):
    assert lint(("tokens 256", "tokens 8k")).findings == []
    heap = lint(("deepep_v2", "deepep_low_latency")).findings
    assert [(f["rule"], f["reason"][:6]) for f in heap] == [("memory-heap", "decode")]


def test_our_recipes_give_each_rank_a_port():
    def planned(*flags):
        sizes = ["--prefill-nodes=2", "--decode-nodes=2"]
        return json.loads(fakrun("llmd", "plan", MTP, *sizes, "--json", *flags).stdout)

    plan = planned("--load-timeout=7200")
    engine, sidecar = plan["nodes"][3]["processes"]
    words = " ".join(engine["argv"])
    assert "multi-port-external-lb --data-parallel-supervisor-port 8208" in words
    assert ("hybrid" in words, "--api-server-count" in words) == (False, False)
    assert engine["ready"] == "http://NODE3:8208/health"
    assert engine["env"]["VLLM_ENGINE_READY_TIMEOUT_S"] == "7200"
    assert "--data-parallel-size=8" in sidecar["argv"]
    endpoints = plan["files"]["endpoints.yaml"]["endpoints"]
    firsts = {"NODE0": 8200, "NODE1": 8200, "NODE2": 8000, "NODE3": 8000}
    ranks = [(node, str(first + i)) for node, first in firsts.items() for i in range(8)]
    assert [(endpoint["address"], endpoint["port"]) for endpoint in endpoints] == ranks
    assert len({endpoint["name"] for endpoint in endpoints}) == 32
    assert len(planned("--load-balancing=hybrid")["files"]["endpoints.yaml"]["endpoints"]) == 4


def test_a_disaggregated_set_is_a_reference_too(tmp_path):
    def role(name, backend):
        container = {"args": [f"vllm serve m --all2all-backend {backend}"]}
        template = {"workerTemplate": {"spec": {"containers": [container]}}}
        return {"name": name, "spec": {"leaderWorkerTemplate": template}}

    roles = [role("prefill", "a"), role("decode", "b")]
    (tmp_path / "set.yaml").write_text(
        json.dumps({"metadata": {"name": "glm"}, "spec": {"roles": roles}})
    )
    done = fakrun("llmd", "lint", STP, "--reference", tmp_path / "set.yaml", "--json")
    found = [d for d in json.loads(done.stdout)["differences"] if d["name"] == "--all2all-backend"]
    assert [(d["role"], d["theirs"]) for d in found] == [("prefill", "a"), ("decode", "b")]


def test_speculation_on_random_prompts_trips_the_chat_template(lint):
    assert [finding["rule"] for finding in lint(None, FIXED).findings] == ["chat-template"]


@pytest.mark.parametrize("recipe", [STP, MTP])
def test_our_recipes_pass_strictly(recipe):
    sizes = ["--prefill-nodes=2", "--decode-nodes=2", "--model=zai-org/GLM-5.2-FP8"]
    assert fakrun("llmd", "lint", recipe, *sizes, "--strict").stdout == "0 findings\n"


def published(command, name, *flags):
    folder = named("FAKRUN_REFERENCE_DATA") / "serving"
    master = f"--master={folder}/master-entry-glm5.2.yaml"
    done = fakrun("llmd", command, folder / f"glm5.2-fp8-h200{name}.yaml", master, "--json", *flags)
    return json.loads(done.stdout)


def test_lint_finds_the_public_recipes_mistakes():
    def lines(name, rule):
        return [f["line"] for f in published("lint", name)["findings"] if f["rule"] == rule]

    assert (lines(".as-reviewed", "stale-topology"), lines("", "stale-topology")) == (
        [9, 10, 85],
        [],
    )
    assert (lines("-mtp", "decode-batch"), lines("", "decode-batch")) == ([76], [])
    assert lines("", "floating-image") == [11]


def test_the_public_recipes_plan():
    plan = published("plan", "-mtp")
    columns = ("kv_role", "dp_address", "start_rank")
    assert [
        (*(n[c] for c in columns), [p["name"] for p in n["processes"]]) for n in plan["nodes"]
    ] == [
        ("kv_producer", "NODE0", 0, ["vllm"]),
        ("kv_producer", "NODE0", 8, ["vllm"]),
        ("kv_consumer", "NODE2", 0, ["vllm", "sidecar", "epp", "envoy"]),
        ("kv_consumer", "NODE2", 8, ["vllm", "sidecar"]),
    ]
    engine, sidecar = plan["nodes"][3]["processes"]
    for words in [
        "--port 8200 --served-model-name zai-org/GLM-5.2-FP8 --trust-remote-code",
        "--tensor-parallel-size 1 --api-server-count 4 --enable-expert-parallel",
        "--data-parallel-size 16 --data-parallel-hybrid-lb --data-parallel-size-local 8",
        "--data-parallel-address NODE2 --data-parallel-rpc-port 5555 --data-parallel-start-rank 8",
        '--block-size 256 --speculative-config {"method":"mtp","num_speculative_tokens":3}',
    ]:
        assert words in " ".join(engine["argv"])
    expected = {
        "NVSHMEM_QP_DEPTH": "130",
        "NVSHMEM_SYMMETRIC_SIZE": "16G",
        "VLLM_USE_DEEP_GEMM": "1",
    }
    assert expected.items() <= engine["env"].items()
    assert sidecar["argv"][:4] == [
        "pd-sidecar",
        "--port=8000",
        "--vllm-port=8200",
        "--kv-connector=nixlv2",
    ]
    picker, endpoints = plan["files"]["epp.yaml"], plan["files"]["endpoints.yaml"]["endpoints"]
    assert set(picker) == {"apiVersion", "kind", "plugins", "schedulingProfiles", "dataLayer"}
    assert picker["plugins"][0]["parameters"] == {
        "path": "FILES/endpoints.yaml",
        "watchFile": False,
    }
    assert [endpoint["port"] for endpoint in endpoints] == ["8200", "8200", "8000", "8000"]
    assert (plan["gpus"], len(plan["arms"])) == (32, 2)


def test_tensor_parallelism_across_nodes_has_one_server(tmp_path):
    role = "{tp: 16, enable-expert-parallel: false}"
    (tmp_path / "r.yaml").write_text(f"prefill: {role}\ndecode: {role}\n")
    done = fakrun("llmd", "plan", tmp_path / "r.yaml", "--prefill-nodes=2", "--decode-nodes=2")
    assert done.stdout.count("--nnodes 2 --node-rank 1 --headless") == 2
    assert done.stdout.count("pd-sidecar") == 1


def test_an_imported_entry_is_a_manifest_that_can_be_submitted(tmp_path):
    folder = shutil.copytree(named("FAKRUN_REFERENCE_DATA") / "serving", tmp_path / "a ${b} c")
    for ours, name in [(STP, ""), (MTP, "-mtp")]:
        (folder / f"glm5.2-fp8-h200{name}.yaml").unlink()
        shutil.copy(ours, folder / f"glm5.2-fp8-h200{name}.yaml")
    path = tmp_path / "m.toml"
    assert fakrun("llmd", "import", folder / "master-entry-glm5.2.yaml", "-o", path).returncode == 0
    rungs = {r["id"]: r for r in json.loads(fakrun("plan", path, "--json").stdout)["rungs"]}
    assert rungs["sweep-mtp"]["options"]["baseline"] == "sweep-stp"
    assert rungs["llmd-mtp"]["pins"]["gpu_count"] == 32
    assert path.read_text().count(":8200-8207/metrics") == 8
    assert rungs["sweep-mtp"]["options"]["generated_scale"] == "real"
    settings = ["--set=account=a", "--set=partition=p", "--set=weights=/w"]
    done = fakrun("submit", path, *settings, "--dry-run")
    assert (done.returncode, "--nodes=4" in done.stdout) == (0, True), done.output


def test_differences_from_a_kubernetes_manifest(tmp_path):
    (tmp_path / "lws.yaml").write_text("""\
kind: ConfigMap
---
metadata: {name: glm-decode}
spec:
  containers:
  - env: [{name: VLLM_USE_DEEP_GEMM, value: "1"}]
    args:
    - |
      export NVSHMEM_QP_DEPTH=$(( (N + 1) * 2 ))
      exec vllm serve m --port 8200 \\
        --all2all-backend deepep_low_latency --kv_transfer_config '{"kv_role":
          "kv_both"}'
""")
    done = fakrun("llmd", "lint", STP, "--reference", tmp_path / "lws.yaml", "--json")
    found = {d["name"]: (d["ours"], d["theirs"]) for d in json.loads(done.stdout)["differences"]}
    assert found["--all2all-backend"] == ("deepep_v2", "deepep_low_latency")
    assert found["NVSHMEM_QP_DEPTH"] == (None, "$(( (N + 1) * 2 ))")
    assert found["--kv-transfer-config"][1] == '{"kv_role":"kv_both"}'
    assert not {"--port", "VLLM_USE_DEEP_GEMM"} & set(found)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}x]\n" for i in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prefill:\n  tp: [1\ndecode: {}\n", r"r.yaml:\d:\d+: bad YAML"),
        ("prefill: {}\nprefill: {}\n", "r.yaml:2:1: this key is there twice"),
        (BOMB, r"r.yaml:\d:\d+: .* expand to over"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested over 64 deep"),
        ("a: *b\n", "r.yaml:1:.*no anchor"),
        ("- 1\n", "must be a YAML table"),
        ("prefill: {}\n", 'add "decode"'),
        ("prefill: {tp: many}\ndecode: {}\n", "prefill's tp must be"),
    ],
    ids=range(8),
)
def test_a_bad_recipe_is_named(tmp_path, text, message):
    (tmp_path / "r.yaml").write_text(text)
    done = fakrun("llmd", "plan", tmp_path / "r.yaml")
    assert (done.returncode, bool(re.search(message, done.stderr))) == (2, True), done.stderr


def test_a_recipe_saved_on_windows_gives_the_same_plan(tmp_path):
    (tmp_path / "r.yaml").write_bytes(
        b"\xef\xbb\xbf" + MTP.read_bytes().replace(b"\n", b"\r\n").rstrip()
    )
    assert fakrun("llmd", "plan", tmp_path / "r.yaml").stdout == fakrun("llmd", "plan", MTP).stdout
