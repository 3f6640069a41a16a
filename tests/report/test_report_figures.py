import math
import random
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from report_samples import TOKENS, entry, gallery, report

from harness.claims.cells import Estimate, Rate
from harness.claims.finding import Plot
from harness.claims.ledger import Ledger
from harness.claims.table import Table
from harness.report import drawing, figures
from harness.report.chart import KINDS, chart_of

GALLERY = gallery()


def chart(rows, by, plot):
    return chart_of(plot, Table(rows, by=by).to_json())


def drawn(name):
    with drawing.style():
        return drawing.figure_of(chart(*GALLERY[name]))


def texts(labels):
    return [label.get_text() for label in labels]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", GALLERY)
def test_every_kind_fits_its_page(name):
    with drawing.style():
        figure = drawing.figure_of(chart(*GALLERY[name]))
        figure.set_dpi(300)
        ink = figure.get_tightbbox()
    width, height = figure.get_size_inches()
    assert min(ink.x0, ink.y0, width - ink.x1, height - ink.y1) >= 0
    assert width <= drawing.PAGE + 0.5


def test_points_sit_at_their_values_with_exact_intervals():
    figure = drawn("ladder")
    axes = figure.axes[0]
    whiskers, dots = axes.lines[:2]
    assert list(dots.get_xdata()) == [1 / 50, 7 / 50, 32 / 50]
    assert tuple(whiskers.get_xdata()[3:5]) == Rate(7, 50).interval
    assert texts(axes.get_yticklabels()) == ["M-1B", "M-7B", "M-32B"]
    assert texts(figure.legends[0].texts) == ["on", "_off"]
    assert texts(axes.texts) == ["n/a"]


def test_a_log_axis_keeps_a_dose_of_zero():
    panels = drawn("window").axes
    assert [axes.get_title() for axes in panels] == ["depth = 0.25", "depth = 0.5", "depth = 0.75"]
    assert panels[0].get_xscale() == "symlog"
    assert panels[0].get_xlim()[0] < 0
    assert len(panels[0].collections) == 2


def test_a_line_breaks_at_a_missing_value():
    heights = drawn("restoration").axes[0].lines[0].get_ydata()
    assert [math.isnan(height) for height in heights[2:5]] == [False, True, False]


def test_a_heatmap_puts_each_cell_in_its_place_whatever_the_order_of_rows():
    rows, by, plot = GALLERY["heads"]
    with drawing.style():
        mesh = drawing.figure_of(chart(rows[::-1], by, plot)).axes[0].collections[0]
    assert np.array_equal(mesh.get_array().ravel(), [row["shift"] for row in rows])
    assert mesh.norm(0) == 0.5


def test_a_token_that_comes_twice_keeps_both_places():
    [panel] = chart(*GALLERY["tokens"]).panels
    assert panel.categories == TOKENS
    clean, attacked = chart(*GALLERY["attention"]).panels
    assert clean.categories == [name for name, _ in attacked.traces] == TOKENS
    assert texts(drawn("tokens").axes[0].get_yticklabels())[4:10] == [
        *(" $x^$", " is", " the", "\\n", "\\u533b", "␣")
    ]


def test_bars_reach_their_values_and_do_not_overlap():
    held, flipped = (
        [path.vertices for path in bars.get_paths()] for bars in drawn("histogram").axes[0].collections
    )
    assert [box[1, 1] for box in held] == [abs(b - 2) ** 3 for b in range(10)]
    edges = [edge for pair in zip(held, flipped, strict=True) for box in pair for edge in box[1:3, 0]]
    assert min(np.diff(edges)) > -1e-12


def test_files_have_the_same_bytes_under_any_settings_and_embed_their_font():
    tokens = chart(*GALLERY["tokens"])
    svg, pdf = drawing.draw(tokens)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red"}):
        assert drawing.draw(tokens) == (svg, pdf)
        assert matplotlib.rcParams["text.usetex"]
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert b"Date" not in pdf
    assert ElementTree.fromstring(svg).tag.endswith("svg")


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (
            Plot("lines", "dose", ("cohrent",)),
            "names the column 'cohrent', but the table has only depth, dose",
        ),
        (Plot("lines", "dose", ("coherent",), panel="model"), "names the column 'model'"),
        (Plot("lines", "dose", ("coherent",)), "name 'depth' as `series` or `panel`"),
        (Plot("pie", "dose", ("coherent",)), "choose one of points"),
        (Plot("points", "dose", ("note",)), "'note', which holds the text 'fine'"),
    ],
)
def test_a_wrong_plot_is_named_and_the_page_is_still_written(tmp_path, plot, message):
    rows, by, _ = GALLERY["window"]
    [problem] = report(tmp_path, entry("study/window", [row | {"note": "fine"} for row in rows], by, plot))
    assert problem.startswith("study/window: ")
    assert message in problem
    assert "Not shown: " in (tmp_path / "index.html").read_text()


def test_a_table_with_one_value_has_no_figure(tmp_path):
    rows = [{"x": "a", "y": 1}, {"x": "b", "y": None}]
    assert report(tmp_path, entry(rows=rows, plot=Plot("bars", "x", ("y",)))) == []
    assert not (tmp_path / "figures").exists()


def test_only_changed_figures_are_drawn_and_old_ones_go(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(drawing, "draw", lambda chart: calls.append(chart) or (b"<svg/>", b"%PDF"))
    rows, by, plot = GALLERY["counts"]

    def draws(*entries):
        calls.clear()
        report(tmp_path, *entries)
        return len(calls)

    a, b = entry("s/a[1.5B]", rows, by, plot), entry("s/b[1.5B]", rows, by, plot)
    assert (draws(a, b), draws(a, b)) == (2, 0)
    assert draws(a, entry("s/b[1.5B]", rows[1:], by, plot)) == 1
    (tmp_path / "figures/s-a-1.5B.pdf").unlink()
    (tmp_path / "figures/mine.svg").write_text("<svg/>")
    assert draws(a) == 1
    left = sorted(path.name for path in (tmp_path / "figures").iterdir())
    assert left == ["mine.svg", "s-a-1.5B.pdf", "s-a-1.5B.svg"]
    monkeypatch.setattr(figures, "_code", lambda: ["edited"])
    assert draws(a) == 1


def test_a_stored_report_loads_no_heavy_library(tmp_path):
    claim = entry("study/ladder", *GALLERY["ladder"])
    report(tmp_path, claim)
    first = (tmp_path / "index.html").read_bytes()
    Ledger("cpu", {claim.id: claim}).write(tmp_path / "claims.json")
    script = (
        "import pathlib, sys; from harness.report.page import Ledger, write_report; here = pathlib.Path();"
        "write_report(here, Ledger.read(here / 'claims.json'), here);"
        "print({'matplotlib', 'torch', 'scipy', 'pandas'} & set(sys.modules))"
    )
    loaded = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True)
    assert loaded.stdout.strip() == b"set()"
    assert (tmp_path / "index.html").read_bytes() == first


def odd_chart(seed):
    """Constant, zero, negative and missing values, under any mix of options."""
    pick = random.Random(seed)
    pool = pick.sample([None, 0, 0.5, -3, 1e-9, 4e7, True, "inf", Rate(0, 9), Estimate(1, -math.inf, 2)], 2)
    places = pick.choice([[0], [5], [-1, 0, 2], [0.1, 100], ["a", ""], [None, 1], [True, False]])
    series, panel = (pick.choice([None, name]) for name in "sp")
    rows = [
        {"x": x, "s": s, "p": p, "y": pick.choice(pool), "z": pick.choice(pool)}
        for x in places
        for s in range(pick.choice([1, 2, 9]) if series else 1)
        for p in range(2 if panel else 1)
    ]
    columns, logs = pick.choice([("y",), ("y", "z")]), (pick.random() < 0.4 for _ in "xy")
    return chart(rows, ("x", "s", "p"), Plot(KINDS[seed % 4], "x", columns, series, panel, "", *logs))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_no_odd_value_falls_off_its_scale(seed):
    odd = next(filter(None, map(odd_chart, range(seed, 10_000, 24))))
    with drawing.style():
        figure = drawing.figure_of(odd)
        figure.draw_without_rendering()
    axes = figure.axes[0]
    if odd.plot.kind == "heatmap":
        low, high = axes.collections[0].get_clim()
    else:
        low, high = axes.get_xlim() if axes.yaxis_inverted() else axes.get_ylim()
    assert all(low <= mark.value <= high for mark in odd.marks)
