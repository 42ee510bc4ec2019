"""Tell cheaply that a call differs from an earlier one only in the values of its device tensors."""

import struct
from collections.abc import Container, Hashable, Mapping
from typing import Any

import numpy as np

from .tensor import Tensor
from .variadic import MAX_PARTS, part_names

_INTEGERS, _TENSORS = {int}, {Tensor}


def likeness(
    arguments: Mapping[str, Any], integer_lists: Container[str]
) -> tuple[Hashable, dict[str, Tensor]]:
    """What like calls have in common, and the call's tensors.

    That is None for a call with an array of values, which would cost too much to compare.
    """
    traits: list[Hashable] = []
    tensors: dict[str, Tensor] = {}
    for name, value in arguments.items():
        kind = type(value)
        if kind is Tensor:
            tensors[name] = value
            traits += name, (value.kind, value.queue)
        elif kind is str or kind is int:
            traits += name, value
        elif kind is bool or value is None:
            traits += name, (kind, value)
        elif kind is float:
            traits += name, struct.pack("d", value)  # the bits tell -0.0 from 0.0
        elif (kind is list or kind is tuple) and len(value) <= MAX_PARTS:
            kinds = set(map(type, value))
            if kinds <= _INTEGERS:
                traits += name, tuple(value)
            elif kinds == _TENSORS:
                for part, tensor in zip(part_names(name, len(value)), value, strict=True):
                    tensors[part] = tensor
                    traits += name, (part, tensor.kind, tensor.queue)
            else:
                return None, {}
        elif kind is np.ndarray or isinstance(value, np.generic):
            if value.size > (MAX_PARTS if name in integer_lists else 1) or value.dtype.hasobject:
                return None, {}
            traits += name, (kind, value.dtype, value.shape, value.tobytes())
        else:
            return None, {}
    return tuple(traits), tensors
