import shlex
import struct
import sys

import numpy as np
import pytest

from opconform.executors.runner import StartError, open_runner
from opconform.reference.case import Case


def message(*parts):
    sized = b"".join(struct.pack("<Q", len(part)) + part for part in parts)
    return b"OPCF" + struct.pack("<I", len(parts)) + sized


def program(output, then="sys.stdin.buffer.read()"):
    """The spec of a program that writes `output`, whatever it is asked."""
    code = f"import os, sys; os.write(1, {output!r}); {then}"
    return "cmd:" + shlex.join([sys.executable, "-S", "-c", code])


def test_the_c_example_computes_trilu(c_example):
    matrices = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    case = Case.of(
        "Trilu", 14, {"input": matrices, "k": np.array(-1)}, {"upper": 0}, frozenset({"k"})
    )
    with open_runner(c_example, {}) as runner:
        assert (runner.description.name, runner.description.version) == ("trilu-in-c", "1.0")
        (reply,) = runner.run(case.model().SerializeToString(), case.feeds())
    np.testing.assert_array_equal(reply.output, np.tril(matrices, -1), strict=True)


@pytest.mark.parametrize(
    ("output", "status", "text"),
    [
        (message(b"unsupported", b"later"), "unsupported", "later"),
        (message(b"error", b"bad index"), "error", "bad index"),
        (message(b"ok"), "malformed", "returned 0 outputs"),
        (message(b"ok", b"\xff"), "crash", "not a valid TensorProto"),
        (message(b"fine"), "crash", "not an ok, unsupported or error reply"),
        (b"hi\n", "crash", "wrote b'hi\\n' to stdout"),
        (b"OPCF\xff\xff\xff\xff", "crash", "past the limit"),
    ],
)
def test_each_reply_has_its_status(trilu, output, status, text):
    with open_runner(program(message(b"ok") + output), {}, in_process=True) as runner:
        (reply,) = runner.run(*trilu())
    assert reply.status == status
    assert text in reply.message


def test_a_program_that_dies_is_a_crash_and_starts_again(trilu):
    dies = "i = sys.stdin.buffer; i.read(60); os.write(2, b'last words'); os.abort()"
    with open_runner(program(message(b"ok"), dies), {}) as runner:
        for _ in range(2):
            (reply,) = runner.run(*trilu())
            assert (reply.status, reply.stderr) == ("crash", "last words")
            assert reply.message.endswith("was killed by SIGABRT")


def test_a_refused_greeting_stops_the_run():
    with pytest.raises(StartError, match="no such option"):
        open_runner(program(message(b"error", b"no such option")), {"a": "b"}, in_process=True)
