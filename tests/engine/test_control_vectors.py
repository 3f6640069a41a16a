import importlib.util
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from engine_references import prompt, state, vector
from packaging.requirements import Requirement

from harness import engine
from harness.engine import Row, Steer
from harness.errors import CannotRun, PaperspecError

needs_repeng = pytest.mark.skipif(not importlib.util.find_spec("repeng"), reason="needs the repeng extra")


@needs_repeng
@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen2_moe", "mistral", "gemma3_text", "gpt2"])
def test_repeng_gives_the_same_logits_at_the_same_layer_number(build, kind):
    model = build(kind)
    rows = [Row(prompt(6), steer) for steer in (None, Steer(0, vector(0)), Steer(1, vector(0), start=3))]
    ours = engine.logits(model, rows)
    np.testing.assert_allclose([engine.repeng_logits(model, row) for row in rows], ours, atol=1e-4)
    assert np.abs(ours[1:] - ours[0]).max(1).min() > 0.1


@needs_repeng
def test_repeng_leaves_the_shared_model_unchanged_even_when_it_fails(build):
    model, row = build(), Row(prompt(6), Steer(1, vector(0)))
    before = state(model)
    engine.repeng_logits(model, row)
    assert state(model) == before
    with model.blocks[2].register_forward_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        engine.repeng_logits(model, row)
    assert state(model) == before


@needs_repeng
def test_an_exported_vector_steers_a_repeng_batch_given_positions_for_each_row(build, tmp_path):
    import torch
    from repeng import ControlModel, ControlVector

    model, prompts = build(), [prompt(6), prompt(6, seed=1)]
    ours = engine.logits(model, [Row(tokens, Steer(1, vector(0))) for tokens in prompts])
    engine.write_gguf(tmp_path / "dust.gguf", {1: vector(0)}, "llama")
    control = ControlModel(model.network, [1])
    control.set_control(ControlVector.import_gguf(tmp_path / "dust.gguf"))
    theirs = control(torch.tensor(prompts), position_ids=torch.arange(6).expand(2, -1)).logits[:, -1]
    np.testing.assert_allclose(theirs, ours, atol=1e-4)


@needs_repeng
def test_vectors_round_trip_as_float32(tmp_path):
    vectors = {2: vector(0).astype(np.float64), 11: vector(1)}
    engine.write_gguf(tmp_path / "dust.gguf", vectors, "llama")
    control = engine.to_control_vector(vectors, "llama")
    for back in (engine.read_gguf(tmp_path / "dust.gguf"), engine.from_control_vector(control)):
        np.testing.assert_equal(back, vectors)
        assert back[2].dtype == np.float32


@needs_repeng
@pytest.mark.parametrize("keep", [None, 0, 10, 150, -40])
def test_a_missing_or_cut_file_is_named(tmp_path, keep):
    engine.write_gguf(tmp_path / "whole.gguf", {1: vector(0)}, "llama")
    if keep is not None:
        (tmp_path / "cut.gguf").write_bytes((tmp_path / "whole.gguf").read_bytes()[:keep])
    with pytest.raises(PaperspecError, match=r"cut\.gguf"):
        engine.read_gguf(tmp_path / "cut.gguf")


@needs_repeng
@pytest.mark.parametrize("bad", [{}, {-1: vector(0)}, {1: vector(0) * np.nan}, {1: vector(0), 2: np.ones(3)}])
def test_bad_vectors_are_not_exported(bad):
    with pytest.raises(PaperspecError, match="control vector"):
        engine.to_control_vector(bad, "llama")


def test_without_repeng_the_extra_is_named(build, monkeypatch):
    monkeypatch.setitem(sys.modules, "repeng", None)
    with pytest.raises(CannotRun, match=r"paperspec\[repeng\]"):
        engine.repeng_logits(build(), Row(prompt(3)))


@needs_repeng
def test_a_difference_of_means_keeps_the_concept_that_pca_diff_removes(build):
    from repeng import DatasetEntry
    from repeng.extract import read_representations

    model, concept = build(), vector(0, size=10)
    others = engine.capture(model, [Row(prompt(4, seed)) for seed in range(20)], [1])[:, 0]
    constant = engine.capture(model, [Row(prompt(4), Steer(1, concept))], [1])[0, 0]
    pairs = np.stack([np.tile(constant, (20, 1)), others], 1).reshape(40, -1)
    model.tokenizer.pad_token = model.tokenizer.eos_token
    try:
        theirs = read_representations(
            model.network,
            model.tokenizer,
            [DatasetEntry("a", "b")] * 20,
            [1],
            transform_hiddens=lambda _: {1: pairs},
        )[1]
    finally:
        model.tokenizer.pad_token = None
    cosines = [
        abs(v @ concept) / np.linalg.norm(v) / np.linalg.norm(concept)
        for v in (constant - others.mean(0), theirs)
    ]
    assert cosines[0] > 0.9 > 0.5 > cosines[1]


def test_repengs_version_caps_stay_inside_its_extra():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extra = {
        need.name: need.specifier for need in map(Requirement, project["optional-dependencies"]["repeng"])
    }
    core = {need.name: need.specifier for need in map(Requirement, project["dependencies"])}
    for name, broken, working in (("numpy", "2.0", "1.26.4"), ("pyarrow", "27.0", "25.0.1")):
        assert list(extra[name].filter([broken, working])) == [working]
        assert name not in core or broken in core[name]
