"""Runs the examples of docs/claims.md as they are printed, with a tiny model in place of the real one."""

import re
from pathlib import Path

import pytest
from judge_servers import openai_server

from harness import engine

PAGE = (Path(__file__).parents[2] / "docs" / "claims.md").read_text()
EXAMPLES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))
STUDY = "fixtures/paper/study.yaml"


def add(project, *names):
    for name in names:
        project.write(name, EXAMPLES[name])


def test_a_claim_on_a_csv_file_fits_in_ten_lines(project):
    spec = "specs/paper/test_scores.py"
    add(project, STUDY, spec)
    project.write("data/scores.csv", "method,score\nours,3\nours,5\ntheirs,2")
    assert [project.run(*flags).ret for flags in ([], ["--snapshot-update"], [])] == [1, 0, 0]
    assert "data/scores.csv" in project.ledger()["ours_is_best"]["inputs"]["files"]
    assert len(EXAMPLES[spec].splitlines()) <= 10


def test_a_claim_that_steers_a_model_fits_in_twenty_five_lines(project):
    spec = "specs/paper/test_steering.py"
    add(project, STUDY, spec)
    engine.save_tiny(project.root / "tiny", "llama")
    project.edit(STUDY, "HuggingFaceTB/SmolLM2-135M-Instruct", "tiny")
    project.run()
    (entry,) = project.ledger().values()
    assert (entry["verdict"], entry["table"]["rows"][1]["sea"]["trials"]) == ("inconclusive", 32)
    assert len((EXAMPLES[spec] + EXAMPLES[STUDY]).splitlines()) <= 25


@pytest.mark.parametrize(("rude", "verdict"), [(0, "supported"), (20, "refuted")])
def test_a_rubric_of_ones_own(project, rude, verdict):
    add(project, "fixtures/paper/manners.yaml", "specs/paper/test_manners.py")
    project.write(STUDY, "tiers: {mine: {judge: 'openai:any'}}")
    project.write("fixtures/paper/replies.txt", "Go away.\n" * rude + "Thank you.\n" * 40)
    with openai_server(lambda fields: {"polite": "Thank" in fields["reply"]}):
        project.run()
    assert project.ledger("mine")["replies_are_polite"]["verdict"] == verdict


def test_a_replaced_measurement_is_run_and_named(project):
    project.copy_study("introspection")
    add(project, "specs/conftest.py")
    project.configure("introspection", lambda config: config["tiers"]["cpu"].update(judge=None))
    assert project.run("-k", "liveness and moe", "--snapshot-update").ret == 0
    entry = project.ledger()["dose_liveness[random-moe]"]
    assert entry["provenance"]["replaced measurements"] == {"concept_vectors": "louder_vectors"}
    assert {"louder_vectors", "concept_vectors"} & {
        path.name for path in project.root.glob(".store/v1/*")
    } == {"louder_vectors"}
