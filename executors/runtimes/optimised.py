"""What must hold of the model that an optimiser made, and a way to run it with onnx alone."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator


class InvalidModel(ValueError):
    pass


class Uninferable(InvalidModel):
    """Only ONNX's shape inference objects to it."""


def check_optimised(before: onnx.ModelProto, after: onnx.ModelProto, fed: Collection[str]) -> None:
    """It passes ONNX's checker, and its caller can use it as it used the original."""
    ends = {"inputs": lambda graph: _inputs(graph, fed), "outputs": lambda graph: graph.output}
    for noun, of in ends.items():
        old, new = (", ".join(map(_typed_name, of(model.graph))) for model in (before, after))
        if new != old:
            raise InvalidModel(f"its {noun} are ({new}), not ({old})")
    try:
        onnx.checker.check_model(after, full_check=True)
    except Exception as error:
        kind = (
            Uninferable if isinstance(error, onnx.shape_inference.InferenceError) else InvalidModel
        )
        raise kind(f"onnx.checker refuses it: {' '.join(str(error).split())}") from None


def check_declared(graph: onnx.GraphProto, values: Mapping[str, np.ndarray]) -> None:
    """The types and shapes that it declares are those of the tensors of one run."""
    sizes: dict[str, int] = {}  # in ONNX a name stands for one size throughout the graph
    for info in (*graph.input, *graph.value_info, *graph.output):
        tensor, value = info.type.tensor_type, values.get(info.name)
        if value is None:
            continue
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        if tensor.elem_type not in (element, onnx.TensorProto.UNDEFINED):
            raise InvalidModel(f"it declares {_typed_name(info)}, which is {_type_name(element)}")
        if not tensor.HasField("shape"):
            continue
        dims = [d.dim_value if d.HasField("dim_value") else d.dim_param for d in tensor.shape.dim]
        wanted = [_size(dim, size, sizes) for dim, size in zip(dims, value.shape)]
        if len(dims) != value.ndim or wanted != list(value.shape):
            shown = [f"{dim}={sizes[dim]}" if dim in sizes else str(dim) or "?" for dim in dims]
            raise InvalidModel(
                f"it declares the shape [{', '.join(shown)}] for {info.name!r}, "
                f"which has {list(value.shape)}"
            )


def prepare_optimised(
    optimise: Callable[[onnx.ModelProto], onnx.ModelProto], model: onnx.ModelProto
) -> Callable[[dict[str, np.ndarray]], list]:
    """For repro.py. opconform itself has an oracle that mends onnx.reference's own faults."""
    optimised = optimise(onnx.ModelProto.FromString(model.SerializeToString()))

    def run(feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        check_optimised(model, optimised, feeds)
        found: Any = ReferenceEvaluator(optimised).run(None, feeds, intermediate=True)
        values = {name: np.asarray(value) for name, value in found.items() if name}
        check_declared(optimised.graph, values)
        return [values[info.name] for info in optimised.graph.output]

    return run


def _inputs(graph: onnx.GraphProto, fed: Collection[str]) -> list[onnx.ValueInfoProto]:
    """Those that are fed, or must be."""
    stored = {tensor.name for tensor in graph.initializer}
    return [info for info in graph.input if info.name in fed or info.name not in stored]


def _size(dim: "int | str", found: int, sizes: dict[str, int]) -> int:
    """The size that a dimension stands for. A name takes the first that it meets."""
    if isinstance(dim, int):
        return dim
    return found if dim in ("", "?") else sizes.setdefault(dim, found)


def _typed_name(info: onnx.ValueInfoProto) -> str:
    return f"{_type_name(info.type.tensor_type.elem_type)} {info.name!r}"


def _type_name(element: int) -> str:
    return onnx.TensorProto.DataType.Name(element).lower()
