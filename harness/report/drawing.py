"""Lays a chart out at print size, and saves it as SVG and PDF with the same bytes every time."""

import io
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from harness.report import marks
from harness.report.chart import Chart, Panel
from harness.report.lettering import FAMILY, LINE, SIZE, printable, widest

PAGE = 7.0
"""The text width of a two-column paper, in inches."""
_MOST_LABELS = 80
_MOST_NUMBERS = 16
_PAD = 0.08
_STYLE: dict[Any, Any] = {
    "font.family": FAMILY,
    "font.size": SIZE,
    "text.parse_math": False,
    "text.color": marks.INK,
    "axes.titlesize": SIZE,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": marks.RULE,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "lines.markeredgewidth": 0,
    "lines.solid_capstyle": "butt",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "paperspec",
    **{f"{axis}tick.major.{part}": size for axis in "xy" for part, size in (("width", 0.6), ("size", 2.5))},
}


@dataclass(frozen=True)
class _Layout:
    """One panel and the margins around it, in inches. A layout engine would draw each figure twice more."""

    width: float
    height: float
    left: float
    below: float
    sideways: bool
    upright_labels: bool


def style() -> AbstractContextManager[None]:
    """Within it the user's own matplotlib settings do not apply, and after it they are as before."""
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    return matplotlib.rc_context(defaults | _STYLE)


def draw(chart: Chart) -> tuple[bytes, bytes]:
    """The SVG and the PDF."""
    svg, pdf = io.BytesIO(), io.BytesIO()
    with style():
        figure = figure_of(chart)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return svg.getvalue(), pdf.getvalue()


def figure_of(chart: Chart) -> Figure:
    plot, panels, heatmap = chart.plot, chart.panels, chart.plot.kind == "heatmap"
    layout = _layout(chart)
    alike = len({repr(_side_labels(chart, panel, layout.sideways)) for panel in panels}) == 1
    gap, right = 0.3 if alike else layout.left + 0.2, 1.0 if heatmap else 0.25
    fit = max(1, int((PAGE - layout.left - right + gap + 0.4) // (layout.width + gap)))
    rows = math.ceil(len(panels) / fit)
    columns = math.ceil(len(panels) / rows)
    inner = columns * (layout.width + gap) - gap
    pen = {} if heatmap else marks.pens(chart)
    keys = _keys(chart)
    key_width = widest(keys) + 0.38
    overhang = max(0, widest([printable(chart.value_label), *_titles(chart)]) - layout.width) / 2
    width = max(layout.left + inner + max(right, overhang), key_width + 2 * _PAD)
    in_a_row = sum(widest([key]) + 0.38 for key in keys) <= width
    key_rows = int(bool(keys)) if in_a_row else math.ceil(len(keys) / int(width // key_width))
    noted = chart.evidence not in ("", "measured")
    title = LINE + 0.08 if any(_titles(chart)) else 0
    cell = title + layout.height + layout.below
    height = _PAD + key_rows * LINE * 1.1 + (0.08 if keys else 0.03) + rows * cell + noted * LINE / 2
    figure = Figure(figsize=(width, height))
    floor = layout.below + noted * LINE / 2

    def place(x: float, y: float, across: float, up: float) -> Axes:
        return figure.add_axes((x / width, y / height, across / width, up / height))

    for number, panel in enumerate(panels):
        row, column = divmod(number, columns)
        x, y = layout.left + column * (layout.width + gap), floor + (rows - 1 - row) * cell
        axes = place(x, y, layout.width, layout.height)
        if heatmap:
            mesh = _heatmap(axes, chart, panel, layout)
        else:
            _frame(axes, chart, panel, layout)
            getattr(marks, plot.kind)(axes, panel, pen, layout.sideways)
        axes.set_title(printable(panel.title), pad=5)
        axes.xaxis.set_label_coords(0.5, (LINE + _PAD - layout.below) / layout.height)
        axes.yaxis.set_label_coords((LINE + _PAD / 2 - layout.left) / layout.width, 0.5)
        if column and alike:
            axes.tick_params(labelleft=False)
            axes.set_ylabel("")
    if heatmap:
        tall = min(max(layout.height, 0.8), 2.4)
        top = floor + (rows - 1) * cell + layout.height
        bar = figure.colorbar(mesh, cax=place(layout.left + inner + 0.12, top - tall, 0.11, tall))
        bar.set_label(printable(chart.value_label))
        bar.ax.yaxis.set_major_formatter(_number)
        bar.minorticks_off()
        bar.ax.spines["outline"].set_visible(False)
    elif keys:
        figure.legend(
            [ink.sample(plot.kind) for ink in pen.values()],
            keys,
            loc="upper center",
            ncols=math.ceil(len(keys) / key_rows),
            frameon=False,
            borderaxespad=0.2,
            handlelength=1.5,
            handletextpad=0.4,
            columnspacing=1.3,
            labelspacing=0.4,
        )
    if noted:
        note = printable(chart.evidence)
        figure.text(1 - 0.05 / width, 0.04 / height, note, ha="right", size=6.5, color=marks.FAINT)
    return figure


def _keys(chart: Chart) -> list[str]:
    """The legend. Of `rank, injected` and `rank, control`, an axis label says the first part already."""
    names, plot = chart.colours, chart.plot
    if plot.kind == "heatmap" or not (len(names) > 1 or plot.series):
        return []
    if plot.label and not plot.series and len({name.partition(", ")[0] for name in names}) == 1:
        names = [name.partition(", ")[2] or name for name in names]
    return list(map(printable, names))


def _titles(chart: Chart) -> list[str]:
    return [printable(panel.title) for panel in chart.panels]


def _side_labels(chart: Chart, panel: Panel, sideways: bool) -> list[str]:
    if chart.plot.kind == "heatmap":
        return [printable(name, 40) for name, _ in panel.traces]
    return [printable(name, 40) for name in panel.categories or ()] if sideways else []


def _layout(chart: Chart) -> _Layout:
    kind, panels = chart.plot.kind, chart.panels
    names = [printable(name, 40) for panel in panels for name in panel.categories or ()]
    count = min(_MOST_LABELS, max(len(panel.categories or ()) for panel in panels))
    # Names read best level, so they go down the side.
    sideways = bool(names) and kind in ("points", "bars") and not chart.plot.log_x
    width, height = (3.0, 2.0) if len(panels) == 1 else (2.5, 1.8) if len(panels) in (2, 4) else (1.9, 1.5)
    if kind == "heatmap":
        down = min(_MOST_LABELS, max(len(panel.traces) for panel in panels))
        width = count * min(0.5, max(LINE, (4.2 if len(panels) == 1 else 2.4) / count))
        height = max(0.5, down * min(0.3, max(LINE, 3 / down)))
    elif sideways:
        each = 0.1 * len(chart.colours) + 0.1 if len(chart.colours) > 1 else 0.24 if count < 14 else LINE
        height = max(0.75, count * each)
    elif names:
        width = max(width, count * LINE)
    width = max(width, min(widest(_titles(chart)), 3.0))
    side = widest(label for panel in panels for label in _side_labels(chart, panel, sideways))
    if not sideways and kind != "heatmap":
        height = max(height, widest([printable(chart.value_label)]))
        side = widest(["−0.000", *(_number(float(f"{v:.1g}")) for v in _ends(marks.extent(chart.marks)))])
    if all(_counting(panel.categories or ()) for panel in panels):
        count = min(count, _MOST_NUMBERS)
    upright = bool(names) and not sideways and widest(names) + 0.02 > width / count
    below = (widest(names) if upright else LINE) + LINE + 2.2 * _PAD
    return _Layout(width, height, side + 2 * _PAD + (0 if sideways else LINE), below, sideways, upright)


def _frame(axes: Axes, chart: Chart, panel: Panel, layout: _Layout) -> None:
    plot = chart.plot
    along, up = ("y", "x") if layout.sideways else ("x", "y")
    values = marks.extent(chart.marks)
    if (plot.kind == "bars" or chart.rates) and not plot.log_y:
        values.append(0)
    elif plot.kind == "bars":
        values.append(min(values) / 2)
    if chart.rates and max(values) > 0.7:
        values.append(1)
    _scale(axes, up, values, plot.log_y)
    getattr(axes, f"{up}axis").grid(True)
    getattr(axes, f"set_{up}label")(printable(chart.value_label))
    if panel.categories:
        _name_places(axes, along, panel.categories, layout.upright_labels)
    else:
        places = sorted({mark.at for each in chart.panels for _, trace in each.traces for mark in trace})
        reach = marks.step(panel) / 2 if plot.kind == "bars" else 0
        _scale(axes, along, [places[0] - reach, *places, places[-1] + reach], plot.log_x)
        if plot.log_x and len(places) <= 7 and _apart(axes, places, layout.width):
            axes.set_xticks(places)
        elif not plot.log_x and all(place % 1 == 0 for place in places):
            axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    if not layout.sideways:
        axes.set_xlabel(printable(plot.x))


def _heatmap(axes: Axes, chart: Chart, panel: Panel, layout: _Layout) -> Any:
    names = panel.categories or []
    roomy = layout.width / len(names) >= 0.34 and len(names) * len(panel.traces) <= 150
    mesh = marks.cells(axes, panel, chart, numbered=roomy)
    _name_places(axes, "x", names, layout.upright_labels)
    _name_places(axes, "y", [name for name, _ in panel.traces], False)
    axes.set(xlabel=printable(chart.plot.x), ylabel=printable(chart.plot.series or ""))
    axes.spines[:].set_visible(False)
    return mesh


def _name_places(axes: Axes, which: str, names: Sequence[str], upright: bool) -> None:
    most = _MOST_NUMBERS if _counting(names) else _MOST_LABELS
    shown = range(0, len(names), math.ceil(len(names) / most))
    getattr(axes, f"{which}axis").set_tick_params(length=0, labelrotation=90 if upright else 0)
    getattr(axes, f"set_{which}ticks")(shown, [printable(names[place], 40) for place in shown])
    getattr(axes, f"set_{which}lim")((-0.5, len(names) - 0.5)[:: -1 if which == "y" else 1])


def _counting(names: Sequence[str]) -> bool:
    """Of layers 0, 1, 2 and so on, a reader needs only every few named."""
    return all(map(str.isdecimal, names)) and all(int(b) - int(a) == 1 for a, b in pairwise(names))


def _scale(axes: Axes, which: str, values: list[float], log: bool) -> None:
    axis: Axis = getattr(axes, f"{which}axis")
    low, high = _ends(values)
    if log and low > 0:
        getattr(axes, f"set_{which}scale")("log")
        if high / low < 300:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    elif log:
        getattr(axes, f"set_{which}scale")("symlog", linthresh=marks.least(values), linscale=0.5)
    else:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(_number)
    axis.set_minor_locator(ticker.NullLocator())
    scale = axis.get_transform()
    start, end = scale.transform([low, high])
    margin = 0.04 * (end - start) or 0.1 * abs(end) or 1
    getattr(axes, f"set_{which}lim")(scale.inverted().transform([start - margin, end + margin]))


def _apart(axes: Axes, places: list[float], width: float) -> bool:
    """Whether a label at each place would stay clear of its neighbours."""
    at = axes.xaxis.get_transform().transform(places)
    return bool(all((at[1:] - at[:-1]) * width > widest(map(_number, places)) * 1.15 * (at[-1] - at[0])))


def _ends(values: list[float]) -> tuple[float, float]:
    return min(values), max(values)


def _number(value: float, _: object = None) -> str:
    return (f"{value:,.10g}" if 1 <= abs(value) < 1e7 else f"{value + 0.0:.6g}").replace("-", "−")
