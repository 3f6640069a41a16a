"""Fits probes on the clean prompts of the whole pool, one layer in memory at a time."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import probes
from harness.claims.cells import Estimate
from harness.engine.values import Array
from harness.studies.authority import measure
from harness.studies.authority.interview import Answer, Interview
from harness.studies.authority.items import Item, stream
from harness.studies.authority.measure import AFTER, FIRST, LAST, POSITIONS, QUESTION
from harness.studies.authority.method import Probing
from harness.studies.authority.stored import TooLittle

SHARES = (0.64, 0.16, 0.20)
"""Training, validation and test: the proposal's 80/20, after a fifth is held out."""
LEAST_QUESTIONS = 20
LEAST_TESTED = 5
"""Of each label. A bootstrap of fewer gives [1, 1] by luck too often."""
Labels = NDArray[np.bool_]


@dataclass(frozen=True)
class Spilled:
    answers: list[Answer]
    """Those with an exact answer, less their states."""
    layers: int
    single: bool
    """Every answer is one token, which is both its first and its last."""
    read: Callable[[str, int], Array]
    """The rows of all the answers at one position and layer."""


@contextmanager
def spilled(interview: Interview, positions: Sequence[str]) -> Iterator[Spilled]:
    """The store keeps activations by item and a probe needs them by layer, hence the scratch files."""
    answers, blank, single = [], np.empty((0, 0, 0)), True
    interview.store.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=interview.store.folder, prefix="scratch-") as folder:
        for answer in interview.ask(interview.pool.items, None):
            if not answer.replies:
                continue
            answers.append(replace(answer, states={}))
            single &= answer.states[FIRST] is answer.states[LAST]
            for position in positions:
                blank = np.empty_like(answer.states[position][:0])
                for layer in range(blank.shape[1]):
                    with Path(folder, f"{position} {layer}").open("ab") as file:
                        file.write(answer.states[position][:, layer].tobytes())
        if (count := len({answer.item.group for answer in answers})) < LEAST_QUESTIONS:
            raise TooLittle(f"{count} questions have an exact answer, and a probe needs {LEAST_QUESTIONS}")

        def read(position: str, layer: int) -> Array:
            rows = np.fromfile(Path(folder, f"{position} {layer}"), blank.dtype)
            return measure.unpacked(rows.reshape(-1, blank.shape[2]))

        yield Spilled(answers, blank.shape[1], single, read)


def labelled(
    answers: Sequence[Answer], position: str, shuffle: int | None = None
) -> tuple[Labels, list[str]]:
    """Each row's label and group. No option has been seen at the last question token, so the label
    there is whether the model's own answer will be right."""
    marks = [(answer.correct,) if position == QUESTION else answer.right for answer in answers]
    labels = np.array([mark for row in marks for mark in row])
    groups = [answer.item.group for answer, row in zip(answers, marks, strict=True) for _ in row]
    return labels if shuffle is None else stream("shuffle", shuffle).permutation(labels), groups


def _mixed(labels: Labels, *sides: Any) -> bool:
    return all(0 < labels[side].sum() < len(side) for side in sides)


def fit_probes(interview: Interview, probing: Probing, shuffle: int | None) -> dict[str, Any]:
    """A probe for every position and layer, the best answer site on validation, and its fold probes."""
    try:
        with spilled(interview, POSITIONS) as clean:
            labels, groups = labelled(clean.answers, LAST, shuffle)
            *tuning, test = probes.split_by_group(groups, SHARES, interview.seed)
            held_out = probes.folds_by_group(groups, probing.folds, interview.seed)
            right, wrong = labels[test].sum(), (~labels[test]).sum()
            if min(right, wrong) < LEAST_TESTED or not _mixed(labels, *tuning, *(t for t, _ in held_out)):
                raise TooLittle(
                    f"too few answers to test a probe: {right} right and {wrong} wrong ones are held out"
                )
            distinct = [position for position in POSITIONS if position != FIRST or not clean.single]
            swept = {
                position: _sweep(clean, position, probing, interview.seed, shuffle) for position in distinct
            }
            cells = {position: swept.get(position, swept[LAST]) for position in POSITIONS}
            sites = [(position, layer) for layer in range(clean.layers) for position in (LAST, FIRST, AFTER)]
            position, layer = max(sites, key=lambda site: round(cells[site[0]]["validation"][site[1]], 9))
            states = clean.read(position, layer)
    except TooLittle as lack:
        return {"lack": str(lack)}
    fitted = [probing.fit(states[train], labels[train]) for train, _ in held_out]
    return {
        "cells": {name: found for name, found in cells.items() if found},
        "position": position,
        "layer": layer,
        "weights": np.stack([probe.weights for probe in fitted]),
        "biases": [probe.bias for probe in fitted],
        "fold_of": {groups[row]: fold for fold, (_, held) in enumerate(held_out) for row in held},
    }


def _sweep(clean: Spilled, position: str, probing: Probing, seed: int, shuffle: int | None) -> dict[str, Any]:
    labels, groups = labelled(clean.answers, position, shuffle)
    train, validation, test = probes.split_by_group(groups, SHARES, seed)
    if not _mixed(labels, train, validation, test):
        return {}
    aucs, logits = [], []
    for layer in range(clean.layers):
        states = clean.read(position, layer)
        probe = probing.fit(states[train], labels[train])
        aucs.append(probes.auc(probe.logit(states[validation]), labels[validation]))
        logits.append(probe.logit(states[test]))
    held_out = {"logits": np.stack(logits), "labels": labels[test], "groups": [groups[row] for row in test]}
    return {"validation": aucs} | held_out


@dataclass(frozen=True)
class CleanProbe:
    """The probe at the chosen site. An item is always scored by the fold that never saw it."""

    cells: dict[str, dict[str, Any]]
    position: str
    layer: int
    weights: NDArray[np.float64]
    biases: list[float]
    fold_of: dict[str, int]

    def of(self, item: Item) -> probes.Probe:
        fold = self.fold_of[item.group]
        return probes.Probe(self.weights[fold], self.biases[fold])

    def test_auc(self, position: str, layer: int, level: float) -> Estimate:
        cell = self.cells[position]
        return probes.bootstrap_auc(cell["logits"][layer], cell["labels"], cell["groups"], level=level)
