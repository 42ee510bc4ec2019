"""Reading a known-failures file: rules that excuse failures, and a record of what worked."""

import base64
import re
import tomllib
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeInt,
    StringConstraints,
    TypeAdapter,
    ValidationError,
)

from ..reference.case import Case
from ..reference.spelling import unknown
from .causes import NUMBER, covers, expression, is_integer
from .files import FileError, check_version, first_error, read_text
from .model import FindingId
from .witness import Witness

FORMAT_VERSION = 2
MAX_BYTES = 4 << 20
_MAX_RECORD_BYTES = 16 << 20
Facts = Mapping[str, str]
# Every fact that a rule may name, with its values, or None if it may have any.
Vocabulary = Mapping[str, Collection[str] | None]


@dataclass(frozen=True, eq=False)
class Rule:
    number: int
    reason: str
    # A failure must lie in one of these regions: it has one of the values for each fact.
    causes: Sequence[dict[str, list[str]]]
    # The rest is there if `opconform known` wrote the rule.
    id: str = ""
    witness: Sequence[Case] = ()  # the failing case, after any that must run before it
    holds: tuple[int, int] | None = None

    @property
    def label(self) -> str:
        terms = " ".join(f"{key}={','.join(values)}" for key, values in self.causes[0].items())
        return f"rule {self.number} ({self.id or terms})"

    @property
    def needs_witness(self) -> bool:
        """Whether it excuses only while its witness fails. A race's may pass by luck."""
        return bool(self.witness) and self.causes[0].get("repeatable") != ["sometimes"]

    def matches(self, facts: Facts) -> bool:
        return any(covers(cause, facts) for cause in self.causes)

    def may_match(self, facts: Facts) -> bool:
        """Whether a failure with these facts, and any others, could match."""
        return any(
            all(facts[key] in values for key, values in cause.items() if key in facts)
            for cause in self.causes
        )


def _unpacked(text: object) -> object:
    if not isinstance(text, str):
        return text
    try:
        lines = zlib.decompressobj().decompress(base64.b64decode(text), _MAX_RECORD_BYTES).decode()
        return dict(line.split(" ") for line in lines.splitlines())
    except (ValueError, zlib.error):
        raise ValueError("damaged; write it again with opconform known --update") from None


def packed(record: Mapping[str, str]) -> str:
    lines = "".join(f"{digest} {symbols}\n" for digest, symbols in sorted(record.items()))
    return base64.b64encode(zlib.compress(lines.encode(), 9)).decode()


class Worked(BaseModel, extra="forbid", frozen=True):
    """What came of one operator's cases in the run that the file was made from."""

    seed: int
    effort: Literal["quick", "default", "deep"]
    # The plan was drawn for these dtypes, up to this opset.
    dtypes: list[str]
    max_opset: int
    newest: int = 0  # the newest opset that was computed
    # For each mode, the dtypes that were computed. "" stands for an operator with no modes.
    computed: dict[str, list[str]] = {}
    # For each run of planned cases, by its digest: a symbol for how each case ended.
    cases: Annotated[dict[str, str], BeforeValidator(_unpacked)] = {}


@dataclass(frozen=True)
class KnownFailures:
    rules: tuple[Rule, ...] = ()
    worked: Mapping[str, Worked] = field(default_factory=dict)


def _as_words(value: object) -> list[object]:
    """Facts are words, but `depth = 2` and `negative_index = true` are how people write."""

    def word(each: object) -> object:
        if isinstance(each, bool):
            return "yes" if each else "no"
        return str(each) if isinstance(each, int) else each

    return list(map(word, value if isinstance(value, list) else [value]))


_Words = Annotated[list[str], BeforeValidator(_as_words), Field(min_length=1)]
_CAUSE = TypeAdapter(dict[str, _Words])


class _Entry(BaseModel):
    """The keys of a rule that are not conditions."""

    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    id: FindingId = ""
    holds: tuple[NonNegativeInt, NonNegativeInt] | None = None
    also: list[dict[str, Any]] = []
    witness: list[Witness] = []


class _Document(BaseModel):
    version: Literal[1, 2] = FORMAT_VERSION
    rule: list[dict[str, Any]] = []
    worked: dict[str, Worked] = {}


def load_known(path: Path, vocabulary: Vocabulary) -> KnownFailures:
    text = read_text(path, MAX_BYTES)
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        at = re.search(r"at line (\d+), column \d+\)$", str(error))
        line = ": " + repr(text.split("\n")[int(at[1]) - 1][:80]) if at else ""
        raise FileError(path, f"not valid TOML: {error}{line}") from None
    check_version(path, tables, FORMAT_VERSION)
    rules: list[Rule] = []
    place = ""
    try:
        if stray := [key for key in tables if key in vocabulary or key == "reason"]:
            raise ValueError(f"{stray[0]!r} belongs under a line [[rule]]")
        _check_words(tables, _Document.model_fields, "key")
        if isinstance(tables.get("rule"), dict):
            raise ValueError("write [[rule]], with two brackets, above each rule")
        document = _Document.model_validate(tables)
        _check_words(document.worked, vocabulary["op"] or (), "op")
        for number, entry in enumerate(document.rule, 1):
            place = f"rule {number}: "
            rules.append(_rule(number, entry, vocabulary))
    except ValueError as error:
        cause = first_error(error) if isinstance(error, ValidationError) else str(error)
        raise FileError(path, place + cause) from None
    return KnownFailures(tuple(rules), document.worked)


def _rule(number: int, table: dict[str, Any], vocabulary: Vocabulary) -> Rule:
    conditions = {key: value for key, value in table.items() if key not in _Entry.model_fields}
    first = _cause(conditions, vocabulary, list(_Entry.model_fields))
    entry = _Entry.model_validate(table)
    if not first:
        raise ValueError('it names no feature, so it would excuse every failure; add op = "…"')
    shared = {key: first[key] for key in ("op", "kind") if key in first}
    others = [shared | _cause(each, vocabulary, []) for each in entry.also]
    _check_words([each.op for each in entry.witness], vocabulary["op"] or (), "op")
    witness = [each.case() for each in entry.witness]
    return Rule(number, entry.reason, [first, *others], entry.id, witness, entry.holds)


def _cause(table: dict[str, Any], vocabulary: Vocabulary, keys: list[str]) -> dict[str, list[str]]:
    features = [name for name in vocabulary if not name.startswith(NUMBER)]
    numbers = [name.removeprefix(NUMBER) for name in vocabulary if name.startswith(NUMBER)]
    _check_words((key for key in table if not expression(key)), [*keys, *features], "key")
    cause = _CAUSE.validate_python(table)
    for key, values in cause.items():
        if parts := expression(key):
            left, sign, right = parts
            _check_words([left] if is_integer(right) else [left, right], numbers, "number")
            if sign != "%":
                _check_words(values, ("yes", "no"), key)
            elif not all(map(str.isdecimal, values)):
                raise ValueError(f"{key!r} takes remainders, such as [1, 3]")
        elif (allowed := vocabulary[key]) is not None:
            _check_words(values, allowed, key)
    return cause


def _check_words(words: Iterable[str], allowed: Collection[str], noun: str) -> None:
    for word in words:
        if word not in allowed:
            raise ValueError(unknown(noun, word, sorted(allowed)))
