"""Measurements of single attention heads, through TransformerLens."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from harness import engine
from harness.engine import Checkpoint
from harness.engine.values import Array
from harness.errors import InstrumentError, PaperspecError
from harness.studies.authority.measure import LAST, Reply, Speaker, Turns, encode, text_span

Head = tuple[int, int]
"""Layer and head, both from 0."""


def bridged(checkpoint: Checkpoint) -> Any:
    """TransformerLens rewraps the modules that it is given, so it gets copies that share the weights."""
    from transformer_lens.model_bridge.sources import build_bridge_from_module

    shared = engine.load(checkpoint).network
    network = copy.deepcopy(shared, {id(weight): weight for weight in shared.parameters()})
    network.set_attn_implementation("eager")
    try:
        return build_bridge_from_module(network, type(network).__name__, hf_config=network.config)
    except ValueError as error:
        raise PaperspecError(
            f"TransformerLens cannot read the heads of {checkpoint.source}: {error}"
        ) from error


def _numpy(tensor: Any) -> Array:
    return np.asarray(tensor.detach().float().cpu().numpy())


def head_scores(checkpoint: Checkpoint, directions: Array) -> Array:
    """‖W_O W_V d‖ as [layers, heads], where `directions[layer]` is d at that layer's input."""
    scores = []
    for block, direction in zip(bridged(checkpoint).blocks, directions, strict=True):
        values, outputs = direction @ _numpy(block.attn.W_V), _numpy(block.attn.W_O)
        grouped = values.repeat(len(outputs) // len(values), axis=0)
        scores.append(np.linalg.norm(np.einsum("hv,hvw->hw", grouped, outputs), axis=-1))
    return np.stack(scores)


def head_readings(
    requests: Sequence[tuple[Turns, Reply, dict[str, str]]], speaker: Speaker, heads: Sequence[Head]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """At the reply's last answer token, each head's attention, value-weighted output and addition to the
    residual. A request names the parts of its prompt whose tokens are to be found."""
    import torch

    bridge, device = bridged(speaker.checkpoint), engine.load(speaker.checkpoint).device
    names = [f"blocks.{layer}.attn.hook_{part}" for layer, _ in heads for part in ("pattern", "z")]
    writes = np.stack([_numpy(bridge.blocks[layer].attn.W_O[head]) for layer, head in heads])
    for index, (turns, reply, parts) in enumerate(requests):
        prompt, (forced,) = encode(speaker, turns, [reply])
        tokens = prompt.tokens + forced.through(LAST)
        with torch.no_grad():
            _, cache = bridge.run_with_cache(
                torch.tensor([tokens], device=device), names_filter=names, stop_at_layer=max(heads)[0] + 1
            )
        if missing := [name for name in names if name not in cache]:
            raise InstrumentError(f"Dead hook: TransformerLens's {missing[0]} never ran.")
        patterns = np.stack([_numpy(cache[f"blocks.{n}.attn.hook_pattern"][0, h, -1]) for n, h in heads])
        outputs = np.stack([_numpy(cache[f"blocks.{n}.attn.hook_z"][0, -1, h]) for n, h in heads])
        spans = {name: text_span(prompt, text, last=name != "prefix") for name, text in parts.items()}
        record = {"tokens": tokens, "spans": {name: (s.start, s.stop) for name, s in spans.items()}}
        added = np.einsum("hv,hvw->hw", outputs, writes)
        yield index, record | {"patterns": patterns, "outputs": outputs, "added": added}
