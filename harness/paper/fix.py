"""Rewrites outdated values where they were written, and leaves every other byte alone."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.paper.anchors import Places
from harness.paper.bindings import Binding, Bindings
from harness.paper.gate import Outcome
from harness.paper.manuscript import Manuscript, read_manuscript
from harness.paper.numbers import LOWERED, RAISED, Number
from harness.paper.stream import Source, Span, Stream
from harness.store.files import replacing

_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_SEPARATOR = r"\{,\}|\\,|[,\u2009\u202f]"


def fix(path: Path, outcome: Outcome) -> list[str]:
    """Returns a line for each change. What it cannot rewrite safely stays, and goes on failing."""
    if outcome.red:
        return ["Nothing was rewritten, as the ledger is not green."]
    stream = outcome.paper.stream
    # One macro's digits may print in several places, which must all want the same change.
    wanted: dict[Span, dict[tuple[tuple[Span, str], ...], Number]] = defaultdict(dict)
    for number in outcome.current:
        wanted[stream.origin(number.digits[0])][()] = number
    for number, measured in outcome.outdated.items():
        wanted[stream.origin(number.digits[0])][tuple(_edits(stream, number, measured))] = number
    edits: dict[Source, list[tuple[Span, str]]] = defaultdict(list)
    done = []
    for origin, choices in wanted.items():
        (changes, number), *others = choices.items()
        if changes and not others:
            for span, text in changes:
                edits[span.source].append((span, text))
            done.append((origin.source.place(origin.start), number))
    if not done or not outcome.bindings:
        return []
    for source, changes_here in edits.items():
        _rewrite(source, changes_here)
    paper = read_manuscript(path)
    became = {
        old: new
        for before, after in zip(outcome.paper.passages, paper.passages, strict=False)
        if len(before.numbers) == len(after.numbers)
        for old, new in zip(before.numbers, after.numbers, strict=True)
    }
    _requote(outcome.bindings, outcome.paper, paper, became)
    return [
        f"{place}: rewrote {n.text} to {became[n].text if n in became else n.like(outcome.outdated[n])[0]}"
        for place, n in done
    ]


def _requote(bindings: Bindings, old: Manuscript, new: Manuscript, became: dict[Number, Number]) -> None:
    """Every entry that quotes a rewritten number, as its own or beside it, quotes the new one."""
    before, after = Places(old), Places(new)
    changed: dict[Binding, Binding | None] = {}
    for binding, number in before.locate(bindings.entries).items():
        if number in became:
            text, table = after.requote(became[number], binding)
            if (text, table) != before.requote(number, binding):
                changed[binding] = replace(binding, text=text, table=table)
    bindings.save(changed, [])


def _rewrite(source: Source, edits: list[tuple[Span, str]]) -> None:
    parts, position = [], 0
    for span, text in sorted(edits, key=lambda edit: (edit[0].start, edit[0].end)):
        parts += [source.raw[position : span.start], text]
        position = span.end
    with replacing(source.path) as draft:
        draft.write_bytes("".join([*parts, source.raw[position:]]).encode())
        shutil.copymode(source.path, draft)


def _written(stream: Stream, start: int, end: int) -> Span:
    first, last = stream.origin(start), stream.origin(end - 1)
    return Span(first.source, first.start, last.end if last.source is first.source else first.start)


def _edits(stream: Stream, number: Number, measured: float) -> Iterator[tuple[Span, str]]:
    digits = _written(stream, *number.digits)
    if isinstance(measured, bool):
        if opposite := _OPPOSITES.get(digits.raw.lower()):
            case = str.upper if digits.raw.isupper() else str.title if digits.raw.istitle() else str.lower
            yield digits, case(opposite)
        return
    # A bound that fails is a changed conclusion, and markup between digits has no place in other digits.
    if number.bound or not re.fullmatch(rf"(?:[\d.]|{_SEPARATOR})+", digits.raw):
        return
    mantissa, exponent = number.like(measured)
    separator = re.search(_SEPARATOR, digits.raw)
    text = f"{abs(mantissa):,f}".replace(",", separator[0] if separator else "")
    text = text.removeprefix("0") if digits.raw.startswith(".") else text
    if mantissa.is_signed() != number.mantissa.is_signed():
        if number.start == number.digits[0]:
            text = f"-{text}"
        else:
            yield _sign(stream.origin(number.start), "-" if mantissa.is_signed() else "")
    yield digits, text
    if number.exponent_at and exponent != number.exponent:
        span, text = _written(stream, *number.exponent_at), str(exponent)
        if span.raw[-1] in RAISED:
            text = text.translate(str.maketrans(LOWERED, RAISED))
        elif span.source.raw[span.start - 1] == "^" and span.source.path.suffix == ".tex":
            text = f"{{{text}}}"
        yield span, text


def _sign(span: Span, text: str) -> tuple[Span, str]:
    wider = Span(span.source, span.start - 1, span.end + 1)
    return (wider if not text and wider.raw == "$-$" else span), text
