"""Finds a binding's place by the words around it, whatever the numbers there have become."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from harness.paper.bindings import MARKED, Binding
from harness.paper.manuscript import Manuscript, Passage
from harness.paper.numbers import UNITS, Number

BEFORE, AFTER = 6, 4
"""How many words and numbers an anchor quotes on each side, within its sentence."""
_WORD = re.compile(
    rf"(?P<number>(?>\d+(?:[,\u2009\u202f]\d{{3}}(?!\d))*(?:\.\d+)*)(?:[eE][-−+]?\d+|[⁻⁰¹²³⁴-⁹]+)?(?:{UNITS})?(?![^\W_]))"
    r"|\w(?:[\w\u0300-\u036f]|[-.](?=\d))*"
)
Words = tuple[str, ...]


def _word(found: re.Match[str]) -> str:
    return "#" if found["number"] else unicodedata.normalize("NFKC", found[0]).casefold()


def words(text: str) -> Words:
    return tuple(map(_word, _WORD.finditer(text)))


def _cell(cell: tuple[str, str] | None) -> tuple[Words, ...]:
    """A label that is only a number keeps it, since nothing else names its row."""
    return tuple(found if set(found := words(text)) - {"#"} else (text,) for text in cell or ())


@dataclass(frozen=True)
class Anchor:
    cell: tuple[Words, ...]
    before: Words
    after: Words

    @classmethod
    def of(cls, binding: Binding) -> "Anchor":
        before, _, after = _parts(binding)
        return cls(_cell(binding.table), words(before), words(after))

    def within(self, other: "Anchor") -> bool:
        ending = other.before[max(0, len(other.before) - len(self.before)) :]
        return ending == self.before and other.after[: len(self.after)] == self.after


def _parts(binding: Binding) -> tuple[str, str, str]:
    marked = MARKED.fullmatch(binding.text)
    assert marked
    return marked[1], marked[2], marked[3]


def printed(binding: Binding) -> str:
    """The number as it stood when the entry was written."""
    return _parts(binding)[1]


class Places:
    """Every number of a manuscript that is not an exported result, with its surroundings."""

    _REACH = 60

    def __init__(self, paper: Manuscript) -> None:
        self.around: dict[Number, Anchor] = {}
        self._quotes: dict[Number, tuple[Passage, int, int]] = {}
        self._index: dict[Anchor, list[Number]] = defaultdict(list)
        self._paper = paper
        for passage in paper.passages:
            if passage.numbers:
                self._add(passage)

    def _add(self, passage: Passage) -> None:
        found = list(_WORD.finditer(passage.text))
        spelled, cell = tuple(map(_word, found)), _cell(passage.cell)
        starts, ends = [word.start() for word in found], [word.end() for word in found]
        for number in passage.numbers:
            if number in self._paper.results:
                continue
            start, end = number.start - passage.start, number.end - passage.start
            left, right = bisect_right(ends, start), bisect_left(starts, end)
            before, after = spelled[max(0, left - self._REACH) : left], spelled[right : right + self._REACH]
            # A quotation is cut at the number, even where that is inside a word.
            before += words(passage.text[ends[left - 1] if left else 0 : start])
            after = words(passage.text[end : starts[right] if right < len(starts) else None]) + after
            self.around[number] = Anchor(cell, before, after)
            self._quotes[number] = (
                passage,
                starts[left - BEFORE] if left > BEFORE else 0,
                ends[right + AFTER - 1] if right + AFTER < len(ends) else len(passage.text),
            )
            for key in {Anchor(cell, before[-n:] if n else (), after[:m]) for n in (0, 1) for m in (0, 1)}:
                self._index[key].append(number)

    def quote(self, number: Number) -> tuple[str, tuple[str, str] | None]:
        """The `text` and `table` of a binding for this number."""
        passage, start, end = self._quotes[number]
        before = passage.text[start : number.start - passage.start]
        after = passage.text[number.end - passage.start : end].replace("<<", "< <")
        return " ".join(f"{before}<<{number.text}>>{after}".split()), passage.cell

    def locate(self, bindings: Iterable[Binding]) -> dict[Binding, Number]:
        """Longer anchors choose first, and equal anchors take their numbers in the paper's order."""
        groups: dict[Anchor, list[Binding]] = defaultdict(list)
        for binding in bindings:
            if binding.kind != "sentence":
                groups[Anchor.of(binding)].append(binding)
        taken: dict[Number, Binding] = {}
        for anchor in sorted(groups, key=lambda anchor: -len(anchor.before + anchor.after)):
            near = self._index.get(Anchor(anchor.cell, anchor.before[-1:], anchor.after[:1]), [])
            free = [number for number in near if number not in taken and anchor.within(self.around[number])]
            for binding, number in _pairs(groups[anchor], free):
                # What was accepted unchecked was that number. Another in its place is new.
                if binding.kind == "number" or printed(binding) == number.text:
                    taken[number] = binding
        return {binding: number for number, binding in taken.items()}

    def sentences(self, bindings: Iterable[Binding]) -> dict[Binding, Passage]:
        wanted = [binding for binding in bindings if binding.kind == "sentence"]
        passages = self._paper.passages if wanted else []
        spelled = ["".join(f" {word}" for word in words(passage.text)) for passage in passages]
        whole, ends = "".join(spelled) + " ", list(accumulate(map(len, spelled)))
        found = {}
        for binding in wanted:
            quoted = words(binding.text)
            if quoted and (at := whole.find(f" {' '.join(quoted)} ")) >= 0:
                found[binding] = passages[bisect_right(ends, at)]
        return found


def _pairs(bindings: Sequence[Binding], numbers: Sequence[Number]) -> list[tuple[Binding, Number]]:
    if len(bindings) == len(numbers):
        return list(zip(bindings, numbers, strict=True))
    # One of several like places came or went, so order no longer tells which is which.
    by_text: dict[str, list[Number]] = defaultdict(list)
    for number in reversed(numbers):
        by_text[number.text].append(number)
    return [(binding, same.pop()) for binding in bindings if (same := by_text[printed(binding)])]
