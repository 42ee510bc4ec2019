"""From `--executor SPEC` and its options to an `Executor`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import EntryPoint, distributions
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Union

from ..reference.spelling import unknown
from .adapters import (
    BackendExecutor,
    FunctionExecutor,
    FunctionOptimiser,
    RuntimeExecutor,
    RuntimeOptimiser,
)
from .command import start_program
from .optimisers import Optimiser
from .protocol import Description, Executor
from .replies import ExecutorResponder, OptimiserResponder, Responder, summarize
from .standalone import AdapterFile, runtime_source

ENTRY_POINT_GROUP = "opconform.executors"
Adapted = Union[Executor, FunctionOptimiser, RuntimeOptimiser]


class StartError(ValueError):
    """An executor could not start. The message gives the cause."""


class BuiltIn(NamedTuple):
    target: str
    # What pip installs for it. The extra of opconform has the executor's name.
    packages: str = ""


BUILT_IN = {
    "wgpu": BuiltIn("wgpu:WgpuExecutor"),
    "webgpu-browser": BuiltIn("webgpu_browser:BrowserExecutor"),
    "reference": BuiltIn("reference:ReferenceExecutor"),
    "onnxruntime": BuiltIn("runtimes.onnxruntime:OnnxRuntime", "onnxruntime"),
    "onnxruntime-webgpu": BuiltIn(
        "runtimes.onnxruntime:OnnxRuntimeWebGpu", "onnxruntime onnxruntime-ep-webgpu"
    ),
    "openvino": BuiltIn("runtimes.openvino:OpenVino", "openvino"),
    "tract": BuiltIn("runtimes.tract:Tract", "tract"),
    "opencv": BuiltIn("runtimes.opencv:OpenCv", "opencv-python-headless"),
    "tvm": BuiltIn("runtimes.tvm:Tvm", "apache-tvm"),
    "tfjs-webgl": BuiltIn("runtimes.tfjs:TensorFlowJs", "websockets"),
    "onnxruntime-web": BuiltIn("runtimes.onnxruntime_web:OnnxRuntimeWeb", "websockets"),
    "onnxscript": BuiltIn("runtimes.onnxscript:OnnxScript", "onnxscript"),
    "onnxslim": BuiltIn("runtimes.onnxslim:OnnxSlim", "onnxslim onnxruntime"),
    "onnxoptimizer": BuiltIn("runtimes.onnxoptimizer:OnnxOptimizer", "onnxoptimizer"),
}


def executor_names() -> list[str]:
    """Name the built-in executors, then the installed plug-ins."""
    return [*BUILT_IN, *sorted(_plug_ins().keys() - BUILT_IN.keys())]


def start(spec: str, options: Mapping[str, str], *, again: bool = False) -> Responder:
    """Start an executor in this process, or a program as its child.

    `again` is for a restart, which need not work out what bug reports say of the executor.
    """
    if spec.startswith("cmd:"):
        with _starting(spec):
            return start_program(spec.removeprefix("cmd:"), options)
    executor, description = load_executor(spec, options, again=again)
    if isinstance(executor, Executor):
        return ExecutorResponder(executor, description)
    return OptimiserResponder(executor.optimise, description)


def load_executor(
    spec: str, options: Mapping[str, str], *, again: bool = False
) -> tuple[Adapted, Description]:
    with _starting(spec):
        target = _find(spec)
        executor = _adapt(spec, target, options)
        description = executor.describe()
        if description.rewrites and isinstance(executor, Executor):
            raise StartError("an Executor gives outputs; wrap an optimiser in Optimiser(function)")
        if not description.name or type(executor).describe is Executor.describe:
            description = replace(description, name=Path(spec).name)
        if not again:
            description = _for_bug_reports(description, spec, target, executor, options)
    return executor, description


def _for_bug_reports(
    description: Description, spec: str, target: Any, executor: Adapted, options: Mapping[str, str]
) -> Description:
    """Add the versions and the standalone source that the executor does not give itself."""
    where, _, name = spec.rpartition(":")
    is_file = where.endswith(".py")
    defined = target.function if isinstance(executor, FunctionOptimiser) else target
    module = sys.modules[_module_name(Path(where))] if is_file else inspect.getmodule(defined)
    path = Path(getattr(module, "__file__", None) or "")
    if path.suffix != ".py":
        return description
    file, standalone = AdapterFile(path), description.standalone
    if isinstance(executor, (RuntimeExecutor, RuntimeOptimiser)):
        standalone = runtime_source(target, options)
    elif is_file and not standalone:
        standalone = file.standalone(name, executor, options)
    versions = {**file.versions(), **description.versions}
    return replace(description, standalone=standalone, versions=versions)


def _adapt(spec: str, target: Any, options: Mapping[str, str]) -> Adapted:
    if spec in BUILT_IN and BUILT_IN[spec].packages:
        adapter = RuntimeOptimiser if hasattr(target, "optimise") else RuntimeExecutor
        return adapter(spec, _call(target, options))
    if isinstance(target, Optimiser):
        _check_function(target.function, target.passes, options, "model")
        return FunctionOptimiser(target, options)
    if isinstance(target, type) and issubclass(target, Executor):
        return _call(target, options)
    if isinstance(target, Executor):
        return _call(lambda: target, options)
    if hasattr(target, "prepare"):
        return BackendExecutor(target, **options)
    if callable(target) and not isinstance(target, type):
        _check_function(target, getattr(target, "passes", ()), options, "model", "feeds")
        return FunctionExecutor(target, options)
    raise StartError(
        "it is not an ONNX backend, a function (model, feeds), an Executor or an Optimiser"
    )


def _find(spec: str) -> Any:
    if spec in BUILT_IN:
        spec = f"{__package__}.{BUILT_IN[spec].target}"
    elif ":" not in spec:
        plug_ins = _plug_ins()
        if spec in plug_ins:
            return plug_ins[spec].load()
        if spec.endswith(".py"):
            raise StartError(f"say what to run in the file, as in {spec}:run")
        forms = ["package.module:name", "file.py:name", "cmd:PROGRAM ARGS"]
        raise StartError(unknown("executor", spec, [*executor_names(), *forms]))
    where, _, name = spec.rpartition(":")
    module = _import_file(Path(where)) if where.endswith(".py") else _import_module(where)
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        if hasattr(module, "__path__") and importlib.util.find_spec(f"{where}.{name}"):
            return importlib.import_module(f"{where}.{name}")
        public = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise StartError(unknown("name", name, public)) from None


def _import_module(name: str) -> ModuleType:
    # Last, so that a folder named like an installed package does not hide it.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


def _module_name(path: Path) -> str:
    return f"opconform_executor_{path.stem}"


def _import_file(path: Path) -> ModuleType:
    name, path = _module_name(path), path.expanduser().resolve()
    spec = importlib.util.spec_from_file_location(name, path)
    if not (path.is_file() and spec and spec.loader):
        raise StartError(f"there is no file {path}")
    if str(path.parent) not in sys.path:  # for the modules beside it
        sys.path.append(str(path.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _call(factory: Callable[..., Any], options: Mapping[str, str], *args: Any) -> Any:
    _check_arguments(factory, options, *args)
    return factory(*args, **options)


def _check_function(
    function: Callable[..., Any], passes: Sequence[str], options: Mapping[str, str], *args: str
) -> None:
    _check_arguments(function, options, *args)
    if passes:
        try:
            _check_arguments(function, {**options, "without": ""}, *args)
        except StartError:
            raise StartError("it names passes, so it must take the keyword `without`") from None


def _check_arguments(target: Callable[..., Any], options: Mapping[str, str], *args: Any) -> None:
    try:
        signature = inspect.signature(target)
    except ValueError:  # a function in an extension module may have none
        return
    parameters = list(signature.parameters.values())
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
        known = [parameter.name for parameter in parameters[len(args) :]]
        for key in options:
            if key not in known:
                raise StartError(unknown("option", key, known))
    try:
        signature.bind(*args, **options)
    except TypeError as error:
        given = ", ".join([*args, *(f"{key}=…" for key in options)])
        raise StartError(f"it cannot be called with ({given}): {error}") from None


def _plug_ins() -> dict[str, EntryPoint]:
    points = (point for package in distributions() for point in package.entry_points)
    return {point.name: point for point in points if point.group == ENTRY_POINT_GROUP}


@contextlib.contextmanager
def _starting(spec: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise StartError(f"executor {spec!r} cannot start: {_cause(spec, error)}") from error


def _cause(spec: str, error: BaseException) -> str:
    if isinstance(error, StartError):
        return str(error)
    if spec in BUILT_IN or spec.startswith("cmd:"):
        if isinstance(error, ModuleNotFoundError) and spec in BUILT_IN and BUILT_IN[spec].packages:
            return (
                f"{error.name} is not installed. Run `pip install {BUILT_IN[spec].packages}`, "
                f'or `pip install ".[{spec}]"` in a clone of opconform.'
            )
        return str(error) or summarize(error)
    ours = ("<frozen", str(Path(__file__).parent), str(Path(importlib.__file__).parent))
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return summarize(error) + place
