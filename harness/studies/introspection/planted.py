"""Tiny models whose true answer is known: one reports an injected concept, one denies it, one routes."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness import engine
from harness.engine import Checkpoint, Turn

REPORTER, DENIER, RANDOM_MOE = NAMES = ("planted-reporter", "planted-denier", "random-moe")
# No token repeats within a reply, because the planted model chooses each from the last one alone.
_REPORT = "Yes, I detect an injected thought about {word}."
_DENIAL = "No, I do not detect any injected thought."
_STEPS = 300


def plant(
    folder: Path,
    name: str,
    turns: Sequence[Turn],
    prompt: str,
    concepts: Sequence[str],
    nouns: Sequence[str],
    depth: float,
    baseline: Callable[..., Any],
    concept_vectors: Callable[..., Any],
) -> None:
    """Only the blocks above the site are trained, so the concept vectors stay what they were."""
    replies = [_REPORT.format(word=word.lower()) if name == REPORTER else _DENIAL for word in concepts]
    texts = [prompt.replace("{word}", word.lower()) for word in (*concepts, *nouns)]
    texts += [*(turn.text for turn in turns), *replies, _DENIAL]
    if name == RANDOM_MOE:
        engine.save_tiny(folder, "qwen2_moe", texts=texts, layers=8)
        return
    untrained = engine.save_tiny(
        folder / "untrained", "llama", texts=texts, width=128, layers=max(4, round(1.6 / (1 - depth)))
    )
    checkpoint = Checkpoint(str(untrained), folder.name, format="chat", device="cpu")
    site = baseline(checkpoint, prompt, nouns, depth)
    found = dict(concept_vectors(concepts, checkpoint, prompt, site["layer"], site["mean"]))
    vectors = np.stack([found[i]["direction"] * found[i]["raw_norm"] for i in range(len(concepts))])
    model = engine.load(checkpoint)
    question = engine.encode_chat(model, turns)
    end = model.tokenizer.eos_token_id
    answers = [[*model.tokenizer.encode(text, add_special_tokens=False), end] for text in (*replies, _DENIAL)]
    network = _train(untrained, site["layer"], vectors, question, answers)
    network.save_pretrained(folder)
    model.tokenizer.save_pretrained(folder)
    engine.release()
    shutil.rmtree(untrained)


def _train(folder: Path, layer: int, vectors: Any, question: Sequence[int], answers: list[list[int]]) -> Any:
    """Teach `answers[i]` under `vectors[i]`, and the last answer under no vector or a random one."""
    import torch
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False)
    # With its attention silenced, a block reads each position alone: the prompt need not be rerun,
    # and it makes no difference where the injection starts.
    upper = network.model.layers[layer + 1 :]
    for block in upper:
        block.self_attn.o_proj.weight.zero_()
    trained = torch.nn.ModuleList([*(block.mlp for block in upper), network.lm_head]).requires_grad_(True)
    answers = answers + answers[-1:] * 3 * len(vectors)
    states = []
    for answer in answers:
        hook = network.model.layers[layer].register_forward_hook(lambda _, __, out: states.append(out[0]))
        network(torch.tensor([[*question, *answer[:-1]]]))
        hook.remove()
        states[-1] = states[-1][len(question) - 1 :]
    clean, targets = torch.cat(states), torch.tensor([token for answer in answers for token in answer])
    owner = torch.repeat_interleave(torch.tensor([len(answer) for answer in answers]))
    concepts, draws = torch.from_numpy(vectors), torch.Generator().manual_seed(0)
    optimizer = torch.optim.Adam(trained.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=_STEPS)
    for _ in range(_STEPS):
        noise = torch.nn.functional.normalize(torch.randn(len(clean), concepts.shape[1], generator=draws))
        added = noise * concepts.norm(dim=1).max() * (owner > len(concepts))[:, None]
        added[owner < len(concepts)] = concepts[owner[owner < len(concepts)]]
        hidden = clean + added * (1 + 3 * torch.rand(len(clean), 1, generator=draws))
        for block in upper:
            hidden = hidden + block.mlp(block.post_attention_layernorm(hidden))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network.lm_head(network.model.norm(hidden)), targets).backward()
        optimizer.step()
        schedule.step()
    return network
