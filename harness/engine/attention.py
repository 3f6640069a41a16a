"""Attention over keys kept in separate parts, plugged in through Hugging Face's attention interface."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from harness.engine.model import Model

# From a layer, its new queries, keys and values, [rows, heads, tokens, head width], and the score scale,
# to the output, [rows, tokens, heads, head width].
Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]

_NAME = "paperspec"
_current: ContextVar[Attend] = ContextVar(_NAME)


def _forward(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    return _current.get()(module.layer_idx, query, key, value, scaling), None


AttentionInterface.register(_NAME, _forward)


@contextmanager
def replaced(model: Model, attend: Attend) -> Iterator[None]:
    """The model then builds no mask: causality, windows and caching are up to `attend`."""
    config = model.config
    before, token = config._attn_implementation, _current.set(attend)
    try:
        config._attn_implementation = _NAME
        yield
    finally:
        config._attn_implementation = before
        _current.reset(token)


def part(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    """Attention over some of the keys, with the log of its softmax's denominator for `merged`.

    `query` is scaled and in fp32, so the scores are too: large keys overflow or blur them in 16 bits.
    """
    scores = query @ key.float().mT
    if bias is not None:
        scores += bias
    weights = scores.softmax(-1)
    return weights.to(value.dtype) @ value, scores.amax(-1) - weights.amax(-1).log_()


def merged(first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor]) -> Tensor:
    """Attention over the keys of both parts."""
    share = (second[1] - first[1]).sigmoid_()[..., None]
    return torch.lerp(first[0].float(), second[0].float(), share).to(first[0].dtype)
