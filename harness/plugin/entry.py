"""What pytest loads in every project. It does nothing unless the project has a study."""

from collections.abc import Generator

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None]:
    if not any(early_config.rootpath.glob("fixtures/*/study.yaml")):
        return (yield)

    from harness.plugin.inputs import InputTracker
    from harness.store import reads

    plugins = early_config.pluginmanager
    for name in ("options", "collection", "fixtures", "recording", "paper"):
        plugins.import_plugin(f"harness.plugin.{name}")
    tracker = InputTracker()
    plugins.register(tracker, "paperspec-inputs")
    if plugins.has_plugin("xdist"):
        args.insert(0, "--dist=loadgroup")  # With -n, a model's specs share one worker.
    with reads.watching() as tracker.everywhere:
        return (yield)
