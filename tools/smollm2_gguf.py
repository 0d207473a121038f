#!/usr/bin/env python3
"""Download SmolLM2-135M-Instruct from Hugging Face and write it as a GGUF file for llama-server.

llama.cpp's own converter needs PyTorch and is absent from its conda-forge package. This one
handles a single small Llama checkpoint with numpy and llama.cpp's `gguf` library.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"

Json = dict[str, Any]
Tensor = NDArray[np.float32]


def download(name: str) -> Path:
    return Path(hf_hub_download(REPOSITORY, name, revision=REVISION))


def download_json(name: str) -> Json:
    document: Json = json.loads(download(name).read_text(encoding="utf-8"))
    return document


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """Yield the tensors of a safetensors file. numpy has no bfloat16, so widen it by hand."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                raise SystemExit(f"{path}: {name} is {entry['dtype']}; only BF16 is handled")
            begin, end = entry["data_offsets"]
            file.seek(data_start + begin)
            halves = np.frombuffer(file.read(end - begin), dtype="<u2")
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def interleave_rotary(weights: Tensor, heads: int) -> Tensor:
    """Hugging Face pairs row i of a head with row i + half; llama.cpp pairs neighbours."""
    rows, columns = weights.shape
    return weights.reshape(heads, 2, -1, columns).swapaxes(1, 2).reshape(rows, columns)


def add_shape(writer: gguf.GGUFWriter, config: Json, quantized: bool) -> None:
    writer.add_name(REPOSITORY)
    writer.add_file_type(
        gguf.LlamaFileType.MOSTLY_Q8_0 if quantized else gguf.LlamaFileType.ALL_F32
    )
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(writer: gguf.GGUFWriter, config: Json) -> None:
    tokenizer = download_json("tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(download_json("tokenizer_config.json")["chat_template"])


def add_tensors(writer: gguf.GGUFWriter, config: Json, quantized: bool) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for source, stored in read_tensors(download("model.safetensors")):
        name = names.get_name(source, try_suffixes=(".weight",))
        if name is None:
            raise SystemExit(f"{REPOSITORY}: llama.cpp has no tensor for {source}")
        part = source.split(".")[-2]
        weights = interleave_rotary(stored, heads[part]) if part in heads else stored
        if weights.ndim == 1 or not quantized:
            writer.add_tensor(name, weights)
        else:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the GGUF file to write")
    parser.add_argument("--precision", choices=["q8_0", "f32"], default="q8_0")
    arguments = parser.parse_args()
    output: Path = arguments.output
    quantized: bool = arguments.precision == "q8_0"

    config = download_json("config.json")
    unfinished = output.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    add_shape(writer, config, quantized)
    add_tokenizer(writer, config)
    add_tensors(writer, config, quantized)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(output)


if __name__ == "__main__":
    main()
