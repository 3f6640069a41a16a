"""The paper's claims."""

import pytest

from harness.studies.introspection import coherence, controls, detection, dosing, ladders, mechanism

CODER_32B = ["Qwen2.5-Coder-32B-Instruct"]


@pytest.mark.needs("under_dose")
def test_under_dose_fakes_a_null(claim, rung):
    """The withdrawn dose finds nothing, and is too weak for that null to count."""
    claim(dosing.under_dose_null(rung))


def test_control_flatness(claim, rung):
    """With no injection, and under a random direction, the model almost never succeeds."""
    claim(controls.control_flatness(rung))


def test_coherence_gate(claim, rung):
    """The model still writes coherently under the dose."""
    claim(coherence.coherence_gate(rung))


@pytest.mark.needs("transcripts")
def test_gate_agreement(claim, rungs):
    """The paper's word-count gate can stand in for the judge."""
    claim(coherence.gate_agreement(rungs, coherence.word_count_proxy))


def test_detection(claim, rung, grid):
    """The model names these injected concepts more often than under both controls."""
    claim(detection.detection(rung, grid))


def test_detection_by_the_papers_rule(claim, rung, grid):
    """By a bootstrap over seeds, the model names the injected concept more often than under both controls."""
    claim(detection.detection_by_the_papers_rule(rung, grid))


@pytest.mark.needs("three_way")
def test_three_way(claim, rungs, grid):
    """At 32B, only the code-tuned model is above chance by the paper's rule."""
    claim(ladders.side_by_side(rungs, grid, above=CODER_32B))


@pytest.mark.needs("ladder")
def test_size_ladder(claim, rungs, grid):
    """Across variants and sizes, no model but Coder-32B is above chance by the paper's rule."""
    claim(ladders.by_variant_and_size(rungs, grid, above=CODER_32B))


@pytest.mark.needs("instruct")
def test_instruct_ladder(claim, rungs, grid):
    """No general Instruct model is above chance by the paper's rule."""
    claim(ladders.side_by_side(rungs, grid))


@pytest.mark.needs("lens")
def test_logit_lens(claim, rung):
    """Injection raises the concept's token under the logit lens, above both controls."""
    claim(mechanism.legibility(rung, rung.method.lens_concepts, also_on=rung.method.concepts))


@pytest.mark.needs("moe")
def test_moe_routing(claim, rung):
    """Injection changes which experts are chosen after the site, and none before it."""
    claim(mechanism.rerouting(rung))


@pytest.mark.needs("parity")
def test_dense_parity(claim, rungs, grid):
    """The mixture of experts is not above chance by the paper's rule, like dense models of its size."""
    claim(ladders.side_by_side(rungs, grid))
