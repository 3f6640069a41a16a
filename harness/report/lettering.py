"""The text in a figure: made printable, and measured so that a figure is laid out without a trial drawing."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path

FAMILY = "DejaVu Sans"
SIZE = 8
LINE = 1.35 * SIZE / 72
"""The height of a line, in inches."""
_FILE = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"


def printable(text: str, most: int = 60) -> str:
    """A line break, or a character that the embedded font lacks, is spelled as its escape."""
    shown = "".join(
        letter if letter.isprintable() and ord(letter) in _letters() else ascii(letter)[1:-1]
        for letter in (text if text.strip() else text.replace(" ", "␣"))
    )
    # Model names differ at their ends.
    return shown if len(shown) <= most else f"{shown[: most // 2]}…{shown[-(most // 2 - 1) :]}"


def widest(texts: Iterable[str]) -> float:
    """In inches."""
    return max((sum(map(_advance, text)) for text in texts), default=0)


@cache
def _letters() -> frozenset[int]:
    return frozenset(FT2Font(str(_FILE)).get_charmap())


@cache
def _advance(letter: str) -> float:
    def width(text: str) -> float:
        font = FontProperties(fname=_FILE, size=SIZE)
        return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]

    return (width(f"|{letter}|") - width("||")) / 72
