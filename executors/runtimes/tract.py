"""Run a model on tract."""

import os
import re
import tempfile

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
        for array in feeds.values():
            if array.dtype.kind not in "biuf":
                raise NotImplementedError(f"tract's Python binding takes no {array.dtype}")
        inputs = [feeds[value.name] for value in model.graph.input if value.name in feeds]
        try:
            # tract loads only from a path. A file with no name is not left behind by an abort.
            with tempfile.TemporaryFile() as file:
                file.write(model.SerializeToString())
                file.seek(0)
                graph = self.loader.load(f"/dev/fd/{file.fileno()}")
            outputs = graph.into_model().into_runnable().run(list(inputs))
            return [output.to_numpy() for output in outputs]
        except tract.TractError as error:
            if NOT_IMPLEMENTED.search(str(error)):
                raise NotImplementedError(str(error)) from error
            raise
