import pytest

from harness import judges, shipped
from harness.store import Store


@pytest.fixture(scope="session")
def rubric():
    return judges.read_rubric(shipped.path("fixtures/introspection/rubric.yaml"))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")
