"""Run a model on tract."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import tract

NOT_IMPLEMENTED = re.compile(
    r"Unimplemented\("
    r"|Unknown scatter reduction: mean"
    r"|(Unknown|Unsupported) DatumType"
    r"|(Bool|String|U32|U64|TDim) is not a number|Unsupported mode wrap"
    # It must know every shape when it loads a model:
    r"|Need (splits|axes) to be a constant|(Axes|constant input) must be (a )?constant"
    r"|shape input is variable|Axis expected to be a const|Expect padding to be constant"
    r"|Expected dim and value to be determined|typable only if|can not be typed"
    # It must also prove each rule from the symbols alone, or be given sizes in their place:
    r"|(Impossible to unify|Reshape volume mismatch|Attempt to squeeze|Reshaping).*Sym\("
    r"|(?s:(Translating node|running pass).*Undetermined symbol)|square of symbols"
    r"|Streaming dimensions with strides are not supported"
)


class Tract:
    def __init__(self) -> None:
        os.environ["RUST_BACKTRACE"] = "0"  # a backtrace is slow, and buries the message
        self.version = tract.version()
        self.device = "CPU"
        self.loader = tract.onnx()

    def run(self, model: onnx.ModelProto, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self.prepare(model)(feeds)

    def prepare(self, model: onnx.ModelProto) -> Callable[[dict[str, np.ndarray]], list]:
        for value in model.graph.input:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            if dtype.kind not in "biuf":
                raise NotImplementedError(f"tract's Python binding takes no {dtype}")
        # tract loads only from a path. A file with no name is not left behind by an abort.
        with _sorted_errors(), tempfile.TemporaryFile() as file:
            file.write(model.SerializeToString())
            file.seek(0)
            path = file.name if os.name == "nt" else f"/dev/fd/{file.fileno()}"
            loaded = self.loader.load(path)
            _name_open_dimensions(model.graph, loaded)
            runnable = loaded.into_model().into_runnable()

        def run(feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
            inputs = [feeds[value.name] for value in model.graph.input if value.name in feeds]
            with _sorted_errors():
                return [output.to_numpy() for output in runnable.run(list(inputs))]

        return run


def _name_open_dimensions(graph: onnx.GraphProto, loaded: tract.InferenceModel) -> None:
    """tract asks its caller for a fact where an input has a dimension with no size and no name."""
    stored = {tensor.name for tensor in graph.initializer}
    for position, value in enumerate(each for each in graph.input if each.name not in stored):
        tensor = value.type.tensor_type
        dims = [d.dim_value if d.HasField("dim_value") else d.dim_param for d in tensor.shape.dim]
        if "" in dims:
            named = [f"open_{position}_{at}" if d == "" else str(d) for at, d in enumerate(dims)]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            element = "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"
            loaded.set_input_fact(position, ",".join([*named, element]))


@contextmanager
def _sorted_errors() -> Iterator[None]:
    try:
        yield
    except tract.TractError as error:
        kind = NotImplementedError if NOT_IMPLEMENTED.search(str(error)) else RuntimeError
        raise kind(_cause_first(str(error))) from error


def _cause_first(message: str) -> str:
    """tract lists what it was doing, from the outside in, and may dump a graph under a step."""
    steps = re.split(r"\n+Caused by:\n +(?:0: )?|\n +\d+: ", message)
    *context, cause = (step.partition("\n")[0] for step in steps)
    # A tensor that it prints differs from case to case, so that goes with the context.
    cause, *tensor = re.split(r" (?=for (?:\d+,)*[A-Z]\w+ )", cause, maxsplit=1)
    context = [*tensor, *context]
    return f"{cause} ({'; '.join(context)})" if context else cause
