"""Many sequences as one row: a tree of tokens, in which a shared beginning is computed once.

Each token attends to its ancestors alone, at its depth as position, so it sees just what it would in a row
of its own. A token may be given a vector in place of its input embedding.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from harness.engine import shared_decoder
from harness.engine.hooks import on_output
from harness.engine.linear import Linears
from harness.engine.model import Model, check_rows
from harness.engine.values import Row
from harness.errors import InstrumentError

Embed = Callable[[Any], Tensor]
"""From a path's `insert` to the input embedding that stands for it."""


@dataclass(frozen=True)
class Path:
    """Tokens, of which the one at `slot` has its embedding replaced by that of `insert`."""

    tokens: tuple[int, ...]
    slot: int | None = None
    insert: Hashable = None

    def step(self, position: int) -> tuple[int, Hashable]:
        return self.tokens[position], self.insert if position == self.slot else None


class Tree:
    def __init__(self, *, branches: bool) -> None:
        self.branches = branches
        self.paths: dict[int, list[int]] = {}
        """The nodes of each path, by its number."""
        self._nodes: dict[tuple[int, int, Hashable], int] = {}
        self._depths: list[int] = []

    def __len__(self) -> int:
        return len(self._depths)

    def extend(self, number: int, token: int, insert: Hashable = None) -> int:
        nodes = self.paths.setdefault(number, [])
        node = self._nodes.setdefault((nodes[-1] if nodes else -1, token, insert), len(self))
        if node == len(self):
            self._depths.append(len(nodes))
        nodes.append(node)
        return node

    def logits(self, model: Model, at: Sequence[int], embed: Embed | None, cache: Any = None) -> Tensor:
        """Logits after the nodes `at`. With a `cache`, only the nodes that it lacks are run."""
        first = 0 if cache is None else cache.get_seq_length()
        steps = list(self._nodes)[first:]
        inserts = {place: insert for place, (_, _, insert) in enumerate(steps) if insert is not None}

        def replace(embedded: Tensor) -> Tensor:
            if inserts:
                assert embed
                embedded = embedded.clone()
                embedded[0, list(inserts)] = torch.stack(list(map(embed, inserts.values()))).to(embedded)
            return embedded

        inputs = {"input_ids": torch.tensor([[token for _, token, _ in steps]])}
        if self.branches:
            inputs["position_ids"] = torch.tensor([self._depths[first:]])
            inputs["attention_mask"] = self._mask(first, model.network.dtype)
        with on_output(model.network.get_input_embeddings(), replace, "the input embedding"):
            output = model.network(
                **{name: tensor.to(model.device) for name, tensor in inputs.items()},
                logits_to_keep=torch.tensor(at) - first,
                use_cache=cache is not None,
                **({} if cache is None else {"past_key_values": cache}),
            )
        logits: Tensor = output.logits[0].float()
        return logits

    def _mask(self, first: int, dtype: torch.dtype) -> Tensor:
        seen = np.eye(len(self), dtype=bool)
        for node, (parent, _, _) in enumerate(self._nodes):
            if parent >= 0:
                seen[node] |= seen[parent]
        hidden = torch.from_numpy(~seen[None, None, first:])
        return torch.zeros(hidden.shape, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)


def grow(model: Model, paths: Sequence[Path], size: int | None = None, new_tokens: int = 0) -> Iterator[Tree]:
    """The paths as trees of about `size` tokens. Where attention is not plain, each path is a tree alone."""
    check_rows(model, [Row(path.tokens) for path in paths], new_tokens)
    # Attention grows with the square of a tree, which a CPU feels sooner.
    size = size or (448 if model.device.type == "cpu" else 2048)
    longest = max((len(path.tokens) for path in paths), default=0)
    branches = shared_decoder.suits(model, longest + new_tokens)
    tree = Tree(branches=branches)
    for number in sorted(range(len(paths)), key=lambda number: paths[number].tokens):
        if len(tree) and (not branches or len(tree) + len(paths[number].tokens) > size):
            yield tree
            tree = Tree(branches=branches)
        for position in range(len(paths[number].tokens)):
            tree.extend(number, *paths[number].step(position))
    if len(tree):
        yield tree


@torch.inference_mode()
def continue_greedily(
    model: Model, paths: Sequence[Path], embed: Embed | None, new_tokens: int
) -> Iterator[tuple[int, list[int]]]:
    """Each path's number and its likeliest continuation, less the end token."""
    ends, linears = model.end_tokens, Linears(model, pack=True)
    for tree in grow(model, paths, new_tokens=new_tokens):
        cache = DynamicCache() if tree.branches else None
        drawn: dict[int, list[int]] = {number: [] for number in tree.paths}
        following: dict[int, int] = {}
        while drawn:
            # A path can grow into a node that is already cached, so every node's next token is kept.
            tips = {tree.paths[number][-1] for number in drawn}
            if not following:
                tips |= _below(tree, tips)
            if wanted := sorted(tips - set(following)):
                with linears.applied():
                    logits = tree.logits(model, wanted, embed, cache)
                if not logits.isfinite().all():
                    raise InstrumentError(
                        f"{model.checkpoint.source} gave non-finite logits. Use bf16 or fp32."
                    )
                following |= zip(wanted, logits.argmax(-1).tolist(), strict=True)
            for number in list(drawn):
                token = following[tree.paths[number][-1]]
                drawn[number] += [] if token in ends else [token]
                if token in ends or len(drawn[number]) == new_tokens:
                    yield number, drawn.pop(number)
                else:
                    tree.extend(number, token)


def _below(tree: Tree, tips: set[int]) -> set[int]:
    """The nodes that follow one of `tips`, as when one prompt is the beginning of another."""
    return {
        node
        for nodes in tree.paths.values()
        for node in nodes[next(place for place, node in enumerate(nodes) if node in tips) :]
    }
