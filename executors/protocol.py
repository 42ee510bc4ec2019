"""What the suite asks of a runtime."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from onnx import ModelProto

Feeds = dict[str, np.ndarray]


class Unsupported(Exception):
    """Raised by an executor to declare that it does not take a case. The message says why."""


class Broken(Exception):
    """Raised by an executor that cannot go on, as after a lost device.

    The case counts as a crash, and the next one gets a fresh executor.
    """


@dataclass(frozen=True)
class Limits:
    """What an executor takes, so that the suite sends it nothing else. None is no limit."""

    ops: Collection[str] | None = None
    # Named as `--dtype` names them.
    dtypes: Collection[str] | None = None
    max_opset: int | None = None

    def __post_init__(self) -> None:
        for name, names in (("ops", self.ops), ("dtypes", self.dtypes)):
            if isinstance(names, str):
                raise TypeError(f"{name} is a list of names, as in [{names!r}]")
            if names is not None:
                object.__setattr__(self, name, tuple(sorted(map(str, names))))
        if not isinstance(self.max_opset, (int, type(None))):
            raise TypeError(f"max_opset is a whole number, not {self.max_opset!r}")


@dataclass(frozen=True)
class Description:
    """Who answered, as reports show it."""

    name: str
    version: str = ""
    device: str = ""
    # For each operator, every kernel variant that can run on this device.
    variants: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Source that defines `run(model, feeds)` without opconform, for repro.py. Empty if none.
    standalone: str = ""
    limits: Limits = Limits()
    # The version of each library on the executor's side, by name.
    versions: Mapping[str, str] = field(default_factory=dict)
    # Whether it takes models of several nodes, open dimensions and several sets of feeds.
    graphs: bool = False
    # The names of the passes that it can switch off.
    passes: Sequence[str] = ()
    # Whether it is an optimiser, which answers with a model that opconform then runs.
    rewrites: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.passes, str) or not all(isinstance(each, str) for each in self.passes):
            raise TypeError(f"passes is a list of names, not {self.passes!r}")
        object.__setattr__(self, "passes", tuple(self.passes))


class Session(ABC):
    """A model that was prepared once, to run on one set of feeds after another."""

    @abstractmethod
    def run(self, feeds: Feeds) -> Sequence[np.ndarray]:
        """Return the model's outputs, which later runs must leave as they are."""

    def close(self) -> None:  # noqa: B027 - most sessions hold nothing
        """Release what the session holds."""


class FunctionSession(Session):
    """A session that is one function of the feeds."""

    def __init__(self, function: Callable[[Feeds], Sequence[np.ndarray]]) -> None:
        self._function = function

    def run(self, feeds: Feeds) -> Sequence[np.ndarray]:
        return self._function(feeds)


class Executor(ABC):
    """A runtime under test. `--executor-option K=V` pairs arrive as keyword arguments."""

    @abstractmethod
    def run(self, model: ModelProto, feeds: Feeds) -> Sequence[np.ndarray]:
        """Return the model's outputs; raise `Unsupported` to decline, anything else to refuse."""

    def prepare(self, model: ModelProto) -> Session:
        """Load a model once for several runs. By default each of them is a call of `run`."""
        return FunctionSession(lambda feeds: self.run(model, feeds))

    def prepare_without(self, model: ModelProto, passes: Sequence[str]) -> Session:
        """Like `prepare`, with some of the description's `passes` off and all else the same."""
        raise Unsupported("it names passes, but has no prepare_without")

    def describe(self) -> Description:
        return Description(type(self).__name__)

    def variants(self, model: ModelProto, feeds: Feeds) -> Sequence[str]:
        """Name the kernels that claim to be right for a case, with the one `run` picks first."""
        return ()

    def run_variant(self, model: ModelProto, feeds: Feeds, variant: str) -> Sequence[np.ndarray]:
        """Like `run`, on one of `variants`."""
        return self.run(model, feeds)

    def source(self, model: ModelProto, feeds: Feeds, variant: str) -> str:
        """Return the code that a variant runs for a case, to show beside its failure."""
        return ""

    def close(self) -> None:  # noqa: B027 - most executors hold nothing
        """Release what outlives a call, such as a child process."""
