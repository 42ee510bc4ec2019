"""Reading a known-failures file: rules that excuse failures, and a record of what worked."""

import re
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    TypeAdapter,
    ValidationError,
)

from ..reference.dtypes import DTYPES
from ..reference.spelling import unknown
from . import record
from .causes import NUMBER, covers, expression, is_integer
from .files import FileError, check_version, first_error, read_text
from .model import FindingId
from .witness import AnyWitness

FORMAT_VERSION = 2
MAX_BYTES = 4 << 20
# Between the modes that share a key of `computed`.
MODE_SEPARATOR = " "
_LARGEST_DIVISOR = 2**16
Effort = Literal["quick", "default", "deep"]
EFFORTS = get_args(Effort)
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
    witness: Sequence[AnyWitness] = ()  # the failing case, after any that must run before it
    holds: tuple[int, int] | None = None

    @property
    def label(self) -> str:
        terms = " ".join(f"{key}={','.join(values)}" for key, values in self.causes[0].items())
        return f"rule {self.number} ({self.id or terms})"

    @property
    def needs_witness(self) -> bool:
        """Whether it excuses only while its witness fails. A race's may pass by luck."""
        return bool(self.witness) and self.causes[0].get("repeatable") != ["sometimes"]

    @property
    def witnessed_op(self) -> str | None:
        return self.witness[-1].op if self.needs_witness else None

    def matches(self, facts: Facts) -> bool:
        return any(covers(cause, facts) for cause in self.causes)

    def may_match(self, facts: Facts) -> bool:
        """Whether a failure with these facts, and any others, could match."""
        return any(
            all(facts[key] in values for key, values in cause.items() if key in facts)
            for cause in self.causes
        )


def _by_mode(computed: object) -> object:
    if not isinstance(computed, dict):
        return {"": computed}
    return {mode: each for modes, each in computed.items() for mode in modes.split(MODE_SEPARATOR)}


class Worked(BaseModel, extra="forbid", frozen=True):
    """What came of one operator's cases in the run that the file was made from."""

    seed: NonNegativeInt
    effort: Effort
    # The plan was drawn for these dtypes, up to this opset.
    dtypes: list[str]
    max_opset: PositiveInt
    newest: NonNegativeInt = 0  # the newest opset that was computed
    # For each mode, the dtypes that were computed. "" stands for an operator with no modes.
    computed: Annotated[dict[str, list[str]], BeforeValidator(_by_mode)] = {}
    cases: Annotated[dict[str, str], BeforeValidator(record.unpacked)] = {}

    def was_computed(self, dtype: str) -> bool:
        return any(dtype in dtypes for dtypes in self.computed.values())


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
    witness: list[AnyWitness] = []


class _Document(BaseModel):
    version: Literal[1, 2] = FORMAT_VERSION
    rule: list[dict[str, Any]] = []
    worked: dict[str, Worked] = {}


def load_known(path: Path, vocabulary: Vocabulary) -> KnownFailures:
    return parse_known(read_text(path, MAX_BYTES), vocabulary, path)


def parse_known(
    text: str, vocabulary: Vocabulary, path: Path = Path("the known failures")
) -> KnownFailures:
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
        document = _document(tables, vocabulary)
        for number, entry in enumerate(document.rule, 1):
            place = f"rule {number}: "
            rule = _rule(number, entry, vocabulary)
            if twin := next((each for each in rules if rule.id and each.id == rule.id), None):
                raise ValueError(f"rule {twin.number} has the id {rule.id!r} too")
            rules.append(rule)
    except ValueError as error:
        cause = first_error(error) if isinstance(error, ValidationError) else str(error)
        raise FileError(path, place + cause) from None
    return KnownFailures(tuple(rules), document.worked)


def _document(tables: dict[str, Any], vocabulary: Vocabulary) -> _Document:
    if stray := [key for key in tables if key in vocabulary or key == "reason"]:
        raise ValueError(f"{stray[0]!r} belongs under a line [[rule]]")
    _check_words(tables, _Document.model_fields, "key")
    if isinstance(tables.get("rule"), dict):
        raise ValueError("write [[rule]], with two brackets, above each rule")
    document = _Document.model_validate(tables)
    _check_words(document.worked, vocabulary["op"] or (), "op")
    for worked in document.worked.values():
        for dtypes in (worked.dtypes, *worked.computed.values()):
            _check_words(dtypes, DTYPES, "dtype")
    return document


def _rule(number: int, table: dict[str, Any], vocabulary: Vocabulary) -> Rule:
    conditions = {key: value for key, value in table.items() if key not in _Entry.model_fields}
    first = _cause(conditions, vocabulary, list(_Entry.model_fields))
    entry = _Entry.model_validate(table)
    if not first:
        raise ValueError('it names no feature, so it would excuse every failure; add op = "…"')
    shared = {key: first[key] for key in ("op", "kind") if key in first}
    others = [shared | _cause(each, vocabulary, []) for each in entry.also]
    if not all(others):
        raise ValueError("a region under `also` names no feature, so it would excuse every failure")
    if entry.witness and not entry.id:
        raise ValueError('it has a witness, so it needs a name to be reported by; add id = "…"')
    _check_words([each.op for each in entry.witness], vocabulary["op"] or (), "op")
    return Rule(number, entry.reason, [first, *others], entry.id, entry.witness, entry.holds)


def _cause(table: dict[str, Any], vocabulary: Vocabulary, keys: list[str]) -> dict[str, list[str]]:
    features = [name for name in vocabulary if not name.startswith(NUMBER)]
    _check_words((key for key in table if not expression(key)), [*keys, *features], "key")
    cause = {}
    for key, values in _CAUSE.validate_python(table).items():
        if parts := expression(key):
            _check_expression(parts, values, vocabulary)
        elif (allowed := vocabulary[key]) is not None:
            _check_words(values, allowed, key)
        cause[" ".join(parts) if parts else key] = values
    return cause


def _check_expression(parts: Sequence[str], values: list[str], vocabulary: Vocabulary) -> None:
    (left, sign, right), key = parts, " ".join(parts)
    numbers = [name.removeprefix(NUMBER) for name in vocabulary if name.startswith(NUMBER)]
    _check_words([left] if is_integer(right) else [left, right], numbers, "number")
    if sign != "%":
        if not set(values) <= {"yes", "no"}:
            raise ValueError(f"{key!r} is true or false")
    elif not is_integer(right) or not 1 <= int(right) <= _LARGEST_DIVISOR:
        raise ValueError(f"{key!r} must divide by a whole number from 1 to {_LARGEST_DIVISOR:,}")
    elif not set(values) <= set(map(str, range(int(right)))):
        raise ValueError(f"{key!r} takes remainders from 0 to {int(right) - 1}")


def _check_words(words: Iterable[str], allowed: Collection[str], noun: str) -> None:
    for word in words:
        if word not in allowed:
            raise ValueError(unknown(noun, word, sorted(allowed)))
