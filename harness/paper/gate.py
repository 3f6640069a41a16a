"""Checks a manuscript against its bindings and the ledger."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from harness.claims.finding import Verdict
from harness.paper.anchors import Anchor, Places, printed
from harness.paper.bindings import Address, Binding, Bindings, bindings_path, read_bindings
from harness.paper.evidence import NO_FINDING, Evidence, Unbacked, find_root
from harness.paper.manuscript import Manuscript, read_manuscript
from harness.paper.numbers import Number
from harness.paper.removal import why_removed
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
    bindings: Bindings | None = None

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
    outcome.tier, outcome.bindings = bindings.tier, bindings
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
    reordered = _reordered(numbers)
    for number in paper.numbers:
        binding, place = bound.get(number), paper.place(number.digits[0])
        if binding is None:
            outcome.failures.append(
                f"{place}: {number.text} is new and unbound, in “{places.quote(number)[0]}”. "
                "Run `paperspec bind`."
            )
        elif binding.kind == "unverified":
            note = f": {binding.note}" if binding.note else ""
            outcome.unverified.append(f"{place}: unverified {number.text}, in “{binding.words}”{note}")
        elif binding.address.claim in sound and (problem := _number(outcome, evidence, binding, number)):
            if number in reordered and outcome.outdated.pop(number, None) is not None:
                problem += ". If places with the same words changed order, reorder their entries too."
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
                f"{bindings.place(binding)}: “{binding.words}” lost its place in the paper. Run "
                "`paperspec bind` to find it again, or edit or delete this entry."
            )
    if not used:
        outcome.failures.append(f"{shown(bindings.path)}: nothing is bound, so nothing was checked.")


def _reordered(numbers: dict[Binding, Number]) -> set[Number]:
    """Places with the same words that hold each other's numbers. Each may be right where it now stands."""
    alike: dict[Anchor, dict[Number, str]] = defaultdict(dict)
    for binding, number in numbers.items():
        if printed(binding) != number.text:
            alike[Anchor.of(binding)][number] = printed(binding)
    return {
        number
        for was in alike.values()
        if sorted(was.values()) == sorted(number.text for number in was)
        for number in was
    }


def _sound_claims(outcome: Outcome, evidence: Evidence, used: list[Binding]) -> set[str]:
    sound, rerun, gone = set(), [], []
    for claim in dict.fromkeys(binding.address.claim for binding in used):
        if not (trouble := evidence.trouble(claim)):
            sound.add(claim)
        elif cause := why_removed(evidence.root, outcome.tier, claim):
            gone.append(f"{claim} is no longer a claim of the tier {outcome.tier}: {cause}")
        else:
            rerun.append(f"{claim} {trouble}")
    if rerun:
        rerun[-1] += f"\nSettle these causes, then run `pytest specs/ -m {outcome.tier}`."
    if gone:
        gone[-1] += "\nRestore these claims, or edit or delete their entries in the bindings."
    outcome.red += rerun + gone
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
        return (
            f"but {entry.id} is {entry.verdict}, and backs no finding{entry.reason and f': {entry.reason}'}"
        )
    try:
        measured = evidence.value(binding.address)
    except Unbacked as error:
        return f"but {error}"
    if number.agrees(measured):
        outcome.current.append(number)
        return ""
    # A row's label says which figures the row holds, so another label is no outdated value.
    if binding.address.column not in (entry.table or {}).get("by", ()):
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
