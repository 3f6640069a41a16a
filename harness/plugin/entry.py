"""What pytest loads in every project. It does nothing unless the project has a study."""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    if not any(early_config.rootpath.glob("fixtures/*/study.yaml")):
        return

    plugins = early_config.pluginmanager
    for name in ("options", "collection", "fixtures", "recording", "paper"):
        plugins.import_plugin(f"harness.plugin.{name}")
    if plugins.has_plugin("xdist"):
        args.insert(0, "--dist=loadgroup")  # With -n, a model's specs share one worker.
