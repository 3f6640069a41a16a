"""Markdown and Quarto as they print. markdown-it finds the blocks; it keeps no offsets within a line."""

import html
import re
from pathlib import Path

from markdown_it import MarkdownIt

from harness.errors import PaperspecError
from harness.paper.latex import read_math
from harness.paper.stream import (
    BREAK,
    CELL,
    END_TABLE,
    EXPORTED_TABLE,
    MAX_DEPTH,
    ROW,
    RULE,
    TABLE,
    Source,
    Span,
    Stream,
)

_BLOCKS = MarkdownIt("commonmark", {"html": False}).disable(["inline", "text_join"])
_FRONT_MATTER = re.compile(r" ?---[ \t]*\n(?=[\w#-])(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_PRINTED_FIELD = re.compile(r"^(?:title|subtitle|abstract|description):(.*\n(?:(?:[ \t].*)?\n)*)", re.M)
_COMMENT = re.compile(r"(`+)[^\n]*?\1|<!--.*?(?:-->|\Z)", re.DOTALL)
_DELIMITER = re.compile(r"[ \t>]*(?=.*\|)(?=.*-)[-:|+ \t]+$")
_PIPE = re.compile(r"(?<!\\)\|")
_MARKER = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)*(?:#+[ \t]+(?:\d+(?:\.\d+)*\.?[ \t]+(?=[A-Z]))?)?")
_INLINE = re.compile(
    r"""(?P<code>(?P<ticks>`+)[^`]{1,2000}(?P=ticks))
    |\\(?P<escaped>[^\w\s]|_)
    |\$\$(?P<display>[^$]{1,5000})\$\$|\$(?P<math>(?!\s)[^$]{1,500}(?<!\s))\$(?!\d)
    |\{\{<\s*include\s+(?P<include>[^>\n]+?)\s*>\}\}
    |(?P<entity>&\#?\w+;)|(?P<tag></?[a-zA-Z][\w-]*(?:\s+[\w-]+=[^<>]{0,500})?\s*/?>)
    |(?P<space>\{\{<[^\n]{0,500}?>\}\}|\{(?:[\#.]|\w+=)[^{}\n]{0,500}\}|\[\^[^\]\s]{1,80}\]:?
        |\[-?@[^\]]{1,500}\]|(?<!\w)@[\w:-]+|(?<=\])\([^()\s]{1,2000}(?:\s+"[^"\n]*")?\)
        |^[ \t]*(?:>[ \t>]*|:::+))
    |(?P<dash>(?<=\d)--(?=\d))
    |(?<!\s)\*+|\*+(?!\s)|(?<!\w)_+|_+(?!\w)|[{}]""",
    re.VERBOSE | re.MULTILINE,
)
_TAGS = {
    "<table": TABLE,
    "</table": END_TABLE,
    "</tr": ROW,
    "</td": CELL,
    "</th": CELL,
    "<sup": "^",
    "<br": " ",
}


def read_markdown(stream: Stream, path: Path, depth: int = 0) -> None:
    source = stream.open(path)
    text = _COMMENT.sub(lambda found: found[0] if found[1] else _blank(found[0]), source.text)
    reader = _Reader(stream, source, text, depth)
    if front := _FRONT_MATTER.match(text):
        for printed in _PRINTED_FIELD.finditer(text, *front.span(1)):
            reader.inline(*printed.span(1))
            reader.mark(printed.end(), BREAK)
        text = _blank(front[0]) + text[front.end() :]
    reader.blocks(text)


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


class _Reader:
    def __init__(self, stream: Stream, source: Source, text: str, depth: int) -> None:
        self._stream, self._source, self._text, self._depth = stream, source, text, depth
        self._starts = [*source.line_starts, len(text) + 1]

    def mark(self, offset: int, text: str) -> None:
        self._stream.add(Span(self._source, offset, offset), text)

    def blocks(self, text: str) -> None:
        lines = text.split("\n")
        # A comment that was blanked must not indent the text after it into a block of code.
        written = self._source.text.split("\n")
        seen = [
            line.lstrip() if "<!--" in raw or "-->" in raw else line
            for line, raw in zip(lines, written, strict=True)
        ]
        for token in _BLOCKS.parse("\n".join(seen)):
            if token.type == "inline" and token.map:
                self._paragraph(lines, *token.map)

    def _paragraph(self, lines: list[str], first: int, last: int) -> None:
        """Tables are found here, since papers put them straight after a line of prose, and before one."""
        marker = _MARKER.match(lines[first])
        start = self._starts[first] + (marker.end() if marker else 0)
        line = first
        while line + 1 < last:
            if not (_PIPE.search(lines[line]) and _DELIMITER.match(lines[line + 1])):
                line += 1
                continue
            self.inline(start, self._starts[line])
            line = self._table(lines, line, last)
            start = self._starts[line]
        self.inline(start, self._starts[last] - 1)
        self.mark(start, BREAK)

    def _table(self, lines: list[str], head: int, last: int) -> int:
        start = self._starts[head]
        if announced := EXPORTED_TABLE.search(self._source.text, self._starts[max(head - 2, 0)], start):
            self._stream.exported.append((self._stream.length, announced[1]))
        self.mark(start, TABLE)
        width = self._cells(head)
        self.mark(start, ROW + RULE)
        fenced, line, filled = lines[head].strip().endswith("|"), head + 2, 0
        while line < last and _PIPE.search(row := lines[line].strip(" \t>")):
            if fenced and not (row.startswith("|") or row.endswith("|")):
                break
            # A row that was broken over lines goes on until it has all its cells.
            if filled and (filled >= width or row.startswith("|")):
                self.mark(self._starts[line], ROW)
                filled = 0
            filled += self._cells(line)
            line += 1
        self.mark(start, ROW + END_TABLE)
        return line

    def _cells(self, line: int) -> int:
        start, end = self._starts[line], self._starts[line + 1] - 1
        pipes = [pipe.start() for pipe in _PIPE.finditer(self._text, start, end)]
        cells = list(zip([start, *(pipe + 1 for pipe in pipes)], [*pipes, end], strict=True))
        cells = [
            cell
            for index, cell in enumerate(cells)
            if 0 < index < len(pipes) or self._text[slice(*cell)].strip(" \t>")
        ]
        for cell in cells:
            self.inline(*cell)
            self.mark(cell[1], CELL)
        return len(cells)

    def inline(self, start: int, end: int) -> None:
        for found in _INLINE.finditer(self._text, start, max(start, end)):
            self._stream.add(Span(self._source, start, found.start()), self._text[start : found.start()])
            span, start = Span(self._source, *found.span()), found.end()
            match found.lastgroup:
                case "code":
                    self._stream.add(span, f"`{found[0].strip('`')}`")
                case "escaped":
                    self._stream.add(span, found["escaped"].replace("`", "'"))
                case "math" | "display":
                    read_math(self._stream, Span(self._source, *found.span(found.lastgroup)))
                case "include":
                    self._include(found["include"].strip("\"'"), span)
                case "entity":
                    self._stream.add(span, html.unescape(found[0]))
                case "tag":
                    self._stream.add(span, _TAGS.get(re.split(r"[\s>]|/>", found[0].lower())[0], ""))
                case "space":
                    self._stream.add(span, " ")
                case "dash":
                    self._stream.add(span, "–")
        self._stream.add(Span(self._source, start, end), self._text[start:end])

    def _include(self, name: str, span: Span) -> None:
        path, place = self._source.path.parent / name, self._source.place(span.start)
        if self._depth >= MAX_DEPTH:
            raise PaperspecError(
                f"{place}: includes nest past {MAX_DEPTH} files; does {name} include itself?"
            )
        if not path.is_file():
            raise PaperspecError(f"{place}: {name} is not there, so its numbers cannot be checked")
        read_markdown(self._stream, path, self._depth + 1)
