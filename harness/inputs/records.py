"""The one place where a file of rows is opened: JSON Lines, JSON, CSV, TSV, Parquet or xlsx."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import PaperspecError
from harness.inputs.cells import column_key, is_blank, number_text, shown
from harness.inputs.grids import Header, Headerless, NumberedRow, delimited_rows
from harness.inputs.workbooks import sheet_rows
from harness.settings import read_text

MAX_BYTES = 512 << 20
MAX_ROWS = 1_000_000
SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".xlsx")
_NOT_SPACE = re.compile(r"[^\s\ufeff]")  # Files joined with `cat` keep their byte-order marks.


@dataclass(frozen=True, slots=True)
class Record:
    """`fields` is keyed by `column_key`. `row` counts from 1, as a spreadsheet or an editor shows it."""

    source: str
    row: int
    fields: dict[str, Any]

    def error(self, cause: str) -> PaperspecError:
        return PaperspecError(f"{self.source}: row {self.row}: {cause}")

    def text(self, column: str) -> str:
        """The cell as text, which must not be empty."""
        key = column_key(column)
        if key not in self.fields:
            raise self.error(f"no column {column!r}; this row has {', '.join(self.fields)}")
        if text := self.as_text(self.fields[key], column):
            return text
        raise self.error(f"{column} is empty")

    def as_text(self, value: Any, what: str) -> str:
        """One of this row's values without its outer spaces; empty when the value is missing."""
        if isinstance(value, str):
            return value.strip()
        if is_blank(value):
            return ""
        if isinstance(value, int | float):
            return number_text(value)
        raise self.error(f"{what} should be text, but is {shown(value)}")


def read_records(
    path: str | Path,
    header: Sequence[str | Sequence[str]] = (),
    *,
    headerless: Headerless | None = None,
    source: str | None = None,
) -> list[Record]:
    """Every row of the file that is not empty, in order. No cell is taken for a missing value or a number.

    A table's header is its first row that holds every name in `header`, where an entry may list
    alternatives: `("text", ("label", "class"))`. `headerless` names the columns of a table that has no
    such row. `source` is what errors call the file, by default its path.
    """
    path = Path(path)
    try:
        rows = _rows(path, Header.of(header, headerless))
        records = list(_records(source or str(path), rows))
    except OSError as error:
        raise PaperspecError(f"{path}: {error.strerror or error}") from error
    if not records:
        raise PaperspecError(f"{path}: holds no rows")
    return records


def _rows(path: Path, header: Header) -> Iterable[NumberedRow]:
    suffix = path.suffix.lower()
    if path.stat().st_size > MAX_BYTES:
        raise PaperspecError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    if suffix not in SUFFIXES:
        raise PaperspecError(f"{path}: unknown kind of file; save it as one of {', '.join(SUFFIXES)}")
    if suffix == ".parquet":
        return _parquet_rows(path)
    if suffix == ".xlsx":
        return sheet_rows(path, header, MAX_BYTES)
    text = read_text(path, MAX_BYTES)
    if "\0" in text:
        raise PaperspecError(f"{path}: not UTF-8 text (it holds NUL bytes); save it as UTF-8")
    return (
        delimited_rows(path, text, header) if suffix in (".csv", ".tsv") else _json_rows(path, text, header)
    )


def _records(source: str, rows: Iterable[NumberedRow]) -> Iterator[Record]:
    for count, (row, given) in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise PaperspecError(f"{source}: more than the limit of {MAX_ROWS:,} rows")
        if not isinstance(given, dict):
            raise Record(source, row, {}).error(f"expected an object with named fields, not {shown(given)}")
        record = Record(source, row, {column_key(name): value for name, value in given.items()})
        if len(record.fields) < len(given):
            raise record.error(f"two of the names {', '.join(given)} mean the same; rename one")
        if not all(map(is_blank, given.values())):
            yield record


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON lets the last of two equal keys win, which would silently drop an option or an answer."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"the key {name!r} is given twice")
    return fields


def _json_rows(path: Path, text: str, header: Header) -> Iterable[NumberedRow]:
    """Either suffix is used for either form, so the content decides: one document, or an object a line."""
    # With parse_float, an option written 2.50 keeps its spelling.
    decoder = json.JSONDecoder(object_pairs_hook=_no_repeats, parse_float=str)
    documents: list[NumberedRow] = []
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            document, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise PaperspecError(f"{path}: row {line}: not valid JSON: {error}") from error
        documents.append((line, document))
    if len(documents) != 1:
        return documents
    whole = documents[0][1]
    if isinstance(whole, list):
        return enumerate(whole, 1)
    if not isinstance(whole, dict) or (header.groups and header.names(list(whole))):
        return documents
    lists = [
        key for key, rows in whole.items() if rows and isinstance(rows, list) and isinstance(rows[0], dict)
    ]
    if len(lists) > 1:
        raise PaperspecError(f"{path}: holds several lists of rows ({', '.join(lists)}); save one to a file")
    return enumerate(whole[lists[0]], 1) if lists else documents


def _parquet_rows(path: Path) -> Iterable[NumberedRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            if file.metadata.num_rows > MAX_ROWS or sum(g.total_byte_size for g in groups) > MAX_BYTES:
                limit = f"{MAX_ROWS:,} rows or {MAX_BYTES >> 20} MiB unpacked"
                raise PaperspecError(f"{path}: more than the limit of {limit}")
            _no_repeats([(name, None) for name in file.schema_arrow.names])
            return enumerate(file.read().to_pylist(maps_as_pydicts="strict"), 1)
    except (pyarrow.ArrowException, ValueError, KeyError) as error:
        raise PaperspecError(f"{path}: not a readable Parquet file: {error}") from error
