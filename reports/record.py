"""A record of how each planned case ended: a symbol a case, for each stretch of cases.

A stretch goes by a digest of its cases. So a record is never held against other cases, whatever a
later version of opconform draws.
"""

import base64
import zlib
from collections.abc import Mapping

Record = Mapping[str, str]
PASSED, ADVISORY, DECLINED, UNJUDGED = ".", "~", "-", "?"
# Of an invalid case.
REFUSED, ACCEPTED = "_", "+"
# Failures with no elements to count.
CRASH, HANG, OTHER_FAILURE = "C", "H", "!"
# For ever more wrong elements: exact up to 16, and then by powers of two. Within each step, the
# first is for wrong values that are all zero, and the others for a checksum of any other values.
_STEPS, _CHECKSUMS = 32, 16
_WRONG = "".join(chr(0x100 + number) for number in range(_STEPS * _CHECKSUMS))
# The same for a wrong shape or type, with a checksum of those in place of the step.
_MISSHAPEN = "".join(chr(0x4E00 + number) for number in range(_STEPS * _CHECKSUMS))
_FAILURES = CRASH + HANG + OTHER_FAILURE + _WRONG + _MISSHAPEN
_MAX_BYTES = 16 << 20


def wrong(count: int, values: bytes) -> str:
    step = count - 1 if count <= 16 else 11 + (count - 1).bit_length()
    return _WRONG[min(step, _STEPS - 1) * _CHECKSUMS + _checksum(values)]


def misshapen(layout: str, values: bytes) -> str:
    return _MISSHAPEN[zlib.crc32(layout.encode()) % _STEPS * _CHECKSUMS + _checksum(values)]


def _checksum(values: bytes) -> int:
    return 1 + zlib.crc32(values) % (_CHECKSUMS - 1) if values.strip(b"\0") else 0


def is_failure(symbol: str) -> bool:
    return symbol in _FAILURES


def how_it_worsened(then: str, now: str) -> str | None:
    """Say what a case used to do, if what it does now is a regression."""
    if now == DECLINED:
        return "was computed" if then in PASSED + ADVISORY + _WRONG + _MISSHAPEN else None
    if now in (ADVISORY, ACCEPTED):
        return "passed" if then in (PASSED, REFUSED) else None
    if not is_failure(now) or then in (now, DECLINED, UNJUDGED):
        return None
    if not is_failure(then):
        return "passed"
    symbols = _WRONG if now in _WRONG else _MISSHAPEN
    if then not in symbols or now not in symbols:
        return "failed in another way"
    before = symbols.index(then) // _CHECKSUMS
    after, checksum = divmod(symbols.index(now), _CHECKSUMS)
    if symbols is _MISSHAPEN and after != before:
        return "had another wrong shape or type"
    if after > before:
        return "had fewer wrong elements"
    # Unwritten memory holds zeros in every rerun, and may have held anything in the recorded run.
    is_changed = after == before and checksum != 0
    return "gave another answer, with as many wrong elements," if is_changed else None


def packed(record: Record) -> str:
    lines = "".join(f"{digest} {symbols}\n" for digest, symbols in sorted(record.items()))
    return base64.b64encode(zlib.compress(lines.encode(), 9)).decode()


def unpacked(text: object) -> Record:
    inflater = zlib.decompressobj()
    try:
        lines = inflater.decompress(base64.b64decode(str(text)), _MAX_BYTES).decode().splitlines()
        record = dict(line.split(" ") for line in lines)
    except (ValueError, zlib.error):
        record = None
    if record is None or not inflater.eof:
        raise ValueError("damaged; delete this line, and record anew with opconform known --update")
    return record
