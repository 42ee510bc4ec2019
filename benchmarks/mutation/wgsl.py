"""Automatic mutations of the kernels' WGSL templates."""

import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from random import Random
from time import process_time
from typing import NamedTuple

import numpy as np
from onnx import ModelProto

from opconform.executors.protocol import Broken, Feeds, Unsupported
from opconform.executors.wgpu import WgpuExecutor
from opconform.kernels.package import Package

MARK = "/* mutant */"
_HANG_SECONDS = 20
_NOT_WGSL = re.compile(r"//[^\n]*|\{#.*?#\}|\{%.*?%\}|\{\{.*?\}\}", re.DOTALL)
_OPERATORS = {"+": "-", "-": "+", "*": "+", "/": "%", "%": "/", "&": "|", "|": "&", "^": "|"}
_OPERATORS |= {"&&": "||", "||": "&&", "<<": ">>", ">>": "<<", "==": "!=", "!=": "=="}
_BOUNDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_ARGUMENT = r"((?:[^(),\n]|\((?:[^()\n]|\([^()\n]*\))*\))+)"
# What each atomic stores, in terms of the `plain` value that it finds.
_STORED = {
    "Add": "plain + ({})",
    "And": "plain & ({})",
    "Or": "plain | ({})",
    "Xor": "plain ^ ({})",
    "Max": "max(plain, {})",
    "Exchange": "{}",
}
_ATOMIC = re.compile(
    rf"atomic({'|'.join(_STORED)}|CompareExchangeWeak)\({_ARGUMENT}, {_ARGUMENT}[,)]"
)


class Mutation(NamedTuple):
    file: str  # within the folder of packages
    start: int
    end: int
    replacement: str
    kind: str

    def apply(self, text: str) -> str:
        return f"{text[: self.start]}{self.replacement}{MARK}{text[self.end :]}"

    def describe(self, packages: Path) -> str:
        text = (packages / self.file).read_text(encoding="utf-8")
        line = text.count("\n", 0, self.start)
        was, now = text[self.start : self.end].strip(), self.apply(text).splitlines()[line].strip()
        return f"{self.file}:{line + 1}: {now} (was {was!r})"


def mutations(packages: Path) -> Iterator[Mutation]:
    for path in sorted(packages.glob("*/*.wgsl.jinja")):
        text = path.read_text(encoding="utf-8")
        for edit in sorted(_edits(text)):
            yield Mutation(path.relative_to(packages).as_posix(), *edit)


def sample(every: Sequence[Mutation], count: int, random: Random) -> list[Mutation]:
    """Draw from the kinds in turn, since a plain sample would hold almost no atomics."""
    kinds: dict[str, list[Mutation]] = {}
    for mutation in random.sample(every, len(every)):
        kinds.setdefault(mutation.kind, []).append(mutation)
    return list(filter(None, chain(*zip_longest(*kinds.values()))))[:count]


def _edits(text: str) -> Iterator[tuple[int, int, str, str]]:
    code = _NOT_WGSL.sub(lambda found: re.sub(".", "_", found[0]), text)
    for kind, swaps in (("operator", _OPERATORS), ("bound", _BOUNDS)):
        for found in re.finditer(r"(?<= )\S{1,2}(?= )", code):
            if found[0] in swaps:
                yield *found.span(), swaps[found[0]] + " ", kind
    for found in re.finditer(r"\b(min|max)(?=\()", code):
        yield *found.span(), "max" if found[0] == "min" else "min", "bound"
    for found in re.finditer(r"if [^{\n]+ \{ (return|continue); \}", code):
        yield *found.span(), "", "bound"
    for found in re.finditer(r"\b(\d+|0x[0-9a-f]+)u\b", code):
        value = int(found[1], 0)
        yield *found.span(), f"{value // 2 if 'x' in found[1] else value + 1}u", "constant"
    for found in re.finditer(r"workgroupBarrier\(\);", code):
        yield *found.span(), "", "atomic"
    for found in _ATOMIC.finditer(code):
        yield *_made_plain(text, code, found), "atomic"


def _made_plain(text: str, code: str, call: re.Match[str]) -> tuple[int, int, str]:
    """Split an atomic call into a load and a store, ahead of the statement that holds it."""
    cell, value = (text[slice(*call.span(group))] for group in (2, 3))
    start = max(code.rfind(opener, 0, call.start()) for opener in "{;\n") + 1
    if call[1] == "CompareExchangeWeak":  # storing what it expects makes it a plain store
        return start, start, f" atomicStore({cell}, {value}); "
    stored = _STORED[call[1]].format(value)
    head = text[start : call.start()]
    split = f" let plain = atomicLoad({cell}); atomicStore({cell}, {stored});"
    return start, call.end(), f"{split}{head if head.strip() else ' _ = '}plain"


def templates_of(folder: Path) -> set[Path]:
    """The templates that a package's passes name, and those that they include or import."""
    package, found = Package(folder), set()
    names = [step.shader for step in package.manifest.passes.values()]
    for name in names:
        path = next(place / name for place in package.search_path if (place / name).exists())
        if path not in found:
            found.add(path)
            names += re.findall(r'"(\w+\.wgsl\.jinja)"', path.read_text(encoding="utf-8"))
    return found


class Mutant(WgpuExecutor):
    """Runs only the variants whose WGSL holds the mutation, since the others are unchanged."""

    def __init__(self, packages: Path, mutation: Mutation, copy: Path) -> None:
        shutil.copytree(packages, copy)
        path = copy / mutation.file
        path.write_text(mutation.apply(path.read_text(encoding="utf-8")), encoding="utf-8")
        super().__init__(packages=str(copy))
        self.reached = False

    def run_variant(self, model: ModelProto, feeds: Feeds, variant: str) -> Sequence[np.ndarray]:
        started, self.reached = process_time(), True
        outputs = super().run_variant(model, feeds, variant)
        # Mesa's software drivers cut an endless loop short, so a hang shows as a very slow call.
        if process_time() - started > _HANG_SECONDS:
            raise Broken(f"no answer in {_HANG_SECONDS} s")
        return outputs

    def variants(self, model: ModelProto, feeds: Feeds) -> Sequence[str]:
        listed = super().variants(model, feeds)
        call = self._bind(model, feeds)
        if mutated := [name for name in listed if MARK in "".join(call.shaders(name))]:
            return mutated
        raise Unsupported("the case does not reach the mutation")
