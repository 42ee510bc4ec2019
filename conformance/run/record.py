"""Cases and answers in the terms of a record, which reports/record.py describes."""

import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from ...reference.case import Case
from ...reference.dtypes import dtype_name
from ...reference.graphs import open_dims
from ...reports import record
from .link import Answer
from .trial import Trial

# A stretch is held in memory, since its digest must be known before its first case runs.
_CASES_A_STRETCH, _ELEMENTS_A_STRETCH = 64, 2**20


def stretches(trials: Iterable[Trial]) -> Iterator[list[Trial]]:
    stretch, size = [], 0
    for trial in trials:
        stretch.append(trial)
        size += trial.size
        if len(stretch) == _CASES_A_STRETCH or size > _ELEMENTS_A_STRETCH:
            yield stretch
            stretch, size = [], 0
    if stretch:
        yield stretch


def digest(cases: Iterable[Case]) -> str:
    checksum = 0
    for case in cases:
        nodes = [(node.op, node.inputs, node.outputs, node.attributes) for node in case.nodes]
        checksum = zlib.crc32(repr((nodes, case.opset, list(case.constants))).encode(), checksum)
        if not case.is_single:
            layout = case.outputs, [list(feeds) for feeds in case.feed_sets], open_dims(case)
            checksum = zlib.crc32(repr(layout).encode(), checksum)
        for tensor in (x for each in (*case.feed_sets, case.constants) for x in each.values()):
            checksum = zlib.crc32(f"{dtype_name(tensor.dtype)} {tensor.shape}".encode(), checksum)
            checksum = zlib.crc32(_content(tensor), checksum)
    return f"{checksum:08x}"


def symbol(answer: Answer) -> str:
    if not answer.outcomes:
        return record.UNJUDGED
    if answer.is_declined:
        return record.DECLINED
    worst = answer.worst
    verdict = worst.verdict
    if verdict.outcome == "advisory":
        return record.ACCEPTED if answer.trial.problem else record.ADVISORY
    if verdict.outcome != "failed":
        has_output = any(each.reply.outputs for each in answer.outcomes)
        return record.PASSED if has_output else record.REFUSED
    outputs = worst.reply.outputs
    if verdict.wrong is not None:  # the verdict is of the first wrong output, and more may follow
        values, later = outputs[worst.at][verdict.wrong], outputs[worst.at + 1 :]
        return record.wrong(values.size, b"".join(map(_content, (values, *later))))
    if verdict.kind in ("wrong-dtype", "wrong-shape"):
        layout = repr([(output.dtype.name, output.shape) for output in outputs])
        return record.misshapen(layout, b"".join(map(_content, outputs)))
    return {"crash": record.CRASH, "hang": record.HANG}.get(verdict.kind, record.OTHER_FAILURE)


def _content(tensor: np.ndarray) -> bytes | memoryview:
    if tensor.dtype.hasobject:
        return "\0".join(map(str, tensor.flat)).encode(errors="surrogatepass")
    return np.ascontiguousarray(tensor).reshape(-1).view(np.uint8).data
