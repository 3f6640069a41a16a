"""Draws one panel's values: points, lines, bars or the cells of a heatmap."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection, QuadMesh
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from harness.claims.cells import UNAVAILABLE
from harness.report.chart import Chart, Mark, Panel

Numbers = NDArray[np.float64]
INK, FAINT, RULE = "#1a1a1a", "#666666", "#e4e4e4"
# Okabe and Ito's palette for colour-blind readers, less its yellow, which is lost on white.
_PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vPX"


@dataclass(frozen=True)
class Pen:
    """Shape repeats what colour says, for print in grey."""

    colour: str
    marker: str

    def sample(self, kind: str) -> Line2D:
        marker, size = ("s", 7) if kind == "bars" else (self.marker, 4)
        line = 1.3 if kind == "lines" else 0
        return Line2D([], [], color=self.colour, marker=marker, markersize=size, linewidth=line)


def pens(chart: Chart) -> dict[str, Pen]:
    names = chart.colours
    ramp = [colors.to_hex(colormaps["viridis"](0.9 * i / len(names))) for i in range(len(names))]
    palette = _PALETTE if len(names) <= len(_PALETTE) else ramp
    return {name: Pen(palette[i], _MARKERS[i % len(_MARKERS)]) for i, name in enumerate(names)}


def points(axes: Axes, panel: Panel, pen: dict[str, Pen], sideways: bool) -> None:
    for name, marks in panel.traces:
        at, value, low, high = np.array(marks).T
        if panel.categories:
            at = at + _offset(name, pen) * min(0.7, 0.22 * len(pen))
        _intervals(axes, at, low, high, pen[name].colour, sideways)
        axes.plot(
            *((value, at) if sideways else (at, value)),
            linestyle="",
            color=pen[name].colour,
            marker=pen[name].marker,
            markersize=4.2 if len(marks) < 100 else 2,
            clip_on=False,
            zorder=3,
        )
        _gaps(axes, at[np.isnan(value)], sideways)


def lines(axes: Axes, panel: Panel, pen: dict[str, Pen], sideways: bool) -> None:
    for name, marks in panel.traces:
        at, value, low, high = np.array(marks).T
        colour, banded = pen[name].colour, np.isfinite(low) & np.isfinite(high)
        if banded.any():
            axes.fill_between(at, low, high, color=colour, alpha=0.16, linewidth=0)
        # A band needs two neighbours, so a lone value keeps its interval as a whisker.
        padded = np.pad(banded, 1)
        lone = ~(padded[:-2] | padded[2:]) | ~banded
        _intervals(axes, at[lone], low[lone], high[lone], colour, sideways)
        size = 3.6 if len(marks) <= 16 else 2.2 if len(marks) <= 48 else 1
        axes.plot(at, value, color=colour, marker=pen[name].marker, markersize=size, clip_on=False, zorder=3)


def bars(axes: Axes, panel: Panel, pen: dict[str, Pen], sideways: bool) -> None:
    room = 0.78 if panel.categories else 0.92 * step(panel)
    half = room / len(pen) / 2
    for name, marks in panel.traces:
        at, value, low, high = np.array(marks).T
        at = at + _offset(name, pen) * room
        known = ~np.isnan(value)
        boxes = [
            [(x - half, 0), (x - half, y), (x + half, y), (x + half, 0)]
            for x, y in zip(at[known], value[known], strict=True)
        ]
        corners = np.array(boxes).reshape(-1, 4, 2)[..., :: -1 if sideways else 1]
        signed = [_PALETTE[int(y < 0)] for y in value[known]]
        fill = signed if len(pen) == 1 else pen[name].colour
        axes.add_collection(PolyCollection(list(corners), facecolors=fill, linewidths=0), autolim=False)
        _intervals(axes, at, low, high, INK, sideways)
        _gaps(axes, at[~known], sideways)
    (axes.axvline if sideways else axes.axhline)(0, color=INK, linewidth=0.6)


def cells(axes: Axes, panel: Panel, chart: Chart, numbered: bool) -> QuadMesh:
    """All panels share one scale, which diverges from zero when the values have both signs."""
    grid = np.full((len(panel.traces), len(panel.categories or ())), np.nan)
    for row, (_, marks) in enumerate(panel.traces):
        for mark in marks:
            grid[row, int(mark.at)] = mark.value
    values = [mark.value for mark in chart.marks]
    low, high = min(values), max(values)
    signed = low < 0 < high
    if signed or low == high:
        high = max(-low, high) or 1
        low = -high if low < 0 else 0
    scale = colors.Normalize(low, high)
    if chart.plot.log_y:
        scale = (
            colors.LogNorm(low, high) if low > 0 else colors.SymLogNorm(least(values), vmin=low, vmax=high)
        )
    shades = colormaps["RdBu_r" if signed else "viridis"].with_extremes(bad="#c8c8c8")
    across, down = np.arange(grid.shape[1] + 1) - 0.5, np.arange(grid.shape[0] + 1) - 0.5
    mesh = axes.pcolormesh(across, down, grid, cmap=shades, norm=scale, edgecolors="face", linewidth=0.2)
    for (row, column), value in np.ndenumerate(grid) if numbered else ():
        dark = not np.isnan(value) and np.dot(shades(scale(value))[:3], (0.3, 0.59, 0.11)) < 0.5
        text = (
            UNAVAILABLE if np.isnan(value) else f"{value:.0f}" if 10 <= abs(value) < 1e5 else f"{value:.2g}"
        )
        axes.text(column, row, text, ha="center", va="center", size=6.5, color="white" if dark else INK)
    return mesh


def step(panel: Panel) -> float:
    """The smallest distance between two places."""
    places = np.unique([mark.at for _, marks in panel.traces for mark in marks])
    return float(np.diff(places).min()) if len(places) > 1 else 1


def least(values: list[float]) -> float:
    """The power of ten below which a log axis turns linear, so that it can hold a zero."""
    return float(10 ** np.floor(np.log10(min((abs(value) for value in values if value), default=1))))


def extent(marks: list[Mark]) -> list[float]:
    return [number for mark in marks for number in mark[1:] if np.isfinite(number)]


def _offset(name: str, pen: dict[str, Pen]) -> float:
    return (list(pen).index(name) + 0.5) / len(pen) - 0.5


def _intervals(axes: Axes, at: Numbers, low: Numbers, high: Numbers, colour: str, sideways: bool) -> None:
    known = ~(np.isnan(low) | np.isnan(high))
    if known.any():
        # An unbounded interval runs to the edge.
        ends = np.clip(
            [low, high, np.full_like(at, np.nan)], *(axes.get_xlim() if sideways else axes.get_ylim())
        )
        along, across = ends[:, known].T.ravel(), np.repeat(at[known], 3)
        axes.plot(*((along, across) if sideways else (across, along)), color=colour, linewidth=1)


def _gaps(axes: Axes, places: Numbers, sideways: bool) -> None:
    """A missing value must not pass for a zero."""
    for at in places:
        if sideways:
            where, frame, ha, va = (0.055, at), axes.get_yaxis_transform(), "left", "center"
        else:
            where, frame, ha, va = (at, 0.055), axes.get_xaxis_transform(), "center", "bottom"
        axes.text(*where, UNAVAILABLE, transform=frame, ha=ha, va=va, size=6, color=FAINT)
