"""Block outputs, and logits read from them.

Outputs are read by our own hooks, after any steering. `output_hidden_states` would miss the steering
at its own block, and gives the last block already normed.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from harness.engine import memory
from harness.engine.hooks import Steering, StopForward, on_output
from harness.engine.linear import Linears
from harness.engine.model import Model, check_layer, check_rows, non_finite
from harness.engine.values import Array, Row
from harness.errors import InstrumentError, PaperspecError

# From [rows, tokens, width] and each row's length to what is kept of each row.
Reduce = Callable[[Tensor, Tensor], Tensor]


def capture(
    model: Model, rows: Sequence[Row], layers: Sequence[int], at: Literal["last", "mean"] = "last"
) -> Array:
    """Block outputs as [rows, layers, width], at each row's last token or averaged over its tokens."""
    if at not in _REDUCE:
        raise PaperspecError(f"at is {at!r}; use last or mean.")
    _check(model, rows, layers)
    result = np.empty((len(rows), len(layers), model.width), np.float32)
    waiting = sorted(range(len(rows)), key=lambda index: -len(rows[index].tokens))
    budget, limit = memory.tokens_per_pass(model), model.checkpoint.batch_size or len(rows)
    while waiting:
        batch = waiting[: max(1, min(limit, budget // len(rows[waiting[0]].tokens)))]
        try:
            result[batch] = _read(model, [rows[index] for index in batch], layers, _REDUCE[at])
            del waiting[: len(batch)]
            continue
        except (RuntimeError, MemoryError) as error:
            if not memory.is_out_of_memory(error):
                raise
        limit = memory.halved(model, len(batch))
    return result


def capture_all(model: Model, row: Row, layers: Sequence[int]) -> Array:
    """Block outputs as [layers, tokens, width]."""
    _check(model, [row], layers)
    return np.asarray(_read(model, [row], layers, lambda hidden, _: hidden)[0])


def logits(model: Model, rows: Sequence[Row]) -> Array:
    """Next-token logits as [rows, vocabulary]."""
    result = _unembed(model, capture(model, rows, [model.layers - 1])[:, 0])
    for index in np.flatnonzero(~np.isfinite(result).all(-1)):
        raise non_finite(model, rows[index], "logits")
    return result


def lens(model: Model, hidden: Array) -> Array:
    """The logits that the model would give if `hidden`, [..., width], came out of its last block."""
    if np.shape(hidden)[-1:] != (model.width,):
        raise PaperspecError(f"The lens got shape {np.shape(hidden)}; the last axis must be {model.width}.")
    result = _unembed(model, np.reshape(hidden, (-1, model.width)))
    if not np.isfinite(result).all():
        raise InstrumentError(f"The lens gave non-finite logits in {model.checkpoint.dtype}.")
    return result.reshape(*np.shape(hidden)[:-1], result.shape[-1])


@torch.inference_mode()
def _unembed(model: Model, hidden: Array) -> Array:
    """Swaps the states in behind one dummy token, so the model's own norm, scale and soft cap apply."""
    result = np.empty((len(hidden), model.vocabulary), np.float32)
    dummy = torch.zeros((1, 1), dtype=torch.long, device=model.device)
    linears = Linears(model, pack=False)
    for first in range(0, len(hidden), 512):
        states = torch.tensor(hidden[first : first + 512, None])
        with (
            linears.applied(),
            on_output(model.blocks[-1], states.to, f"the lens at layer {model.layers - 1}"),
        ):
            output = model.network(input_ids=dummy, use_cache=False)
        result[first : first + 512] = output.logits[:, 0].float().cpu().numpy()
    return result


def last_position(hidden: Tensor, lengths: Tensor) -> Tensor:
    return hidden[torch.arange(len(hidden), device=hidden.device), lengths - 1]


def _mean(hidden: Tensor, lengths: Tensor) -> Tensor:
    pads = torch.arange(hidden.shape[1], device=hidden.device) >= lengths[:, None]
    return hidden.float().masked_fill(pads[..., None], 0).sum(1) / lengths[:, None]


_REDUCE: dict[str, Reduce] = {"last": last_position, "mean": _mean}


def _check(model: Model, rows: Sequence[Row], layers: Sequence[int]) -> None:
    if not len(layers):
        raise PaperspecError("Name at least one layer to capture.")
    for layer in layers:
        check_layer(model, layer)
    check_rows(model, rows)


def right_padded(rows: Sequence[Row]) -> Tensor:
    """Pads on the right shift no position, and a causal model never attends to them, so they need no mask."""
    longest = max(len(row.tokens) for row in rows)
    return torch.tensor([[*row.tokens, *[0] * (longest - len(row.tokens))] for row in rows])


@torch.inference_mode()
def _read(model: Model, rows: Sequence[Row], layers: Sequence[int], reduce: Reduce) -> Array:
    tokens, deepest, blocks = right_padded(rows).to(model.device), max(layers), model.blocks
    lengths = torch.tensor([len(row.tokens) for row in rows])
    kept: dict[int, Tensor] = {}

    def keep(layer: int, hidden: Tensor) -> Tensor:
        kept[layer] = reduce(hidden, lengths.to(hidden.device)).to("cpu", torch.float32, copy=True)
        if layer == deepest:
            raise StopForward
        return hidden

    steering = Steering([row.steer if row.steer and row.steer.layer <= deepest else None for row in rows])
    with Linears(model, pack=False).applied(), ExitStack() as stack:
        # Steering goes first, so that a reader at the same block sees it.
        stack.enter_context(steering.applied(blocks, torch.arange(tokens.shape[1])[None]))
        for layer in set(layers):
            name = f"the capture at layer {layer}"
            if steer := next((row.steer for row in rows if row.steer and row.steer.layer == layer), None):
                name = f"the injection and capture at layer {layer} (dose {steer.dose:.4g})"
            stack.enter_context(on_output(blocks[layer], partial(keep, layer), name))
        with suppress(StopForward):
            model.network(
                input_ids=tokens, attention_mask=torch.ones_like(tokens), use_cache=False, logits_to_keep=1
            )
    for layer in sorted(kept):
        for index in (~kept[layer].flatten(1).isfinite().all(1)).nonzero().flatten().tolist():
            raise non_finite(model, rows[index], f"activations at layer {layer}")
    return torch.stack([kept[layer] for layer in layers], 1).numpy()
