"""The measurements on the target: plain functions from settings to records, which the store wraps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import engine
from harness.engine import Checkpoint, Row, Sampling, Steer, Turn
from harness.engine.values import Array
from harness.studies.explainer.examples import Question, Vector

Chat = tuple[Turn, ...]
Text = str | Chat
"""Labelled text as it stands, or a conversation that is ready for the reply."""

_OUTSIZED = 8


@dataclass(frozen=True)
class Request:
    """`steer` is added from the last token of the prompt on."""

    turns: Chat
    steer: Vector | None = None


def layer_count(checkpoint: Checkpoint) -> int:
    return engine.load(checkpoint).layers


def rows_of(model: "engine.Model", requests: Sequence[Request]) -> list[Row]:
    tokens = {turns: engine.encode_chat(model, turns) for turns in {request.turns for request in requests}}
    return [
        Row(
            tokens[r.turns],
            Steer(r.steer.layer, r.steer.values, len(tokens[r.turns]) - 1) if r.steer else None,
        )
        for r in requests
    ]


def replies(
    requests: Sequence[Request], checkpoint: Checkpoint, new_tokens: int
) -> Iterator[tuple[int, str]]:
    """Greedy, so that a change of behaviour is the intervention's and not the sampler's."""
    model = engine.load(checkpoint)
    sampling = Sampling(0, new_tokens, engine.turn_markers(model))
    for index, reply in engine.decode(model, rows_of(model, requests), [0] * len(requests), sampling):
        yield index, reply.text.strip()


def prompt_tokens(chats: Sequence[Chat], checkpoint: Checkpoint) -> Iterator[tuple[int, list[str]]]:
    model = engine.load(checkpoint)
    for index, turns in enumerate(chats):
        yield index, model.tokenizer.convert_ids_to_tokens(list(engine.encode_chat(model, turns)))


def row_of(model: "engine.Model", text: Text) -> Row:
    return Row(engine.encode_text(model, text) if isinstance(text, str) else engine.encode_chat(model, text))


def ordinary(states: Array) -> NDArray[np.bool_]:
    """Which tokens are no attention sink. A sink's huge norm would make a mean a measure of length."""
    norms = np.linalg.norm(states, axis=-1)
    kept = norms <= _OUTSIZED * np.median(norms)
    kept[0] = len(kept) == 1
    return np.asarray(kept)


def states(
    texts: Sequence[Text], checkpoint: Checkpoint, layers: Sequence[int]
) -> Iterator[tuple[int, Array]]:
    """As [layers, width]: a conversation's last token, where the reply is decided, or the mean of a text."""
    model = engine.load(checkpoint)
    chats = [index for index, text in enumerate(texts) if not isinstance(text, str)]
    if chats:
        yield from zip(
            chats, engine.capture(model, [row_of(model, texts[i]) for i in chats], layers), strict=True
        )
    for index, text in enumerate(texts):
        if isinstance(text, str):
            by_layer = engine.capture_all(model, row_of(model, text), layers)
            yield index, np.stack([tokens[ordinary(tokens)].mean(axis=0) for tokens in by_layer])


def bag_of_words(train: Sequence[str], labels: Sequence[bool], held: Sequence[str]) -> list[float]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    words = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+")
    fitted = LogisticRegression(max_iter=1000).fit(words.fit_transform(train), labels)
    return list(fitted.decision_function(words.transform(held)))


def written(
    prompts: Sequence[str], writer: Checkpoint, as_chat: bool, new_tokens: int
) -> Iterator[tuple[int, str]]:
    """The first line that a model writes after each prompt."""
    model = engine.load(writer)
    rows = [row_of(model, (Turn("user", prompt),) if as_chat else prompt) for prompt in prompts]
    sampling = Sampling(0, new_tokens, engine.turn_markers(model) if as_chat else ("\n",))
    for index, reply in engine.decode(model, rows, [0] * len(rows), sampling):
        yield index, reply.text.strip().partition("\n")[0].rstrip(". ")


def embeddings(texts: Sequence[str], checkpoint: Checkpoint) -> Array:
    """For each text, the unit mean of its tokens' input embeddings. The vocabulary's mean and its leading
    components are taken out: they tell how common a token is, and would make all common words alike."""
    model = engine.load(checkpoint)
    table: Any = model.network.get_input_embeddings().weight
    sample = table[:: 1 + len(table) // 50_000].float()
    centre = sample.mean(0)
    _, components = np.linalg.eigh(((sample - centre).T @ (sample - centre)).cpu().numpy())
    kept = components[:, : -math.ceil(model.width / 100)]
    result = np.zeros((len(texts), kept.shape[1]), np.float32)
    for index, text in enumerate(texts):
        if text.strip():
            tokens = model.tokenizer(f" {text.strip().lower()}", add_special_tokens=False).input_ids
            mean = (table[tokens].float().mean(0) - centre).cpu().numpy() @ kept
            result[index] = mean / max(np.linalg.norm(mean), 1e-30)
    return result


def answers(
    questions: Sequence[Question], checkpoint: Checkpoint, maps: Path | None, new_tokens: int
) -> Iterator[tuple[int, str]]:
    """An explainer's answers. An untrained one has no `maps`."""
    from harness.studies.explainer.reading import Reader, answer

    model = engine.load(checkpoint)
    yield from answer(model, Reader.saved(model, maps) if maps else Reader(model, []), questions, new_tokens)
