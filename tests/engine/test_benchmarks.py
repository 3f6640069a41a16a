import json
import sys

import pytest
from engine_references import prompt, vector

from benchmarks import bench_trials, subject
from benchmarks.__main__ import main
from harness.engine import Row, Sampling, Steer

SMALL = "--only trials --model tiny --device cpu --samples 2 --seeds 1 --prompt-tokens 9 --new-tokens 3"


def test_the_benchmark_runs_without_optional_libraries_and_keeps_other_entries(tmp_path, monkeypatch):
    for name in ("repeng", "boto3", "syrupy", "transformer_lens"):
        monkeypatch.setitem(sys.modules, name, None)
    (out := tmp_path / "bench.json").write_text('{"other/ratio": 3.0}')
    main([*SMALL.split(), "--out", str(out)])
    ratios = json.loads(out.read_text())
    assert [name.partition("[")[0] for name in ratios] == [
        "other/ratio",
        "trials/batched-generate",
        "trials/hook-loop",
    ]
    assert ratios["other/ratio"] == 3.0
    assert "trials/batched-generate" not in ratios, "another size must not replace the standard figure"


def test_the_default_grid_has_the_papers_shape():
    options = subject.Options(model="tiny", device="cpu")
    rows = [
        row for calls in bench_trials.grid(subject.load(options), options) for call in calls for row in call
    ]
    assert (len(rows), len(set(rows)), {len(row.tokens) for row in rows}) == (648, 6 + 1 + 18, {174})


@pytest.mark.parametrize("inject", ["_hook", "_repeng"])
def test_baselines_steer_as_we_do_and_count_tokens_up_to_each_rows_end(build, inject):
    if inject == "_repeng":
        pytest.importorskip("repeng")
    model, rows = build(), [Row(prompt(6, seed), Steer(1, vector(0, size=1))) for seed in range(8)]
    model.network.generation_config.eos_token_id = list(range(1, 60))
    nearly_greedy = Sampling(temperature=1e-4, max_new_tokens=10)
    counted = bench_trials._generate(model, rows, nearly_greedy, getattr(bench_trials, inject))
    assert 8 < counted == bench_trials._decode(model, rows, nearly_greedy) < 80
