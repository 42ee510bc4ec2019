"""A record of how each planned case ended, small enough to keep in a known-failures file.

Cases are told by their place in a run of cases, and a run by a digest of what it holds. So a record
is never held against other cases, whatever a later version of opconform draws.
"""

import zlib
from collections.abc import Iterable
from math import log2
from string import ascii_lowercase

import numpy as np

from ...reference.case import Case
from .link import Answer

PASSED, DECLINED, ADVISORY = ".", "-", "~"
_REFUSED, _UNJUDGED, _NO_OUTPUT = "_", "?", "!"
# For ever more wrong elements.
_WRONG = "123456789" + ascii_lowercase


def digest(cases: Iterable[Case]) -> str:
    checksum = 0
    for case in cases:
        nodes = [(node.op, node.inputs, node.outputs, node.attributes) for node in case.nodes]
        checksum = zlib.crc32(repr((nodes, case.opset, list(case.constants))).encode(), checksum)
        for tensor in case.tensors.values():
            content = repr(tensor.tolist()).encode() if tensor.dtype.hasobject else _bytes(tensor)
            checksum = zlib.crc32(content, zlib.crc32(b"%r" % (tensor.shape,), checksum))
        checksum = zlib.crc32(case.dtype.encode() if case.is_single else b"", checksum)
    return f"{checksum:08x}"


def symbol(answer: Answer) -> str:
    if not answer.outcomes:
        return _UNJUDGED
    worst = answer.worst
    if worst.verdict.outcome == "failed":
        if worst.verdict.wrong is None:
            return _NO_OUTPUT
        count = int(np.count_nonzero(worst.verdict.wrong))
        step = count - 1 if count <= 16 else 12 + int(log2(count - 1))
        return _WRONG[min(step, len(_WRONG) - 1)]
    if worst.verdict.outcome == "advisory":
        return ADVISORY
    if worst.verdict.outcome == "unsupported":
        return DECLINED
    return PASSED if worst.reply.outputs else _REFUSED


def how_it_worsened(then: str, now: str) -> str | None:
    """Say what a case used to do, if that was better."""
    if now == DECLINED:
        return "was computed" if then == PASSED or then in _WRONG else None
    if now == ADVISORY:
        return "passed" if then in (PASSED, _REFUSED) else None
    if now not in _WRONG and now != _NO_OUTPUT:
        return None
    if then in (PASSED, _REFUSED, ADVISORY):
        return "passed"
    if then in _WRONG and (now == _NO_OUTPUT or _WRONG.index(now) > _WRONG.index(then)):
        return "had fewer wrong elements"
    return None


def _bytes(tensor: np.ndarray) -> memoryview:
    return np.ascontiguousarray(tensor).reshape(-1).view(np.uint8).data
