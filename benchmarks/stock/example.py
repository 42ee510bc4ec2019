"""A model of one node with its feeds, and the check of an answer."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import ModelProto, helper
from onnx.reference import ReferenceEvaluator

Run = Callable[[ModelProto, dict[str, np.ndarray]], Sequence[np.ndarray]]


class Example:
    def __init__(
        self,
        op: str,
        opset: int,
        feeds: dict[str, np.ndarray],
        outputs: Sequence[DTypeLike] = (),
        **attributes: Any,
    ) -> None:
        """`outputs` has the outputs' types. By default there is one, of the first input's."""
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        kinds = [helper.np_dtype_to_tensor_dtype(np.dtype(dtype)) for dtype in outputs]
        results = [
            helper.make_tensor_value_info(f"output_{number}", kind, None)
            for number, kind in enumerate(kinds or [inputs[0].type.tensor_type.elem_type])
        ]
        names = [result.name for result in results]
        node = helper.make_node(op, list(feeds), names, **attributes)
        self.feeds = feeds
        self.model = helper.make_model_gen_version(
            helper.make_graph([node], op, inputs, results),
            opset_imports=[helper.make_opsetid("", opset)],
        )

    @cached_property
    def expected(self) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return list(map(np.asarray, ReferenceEvaluator(self.model).run(None, self.feeds)))


def check(run: Run, example: Example) -> None:
    expected = example.expected
    assert_close(run(example.model, example.feeds), expected)


def assert_close(got: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> None:
    with np.errstate(all="ignore"):
        for ours, theirs in zip(got, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-7, strict=True)
