"""Read the JSON files of a package into validated models."""

import json
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from .errors import PackageError

FORMAT_VERSION = 2
MAX_FILE_BYTES = 16 << 20


class Model(BaseModel):
    """Keys are camelCase in the files, and a misspelt one is an error."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)
    new_in_format_2: ClassVar[tuple[str, ...]] = ()  # the fields that version 1 lacks

    @model_validator(mode="after")
    def _fits_the_version(self, info: ValidationInfo) -> Self:
        if info.context and info.context["version"] == 1:
            for name in self.model_fields_set.intersection(self.new_in_format_2):
                key = type(self).model_fields[name].alias
                raise ValueError(f"the key {key!r} needs formatVersion 2")
        return self


class Document(Model):
    """A whole file."""

    format_version: int = 1

    @field_validator("format_version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if not 1 <= version <= FORMAT_VERSION:
            raise ValueError(f"this opconform reads versions 1 to {FORMAT_VERSION}, not {version}")
        return version


D = TypeVar("D", bound=Document)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise PackageError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise PackageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise PackageError(f"{path}: not UTF-8 text ({error.reason}); save it as UTF-8") from None


def read_document(path: Path, model: type[D]) -> D:
    """Raise `PackageError` with the file, the place and the cause unless the file is a `model`."""
    text = read_text(path)
    try:
        content = json.loads(text, object_pairs_hook=_without_repeats)
        version = content.get("formatVersion", 1) if isinstance(content, dict) else None
        return model.model_validate(content, context={"version": version})
    except ValidationError as error:
        raise PackageError(f"{path}: {_first_cause(error)}") from None
    except (ValueError, RecursionError) as error:
        raise PackageError(f"{path}: not valid JSON: {error}") from None


def require_known(names: Iterable[str], known: Collection[str], place: str, kind: str) -> None:
    for name in names:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"known: {', '.join(sorted(known))}"
            raise PackageError(f"{place}: unknown {kind} {name!r}; {hint}")


def _first_cause(error: ValidationError) -> str:
    """A misspelt key is both unknown and missing, and the unknown one shows the mistake."""
    first = error.errors()[0]
    unknown = [each for each in error.errors() if each["type"] == "extra_forbidden"]
    if unknown and first["type"] in ("missing", "extra_forbidden"):
        *parents, key = unknown[0]["loc"]
        return f"{_place(parents)}: unknown key {key!r}"
    return f"{_place(first['loc'])}: {first['msg']}"


def _place(keys: Iterable[int | str]) -> str:
    return ".".join(map(str, keys)) or "top level"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"the key {key!r} appears twice")
        result[key] = value
    return result
