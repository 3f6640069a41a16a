"""The model and the size that a benchmark runs at."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from harness import engine
from harness.engine.checkpoint import Dtype


def _qwen(kind: str, layers: int, width: int, heads: int, key_heads: int, **rest: int) -> dict[str, Any]:
    shape = {"num_hidden_layers": layers, "hidden_size": width, "num_attention_heads": heads}
    return {"model_type": kind, **shape, "num_key_value_heads": key_heads, **rest}


SHAPES = {
    "tiny": _qwen("qwen2", 4, 64, 4, 2, intermediate_size=128, vocab_size=512),
    "qwen2.5-0.5b": _qwen("qwen2", 24, 896, 14, 2, intermediate_size=4864, vocab_size=151936),
    "qwen2.5-7b": _qwen("qwen2", 28, 3584, 28, 4, intermediate_size=18944, vocab_size=152064),
    "qwen2.5-32b": _qwen("qwen2", 64, 5120, 40, 8, intermediate_size=27648, vocab_size=152064),
    # The class's own defaults give this model's experts.
    "qwen1.5-moe": _qwen("qwen2_moe", 24, 2048, 16, 16, vocab_size=151936),
}


@dataclass(frozen=True)
class Options:
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    dtype: Dtype = "fp32"
    device: str = "auto"
    samples: int = 12
    seeds: int = 3
    prompt_tokens: int = 174
    new_tokens: int = 200
    loop_calls: int = 1
    batched_rows: Sequence[int] = (72,)

    @property
    def suffix(self) -> str:
        """Keeps a run of another model or size from replacing the standard figure."""
        changed = [
            f"{field.name}={getattr(self, field.name)}"
            for field in fields(self)
            if getattr(self, field.name) != field.default and field.name not in ("loop_calls", "batched_rows")
        ]
        return f"[{','.join(changed)}]" if changed else ""


def load(options: Options) -> "engine.Model":
    checkpoint = engine.Checkpoint(options.model, "main", options.dtype, "chat", options.device)
    if options.model not in SHAPES:
        return engine.load(checkpoint)

    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    from harness.engine.loading import DTYPES

    with tempfile.TemporaryDirectory() as folder:
        tokenizer = AutoTokenizer.from_pretrained(engine.save_tiny(folder, "llama"))
    config = AutoConfig.for_model(**SHAPES[options.model], eos_token_id=tokenizer.eos_token_id)
    best = "cuda" if torch.cuda.is_available() else "cpu"
    with torch.device(best if options.device == "auto" else options.device):
        torch.manual_seed(0)
        network = AutoModelForCausalLM.from_config(config, dtype=DTYPES[options.dtype])
    return engine.Model(network.eval().requires_grad_(False), tokenizer, checkpoint)
