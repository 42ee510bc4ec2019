"""Render a pass's template to WGSL, and declare its bindings and uniforms from the manifest."""

import re
import struct
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, TemplateSyntaxError

from .documents import read_text
from .errors import PackageError
from .expressions import Sandbox, Scope
from .functions import ceil_div
from .package import Package

MAX_RANK = 64  # NumPy's own limit, and so the length of a list uniform
UNIFORM_BYTES = 4096  # for each pass

_UNIFORM = re.compile(r"\bparams\.(\w+)")
_COMMENT = re.compile(r"//.*")


@dataclass(frozen=True, eq=False)
class Shader:
    file: str
    search_path: tuple[Path, ...]
    code: str
    writable: tuple[bool, ...]  # for each storage binding; the uniforms are bound after them
    scalars: tuple[str, ...]  # the expressions behind the uniforms
    lists: tuple[str, ...]

    def pack_uniforms(self, scope: Scope, turn: int) -> bytes:
        try:
            packed = _vectors([turn, *map(scope, self.scalars)])
            for source in self.lists:
                rows = (row if isinstance(row, list | tuple) else [row] for row in scope(source))
                packed += b"".join(map(_vectors, rows)).ljust(16 * MAX_RANK, b"\0")
        except TypeError:
            raise PackageError(f"{self.file}: a uniform is no integer or list of them") from None
        if len(packed) > UNIFORM_BYTES:
            raise PackageError(f"{self.file}: the uniforms take over {UNIFORM_BYTES} bytes")
        return packed

    def fault(self, message: str) -> PackageError:
        """Trace a compiler's message to the template line that reads as the one it points at."""
        if pointer := re.search(r"wgsl:(\d+):", message):
            culprit = self.code.splitlines()[int(pointer[1]) - 1].strip()
            others = (file for folder in self.search_path for file in folder.glob("*.jinja"))
            for file in (Path(self.file), *others):
                for number, line in enumerate(read_text(file).splitlines(), 1):
                    if line.strip() == culprit:
                        return PackageError(f"{file}:{number}: {message}")
        return PackageError(f"{self.file}, as rendered: {message}")


def _vectors(values: Sequence[int]) -> bytes:
    """Integers as two's complement words, padded to a whole number of vec4."""
    packed = struct.pack(f"{len(values)}I", *[value & 0xFFFFFFFF for value in values])
    return packed.ljust(16 * ceil_div(len(values), 4), b"\0")


class Shaders:
    """A package's templates. Each is rendered once for each set of constants."""

    def __init__(self, package: Package) -> None:
        self._manifest = package.manifest
        loader = FileSystemLoader(package.search_path, encoding="utf-8-sig")
        self._templates = Sandbox(loader=loader, trim_blocks=True, lstrip_blocks=True)
        self._templates.globals.update(package.manifest.functions)
        self._rendered: dict[tuple[str, str], Shader] = {}
        self._package = package

    def get(self, name: str, scope: Scope) -> Shader:
        step = self._manifest.passes[name]
        constants = {key: scope(source) for key, source in step.constants.items()}
        key = name, repr(constants)
        if key not in self._rendered:
            self._rendered[key] = self._build(name, constants, scope)
        return self._rendered[key]

    def _build(self, name: str, constants: Mapping[str, Any], scope: Scope) -> Shader:
        step = self._manifest.passes[name]
        bindings = [self._manifest.bindings[binding] for binding in step.bindings]
        try:
            template = self._templates.get_template(step.shader)
            body = template.render(constants)
            elements = [self._templates.from_string(b.element).render(constants) for b in bindings]
        except Exception as error:  # the package's code can raise anything
            place = _place_of(error) or self._package.folder / step.shader
            raise PackageError(f"{place}: {error}") from None

        used = sorted(set(_UNIFORM.findall(_COMMENT.sub("", body))) - {"turn"})
        for uniform in used:
            if uniform not in step.uniforms and uniform not in self._manifest.derive:
                cause = f"params.{uniform} is neither in `derive` nor among the pass's `uniforms`"
                raise PackageError(f"{template.filename}: {cause}")
        sources = {uniform: uniform for uniform in used} | step.uniforms
        lists = [uniform for uniform in used if isinstance(scope(sources[uniform]), list)]
        scalars = [uniform for uniform in used if uniform not in lists]

        # WGSL needs no declaration before use, so these follow the template and shift no line.
        lines = [body, ""]
        for number, (binding, element) in enumerate(zip(bindings, elements, strict=True)):
            variable = f"{binding.name or binding.tensor}: array<{element}>"
            lines += [f"@group(0) @binding({number}) var<storage, {binding.access}> {variable};"]
        fields = [f"{uniform}: u32" for uniform in ("turn", *scalars)]
        fields += [f"{uniform}: array<vec4<u32>, {MAX_RANK}>" for uniform in lists]
        lines += [f"@group(0) @binding({len(bindings)}) var<uniform> params: Params;"]
        lines += [f"struct Params {{ {', '.join(fields)} }}"]
        return Shader(
            file=str(template.filename),
            search_path=tuple(self._package.search_path),
            code="\n".join(lines) + "\n",
            writable=tuple(binding.access == "read_write" for binding in bindings),
            scalars=tuple(sources[uniform] for uniform in scalars),
            lists=tuple(sources[uniform] for uniform in lists),
        )


def _place_of(error: Exception) -> str | None:
    """The template and line at fault. Jinja puts its templates' lines into tracebacks."""
    if isinstance(error, TemplateSyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}"
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((f"{f.filename}:{f.lineno}" for f in frames if f.filename.endswith(".jinja")), None)
