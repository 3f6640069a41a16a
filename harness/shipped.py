"""Where our own studies' specs, fixtures and snapshots are: inside the wheel, or in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def path(relative: str) -> Path:
    """For example `path("fixtures/introspection/rubric.yaml")`."""
    in_wheel = _PACKAGE / "templates"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / relative
