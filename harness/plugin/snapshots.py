"""The syrupy extension that keeps a finding as one Markdown file, and compares it with tolerance."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from syrupy.assertion import SnapshotAssertion
from syrupy.data import SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from harness.claims import snapshot
from harness.claims.finding import Finding


@dataclass(frozen=True)
class _Titled:
    finding: Finding
    title: str


class FindingSnapshot(SingleFileSnapshotExtension):
    file_extension = "md"
    _write_mode = WriteMode.TEXT

    def serialize(self, data: _Titled, **_: Any) -> str:
        self._finding = data.finding
        return snapshot.render(data.finding, data.title)

    def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
        return not snapshot.changes(self._finding, snapshot_data)

    @classmethod
    def get_location(cls, *, test_location: Any, index: Any) -> str:
        return str(index)

    @classmethod
    def get_snapshot_name(cls, *, test_location: Any, index: Any = 0) -> str:
        return str(test_location.snapshot_name)

    @classmethod
    def matches_test_location(cls, **_: Any) -> bool:
        return True

    def discover_snapshots(self, **_: Any) -> SnapshotCollections:
        # syrupy deletes, or fails on, what it discovers and this run did not use: other tiers and models.
        return SnapshotCollections()


def holds(assertion: SnapshotAssertion, finding: Finding, title: str, path: Path) -> bool:
    """Whether the finding matches the snapshot at `path`, or was just accepted in its place."""
    assertion = assertion.use_extension(FindingSnapshot)
    matched = assertion(name=str(path)) == _Titled(finding, title)
    # syrupy catches every exception, which would make a crash look like a mismatch.
    if error := assertion.executions[0].exception:
        raise error
    return matched
