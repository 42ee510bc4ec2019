"""What a bug report needs of an adapter: source that runs without opconform, and versions."""

from __future__ import annotations

import ast
import contextlib
import importlib.metadata
import importlib.util
import inspect
import platform
import re
import sys
import sysconfig
from collections.abc import Mapping
from importlib.machinery import PathFinder
from pathlib import Path

from . import optimisers, protocol
from .adapters import BackendExecutor, FunctionExecutor, FunctionOptimiser

# Our modules that import no others of ours, and so can be copied.
_COPIED = (protocol, optimisers)
_RUN_OPTIMISED = Path(__file__).with_name("runtimes") / "optimised.py"
_LOAD = """\
import sys
import types

def from_lines(name, *lines):
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile("\\n".join(lines), name, "exec"), vars(module))
    return module

def call(function, *args, **options):
    try:
        return function(*args, **options)
    except Exception as error:
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if kinds & set(declines):
            raise NotImplementedError(error) from error
        if "Broken" in kinds:
            raise ConnectionError(error) from error
        raise RuntimeError(f"{type(error).__name__}: {error}") from error
"""
_FUNCTION = """\
declines = ["Unsupported"]

def run(model, feeds):
    return call(target, model, feeds, **options)
"""
_EXECUTOR = """\
declines = ["Unsupported"]
executor = target(**options) if isinstance(target, type) else target

def prepare(model):
    session = call(executor.prepare, model)
    return lambda feeds: call(session.run, feeds)

def run(model, feeds):
    return prepare(model)(feeds)

def run_variant(model, feeds, variant):
    if variant not in call(executor.variants, model, feeds):
        raise NotImplementedError(f"variant {variant!r} does not take this case")
    return call(executor.run_variant, model, feeds, variant)
"""
_BACKEND = """\
declines = ["Unsupported", "SkipTest", "NotImplementedError"]
device = options.pop("device", "CPU")

def prepare(model):
    prepared = call(target.prepare, model, device, **options)
    names = [value.name for value in model.graph.input]
    return lambda feeds: call(prepared.run, [feeds[name] for name in names if name in feeds])

def run(model, feeds):
    return prepare(model)(feeds)
"""
_OPTIMISER = """\
declines = ["Unsupported"]

def optimise(model):
    return call(target.function, model, **options)
"""
_OPTIMISED = """\
def prepare(model):
    return prepare_optimised(optimise, model)

def run(model, feeds):
    return prepare(model)(feeds)
"""


class AdapterFile:
    """The Python file that an executor was named in."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._source = importlib.util.decode_source(path.read_bytes())
        self._imports: set[str] = set()  # the relative ones start with a dot
        for node in ast.walk(ast.parse(self._source)):
            if isinstance(node, ast.Import):
                self._imports.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                self._imports.add("." * node.level + (node.module or ""))
        self._packages = {name.partition(".")[0] for name in self._imports} - {"", "opconform"}

    def versions(self) -> dict[str, str]:
        """Those of Python, numpy, onnx and each other library that the file imports."""
        found = {name: _version(name) for name in sorted({"numpy", "onnx", *self._packages})}
        known = {name: version for name, version in found.items() if version}
        return {"python": platform.python_version(), **known}

    def standalone(self, name: str, executor: object, options: Mapping[str, str]) -> str:
        """Source that defines `run` from the file's `name`, or "" if it needs other files."""
        ours = {each for each in self._imports if each.partition(".")[0] in ("", "opconform")}
        needs_files = "__file__" in self._source or any(map(self._is_beside, self._packages))
        copied = [module for module in _COPIED if module.__name__ in ours]
        if needs_files or len(copied) < len(ours) or "import opconform" in self._source:
            return ""
        glue = {
            FunctionExecutor: _FUNCTION,
            BackendExecutor: _BACKEND,
            FunctionOptimiser: f"{_OPTIMISER}\n{_running_optimised()}",
        }
        parts = [_LOAD]
        parts += [f"{_quoted(each.__name__, inspect.getsource(each))}\n" for each in copied]
        parts.append(f"target = {_quoted('adapter', self._source)}.{name}\n")
        parts.append(f"options = {dict(options)!r}\n{glue.get(type(executor), _EXECUTOR)}")
        return "\n".join(parts)

    def _is_beside(self, package: str) -> bool:
        """Whether it is found only because it lies by the file, or in the current folder."""
        near = PathFinder.find_spec(package, [str(self._path.parent), str(Path.cwd())])
        return near is not None and near.origin == _origin(package)


def runtime_source(cls: type, options: Mapping[str, str]) -> str:
    """Source that defines `run`, and `prepare` if it can, from a class of `runtimes`."""
    arguments = ", ".join(f"{key}={value!r}" for key, value in options.items())
    source = _with_siblings(Path(inspect.getfile(cls)))
    source += f"\n\nruntime = {cls.__name__}({arguments})\n"
    if hasattr(cls, "optimise"):
        return f"{source}optimise = runtime.optimise\n\n{_running_optimised()}"
    source += "run = runtime.run\n"
    return f"{source}prepare = runtime.prepare\n" if hasattr(cls, "prepare") else source


def _running_optimised() -> str:
    """Source that defines `prepare` and `run` from `optimise`."""
    return f"{_with_siblings(_RUN_OPTIMISED)}\n\n{_OPTIMISED}"


def _with_siblings(file: Path) -> str:
    """A module's source, with each import of a module beside it replaced by that one's source."""
    return re.sub(
        r"(?m)^from \.(\w+) import .*$",
        lambda line: _with_siblings(file.with_stem(line[1])),
        file.read_text(encoding="utf-8"),
    )


def _quoted(name: str, source: str) -> str:
    """A call that rebuilds a module. Each line is a literal, so that indenting changes none."""
    lines = "".join(f"    {line!r},\n" for line in source.rstrip("\n").split("\n"))
    return f"from_lines(\n    {name!r},\n{lines})"


def _origin(package: str) -> str | None:
    if package in sys.modules:
        return getattr(sys.modules[package], "__file__", None)
    spec = importlib.util.find_spec(package)
    return spec.origin if spec else None


def _version(package: str) -> str:
    origin = Path(_origin(package) or "")
    is_installed = bool({"site-packages", "dist-packages"} & set(origin.parts))
    is_pythons = origin.is_relative_to(sysconfig.get_path("stdlib")) and not is_installed
    if is_pythons or not origin.is_absolute():
        return ""
    if version := getattr(sys.modules.get(package), "__version__", None):
        return str(version)
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    return ""
