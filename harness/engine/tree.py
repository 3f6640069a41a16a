"""One forward pass over many token sequences, in which a shared beginning is computed once.

The sequences are laid out as a prefix tree, depth first, in a single row. Each token attends to its
ancestors alone, so nothing is padded and nothing is repeated.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from harness.engine import attention
from harness.engine.model import Model

Path = tuple[int, ...]
"""Tokens. One that is to be patched carries a multiple of the vocabulary size, which keeps it apart."""

_QUERIES_AT_ONCE = 128


def shared_length(first: Path, second: Path) -> int:
    return next(
        (place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b),
        min(len(first), len(second)),
    )


@dataclass(frozen=True)
class Layout:
    tokens: Tensor
    nodes: list[list[int]]
    """For each path and position, its place among the flattened tokens."""
    positions: Tensor | None = None
    ends: Tensor | None = None
    """For each node of a tree, the place after its last descendant."""


def as_tree(paths: Sequence[Path]) -> Layout:
    """`paths` must be sorted, which is depth-first order."""
    tokens: list[int] = []
    positions: list[int] = []
    ends: dict[int, int] = {}
    nodes: list[list[int]] = [[]]
    for before, path in zip([(), *paths], [*paths, ()], strict=True):
        shared, count = shared_length(before, path), len(tokens)
        ends |= dict.fromkeys(nodes[-1][shared:], count)
        nodes.append([*nodes[-1][:shared], *range(count, count + len(path) - shared)])
        tokens += path[shared:]
        positions += range(shared, len(path))
    in_order = torch.tensor([ends[node] for node in range(len(tokens))])
    return Layout(torch.tensor([tokens]), nodes[1:-1], torch.tensor([positions]), in_order)


def as_rows(paths: Sequence[Path]) -> Layout:
    """For a model that must use its own attention: a right-padded row for each path."""
    longest = max(map(len, paths))
    return Layout(
        torch.tensor([[*path, *[0] * (longest - len(path))] for path in paths]),
        [list(range(row * longest, row * longest + len(path))) for row, path in enumerate(paths)],
    )


@contextmanager
def arranged(model: Model, layout: Layout) -> Iterator[dict[str, Any]]:
    """The network's arguments for this layout. They hold only inside the block."""
    tokens = (layout.tokens % model.vocabulary).to(model.device)
    if layout.ends is None or layout.positions is None:
        yield {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "use_cache": False}
        return
    with attention.replaced(model, _among_ancestors(layout.ends.to(model.device))):
        yield {"input_ids": tokens, "position_ids": layout.positions.to(model.device), "use_cache": False}


def _among_ancestors(ends: Tensor) -> attention.Attend:
    """A run of nodes needs only its own keys and its first node's ancestors', so the cost stays linear."""
    places, runs = torch.arange(len(ends), device=ends.device), []
    for run in places.split(_QUERIES_AT_ONCE):
        keys = places[(places <= run[-1]) & (ends > run[0])]
        runs.append((keys, (keys <= run[:, None]) & (run[:, None] < ends[keys])))

    def attend(_layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        outputs = [
            torch.nn.functional.scaled_dot_product_attention(
                queries,
                key.index_select(2, keys.to(key.device)),
                value.index_select(2, keys.to(key.device)),
                attn_mask=seen.to(key.device),
                scale=scale,
                enable_gqa=True,
            ).transpose(1, 2)
            for queries, (keys, seen) in zip(query.split(_QUERIES_AT_ONCE, 2), runs, strict=True)
        ]
        return torch.cat(outputs, 1)

    return attend
