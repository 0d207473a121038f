"""How sessionbench reads a config.json. Each expected count is worked out from its parts."""

import json
import math

import pytest
from harness import named
from quick_host import stored

BASE = {"hidden_size": 12, "num_hidden_layers": 4, "num_attention_heads": 4, "vocab_size": 9}
BASE |= {"num_key_value_heads": 2, "intermediate_size": 20}
# The weights of one layer's parts, and its KV bytes, at those sizes. A head is 3 wide.
ATTENTION, DENSE, KV = 2 * 12 * 12 + 2 * 12 * 6, 3 * 12 * 20, 2 * 6 * 2
MOE = {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 5}
EXPERT, ROUTER = 3 * 12 * 5, 12 * 8
SPARSE = 2 * EXPERT + ROUTER

GEMMA = {"layer_types": ["sliding_attention"] * 3 + ["full_attention"], "sliding_window": 8}
GEMMA |= {"global_head_dim": 7, "num_global_key_value_heads": 1, "enable_moe_block": True}
GEMMA |= MOE | {"num_experts_per_tok": None, "top_k_experts": 2}
GEMMA_ATTENTION = 3 * ATTENTION + 2 * 12 * 28 + 2 * 12 * 7

KIMI = {"kv_lora_rank": 6, "qk_nope_head_dim": 3, "qk_rope_head_dim": 2, "v_head_dim": 4}
KIMI |= {"linear_attn_config": {"full_attn_layers": [4], "head_dim": 5}}
LATENT = 12 * 4 * 5 + 12 * 8 + 6 * 4 * 7 + 16 * 12
LOW_RANK = 12 * 5 + 5 * 20
KDA = 4 * 12 * 20 + 12 * 4 + 2 * LOW_RANK + 3 * 4 * 5 * 5
K3 = KIMI | MOE | {"num_experts_per_tok": None, "num_experts_per_token": 2}
K3 |= {"num_shared_experts": 1, "routed_expert_hidden_size": 7, "mla_use_output_gate": True}
K3["linear_attn_config"] = KIMI["linear_attn_config"] | {"use_full_rank_gate": True}
K3_EXPERTS = 2 * 3 * 7 * 5 + 2 * 12 * 7 + EXPERT + ROUTER

QWEN = {"linear_num_key_heads": 1, "linear_key_head_dim": 5}
QWEN |= {"linear_num_value_heads": 2, "linear_value_head_dim": 7}
DELTA = 2 * 12 * 5 + 3 * 12 * 14 + 2 * 12 * 2 + 3 * 2 * 5 * 7
QWEN_WEIGHTS = ATTENTION + 12 * 12 + 3 * DELTA + 4 * DENSE

NEMOTRON = {"mamba_num_heads": 2, "mamba_head_dim": 7, "ssm_state_size": 5, "n_groups": 1}
MAMBA = 12 * (2 * 14 + 2 * 5 + 2) + 14 * 12 + 2 * 14 * 5
ULTRA = NEMOTRON | MOE | {"n_shared_experts": 1, "moe_shared_expert_intermediate_size": 11}
ULTRA |= {"layers_block_type": ["mamba", "moe", "attention"], "num_hidden_layers": None}

BLOCKS = [
    {"attention": {"n_heads_in_group": 2}, "ffn": {"ffn_mult": 1.5}},
    {"attention": {"n_heads_in_group": 4}, "ffn": {"ffn_mult": 40}},
    {"attention": {"no_op": True}, "ffn": {"replace_with_linear": True}},
    {"attention": {"replace_with_linear": True}, "ffn": {"no_op": True}},
]

SHAPES = {
    "gemma": (GEMMA, GEMMA_ATTENTION + 4 * (DENSE + SPARSE), 3 * KV + 28),
    "dense gemma whose values are its keys": (
        GEMMA | {"enable_moe_block": False, "attention_k_eq_v": True},
        GEMMA_ATTENTION - 12 * 7 + 4 * DENSE,
        3 * KV + 28,
    ),
    "kimi linear": (KIMI, LATENT + 3 * KDA + 4 * DENSE, 16),
    "kimi k3": (K3, LATENT + 12 * 16 + 3 * (KDA - LOW_RANK + 12 * 20) + 4 * K3_EXPERTS, 16),
    "qwen by interval": (QWEN | {"full_attention_interval": 4}, QWEN_WEIGHTS, KV),
    "qwen by list": (
        QWEN | {"layer_types": ["linear_attention"] * 3 + ["full_attention"] * 2},
        QWEN_WEIGHTS,
        KV,
    ),
    "nemotron by letter": (
        NEMOTRON | {"hybrid_override_pattern": "M*M-", "attention_head_dim": 6},
        2 * MAMBA + 2 * ATTENTION + 2 * 12 * 20,
        2 * KV,
    ),
    "nemotron by name": (ULTRA, MAMBA + ATTENTION + 2 * 12 * (2 * 5 + 11) + ROUTER, KV),
    "blocks": (
        {"block_configs": BLOCKS, "intermediate_size": None, "num_key_value_heads": None},
        2 * ATTENTION - 2 * 12 * 3 + 3 * 12 * (256 + 512) + 2 * 12 * 12,
        KV + KV / 2,
    ),
    "llama 4": (
        MOE | {"interleave_moe_layer_step": 2, "intermediate_size_mlp": 40},
        4 * ATTENTION + 2 * 2 * DENSE + 2 * (SPARSE + EXPERT),
        4 * KV,
    ),
    "all attention is full": ({"attn_type_list": [1] * 4}, 4 * (ATTENTION + DENSE), 4 * KV),
}
for keys in (
    {"moe_layer_freq": [0, 0, 1, 0]},
    {"moe_layer_freq": 2, "first_k_dense_replace": 1},
    {"decoder_sparse_step": 2, "mlp_only_layers": [0, 3]},
):
    SHAPES[" ".join(keys)] = (MOE | keys, 4 * ATTENTION + 3 * DENSE + SPARSE, 4 * KV)


@pytest.fixture
def bench(run, tmp_path):
    def play(config):
        path = tmp_path / "config.json"
        path.write_text(config if isinstance(config, str) else json.dumps(config))
        return run("rung", "sessionbench", "--turns=1", "--config", path)

    return play


def shape(done):
    assert done.code == 0, done
    return done.json("sessionbench/sessionbench-synthetic.json")["shape"]


@pytest.mark.parametrize("family", SHAPES)
def test_each_layer_is_counted_as_its_kind(bench, family):
    keys, weights, kv_bytes = SHAPES[family]
    found = shape(bench(BASE | keys))
    assert (found["flops_per_token"] / 2, found["kv_bytes_per_token"]) == (weights, kv_bytes)


@pytest.mark.parametrize(
    ("sample", "kv_bytes"),
    [
        ("top-k-experts", 1536),
        ("experts-per-token", 320),
        ("block-configs", 768),
        ("layer-list", 512),
        ("infinity", 512),
    ],
)
def test_a_reference_sample_has_its_kv_bytes(bench, sample, kv_bytes):
    done = bench((named("FAKRUN_REFERENCE_DATA") / f"samples/config-{sample}.json").read_text())
    assert shape(done)["kv_bytes_per_token"] == kv_bytes
    assert "no family" not in done.notes("sessionbench")


@pytest.mark.parametrize(
    ("keys", "note", "absent"),
    [
        (GEMMA, "upper bounds", "fixed size"),
        ({"attention_chunk_size": 8}, "upper bounds", "fixed size"),
        (KIMI, "3 of this model's 4 layers keep a state of fixed size", "upper bounds"),
    ],
)
def test_what_the_figures_leave_out_is_noted(bench, keys, note, absent):
    notes = bench(BASE | keys).notes("sessionbench")
    assert (note in notes, absent in notes) == (True, False)


def test_pythons_non_finite_numbers_are_passed_over(bench):
    name = 'a\\" NaN Infinity'
    config = BASE | {"model_type": name, "limits": [math.inf, -math.inf, math.nan]}
    done = bench("\ufeff" + json.dumps({"thinker_config": {"text_config": config}}))
    assert shape(done)["kv_bytes_per_token"] == 4 * KV
    assert done.json("sessionbench/evidence/config.json")["name"] == name


def test_defaults_change_no_pin(bench):
    done = bench(BASE | {"moe_layer_freq": 1, "decoder_sparse_step": 1, "mlp_only_layers": []})
    assert done.json("sessionbench/evidence/config.json")["config"] == BASE


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ({"compress_ratios": [0, 4]}, "compress_ratios"),
        ({"attn_type_list": [0, 1, 0, 1]}, "attn_type_list"),
        ({"mamba_d_state": 16, "attn_layer_period": 2}, "mamba_d_state"),
        ({"moe_num_experts": 8}, "moe_num_experts"),
        (GEMMA | {"num_kv_shared_layers": 2}, "num_kv_shared_layers"),
        (GEMMA | {"layer_types": None}, "layer_types"),
        ({"layer_types": ["conv", "full_attention"] * 2}, "layer_types"),
        ({"layer_types": ["full_attention"]}, "layer_types"),
        ({"layer_types": ["linear_attention"] * 4}, "linear_num_value_heads"),
        (ULTRA | {"layers_block_type": ["mamba", "hybrid"]}, "layers_block_type"),
        (NEMOTRON | {"hybrid_override_pattern": "M*"}, "hybrid_override_pattern"),
        (NEMOTRON | {"hybrid_override_pattern": "M*ME"}, "num_experts_per_tok"),
        (KIMI | {"linear_attn_config": {"full_attn_layers": [0]}}, "full_attn_layers"),
        (KIMI | {"index_topk": 8}, "index_topk"),
        ({"block_configs": BLOCKS[:3]}, "block_configs"),
        ({"block_configs": [{"attention": {"n_heads_in_group": 3}}] * 4}, "n_heads_in_group"),
        ({"block_configs": [{"attention": {"no_op": True}}] * 4}, "ffn_mult"),
        ({"head_dim": math.inf}, "head_dim"),
        ({"hidden_size": 3}, "head_dim"),
        ({"block_configs": [], "num_hidden_layers": None}, "block_configs"),
        ({"hidden_size": None, "n_embd": 12}, "hidden_size"),
    ],
)
def test_a_refusal_names_the_architecture_and_the_key(bench, keys, key):
    done = bench({"model_type": "outer", "text_config": BASE | keys | {"model_type": "inner"}})
    assert done.code == 2
    assert 'the architecture "outer" ("inner") is not supported' in done.output
    assert f'"{key}"' in done.output


def test_earlier_evidence_of_a_hybrid_keeps_its_figures():
    evidence = stored("sessionbench")
    config = evidence["evidence/config.json"]["config"]
    config |= {"model_type": "qwen3_5_text", "layer_types": ["full_attention"]}
    config["sliding_window"] = 8
    alike = evidence.verify()
    del config["sliding_window"]
    config["layer_types"] = ["linear_attention"]
    hybrid = evidence.verify()
    assert (hybrid.error, hybrid.events) == (alike.error, alike.events)
    assert ("upper bounds" in str(hybrid.events), "no family" in str(hybrid.events)) == (True, True)
