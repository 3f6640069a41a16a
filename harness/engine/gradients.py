"""Integrated gradients, from input embeddings to a direction in the activations."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from harness.engine import memory
from harness.engine.hooks import StopForward, on_output
from harness.engine.model import Model, check_layer, check_rows, non_finite
from harness.engine.scoring import Site, site_module
from harness.engine.values import Array, Row
from harness.errors import PaperspecError


@dataclass(frozen=True)
class Attribution:
    by_token: Array
    change: float
    """What `by_token` would add up to if the integral were exact."""


def integrated_gradients(
    model: Model,
    tokens: tuple[int, ...],
    span: range,
    baseline: Sequence[int],
    *,
    layer: int,
    direction: Array,
    steps: int,
    site: Site = "residual",
) -> Attribution:
    """What each token of `span` adds to the last token's projection on `direction`.

    The path starts from the mean embedding of the `baseline` tokens. From zeros, the first norm would
    undo the scaling, and the whole change would happen in an instant that no step sees.
    """
    check_layer(model, layer)
    check_rows(model, [Row(tokens), Row(tuple(baseline))])
    if not 0 <= span.start < span.stop <= len(tokens) or steps < 1:
        raise PaperspecError(f"Cannot attribute to {span} of {len(tokens)} tokens in {steps} steps.")
    embed, where = model.network.get_input_embeddings(), slice(span.start, span.stop)
    ids = torch.tensor(tokens, device=model.device)
    start = embed(torch.tensor(baseline, device=model.device)).float().mean(0)
    way = embed(ids[where]).float() - start

    def projections(points: Tensor) -> Tensor:
        kept = []

        def swap(embedded: Tensor) -> Tensor:
            return torch.cat([embedded[:, : span.start], points.to(embedded), embedded[:, span.stop :]], 1)

        def keep(hidden: Tensor) -> Tensor:
            kept.append(hidden.reshape(len(points), -1, model.width)[:, -1].float())
            raise StopForward

        with (
            on_output(embed, swap, "the interpolation of the embeddings"),
            on_output(site_module(model, layer, site), keep, f"the capture at layer {layer}"),
            suppress(StopForward),
        ):
            model.network(input_ids=ids.expand(len(points), -1), use_cache=False)
        return kept[0] @ torch.tensor(direction).to(kept[0])

    nodes, weights = (torch.from_numpy(part).to(way) for part in np.polynomial.legendre.leggauss(steps))
    # The backward pass keeps every layer's activations, where a forward pass keeps one layer's.
    rows = model.checkpoint.batch_size or max(1, memory.tokens_per_pass(model) // (4 * len(tokens)))
    total = torch.zeros_like(way)
    for along, weight in zip(((nodes + 1) / 2).split(rows), (weights / 2).split(rows), strict=True):
        with torch.enable_grad():
            points = (start + along[:, None, None] * way).requires_grad_()
            (slopes,) = torch.autograd.grad(projections(points).sum(), points)
        total += (weight[:, None, None] * slopes).sum(0)
    if not total.isfinite().all():
        raise non_finite(model, Row(tokens), f"gradients of layer {layer}")
    before, after = projections(torch.stack([start.expand_as(way), start + way])).tolist()
    return Attribution((total * way).sum(-1).cpu().numpy(), after - before)
