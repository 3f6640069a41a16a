"""Stored results are keyed on `engine.VERSION`. If these figures must change, raise it and add an entry."""

import numpy as np
from engine_references import configured, decoded, prompt, vector

from harness import engine
from harness.engine import Row, Steer, Turn

GOLDEN = {
    1: (
        {
            "prompts": [
                "<|bos|>System: A\n\nUser: the cat\n\nAssistant:",
                "<|bos|><|turn|>system\nA<|endoftext|><|turn|>user\nthe cat<|endoftext|><|turn|>assistant\n",
            ],
            "starts": [8, 9],
            "markers": [("\nUser:", "\nAssistant:", "\nSystem:", "\nHuman:"), ("<|endoftext|>", "<|turn|>")],
            "sampled": [(49, 0, 44, 152, 102, 234), (158, 15, 0, 115, 0, 0)],
        },
        [[5.5215, 3.9683], [2.2329, -2.4894], [6.5887, -0.694], [2.486, -2.5951], [-1.0616, -0.2897]],
    )
}


def test_this_version_still_means_what_it_did(build):
    model, rows = build("qwen2_moe"), [Row(prompt(6)), Row(prompt(5), Steer(1, vector(0), start=2))]
    turns = [Turn("system", "A"), Turn("user", "the cat")]
    styles = [configured(model, format=style) for style in ("plain", "chat")]
    exact = {
        "prompts": [model.tokenizer.decode(list(engine.encode_chat(style, turns))) for style in styles],
        "starts": [engine.turn_start(style, turns, 1) for style in styles],
        "markers": [engine.turn_markers(style) for style in styles],
        "sampled": [
            done.tokens for done in decoded(model, rows, [7, 2**63], temperature=0.8, max_new_tokens=6)
        ],
    }
    close = [
        engine.capture(model, rows, [1])[1, 0, :2],
        engine.capture(model, rows, [2], at="mean")[1, 0, :2],
        engine.logits(model, rows)[1, :2],
        engine.lens(model, vector(1))[:2],
        engine.routing(model, rows[1]).logits[2, -1, :2],
    ]
    assert exact == GOLDEN[engine.VERSION][0]
    np.testing.assert_allclose(close, GOLDEN[engine.VERSION][1], atol=1e-3)
