"""Adopts a manuscript: writes an entry for each number that has none, and never touches the paper."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import PaperspecError
from harness.paper.anchors import AFTER, BEFORE, Anchor, Places, printed
from harness.paper.bindings import Binding, Bindings, bindings_path, read_bindings
from harness.paper.evidence import Evidence, find_root, only_tier
from harness.paper.manuscript import Manuscript, read_manuscript
from harness.paper.names import families
from harness.paper.numbers import Number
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
    """Returns a line that says what changed. A bound number keeps its entry, whatever it has become."""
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
    moved = _moved(places, lost, [number for number in places.around if number not in old])
    old |= moved
    unsettled = {n for n in places.around if n not in old or (retry and old[n].kind == "unverified")}
    proposals = _proposals(paper, evidence, unsettled)
    ignored = _ignored(paper, ignore)
    changed: dict[Binding, Binding | None] = {
        binding: None for binding in lost if drop_lost or not binding.address.claim
    }
    added, counts = [], Counter[str]()
    for number in places.around:
        was, (text, table) = old.get(number), places.quote(number)
        now = replace(was, text=text, table=table) if was and number in moved else was
        now = now or Binding("unverified", text, table)
        if proposal := proposals.get(number):
            now = replace(now, note=now.note or proposal.note)
            if proposal.address:
                now = Binding("number", text, table, proposal.address)
        if number in ignored and now.kind == "unverified":
            now = replace(now, kind="ignore")
        if was is None:
            added.append(now)
        elif number in moved or now.kind != was.kind:
            changed[was] = now
        if was is None or was in changed:
            counts["moved" if number in moved else now.kind] += 1
    bindings.save(changed, added)
    return (
        f"{shown(sidecar)}: bound {counts['number']} more, left {counts['unverified']} more unverified, "
        f"ignored {counts['ignore']}, moved {counts['moved']}, dropped {list(changed.values()).count(None)}."
    )


def _proposals(paper: Manuscript, evidence: Evidence, wanted: set[Number]) -> dict[Number, Proposal]:
    known = list(families(evidence))
    found = {number: Proposal(address) for number, address in match_prose(paper, known, wanted).items()}
    for grid in paper.grids:
        if any(number in wanted for row in grid.head + grid.body for cell in row for number in cell.numbers):
            found |= match_table(grid, known)
    return {number: proposal for number, proposal in found.items() if number in wanted}


def _moved(places: Places, lost: list[Binding], new: list[Number]) -> dict[Number, Binding]:
    """Entries whose words were edited: the number is unchanged, and at least half of the words remain."""
    by_text: dict[str, list[Number]] = {}
    for number in new:
        by_text.setdefault(number.text, []).append(number)
    pairs = []
    for binding in (binding for binding in lost if binding.kind != "sentence"):
        anchor = Anchor.of(binding)
        was = _vocabulary(anchor)
        for number in by_text.get(printed(binding), ()):
            now = _vocabulary(places.around[number])
            # A name that changed (7B for 14B) makes it another number, however alike the rest.
            renamed = all(any(c.isdigit() for word in side for c in word) for side in (was - now, now - was))
            if was and not renamed and 2 * len(was & now) >= len(was):
                pairs.append((len(was & now) / len(was | now), binding, number))
    found: dict[Number, Binding] = {}
    taken: set[Binding] = set()
    for _, binding, number in sorted(pairs, key=lambda pair: -pair[0]):
        if number not in found and binding not in taken:
            found[number] = binding
            taken.add(binding)
    return found


def _vocabulary(anchor: Anchor) -> set[str]:
    labels = (word for label in anchor.cell for word in label)
    return {*labels, *anchor.before[-2 * BEFORE :], *anchor.after[: 2 * AFTER]} - {"#"}


def _ignored(paper: Manuscript, wanted: Sequence[str]) -> set[Number]:
    found: set[Number] = set()
    for text in wanted:
        line, _, value = text.rpartition(":")
        numbers = [number for number in paper.numbers if number.text == value]
        numbers = [n for n in numbers if not line or paper.place(n.digits[0]).endswith(f":{line}")]
        if not numbers:
            raise PaperspecError(
                f"--ignore {text}: the paper prints no such number. Give NUMBER or LINE:NUMBER."
            )
        found.update(numbers)
    return found
