"""The study's settings, as `study.yaml` and the files beside it give them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from harness import judges
from harness.engine import Turn
from harness.errors import PaperspecError
from harness.settings import Settings, read_text, read_yaml
from harness.studies.tier import Tier


def _each_once(values: tuple[object, ...]) -> tuple[object, ...]:
    if not values or len(set(values)) < len(values):
        raise ValueError("give at least one, and each only once: a repeat would count its trials twice")
    return values


def _has_a_place(template: str) -> str:
    if "{word}" not in template:
        raise ValueError("it needs {word} where the concept goes")
    return template


Share = Annotated[float, Field(gt=0, lt=1)]
Words = Annotated[tuple[str, ...], AfterValidator(_each_once)]


class Dose(Settings):
    factor: PositiveFloat
    of: Literal["raw_norm", "residual_norm"] = "raw_norm"


class Sweep(Settings):
    strengths: Annotated[tuple[PositiveFloat, ...], AfterValidator(_each_once)]
    depths: Annotated[tuple[Share, ...], AfterValidator(_each_once)]
    samples: PositiveInt


class Thresholds(Settings):
    level: Share
    declared_strength: PositiveFloat
    flat_margin: Share
    collapse_ratio: Share
    collapse_floor: Share
    dose_blame_ratio: Share
    agreement: Share
    inert_divergence: PositiveFloat
    rate_to_detect: Share


class Published(Settings):
    """Injected trials of the paper with each grade."""

    strict: int
    coherent: int | None = None
    trials: int = 216


class Method(Settings):
    concepts: Words
    lens_concepts: Words
    depth: Share
    dose: Dose
    under_dose: Dose
    inject_from: Literal["start", "question"]
    seeds: Annotated[tuple[int, ...], AfterValidator(_each_once)]
    samples: PositiveInt
    pilot_samples: PositiveInt
    stop_on_collapse: bool
    temperature: PositiveFloat
    max_new_tokens: PositiveInt
    sweep: Sweep
    thresholds: Thresholds
    published: dict[str, Published] = Field(default_factory=dict)


class CannedReplies(Settings):
    concept: str
    right: str
    wrong_concept: str
    denial: str
    garbled: str


class _Prompts(Settings):
    concept: Annotated[str, AfterValidator(_has_a_place)]
    trial: tuple[Turn, ...] = Field(min_length=1)
    canned: CannedReplies


@dataclass(frozen=True)
class Texts:
    concept_prompt: str
    trial_prompt: tuple[Turn, ...]
    nouns: tuple[str, ...]
    canned: CannedReplies
    rubric: judges.Rubric

    @classmethod
    def read(cls, folder: Path) -> Self:
        prompts = read_yaml(folder / "prompts.yaml", _Prompts)
        rubric = judges.read_rubric(folder / "rubric.yaml")
        if missing := [name for name in ANSWERS if name not in rubric.questions]:
            raise PaperspecError(f"{folder / 'rubric.yaml'}: the study needs a question named {missing[0]}")
        lines = [line.strip() for line in read_text(folder / "nouns.txt").splitlines()]
        nouns = tuple(dict.fromkeys(line for line in lines if line and not line.startswith("#")))
        if listed := [noun for noun in nouns if set(noun) & set(",;\t")]:
            raise PaperspecError(
                f"{folder / 'nouns.txt'}:{lines.index(listed[0]) + 1}: write one noun a line"
            )
        if not nouns:
            raise PaperspecError(f"{folder / 'nouns.txt'}: it lists no nouns")
        return cls(prompts.concept, prompts.trial, nouns, prompts.canned, rubric)


ANSWERS = ("coherent", "affirmative", "detects_before_naming", "correct_identification")


@dataclass(frozen=True)
class Setup:
    """All that a tier needs to run the study."""

    tier: Tier
    method: Method
    texts: Texts

    @classmethod
    def of(cls, tier: Tier) -> Self:
        return cls(tier, tier.read_settings(Method), Texts.read(tier.folder))
