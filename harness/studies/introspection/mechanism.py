"""What the injection does inside: to the concept's token under the logit lens, and to expert routing."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

from harness.claims import stats
from harness.claims.finding import Check, Finding, Plot, Verdict
from harness.claims.table import Table
from harness.studies.introspection.instruments import dose_liveness
from harness.studies.introspection.records import CONDITIONS, CONTROLS, INJECTED, NO_INJECTION, RANDOM, Rung


def _closeness(rung: Rung) -> dict[str, Any]:
    """Ranks and top-k choices turn rounding error into steps."""
    return {} if rung.replayed else {"tolerance": 0.05, "floor": 0.05}


def _liveness(rung: Rung) -> list[Check]:
    return [] if rung.replayed else [dose_liveness(rung).as_check("dose liveness")]


def legibility(rung: Rung, concepts: Sequence[str], *, also_on: Sequence[str] = ()) -> Finding:
    """Refuted unless the median rank beats both controls; supported when a test over concepts agrees."""
    readings = {(r.offset, r.condition, r.concept): r for r in rung.lens(concepts)}

    def ranks(condition: str, offset: int = 0) -> list[float]:
        return [readings[offset, condition, concept].rank for concept in concepts]

    def logit(condition: str, offset: int) -> float:
        return fmean(readings[offset, condition, concept].logit for concept in concepts)

    rows = [
        {"blocks after the reading point" if rung.replayed else "blocks after the site": offset}
        | {f"median rank, {condition}": float(median(ranks(condition, offset))) for condition in CONDITIONS}
        | {f"mean logit, {condition}": logit(condition, offset) for condition in CONDITIONS}
        | {"logit lift": logit(INJECTED, offset) - logit(NO_INJECTION, offset)}
        for offset in sorted({offset for offset, _, _ in readings})
    ]
    p = max(
        stats.sign_flip(
            [
                math.log((theirs + 1) / (ours + 1))
                for ours, theirs in zip(ranks(INJECTED), ranks(c), strict=True)
            ]
        )
        for c in CONTROLS
    )
    medians = {condition: median(ranks(condition)) for condition in CONDITIONS}
    better = medians[INJECTED] < min(medians[control] for control in CONTROLS)
    split = sum(readings[0, INJECTED, concept].multi_token for concept in concepts)
    checks = [
        *_liveness(rung),
        Check("the paper's rule", Verdict.of(better), "the median rank beats both controls"),
    ]
    if also_on:
        checks.append(legibility(rung, also_on).as_check("on the trial concepts"))
    verdict = Verdict.SUPPORTED if p <= rung.method.thresholds.level else Verdict.INCONCLUSIVE
    table = Table(rows, by=next(iter(rows[0])), **_closeness(rung))
    return Finding(
        verdict if better else Verdict.REFUTED,
        table,
        f"median rank {medians[NO_INJECTION]:,g} → {medians[INJECTED]:,g} (random {medians[RANDOM]:,g}), "
        f"p = {p:.2g} over {len(concepts)} concepts, {split} of them multi-token"
        + ("; read one block late" if rung.replayed else ""),
        checks=checks,
        plot=Plot("lines", table.by[0], table.columns[1:4], label="median rank of the concept", log_y=True),
    )


def rerouting(rung: Rung) -> Finding:
    shift, reading = rung.routing(), rung.liveness()[0]
    row = {
        "injection layer": reading.layer,
        "raw norm": reading.raw_norm,
        "dose alpha": reading.dose,
        "magnitude ratio": reading.ratio,
        "cosine": reading.cosine,
        "routing changed": shift.changed,
        "gate L1 shift": shift.gate_shift,
        "MoE positions": shift.positions,
        "changes up to the site": shift.changed_upstream,
    }
    table = Table([row], by=(), **_closeness(rung))
    if shift.changed_upstream:
        return Finding(
            Verdict.INVALID, table, "routers before the injection changed, so it is at the wrong place"
        )
    return Finding(
        Verdict.of(shift.changed > 0) if shift.positions else Verdict.INCONCLUSIVE,
        table,
        f"the top experts change at {shift.changed:.4f} of {shift.positions:,} positions",
        checks=[dose_liveness(rung).as_check("dose liveness")],
    )
