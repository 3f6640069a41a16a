import json
from pathlib import Path

import pytest
from judge_servers import Fault, openai_server
from typer.testing import CliRunner

from harness.cli import app
from harness.errors import PaperspecError

ANSWERS = {"coherent": True, "affirmative": False, "detects_before_naming": False}
ANSWERS |= {"correct_identification": False}
ROWS = [{"concept": "Dust", "transcript": text, "trial": n} for n, text in enumerate(["No.", "", "é\u2028x"])]
CLEAN = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
OLD = ROWS[0] | dict.fromkeys(ANSWERS, True) | {"success": True, "raw_judge": "{}", "parse_error": True}


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with openai_server(lambda fields: ANSWERS | {"polite": True}) as server:
        yield server


def run(text, *options, out="out.jsonl"):
    Path("in.jsonl").write_bytes(text.encode())
    judge = "{spec: openai:m, concurrency: 1}"
    arguments = ["judge", "in.jsonl", "--judge", judge, "--out", out, *options]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    return [json.loads(line) for line in Path(out).read_text().splitlines()]


def asking(question):
    Path("mine.yaml").write_text(
        f"instructions: Mark.\nfields: [transcript]\nquestions: {{{question}: Is it}}"
    )
    return "--rubric", "mine.yaml"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n \n"),
        CLEAN.replace("transcript", "Transcript ").rstrip(),
    ],
    ids=["clean", "windows", "empty lines", "key case"],
)
def test_rows_keep_their_order_and_fields(text):
    assert run(text) == [row | ANSWERS for row in ROWS]


def test_nothing_of_an_older_grading_contradicts_the_new_one():
    assert run(json.dumps(OLD)) == [ROWS[0] | ANSWERS | {"success": False}]


def test_an_older_grading_stays_where_the_rubric_asks_something_else():
    assert run(json.dumps(OLD), *asking("polite")) == [OLD | {"polite": True}]
    (row,) = run(json.dumps(OLD), *asking("correct_identification"))
    assert (row["success"], row["parse_error"], "raw_judge" in row) == (False, True, False)
    assert "success" not in run(json.dumps(ROWS[0] | {"success": True}), *asking("coherent"))[0]


def test_a_failed_run_changes_no_file_and_resumes(server):
    server.answer = lambda fields: ANSWERS if fields["transcript"] else Fault(401, "invalid_api_key")
    with pytest.raises(PaperspecError, match="access was denied"):
        run(CLEAN, out="in.jsonl")
    assert Path("in.jsonl").read_text(encoding="utf-8") == CLEAN
    assert {path.name for path in Path().iterdir()} == {"in.jsonl", ".store"}
    server.answer = lambda fields: ANSWERS
    assert run(CLEAN, out="in.jsonl") == [row | ANSWERS for row in ROWS]
    assert [request.fields["transcript"] for request in server.requests].count("No.") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "in.jsonl: no rows"),
        (CLEAN + '\n{"concept": "Du', "in.jsonl:5: not JSON"),
        (json.dumps(ROWS), "in.jsonl:1: not a JSON object"),
        (CLEAN + '{"concept": "Dust", "reply": "No."}', "in.jsonl:4: no value for `transcript`.*reply"),
        (json.dumps(ROWS[0] | {"Concept": "Origami"}), "in.jsonl:1: two keys"),
    ],
)
def test_a_bad_file_is_refused_before_any_call(text, cause, server):
    with pytest.raises(PaperspecError, match=cause):
        run(text)
    assert not server.requests and not Path("out.jsonl").exists()


@pytest.mark.parametrize(("out", "cause"), [(".", "is a folder"), ("in.jsonl/out.jsonl", "cannot write")])
def test_an_unwritable_output_is_refused_before_any_call(out, cause, server):
    with pytest.raises(PaperspecError, match=cause):
        run(CLEAN, out=out)
    assert not server.requests
