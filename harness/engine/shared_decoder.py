"""The default decoder: one prefill for each distinct row, and finished rows replaced from the queue."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from harness.engine import attention, memory
from harness.engine.activations import last_position, right_padded
from harness.engine.cohort import Cohort
from harness.engine.hooks import Steering
from harness.engine.linear import Linears
from harness.engine.model import Model
from harness.engine.sampler import Reply, Sampler
from harness.engine.values import Row, Sampling

# Model types whose attention is plain causal softmax. Each is tested against `generate`.
ARCHITECTURES = (
    *("gemma", "gemma3_text", "gpt2", "gpt_neox", "llama", "mistral", "mixtral", "olmo2", "phi3"),
    *("qwen2", "qwen2_moe", "qwen3", "qwen3_moe"),
)


def suits(model: Model, length: int) -> bool:
    """Whether rows of up to `length` tokens meet nothing but plain causal attention."""
    config = model.config
    window = getattr(config, "sliding_window", None)
    windowed = "sliding_attention" in (getattr(config, "layer_types", None) or ["sliding_attention"])
    # These rotary embeddings change with the longest row of the batch.
    rope = str(getattr(config, "rope_parameters", ""))
    return (
        config.model_type in ARCHITECTURES
        and not (window and windowed and length > window)
        and not getattr(config, "attn_logit_softcapping", None)
        and not getattr(config, "use_bidirectional_attention", None)
        and not any(kind in rope for kind in ("dynamic", "longrope"))
    )


@torch.inference_mode()
def run(
    model: Model, groups: list[list[Reply]], sampling: Sampling, capacity: int, linears: Linears
) -> Iterator[Reply]:
    """`groups` hold the replies of equal rows."""
    waiting = deque(
        sorted(groups, key=lambda g: (-len(g).bit_length(), -len(g[0].row.tokens), g[0].row.tokens))
    )
    sampler, blocks = Sampler(model, sampling), model.blocks
    cohorts: list[Cohort] = []
    live: list[Reply] = []
    while waiting or live:
        if waiting and len(live) <= capacity // 2:
            for cohort in cohorts:
                cohort.free_finished()
            admitted = _admit(waiting, capacity - len(live))
            for alike in admitted:
                prompts, logits = _prefill(model, [group[0].row for group in alike], linears)
                cohorts.append(Cohort(alike, prompts, sampling.max_new_tokens - 1))
                sizes = torch.tensor([len(group) for group in alike], device=logits.device)
                sampler.advance(cohorts[-1].replies, logits.repeat_interleave(sizes, 0))
            del prompts, logits
            live = [reply for cohort in cohorts for reply in cohort.replies]
            steering = Steering([reply.row.steer for reply in live])
        else:
            with linears.applied():
                sampler.advance(live, _step(model, blocks, cohorts, live, steering))
        if finished := [reply for reply in live if reply.completion]:
            yield from finished
            places = {reply: place for place, reply in enumerate(live)}
            for cohort in cohorts:
                cohort.drop_finished()
            cohorts = [cohort for cohort in cohorts if cohort.replies]
            live = [reply for cohort in cohorts for reply in cohort.replies]
            steering = steering.of(torch.tensor([places[reply] for reply in live], dtype=torch.long))


def _admit(waiting: deque[list[Reply]], room: int) -> list[list[list[Reply]]]:
    """Takes groups off the queue, as cohorts that pad neither rows nor prompts to more than double.

    A group is split, and so prefilled twice, only when it alone is larger than the room.
    """
    if len(waiting[0]) > room:
        group = waiting.popleft()
        waiting.extendleft([group[room:], group[:room]])
    cohorts: dict[tuple[int, int], list[list[Reply]]] = {}
    while waiting and len(waiting[0]) <= room:
        group = waiting.popleft()
        room -= len(group)
        cohorts.setdefault((len(group).bit_length(), len(group[0].row.tokens).bit_length()), []).append(group)
    return list(cohorts.values())


def _prefill(model: Model, rows: Sequence[Row], linears: Linears) -> tuple[list[Tensor], Tensor]:
    """Each layer's keys and values for distinct rows, and the logits of their first new token."""
    tokens = right_padded(rows).to(model.device)
    lengths = torch.tensor([len(row.tokens) for row in rows])
    positions = torch.arange(tokens.shape[1], device=model.device)[None]
    # A single prompt goes in as one row, and fans out where the first vectors are added to it.
    single = len({row.tokens for row in rows}) == 1
    site = min((row.steer.layer for row in rows if row.steer), default=model.layers)
    prompts: list[Tensor] = []

    def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        shared = single and layer <= site
        if layer == len(prompts):
            prompts.append(key.new_empty(2, 1 if shared else len(rows), *key.shape[1:]))
        keys, values = prompts[layer] if shared else prompts[layer][:, chunk]
        keys[:], values[:] = key, value
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, is_causal=True, scale=scale, enable_gqa=True
        ).transpose(1, 2)

    def last_only(_head: torch.nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        hidden = inputs[0].expand(len(rows[chunk]), -1, -1)
        return last_position(hidden, lengths[chunk].to(hidden.device))[:, None]

    logits = []
    size = max(1, memory.tokens_per_pass(model) // tokens.shape[1])
    for first in range(0, len(rows), size):
        chunk = slice(first, first + size)
        with (
            Steering([row.steer for row in rows[chunk]]).applied(model.blocks, positions),
            model.network.get_output_embeddings().register_forward_pre_hook(last_only),
            linears.applied(),
        ):
            logits.append(_forward(model, tokens[:1] if single else tokens[chunk], positions, attend))
    return prompts, torch.cat(logits)


def _step(
    model: Model, blocks: torch.nn.ModuleList, cohorts: list[Cohort], live: list[Reply], steering: Steering
) -> Tensor:
    newest = [(reply.tokens[-1], len(reply.row.tokens) + len(reply.tokens) - 1) for reply in live]
    tokens, positions = torch.tensor(newest, device=model.device).split(1, dim=1)
    sizes = [len(cohort.replies) for cohort in cohorts]

    def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        parts = zip(cohorts, query.split(sizes), key.split(sizes), value.split(sizes), strict=True)
        return torch.cat([cohort.attend(layer, q, k, v, scale) for cohort, q, k, v in parts])

    with steering.applied(blocks, positions):
        return _forward(model, tokens, positions, attend)


def _forward(model: Model, tokens: Tensor, positions: Tensor, attend: attention.Attend) -> Tensor:
    with attention.replaced(model, attend):
        output: Any = model.network(input_ids=tokens, position_ids=positions, use_cache=False)
    logits: Tensor = output.logits[:, -1]
    return logits
