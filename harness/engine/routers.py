"""Which experts a mixture-of-experts model sends each token to."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.engine.activations import capture
from harness.engine.model import Model
from harness.engine.values import Routing, Row
from harness.errors import InstrumentError, PaperspecError

_TOP_K = ("num_experts_per_tok", "moe_topk", "moe_k", "top_k_experts")


def routing(model: Model, row: Row) -> Routing:
    """Each router's linear output, computed from its input: some routers return probabilities."""
    gates = {layer: gate for layer, block in enumerate(model.blocks) if (gate := _gate(block)) is not None}
    top_k = next((k for name in _TOP_K if (k := getattr(model.config, name, None))), None)
    if not gates or not isinstance(top_k, int):
        raise PaperspecError(
            f"{model.checkpoint.source} has no expert router: routing needs a mixture-of-experts model."
        )
    seen: dict[int, Tensor] = {}

    def keep(layer: int, gate: Any, inputs: tuple[Tensor, ...]) -> None:
        states = inputs[0].reshape(len(row.tokens), -1).to(gate.weight)
        seen[layer] = torch.nn.functional.linear(states, gate.weight, getattr(gate, "bias", None))

    with ExitStack() as stack:
        for layer, gate in gates.items():
            stack.enter_context(gate.register_forward_pre_hook(partial(keep, layer)))
        capture(model, [row], [max(gates)])
    for layer in gates.keys() - seen.keys():
        raise InstrumentError(f"Dead hook: the router at layer {layer} never ran, so nothing was measured.")
    return Routing(tuple(gates), np.stack([seen[layer].float().cpu().numpy() for layer in gates]), top_k)


def _gate(block: torch.nn.Module) -> Any:
    for name, module in block.named_modules():
        if name.rpartition(".")[2] in ("gate", "router"):
            for part in module.modules():
                if isinstance(weight := getattr(part, "weight", None), Tensor) and weight.ndim == 2:
                    return part
    return None
