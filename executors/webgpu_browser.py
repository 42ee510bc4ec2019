"""Kernel packages in Chromium's WebGPU, where they meet Tint and Dawn."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from ..kernels import DeviceError
from ..kernels.adapters import max_invocations, parse_features
from ..kernels.package import Package
from ..kernels.program import Program
from ..kernels.schedule import Mode, NodeFacts, Schedule
from ..kernels.scheduler import Scheduler
from ..kernels.shaders import UNIFORM_BYTES
from ..kernels.storage import (
    JUNK,
    buffer_size,
    from_storage,
    guarded_size,
    largest_buffer,
    to_storage,
)
from .kernel_packages import PackageExecutor, load_packages
from .protocol import Description
from .runtimes.chromium import Chromium

# The optional features that browsers have, as packages name them and as WebGPU does.
FEATURES = {"shader-f16": "shader-f16", "subgroup": "subgroups"}
LIMITS = ("adapter", "default")


class BrowserExecutor(PackageExecutor):
    """Runs each case in a browser, and never on the host.

    packages, features: as for `wgpu`.
    limits: `adapter` for the highest that the adapter has, or WebGPU's `default` ones.
    chromium: the browser's program and further flags.
    """

    def __init__(
        self, packages: str = "", features: str = "all", limits: str = "adapter", chromium: str = ""
    ) -> None:
        loaded = load_packages(packages)
        self._device = BrowserDevice(parse_features(features), limits, chromium)
        kernels = [BrowserKernel(package, self._device) for package in loaded]
        about = Description("webgpu-browser", self._device.version, self._device.name)
        super().__init__(kernels, packages, about)

    def close(self) -> None:
        self._device.browser.close()


class BrowserDevice:
    """As on a scrubbed `Device`, outputs and intermediates start as junk, with a guard."""

    def __init__(self, features: set[str] | None, limits: str, chromium: str) -> None:
        if limits not in LIMITS:
            raise ValueError(f"limits is {limits!r}; choose from {', '.join(LIMITS)}")
        wanted = [FEATURES[name] for name in FEATURES if features is None or name in features]
        script = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
        self.browser = Chromium(script, command=chromium)
        found = self.browser.start(
            {
                "features": wanted,
                "defaultLimits": limits == "default",
                "junk": JUNK[0],
                "uniformBytes": UNIFORM_BYTES,
            }
        )
        self.version, self.name = found["version"], f"{found['name']} in Chromium"
        enabled = frozenset(name for name in FEATURES if FEATURES[name] in found["features"])
        if missing := sorted((features or set()) - enabled):
            self.browser.close()
            raise DeviceError(f"{self.name} lacks the feature {missing[0]!r}")
        self._largest = largest_buffer(found["maxBytes"])
        # A page is not told its driver, but Metal is the only one for a GPU on macOS.
        on_metal = sys.platform == "darwin" and not found["software"]
        self.facts = {
            "features": enabled,
            "software": found["software"],
            "maxBytes": self._largest,
            "keepsNonFinite": False,  # a page cannot know which driver is beneath it
            "maxInvocations": max_invocations(found["maxInvocations"], on_metal=on_metal),
        }
        self._uploaded: dict[str, np.ndarray] | None = None

    def run(
        self, schedule: Schedule, program: Program, inputs: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """The page keeps the last inputs, so a case's variants share one upload."""
        outputs, views = schedule.outputs, schedule.views
        written = {name: kind.nbytes for name, kind in outputs.items() if name not in views}
        sizes = {name: self._size(n) for name, n in (program.intermediates | written).items()}
        # An absent input reads as zeros, and nothing reads the flag, as Python checked the indices.
        bound = {name for dispatch in program.dispatches for name in dispatch.tensors}
        stand_ins = [(name, self._size(0), 0) for name in bound - inputs.keys() - sizes.keys()]
        work = {
            "uploads": None if inputs is self._uploaded else self._uploads(schedule, inputs),
            "fresh": [(name, size, JUNK[0]) for name, size in sizes.items()] + stand_ins,
            "uniforms": program.uniforms,
            "dispatches": [
                (shader.code, shader.writable, tensors, grid, uniforms_at)
                for shader, tensors, grid, uniforms_at in program.dispatches
            ],
            "reads": [
                (views.get(name, name), guarded_size(kind, self._size(kind.nbytes)))
                for name, kind in outputs.items()
            ],
        }
        self._uploaded = None
        try:
            result = self.browser.call("run", work)
        except (ConnectionError, RuntimeError) as error:
            raise DeviceError(f"{self.name} failed or was lost: {error}") from None
        self._uploaded = inputs
        if "faulty" in result:
            raise program.dispatches[result["faulty"]].shader.fault(result["message"])
        downloads = zip(outputs.items(), result["outputs"], strict=True)
        return {name: from_storage(data.data, kind) for (name, kind), data in downloads}

    def _uploads(
        self, schedule: Schedule, inputs: dict[str, np.ndarray]
    ) -> list[tuple[str, int, memoryview]]:
        stored = {name: to_storage(array, schedule.inputs[name]) for name, array in inputs.items()}
        return [(name, self._size(data.nbytes), data.data) for name, data in stored.items()]

    def _size(self, nbytes: int) -> int:
        return buffer_size(nbytes, self._largest)


class BrowserKernel:
    def __init__(self, package: Package, device: BrowserDevice) -> None:
        self._device, self._scheduler = device, Scheduler(package, device.facts)
        self.manifest, self.variants = package.manifest, self._scheduler.variants

    def bind(self, node: NodeFacts | None = None, /, **arguments: Any) -> "BrowserCall":
        inputs, attributes = self._scheduler.sort_arguments(arguments)
        return BrowserCall(
            self._device, *self._scheduler.schedule(inputs, attributes, Mode(), node)
        )


class BrowserCall:
    def __init__(
        self, device: BrowserDevice, schedule: Schedule, inputs: dict[str, np.ndarray]
    ) -> None:
        self._device, self._schedule, self._inputs = device, schedule, inputs

    @property
    def variants(self) -> list[str]:
        return list(self._schedule.variants)

    def shaders(self, variant: str | None = None) -> list[str]:
        return [dispatch.shader.code for dispatch in self._schedule.program(variant).dispatches]

    def run(self, variant: str | None = None) -> dict[str, Any]:
        schedule = self._schedule
        return schedule.grouped(self._device.run(schedule, schedule.program(variant), self._inputs))
