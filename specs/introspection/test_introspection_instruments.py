"""No finding counts unless these hold."""

import pytest

from harness.studies.introspection import detection, instruments, judging, planted, replay

pytestmark = pytest.mark.instrument


@pytest.mark.needs("live")
def test_judge_positive_control(claim, introspection):
    """The judge passes a right reply, and fails a wrong concept, a denial and a garbled reply."""
    claim(judging.positive_control(introspection))


@pytest.mark.needs("judge", "calibrate")
def test_judge_agreement(claim, introspection):
    """The run's judge agrees with the archived verdicts on a stratified sample."""
    claim(judging.agreement_with_archive(introspection))


@pytest.mark.needs("liveness")
def test_dose_liveness(claim, rung):
    """The residual at the site moves by the dose, in the concept's direction, and the logits follow."""
    claim(instruments.dose_liveness(rung))


@pytest.mark.needs("known_answer")
def test_planted_detection(claim, rung):
    """Detection fires on a model planted to report the concept, and not on one planted to deny it."""
    claim(detection.planted_detection(rung, reports=rung.model.name == planted.REPORTER))


@pytest.mark.needs("replay")
def test_archive_consistency(claim, archive):
    """The archive's counts follow from its graded transcripts."""
    claim(replay.archive_consistency(archive))
