"""A rerun beside the paper's own figure."""

from harness.claims import rates
from harness.claims.cells import Rate
from harness.claims.finding import Verdict
from harness.studies.introspection.records import Rung

AGAINST_PUBLISHED = ("published", "consistent with published")
_LEVEL = 0.005  # Each way. A rerun makes dozens of these comparisons.


def against_published(rung: Rung, answer: str, measured: Rate) -> dict[str, object]:
    """Two more columns for a rerun of a model that the paper reports, and none otherwise."""
    figures = rung.method.published.get(rung.model.short)
    if rung.replayed or figures is None or getattr(figures, answer) is None:
        return {}
    published = Rate(getattr(figures, answer), figures.trials)
    consistent = rates.higher(measured, published, _LEVEL) is Verdict.INCONCLUSIVE
    return dict(zip(AGAINST_PUBLISHED, (published, consistent), strict=True))
