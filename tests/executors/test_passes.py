"""Switching passes off."""

import json
import sys

import pytest

from opconform.executors import messages
from opconform.executors.replies import Request
from opconform.executors.runner import StartError, open_runner

WITH_PASSES = """
from opconform.executors.protocol import FunctionSession

def function(model, feeds, without=()):
    return [np.array(" ".join(without), object)]
function.passes = ["fold", "fuse"]

class Mine(Executor):
    def describe(self): return Description("mine", passes=["fold", "fuse"])
    def run(self, model, feeds): return function(model, feeds)
    def prepare_without(self, model, passes):
        return FunctionSession(lambda feeds: function(model, feeds, passes))

def deaf(model, feeds): pass
deaf.passes = ["fold"]
"""


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("name", ["function", "Mine"])
@pytest.mark.parametrize("in_process", [False, True])
def test_the_passes_to_switch_off_arrive_with_their_case_alone(write, trilu, name, in_process):
    model, feeds = trilu()
    with open_runner(write(WITH_PASSES, name), {}, in_process=in_process) as runner:
        assert runner.description.passes == ("fold", "fuse")
        for without in (["fuse"], [], ["fold", "fuse"]):
            runner.submit(model, [feeds], without=without)
        assert [runner.receive()[0].output for _ in range(3)] == ["fuse", "", "fold fuse"]
        with pytest.raises(ValueError, match="did you mean 'fold'"):
            runner.submit(model, [feeds], without=["folds"])


def test_a_function_with_passes_must_take_without(write):
    with pytest.raises(StartError, match="must take the keyword `without`"):
        open_runner(write(WITH_PASSES, "deaf"), {}, in_process=True)


def test_a_request_names_passes_only_if_some_are_off():
    def head(*without):
        return json.loads(messages.request_message(Request("run", b"", [{}], None, without))[1])

    assert head() == {"variant": None, "feeds": [[]]}
    assert head("fold")["without"] == ["fold"]
