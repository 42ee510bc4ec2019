import re
import shlex
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx.numpy_helper import from_array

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


VERSION_2 = message(b"ok", b"acme", b"1", b"CPU", b'{"protocol": 2, "limits": {"max_opset": 18}}')
ONE_BYTE = b'[{"dtype": "int8", "shape": []}]'


@pytest.mark.parametrize("in_process", [False, True])
def test_version_2_has_limits_variants_and_source(trilu, in_process):
    replies = [
        message(b"variants", b"a", b"b", b"c", b"d", b"never"),
        message(b"ok", ONE_BYTE, b"\x07"),
        message(b"log", b"noise"),
        message(b"error", b"no"),
        message(b"same", b"0"),
        message(b"input-changed", b"x"),
        message(b"ok", b"code of b"),
    ]
    with open_runner(program(VERSION_2 + b"".join(replies)), {}, in_process=in_process) as runner:
        assert (runner.description.limits.max_opset, runner.description.graphs) == (18, True)
        a, b, c, d = runner.run(*trilu())
        assert runner.source(*trilu(), "b") == "code of b"
    assert (a.variant, a.outputs, c.variant) == ("a", (7,), "c")
    assert c.outputs is a.outputs
    assert (b.status, b.message, d.status) == ("error", "no", "input-changed")
    assert b.stderr == ("" if in_process else "noise")


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (message(b"crash", b"device lost"), "device lost"),
        (message(b"ok", b"[]"), "it gave 0 outputs, not 1"),
        (message(b"ok", ONE_BYTE), "it lists 1 and holds 0"),
        (message(b"ok", ONE_BYTE, b"long"), "cannot reshape"),
        (message(b"ok", ONE_BYTE.replace(b"int8", b"object"), bytes(8)), "cannot be read"),
        (message(b"ok", ONE_BYTE.replace(b"int8", b"string"), b"[1]"), "holds something else"),
        (message(b"same", b"0"), "not an ok, unsupported or error reply"),
        (message(), "not an ok, unsupported or error reply"),
    ],
)
def test_a_bad_answer_in_version_2_is_a_crash_of_its_variant(trilu, output, text):
    spec = program(VERSION_2 + message(b"variants", b"a", b"b") + output)
    with open_runner(spec, {}, in_process=True) as runner:
        (reply,) = runner.run(*trilu())
    assert (reply.status, reply.variant) == ("crash", "a")
    assert text in reply.message


@pytest.mark.parametrize(
    ("about", "cause"),
    [
        (b'{"protocol": 3}', "speaks versions 1 and 2, not 3"),
        (b'{"limts": {}}', "did you mean 'limits'"),
        (b'{"variants": []}', "variants is not of type dict"),
        (b"{", "in the JSON of its greeting"),
        (b'{"passes": ["fold"]}', "need protocol 2"),
        (b'{"protocol": 2, "passes": [1]}', "passes is a list of names"),
    ],
)
def test_a_bad_greeting_names_the_cause(about, cause):
    with pytest.raises(StartError, match=cause):
        open_runner(program(message(b"ok", b"", b"", b"", about)), {}, in_process=True)


def test_the_program_of_the_docs_runs_a_session():
    page = (Path(__file__).parents[2] / "docs/cmd-protocol.md").read_text(encoding="utf-8")
    (source,) = re.findall(r'title="program.py"\n(.*?)```', page, re.DOTALL)
    data = np.arange(3, dtype=np.float32)
    case = Case.of("Gather", 13, {"data": data, "indices": np.array([2])})
    with open_runner("cmd:" + shlex.join([sys.executable, "-c", source]), {}) as runner:
        later = case.feeds() | {"indices": np.array([1])}
        runner.submit(case.model().SerializeToString(), [case.feeds(), later])
        assert runner.receive()[0].outputs == ([2], [1])


def test_graphs_can_be_forced_on_version_1_with_a_request_for_each_set_of_feeds(trilu):
    answers = [message(b"ok", from_array(np.array(n)).SerializeToString()) for n in (1, 2)]
    spec, (model, feeds) = program(message(b"ok") + b"".join(answers)), trilu()
    with open_runner(spec, {}, in_process=True) as runner:
        assert not runner.description.graphs
    with open_runner(spec, {}, in_process=True, graphs=True) as runner:
        assert runner.description.graphs
        runner.submit(model, [feeds, feeds])
        assert runner.receive()[0].outputs == (1, 2)


def test_a_program_that_rewrites_answers_with_a_model(trilu):
    model, feeds = trilu()
    lower = Case.of("Trilu", 14, feeds, {"upper": 0}).model().SerializeToString()
    greeting = message(b"ok", b"", b"", b"", b'{"protocol": 2, "rewrites": true}')
    answers = [message(b"rewritten", each) for each in (model, lower, b"\xff")]
    with open_runner(program(greeting + b"".join(answers)), {}) as runner:
        same, other, garbled = (runner.run(model, feeds)[0] for _ in answers)
    assert (same.output.tolist(), same.rewritten) == ([[1, 1], [0, 1]], b"")
    assert (other.output.tolist(), other.rewritten) == ([[1, 0], [1, 1]], lower)
    assert garbled.status == "malformed"
