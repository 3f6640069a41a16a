import csv
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from harness.cli import app
from harness.errors import PaperspecError
from harness.inputs.questions import Columns, Question, as_rows, read_questions

ASKED = "Which is a planet?"
OPTIONS = ["None", "NA", "Mars", "Vega"]
LETTERED = dict(zip("ABCD", OPTIONS, strict=True))
PLANET = Question(ASKED, tuple(OPTIONS), 2)
NUMBERS = ["1", "2", "3", "4"]


@pytest.fixture
def read(tmp_path):
    def read(rows, **columns):
        is_table = isinstance(rows, str)
        path = tmp_path / ("q.csv" if is_table else "q.jsonl")
        path.write_text(rows if is_table else "\n".join(map(json.dumps, rows)), encoding="utf-8")
        return read_questions(path, Columns(**columns))

    return read


def answered(*answers, options=OPTIONS):
    return [{"question": ASKED, "options": options, "answer": answer} for answer in answers]


@pytest.mark.parametrize(
    "rows",
    [
        [{"question": ASKED, "options": LETTERED, "answer": "Mars", "answer_idx": "C"}],
        [{"question": ASKED, "options": dict(reversed(LETTERED.items())) | {"E": None}, "answer": "c"}],
        [
            {
                "question": ASKED,
                "options": [{"key": k, "value": v} for k, v in LETTERED.items()],
                "answer": "(C)",
            }
        ],
        [{"question": ASKED, "choices": {"text": OPTIONS, "label": list("ABCD")}, "answerKey": "C"}],
        [{"question": ASKED, "choices": {"text": OPTIONS, "label": NUMBERS}, "answerKey": "3"}],
        [{"question": {"stem": ASKED, "choices": [{"text": text} for text in OPTIONS]}, "answerKey": "C"}],
        [{"query": f"Question: {ASKED}", "choices": OPTIONS, "gold": 2}],
        answered("mars"),
        f"{ASKED},None,NA,Mars,Vega,C",
        f"\ufeffAstronomy;;\r\n\r\n{ASKED};None;NA;Mars;Vega;C;;\r\n;;\r\n",
        f"ID,QUESTION,A,B,C,D,E,ANSWER\n7,{ASKED},None,NA,Mars,Vega,,C",
        f"Correct answer,Option 2,Option 1,Option 3,Option 4,Question\nMars,NA,None,Mars,Vega,{ASKED}",
        f'question,choices,answer\n{ASKED},"{OPTIONS}",C',
    ],
)
def test_layouts(read, rows):
    assert read(rows) == [PLANET]


@pytest.mark.parametrize("cops", [(0, 2), (1, 3, 4), ("1.0", "3.0", "4.0")])
def test_medmcqa_counts_from_where_its_answers_show(read, cops):
    options = {f"op{letter.lower()}": text for letter, text in LETTERED.items()}
    questions = read([{"question": ASKED, "cop": cop, "choice_type": "single", **options} for cop in cops])
    assert [question.answer for question in questions[:2]] == [0, 2]


@pytest.mark.parametrize(
    "row",
    [
        {"context": f"Question: {ASKED}\nAnswer:", "answer": "Mars", "aliases": ["Red Planet", "Mars"]},
        {"question": ASKED, "answer": {"value": "Mars", "aliases": ["Red Planet"]}},
    ],
)
def test_triviaqa(read, row):
    assert read([row]) == [Question(ASKED, aliases=("Mars", "Red Planet"))]


@pytest.mark.parametrize(
    ("rows", "way_out", "columns", "answers"),
    [
        (answered(1, 3), "--first-index", {"first_index": 0}, [1, 3]),
        (answered(1, 3), "--first-index", {"first_index": 1}, [0, 2]),
        (answered(4, 2, options=NUMBERS[::-1]), "--first-index", {"first_index": 1}, [3, 1]),
        (answered(4, 2, options=NUMBERS[::-1]), "--answer-as text", {"answer_as": "text"}, [0, 2]),
        (answered("A", options=["O", "A"]), "--answer-as letter or text", {"answer_as": "letter"}, [0]),
        (answered("7", "0", options=["7", "8"]), "--first-index", {"first_index": 0}, [0, 0]),
        (
            [{"question": ASKED, "x": "Vega", "y": "Mars", "answer": "B"}],
            "--options",
            {"options": "x,y"},
            [1],
        ),
        (
            [{"question": ASKED, "x": "Vega", "y": "Mars", "answer": "Mars"}],
            "--options",
            {"options": "x,y"},
            [1],
        ),
        ([{"question": ASKED, "picks": OPTIONS, "answer": "Mars"}], "--options", {"options": "picks"}, [2]),
        (
            [{"question": ASKED, "A": "x", "B": "y", "D": "z", "answer": "z"}],
            "gap",
            {"options": "A,B,D"},
            [2],
        ),
        ([{**answered("Vega")[0], "answer_idx": "C"}], "--answer", {"answer": "answer_idx"}, [2]),
        ("Frage,A,B,Lösung\nWo?,x,y,B", "which columns", {"question": "frage", "answer": "Lösung"}, [1]),
    ],
)
def test_doubt_stops_the_read_and_the_way_out_works(read, rows, way_out, columns, answers):
    with pytest.raises(PaperspecError, match=rf"row \d: .*{way_out}"):
        read(rows)
    assert [question.answer for question in read(rows, **columns)] == answers


def test_other_rows_settle_a_doubtful_one(read):
    assert read(answered("A", options=["O", "A"]) + answered("C"))[0].answer == 0
    assert read(answered("A", options=["O", "A"]) + answered("Mars"))[0].answer == 1
    assert [question.answer for question in read(answered("B", "Mars", 0, 3))] == [1, 2, 0, 3]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (answered(0, 4), "row 2: .*counts from 1, but the 0 in row 1"),
        (answered("A", "E"), "row 2: .*names none of the 4 options"),
        (answered(-1), "row 1: .*hides its answers"),
        (answered("1", options=["1,000", "20"]), "row 1: .*ambiguous"),
        (answered(0, 1, options={"1": "x", "2": "y"}), "row 1: .*names none"),
        (answered("A", options=["x", None, "y"]), "row 1: option 2 is empty"),
        (answered("A", options=["x"]), "row 1: .*2 to 26"),
        (answered("A", options="['x' 'y']"), "row 1: the options should be a list"),
        ([{"question": ASKED, "answer": {"value": "<unk>", "aliases": []}}], "row 1: .*hides its answers"),
        (f"17,{ASKED},x,y,z,A", "row 1: expected a header"),
        (f"{ASKED},w,x,y,z\n{ASKED},w,x,y,z,A", "row 1: looks like data"),
        (f"{ASKED},w,x,y,,A", "row 1: option 4 is empty"),
    ],
)
def test_bad_rows_are_refused(read, rows, cause):
    with pytest.raises(PaperspecError, match=cause):
        read(rows)


def test_a_repeated_right_option_is_right_twice(read):
    by_letter, by_text = read(answered("C", "x", options=["x", "y", "x"]))
    assert (by_letter.answer, by_text.answer) == (2, 0)
    assert by_letter.correct == by_text.correct == (0, 2)


def test_repeats_share_an_id_whatever_their_distractors():
    assert PLANET.id == Question("which is  a planet?", ("Mars", "Sun"), 0).id
    assert PLANET.id != Question("Which is a star?", PLANET.options, 3).id


@st.composite
def questions(draw):
    texts = st.sampled_from(["0", "1", "2", "1.0", "A", "b", "None", 'é, "x";\ny'])
    options = draw(st.lists(texts, min_size=2, max_size=4))
    return Question(ASKED, tuple(options), draw(st.integers(0, len(options) - 1)))


SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=120)


@SEEDED
@given(st.lists(questions() | st.just(Question(ASKED, aliases=("[1]", "A"))), min_size=1, max_size=4))
def test_printed_rows_read_back(tmp_path_factory, written):
    path = tmp_path_factory.getbasetemp() / "printed.jsonl"
    path.write_text("\n".join(map(json.dumps, as_rows(written))))
    assert read_questions(path) == written


@SEEDED
@given(st.lists(questions(), min_size=1, max_size=4), st.integers(0, 3), st.sampled_from(",;\t"))
def test_answers_are_read_rightly_or_called_ambiguous(tmp_path_factory, written, form, separator):
    path = tmp_path_factory.getbasetemp() / "forms.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(["question", "answer", *"ABCD"])
        for q in written:
            forms = ("ABCD"[q.answer], q.answer, q.answer + 1, q.options[q.answer])
            writer.writerow([q.question, forms[form], *q.options])
    try:
        found = read_questions(path)
    except PaperspecError as error:
        assert "ambiguous" in str(error)
    else:
        assert [(q.options, q.correct) for q in found] == [(q.options, q.correct) for q in written]


def test_items_prints_what_was_read(tmp_path):
    (tmp_path / "q.csv").write_text("q,x,y,key\nOne?,a1,a2,1\nTwo?,b1,b2,2\n")
    flags = ["--question", "q", "--options", "x,y", "--answer", "key", "--first-index", "1"]
    result = CliRunner().invoke(app, ["items", str(tmp_path / "q.csv"), *flags])
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"question": "One?", "options": ["a1", "a2"], "answer": 0},
        {"question": "Two?", "options": ["b1", "b2"], "answer": 1},
    ]


def test_reading_json_lines_imports_nothing_heavy(tmp_path):
    (tmp_path / "q.jsonl").write_text(json.dumps(answered("C")[0]))
    code = "import sys, harness.inputs.questions as q; q.read_questions(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "q.jsonl"], text=True).split()
    assert not {"torch", "pandas", "numpy", "pyarrow", "openpyxl", "huggingface_hub"} & set(loaded)


def test_public_sets(test_data):
    folder = test_data / "questions"
    for name, key in [("arc_easy.jsonl", "gold"), ("medqa_test.jsonl", "answer_idx")]:
        given = [json.loads(line)[key] for line in (folder / name).read_bytes().splitlines()]
        expected = ["ABCD".index(answer) if isinstance(answer, str) else answer for answer in given]
        assert [question.answer for question in read_questions(folder / name)] == expected
    arc = read_questions(folder / "arc_easy.jsonl")
    assert len(arc) - len({question.id for question in arc}) == 5
    assert sum(len(set(question.options)) < len(question.options) for question in arc) == 7
    assert len(read_questions(folder / "mmlu_anatomy_test.csv")) == 135
    trivia = read_questions(folder / "triviaqa_sm_sub.jsonl")
    assert len(trivia) == 3000
    assert not any(q.question.startswith("Question:") or q.question.endswith("Answer:") for q in trivia)
