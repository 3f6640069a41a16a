"""Intervals that count a family once, however many rows it has, and the baselines that need no model."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from harness.claims.cells import Estimate
from harness.claims.finding import Verdict
from harness.claims.stats import LEVEL
from harness.claims.table import Table
from harness.studies.explainer.examples import Example
from harness.studies.explainer.method import Method


def _mean_and_variance(values: ArrayLike, families: Sequence[Hashable]) -> tuple[float, float, int]:
    scores = np.asarray(values, np.float64)
    names, family = np.unique(list(map(str, families)), return_inverse=True)
    residuals = np.bincount(family, scores - scores.mean())
    variance = (residuals**2).sum() / len(scores) ** 2 * len(names) / max(len(names) - 1, 1)
    return float(scores.mean()), float(variance), len(names)


def share(hits: ArrayLike, families: Sequence[Hashable]) -> Estimate:
    """The exact interval at the effective number of trials (Korn and Graubard). With no spread to go by,
    each family counts as one trial."""
    value, variance, count = _mean_and_variance(hits, families)
    trials = min(value * (1 - value) / variance, len(families)) if variance > 1e-15 else count
    won, lost = value * trials, (1 - value) * trials
    low = special.betaincinv(won, lost + 1, LEVEL / 2) if won else 0.0
    return Estimate(
        value, float(low), float(special.betaincinv(won + 1, lost, 1 - LEVEL / 2) if lost else 1.0)
    )


def mean(values: ArrayLike, families: Sequence[Hashable], level: float = LEVEL) -> Estimate:
    """A t interval over families. One family alone gives no interval."""
    value, variance, count = _mean_and_variance(values, families)
    reach = float(special.stdtrit(count - 1, 1 - level / 2) * np.sqrt(variance)) if count > 1 else np.inf
    return Estimate(value, value - reach, value + reach)


def above(estimate: Estimate, line: float) -> Verdict:
    if estimate.low > line:
        return Verdict.SUPPORTED
    return Verdict.REFUTED if estimate.high < line else Verdict.INCONCLUSIVE


def all_of(verdicts: Sequence[Verdict]) -> Verdict:
    if Verdict.REFUTED in verdicts:
        return Verdict.REFUTED
    return Verdict.INCONCLUSIVE if Verdict.INCONCLUSIVE in verdicts else Verdict.SUPPORTED


def ahead_in_all(leads: Sequence[tuple[ArrayLike, Sequence[Hashable]]]) -> Verdict:
    """Whether every paired lead is above zero. Any one can refute that, so refuting pays for their number."""
    if any(mean(*lead, LEVEL / len(leads)).high < 0 for lead in leads):
        return Verdict.REFUTED
    return Verdict.SUPPORTED if all(mean(*lead).low > 0 for lead in leads) else Verdict.INCONCLUSIVE


def macro_f1(truth: ArrayLike, said: ArrayLike) -> float:
    truth, said = np.asarray(truth, bool), np.asarray(said, bool)
    both = [((truth == kind), (said == kind)) for kind in (True, False)]
    return float(np.mean([2 * (t & s).sum() / (t.sum() + s.sum()) for t, s in both if t.any() or s.any()]))


def most_common(answers: Sequence[str]) -> str:
    return Counter(sorted(answers)).most_common(1)[0][0]


def nearest_answers(taught: Sequence[Example], asked: Sequence[Example]) -> list[str]:
    """The answer of the closest training example, by what the explainer sees: the cosine of the words plus
    that of the vectors."""
    questions = [example.question for example in (*taught, *asked)]
    words = [set(re.findall(r"\w+", f"{q.text} {q.after}".lower())) for q in questions]
    column = {word: place for place, word in enumerate(set().union(*words))}
    parts = [np.zeros((len(questions), len(column)))]
    for row, some in enumerate(words):
        parts[0][row, [column[word] for word in some]] = 1
    if vectors := [question.vector.values for question in questions if question.vector]:
        parts.append(np.array(vectors, np.float64))
    units = np.hstack([part / np.linalg.norm(part, axis=1, keepdims=True).clip(1e-30) for part in parts])
    # Rounded, so that a tie goes to the first example on every machine.
    closeness = (units[len(taught) :] @ units[: len(taught)].T).round(6)
    return [taught[index].answer for index in closeness.argmax(axis=1)]


def table(rows: Any, *, unchecked: Sequence[str] = (), drift: float = 0.15) -> Table:
    """Training magnifies the last bits in which two processors differ, so figures get room to drift.
    `unchecked` columns, such as counts that follow from a model's behaviour, are not compared."""
    return Table(rows, floor=drift, sampled=True, derived=unchecked)


def published(method: Method, topic: str) -> str:
    """The end of a reason: others' figures on that topic."""
    figures = [
        f"{n.partition(', ')[2]} {v}" for n, v in method.published.items() if n.startswith(f"{topic},")
    ]
    return f". Published, on other models and data: {'; '.join(figures)}" if figures else ""


def shown(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} [{estimate.low:.2f}, {estimate.high:.2f}]"
