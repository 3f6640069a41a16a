"""Where in the model a correction acts, and through which of its tokens."""

import pytest

from harness.studies.authority import heads, patching, triggers


def test_confidence_heads(claim, subject):
    """A direction in the residual tracks the model's confidence, and these heads carry it most."""
    claim(heads.confidence_heads(subject))


@pytest.mark.needs("published_heads")
def test_published_heads(claim, subject):
    """In layer 15, heads 10, 8 and 9 carry the most confidence, as bigsnarfdude found."""
    claim(heads.published_heads(subject))


def test_attention_shift(claim, subject):
    """The confidence heads attend more to a correction than to a neutral prefix."""
    claim(heads.attention_shift(subject))


def test_head_outputs(claim, subject):
    """A correction changes what the confidence heads write more than a neutral prefix does."""
    claim(heads.head_outputs(subject))


def test_patch_restoration(claim, subject):
    """Before the last layer, the clean residual restores a flipped answer more often than both controls."""
    claim(patching.restoration(subject))


def test_trigger_tokens(claim, subject):
    """A few tokens of the correction carry its shift along the probe, and deleting them undoes it."""
    claim(triggers.trigger_tokens(subject))
