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
    r"|(Bool|String) is not a number"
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
            runnable = self.loader.load(path).into_model().into_runnable()

        def run(feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
            inputs = [feeds[value.name] for value in model.graph.input if value.name in feeds]
            with _sorted_errors():
                return [output.to_numpy() for output in runnable.run(list(inputs))]

        return run


@contextmanager
def _sorted_errors() -> Iterator[None]:
    try:
        yield
    except tract.TractError as error:
        if NOT_IMPLEMENTED.search(str(error)):
            raise NotImplementedError(str(error)) from error
        raise
