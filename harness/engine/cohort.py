"""Keys and values of rows that started together: one copy of each prompt's, and each row's own after it."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from harness.engine import attention, memory
from harness.engine.sampler import Reply


@dataclass(frozen=True)
class _Seating:
    """Lays queries out as one matrix for each prompt and key head, and takes the results back."""

    there: Tensor
    back: Tensor
    bias: Tensor | None


class Cohort:
    """`prompts` holds, for each layer, [keys and values, prompts, key heads, tokens, head width].

    A layer below every injection site may hold a single prompt, which all rows then share.
    """

    def __init__(self, groups: list[list[Reply]], prompts: list[Tensor], new_tokens: int) -> None:
        self.replies = [reply for group in groups for reply in group]
        self._owners = [owner for owner, group in enumerate(groups) for _ in group]
        self._lengths = [len(group[0].row.tokens) for group in groups]
        self._prompts = prompts
        self._own = [
            memory.empty(prompt, 2, len(self.replies), prompt.shape[2], new_tokens, prompt.shape[4])
            for prompt in prompts
        ]
        self._seatings: dict[tuple[int, torch.device], _Seating] = {}

    @property
    def _drawn(self) -> int:
        return len(self.replies[0].tokens)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """One new token of each row. Query heads that share a key head ride along as extra queries."""
        rows, heads, _, width = query.shape
        drawn, prompt = self._drawn, self._prompts[layer]
        keys, values = self._own[layer][:, :rows, :, :drawn].unbind()
        keys[:, :, -1:], values[:, :, -1:] = key, value
        query = query.reshape(rows, key.shape[1], -1, width).float() * scale
        own = attention.part(query, keys, values, None)

        seating = self._seating(prompt, heads)
        seated = query.reshape(-1, width).index_select(0, seating.there).view(*prompt.shape[1:3], -1, width)
        output, total = attention.part(seated, prompt[0], prompt[1], seating.bias)
        shared = (
            output.view(-1, width).index_select(0, seating.back).view(query.shape),
            total.view(-1).index_select(0, seating.back).view(query.shape[:3]),
        )
        return attention.merged(shared, own).reshape(rows, 1, heads, width)

    def _seating(self, prompt: Tensor, heads: int) -> _Seating:
        _, prompts, key_heads, longest, _ = prompt.shape
        if (prompts, prompt.device) not in self._seatings:
            owners = self._owners if prompts > 1 else [0] * len(self._owners)
            taken: Counter[int] = Counter()
            ranks = []
            for owner in owners:
                ranks.append(taken[owner])
                taken[owner] += 1
            seats, riders = max(taken.values()), heads // key_heads
            owner_of, rank_of = torch.tensor([owners, ranks])[..., None, None]
            head, place = torch.arange(key_heads)[:, None], rank_of * riders + torch.arange(riders)
            # Empty seats repeat the first query, and their results are never read.
            there = torch.zeros(prompts, key_heads, seats * riders, dtype=torch.long)
            there[owner_of, head, place] = torch.arange(len(owners) * heads).view(-1, key_heads, riders)
            back = (owner_of * key_heads + head) * seats * riders + place
            bias = None
            if min(self._lengths) < longest:
                pads = torch.arange(longest) >= torch.tensor(self._lengths)[:, None, None, None]
                bias = torch.where(pads, -torch.inf, 0).to(prompt.device)
            self._seatings[prompts, prompt.device] = _Seating(
                there.flatten().to(prompt.device), back.flatten().to(prompt.device), bias
            )
        return self._seatings[prompts, prompt.device]

    def drop_finished(self) -> None:
        """Fills the gaps with rows from the end, which moves least."""
        alive = [place for place, reply in enumerate(self.replies) if reply.completion is None]
        if len(alive) == len(self.replies):
            return
        gaps = [place for place in range(len(alive)) if self.replies[place].completion]
        order, written = list(range(len(alive))), self._drawn - 1
        movers = alive[len(alive) - len(gaps) :]
        for gap, mover in zip(gaps, movers, strict=True):
            order[gap] = mover
        if gaps:
            into, out_of = torch.tensor([gaps, movers])
            for own in self._own:
                own[:, into, :, :written] = own[:, out_of, :, :written]
        self.replies = [self.replies[place] for place in order]
        self._owners = [self._owners[place] for place in order]
        self._seatings.clear()
        if self.replies and len(set(self._owners)) <= len(self._lengths) // 2:
            self._free_prompts()

    def free_finished(self) -> None:
        """Gives back the memory of the rows that were dropped."""
        self._free_prompts()
        rows, written = len(self.replies), self._drawn - 1
        for layer, own in enumerate(self._own):
            if own.shape[1] > rows:
                self._own[layer] = memory.empty(own, 2, rows, *own.shape[2:])
                self._own[layer][:, :, :, :written] = own[:, :rows, :, :written]

    def _free_prompts(self) -> None:
        kept = {owner: place for place, owner in enumerate(sorted(set(self._owners)))}
        if len(kept) == len(self._lengths):
            return
        self._owners = [kept[owner] for owner in self._owners]
        self._lengths = [self._lengths[owner] for owner in kept]
        for layer, prompt in enumerate(self._prompts):
            if prompt.shape[1] > 1:
                self._prompts[layer] = prompt[:, list(kept), :, : max(self._lengths)]
        self._seatings.clear()
