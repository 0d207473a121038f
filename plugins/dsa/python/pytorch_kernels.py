"""The three stages in plain PyTorch, with products in float32.

This is also the model for an implementation of your own. Each stage's method does what is not to
be timed, and returns the call that is. A result may be a list of tensors, each of some rows.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from runner import Call

MOST_ROWS = 32  # at a time, which bounds the memory


class Kernels:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.values = torch.arange(256).byte().view(torch.float8_e4m3fn).float().to(call.q.device)

    def indexer(self) -> Callable[[], Any]:
        """float32 [row, token]. What lies past a row's end is not read."""
        return lambda: [
            part for sequence in range(self.call.batch) for part in self.score(sequence)
        ]

    def topk(self, scores: Any) -> Callable[[], Any]:
        """int32 [row, topk], in any order, with -1 in the places that are left."""
        call = self.call

        def select() -> Any:
            unseen = torch.arange(scores.shape[1], device=scores.device) >= call.visible[:, None]
            count = min(call.topk, call.context)
            best = scores.masked_fill(unseen, -math.inf).topk(count, sorted=False).indices
            best = best.masked_fill(best >= call.visible[:, None], -1).int()
            return torch.nn.functional.pad(best, (0, call.topk - count), value=-1)

        return select

    def attention(self, indices: Any) -> Callable[[], Any]:
        """bfloat16 [row, head, 512], and the natural logarithm of each head's sum of weights."""

        def attend_all() -> Any:
            parts = [
                self.attend(sequence, self.call.q[rows], indices[rows])
                for sequence in range(self.call.batch)
                for rows in self.rows_of(sequence)
            ]
            return [out for out, _ in parts], [lse for _, lse in parts]

        return attend_all

    def rows_of(self, sequence: int) -> Iterator[slice]:
        end = (sequence + 1) * self.call.queries
        for start in range(sequence * self.call.queries, end, MOST_ROWS):
            yield slice(start, min(start + MOST_ROWS, end))

    def decode(self, codes: Any) -> Any:
        """On a CPU, a table is faster than the cast."""
        if codes.is_cuda:
            return codes.view(torch.float8_e4m3fn).float()
        return self.values.index_select(0, codes.flatten().int()).view(codes.shape)

    def score(self, sequence: int) -> Iterator[Any]:
        call, pages = self.call, self.call.pages[sequence]
        keys = self.decode(pages[:, :8192]).view(-1, 128)
        scales = pages[:, 8192:].view(torch.float32).flatten()
        for rows in self.rows_of(sequence):
            dots = (call.index_q[rows].float() @ keys.T).relu_()
            yield (call.weights[rows, None] @ dots)[:, 0] * scales

    def keys_of(self, cached: Any) -> Any:
        if self.call.prefill:
            return cached.float()
        scales = cached[..., 512:528].view(torch.float32)
        latent = self.decode(cached[..., :512]).unflatten(-1, (4, 128)) * scales[..., None]
        return torch.cat([latent.flatten(-2), cached[..., 528:].view(torch.bfloat16).float()], -1)

    def attend(self, sequence: int, q: Any, indices: Any) -> tuple[Any, Any]:
        unused = (indices < 0) | (indices >= self.call.context)
        cached = self.call.kv[sequence].index_select(0, indices.masked_fill(unused, 0).flatten())
        keys = self.keys_of(cached.unflatten(0, indices.shape))
        logits = (q.float() * self.call.scale @ keys.mT).masked_fill_(unused[:, None], -math.inf)
        lse = logits.logsumexp(-1).nan_to_num(neginf=math.inf)
        return ((logits - lse[..., None]).exp_() @ keys[..., :512]).bfloat16(), lse
