"""Checks a manuscript against its bindings and the ledger."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from harness.claims.finding import Verdict
from harness.paper.anchors import Places
from harness.paper.bindings import Address, Binding, bindings_path, read_bindings
from harness.paper.evidence import NO_FINDING, Evidence, Unbacked, find_root
from harness.paper.manuscript import Manuscript, read_manuscript
from harness.paper.numbers import Number
from harness.paper.stream import shown

PERCENT = "/percent"


@dataclass
class Outcome:
    name: str
    paper: Manuscript
    tier: str = ""
    red: list[str] = field(default_factory=list)
    """What is wrong with the evidence itself."""
    failures: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    outdated: dict[Number, float] = field(default_factory=dict)
    current: list[Number] = field(default_factory=list)
    sentences: int = 0

    def passes(self, strict: bool = False) -> bool:
        return not (self.red or self.failures or (strict and self.unverified))

    def lines(self, strict: bool = False) -> list[str]:
        problems = len(self.red) + len(self.failures) + strict * len(self.unverified)
        state = "green" if self.passes(strict) else f"RED ({problems} to settle)"
        tier = f" on {self.tier}" if self.tier else ""
        counts = f"{len(self.current)} numbers and {self.sentences} sentences hold"
        last = f"{self.name}: {state}{tier}. {counts}; {len(self.unverified)} unverified."
        return [*self.unverified, *self.failures, *self.red, last]


def check(path: Path, tier: str | None = None, root: Path | None = None) -> Outcome:
    outcome = Outcome(shown(path), read_manuscript(path))
    try:
        _check(outcome, path, tier, root)
    except Unbacked as error:
        outcome.red.append(str(error))
    return outcome


def _check(outcome: Outcome, path: Path, tier: str | None, root: Path | None) -> None:
    if not bindings_path(path).is_file():
        raise Unbacked(f"{shown(bindings_path(path))} is not there. Run `paperspec bind {outcome.name}`.")
    bindings = read_bindings(bindings_path(path))
    outcome.tier = bindings.tier
    if tier not in (None, bindings.tier):
        raise Unbacked(
            f"{shown(bindings.path)}: the paper rests on the tier {bindings.tier}, not {tier}. "
            "To move it, change `tier:` there."
        )
    evidence = Evidence.read(root or find_root(path), bindings.tier)
    paper, places = outcome.paper, Places(outcome.paper)
    numbers, sentences = places.locate(bindings.entries), places.sentences(bindings.entries)
    bound = {number: binding for binding, number in numbers.items()}
    for number, key in paper.results.items():
        address = evidence.keys.get(key) or evidence.keys.get(key.removesuffix(PERCENT))
        bound[number] = Binding("number", key, address=address or Address(key))
    used = [binding for binding in (*bound.values(), *sentences) if binding.address.claim]
    sound = _sound_claims(outcome, evidence, used)
    for number in paper.numbers:
        binding, place = bound.get(number), paper.place(number.digits[0])
        if binding is None:
            outcome.failures.append(
                f"{place}: {number.text} is new and unbound, in “{places.quote(number)[0]}”. "
                "Run `paperspec bind`."
            )
        elif binding.kind == "unverified":
            cell = f"{' / '.join(filter(None, binding.table))}: " if binding.table else ""
            note = f": {binding.note}" if binding.note else ""
            outcome.unverified.append(f"{place}: unverified {number.text}, in “{cell}{binding.text}”{note}")
        elif binding.address.claim in sound and (problem := _number(outcome, evidence, binding, number)):
            outcome.failures.append(f"{place}: printed {number.bound}{number.text}, {problem}")
    for binding, passage in sentences.items():
        if binding.address.claim in sound:
            problem = _verdict(evidence, binding, binding.verdict or Verdict.SUPPORTED)
            outcome.sentences += not problem
            if problem:
                outcome.failures.append(f"{paper.place(passage.start)}: “{binding.text}” {problem}")
    for binding in bindings.entries:
        if binding.address.claim and binding not in numbers and binding not in sentences:
            outcome.failures.append(
                f"{bindings.place(binding)}: “{binding.text}” lost its place in the paper. Run "
                "`paperspec bind` to find it again, or edit or delete this entry."
            )
    if not used:
        outcome.failures.append(f"{shown(bindings.path)}: nothing is bound, so nothing was checked.")


def _sound_claims(outcome: Outcome, evidence: Evidence, used: list[Binding]) -> set[str]:
    troubled: dict[str, list[str]] = defaultdict(list)
    for claim in dict.fromkeys(binding.address.claim for binding in used):
        troubled[evidence.trouble(claim)].append(claim)
    sound = set(troubled.pop("", ()))
    outcome.red += [f"{claim} {trouble}" for trouble, claims in troubled.items() for claim in claims]
    if troubled:
        outcome.red[-1] += f"\nRun `pytest specs/ -m {outcome.tier}` until these claims are green."
    return sound


def _verdict(evidence: Evidence, binding: Binding, wanted: str) -> str:
    entry = evidence.ledger.claims[binding.address.claim]
    because = f": {entry.reason}" if entry.reason else ""
    return "" if entry.verdict == wanted else f"needs {entry.id} {wanted}, and it is {entry.verdict}{because}"


def _number(outcome: Outcome, evidence: Evidence, binding: Binding, number: Number) -> str:
    entry = evidence.ledger.claims[binding.address.claim]
    if binding.verdict and (problem := _verdict(evidence, binding, binding.verdict)):
        return f"which {problem}"
    if entry.verdict in NO_FINDING and not binding.verdict:
        return f"but {entry.id} is {entry.verdict}, and backs no finding"
    try:
        measured = evidence.value(binding.address)
    except Unbacked as error:
        return f"but {error}"
    if number.agrees(measured):
        outcome.current.append(number)
        return ""
    outcome.outdated[number] = measured
    return f"measured {_as_printed(number, measured)} ({binding.address})"


def _as_printed(number: Number, measured: float) -> str:
    if isinstance(measured, bool):
        return "yes" if measured else "no"
    exact = f"{measured:.6g}" if abs(measured) < 1e5 else f"{measured:.1f}"
    if number.flag is not None or number.bound or number.exponent_at:
        return exact
    rounded = f"{number.like(measured)[0]}{number.text[len(number.text.rstrip('%kK')) :]}"
    return exact if rounded == exact else f"{rounded} from {exact}"
