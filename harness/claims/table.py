"""A finding's evidence: rows of named cells, and how closely a rerun must match them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from harness.claims.cells import Cell, as_cell, cell_from_json, cell_text, cell_to_json
from harness.errors import PaperspecError


class Table:
    """Rows as dicts (or a pandas DataFrame), named by the columns in `by`: the first, by default.

    Against a snapshot, labels and whole numbers compare exactly, and floats within `tolerance`
    (relative) or `floor` (absolute). Say `sampled=True` when a rerun draws new samples: rates then compare
    within sampling error, and the `derived` columns, which follow those samples, are not compared.
    """

    def __init__(
        self,
        rows: Any,
        *,
        by: str | Sequence[str] | None = None,
        tolerance: float = 1e-3,
        floor: float = 1e-9,
        sampled: bool = False,
        derived: Collection[str] = (),
    ) -> None:
        if hasattr(rows, "to_dict"):
            if not hasattr(rows, "columns"):
                rows = rows.rename(rows.name or "value").to_frame()
                rows = rows if any(rows.index.names) else rows.rename_axis("name")
            if by is None and any(rows.index.names):
                by = [name for name in rows.index.names if name]
            rows = (rows.reset_index() if any(rows.index.names) else rows).to_dict("records")
        rows = [rows] if isinstance(rows, Mapping) else rows
        given = [{_heading(name): value for name, value in row.items()} for row in rows]
        self.columns = tuple(dict.fromkeys(name for row in given for name in row))
        if not self.columns:
            raise PaperspecError("The table is empty, and an empty table backs no claim.")
        self.rows = [{name: as_cell(row.get(name)) for name in self.columns} for row in given]
        if by is None:
            by = (
                self.columns[:1]
                if len(self.rows) > 1 or isinstance(self.rows[0][self.columns[0]], str)
                else ()
            )
        self.by = (by,) if isinstance(by, str) else tuple(by)
        self.tolerance, self.floor, self.sampled, self.derived = tolerance, floor, sampled, tuple(derived)
        if unknown := set(self.by + self.derived) - set(self.columns):
            raise PaperspecError(
                f"The table has no column {unknown.pop()!r}, only {', '.join(self.columns)}."
            )
        name, count = Counter(map(self.name_of, self.rows)).most_common(1)[0]
        if count > 1:
            raise PaperspecError(
                f"{count} rows are named {name!r}. Give `by=` the columns that tell them apart."
            )

    def name_of(self, row: Mapping[str, Cell]) -> str:
        return ", ".join(cell_text(row[column]) for column in self.by)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Table":
        rows = [{name: cell_from_json(cell) for name, cell in row.items()} for row in data["rows"]]
        return cls(rows, by=data["by"])

    def to_json(self) -> dict[str, Any]:
        rows = [{name: cell_to_json(cell) for name, cell in row.items()} for row in self.rows]
        return {"columns": list(self.columns), "by": list(self.by), "rows": rows}

    def to_markdown(self) -> str:
        grid = [list(self.columns)] + [[cell_text(cell) for cell in row.values()] for row in self.rows]
        grid = [[escape(text) for text in line] for line in grid]
        widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
        grid.insert(1, ["-" * width for width in widths])
        return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in grid)

    def to_csv(self) -> str:
        """A rate or estimate spreads over columns such as `coherent`, `coherent low` and `coherent high`."""
        rows = [
            {
                _as_text(name if part == "value" else f"{name} {part}"): _as_text(value)
                for name, cell in row.items()
                for part, value in (cell if isinstance(cell, dict) else {"value": cell}).items()
            }
            for row in self.to_json()["rows"]
        ]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()


def _heading(name: object) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def escape(text: str) -> str:
    """Text as one Markdown table cell."""
    return re.sub(r"([\\|<`])", r"\\\1", text).replace("\r", "\\r").replace("\n", "\\n").strip()


def _as_text(value: Any) -> Any:
    """Spreadsheets run a cell that starts like a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )
