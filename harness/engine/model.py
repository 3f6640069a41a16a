"""A loaded model, and what may be asked of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from harness.engine.checkpoint import Checkpoint
from harness.engine.values import Row
from harness.errors import InstrumentError, PaperspecError


@dataclass(frozen=True, eq=False)
class Model:
    network: Any
    tokenizer: Any
    checkpoint: Checkpoint

    @property
    def config(self) -> Any:
        """The language model's settings, which a multimodal checkpoint nests."""
        return self.network.config.get_text_config()

    @property
    def layers(self) -> int:
        return int(self.config.num_hidden_layers)

    @property
    def width(self) -> int:
        return int(self.config.hidden_size)

    @property
    def vocabulary(self) -> int:
        return int(self.config.vocab_size)

    @property
    def device(self) -> torch.device:
        """Where tokens go in. Blocks may sit on other devices."""
        return torch.device(self.network.get_input_embeddings().weight.device)

    @property
    def blocks(self) -> torch.nn.ModuleList:
        # The text decoder is searched first, because a vision tower can have as many blocks.
        for root in (self.network.get_decoder(), self.network):
            for module in root.modules():
                if isinstance(module, torch.nn.ModuleList) and len(module) == self.layers:
                    return module
        raise PaperspecError(f"{self.checkpoint.source}: found no list of {self.layers} blocks to hook.")

    @property
    def end_tokens(self) -> frozenset[int]:
        declared = (
            self.network.generation_config.eos_token_id,
            getattr(self.network.config, "eos_token_id", None),
            getattr(self.config, "eos_token_id", None),
            self.tokenizer.eos_token_id,
        )
        return frozenset(int(token) for ids in declared if ids is not None for token in np.ravel(ids))


def check_layer(model: Model, layer: int) -> None:
    if not 0 <= layer < model.layers:
        raise PaperspecError(
            f"{model.checkpoint.source} has blocks 0 to {model.layers - 1}; there is no layer {layer}."
        )


def check_rows(model: Model, rows: Sequence[Row], new_tokens: int = 0) -> None:
    """Refuses, before any work, rows that would fail midway or be silently misread."""
    source, vocabulary, width = model.checkpoint.source, model.vocabulary, model.width
    context = getattr(model.config, "max_position_embeddings", None)
    for index, row in enumerate(rows):
        length = len(row.tokens)
        if not length:
            raise PaperspecError(f"Row {index} has no tokens; give it a prompt.")
        if context and context > 0 and length + new_tokens > context:
            asked = f"{length} prompt tokens" + (f" and {new_tokens} new ones" if new_tokens else "")
            raise PaperspecError(
                f"Row {index} needs {asked}, past the context length of {source} ({context}). Shorten it."
            )
        if min(row.tokens) < 0 or max(row.tokens) >= vocabulary:
            raise PaperspecError(
                f"Row {index} has a token outside the {vocabulary} of {source}; encode it with this model."
            )
        if row.steer is None:
            continue
        check_layer(model, row.steer.layer)
        if np.shape(row.steer.vector) != (width,):
            raise PaperspecError(
                f"Row {index} steers with a vector of shape {np.shape(row.steer.vector)}, "
                f"but {source} has width {width}."
            )
        last = length - 1 + max(new_tokens - 1, 0)
        if not 0 <= row.steer.start <= last:
            raise PaperspecError(
                f"Row {index} steers from position {row.steer.start}, but its positions are 0 to {last}."
            )


def non_finite(model: Model, row: Row, place: str) -> InstrumentError:
    steer = row.steer
    cause = f"a dose of {steer.dose:.4g} at layer {steer.layer}" if steer else "no steering"
    advice = "Use bf16 or fp32" if model.checkpoint.dtype == "fp16" else "Check the weights and the vector"
    return InstrumentError(
        f"{model.checkpoint.source} gave non-finite {place} in {model.checkpoint.dtype}, with {cause}. "
        f"{advice}{', or lower the dose' if steer else ''}."
    )
