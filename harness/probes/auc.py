"""The area under the ROC curve, with intervals from resampling whole items."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harness.claims.cells import Estimate
from harness.errors import PaperspecError

Floats = NDArray[np.float64]
Groups = Sequence[Hashable] | None
_CELLS_AT_ONCE = 2_000_000


def _weighted(scores: ArrayLike, labels: ArrayLike, weights: Floats) -> Floats:
    """An AUC for each row of `weights`, which says how often each example counts. Ties count half."""
    values, truth = np.asarray(scores, np.float64), np.asarray(labels, bool)
    if values.shape != truth.shape or np.isnan(values).any():
        raise PaperspecError("An AUC needs one score for each label, and no score may be NaN.")
    positive, negative = np.flatnonzero(truth), np.flatnonzero(~truth)
    negative = negative[np.argsort(values[negative])]
    below = np.pad(np.cumsum(weights[:, negative], axis=1), ((0, 0), (1, 0)))
    under = np.searchsorted(values[negative], values[positive], side="left")
    level = np.searchsorted(values[negative], values[positive], side="right")
    wins = (weights[:, positive] * (below[:, under] + below[:, level])).sum(axis=1) / 2
    with np.errstate(invalid="ignore"):
        return np.asarray(wins / (weights[:, positive].sum(axis=1) * below[:, -1]))


def auc(scores: ArrayLike, labels: ArrayLike) -> float:
    """The chance that a positive example outscores a negative one. NaN without both labels."""
    return float(_weighted(scores, labels, np.ones((1, np.size(labels))))[0])


def _resampled(
    arms: Sequence[tuple[ArrayLike, ArrayLike]], groups: Groups, resamples: int, seed: int
) -> list[Floats]:
    """Each arm's AUCs over the same resamples of the groups."""
    rows = np.size(arms[0][1])
    _, group_of = np.unique(
        np.arange(rows) if groups is None else list(map(str, groups)), return_inverse=True
    )
    if len(group_of) != rows:
        raise PaperspecError(f"{len(group_of)} groups were given for {rows} rows; give one for each row.")
    count, random = group_of.max() + 1, np.random.default_rng(seed)
    step, parts = max(1, _CELLS_AT_ONCE // rows), []
    for start in range(0, resamples, step):
        drawn = random.integers(count, size=(min(step, resamples - start), count))
        weights = np.array([np.bincount(draw, minlength=count) for draw in drawn], np.float64)[:, group_of]
        parts.append([_weighted(scores, labels, weights) for scores, labels in arms])
    return list(np.concatenate(parts, axis=1))


def _interval(value: float, draws: Floats, level: float) -> Estimate:
    low, high = np.nanquantile(draws, (level / 2, 1 - level / 2))
    return Estimate(value, float(low), float(high))


def bootstrap_auc(
    scores: ArrayLike,
    labels: ArrayLike,
    groups: Groups = None,
    *,
    resamples: int = 2000,
    seed: int = 0,
    level: float = 0.05,
) -> Estimate:
    """The AUC with a percentile interval. `groups` names each row's item; by default a row is an item."""
    value = auc(scores, labels)
    if math.isnan(value):
        return Estimate(value, value, value)
    return _interval(value, _resampled([(scores, labels)], groups, resamples, seed)[0], level)


def paired_auc(
    scores: ArrayLike,
    reference: ArrayLike,
    labels: ArrayLike,
    groups: Groups = None,
    *,
    resamples: int = 2000,
    seed: int = 0,
    level: float = 0.05,
) -> Estimate:
    """The AUC of `scores` less that of `reference` on the same rows, both resampled by the same items."""
    value = auc(scores, labels) - auc(reference, labels)
    if math.isnan(value):
        return Estimate(value, value, value)
    first, second = _resampled([(scores, labels), (reference, labels)], groups, resamples, seed)
    return _interval(value, first - second, level)
