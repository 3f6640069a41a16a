"""The ledger by name: which words pick out a model, a row or a column."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from harness.paper.bindings import Address
from harness.paper.evidence import NO_FINDING, Evidence, row_labels
from harness.paper.numbers import LEVEL

WORD = re.compile(rf"{LEVEL}|((?:(?<![\w)])[-−](?=[\d.]+\b))?(?:[^\W_]|(?<=\d)\.(?=\d))+)")
_FILLER = frozenset(WORD.findall("a an the of in at as to for by on it is and with this"))
_GREEK = {"α": "alpha", "β": "beta", "κ": "kappa", "λ": "lambda", "ρ": "rho", "σ": "sigma", "δ": "delta"}


def stem(word: str) -> str:
    """Crude, and enough to join coherent with coherence, and injected with injection."""
    word = _GREEK.get(word.lower(), word.lower())
    if re.fullmatch(r"[-−]?\d+(\.\d+)?", word):
        return repr(float(word.replace("−", "-")))
    return (word.removesuffix("s") if len(word) > 3 else word)[:6] if word.isalpha() else word


@lru_cache(maxsize=4096)
def stems(text: str) -> tuple[str, ...]:
    return tuple(stem(found[1]) for found in WORD.finditer(text) if found[1])


@lru_cache(maxsize=4096)
def own_words(address: Address) -> frozenset[str]:
    """The words of a figure's claim, model, row and column."""
    return frozenset(stems(f"{address.claim.partition('/')[2]} {address.row} {address.column}")) - _FILLER


def ledger_words(evidence: Evidence) -> frozenset[str]:
    """The words of every claim, model, row and column."""
    names = set()
    for claim, entry in evidence.ledger.claims.items():
        names |= {claim.partition("/")[2], *evidence.rows(claim), *(entry.table or {}).get("columns", ())}
    return frozenset(word for name in names for word in stems(name)) - _FILLER


@dataclass(frozen=True)
class Axis:
    """One way in which a family's figures differ: by model, by a label of the row, or by column."""

    name: str
    labels: tuple[str, ...]
    models: bool = False
    """Then `labels` holds every model of the ledger, so that no name passes for a similar one."""

    @cached_property
    def words(self) -> dict[str, frozenset[str]]:
        spelled = {label: frozenset(stems(label)) for label in self.labels}
        return {label: found - _FILLER or found for label, found in spelled.items() if found}

    @cached_property
    def holders(self) -> dict[str, list[str]]:
        holders = defaultdict(list)
        for label, found in self.words.items():
            for word in found:
                holders[word].append(label)
        return dict(holders)

    def known(self, said: Iterable[str]) -> frozenset[str]:
        """The words that this axis knows, with abbreviations such as Acc. spelled out."""
        found = set()
        for word in said:
            if word in self.holders:
                found.add(word)
            elif len(word) >= 3 and word.isalpha() and not self.models:
                found.update(
                    [other for other in self.holders if other.startswith(word) or other == word[:-1]][:1]
                )
        return frozenset(found)

    def holding(self, known: frozenset[str]) -> dict[str, float]:
        """The labels that have all these words, and the share of each label that the words make up."""
        labels = self.holders[min(known, key=lambda word: len(self.holders[word]))] if known else []
        return {label: len(known) / len(self.words[label]) for label in labels if known <= self.words[label]}

    def label(self, said: Iterable[str]) -> str | None:
        """The one label that these words name. Words from two labels name neither."""
        said = frozenset(said)
        known = self.known(said)
        shares = self.holding(known)
        best = max(shares.values(), default=0)
        labels = [label for label, share in shares.items() if share == best]
        if len(labels) != 1 or (len(shares) > 1 and best < 1 and (len(known) < 2 or best < 0.5)):
            return None
        # Where the label says 7B and the paper 72B, the words they share do not make them one.
        differing = (said - known, self.words[labels[0]] - known)
        clash = all(any(re.search(r"\d", word) for word in side) for side in differing)
        return None if (clash and len(known) < 3) or (best < 0.5 and not self.models) else labels[0]

    def likeliest(self, said: Iterable[str], among: set[str]) -> str | None:
        """The shortest of these labels that the words allow. A base model's name adds no word of its own."""
        said = frozenset(said)
        known = self.known(said)
        allowed = among & set(self.holding(known) if known else self.words if said == {"base"} else ())
        ranked = sorted(allowed, key=lambda label: len(self.words[label]))
        tied = len(ranked) > 1 and len(self.words[ranked[0]]) == len(self.words[ranked[1]])
        unknown = any(re.search(r"\d", word) for word in said - known)
        return ranked[0] if ranked and not tied and not unknown else None


@dataclass(frozen=True)
class Fact:
    address: Address
    cell: Any
    valid: bool
    green: bool
    """A figure of a red claim is bound where no other will do, so that the gate is red with it."""


@dataclass(frozen=True)
class Family:
    """The claims of one spec, as one table. A fact's key has a label per axis, the column last."""

    axes: tuple[Axis, ...]
    facts: dict[tuple[str, ...], Fact]
    instrument: bool

    @cached_property
    def varies(self) -> list[bool]:
        return [len(set(labels)) > 1 for labels in zip(*self.facts, strict=True)]


def families(evidence: Evidence) -> Iterator[Family]:
    groups = defaultdict(list)
    for entry in evidence.ledger.claims.values():
        if entry.table:
            groups[entry.id.partition("[")[0], tuple(entry.table["by"]), "[" in entry.id].append(entry)
    names = {_variant(entry.id) for entry in evidence.ledger.claims.values() if entry.model}
    models = Axis("model", tuple(sorted(names)), models=True)
    for (_, by, variants), entries in groups.items():
        facts = {}
        for entry in entries:
            assert entry.table
            green = entry.status == "passed" and not entry.swapped
            for row in entry.table["rows"]:
                labels = row_labels(entry.table, row)
                key = ((_variant(entry.id),) if variants else ()) + labels
                for column in row.keys() - set(by):
                    if not isinstance(row[column], str):
                        address = Address(entry.id, ", ".join(labels), column)
                        facts[*key, column] = Fact(
                            address, row[column], entry.verdict not in NO_FINDING, green
                        )
        facts = dict(sorted(facts.items()))
        titles = ["model"] * variants + [*by, ""]
        axes = [
            Axis(title, models.labels, models=True)
            if set(labels) <= names
            else Axis(title, tuple(dict.fromkeys(labels)))
            for title, labels in zip(titles, zip(*facts, strict=True), strict=False)
        ]
        if facts:
            yield Family(tuple(axes), facts, entries[0].instrument)


def _variant(claim: str) -> str:
    return claim.partition("[")[2].removesuffix("]")
