"""The dispatches of one variant for one call."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .errors import PackageError
from .functions import ceil_div
from .shaders import Shader
from .variadic import MAX_PARTS

MAX_DISPATCHES = MAX_PARTS  # in one call
MAX_WORKGROUPS = 65535  # in one dimension of a dispatch
OFFSET_ALIGNMENT = 256  # of a binding: the most that WebGPU lets a device ask for


class Dispatch(NamedTuple):
    shader: Shader
    tensors: tuple[str, ...]
    grid: tuple[int, int]
    uniforms_at: int  # in bytes


class Work(NamedTuple):
    """A dispatch that has no place in a program yet."""

    shader: Shader
    tensors: tuple[str, ...]
    workgroups: int
    uniforms: bytes


@dataclass(frozen=True)
class Program:
    """One variant, ready to encode."""

    intermediates: dict[str, int]  # in bytes
    dispatches: list[Dispatch]
    uniforms: bytes

    @classmethod
    def of(cls, work: Iterable[Work], intermediates: dict[str, int]) -> "Program":
        dispatches, packed = [], bytearray()
        for shader, tensors, workgroups, uniforms in work:
            rows = ceil_div(workgroups, MAX_WORKGROUPS)
            if len(dispatches) == MAX_DISPATCHES or rows > MAX_WORKGROUPS:
                raise PackageError(f"{shader.file}: its pass is past the dispatch limits")
            packed += bytes(-len(packed) % OFFSET_ALIGNMENT)
            grid = ceil_div(workgroups, rows), rows
            dispatches.append(Dispatch(shader, tensors, grid, len(packed)))
            packed += uniforms
        return cls(intermediates, dispatches, bytes(packed))
