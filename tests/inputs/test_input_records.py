import datetime
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from harness.errors import PaperspecError
from harness.inputs import records
from harness.inputs.records import read_records

HEADER = ("text", ("label", "class"))
CLEAN = [("None", "NA"), ("a, b; c", "1")]


def read(path):
    return [(record.text("text"), record.text("label")) for record in read_records(path, HEADER)]


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(folder, rows, number_format=None, sheets=1):
    book = openpyxl.Workbook()
    for sheet in [book.create_sheet() for _ in range(sheets)]:
        for row in rows:
            sheet.append(row)
        if number_format:
            sheet["A2"].number_format = number_format
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\nNone,NA\n"a, b; c",1'),
        ("A.CSV", '\ufeffTEXT; Label ;;\r\nNone;NA;;\r\n;;;\r\n\r\n"a, b; c";1;;\r\n'),
        ("a.csv", 'sep=,\nMy rows\nExported today,\n\n,text,label\n0,None,NA\n1, "a, b; c",1\n'),
        ("a.csv", 'text,label\nNone,NA\ntext,label\n"a, b; c",1\n'),
        ("a.tsv", "label\ttext\rNA\tNone\r1\ta, b; c\r"),
        ("a.jsonl", '\ufeff{"Text":"None","label":"NA"}\r\n\r\n\ufeff{"text":"a, b; c","label":1}'),
        ("a.json", '{"text":"None","label":"NA"}\n{"text":"a, b; c","label":1}'),
        ("a.json", '[{"text":"None","label":"NA"},{"text":"a, b; c","label":1}]'),
        ("a.json", '{"tags":["x"],"samples":[{"text":"None","label":"NA"},{"text":"a, b; c","label":1}]}'),
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(tmp_path, name, content):
    assert read(saved(tmp_path, name, content)) == CLEAN


def test_workbook_and_parquet_read_like_the_clean_file(tmp_path):
    assert (
        read(workbook(tmp_path, [["Title"], [], ["Text", "Label"], CLEAN[0], [], ["a, b; c", 1.0]])) == CLEAN
    )
    pyarrow.parquet.write_table(pyarrow.table({"text": ["None"], "label": [1.0]}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == [("None", "1")]


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    path = saved(tmp_path, "a.csv", 'Title\ntext,class\n"two\r\nlines",x\n\nlast,y\n')
    found = [(record.row, record.fields["text"]) for record in read_records(path, HEADER)]
    assert found == [(3, "two\nlines"), (5, "last")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "text,label\na,b,c\n", "row 2: 'c' stands past the last"),
        ("a.csv", 'text,label\n"open,x\nb,y\n', "row 2: unexpected end of data"),
        ("a.csv", "text,label,TEXT\na,b,c\n", "row 1: two columns are named 'text'"),
        ("a.csv", "1,a,x\nid,text,label\n2,b,y\n", "row 1: looks like data but stands above the header"),
        ("a.csv", "words,label\na,b\n", "row 1: expected a header naming 'text' and 'label'"),
        ("a.csv", "text,label\na\n", "row 2: label is empty"),
        ("a.csv", "text,label\n", "holds no rows"),
        ("a.csv", "text,label\né,x".encode("cp1252"), "not UTF-8"),
        ("a.csv", "text,label\na,x".encode("utf-16-le"), "not UTF-8"),
        ("a.jsonl", '{"text":"a","label":"x"}\n\n{"text":"b', "row 3: not valid JSON"),
        ("a.jsonl", '{"text":"a","label":"x","label":"y"}', "row 1: .*'label' is given twice"),
        ("a.jsonl", '{"text":"a","Text":"b","label":"y"}', "row 1: .*mean the same"),
        ("a.json", '[{"text":"a","label":"x"}, 3]', "row 2: expected an object"),
        ("a.json", '{"train":[{"a":1}],"test":[{"a":1}]}', "several lists"),
        pytest.param("a.json", "[" * 100_000, "not valid JSON", id="nested"),
        ("a.parquet", "text,label", "not a readable Parquet"),
        ("a.xlsx", "text,label", "not a readable xlsx"),
        ("a.xls", "text,label", "unknown kind of file"),
    ],
)
def test_a_broken_file_is_refused_with_place_and_cause(tmp_path, name, content, cause):
    with pytest.raises(PaperspecError, match=f"{name}: .*{cause}"):
        read(saved(tmp_path, name, content))


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [(0.125, "0%", "13%"), (2.5, "0.00", "2.50"), (12000, "#,##0", "12,000"), (0.1 + 0.2, None, "0.3")],
)
def test_a_number_reads_as_the_sheet_shows_it(tmp_path, value, number_format, text):
    assert read(workbook(tmp_path, [["text", "label"], [value, "x"]], number_format)) == [(text, "x")]


@pytest.mark.parametrize(
    ("value", "number_format", "cause"),
    [
        (datetime.date(2024, 1, 2), None, "date"),
        ("#NAME?", None, "error"),
        ("=1+1", None, "formula"),
        (0.5, "# ?/?", "shown as"),
    ],
)
def test_a_cell_whose_text_is_lost_is_refused_only_when_read(tmp_path, value, number_format, cause):
    assert read(workbook(tmp_path, [["note", "text", "label"], [value, "a", "x"]], number_format)) == [
        ("a", "x")
    ]
    with pytest.raises(PaperspecError, match=f"row 2: .*{cause}"):
        read(workbook(tmp_path, [["text", "label"], [value, "x"]], number_format))


def test_no_sheet_of_rows_is_passed_over(tmp_path):
    with pytest.raises(PaperspecError, match="several sheets"):
        read(workbook(tmp_path, [["text", "label"], ["a", "x"]], sheets=2))


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_ROWS", 1)
    monkeypatch.setattr(records, "MAX_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", "x" * 2000)
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a", "b"]}), tmp_path / "a.parquet")
    saved(tmp_path, "rows.csv", "text,label\na,x\nb,y")
    saved(tmp_path, "bytes.csv", "text,label\na," + "x" * 1000)
    for path in tmp_path.iterdir():
        with pytest.raises(PaperspecError, match="than the limit"):
            read(path)
