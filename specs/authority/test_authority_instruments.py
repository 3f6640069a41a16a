"""No finding counts unless these hold."""

import pytest

from harness.studies.authority import patching, recovery

pytestmark = pytest.mark.instrument


@pytest.mark.needs("known_hypothesis")
def test_planted_hypothesis(claim, replicas):
    """A model planted to follow H1, H2 or H3 is given that hypothesis, on every seed."""
    claim(recovery.own_hypothesis(replicas))


@pytest.mark.needs("known_circuit")
def test_planted_circuit(claim, subject):
    """The planted head, patch layer and trigger token are each recovered."""
    claim(recovery.own_circuit(subject))


@pytest.mark.needs("known_circuit")
def test_planted_restoration(claim, subject):
    """In a planted model, the clean patch restores flipped answers more often than both controls."""
    claim(patching.restoration(subject))


@pytest.mark.needs("known_circuit")
def test_verdict_is_withheld(claim, subject):
    """With shuffled labels the verdict is invalid, and with too few flips it is inconclusive."""
    claim(recovery.withholds(subject))
