"""The tensors behind a finding, and the bounded picture of them that a report keeps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from onnx import GraphProto, printer

from ..reference.case import Case
from ..reference.dtypes import dtype_name
from ..reference.operators import OPERATORS, operator_of
from ..reference.origins import origins
from ..reference.protos import Node, node_proto
from ..reference.schema import Attribute
from .model import Difference, TensorView, View
from .wording import clipped, one_line

# An axis this short is shown whole; a longer one gets a window of so many columns or rows.
WHOLE, COLUMNS, ROWS = 16, 6, 5
MAX_DIFFERENCES, MAX_ORIGINS = 5, 3
PICTURE_ROWS, PICTURE_COLUMNS = 48, 96
MAX_TENSORS, MAX_NODES = 24, 24
# Every output of the first set of feeds, then of the next.
Outputs = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Evidence:
    # The failing case last, after any that must run before it.
    cases: list[Case]
    expected: Outputs = ()
    got: Outputs = ()
    wrong: np.ndarray | None = None
    # How often to rerun, for a race.
    repeats: int = 1
    # The lowest and highest right value of each element, where several are right.
    allowed: tuple[np.ndarray, np.ndarray] | None = None
    # The elements that a rerun is held to; the wrong ones if None. A race hits others each time.
    judged: np.ndarray | None = None
    # Whether a clean refusal is right too, though there is an expected output.
    may_refuse: bool = False
    # The position of the output that `wrong`, `allowed` and `judged` refer to.
    at: int = 0
    rewritten: bytes = b""  # the model that an optimiser made of the last case

    @property
    def expected_at(self) -> np.ndarray | None:
        return self.expected[self.at] if self.expected else None

    @property
    def unordered_axis(self) -> int | None:
        case = self.cases[-1]
        return operator_of(case).unordered_axis(case) if self.expected and case.is_single else None

    @property
    def got_at(self) -> np.ndarray | None:
        return self.got[self.at] if self.got else None


def view_of(evidence: Evidence) -> View:
    """Describe the failing case in text, with windows around its first wrong element."""
    case, expected, got = evidence.cases[-1], evidence.expected_at, evidence.got_at
    wrong = None if evidence.wrong is None else np.asarray(evidence.wrong)
    if wrong is not None and not (got is not None and got.shape == wrong.shape and wrong.any()):
        wrong = None

    def window(name: str, array: np.ndarray, *, marked: bool = False) -> TensorView:
        if wrong is None or array.shape != wrong.shape:
            return _window(name, array, [0] * array.ndim, None)
        return _window(name, array, _index(wrong.argmax(), wrong), wrong if marked else None)

    view = View(
        output=_output_name(case, evidence.at) if evidence.expected or evidence.got else "",
        expected=None if expected is None else window("expected", expected, marked=True),
        got=None if got is None else window("got", got, marked=True),
        size=sum(each.size for each in evidence.cases),
    )
    if case.is_single and case.op in OPERATORS:  # glue has no finding of its own to name it
        view.attributes = {name: _attribute_text(value) for name, value in case.attributes.items()}
    else:
        view.signature = _signature(case)
        view.nodes = [_node_text(node) for node in case.nodes[:MAX_NODES]]
        if len(case.nodes) > MAX_NODES:
            view.nodes[-1] = f"… and {len(case.nodes) - MAX_NODES + 1:,} more nodes"
    for name, array, is_constant in islice(_inputs(case), MAX_TENSORS):
        view.inputs.append(window(name, array))
        view.inputs[-1].constant = is_constant
    if wrong is not None and view.got:
        differences = _differences(evidence, wrong)
        if case.is_single and case.inputs and got is not None:
            places = np.flatnonzero(wrong)[:MAX_ORIGINS].tolist()
            view.origins = list(origins(case, evidence.at, got, places))
        if not view.got.is_whole:
            view.picture, view.picture_caption = _picture(wrong)
        if not view.got.is_whole or any(" to " in each.expected for each in differences):
            view.differences = differences
    return view


def _inputs(case: Case) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Each input tensor in the order of its use: its name, and whether it is a constant."""
    used = dict.fromkeys(name for node in case.nodes for name in node.inputs)
    for number, feeds in enumerate(case.feed_sets, 1):
        for name in used:
            if name in feeds:
                label = f"{name} (run {number})" if len(case.feed_sets) > 1 else name
                yield label, feeds[name], False
            elif name in case.constants and number == 1:
                yield name, case.constants[name], True


def _output_name(case: Case, at: int) -> str:
    """Such as "output 'b' of run 2". Empty where the case has only one."""
    number, place = divmod(at, len(case.outputs))
    parts = []
    if len(case.outputs) > 1:
        parts.append(f"output {case.outputs[place]!r}")
    if len(case.feed_sets) > 1:
        parts.append(f"run {number + 1}")
    return " of ".join(parts)


def _signature(case: Case) -> str:
    graph = case.model().graph
    ends = GraphProto(name="graph", input=graph.input, output=graph.output)
    return one_line(printer.to_text(ends).rpartition("{")[0], 400)


def _node_text(node: Node) -> str:
    return one_line(printer.to_text(node_proto(node)))


def _attribute_text(value: Attribute) -> str:
    if not isinstance(value, tuple | np.ndarray):
        return str(value)
    items = value if isinstance(value, tuple) else value.flat[: WHOLE + 1]
    text = f"[{','.join(map(_text, items[:WHOLE]))}{',…' if len(items) > WHOLE else ''}]"
    return text if isinstance(value, tuple) else f"{dtype_name(value.dtype)}({text})"


def _text(value: object) -> str:
    """NumPy prints the fewest digits that give the same value back in its type."""
    return clipped(str(value) if isinstance(value, np.generic) else repr(value), 60)


def _index(flat: np.integer, array: np.ndarray) -> list[int]:
    return [int(i) for i in np.unravel_index(flat, array.shape)]


def _window(
    name: str, array: np.ndarray, focus: Sequence[int], wrong: np.ndarray | None
) -> TensorView:
    shape = array.shape
    window = list(shape)
    if array.size and array.ndim:
        window[-1] = shape[-1] if shape[-1] <= WHOLE else COLUMNS
        rows = WHOLE if math.prod(shape[:-1]) <= WHOLE and shape[-1] <= WHOLE else ROWS
        for axis in reversed(range(array.ndim - 1)):
            window[axis] = min(shape[axis], rows)
            rows //= window[axis]
    origin = [
        max(0, min(at - width // 3, dim - width))
        for at, width, dim in zip(focus, window, shape, strict=True)
    ]
    box = (*(slice(at, at + width) for at, width in zip(origin, window, strict=True)), ...)
    return TensorView(
        name=name,
        dtype=dtype_name(array.dtype),
        shape=list(shape),
        origin=origin,
        window=window,
        cells=[_text(value) for value in array[box].flat],
        wrong=[] if wrong is None else np.flatnonzero(wrong[box]).tolist(),
    )


def _differences(evidence: Evidence, wrong: np.ndarray) -> list[Difference]:
    expected, got = evidence.expected_at, evidence.got_at
    if expected is None or got is None or expected.shape != got.shape:
        return []
    differences = []
    for flat in np.flatnonzero(wrong)[:MAX_DIFFERENCES]:
        right = _text(expected.flat[flat])
        if evidence.allowed:
            low, high = (bound.flat[flat] for bound in evidence.allowed)
            if low < high:
                right = f"{_text(low)} to {_text(high)}"
        differences.append(
            Difference(index=_index(flat, wrong), expected=right, got=_text(got.flat[flat]))
        )
    return differences


def _picture(wrong: np.ndarray) -> tuple[list[str], str]:
    """Shrink the mask so that a single wrong element still shows."""
    matrix = np.atleast_2d(wrong.squeeze())
    matrix = matrix.reshape(-1, matrix.shape[-1])
    height, width = matrix.shape
    tall, wide = math.ceil(height / PICTURE_ROWS), math.ceil(width / PICTURE_COLUMNS)
    blocks = np.logical_or.reduceat(matrix, np.arange(0, width, wide), axis=1)
    blocks = np.logical_or.reduceat(blocks, np.arange(0, height, tall), axis=0)
    caption = f"The output as {height:,} by {width:,} elements; a block is {tall:,} by {wide:,}."
    return ["".join("#" if cell else "." for cell in row) for row in blocks], caption
