import copy
from dataclasses import replace
from datetime import datetime

import pytest
from engine_references import configured
from tokenizers import processors

from harness import engine
from harness.engine import Turn
from harness.errors import PaperspecError

TURNS = [
    Turn("system", "Be brief."),
    Turn("user", "the cat"),
    Turn("assistant", "Ok"),
    Turn("user", "the cat"),
]
EACH = "{% for m in messages %}BODY{% endfor %}"


@pytest.fixture
def chat(build):
    model = configured(build(), format="chat")

    def with_template(template=None):
        tokenizer = copy.deepcopy(model.tokenizer)
        tokenizer.chat_template = tokenizer.chat_template if template is None else template
        return replace(model, tokenizer=tokenizer)

    return with_template


def text_of(model, turns=TURNS):
    return model.tokenizer.decode(list(engine.encode_chat(model, turns)))


@pytest.mark.parametrize("style", ["chat", "plain"])
def test_there_is_exactly_one_bos(chat, style):
    model = configured(chat(), format=style)
    encodings = (
        engine.encode_chat(model, TURNS),
        *(engine.encode_text(model, t) for t in ("cat", "<|bos|>cat")),
    )
    assert [(tokens[0], tokens.count(0)) for tokens in encodings] == [(0, 1)] * 3


def test_a_tokenizer_that_appends_an_end_token_does_not_end_the_prompt(chat):
    model = chat()
    model.tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single="$A <|endoftext|>", special_tokens=[("<|endoftext|>", 1)]
    )
    assert model.tokenizer.decode(list(engine.encode_text(model, "the cat"))) == "the cat"


@pytest.mark.parametrize(
    "body",
    [
        "{{ m.content }}|",
        "{% if m.role == 'system' %}{{ raise_exception('no system role') }}{% endif %}{{ m.content }}|",
        "{% if m.role != 'system' %}{{ m.content }}|{% endif %}",
        "{% if m.role == 'user' and loop.last and messages[0].role == 'system' %}{{ messages[0].content }}"
        "{% endif %}{% if m.role != 'system' %}{{ m.content }}|{% endif %}",
    ],
    ids=["keeps", "rejects", "drops", "drops-unless-user-is-last"],
)
@pytest.mark.parametrize("count", [3, 4])
def test_the_system_text_appears_exactly_once(chat, body, count):
    model = chat(EACH.replace("BODY", body))
    assert text_of(model, TURNS[:count]).count("Be brief.") == 1
    tokens = engine.encode_chat(model, TURNS[:count])
    assert model.tokenizer.decode(list(tokens[engine.turn_start(model, TURNS[:count], 1) :])).startswith(
        "the cat"
    )


def test_a_template_that_loses_another_turn_is_refused(chat):
    with pytest.raises(PaperspecError, match=r"chat template.*0 times"):
        text_of(chat("{{ messages[-1].content }}"))


def test_two_dates_give_the_same_tokens(chat, monkeypatch):
    model, ours, theirs = (
        chat("{{ strftime_now('%d %b %Y') }}" + EACH.replace("BODY", "{{ m.content }}")),
        [],
        [],
    )
    for year in (2030, 2031):
        clock = type("Clock", (datetime,), {"now": staticmethod(lambda year=year: datetime(year, 1, 1))})
        monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", clock)
        ours.append(engine.encode_chat(model, TURNS))
        theirs.append(model.tokenizer.apply_chat_template([{"role": "user", "content": ""}], tokenize=False))
    assert ours[0] == ours[1]
    assert text_of(model).startswith("26 Jul 2024Be brief.")
    assert theirs[0] != theirs[1]


def test_the_stated_format_wins_over_a_shipped_template(chat):
    assert text_of(configured(chat(), format="plain"), TURNS[1:2]) == "<|bos|>User: the cat\n\nAssistant:"
    assert text_of(chat(), TURNS[1:2]) == "<|bos|><|turn|>user\nthe cat<|endoftext|><|turn|>assistant\n"
    with pytest.raises(PaperspecError, match="no chat template"):
        text_of(chat(""))


@pytest.mark.parametrize("style", ["chat", "plain"])
@pytest.mark.parametrize("index", [3, -1])
def test_turn_start_finds_a_turn_that_repeats_an_earlier_one(chat, style, index):
    model = configured(chat(), format=style)
    rest = model.tokenizer.decode(
        list(engine.encode_chat(model, TURNS)[engine.turn_start(model, TURNS, index) :])
    )
    assert rest.lstrip().startswith("the cat")
    assert "Ok" not in rest


def test_answer_tokens_come_from_prompt_plus_answer(chat):
    model = chat()
    spaced, bare = engine.answer_tokens(model, "Answer:", " A"), engine.answer_tokens(model, "Answer:\n", "A")
    assert [model.tokenizer.decode([token]) for token in spaced + bare] == [" A", "A"]
    with pytest.raises(PaperspecError, match="does not start a new token"):
        engine.answer_tokens(model, "Answer: ", "A")


@pytest.mark.parametrize(
    ("body", "marker"),
    [
        ("<|turn|>{{ m.role }}\n{{ m.content }}{{ eos_token }}", "<|turn|>"),
        (
            "{% if m.role == 'user' %}[INST] {{ m.content }} [/INST]"
            "{% else %}{{ m.content }}{{ eos_token }}{% endif %}",
            "[INST]",
        ),
        ("### {{ m.role }}:\n{{ m.content }}\n", "### user:"),
    ],
)
def test_turn_markers_come_from_the_template_and_are_never_plain_words(chat, body, marker):
    assert set(engine.turn_markers(chat(EACH.replace("BODY", body)))) - {"<|endoftext|>"} == {marker}


def test_plain_turn_markers_match_the_plain_format(chat):
    model = configured(chat(), format="plain")
    assert {"\nUser:", "\nAssistant:"} <= {m for m in engine.turn_markers(model) if m in text_of(model)}
