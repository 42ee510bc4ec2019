"""A user's optimiser as an executor. It imports nothing of ours, so that repro.py can hold it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onnx import ModelProto


class Optimiser:
    """A function from a model to a model, whose result opconform checks and runs.

    The function may change the model that it is given. `--executor-option K=V` pairs arrive as
    keyword arguments. If it has `passes`, it also takes `without`: those to switch off.
    `limits` holds the fields of `Limits`.
    """

    def __init__(
        self,
        function: Callable[..., ModelProto],
        passes: Sequence[str] = (),
        limits: Mapping[str, Any] | None = None,
    ) -> None:
        self.function, self.passes, self.limits = function, passes, limits
