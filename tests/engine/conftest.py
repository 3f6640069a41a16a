import pytest

from harness import engine


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU")


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    folders = {}

    def folder(architecture="llama"):
        if architecture not in folders:
            texts = ["Answer: A\nA B the cat sat on the mat"]
            folders[architecture] = engine.save_tiny(
                tmp_path_factory.mktemp("tiny"), architecture, texts=texts
            )
        return folders[architecture]

    return folder


@pytest.fixture(scope="session")
def tiny_tokenizer(tiny_folder):
    return engine.load_apart(engine.Checkpoint(str(tiny_folder()), "tiny", device="cpu")).tokenizer


@pytest.fixture
def build(tiny_tokenizer):
    """A fresh model of a real class, which the test may change."""
    from engine_references import random_model

    return lambda kind="llama", **settings: random_model(kind, tiny_tokenizer, **settings)
