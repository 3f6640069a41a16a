"""Validated settings from YAML, with errors that give file, line, key and the nearest valid key."""

import difflib
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from harness.errors import PaperspecError

MAX_BYTES = 1 << 20
Model = TypeVar("Model", bound=BaseModel)


def nearest(word: str, valid: list[str]) -> str:
    """The end of a message about a mistyped word."""
    close = difflib.get_close_matches(word.lower(), valid, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(valid) or 'nothing'}."


class _UnknownKey(ValueError):
    def __init__(self, key: str, valid: list[str]) -> None:
        super().__init__(f"unknown key; {nearest(key, valid)}")
        self.key = key


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") == "forbid":
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in valid:
                    raise _UnknownKey(str(key), valid)
        return given


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        if path.stat().st_size > limit:
            raise PaperspecError(f"{path}: larger than the limit of {limit >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise PaperspecError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise PaperspecError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from error


class YamlFile:
    """A YAML mapping that remembers its lines."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = read_text(path)
        try:
            self._tree = yaml.compose(text, yaml.CSafeLoader)
            self._refuse_repeats(self._tree, set())
            self.data: dict[str, Any] = yaml.load(text, yaml.CSafeLoader) or {}
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise PaperspecError(f"{path}:{line}: {error.problem}") from error
        except yaml.YAMLError as error:
            raise PaperspecError(f"{path}: {error}") from error
        if not isinstance(self.data, dict):
            raise PaperspecError(f"{path}:1: expected lines of `key: value`")

    def validate(self, model: type[Model], data: Any, *under: tuple[str, ...]) -> Model:
        """`data` as `model`. `under` lists where in the file its keys may stand, first choice first."""
        try:
            return model.model_validate(data, context={"folder": self.path.parent})
        except ValidationError as failure:
            error = failure.errors()[0]
            cause = error.get("ctx", {}).get("error")
            keys = (*error["loc"], cause.key) if isinstance(cause, _UnknownKey) else error["loc"]
            places = [(*prefix, *keys) for prefix in under or [()]]
            place = max(places, key=lambda place: self._find(place)[1] - len(place))
            raise self.error(place, str(cause or error["msg"])) from None

    def error(self, keys: tuple[str | int, ...], cause: str) -> PaperspecError:
        place = f" {'.'.join(map(str, keys))}:" if keys else ""
        return PaperspecError(f"{self.path}:{self._find(keys)[0]}:{place} {cause}")

    def _find(self, keys: tuple[str | int, ...]) -> tuple[int, int]:
        """The line of the deepest of `keys` that is written in the file, and how many of them are."""
        node, line, depth = self._tree, 1, 0
        for key in keys:
            children: dict[str, tuple[yaml.Node, yaml.Node]] = {}
            if isinstance(node, yaml.MappingNode):
                children = {str(name.value): (name, value) for name, value in node.value}
            elif isinstance(node, yaml.SequenceNode):
                children = {str(index): (value, value) for index, value in enumerate(node.value)}
            if str(key) not in children:
                break
            name, node = children[str(key)]
            line, depth = name.start_mark.line + 1, depth + 1
        return line, depth

    def _refuse_repeats(self, node: yaml.Node | None, seen: set[int]) -> None:
        """YAML lets the last of two equal keys win, which would silently drop a setting."""
        if id(node) in seen or not isinstance(node, yaml.CollectionNode):
            return
        seen.add(id(node))
        names: set[str] = set()
        for child in node.value:
            if isinstance(node, yaml.MappingNode):
                key, child = child
                if str(key.value) in names:
                    raise PaperspecError(f"{self.path}:{key.start_mark.line + 1}: {key.value} is given twice")
                names.add(str(key.value))
            self._refuse_repeats(child, seen)


def read_yaml(path: Path, model: type[Model]) -> Model:
    file = YamlFile(path)
    return file.validate(model, file.data)
