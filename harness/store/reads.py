"""Which data files a piece of code opens, so that a result never outlives the data behind it."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from harness.store.code import PACKAGE, installed

_DATA = {".csv", ".tsv", ".json", ".jsonl", ".txt", ".yaml", ".yml", ".parquet", ".xlsx", ".npy", ".npz"}
_NOT_DATA = (".py", ".pyc", ".so", ".lock", ".draft")
_watchers: list[set[str]] = []


def note(path: str | Path) -> None:
    """Count a file as read, as when a stored result that read it is served."""
    for watcher in _watchers:
        watcher.add(os.path.abspath(path))  # noqa: PTH100


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _watchers and event == "open":
        path, _, flags = arguments
        if isinstance(path, (str, Path)) and not flags & os.O_WRONLY and not str(path).endswith(_NOT_DATA):
            note(path)


@cache
def _listen() -> None:
    sys.addaudithook(_audit)


@contextmanager
def watching() -> Iterator[set[str]]:
    """Collect the paths that Python opens for reading inside the block."""
    _listen()
    opened: set[str] = set()
    _watchers.append(opened)
    try:
        yield opened
    finally:
        _watchers[:] = [watcher for watcher in _watchers if watcher is not opened]


@contextmanager
def unwatched() -> Iterator[None]:
    paused = _watchers[:]
    _watchers.clear()
    try:
        yield
    finally:
        _watchers[:] = paused


def data_among(opened: Iterable[str], root: Path, store: Path) -> list[Path]:
    """The user's data among opened paths: any visible file of the project, and tables kept elsewhere."""

    def is_data(path: Path) -> bool:
        if installed(path) or path.is_relative_to(store) or path.is_relative_to(PACKAGE):
            return False
        inside = path.is_relative_to(root)
        parts = path.relative_to(root).parts if inside else path.parts
        # Caches and credentials live in hidden folders, and a hub model is covered by its revision.
        if any(part.startswith((".", "models--")) for part in parts):
            return False
        return (inside or path.suffix.lower() in _DATA) and path.is_file()

    return sorted(filter(is_data, map(Path, opened)))
