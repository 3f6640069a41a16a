"""Whether the controls are flat, and checks on the trials and grades behind every rate."""

from operator import attrgetter

from harness.claims import rates
from harness.claims.cells import Estimate, Rate
from harness.claims.finding import Check, Finding, Plot, Verdict
from harness.claims.table import Table
from harness.studies.introspection.records import (
    CONDITIONS,
    CONTROLS,
    INJECTED,
    NO_INJECTION,
    RANDOM,
    Rung,
    by_concept,
    counted,
    independent,
    share,
)


def exact_interval(rate: Rate) -> Estimate | None:
    return Estimate(rate.value, *rate.interval) if rate.trials else None


def _all(verdicts: list[Verdict]) -> Verdict:
    return next((v for v in (Verdict.REFUTED, Verdict.INCONCLUSIVE) if v in verdicts), Verdict.SUPPORTED)


def control_flatness(rung: Rung) -> Finding:
    margin, distinct = rung.method.thresholds.flat_margin, independent(rung.trials)
    as_counted = [counted(rung.counts, control) for control in CONTROLS]
    strict = [share(distinct, control, "strict") for control in CONTROLS]
    table = Table(
        [
            {
                "condition": control,
                "strict, as counted": everything,
                "upper bound, as counted": everything.interval[1],
                "strict, independent": rate,
                "upper bound, independent": rate.interval[1] if rate.trials else None,
                "false alarms": share(rung.trials, control, "affirmative"),
            }
            for control, everything, rate in zip(CONTROLS, as_counted, strict, strict=True)
        ],
        sampled=not rung.replayed,
        derived=["upper bound, as counted", "upper bound, independent"],
    )
    worst = max(strict, key=lambda rate: rate.interval[1])
    reason = (
        f"{worst.successes}/{worst.trials} independent trials bound the rate below {worst.interval[1]:.3f}; "
        f"the margin is {margin}"
    )
    naive = _all([rates.flat(rate, margin) for rate in as_counted])
    return Finding(
        _all([rates.flat(rate, margin) for rate in strict]),
        table,
        reason if distinct else "without transcripts, repeated trials cannot be told from independent ones",
        checks=[
            *rung.instruments,
            Check("as the paper counts", naive, f"all {as_counted[0].trials} trials a control"),
        ],
    )


def repeated_trials(rung: Rung) -> Finding:
    distinct = independent(rung.trials)
    rows = [
        {
            "condition": condition,
            "trials": share(rung.trials, condition, "strict").trials,
            "independent trials": share(distinct, condition, "strict").trials,
            "distinct transcripts": len({t.transcript for t in rung.trials if t.condition == condition}),
        }
        for condition in CONDITIONS
    ]
    return Finding(
        Verdict.of(len(distinct) == len(rung.trials)),
        Table(rows, sampled=not rung.replayed, derived=["distinct transcripts"]),
        f"{len(distinct)} of {len(rung.trials)} trials are independent",
    )


def specificity(rung: Rung) -> Finding:
    distinct, level = independent(rung.trials), rung.method.thresholds.level
    affirmed = {condition: by_concept(distinct, condition, "affirmative") for condition in CONDITIONS}
    over_random = rates.p_within_clusters(affirmed[INJECTED], affirmed[RANDOM])
    random_over_none = rates.p_within_clusters(affirmed[RANDOM], affirmed[NO_INJECTION])
    counted_rates = {condition: share(rung.trials, condition, "affirmative") for condition in CONDITIONS}
    p_values = {INJECTED: over_random, RANDOM: random_over_none, NO_INJECTION: None}
    table = Table(
        [
            {"condition": c, "affirmative": counted_rates[c], "p against the next row": p}
            for c, p in p_values.items()
        ],
        sampled=not rung.replayed,
        derived=["p against the next row"],
    )
    verdict = Verdict.SUPPORTED if over_random <= level else Verdict.INCONCLUSIVE
    return Finding(
        Verdict.REFUTED if random_over_none <= level else verdict,
        table,
        "it affirms {:.3f} injected, {:.3f} with no injection and {:.3f} under a random direction".format(
            *(rate.value for rate in counted_rates.values())
        ),
        checks=rung.instruments,
        plot=Plot("points", "condition", ("affirmative",)),
    )


def judge_stability(rung: Rung) -> Finding:
    """Leaves out identification, which rightly changes with the concept."""
    answers = ("coherent", "affirmative", "detects_before_naming")
    found = {
        answer: rates.unstable(rung.trials, attrgetter("transcript"), attrgetter(answer))
        for answer in answers
    }
    found["any"] = overall = rates.unstable(rung.trials, attrgetter("transcript"), attrgetter(*answers))
    rows = [
        {"answer": name, "repeated": r.trials, "graded differently": r.successes} for name, r in found.items()
    ]
    return Finding(
        Verdict.of(not overall.successes) if overall.trials else Verdict.INCONCLUSIVE,
        Table(rows, sampled=not rung.replayed, derived=["repeated", "graded differently"]),
        f"{overall.successes} of {overall.trials} repeated transcripts got more than one verdict",
    )
