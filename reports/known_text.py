"""The text of a known-failures file: its rules and records as TOML, and the blocks of an old one.

A file is edited a block at a time, so what is kept stays as its user wrote it, to the byte.
"""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from . import record
from .causes import expression, is_integer
from .known import MODE_SEPARATOR, Rule, Vocabulary, Worked

# With the comments right above it. A rule's own tables, such as [[rule.witness]], do not match.
_HEADER = re.compile(
    r"""^(?P<comments>(?:[ \t]*\#.*\n)*)[ \t]*
    (?:\[\[\s*["']?rule["']?\s*\]\] | \[\s*worked\s*\.\s*["']?(?P<op>\w+)["']?\s*\])""",
    re.MULTILINE | re.VERBOSE,
)
_LOOSE_COMMENTS = re.compile(r"\n[ \t]*\n((?:[ \t]*(?:#.*)?\n)*)\Z")
_CASES_COMMENT = "# How each planned case ended, packed. opconform known --update writes it."


@dataclass(frozen=True)
class Block:
    """A rule, or the record of one operator."""

    text: str
    op: str = ""  # of a record
    above: str = ""  # the comments that belong to it
    below: str = ""  # those after a blank line, which belong to no block


def split(text: str) -> tuple[str, list[Block]]:
    """What stands before a valid file's first block, and the blocks."""
    text = text.rstrip() + "\n"
    headers: list[re.Match[str]] = []
    for header in _HEADER.finditer(text):
        if _is_toml(text[headers[-1].start() if headers else 0 : header.start()]):
            headers.append(header)  # and else it lies inside a string of several lines
    blocks = []
    for header, following in pairwise([*headers, None]):
        assert header
        body = text[header.end("comments") : following.start() if following else None]
        loose = _LOOSE_COMMENTS.search(body)
        body, below = (body[: loose.start()], loose[1]) if loose else (body, "")
        blocks.append(Block(body.rstrip(), header["op"] or "", header["comments"], below.strip()))
    return text[: headers[0].start() if headers else None].rstrip(), blocks


def joined(head: str, blocks: Sequence[Block]) -> str:
    parts = [part for block in blocks for part in (block.above + block.text, block.below)]
    return "\n\n".join(filter(None, [head, *parts])) + "\n"


def rule_text(rule: Rule, vocabulary: Vocabulary) -> str:
    first, *others = ({n: _spelt(n, c[n], vocabulary) for n in _ordered(c)} for c in rule.causes)
    lines = ["[[rule]]", *_pairs({"id": rule.id, "reason": rule.reason, **first})]
    if rule.holds:
        lines += _pairs({"holds": rule.holds})
    if others:
        shared = [(name, first[name]) for name in ("op", "kind")]
        regions = ({n: v for n, v in each.items() if (n, v) not in shared} for each in others)
        lines += ["also = [", *(f"    {_value(each)}," for each in regions), "]"]
    for witness in rule.witness:
        fields = witness.model_dump(exclude_defaults=True)
        tables = {
            n: fields.pop(n) for n in ("inputs", "constants") if isinstance(fields.get(n), dict)
        }
        lists = {name: fields.pop(name) for name in ("nodes", "feeds") if name in fields}
        lines += ["[[rule.witness]]", *_pairs(fields)]
        for name, items in lists.items():
            lines += [f"{name} = [", *(f"    {_value(each)}," for each in items), "]"]
        for name, table in tables.items():
            lines += _pairs(table, f"{name}.")
    return "\n".join(lines)


def worked_text(op: str, worked: Worked) -> str:
    lines = [f"[worked.{op}]", *_pairs(worked.model_dump(exclude={"computed", "cases"}))]
    modes: dict[tuple[str, ...], list[str]] = {}
    for mode in sorted(worked.computed):
        modes.setdefault(tuple(worked.computed[mode]), []).append(mode)
    for dtypes, names in modes.items():
        key = f"computed.{_key(MODE_SEPARATOR.join(names))}" if any(names) else "computed"
        lines.append(f"{key} = {_value(dtypes)}")
    return "\n".join([*lines, _CASES_COMMENT, *_pairs({"cases": record.packed(worked.cases)})])


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _ordered(cause: Mapping[str, object]) -> list[str]:
    """What it is, where it lies, and how it shows."""
    places = {"op": -2, "kind": -1, "effect": 1, "message": 1}
    return sorted(cause, key=lambda name: (places.get(name, 0), name))


def _spelt(name: str, words: Sequence[str], vocabulary: Vocabulary) -> object:
    """A condition's words as people write them: in order, and numbers and flags without quotes."""
    order = list(vocabulary.get(name) or ())
    values: Sequence[object]
    if all(is_integer(word) and str(int(word)) == word for word in words):
        values = sorted(map(int, words))
    elif expression(name) or set(order) == {"yes", "no"}:
        values = sorted(word == "yes" for word in words)
    else:
        values = [word for word in order if word in words] + sorted(set(words) - set(order))
    return values[0] if len(values) == 1 else values


def _pairs(table: Mapping[str, object], prefix: str = "") -> Iterator[str]:
    return (f"{prefix}{_key(key)} = {_value(value)}" for key, value in table.items())


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(_pairs(value)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    # TOML spells the rest as JSON does, but that it escapes DEL too.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
