"""Run a package that gives each integer a 32-bit slot, on tensors that are packed."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from .documents import read_text
from .dtypes import DTYPES, SLOTS, words
from .functions import ceil_div
from .package import FAULT_FLAG
from .program import Work
from .shaders import Shader
from .tensor_type import TensorType

_FILE = Path(__file__).with_suffix(".wgsl")
_SHADER = Shader(str(_FILE), (), read_text(_FILE), (False, True, True), (), ())


class Slots:
    """Scratch copies of the tensors that a call's shaders would misread.

    `overwritten` has, for each output that replaces an input, that input. They share a copy.
    """

    def __init__(
        self,
        inputs: Mapping[str, TensorType],
        outputs: Mapping[str, TensorType],
        overwritten: Mapping[str, str],
    ) -> None:
        self._inputs = {name: kind for name, kind in inputs.items() if kind.dtype in SLOTS}
        self._outputs = {name: kind for name, kind in outputs.items() if kind.dtype in SLOTS}
        self._types = self._inputs | self._outputs
        self._copies = {name: f"{overwritten.get(name, name)} in slots" for name in self._types}

    @property
    def copies(self) -> dict[str, TensorType]:
        return {
            self._copies[name]: kind._replace(dtype=SLOTS[kind.dtype])
            for name, kind in self._types.items()
        }

    @property
    def wide_inputs(self) -> list[str]:
        """The inputs with values that may not fit a slot, which counts as out of range."""
        return [name for name, kind in self._inputs.items() if kind.dtype == "int64"]

    def around(self, work: Iterable[Work]) -> Iterator[Work]:
        """The same work on the copies, after filling those of inputs and before reading others."""
        for name, kind in self._inputs.items():
            yield from _conversion(name, self._copies[name], kind, into_slots=True)
        for each in work:
            yield each._replace(tensors=tuple(self._copies.get(x, x) for x in each.tensors))
        for name, kind in self._outputs.items():
            yield from _conversion(self._copies[name], name, kind, into_slots=False)


def _conversion(source: str, target: str, kind: TensorType, *, into_slots: bool) -> Iterator[Work]:
    count = kind.size if into_slots else words(kind.size, kind.dtype)
    bits, is_signed = 8 * DTYPES[kind.dtype].itemsize, SLOTS[kind.dtype] == "int32"
    uniforms = struct.pack("5I", count, bits, is_signed, kind.dtype == "bool", into_slots)
    if count:
        yield Work(_SHADER, (source, target, FAULT_FLAG), ceil_div(count, 256), uniforms)
