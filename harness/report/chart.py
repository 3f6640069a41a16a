"""What a `Plot` shows of a table, as plain values. Nothing here draws, so a stored figure costs no import."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from harness.claims.cells import cell_from_json, cell_text
from harness.claims.finding import Plot
from harness.errors import PaperspecError

KINDS = ("points", "lines", "heatmap", "bars")
MOST_PANELS = 36
MOST_COLOURS = 40
Row = Mapping[str, Any]


class Mark(NamedTuple):
    """One cell. What is unavailable is NaN."""

    at: float
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Panel:
    title: str
    categories: list[str] | None
    """The name of each place along x, or None when x is a number."""
    traces: list[tuple[str, list[Mark]]]
    """A colour each, or a heatmap's rows."""


@dataclass(frozen=True)
class Chart:
    plot: Plot
    panels: list[Panel]
    value_label: str
    rates: bool
    """Every value is a share of trials, so the axis ends at 0 and 1."""
    evidence: str

    @property
    def marks(self) -> list[Mark]:
        every = (mark for panel in self.panels for _, marks in panel.traces for mark in marks)
        return [mark for mark in every if not math.isnan(mark.value)]

    @property
    def colours(self) -> list[str]:
        return list(dict.fromkeys(name for panel in self.panels for name, _ in panel.traces))


def chart_of(plot: Plot, table: Mapping[str, Any], evidence: str = "") -> Chart | None:
    """None when the table holds fewer than two values, which need no picture."""
    plot = replace(plot, y=(plot.y,) if isinstance(plot.y, str) else tuple(plot.y))
    if plot.kind not in KINDS:
        raise PaperspecError(f"its plot is of kind {plot.kind!r}; choose one of {', '.join(KINDS)}")
    named = [name for name in (plot.x, *plot.y, plot.series, plot.panel) if name is not None]
    if missing := [name for name in named if name not in table["columns"]]:
        raise PaperspecError(
            f"its plot names the column {missing[0]!r}, but the table has only {', '.join(table['columns'])}"
        )
    rows, spare = table["rows"], [name for name in table["by"] if name not in named]
    numeric = all(_is_number(row[plot.x]) for row in rows)
    numeric &= plot.kind != "heatmap" and not (plot.kind == "bars" and plot.log_x)
    # A heatmap spends its colours on the value, so each further column takes a panel.
    apart = plot.kind == "heatmap" and plot.series is not None and len(plot.y) > 1
    panels = [
        _panel(plot, _joined(title, columns[0] if apart else ""), group, columns, spare, numeric)
        for title, group in _groups(rows, plot.panel).items()
        for columns in ([(name,) for name in plot.y] if apart else [plot.y])
    ]
    cells = [row[name] for row in rows for name in plot.y if row[name] is not None]
    rates = all(isinstance(cell, dict) and "trials" in cell for cell in cells)
    chart = Chart(plot, panels, plot.label or (plot.y[0] if len(plot.y) == 1 else ""), rates, evidence)
    if len(panels) > MOST_PANELS:
        raise PaperspecError(f"its plot has {len(panels)} panels, and a figure holds {MOST_PANELS}")
    if plot.kind != "heatmap" and len(chart.colours) > MOST_COLOURS:
        raise PaperspecError(
            f"its plot needs {len(chart.colours)} colours, and a figure holds {MOST_COLOURS}; use a heatmap"
        )
    return chart if len(chart.marks) > 1 else None


def _groups(rows: Sequence[Row], column: str | None) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[_named(row, column)].append(row)
    return groups


def _panel(
    plot: Plot, title: str, rows: list[Row], columns: Sequence[str], spare: list[str], numeric: bool
) -> Panel:
    heatmap = plot.kind == "heatmap"
    across, down = plot.x, plot.series
    if plot.kind != "points" and _collide(rows, across, down):
        # A token can come twice in a sentence. Its position, one of the table's `by`, then gives its place.
        across = across if numeric else _position(rows, across, spare)
        if heatmap and down:
            down = _position(rows, down, [name for name in spare if name != across])
        if _collide(rows, across, down):
            raise PaperspecError(
                f"several rows fall on one place of its plot; name {' or '.join(map(repr, spare))} as "
                "`series` or `panel`"
            )
    places = {
        repr(row[across]): _named(row, plot.x) if isinstance(row[plot.x], bool) else _text(row[plot.x])
        for row in _in_order(rows, across)
    }
    index = {place: number for number, place in enumerate(places)}
    traces = []
    for group in _groups(_in_order(rows, down), down).values():
        name = _text(group[0][plot.series]) if heatmap and plot.series else _named(group[0], plot.series)
        for column in columns:
            marks = [
                Mark(_span(row, plot.x)[0] if numeric else index[repr(row[across])], *_span(row, column))
                for row in group
            ]
            label = _joined(name, column if len(columns) > 1 or not plot.series else "")
            traces.append((label, sorted(marks, key=lambda mark: mark.at)))
    return Panel(title, None if numeric else list(places.values()), traces)


def _collide(rows: list[Row], across: str, down: str | None) -> bool:
    return len({repr((row[across], down and row[down])) for row in rows}) < len(rows)


def _position(rows: list[Row], column: str, spare: list[str]) -> str:
    """A spare column whose value settles that of `column`, or else `column` itself."""
    for name in spare:
        if len({repr(row[name]) for row in rows}) == len({repr((row[name], row[column])) for row in rows}):
            return name
    return column


def _in_order(rows: list[Row], column: str | None) -> list[Row]:
    """Numbers ascend; names keep the table's order."""
    if column and all(_is_number(row[column]) for row in rows):
        return sorted(rows, key=lambda row: _span(row, column)[0])
    return rows


def _span(row: Row, column: str) -> tuple[float, float, float]:
    cell = row[column]
    if isinstance(cell, dict):
        return cell["value"], cell["low"], cell["high"]
    if cell in (None, "inf", "-inf"):
        return math.nan, math.nan, math.nan
    if isinstance(cell, str):
        raise PaperspecError(f"its plot draws the column {column!r}, which holds the text {cell!r}")
    return float(cell), math.nan, math.nan


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float | dict) and not isinstance(cell, bool)


def _text(cell: Any) -> str:
    return cell_text(cell_from_json(cell))


def _named(row: Row, column: str | None) -> str:
    """A name speaks for itself; a number or a yes needs its column beside it."""
    if column is None:
        return ""
    return row[column] if isinstance(row[column], str) else f"{column} = {_text(row[column])}"


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))
