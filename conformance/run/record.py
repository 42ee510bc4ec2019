"""A record of how each planned case ended, small enough to keep in a known-failures file.

Cases are told by their place in a run of cases, and a run by a digest of what it holds. So a record
is never held against other cases, whatever a later version of opconform draws.
"""

import zlib
from collections.abc import Iterable
from math import log2

import numpy as np

from ...reference.case import Case
from .link import Answer

PASSED, DECLINED, ADVISORY = ".", "-", "~"
_REFUSED, _UNJUDGED, _NO_OUTPUT = "_", "?", "!"
# For ever more wrong elements, and within each step for a checksum of their values.
_STEPS, _CHECKSUMS = 32, 16
_WRONG = "".join(chr(0x100 + number) for number in range(_STEPS * _CHECKSUMS))


def digest(cases: Iterable[Case]) -> str:
    checksum = 0
    for case in cases:
        nodes = [(node.op, node.inputs, node.outputs, node.attributes) for node in case.nodes]
        checksum = zlib.crc32(repr((nodes, case.opset, list(case.constants))).encode(), checksum)
        for tensor in case.tensors.values():
            checksum = zlib.crc32(_content(tensor), zlib.crc32(b"%r" % (tensor.shape,), checksum))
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
        values = _content(worst.reply.outputs[worst.at][worst.verdict.wrong])
        return _WRONG[min(step, _STEPS - 1) * _CHECKSUMS + zlib.crc32(values) % _CHECKSUMS]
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
    if then not in _WRONG or then == now:
        return None
    before, after = (_WRONG.find(each) // _CHECKSUMS for each in (then, now))
    if now == _NO_OUTPUT or after > before:
        return "had fewer wrong elements"
    return "gave another answer, with as many wrong elements," if after == before else None


def _content(tensor: np.ndarray) -> bytes | memoryview:
    if tensor.dtype.hasobject:
        return repr(tensor.tolist()).encode()
    return np.ascontiguousarray(tensor).reshape(-1).view(np.uint8).data
