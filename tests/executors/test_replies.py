import numpy as np
import pytest
from onnx.parser import parse_model

from opconform.executors.runner import open_runner

VARIANTS = """
class Mine(Executor):
    def run(self, model, feeds): raise AssertionError
    def variants(self, model, feeds): return ["a", "b", "refuses", "c"]
    def source(self, model, feeds, variant): return f"code of {variant}"
    def run_variant(self, model, feeds, variant):
        if variant == "refuses":
            raise ValueError("no")
        self.reused = getattr(self, "reused", np.empty_like(feeds["input"]))
        self.reused[...] = variant == "b"
        return [self.reused]
"""


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("print('noise'); return [x + 1]", "ok", ""),
        ("return (np.float32(1),)", "ok", ""),
        ("raise Unsupported('no floats')", "unsupported", "no floats"),
        ("raise KeyError('k')", "error", "KeyError: 'k'"),
        ("return x", "malformed", "returned ndarray, not a list of arrays"),
        ("return [x, x]", "malformed", "returned 2 outputs for a model with 1"),
        ("return [x.tolist()]", "malformed", "the output is list, not a NumPy array"),
        ("return [np.array([len])]", "malformed", "not all strings"),
        ("x[-1, -1] = 0; return [x]", "input-changed", "changed its input 'input'"),
        ("x.shape = -1; return [x]", "input-changed", "changed its input 'input'"),
        ("raise Broken('device lost')", "crash", "device lost"),
        ("sys.exit(3)", "crash", "SystemExit: 3"),
    ],
)
@pytest.mark.parametrize("size", [2, 200])
def test_each_way_to_answer_has_its_status(write, trilu, size, body, status, message):
    spec = write(f"def run(model, feeds):\n    x = feeds['input']; {body}")
    model, feeds = trilu(size)
    with open_runner(spec, {}, in_process=True) as runner:
        (reply,) = runner.run(model, feeds)
    assert reply.status == status
    assert message in reply.message
    np.testing.assert_array_equal(feeds["input"], trilu(size)[1]["input"])


@pytest.mark.parametrize("in_process", [False, True])
def test_every_variant_answers_and_equal_outputs_are_one_array(write, trilu, in_process):
    with open_runner(write(VARIANTS, "Mine"), {}, in_process=in_process) as runner:
        a, b, refused, c = runner.run(*trilu(200))
        assert [reply.variant for reply in (a, b, refused, c)] == ["a", "b", "refuses", "c"]
        assert a.outputs is c.outputs
        assert not a.output.any()
        assert b.output.all()
        assert refused.message == "ValueError: no"
        assert [reply.variant for reply in runner.run(*trilu(), "b")] == ["b"]
        assert runner.run(*trilu(), "absent")[0].status == "unsupported"
        assert runner.source(*trilu(), "b") == "code of b"


@pytest.mark.parametrize("in_process", [False, True])
def test_state_lasts_until_a_restart(write, trilu, in_process):
    spec = write("calls = []\ndef run(m, f): calls.append(1); return [np.array(len(calls))]")
    with open_runner(spec, {}, in_process=in_process) as runner:
        assert [runner.run(*trilu())[0].output for _ in range(2)] == [1, 2]
        runner.restart()
        assert runner.run(*trilu())[0].output == 1


SESSIONS = """
from opconform.executors.protocol import Session

class Counting(Session):
    runs = 0
    def __init__(self, reuse): self.reuse, self.buffer = reuse, np.zeros(())
    def run(self, feeds):
        self.runs += 1
        self.buffer[...] = self.runs
        return [feeds["x"], self.buffer if self.reuse else self.buffer.copy()]

class Mine(Executor):
    def __init__(self, reuse=""): self.reuse = reuse
    def run(self, model, feeds): raise AssertionError
    def prepare(self, model): return Counting(self.reuse)
"""
TWO_OUTPUTS = parse_model("g (float x) => (float a, float b) {}").SerializeToString()


@pytest.mark.parametrize("in_process", [False, True])
def test_each_case_is_one_session_with_all_its_outputs_in_order(write, in_process):
    with open_runner(write(SESSIONS, "Mine"), {}, in_process=in_process) as runner:
        runner.submit(TWO_OUTPUTS, [{"x": np.array(10)}, {"x": np.array(20)}])
        runner.submit(TWO_OUTPUTS, [{"x": np.array(30)}])
        assert runner.receive()[0].outputs == (10, 1, 20, 2)
        assert runner.receive()[0].outputs == (30, 1)


def test_a_session_may_not_change_an_earlier_output(write):
    with open_runner(write(SESSIONS, "Mine"), {"reuse": "yes"}, in_process=True) as runner:
        runner.submit(TWO_OUTPUTS, [{"x": np.array(10)}, {"x": np.array(20)}])
        (reply,) = runner.receive()
    assert reply.status == "malformed"
    assert reply.message == "a later run of the session changed output 1 of run 1"
