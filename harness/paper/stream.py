"""A manuscript as its reader sees it, in which each character remembers where it was written."""

import os
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.errors import PaperspecError

MAX_BYTES = 4 << 20
MAX_DEPTH = 20

# Structure travels in the text as private-use characters, so that every format shares what follows.
BREAK, TABLE, END_TABLE, ROW, CELL, SPAN, RULE = map(chr, range(0xE000, 0xE007))
_UNSEEN = dict.fromkeys([*range(0xE000, 0xE007), 0xFEFF, 0x200B], " ")
EXPORTED_TABLE = re.compile(r"paperspec table: (\S+)")


def shown(path: Path) -> str:
    """A path as a terminal or an editor can follow it."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("..") else relative


def read_exactly(path: Path, limit: int = MAX_BYTES) -> str:
    """The text with its byte order mark and line endings, so that an edit can put them back."""
    try:
        if path.stat().st_size > limit:
            raise PaperspecError(f"{shown(path)}: larger than the limit of {limit >> 20} MiB")
        text = path.read_bytes().decode()
    except OSError as error:
        raise PaperspecError(f"{shown(path)}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise PaperspecError(
            f"{shown(path)}: not UTF-8 text (byte {error.start}); save it as UTF-8"
        ) from error
    if "\0" in text:
        raise PaperspecError(f"{shown(path)}: holds NUL bytes, as UTF-16 does; save it as UTF-8")
    return text


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    raw: str

    @cached_property
    def text(self) -> str:
        """As long as `raw`, with a line feed ending every line."""
        return self.raw.translate(_UNSEEN).replace("\r\n", " \n").replace("\r", "\n")

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def place(self, offset: int) -> str:
        return f"{shown(self.path)}:{bisect_right(self.line_starts, offset)}"


@dataclass(frozen=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def raw(self) -> str:
        return self.source.raw[self.start : self.end]


@dataclass
class Stream:
    length: int = 0
    results: list[tuple[int, int, str]] = field(default_factory=list)
    """Where an exported macro printed, and its key."""
    exported: list[tuple[int, str]] = field(default_factory=list)
    """Where an exported table is announced, and its claim."""
    _sources: dict[Path, Source] = field(default_factory=dict)
    _read: int = 0
    _parts: list[str] = field(default_factory=list)
    _starts: list[int] = field(default_factory=list)
    _spans: list[Span] = field(default_factory=list)

    def open(self, path: Path) -> Source:
        path = path.resolve()
        if path not in self._sources:
            self._sources[path] = Source(path, read_exactly(path))
        self._read += len(self._sources[path].raw)
        if self._read > MAX_BYTES:
            raise PaperspecError(f"{shown(path)}: takes the paper past the limit of {MAX_BYTES >> 20} MiB")
        return self._sources[path]

    def add(self, span: Span, text: str | None = None) -> None:
        """Append the span as written, or `text` in its place."""
        text = span.source.text[span.start : span.end] if text is None else text
        if text:
            self._parts.append(text)
            self._starts.append(self.length)
            self._spans.append(span)
            self.length += len(text)

    def text(self) -> str:
        return "".join(self._parts)

    def origin(self, position: int) -> Span:
        """What was written to make this character."""
        index = bisect_right(self._starts, position) - 1
        span = self._spans[index]
        if len(self._parts[index]) != span.end - span.start:
            return span
        start = span.start + position - self._starts[index]
        return Span(span.source, start, start + 1)
