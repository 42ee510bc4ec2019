"""Run a single node as a program does that keeps its tensors on the device."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..kernels import Kernel, Tensor
from ..kernels.schedule import NodeFacts
from ..kernels.variadic import flattened


class QueuedKernel:
    """With `in_place`, it overwrites its input if it can."""

    def __init__(self, kernel: Kernel, *, in_place: bool) -> None:
        self.manifest = kernel.manifest
        self._kernel = kernel
        self._in_place = in_place and bool(kernel.manifest.in_place_outputs)

    @property
    def variants(self) -> list[str]:
        return self._kernel.variants

    def bind(self, node: NodeFacts | None = None, /, **arguments: Any) -> "QueuedCall":
        return QueuedCall(self._kernel, node, arguments, in_place=self._in_place)


class QueuedCall:
    def __init__(
        self,
        kernel: Kernel,
        node: NodeFacts | None,
        arguments: Mapping[str, Any],
        *,
        in_place: bool,
    ) -> None:
        self._device = kernel.device
        on_host = kernel.manifest.host_inputs
        self._arrays = {
            name: value
            for name, value in arguments.items()
            if isinstance(value, np.ndarray) and name not in on_host
        }
        self._call = kernel.bind(node, in_place=in_place, **{**arguments, **self._uploaded()})

    @property
    def variants(self) -> list[str]:
        return self._call.variants

    def shaders(self, variant: str | None = None) -> list[str]:
        return self._call.shaders(variant)

    def run(self, variant: str | None = None) -> dict[str, Any]:
        """The first run is never queued, so the answer is that of a second, on other tensors."""
        self._call.run(variant)
        outputs = self._call.proven[variant].queue(self._uploaded())
        return {name: tensor.numpy() for name, tensor in flattened(outputs).items()}

    def _uploaded(self) -> dict[str, Tensor]:
        return {name: self._device.upload(array) for name, array in self._arrays.items()}
