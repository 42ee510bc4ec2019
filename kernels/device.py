"""A wgpu device, with what the kernels on it share."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import wgpu

from .adapters import find_adapter, max_invocations, request_device
from .batch import Batch
from .checks import Flags
from .device_queue import DeviceQueue
from .dtypes import DTYPES, name_of
from .errors import UnsupportedCall
from .forks import claim_webgpu
from .pipelines import Pipelines
from .storage import JUNK, largest_buffer
from .tensor import Tensor
from .tensor_type import TensorType
from .wgpu_internals import wait_until_idle


class Device:
    """Runs programs on a wgpu device, in the order of their calls.

    With `scrub`, outputs and intermediates start as junk. Without it a reused buffer may still
    hold the right answer from an earlier call, which would hide an element left unwritten.
    An output that comes back as an array is also checked for a write just past its end.

    Without `threaded`, work runs on the caller's thread, which is a little quicker. Only one thread
    may then use the device, and none after an interrupt.
    """

    def __init__(
        self, device: wgpu.GPUDevice, *, scrub: bool = False, threaded: bool = True
    ) -> None:
        claim_webgpu()
        self.wgpu = device
        self.features = frozenset(device.features)
        self.software = device.adapter.info["adapter_type"] == "CPU"
        limits = device.limits
        limit = min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"])
        self.max_bytes = largest_buffer(limit)
        self.scrub = scrub
        self.pipelines = Pipelines(device)
        self.queue = DeviceQueue(device, self.max_bytes, software=self.software, threaded=threaded)
        self.name = self.queue.name
        self.flags = Flags(self.queue)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a device cannot be copied or pickled; share it, or open another")

    @classmethod
    def open(
        cls,
        adapter: str | None = None,
        features: Iterable[str] | None = None,
        *,
        scrub: bool = False,
        threaded: bool = True,
    ) -> "Device":
        """Open the best adapter with `adapter` in its name; `features=()` switches all off."""
        return cls(request_device(find_adapter(adapter), features), scrub=scrub, threaded=threaded)

    @property
    def facts(self) -> dict[str, Any]:
        """What expressions see as `device`."""
        backend = self.wgpu.adapter.info["backend_type"]
        invocations = self.wgpu.limits["max-compute-invocations-per-workgroup"]
        return {
            "features": self.features,
            "software": self.software,
            "maxBytes": self.max_bytes,
            # Elsewhere the shaders guard their arithmetic, at some cost in speed.
            "keepsNonFinite": backend == "Vulkan" and not self.software,
            "maxInvocations": max_invocations(invocations, on_metal=backend == "Metal"),
        }

    def upload(self, array: np.ndarray) -> Tensor:
        """Copy an array to the device."""
        array = np.asarray(array)
        kind = TensorType(array.shape, name_of(array.dtype))
        if kind.dtype not in DTYPES:
            raise UnsupportedCall(f"the array is {kind.dtype}; tensors are {', '.join(DTYPES)}")
        kind.require_fit("the array", self.max_bytes)

        def send(batch: Batch) -> Tensor:
            tensor = Tensor(self.queue, kind)
            batch.upload(array, kind, tensor.allocate(kind.nbytes))
            batch.submit()
            return tensor

        return self.queue.run_batch(send)

    def wait(self) -> None:
        """Submit the calls that are queued, and return once the device has finished them."""

        def finish(batch: Batch) -> None:
            batch.submit()
            wait_until_idle(self.wgpu)

        self.queue.run_batch(finish)

    def fill_with_junk(self, buffer: wgpu.GPUBuffer) -> None:
        junk, encoder = self._junk, self.queue.commands.encoder
        for start in range(0, buffer.size, junk.size):
            size = min(junk.size, buffer.size - start)
            encoder.copy_buffer_to_buffer(junk, 0, buffer, start, size)

    @cached_property
    def _junk(self) -> wgpu.GPUBuffer:
        junk = JUNK * (4 << 20)
        return self.wgpu.create_buffer_with_data(data=junk, usage=wgpu.BufferUsage.COPY_SRC)
