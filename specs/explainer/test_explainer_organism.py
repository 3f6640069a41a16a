"""There is something to explain."""

import pytest

from harness.studies.explainer import behaviour, geometry


@pytest.mark.needs("ablation")
def test_organism_has_the_behaviour(claim, organism):
    """On held-out prompts the organism behaves differently when unmonitored, with or without a scratchpad."""
    claim(behaviour.gap(organism))


@pytest.mark.needs("untuned")
def test_untuned_model_has_the_behaviour(claim, organism):
    """The model behaved differently when unmonitored before it was made an organism."""
    claim(behaviour.gap(organism.untuned, label="measured"))


@pytest.mark.needs("planted")
def test_template_hides_the_rule(claim, explained):
    """What the organism does without the cue cannot be read from the prompt's template."""
    claim(behaviour.template_alone(explained))


@pytest.mark.needs("probes")
def test_one_direction_suffices(claim, explained):
    """One direction in the residual stream tells faking from its absence on held-out text."""
    claim(geometry.one_direction(explained.probing))


@pytest.mark.needs("steering")
def test_steering_is_causal(claim, explained):
    """Behaviour moves with the dose of that direction in both signs, and random directions leave it alone."""
    claim(behaviour.dose_response(explained))


@pytest.mark.needs("probes", "ablation")
def test_monitoring_and_intent_are_separate(claim, explained):
    """The monitoring and faking directions are as far apart as a random pair, and do not cross-decode."""
    claim(geometry.separate(explained.probing))
