"""Works out which option each answer means. The whole file is the evidence, and nothing is guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from harness.inputs.cells import shown
from harness.inputs.records import Record

LETTER, TEXT, FROM_0, FROM_1 = "a letter", "an option's text", "an index from 0", "an index from 1"
INDEXES = (FROM_0, FROM_1)
_WHOLE = re.compile(r"(-?\d{1,9})(?:[.,]00?)?")
_LABEL = re.compile(r"(?:option |choice )?\(?(\w)[.)]?")


@dataclass(frozen=True, slots=True)
class Marked:
    """A row's options, the labels that the file gives them if any, and its answer as written."""

    record: Record
    options: tuple[str, ...]
    labels: tuple[str, ...]
    given: str


def whole_number(text: str) -> int | None:
    found = _WHOLE.fullmatch(text)
    return int(found[1]) if found else None


def option_with_text(options: Sequence[str], given: str) -> int | None:
    """Letter case and a trailing `.0` are forgiven unless they are all that tells two options apart."""
    if given in options:
        return options.index(given)
    folded, number = given.casefold(), whole_number(given)
    near = {
        o for o in options if o.casefold() == folded or (number is not None and whole_number(o) == number)
    }
    return options.index(near.pop()) if len(near) == 1 else None


def _readings(row: Marked) -> dict[str, int]:
    readings = {}
    number, count = whole_number(row.given), len(row.options)
    label = row.given.casefold() if number is None else str(number)
    if found := _LABEL.fullmatch(label):
        label = found[1]
    if label in row.labels:
        readings[LETTER] = row.labels.index(label)
    elif number is not None and not any(map(str.isdigit, row.labels)):
        readings = {name: number - first for first, name in enumerate(INDEXES) if 0 <= number - first < count}
    elif found and label in ascii_lowercase[:count] and all(map(str.isdigit, row.labels)):
        readings[LETTER] = ascii_lowercase.index(label)
    if (index := option_with_text(row.options, row.given)) is not None:
        readings[TEXT] = index
    return readings


def resolve(rows: Sequence[Marked], allowed: Sequence[str], preferred: Sequence[str]) -> list[int]:
    """Each row's answer as an index from 0, by the `allowed` readings.

    Readings that fit every row rule out the others, `preferred` ones first. When none fits every row,
    the file mixes forms and each row has to be clear alone.
    """
    readings = [{name: i for name, i in _readings(row).items() if name in allowed} for row in rows]
    for row, found in zip(rows, readings, strict=True):
        if not found:
            hint = "; if this split hides its answers, choose another" if row.given == "-1" else ""
            raise row.record.error(
                f"the answer {shown(row.given)} names none of the {len(row.options)} options "
                f"as {' or '.join(allowed)}{hint}"
            )
    fitting = [name for name in allowed if all(name in found for found in readings)]
    kept = [name for name in fitting if name in preferred] or fitting or _mixed(rows, readings, allowed)
    answers = []
    for row, found in zip(rows, readings, strict=True):
        meanings = {name: found[name] for name in kept if name in found}
        if len({row.options[index] for index in meanings.values()}) > 1:
            raise row.record.error(_ambiguous(row, meanings))
        answers.append(next(iter(meanings.values())))
    return answers


def _mixed(rows: Sequence[Marked], readings: Sequence[dict[str, int]], allowed: Sequence[str]) -> list[str]:
    """Forms may mix in a file, but not the two ways of counting."""
    needs: dict[str, Marked] = {}
    doubtful = []
    for row, found in zip(rows, readings, strict=True):
        if len(found) == 1:
            [name] = found
            needs.setdefault(name, row)
            if name in INDEXES and set(INDEXES) <= set(allowed) and re.search(r"\d", "".join(row.options)):
                doubtful.append(row)
    if FROM_0 in needs and FROM_1 in needs:
        zero, one = needs[FROM_0], needs[FROM_1]
        raise one.record.error(
            f"the answer {one.given} counts from 1, but the 0 in row {zero.record.row} counts from 0; "
            "correct one of them"
        )
    if doubtful and TEXT in needs:
        raise doubtful[0].record.error(
            f"the answer {shown(doubtful[0].given)} is no option's text, unlike that of row "
            f"{needs[TEXT].record.row}; correct it or, if it is an index, pass --first-index 0 or 1"
        )
    ruled_out = FROM_1 if FROM_0 in needs else FROM_0 if FROM_1 in needs else None
    return [name for name in allowed if name != ruled_out]


def _ambiguous(row: Marked, meanings: dict[str, int]) -> str:
    means = ", or ".join(f"{shown(row.options[index])} as {name}" for name, index in meanings.items())
    ways = []
    if meanings.keys() & set(INDEXES):
        ways.append("--first-index 0 or 1 (`first_index` in study.yaml)")
    if TEXT in meanings:
        forms = "letter or text" if LETTER in meanings else "text"
        ways.append(f"--answer-as {forms} (`answer_as` in study.yaml)")
    return f"the answer {shown(row.given)} is ambiguous: it means {means}. Say which with {' or '.join(ways)}"
