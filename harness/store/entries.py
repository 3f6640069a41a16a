"""One stored result as a file: a line of JSON, or safetensors when it holds arrays. Never a pickle."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from harness.errors import PaperspecError
from harness.store.files import write_atomically

_ARRAY, _PAIRS = "$array", "$pairs"


def write(stem: Path, entry: dict[str, Any]) -> dict[str, Any]:
    """Save an entry and return it as it will read back, so a first and a stored run see the same types."""
    arrays: dict[str, NDArray[Any]] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            arrays[str(len(arrays))] = np.array(value, order="C")
            return {_ARRAY: str(len(arrays) - 1)}
        raise PaperspecError(
            f"{stem.parent.parent.name} returned a {type(value).__name__}, which cannot be stored. "
            "Return text, numbers, lists, dicts and numeric numpy arrays."
        )

    text = json.dumps(_with_keys_kept(entry), default=encode)
    if arrays:
        write_atomically(stem.with_suffix(".safetensors"), safetensors.numpy.save(arrays, {"entry": text}))
    else:
        write_atomically(stem.with_suffix(".jsonl"), text + "\n")
    stem.with_suffix(".jsonl" if arrays else ".safetensors").unlink(missing_ok=True)
    return _decode(text, arrays)


def read(stem: str | Path) -> dict[str, Any] | None:
    """The entry, or None when it is absent or was cut short, so that it is measured again."""
    try:
        try:
            # A stored run reads tens of thousands of these, and pathlib would take most of its time.
            with open(f"{stem}.jsonl", "rb") as line:  # noqa: PTH123
                return _decode(line.read().decode(), {})
        except FileNotFoundError:
            with safetensors.safe_open(f"{stem}.safetensors", "numpy") as file:
                names = file.keys()
                return _decode(file.metadata()["entry"], {name: file.get_tensor(name) for name in names})
    except (FileNotFoundError, NotADirectoryError, ValueError, safetensors.SafetensorError):
        return None


def _with_keys_kept(value: Any) -> Any:
    """JSON would turn the keys of `{0: ..., 0.5: ...}` into text."""
    if isinstance(value, (list, tuple)):
        return [_with_keys_kept(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: _with_keys_kept(item) for key, item in value.items()}
    plain = all(isinstance(key, str) and key not in (_ARRAY, _PAIRS) for key in kept)
    return kept if plain else {_PAIRS: list(kept.items())}


def _decode(text: str, arrays: dict[str, NDArray[Any]]) -> dict[str, Any]:
    def restore(value: dict[str, Any]) -> Any:
        if _PAIRS in value:
            return {tuple(key) if isinstance(key, list) else key: item for key, item in value[_PAIRS]}
        return arrays[value[_ARRAY]] if _ARRAY in value else value

    entry: dict[str, Any] = json.loads(text, object_hook=restore if '"$' in text else None)
    return entry
