"""Which exact weights a model's name stands for, found without loading it."""

import json
import re
from pathlib import Path

from harness.errors import CannotRun


def is_commit(revision: str | None) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}", revision or "") is not None


def hub_folder(name: str, revision: str | None) -> Path:
    """The cache folder of a hub model, named for its commit. Fetches its configuration and no more."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent
    except errors.GatedRepoError as error:
        raise CannotRun(
            f"{name} is gated. Accept its terms at huggingface.co/{name}, then run `hf auth login`."
        ) from error
    except errors.LocalEntryNotFoundError as error:
        raise CannotRun(
            f"{name} is not downloaded, and the Hugging Face hub does not serve it here."
        ) from error
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        raise CannotRun(
            f"{name} is neither a folder nor a model that you can read on the Hugging Face hub"
            + (f" at revision {revision}" if revision else "")
            + ". Check the name, or run `hf auth login`."
        ) from error


def is_downloaded(name: str, revision: str | None) -> bool:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return isinstance(config, str) and any(Path(config).parent.glob("*.safetensors"))


def has_chat_template(folder: Path | None, name: str, revision: str) -> bool:
    from huggingface_hub import errors, hf_hub_download

    def read(file: str) -> str:
        try:
            return (
                folder / file if folder else Path(hf_hub_download(name, file, revision=revision))
            ).read_text()
        except (FileNotFoundError, errors.EntryNotFoundError):
            return ""

    return bool(
        json.loads(read("tokenizer_config.json") or "{}").get("chat_template") or read("chat_template.jinja")
    )
