"""Known failures: TOML rules that excuse the failures whose features they match."""

import json
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, ValidationError

from ..reference.spelling import unknown
from .causes import covers
from .files import FileError, check_version, first_error, read_text
from .model import Finding, Report
from .wording import one_line

FORMAT_VERSION = 1
MAX_BYTES = 1 << 20
Features = Mapping[str, str]
# Every feature that a rule may name, with its values, or None if it may have any.
Vocabulary = Mapping[str, Collection[str] | None]


@dataclass(frozen=True)
class Rule:
    number: int
    reason: str
    # A failure must have one of these values for each of these features.
    conditions: dict[str, list[str]]

    @property
    def label(self) -> str:
        terms = " ".join(f"{key}={','.join(values)}" for key, values in self.conditions.items())
        return f"rule {self.number} ({terms})"

    def __hash__(self) -> int:
        return self.number

    def matches(self, features: Features) -> bool:
        return covers(self.conditions, features)

    def may_match(self, features: Features) -> bool:
        """Whether a failure with these features, and any others, could match."""
        return all(
            features[key] in values for key, values in self.conditions.items() if key in features
        )


@dataclass(frozen=True)
class KnownFailures:
    rules: tuple[Rule, ...] = ()

    def match(self, features: Features) -> Rule | None:
        return next((rule for rule in self.rules if rule.matches(features)), None)


def _as_words(value: object) -> list[object]:
    """Features are words, but `depth = 2` and `negative_index = true` are how people write."""
    return [
        ("yes" if each else "no")
        if type(each) is bool
        else str(each)
        if type(each) is int
        else each
        for each in (value if isinstance(value, list) else [value])
    ]


class _Entry(BaseModel, extra="allow"):
    __pydantic_extra__: dict[  # pyright: ignore[reportIncompatibleVariableOverride]
        str, Annotated[list[str], BeforeValidator(_as_words), Field(min_length=1)]
    ]
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Document(BaseModel):
    version: Literal[1] = FORMAT_VERSION
    rule: list[dict[str, object]] = []


def load_known(path: Path, vocabulary: Vocabulary) -> KnownFailures:
    text = read_text(path, MAX_BYTES)
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        at = re.search(r"at line (\d+), column \d+\)$", str(error))
        line = ": " + repr(text.split("\n")[int(at[1]) - 1][:80]) if at else ""
        raise FileError(path, f"not valid TOML: {error}{line}") from None
    check_version(path, document, FORMAT_VERSION)
    rules: list[Rule] = []
    place = ""
    try:
        if stray := [key for key in document if key in vocabulary or key == "reason"]:
            raise ValueError(f"{stray[0]!r} belongs under a line [[rule]]")
        _check_words(document, _Document.model_fields, "key")
        if isinstance(document.get("rule"), dict):
            raise ValueError("write [[rule]], with two brackets, above each rule")
        for number, entry in enumerate(_Document.model_validate(document).rule, 1):
            place = f"rule {number}: "
            rules.append(_rule(number, entry, vocabulary))
    except ValueError as error:
        cause = first_error(error) if isinstance(error, ValidationError) else str(error)
        raise FileError(path, place + cause) from None
    return KnownFailures(tuple(rules))


def _rule(number: int, table: dict[str, object], vocabulary: Vocabulary) -> Rule:
    _check_words(table, ["reason", *vocabulary], "key")
    entry = _Entry.model_validate(table)
    conditions = entry.model_extra
    if not conditions:
        raise ValueError('it names no feature, so it would excuse every failure; add op = "…"')
    for key, values in conditions.items():
        if (allowed := vocabulary[key]) is not None:
            _check_words(values, allowed, key)
    return Rule(number, entry.reason, conditions)


def _check_words(words: Iterable[str], allowed: Collection[str], noun: str) -> None:
    for word in words:
        if word not in allowed:
            raise ValueError(unknown(noun, word, sorted(allowed)))


def known_text(report: Report) -> str:
    """A known-failures file that excuses what fails in a report, and as little else as it can."""
    rules: dict[str, str] = {}
    for finding in report.findings:
        if finding.severity != "internal" and (
            finding.severity == "known" or report.run.is_failed_by(finding.severity)
        ):
            conditions = _conditions_text(finding)
            reason = finding.reason or f"{one_line(finding.summary, 100)} ({finding.id})"
            rules.setdefault(conditions, f"[[rule]]\nreason = {_string(reason)}\n{conditions}")
    head = f"# Known failures of {one_line(report.run.title)}.\nversion = {FORMAT_VERSION}\n"
    return "\n".join([head, *rules.values()])


def _conditions_text(finding: Finding) -> str:
    # With no cause on record, only the case's own features are known to fail.
    cause = finding.cause or {key: [value] for key, value in finding.features.items()}
    text = ""
    for key, values in {"op": [finding.op], "kind": [finding.kind], **cause}.items():
        words = ", ".join(map(_string, values))
        name = key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _string(key)
        text += f"{name} = {words if len(values) == 1 else f'[{words}]'}\n"
    return text


def _string(text: str) -> str:
    """A JSON string is a TOML string, but for the one control character that JSON lets pass."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
