"""Matches a paper's table to the ledger.

Names alone decide which figure a cell stands for, so a wrong value is still bound, and then fails. Values
decide only between whole readings of the table, or of one of its columns.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from harness.paper.bindings import Address
from harness.paper.evidence import part_of, scaled
from harness.paper.manuscript import Grid, Passage
from harness.paper.names import Axis, Fact, Family, stems
from harness.paper.numbers import LEVEL, Number

_SPREAD = frozenset(stems("sd std se sem stderr deviation error"))
_KINDS = {"low": "interval", "high": "interval", "successes": "count", "trials": "count"}
_Line = tuple[bool, int]
"""Whether it is a row, and its index."""


@dataclass(frozen=True)
class Proposal:
    address: Address | None
    agrees: bool = False
    note: str = ""
    green: bool = True


@dataclass
class _Reading:
    cells: dict[Number, tuple[int, Proposal]] = field(default_factory=dict)
    """With the paper's column that each is in."""
    labels: dict[Number, Address] = field(default_factory=dict)
    """Numbers within row labels and headings."""
    guessed: int = 0
    """Axes whose label nothing in or beside the table gives."""

    def tally(self, column: int | None = None) -> tuple[int, int]:
        found = [p.agrees for at, p in self.cells.values() if p.address and column in (None, at)]
        return sum(found), len(found)

    @property
    def rank(self) -> tuple[int, ...]:
        agreeing, compared = self.tally()
        return -agreeing, self.guessed, sum(not p.green for _, p in self.cells.values()), compared

    @property
    def convincing(self) -> bool:
        agreeing, compared = self.tally()
        telling = {n.mantissa for n, (_, p) in self.cells.items() if p.agrees and n.significant >= 2}
        return 0 < compared <= 2 * agreeing and len(telling) >= 2 * self.guessed


def match_table(grid: Grid, families: Sequence[Family]) -> dict[Number, Proposal]:
    readings = [reading for family in families for reading in _readings(grid, family)]
    readings.sort(key=lambda reading: reading.rank)
    accepted = [reading for reading in readings if grid.claim or reading.convincing]
    found: dict[Number, Proposal] = {}
    for column in range(len(grid.headings)):
        for reading in sorted(accepted, key=lambda reading: -reading.tally(column)[0]):
            # A lesser reading fills gaps, and only with what the table names outright or gets right.
            for number, (at, proposal) in reading.cells.items():
                empty = number not in found or (found[number].address is None and proposal.address)
                trusted = reading is accepted[0] or not reading.guessed or not found.keys() & reading.cells
                if at == column and empty and (trusted or proposal.agrees):
                    found[number] = proposal
    for reading in accepted:
        found = {number: Proposal(address, True) for number, address in reading.labels.items()} | found
    near = next((reading for reading in readings if not reading.guessed and reading.tally()[1]), None)
    if near and not accepted:
        note = "named like {}, but most of the table differs from it"
        return {
            n: Proposal(None, note=note.format(p.address)) for n, (_, p) in near.cells.items() if p.address
        }
    return found


def _readings(grid: Grid, family: Family) -> Iterator[_Reading]:
    if grid.claim:
        facts = {key: fact for key, fact in family.facts.items() if fact.address.claim == grid.claim}
        if not facts:
            return
        family = replace(family, facts=facts)
    rows = {(True, index): label for index, label in enumerate(grid.labels)}
    columns = {(False, i): text for i, text in enumerate(grid.headings) if i >= grid.label_columns}
    axes = family.axes[:-1]
    keyed = [_key_column(grid, axis) for axis in axes]
    columns = {line: text for line, text in columns.items() if line[1] not in keyed}
    named = [_name_lines(grid, axis, at, rows, columns) for axis, at in zip(axes, keyed, strict=True)]
    yield from _read_as(grid, family, named, keyed, rows, columns, guessed=0)
    loose = [
        _name_the_rest(axis, lines, {key[index] for key in family.facts}, rows, columns)
        for index, (axis, lines) in enumerate(zip(axes, named, strict=True))
    ]
    if loose != named:
        yield from _read_as(grid, family, loose, keyed, rows, columns, guessed=1)


def _read_as(
    grid: Grid,
    family: Family,
    named: list[dict[_Line, str]],
    keyed: list[int | None],
    rows: dict[_Line, str],
    columns: dict[_Line, str],
    guessed: int,
) -> Iterator[_Reading]:
    """One reading for each way to choose the labels that the table's lines do not give."""
    *axes, metric = family.axes
    measures = max(
        (
            {line: text for line, text in side.items() if _columns(metric, text, True)}
            for side in (columns, rows)
        ),
        key=lambda found: len(found) / len(rows if found.keys() & rows else columns) if found else 0,
    )
    # One heading such as `MoE positions` does not make the headings a list of models.
    named = [
        {} if lines.keys() <= measures.keys() and 2 * len(lines) < len(measures) else lines for lines in named
    ]
    sides = {line[0] for lines in (*named, measures) for line in lines}
    if not sides or (len(rows) > 1 and True not in sides) or (len(columns) > 1 and False not in sides):
        return
    free = [index for index, lines in enumerate((*named, measures)) if not lines]
    beside = set(stems(f"{grid.caption} {' '.join(grid.headings)} {' '.join(grid.labels)}"))
    for chosen in dict.fromkeys(tuple(key[index] for index in free) for key in family.facts):
        fixed = dict(zip(free, chosen, strict=True))
        reading = _Reading(
            guessed=guessed + sum(_guessed(family, i, label, beside) for i, label in fixed.items())
        )
        groups: dict[tuple[_Line | None, str, int], list[_Slot]] = defaultdict(list)
        for row, cells in enumerate(grid.body):
            for column, cell in enumerate(cells):
                lines = (True, row), (False, column)
                key = [
                    fixed.get(i) or next((n[x] for x in lines if x in n), None) for i, n in enumerate(named)
                ]
                line = next((line for line in lines if line in measures), None)
                if lines[1] in columns and None not in key and (line or not measures):
                    name = measures[line] if line else fixed[len(axes)]
                    for nth, number, said in _slots(cell, name):
                        slot = _Slot(number, row, column, tuple(map(str, key)), said)
                        groups[line or lines[1], _KINDS.get(number.role, number.role), nth].append(slot)
        _settle(reading, grid, family, list(groups.values()), keyed)
        yield reading


@dataclass(frozen=True)
class _Slot:
    number: Number
    row: int
    column: int
    key: tuple[str, ...]
    name: str


def _guessed(family: Family, index: int, label: str, beside: set[str]) -> bool:
    axis = family.axes[index]
    words = axis.words.get(label, frozenset())
    if 2 * len(words & beside) > len(words):
        return False
    return family.varies[index] or (axis.models and bool(axis.known(beside) - words))


def _key_column(grid: Grid, axis: Axis) -> int | None:
    """The column that is headed with the axis's own name."""
    return next((i for i, text in enumerate(grid.headings) if text and stems(text) == stems(axis.name)), None)


def _name_lines(
    grid: Grid, axis: Axis, at: int | None, rows: dict[_Line, str], columns: dict[_Line, str]
) -> dict[_Line, str]:
    sides = [rows, columns]
    if at is not None and all(at < len(row) and row[at].text for row in grid.body):
        sides.insert(0, {(True, index): row[at].text for index, row in enumerate(grid.body)})
    found = [
        {
            line: label
            for line, text in side.items()
            if (label := text if text in axis.words else axis.label(stems(text)))
        }
        for side in sides
    ]
    return max(found, key=len)


def _name_the_rest(
    axis: Axis, named: dict[_Line, str], labels: set[str], rows: dict[_Line, str], columns: dict[_Line, str]
) -> dict[_Line, str]:
    """Short names such as `Coder` or `32B (base)`, among the labels that no other line has taken."""
    left = labels - set(named.values())
    sides = [side for side in (rows, columns) if named.keys() <= side.keys()]
    guesses = [
        {line: label for line, text in side.items() if (label := axis.likeliest(stems(text), left))}
        for side in sides
    ]
    return max(guesses, key=len, default={}) | named


def _slots(cell: Passage, name: str) -> Iterator[tuple[int, Number, str]]:
    """A cell's numbers with the name of each. `shift / positions` names the two of `0.3 / 1422`."""
    names, values = re.split(r"\s+/\s+", name), [n for n in cell.numbers if n.role == "value"]
    if len(names) == len(cell.numbers) > 1:
        yield from ((i, n, names[i]) for i, n in enumerate(cell.numbers))
    elif cell.is_value:
        yield from ((0, number, name) for number in cell.numbers if number not in values[1:])


def _columns(axis: Axis, text: str, qualified: bool) -> list[str]:
    """The columns that a heading may mean, likeliest first. `qualified` adds those with longer names."""
    said = stems(text)
    known = axis.known(said)
    whole = [label for label, words in axis.words.items() if words <= known]
    whole = [label for label in whole if not any(axis.words[label] < axis.words[other] for other in whole)]
    whole.sort(
        key=lambda label: (label != text, next((i for i, w in enumerate(said) if w in axis.words[label]), 0))
    )
    if text in whole and not qualified:
        return [text]
    longer = axis.holding(axis.words[whole[0]] if whole else known)
    if whole:
        return list(dict.fromkeys([*whole, *(longer if qualified else ())]))
    return sorted(
        (label for label, share in longer.items() if share >= 0.5), key=lambda label: -longer[label]
    )


def _options(grid: Grid, axis: Axis, slot: _Slot) -> list[tuple[str, str | None, float]]:
    """Column, the part if it is not the number's own role, and scale."""
    role = slot.number.role
    columns = _columns(axis, slot.name, role in ("low", "high", "margin"))
    around = re.sub(LEVEL, "", f"{grid.headings[slot.column]} {grid.labels[slot.row]} {grid.caption}")
    scales = [1.0]
    if role not in ("successes", "trials") and slot.number.flag is None:
        scales += [0.01] if slot.number.power == -2 else [100] * bool(re.search(r"%|(?i:percent)", around))
    options: list[tuple[str, str | None, float]] = [(c, None, scale) for c in columns for scale in scales]
    if role == "margin":
        spreads = [label for label, words in axis.words.items() if words & _SPREAD]
        options += [(label, "value", scale) for label in spreads for scale in scales]
    if role in ("successes", "trials") and slot.name not in (
        grid.headings[slot.column],
        grid.labels[slot.row],
    ):
        options += [(column, "value", 1) for column in columns]
    return options


def _propose(fact: Fact, number: Number, part: str, scale: float) -> Proposal:
    value, address = part_of(fact.cell, part), replace(fact.address, part=part, scale=scale)
    if value is None or isinstance(value, bool) != (number.flag is not None):
        return Proposal(None, note=f"the ledger has no figure for {address}")
    if not fact.valid:
        return Proposal(None, note=f"{address.claim} is invalid or did not run, and backs no finding")
    return Proposal(address, number.agrees(scaled(value, scale)), green=fact.green)


def _settle(
    reading: _Reading, grid: Grid, family: Family, groups: list[list[_Slot]], keyed: list[int | None]
) -> None:
    """Give each group of like numbers the one column that suits it best."""
    metric, settled = family.axes[-1], []
    for slots in groups:
        trials = [
            {
                slot: _propose(fact, slot.number, part or slot.number.role, scale)
                for slot in slots
                if (fact := family.facts.get((*slot.key, column)))
            }
            for column, part, scale in _options(grid, metric, slots[0])
            # A count is read as a plain value only from a column that holds no rate.
            if not (
                part
                and any(
                    isinstance(getattr(family.facts.get((*s.key, column)), "cell", 0), dict) for s in slots
                )
            )
        ]
        best = max(trials, key=_merit, default={})
        named = metric.known(stems(slots[0].name))
        outright = any(p.address and metric.words[p.address.column] <= named for p in best.values())
        if _merit(best)[0] or not _merit(best)[1] or (outright and slots[0].number.role != "margin"):
            settled.append(best)
    # Two lines of the table cannot both be one figure: it goes to the one that agrees more.
    by_row: dict[int, int] = defaultdict(int)
    for slot, proposal in (pair for best in settled for pair in best.items()):
        by_row[slot.row] += proposal.agrees
    owners: dict[Address, tuple[int, int]] = {}
    ranked = [(merit, *pair) for best in settled for merit in [_merit(best)[0]] for pair in best.items()]
    for _, slot, proposal in sorted(ranked, key=lambda item: (-item[0], -by_row[item[1].row])):
        here = slot.row, slot.column
        if proposal.address is None or owners.setdefault(proposal.address, here) == here or proposal.agrees:
            reading.cells[slot.number] = slot.column, proposal
            if proposal.address:
                _labels(reading, grid, family, slot, proposal.address, keyed)


def _merit(proposals: dict[_Slot, Proposal]) -> tuple[int, bool]:
    return sum(p.agrees for p in proposals.values()), any(p.address for p in proposals.values())


def _labels(
    reading: _Reading, grid: Grid, family: Family, slot: _Slot, address: Address, keyed: list[int | None]
) -> None:
    """Numbers in a cell's labels: its row's key, the n of `x/216`, or a figure named as in `norm (4.4)`."""
    row, metric = grid.body[slot.row], family.axes[-1]
    for axis, at, label in zip(family.axes, keyed, slot.key, strict=False):
        cell = row[at] if at is not None and at < len(row) else None
        if cell and len(cell.numbers) == 1 and stems(cell.text) == stems(label):
            reading.labels[cell.numbers[0]] = Address(address.claim, address.row, axis.name)
    heads = [head[slot.column] for head in grid.head if slot.column < len(head)]
    for cell in (*row[: grid.label_columns], *heads):
        for number in cell.numbers:
            before = cell.text[: number.start - cell.start]
            options = [(address.column, "trials")] if re.search(r"(/|\b[nN]\s*=)\s*$", before) else []
            if number.significant >= 2 and (column := metric.label(stems(before)[-2:])):
                options.append((column, "value"))
            for column, part in options:
                fact = family.facts.get((*slot.key, column))
                proposal = _propose(fact, number, part, 1) if fact else Proposal(None)
                outright = part == "trials" or before.endswith("(")
                if proposal.address and (proposal.agrees or (outright and number not in reading.labels)):
                    reading.labels[number] = proposal.address
