import pytest

from harness import judges
from harness.errors import PaperspecError
from harness.settings import Settings, read_yaml


class Tier(Settings):
    judge: judges.Judge


def tier(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text)
    return read_yaml(tmp_path / "study.yaml", Tier)


@pytest.mark.parametrize(
    ("spec", "full"),
    [
        (" Local", "local"),
        ("bedrock", "bedrock:us.anthropic.claude-sonnet-4-6"),
        ("bedrock:us.some.model-v1:0", "bedrock:us.some.model-v1:0"),
        ("OpenAI:Qwen/Qwen2.5-7B", "openai:Qwen/Qwen2.5-7B"),
    ],
)
def test_a_spec_is_spelt_out(spec, full, tmp_path):
    assert str(judges.parse(spec)) == full
    assert tier(tmp_path, f"judge: {spec}").judge == judges.parse(full)


@pytest.mark.parametrize("spec", ["", "claude", "openai", "openai:", "bedrock:", "local:big"])
def test_a_wrong_spec_lists_the_right_ones(spec):
    with pytest.raises(PaperspecError, match="local, bedrock, bedrock:MODEL or openai:MODEL"):
        judges.parse(spec)


def test_settings_read_alike_from_a_file_and_a_command_line(tmp_path):
    mapping = "{spec: bedrock:us.model, temperature: null, concurrency: 2}"
    expected = judges.Judge(spec="bedrock:us.model", temperature=None, concurrency=2)
    assert judges.parse(mapping) == tier(tmp_path, f"judge: {mapping}").judge == expected
    with pytest.raises(PaperspecError, match="did you mean 'temperature'"):
        judges.parse("{spec: bedrock, temprature: 0}")
    with pytest.raises(PaperspecError, match="not YAML"):
        judges.parse("{spec: bedrock")


@pytest.mark.parametrize(
    ("questions", "cause"),
    [("{}", "at least 1"), ("{text: Is it}", "both a field and a question"), ("{is good: Is it}", "pattern")],
)
def test_a_wrong_rubric_names_file_and_cause(questions, cause, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"instructions: Mark it.\nfields: [text]\nquestions: {questions}\n")
    with pytest.raises(PaperspecError, match=f"mine.yaml.*{cause}"):
        judges.read_rubric(tmp_path / "mine.yaml")
