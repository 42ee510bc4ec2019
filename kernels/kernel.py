"""A package on a device, as a function."""

import threading
from collections.abc import Hashable, Mapping
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import wgpu

from .call import Call
from .device import Device
from .documents import read_document
from .errors import InvalidCall, PackageError
from .forks import claim_webgpu
from .launch import Launch
from .likeness import likeness
from .manifest import Metadata
from .package import Package, package_folders
from .schedule import Attributes, Mode, NodeFacts
from .scheduler import MAX_SCHEDULES, Scheduler
from .tensor import Tensor


class Kernel:
    """Takes inputs and attributes under ONNX's names, and returns the outputs by name."""

    def __init__(
        self, package: Package, device: Device, tunables: Mapping[str, int] | None = None
    ) -> None:
        self.package, self.manifest, self.device = package, package.manifest, device
        self._scheduler = Scheduler(package, device.facts, tunables)
        self._integer_lists = {spec.name for spec in self.manifest.inputs if spec.integers}
        self._proven: dict[Hashable, Launch] = {}  # by the likeness of the call, the oldest first

    @property
    def variants(self) -> list[str]:
        """Every variant that this device has the features for."""
        return list(self._scheduler.variants)

    def __call__(
        self, *, in_place: bool = False, deterministic: bool = False, **arguments: Any
    ) -> dict[str, Any]:
        traits, tensors = likeness(arguments, self._integer_lists)
        if in_place and len(set(tensors.values())) < len(tensors):
            traits = None  # whether it is allowed depends on which tensor is passed twice
        key = traits and (traits, bool(in_place), bool(deterministic))
        if launch := self._proven.get(key):
            return launch.queue(tensors)
        inputs, attributes = self._sort_arguments(arguments)

        def run_and_remember() -> dict[str, Any]:
            call = self._bind(inputs, attributes, Mode(bool(in_place), bool(deterministic)))
            outputs = call.run()
            if key and call.is_repeatable(tensors):
                self._proven[key] = call.proven[None]
                if len(self._proven) > MAX_SCHEDULES:
                    del self._proven[next(iter(self._proven))]
            return outputs

        return self.device.queue.run(run_and_remember)

    def bind(
        self,
        node: NodeFacts | None = None,
        /,
        *,
        in_place: bool = False,
        deterministic: bool = False,
        **arguments: Any,
    ) -> Call:
        """Check a call without running it. `node` is for one that stands for an ONNX node."""
        inputs, attributes = self._sort_arguments(arguments)
        mode = Mode(bool(in_place), bool(deterministic))
        return self.device.queue.run(lambda: self._bind(inputs, attributes, mode, node))

    def _bind(
        self,
        inputs: dict[str, Any],
        attributes: Attributes,
        mode: Mode,
        node: NodeFacts | None = None,
    ) -> Call:
        if mode.in_place:
            self._check_in_place(inputs)
        schedule, inputs = self._scheduler.schedule(inputs, attributes, mode, node)
        return Call(self.device, schedule, inputs)

    def _sort_arguments(self, arguments: Mapping[str, Any]) -> tuple[dict[str, Any], Attributes]:
        inputs, attributes = self._scheduler.sort_arguments(arguments)
        for name, value in inputs.items():
            if isinstance(value, Tensor) and value.queue is not self.device.queue:
                cause = f"{name} is on another device than the kernel"
                raise InvalidCall(f"{self.manifest.name}: {cause}")
        return inputs, attributes

    def _check_in_place(self, inputs: Mapping[str, Any]) -> None:
        op, names = self.manifest.name, self.manifest.in_place_outputs
        if not names:
            raise InvalidCall(f"{op} cannot work in place")
        for name in names.values():
            target = inputs.get(name)
            if not isinstance(target, Tensor):
                raise InvalidCall(f"{op}: in_place needs {name} on the device; use device.upload")
            if sum(value is target for value in inputs.values()) > 1:
                raise InvalidCall(f"{op}: in_place overwrites {name}, which is passed twice")


_OPENING = threading.Lock()
_default_device = cache(Device.open)
_wrappers: WeakValueDictionary[wgpu.GPUDevice, Device] = WeakValueDictionary()


def _shared_device(device: wgpu.GPUDevice | None) -> Device:
    """The same wrapper for all kernels on a device, so that they can exchange tensors."""
    claim_webgpu()  # before the lock, which a fork may have caught held
    with _OPENING:
        if device is None:
            return _default_device()
        return _wrappers.get(device) or _wrappers.setdefault(device, Device(device))


def get_kernel(
    name: str,
    version: int = 1,
    *,
    device: Device | wgpu.GPUDevice | None = None,
    packages: Path | str | None = None,
    tunables: Mapping[str, int] | None = None,
) -> Kernel:
    """Load a package by id, such as "ai.onnx.ScatterND", and contract version.

    Kernels on the same `device` share tensors. The default is one device on the best adapter.
    """
    found = {}
    for folder in package_folders(packages):
        metadata = read_document(folder / "metadata.json", Metadata)
        found[metadata.id, metadata.version] = folder
    if (name, version) not in found:
        known = ", ".join(f"{name} (version {version})" for name, version in found)
        raise PackageError(f"no kernel package {name} at version {version}; there are: {known}")
    package = Package(found[name, version])
    if not isinstance(device, Device):
        device = _shared_device(device)
    return Kernel(package, device, tunables)
