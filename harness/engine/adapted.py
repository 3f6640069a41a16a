"""A checkpoint with a PEFT adapter on top. Nothing here imports torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from harness.engine.checkpoint import Checkpoint
from harness.errors import PaperspecError
from harness.store.files import digest

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"


@dataclass(frozen=True, kw_only=True)
class Adapted(Checkpoint):
    """`source` is the adapter's folder. Loading merges it into `base`, so it runs at the base's speed."""

    base: Checkpoint = field(compare=False)

    @classmethod
    def of(cls, base: Checkpoint, folder: Path, content_hash: str) -> Self:
        for name in (CONFIG, WEIGHTS):
            if not (folder / name).is_file():
                raise PaperspecError(
                    f"{folder}: no {name}. An adapter is a folder written by PEFT's `save_pretrained`; "
                    "pickled weights (.bin) are never read."
                )
        revision = digest(f"{base.revision} {content_hash}")
        return cls(str(folder), revision, base.dtype, base.format, base.device, base.batch_size, base=base)
