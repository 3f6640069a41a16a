"""The store: runs a measurement only for the inputs it has no result for."""

import copy
import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from filelock import FileLock

from harness import progress
from harness.errors import InstrumentError, PaperspecError
from harness.store import data, entries, reads
from harness.store.code import Code, locate
from harness.store.files import write_atomically
from harness.store.keys import Keys

FORMAT = 1
P = ParamSpec("P")
Function = TypeVar("Function")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Store:
    """Results on disk, keyed by a measurement's code and arguments. Several processes may share one.

    A result is also dropped when a data file that the measurement opened has changed since.
    """

    def __init__(self, folder: str | Path, *, root: Path | None = None) -> None:
        self.folder = Path(folder).resolve()
        self.root = (root or Path.cwd()).resolve()
        self.code = Code(self.root)
        self._home = self.folder / f"v{FORMAT}"
        self.keys = Keys(self.code, self._home / "file-hashes")
        self.tally: Counter[str] = Counter()
        self._before_measuring: Callable[[], None] = lambda: None
        self._replacements: Mapping[Any, Any] = {}

    def replacing(self, replacements: Mapping[Any, Any]) -> Self:
        """The same store, running each value of `replacements` wherever it is asked for its key."""
        changed = copy.copy(self)
        changed._replacements = replacements
        return changed

    def in_place_of(self, measure: Function) -> Function:
        chosen: Function = self._replacements.get(measure, measure)
        return chosen

    def guarded(self, check: Callable[[], None]) -> Self:
        """The same store, calling `check` before it measures anything. Stored results need no check."""
        guarded = copy.copy(self)
        guarded._before_measuring = check
        return guarded

    def once(self, measure: Callable[P, Result], /, *args: P.args, **kwargs: P.kwargs) -> Result:
        """`measure(*args, **kwargs)`, from the store when neither its code nor its arguments have changed."""
        measure = self.in_place_of(measure)
        key = self._key(measure, args, kwargs)
        given = (*args, *kwargs.values())
        return self._fill(measure, given, key, [key], lambda _: [(0, measure(*args, **kwargs))])[0]

    def each(
        self,
        measure: Callable[Concatenate[Sequence[Item], P], Iterable[tuple[int, Result]]],
        items: Iterable[Item],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> list[Result]:
        """One result per item. `measure` is given the items not yet stored, and yields `(index, result)`
        in any order; each result is saved as it comes. It must not depend on which other items came along."""
        measure, items = self.in_place_of(measure), list(items)
        shared = self._key(measure, args, kwargs)
        keys = [self.keys.of(shared, item) for item in items]
        given = (*items, *args, *kwargs.values())
        return self._fill(
            measure,
            given,
            shared,
            keys,
            lambda missing: measure([items[i] for i in missing], *args, **kwargs),
        )

    def build(
        self, make: Callable[Concatenate[Path, P], object], /, *args: P.args, **kwargs: P.kwargs
    ) -> Path:
        """A folder that `make(folder, ...)` fills once, such as a planted model."""
        make = self.in_place_of(make)
        key = self._key(make, args, kwargs)
        folder = self._home / make.__name__ / key[:32]
        receipt = folder / ".done"

        def fresh() -> bool:
            return receipt.is_file() and self._unchanged(json.loads(receipt.read_text() or "{}"), {})

        if not fresh():
            self._before_measuring()
            with self._alone(key):
                if not fresh():
                    if receipt.is_file():  # An unfinished folder is kept, for `make` to resume from.
                        shutil.rmtree(folder)
                    folder.mkdir(parents=True, exist_ok=True)
                    with reads.watching() as opened:
                        make(folder, *args, **kwargs)
                    opened |= data.held_by(self.code, [locate(make)], (*args, *kwargs.values()))
                    write_atomically(receipt, json.dumps(self._hash_reads(opened)))
        return folder

    def remember(self, topic: str, about: Any, fact: Any) -> None:
        """Keep a fact that no edit of code outdates, such as the revision a model was pinned to."""
        entries.write(self._home / topic / self.keys.of(about)[:40], {"fact": fact})

    def recall(self, topic: str, about: Any) -> Any:
        """What `remember` kept, or None."""
        return (entries.read(self._home / topic / self.keys.of(about)[:40]) or {}).get("fact")

    def _key(self, measure: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        return self.keys.of(self.code.fingerprint(measure), measure.__name__, args, sorted(kwargs.items()))

    def _fill(
        self,
        function: Callable[..., Any],
        given: Iterable[object],
        shared: str,
        keys: list[str],
        measure: Callable[[list[int]], Iterable[tuple[int, Result]]],
    ) -> list[Result]:
        name = function.__name__
        stems = {key: f"{self._home}/{name}/{key[:2]}/{key[2:40]}" for key in keys}
        found = self._load(stems)
        self.tally["stored"] += len(found)
        if len(found) < len(stems):
            self._before_measuring()
            # A worker that wants the same measurement waits here, then finds it stored.
            with self._alone(shared):
                found |= self._load({key: stem for key, stem in stems.items() if key not in found})
                missing = list({key: index for index, key in enumerate(keys) if key not in found}.items())
                if missing:
                    with progress.bar(name, len(missing)) as advance, reads.watching() as opened:
                        read: dict[str, str] = {}
                        for saved, (position, result) in enumerate(measure([index for _, index in missing])):
                            key = missing[position][0]
                            if not saved:
                                opened |= data.held_by(self.code, [locate(function)], given)
                            read |= self._hash_reads(opened)
                            found[key] = entries.write(Path(stems[key]), {"result": result, "read": read})[
                                "result"
                            ]
                            self.tally["measured"] += 1
                            advance()
            if len(found) < len(stems):
                raise InstrumentError(f"{name} gave no result for {len(stems) - len(found)} of its items")
        return [found[key] for key in keys]

    def _hash_reads(self, opened: set[str]) -> dict[str, str]:
        paths = data.among(list(opened), self.root, self.folder)
        hashes = {os.path.relpath(path, self.root): self.keys.state_of(path) for path in paths}
        opened.clear()
        return hashes

    def _unchanged(self, read: dict[str, str], now: dict[str, str]) -> bool:
        for name in read.keys() - now.keys():
            now[name] = self.keys.state_of(Path(os.path.normpath(self.root / name)))
        # Data from outside the project may be missing on this machine, which is not a change.
        return all(
            now[name] == then or (not now[name] and name.startswith("..")) for name, then in read.items()
        )

    def _load(self, stems: dict[str, str]) -> dict[str, Any]:
        with reads.unwatched():
            stored = {key: entry for key, stem in stems.items() if (entry := entries.read(stem))}
        now: dict[str, str] = {}
        return {key: entry["result"] for key, entry in stored.items() if self._unchanged(entry["read"], now)}

    @contextmanager
    def _alone(self, key: str) -> Iterator[None]:
        try:
            (self._home / "locks").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PaperspecError(f"{self.folder}: cannot be used as a store: {error.strerror}") from error
        with FileLock(self._home / "locks" / f"{key[:32]}.lock"):
            yield
