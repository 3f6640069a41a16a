"""Adopts a manuscript: writes an entry for each number that has none, and never touches the paper."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import PaperspecError
from harness.paper.anchors import Anchor, Places, printed
from harness.paper.bindings import Binding, Bindings, bindings_path, read_bindings
from harness.paper.evidence import Evidence, Unbacked, find_root, only_tier
from harness.paper.manuscript import Manuscript, read_manuscript
from harness.paper.moves import find_moves
from harness.paper.names import families
from harness.paper.numbers import Number, scan
from harness.paper.prose import match_prose
from harness.paper.stream import shown
from harness.paper.tables import Proposal, match_table


def bind(
    path: Path,
    tier: str | None = None,
    *,
    ignore: Sequence[str] = (),
    retry: bool = False,
    drop_lost: bool = False,
) -> str:
    """Returns lines that say what changed. A bound number keeps its entry, whatever it has become."""
    paper, root, sidecar = read_manuscript(path), find_root(path), bindings_path(path)
    bindings = read_bindings(sidecar) if sidecar.exists() else Bindings(sidecar, tier or only_tier(root))
    if tier not in (None, bindings.tier):
        raise PaperspecError(
            f"{shown(sidecar)}: bound to the tier {bindings.tier}; change `tier:` there first"
        )
    evidence, places = Evidence.read(root, bindings.tier), Places(paper)
    located, sentences = places.locate(bindings.entries), places.sentences(bindings.entries)
    old = {number: binding for binding, number in located.items()}
    lost = [binding for binding in bindings.entries if binding not in located and binding not in sentences]
    moves = find_moves(places, evidence, lost, [number for number in places.around if number not in old])
    old |= moves.made
    unsettled = {n for n in places.around if n not in old or (retry and old[n].kind == "unverified")}
    proposals = _proposals(paper, evidence, unsettled)
    ignored = _ignored(paper, ignore)
    dropped = [b for b in lost if (drop_lost or not b.address.claim) and b not in moves.made.values()]
    entries: dict[Number, Binding] = {}
    said, counts = [], Counter[str]()
    for number in places.around:
        was, proposal = old.get(number), proposals.get(number)
        if number in moves.refused:
            binding, reason = moves.refused[number]
            if not drop_lost:
                said.append(
                    f"{paper.place(number.digits[0])}: did not move {number.text} ({binding.address}), "
                    f"as {reason}. Correct the paper or {bindings.place(binding)}, or use --drop-lost."
                )
                continue
            if proposal and proposal.address == binding.address:
                proposal = Proposal(None, note=f"it was {binding.address}, and {reason}")
        now = was or Binding("unverified", *places.quote(number))
        if proposal:
            now = replace(now, note=now.note or proposal.note)
            if proposal.address:
                now = Binding("number", *places.quote_subject(number, proposal.address), proposal.address)
        if number in ignored and now.kind == "unverified":
            now = replace(now, kind="ignore")
        if was and number in moves.made:
            text, table = places.quote_subject(number, now.address)
            now = replace(now, text=text, table=table)
            said.append(f"{paper.place(number.digits[0])}: moved “{was.words}” to “{now.words}”")
        elif was and was.kind == "number":
            now = _refreshed(places, evidence, was, number)
        if was is None or now.kind != was.kind:
            counts[now.kind] += 1
        entries[number] = now
    _save(bindings, old, entries, dropped)
    said.append(
        f"{shown(sidecar)}: bound {counts['number']} more, left {counts['unverified']} more unverified, "
        f"ignored {counts['ignore']}, moved {len(moves.made)}, dropped {len(dropped)}."
    )
    return "\n".join(said)


def _refreshed(places: Places, evidence: Evidence, binding: Binding, number: Number) -> Binding:
    """An entry that holds takes up a number corrected by hand, and the rest of its subject."""
    try:
        if binding.address.claim not in evidence.ledger.claims or not number.agrees(
            evidence.value(binding.address)
        ):
            return binding
    except Unbacked:
        return binding
    text, table = places.requote(number, binding)
    if text == places.quote(number)[0]:
        text, table = places.quote_subject(number, binding.address)
    now = replace(binding, text=text, table=table)
    return binding if printed(binding) == number.text and Anchor.of(now) == Anchor.of(binding) else now


def _save(
    bindings: Bindings, old: dict[Number, Binding], entries: dict[Number, Binding], dropped: list[Binding]
) -> None:
    """Entries with the same words find their places by order, so the file has them in the paper's."""
    changed: dict[Binding, Binding | None] = dict.fromkeys(dropped)
    alike: dict[Anchor, list[Number]] = defaultdict(list)
    for number, binding in entries.items():
        alike[Anchor.of(binding)].append(number)
    appended = {number for number in entries if number not in old}
    for numbers in alike.values():
        lines = [old[number].lines.start if number in old else float("inf") for number in numbers]
        if lines != sorted(lines) and len({entries[number].address for number in numbers}) > 1:
            appended.update(numbers)
    for number, was in old.items():
        now = entries[number]
        if number in appended:
            changed[was] = None
        elif (now.kind, now.text, now.table) != (was.kind, was.text, was.table):
            changed[was] = now
    bindings.save(changed, [binding for number, binding in entries.items() if number in appended])


def _proposals(paper: Manuscript, evidence: Evidence, wanted: set[Number]) -> dict[Number, Proposal]:
    known = list(families(evidence))
    found = {number: Proposal(address) for number, address in match_prose(paper, known, wanted).items()}
    for grid in paper.grids:
        if any(number in wanted for row in grid.head + grid.body for cell in row for number in cell.numbers):
            found |= match_table(grid, known)
    return {number: proposal for number, proposal in found.items() if number in wanted}


def _ignored(paper: Manuscript, wanted: Sequence[str]) -> set[Number]:
    found: set[Number] = set()
    for text in wanted:
        line, _, value = text.rpartition(":")
        given = scan(re.sub(r"[\\${}]", "", value.replace("\\times", "×")))
        values = [number.value for number in given if len(given) == 1]
        numbers = [n for n in paper.numbers if n.text == value or (n.flag is None and n.value in values)]
        numbers = [n for n in numbers if not line or paper.place(n.digits[0]).endswith(f":{line}")]
        if not numbers:
            raise PaperspecError(
                f"--ignore {text}: the paper prints no such number. Give NUMBER or LINE:NUMBER."
            )
        found.update(numbers)
    return found
