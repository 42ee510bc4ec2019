"""The other shapes that a runtime comes in, each wrapped as an `Executor`."""

from __future__ import annotations

import inspect
import re
import sys
import unittest
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import ModelProto

from .optimisers import Optimiser
from .protocol import (
    Broken,
    Description,
    Executor,
    Feeds,
    FunctionSession,
    Limits,
    Session,
    Unsupported,
)

# A backend has no agreed way to say what it lacks. "Not implemented" is plain. "Unsupported" is
# also said of a value that it should have taken, so it counts only beside a type or an operator.
_LACKS = r"(unsupported(?! operand)|not (\w+ ){0,3}supported|(not|n't) support\b)"
_PART = r"(\bd?types?|datatypes?|operators?|\bops?|opsets?|IR version|reductions?)\b"
_NOT_IMPLEMENTED = re.compile(
    r"\b(not[ _](yet )?|un)implemented\b|\bno implementation\b"
    rf"|{_LACKS}\W+(\S+ ){{0,3}}{_PART}|{_PART}\W+(\S+ ){{0,4}}{_LACKS}"
    # onnxruntime, of an opset and of bfloat16:
    r"|official support for domain \S+ is till opset|can't be converted to MLDataType",
    re.IGNORECASE,
)


def _describe(target: Any, device: str = "", *, graphs: bool) -> Description:
    """Take the version from the target's top-level package. The loader fills in the name."""
    module = inspect.getmodule(target)
    package = sys.modules.get(module.__name__.partition(".")[0]) if module else None
    version = str(getattr(package, "__version__", ""))
    return Description(
        "", version, device, limits=_limits(target), graphs=getattr(target, "graphs", graphs)
    )


def _limits(target: Any) -> Limits:
    """Read the attribute `limits`: a `Limits`, or a dict of its fields."""
    limits = getattr(target, "limits", None) or {}
    return limits if isinstance(limits, Limits) else Limits(**limits)


class FunctionExecutor(Executor):
    """A function `(model, feeds, **options)`."""

    def __init__(self, function: Callable[..., Any], options: Mapping[str, str]) -> None:
        self._function = function
        self._options = options

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        return self._function(model, feeds, **self._options)

    def prepare_without(self, model: ModelProto, passes: Sequence[str]) -> Session:
        options = {**self._options, "without": passes}
        return FunctionSession(lambda feeds: self._function(model, feeds, **options))

    def describe(self) -> Description:
        passes = getattr(self._function, "passes", ())
        return replace(_describe(self._function, graphs=False), passes=passes)


class FunctionOptimiser:
    """A user's `Optimiser`, with its options."""

    def __init__(self, optimiser: Optimiser, options: Mapping[str, str]) -> None:
        self._optimiser = optimiser
        self._options = options

    def optimise(self, model: ModelProto, without: Sequence[str]) -> Any:
        options = {**self._options, "without": without} if without else self._options
        return self._optimiser.function(model, **options)

    def describe(self) -> Description:
        optimiser = self._optimiser
        about = _describe(optimiser.function, graphs=True)
        return replace(about, limits=_limits(optimiser), passes=optimiser.passes, rewrites=True)


class BackendExecutor(Executor):
    """An `onnx.backend.base.Backend`, as a class or a module."""

    def __init__(self, backend: Any, device: str = "CPU", **options: str) -> None:
        if hasattr(backend, "supports_device") and not backend.supports_device(device):
            raise ValueError(f"the backend does not support device={device}")
        self._backend = backend
        self._device = device
        self._options = options

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        return self.prepare(model).run(feeds)

    def prepare(self, model: ModelProto) -> Session:
        is_compatible = getattr(self._backend, "is_compatible", None)
        if is_compatible and not is_compatible(model, self._device):
            raise Unsupported("the backend's is_compatible is false")
        with _backend_terms():
            prepared = self._backend.prepare(model, self._device, **self._options)
        names = [value.name for value in model.graph.input]

        def run(feeds: Feeds) -> Sequence[np.ndarray]:
            with _backend_terms():
                return prepared.run([feeds[name] for name in names if name in feeds])

        return FunctionSession(run)

    def describe(self) -> Description:
        return _describe(self._backend, self._device, graphs=True)


class RuntimeExecutor(Executor):
    """A class of `runtimes`, whose modules know nothing of opconform."""

    def __init__(self, name: str, runtime: Any) -> None:
        self._name = name
        self._runtime = runtime

    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        with _runtime_terms():
            return self._runtime.run(model, feeds)

    def prepare(self, model: ModelProto) -> Session:
        if not hasattr(self._runtime, "prepare"):
            return super().prepare(model)
        with _runtime_terms():
            return _runtime_session(self._runtime.prepare(model))

    def prepare_without(self, model: ModelProto, passes: Sequence[str]) -> Session:
        with _runtime_terms():
            return _runtime_session(self._runtime.prepare(model, passes))

    def describe(self) -> Description:
        return _describe_runtime(self._name, self._runtime)

    def close(self) -> None:
        if hasattr(self._runtime, "close"):
            self._runtime.close()


class RuntimeOptimiser:
    """A class of `runtimes` that has `optimise`."""

    def __init__(self, name: str, runtime: Any) -> None:
        self._name = name
        self._runtime = runtime

    def optimise(self, model: ModelProto, without: Sequence[str]) -> Any:
        with _runtime_terms():
            return self._runtime.optimise(model, without)

    def describe(self) -> Description:
        return replace(_describe_runtime(self._name, self._runtime), rewrites=True)


def _describe_runtime(name: str, runtime: Any) -> Description:
    return Description(
        name,
        runtime.version,
        runtime.device,
        limits=_limits(runtime),
        graphs=getattr(runtime, "graphs", True),
        passes=getattr(runtime, "passes", ()),
    )


def _runtime_session(prepared: Callable[[Feeds], Sequence[np.ndarray]]) -> Session:
    def run(feeds: Feeds) -> Sequence[np.ndarray]:
        with _runtime_terms():
            return prepared(feeds)

    return FunctionSession(run)


@contextmanager
def _backend_terms() -> Iterator[None]:
    try:
        yield
    except unittest.SkipTest as skip:  # how a backend declines one of ONNX's own tests
        raise Unsupported(str(skip)) from skip
    except Exception as error:
        named = re.search("NotImplemented|Unimplemented", type(error).__name__)
        if isinstance(error, NotImplementedError) or named or _NOT_IMPLEMENTED.search(str(error)):
            raise Unsupported(str(error) or type(error).__name__) from error
        raise


@contextmanager
def _runtime_terms() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise Unsupported(str(error)) from error
    except ConnectionError as error:
        raise Broken(str(error)) from error
