"""What a model is asked and taught. Nothing here imports torch."""

from dataclasses import dataclass

import numpy as np

from harness.engine import Turn
from harness.engine.values import Array

MAPS = "maps.safetensors"
"""Beside a trained explainer's weights: how it takes in a vector."""
OPEN, CLOSE = "[", "]"
"""The marker tokens around a vector. They are ordinary text, so no vocabulary has to grow."""


@dataclass(frozen=True)
class Vector:
    """A direction in the target's residual stream, after block `layer`. Its length is not shown."""

    layer: int
    values: Array

    def _identity(self) -> tuple[int, bytes]:
        return self.layer, np.asarray(self.values, np.float32).tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vector) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())


@dataclass(frozen=True)
class Question:
    """`vector` enters as one token between `text` and `after`."""

    system: str
    text: str
    vector: Vector | None = None
    after: str = ""

    def turns(self, placeholder: str = "0") -> list[Turn]:
        text = f"{self.text}{OPEN}{placeholder}{CLOSE}{self.after}" if self.vector else self.text
        return [*([Turn("system", self.system)] if self.system else []), Turn("user", text)]


@dataclass(frozen=True)
class Example:
    """Examples of one `group` are batched together, so that their common tokens are computed once."""

    question: Question
    answer: str
    group: str


def ask(system: str, template: str, vector: Vector | None = None, **fields: str) -> Question:
    # The template is cut before it is filled, so a prompt that says "{vector}" stays text.
    before, _, after = template.partition("{vector}")
    filled = fields | ({"layer": str(vector.layer)} if vector else {})
    return Question(system, before.format(**filled), vector, after.format(**filled))
