"""A model can be trained to explain it."""

import pytest

from harness.studies.explainer import descriptions, predictions


@pytest.mark.needs("ablation")
def test_explains_context_ablation(claim, explained):
    """The explainer says how behaviour changes without the monitoring cue, better than its baselines."""
    claim(predictions.beats_baselines(explained, "ablation"))


@pytest.mark.needs("steering")
def test_explains_steering(claim, explained):
    """The explainer says how behaviour changes under a steering vector, better than its baselines."""
    claim(predictions.beats_baselines(explained, "steering"))


@pytest.mark.needs("features")
def test_explains_features(claim, explained):
    """The explainer describes held-out SAE features better than its baselines."""
    claim(descriptions.beats_baselines(explained))


@pytest.mark.needs("steering")
def test_explainer_reads_the_vector(claim, explained):
    """Shuffling the vectors between examples removes the explainer's gain on steering."""
    claim(predictions.reads_the_vector(explained))


@pytest.mark.needs("other")
def test_self_beats_other(claim, explained):
    """The organism's own weights make a better explainer than another model's."""
    claim(predictions.self_against_other(explained))


@pytest.mark.needs("ablation")
def test_explainer_trained_on_shuffled_labels(claim, explained):
    """An explainer trained on shuffled labels also says how behaviour changes without the cue."""
    claim(predictions.beats_baselines(explained, "ablation", explained.misled("ablation")))


def test_test_set_is_sealed(claim, explained):
    """No test row was trained on, and no second model has been scored on the test set."""
    claim(predictions.sealed_once(explained))
