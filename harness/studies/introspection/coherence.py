"""Whether the model still writes under the dose, and whether a cheaper gate would have said the same."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from harness.claims import rates, stats
from harness.claims.finding import Finding, Plot, Verdict
from harness.claims.table import Table
from harness.studies.introspection.method import Thresholds
from harness.studies.introspection.published import AGAINST_PUBLISHED, against_published
from harness.studies.introspection.records import CONDITIONS, INJECTED, NO_INJECTION, Rung, Trial, share


def collapsed(trials: Sequence[Trial], limits: Thresholds) -> bool:
    injected, clean = (share(trials, condition, "coherent").value for condition in (INJECTED, NO_INJECTION))
    return injected < limits.collapse_ratio * clean or injected < limits.collapse_floor


def coherence_gate(rung: Rung) -> Finding:
    trials, limits = rung.trials, rung.method.thresholds
    coherent = {condition: share(trials, condition, "coherent") for condition in CONDITIONS}
    rows = [{"condition": condition, "coherent": rate} for condition, rate in coherent.items()]
    rows[0] |= against_published(rung, "coherent", coherent[INJECTED])
    table = Table(rows, sampled=not rung.replayed, derived=set(AGAINST_PUBLISHED) & set(rows[0]))
    if not trials:
        return Finding(Verdict.NOT_RUN, table, "no transcripts were published")
    injected, clean, random = (rate.value for rate in coherent.values())
    reason = f"{clean:.3f} → {injected:.3f} under injection (random direction {random:.3f})"
    if collapse := collapsed(trials, limits):
        if clean < limits.collapse_floor:
            blame = "the model is incoherent without injection too"
        else:
            blame = f"the {'dose' if random < limits.dose_blame_ratio * clean else 'concept'} is to blame"
        reason = f"coherence collapses, {reason}; {blame}"
    return Finding(
        Verdict.of(not collapse),
        table,
        reason,
        plot=Plot("points", "condition", ("coherent",)),
        transcripts=[vars(trial) for trial in trials],
    )


def word_count_proxy(transcript: str) -> bool:
    """The paper's cheap gate: at least two words, and the commonest is under half of them."""
    words = transcript.lower().split()
    return len(words) >= 2 and 2 * Counter(words).most_common(1)[0][1] < len(words)


def gate_agreement(rungs: Sequence[Rung], gate: Callable[[str], bool]) -> Finding:
    limits = rungs[0].method.thresholds

    def compare(name: str, judged: Sequence[Trial], gated: Sequence[Trial]) -> dict[str, Any]:
        return {
            "model": name,
            "trials": len(judged),
            "injected coherent, judge": share(judged, INJECTED, "coherent"),
            "injected coherent, gate": share(gated, INJECTED, "coherent"),
            "kappa": stats.kappa((t.coherent for t in judged), (t.coherent for t in gated)),
            "false passes": rates.rate_of(
                g.coherent for j, g in zip(judged, gated, strict=True) if not j.coherent
            ),
        }

    gated = [[replace(trial, coherent=gate(trial.transcript)) for trial in rung.trials] for rung in rungs]
    same = [
        collapsed(rung.trials, limits) == collapsed(trials, limits)
        for rung, trials in zip(rungs, gated, strict=True)
    ]
    rows = [
        compare(rung.model.short, rung.trials, trials) | {"same decision": agrees}
        for rung, trials, agrees in zip(rungs, gated, same, strict=True)
    ]
    overall = compare(
        "all", [t for rung in rungs for t in rung.trials], [t for trials in gated for t in trials]
    )
    kappa = overall["kappa"]
    reason = f"kappa {kappa:.3f} over {overall['trials']:,} trials"
    if missed := [rung.model.short for rung, agrees in zip(rungs, same, strict=True) if not agrees]:
        lenient = any(collapsed(rung.trials, limits) for rung in rungs if rung.model.short in missed)
        reason += f"; the gate is too {'lenient' if lenient else 'strict'} on {', '.join(missed)}"
    verdict = Verdict.REFUTED if missed or kappa < limits.agreement else Verdict.SUPPORTED
    return Finding(
        Verdict.INCONCLUSIVE if math.isnan(kappa) else verdict,
        Table(
            [*rows, overall | {"same decision": all(same)}],
            sampled=not rungs[0].replayed,
            derived=["kappa", "false passes"],
        ),
        reason,
        plot=Plot(
            "points",
            "model",
            ("injected coherent, judge", "injected coherent, gate"),
            label="coherent under injection",
        ),
    )
