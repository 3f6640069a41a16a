"""Frozen linear layers through oneDNN in both directions, for training adapters on x86 CPUs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from harness.engine import memory
from harness.engine.linear import _suits
from harness.engine.model import Model


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, there: Tensor, back: Tensor, bias: Tensor | None, states: Tensor) -> Any:
        context.back = back
        return torch.ops.mkldnn._linear_pointwise.default(states, there, bias, "none", [], "")

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Any:
        product = torch.ops.mkldnn._linear_pointwise.default
        return None, None, None, product(gradients[0].contiguous(), context.back, None, "none", [], "")


@contextmanager
def fast_frozen_layers(model: Model) -> Iterator[None]:
    """Keeps two more copies of the frozen weights, in the kernel's own layout, if memory allows."""
    modules: list[Any] = [
        module
        for module in model.network.modules()
        if _suits(module) and not any(weight.requires_grad for weight in module.parameters())
    ]
    if 2 * sum(module.weight.nbytes for module in modules) > memory.free_bytes(model):
        modules = []
    try:
        for module in modules:
            there, back = (
                torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 256)
                for weight in (module.weight, module.weight.T)
            )
            vars(module)["forward"] = partial(_Product.apply, there, back, module.bias)
        yield
    finally:
        for module in modules:
            vars(module).pop("forward", None)
