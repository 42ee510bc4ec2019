"""Reading and writing opconform's own files, with errors that name them."""

import io
import json
import re
import secrets
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from .model import FORMAT_VERSION
from .wording import one_line

# Protobuf's own limit, less room for a tensor's header.
MAX_FILE_BYTES = (2 << 30) - (1 << 20)
MAX_JSON_BYTES = 64 << 20
# Two bytes of JSON can become a kilobyte of objects, so a file's size bounds too little.
MAX_JSON_OBJECTS, MAX_JSON_TOKENS = 250_000, 4_000_000
# A string, or else a mark that comes before a value.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([{\[,])', re.DOTALL)
Model = TypeVar("Model", bound=BaseModel)


class FileError(ValueError):
    """A file that cannot be used. The message starts with its path."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {one_line(cause, 600)}")


@contextmanager
def naming(path: Path, action: str) -> Iterator[None]:
    """Name the file in an error of the system's: that of a full disk names none."""
    try:
        yield
    except OSError as error:
        raise FileError(path, f"cannot {action}: {error.strerror or error}") from None


def check_size(path: Path, limit: int) -> None:
    if not path.is_file():
        raise FileError(path, "not a file" if path.exists() else "no such file")
    if path.stat().st_size > limit:
        raise FileError(path, f"larger than the limit of {limit >> 20:,} MiB")


def read_bytes(path: Path, limit: int) -> bytes:
    with naming(path, "be read"):
        check_size(path, limit)
        return path.read_bytes()


def read_text(path: Path, limit: int) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FileError(path, f"not UTF-8 text (byte {error.start}); save it as UTF-8") from None


def check_version(path: Path, document: dict[str, object], newest: int) -> None:
    version = document.get("version")
    if isinstance(version, int) and version > newest:
        raise FileError(
            path, f"has format version {version}, newer than {newest}; upgrade opconform"
        )


def first_error(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    given = f", not {first['input']!r:.60}" if isinstance(first["input"], str | float) else ""
    return f"{place}: {first['msg']}{given}" if place else first["msg"]


def read_json(path: Path, model: type[Model]) -> Model:
    text = read_text(path, MAX_JSON_BYTES)
    tokens = Counter(match[1] for match in islice(_TOKEN.finditer(text), MAX_JSON_TOKENS + 1))
    if tokens["{"] > MAX_JSON_OBJECTS or tokens.total() > MAX_JSON_TOKENS:
        raise FileError(path, "damaged, or not opconform's: it holds too many values")
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        # A newer format may differ anywhere, so its version explains more than the first error.
        if any(each["loc"] == ("version",) for each in error.errors()):
            check_version(path, json.loads(text), FORMAT_VERSION)
        raise FileError(path, f"damaged, or not opconform's: {first_error(error)}") from None


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a run that is killed, leaves the old file or the new one and never a part."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    with naming(path, "be written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def zipped(files: Mapping[str, bytes]) -> bytes:
    """An archive that is the same whenever its files are."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def check_ours(path: Path, mark: str) -> None:
    """Refuse to replace a file that lacks, near its start, the mark that opconform puts there."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if mark.encode() in file.read(512):
                return
    raise FileError(path, "opconform did not write this, and will not replace it; move it away")
