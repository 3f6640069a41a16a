"""Gathers a session's claims, writes them to the ledgers, and sets the exit status."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock

from harness.claims.ledger import Entry, Ledger
from harness.claims.table import Table
from harness.errors import PaperspecError
from harness.plugin import summary
from harness.plugin.options import PROJECT
from harness.report.page import PAGE, write_report
from harness.store.files import write_atomically
from harness.studies.config import slug


def spec_of(nodeid: str) -> str:
    """The node id without the group that xdist appends."""
    return re.sub(r"(?<=\])@[^\]]*$", "", nodeid)


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._project = config, config.stash[PROJECT]
        self._selected: set[str] = set()
        self._skipped_files: list[str] = []
        self._started = False
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        self._refused: list[Entry] = []
        self._problems: list[str] = []
        self._written: list[Path] = []

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected |= {spec_of(item.nodeid) for item in session.items}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._selected |= set(map(spec_of, ids))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped and report.nodeid.startswith("specs/"):
            self._skipped_files.append(report.nodeid)

    def pytest_runtest_logstart(self) -> None:
        self._started = True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if record := getattr(report, "paperspec", None):
            entry = Entry.from_json(json.loads(record["entry"]))
            self._selected.discard(entry.spec)
            # A machine that could measure nothing has learnt nothing, so the ledger keeps what it had.
            (self._refused if record["refused"] else self._entries[record["tier"]]).append(entry)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        option = self._config.option
        if option.collectonly or option.setuponly or option.showfixtures or option.show_fixtures_per_test:
            return
        if not self._started:  # A mistake that stops collection has interrupted nothing.
            self._selected.clear()
        project = self._project
        tiers = dict.fromkeys(name for tiers in project.tiers.values() for name in tiers)
        try:
            if project.scratch and self._entries:
                entries = {entry.id: entry for entries in self._entries.values() for entry in entries}
                self._publish(Ledger("+".join(self._entries), entries, scratch=True), project.reports(""))
            for tier in () if project.scratch else tiers:
                self._update(tier)
        except PaperspecError as error:
            self._problems.append(str(error))
        skipped = [e.id for entries in self._entries.values() for e in entries if e.status == "skipped"]
        if skipped := skipped + self._skipped_files:
            self._problems.append(
                f"A tier never turns green by skipping, and it skipped {', '.join(skipped)}."
            )
        green = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if (self._problems or self._refused) and session.exitstatus in green:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _update(self, tier: str) -> None:
        folder = self._project.reports(tier)
        path, new = folder / "claims.json", self._entries.get(tier, [])
        asked = tier in self._project.selected(self._config.option.markexpr)
        if not new and not (asked and path.is_file() and (self._selected or self._skipped_files)):
            return
        with FileLock(folder / ".lock"):
            old = Ledger.read(path).claims if path.is_file() else {}
            claims = {entry.id: self._as_left(entry) for entry in old.values() if self._exists(entry, tier)}
            claims |= {entry.id: entry for entry in new}
            if new or claims != old:
                self._publish(Ledger(tier, dict(sorted(claims.items()))), folder)

    def _as_left(self, entry: Entry) -> Entry:
        """An earlier entry, marked if this run set out to check it and did not."""
        if entry.spec in self._selected:
            return replace(entry, status="interrupted", failure="the run ended before this spec did")
        for name in self._skipped_files:
            if entry.spec.startswith((f"{name}::", f"{name}/")):
                return replace(entry, status="skipped", failure=f"{name} was skipped")
        return entry

    def _exists(self, entry: Entry, name: str) -> bool:
        """Whether the study still has this spec and model."""
        tier = self._project.tiers.get(entry.id.partition("/")[0], {}).get(name)
        if tier is None:
            return False
        needs = frozenset(entry.needs)
        models = [model.name for model in tier.config.models_with(needs)]
        if not (entry.model in models if entry.model else models or needs <= tier.config.all_tags):
            return False
        file, function, *_ = entry.spec.partition("[")[0].split("::")
        try:
            return self._project.store.code.defines((self._project.root / file, function))
        except PaperspecError:  # The file is in the middle of an edit.
            return True

    def _publish(self, ledger: Ledger, folder: Path) -> None:
        ledger.write(folder / "claims.json")
        tables = {
            folder / "tables" / f"{slug(entry.id)}.csv": Table.from_json(entry.table).to_csv()
            for entry in ledger.claims.values()
            if entry.table
        }
        for path, text in tables.items():
            write_atomically(path, text)
        _keep_only(folder.glob("tables/*.csv"), tables)
        transcripts = [folder / entry.transcripts for entry in ledger.claims.values() if entry.transcripts]
        _keep_only(folder.glob("transcripts/*.jsonl"), transcripts)
        root = self._project.root
        self._problems += write_report(folder, ledger, root, self._project.store.code)
        self._written += [(folder / name).relative_to(root) for name in ("claims.json", PAGE)]

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        summary.write(terminalreporter, self._entries, self._refused, self._problems, self._written)


def _keep_only(found: Iterable[Path], wanted: Iterable[Path]) -> None:
    for path in set(found) - set(wanted):
        path.unlink()
