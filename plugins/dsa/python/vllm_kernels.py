"""The kernels that vLLM runs on Hopper: DeepGEMM's logits, its own top-k, and FlashMLA."""

import importlib
import inspect
from collections.abc import Callable
from typing import Any

import torch
import vllm
import vllm._custom_ops  # it registers torch.ops._C
from runner import Call
from vllm.utils import deep_gemm

NEEDS_GPU = True
VERSION = f"vLLM {vllm.__version__}"

PAGE = 64
MOST_COOPERATIVE_ROWS = 64
WORKSPACE_BYTES = 1 << 20


def flash_mla() -> Any:
    """Its extension loads only beside a CUDA driver."""
    importlib.import_module("vllm._flashmla_C")
    return importlib.import_module("vllm.third_party.flashmla.flash_mla_interface")


def cleans_logits(function: Callable[..., Any]) -> bool:
    """Earlier releases end with that flag, and their unpaged call takes no longest row."""
    return "clean_logits" in inspect.signature(function).parameters


class Kernels:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.longest = call.pages.shape[1] * PAGE
        self.starts = torch.zeros_like(call.visible)
        self.workspace = call.pages.new_zeros(WORKSPACE_BYTES)
        self.mla = flash_mla()
        self.schedule = self.mla.get_mla_metadata()[0]  # the warm-up fills it
        cached = call.kv.flatten(0, 1)
        if call.prefill:
            self.cache = cached[:, None]
        else:
            whole_pages = torch.nn.functional.pad(cached, (0, 0, 0, -len(cached) % PAGE))
            self.cache = whole_pages.view(-1, PAGE, 1, cached.shape[1])

    def indexer(self) -> Callable[[], Any]:
        return self.unpaged_logits() if self.call.prefill else self.paged_logits()

    def unpaged_logits(self) -> Callable[[], Any]:
        """A call for each sequence, so that every row starts at column 0."""
        call, logits = self.call, deep_gemm.fp8_fp4_mqa_logits
        last = False if cleans_logits(logits) else self.longest
        each = []
        for sequence, pages in enumerate(call.pages):
            rows = slice(sequence * call.queries, (sequence + 1) * call.queries)
            keys = pages[:, :8192].reshape(-1, 128).view(torch.float8_e4m3fn)
            scales = pages[:, 8192:].view(torch.float32).flatten()
            bounds = (self.starts[rows], call.visible[rows])
            each.append(((call.index_q[rows], None), (keys, scales), call.weights[rows], *bounds))
        return lambda: [logits(*arguments, last) for arguments in each]

    def paged_logits(self) -> Callable[[], Any]:
        call, logits = self.call, deep_gemm.fp8_fp4_paged_mqa_logits
        q, cache = call.index_q[:, None], call.pages.view(-1, PAGE, 1, 132)
        lengths = call.visible[:, None]
        table = torch.arange(len(cache)).to(lengths).view(call.batch, -1)
        schedule = deep_gemm.get_paged_mqa_logits_metadata(lengths, PAGE, deep_gemm.get_num_sms())
        ending = (self.longest, False) if cleans_logits(logits) else (self.longest,)
        return lambda: logits((q, None), cache, call.weights, lengths, table, schedule, *ending)

    def topk(self, scores: Any) -> Callable[[], Any]:
        call, kernels, rows = self.call, torch.ops._C, len(scores)
        chosen = call.visible.new_full((rows, call.topk), -1)
        by_row = (chosen, rows, *scores.stride(), call.topk)
        lengths = call.visible[:, None]
        arguments: tuple[Any, ...]
        if call.prefill:
            kernel, arguments = kernels.top_k_per_row_prefill, (self.starts, call.visible, *by_row)
        elif call.topk not in (512, 1024, 2048):
            kernel, arguments = kernels.top_k_per_row_decode, (1, lengths, *by_row)
        else:
            few = rows <= MOST_COOPERATIVE_ROWS
            kernel = kernels.cooperative_topk if few else kernels.persistent_topk
            arguments = (lengths, chosen, self.workspace, call.topk, call.context)

        def select() -> Any:
            kernel(scores, *arguments)
            return chosen

        return select

    def attention(self, indices: Any) -> Callable[[], Any]:
        """FlashMLA counts tokens across the whole cache. That translation is not timed."""
        call = self.call
        first = torch.arange(len(indices)).to(indices) // call.queries * call.context
        used = (indices >= 0) & (indices < call.context)
        places = torch.where(used, indices + first[:, None], -1)[:, None]
        if call.prefill:
            return lambda: self.mla.flash_mla_sparse_fwd(call.q, self.cache, places, call.scale)[
                ::2
            ]
        arguments = (call.q[:, None], self.cache, None, None, 512, self.schedule)
        return lambda: self.mla.flash_mla_with_kvcache(
            *arguments, softmax_scale=call.scale, is_fp8_kvcache=True, indices=places
        )
