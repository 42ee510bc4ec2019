"""The optimising runtime of benchmarks/mutation/graphs/, and the faults planted in it."""

import sys
from functools import cache
from pathlib import Path

import pytest

from opconform.conformance.run.outcome import assess
from opconform.conformance.run.trial import Trial
from opconform.executors.runner import open_runner
from opconform.reference import graphs

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

import graph_score
from mutation.graphs import PASSES, Runtime
from mutation.graphs.witness import Witness
from mutation.graphs.witnesses import PLANTED, SETS

RUNTIME, OPTIMISER = "mutation.graphs:Runtime", "mutation.graphs:OPTIMISER"


@cache
def witness(fault):
    return PLANTED[fault].witness.case()


def outcomes(spec, case, without=(), **options):
    trial = Trial(case)
    with open_runner(spec, options, in_process=True) as runner:
        runner.submit(trial.model.SerializeToString(), case.feed_sets, without=without)
        return {each.verdict.outcome for each in assess(trial, runner.receive())}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_witness_fails_only_with_its_fault(fault):
    case = witness(fault)
    assert outcomes(RUNTIME, case) == outcomes(OPTIMISER, case) == {"passed"}
    assert "failed" in outcomes(RUNTIME, case, fault=fault)
    if (own := fault.partition("/")[0]) != "infer_shapes":
        assert own in PASSES
        assert outcomes(RUNTIME, case, [own], fault=fault) == {"passed"}


@pytest.mark.parametrize("fault", PLANTED)
def test_no_static_node_of_a_witness_shows_its_fault(fault):
    case = witness(fault)
    for tensors in graphs.values(case):
        for node in case.nodes:
            for constants in ((), case.constants, tensors):
                alone = graphs.alone(node, case.opset, tensors, constants)
                assert outcomes(RUNTIME, alone, fault=fault) == {"passed"}


def test_the_correct_runtime_asks_about_a_fault_on_its_witness():
    """The benchmark skips a fault on the cases where it does not."""
    for fault in PLANTED:
        runtime, case = Runtime(), witness(fault)
        session = runtime.prepare(case.model())
        for feeds in case.feed_sets:
            session.run(dict(feeds))
        assert fault in runtime.slips.asked <= PLANTED.keys()


def test_a_catch_is_shrunk_and_names_its_pass():
    fault, other = "fuse_pads/first-fill-lost", "drop_pad/shift"
    longer = Witness(
        "(int64[2] x) => (y) {n = Neg(x) a = Pad(n, p, v) b = Pad(a, p) y = Abs(b)}", p=[0, 1], v=7
    )
    harmless = witness("fuse_pads/first-mode-lost")
    caught = graph_score.hunt([Trial(harmless), Trial(longer.case())], [fault, other])
    assert list(caught) == [fault]
    catch = caught[fault]
    assert (catch.cases, catch.minimum, catch.excess, catch.passes) == (2, 2, 0, ["fuse_pads"])


def test_a_wrong_answer_is_a_complaint():
    trial = Trial(witness("drop_pad/shift"))
    assert not list(graph_score.complaints([trial], RUNTIME))
    [(_, text)] = graph_score.complaints([trial], RUNTIME, fault="drop_pad/shift")
    assert text.startswith("failed")


def test_no_fault_is_listed_twice():
    assert sum(len(table) for tables in SETS.values() for *_, table in tables) == len(PLANTED)
