"""Graphs are valid as drawn, and a failing one is shrunk, blamed, bundled and gated."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from opconform.conformance.generate.builder import Builder
from opconform.conformance.generate.choices import Seeded
from opconform.conformance.generate.common import DTYPE
from opconform.conformance.generate.fitting import fitted
from opconform.conformance.generate.plan import EFFORTS
from opconform.conformance.graphs.plan import OPEN, OPERATOR, PATTERN, RERUNS, GraphPlan
from opconform.conformance.graphs.sessions import CHANGES, changes_of, dimensions_of, with_session
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.operators.patterns import PATTERNS
from opconform.conformance.run.facts import vocabulary
from opconform.conformance.run.record import digest
from opconform.conformance.strategies import graphs as graph_cases
from opconform.reference import graphs
from opconform.reference.case import Case
from opconform.reference.oracle import expect
from opconform.reference.verdict import judge
from opconform.reports.bundle import read_bundle
from opconform.reports.known import Rule, parse_known
from opconform.reports.known_text import rule_text
from opconform.reports.triage import faults_of
from opconform.reports.witness import witness_of

REWRITERS = Path(__file__).with_name("rewriters.py")
PLAN = GraphPlan(EFFORTS["default"])


@pytest.fixture
def rewriter(opconform):
    def rewriter(name, *words, effort="quick", ops="Transpose,Concat"):
        options = [f"--op={ops}", "--dtype=float32", f"--effort={effort}", "--in-process", "-q"]
        return opconform("run", f"--executor={REWRITERS}:{name}", *options, *words)

    return rewriter


@settings(max_examples=150)
@given(graph_cases())
def test_a_drawn_graph_is_valid_and_both_oracles_agree_on_it(case):
    onnx.checker.check_model(case.model(), full_check=True)
    again = Case.from_model(case.model(), *case.feed_sets)
    vectorised = [run[name] for run in graphs.values(case) for name in case.outputs]
    assert len(case.nodes) > 1 and digest([again]) == digest([case])
    expected = expect(again)
    for maker, reference, ours in zip(expected.makers, expected.outputs, vectorised, strict=True):
        assert judge(maker, reference, ours).outcome != "failed"


@settings(max_examples=25)
@given(st.data(), st.sampled_from(OPEN.values), st.booleans())
def test_a_graph_has_what_was_asked_for(data, dimensions, reruns):
    ops = ["Slice", "Concat", "Gather"]
    asked = {"dtype": "int32", "max_opset": 13, "dimensions": dimensions, "reruns": reruns}
    case = data.draw(graph_cases(ops, **asked))
    assert {node.op for node in case.nodes} <= set(ops) and case.opset <= 13
    assert (dimensions_of(case), len(case.feed_sets) > 1) == (dimensions, reruns)


def test_a_misspelt_pattern_is_named():
    with pytest.raises(InvalidArgument, match="did you mean 'dynamic reshape'"):
        graph_cases(pattern="dynamic reshap")


def test_every_pattern_is_drawn_with_the_same_bits_each_time():
    assert PLAN.patterns == list(PATTERNS)
    for name in PATTERNS:
        first, second = (PLAN.draw(Seeded(name), {PATTERN: name}) for _ in range(2))
        assert first and digest([first]) == digest([second]), name


@pytest.mark.parametrize("dtype", ["string", "bool", "complex64", "bfloat16", "uint8"])
def test_patterns_take_unusual_dtypes_or_are_not_drawn(dtype):
    drawn = (PLAN.draw(Seeded(name), {PATTERN: name, DTYPE: dtype}) for name in PATTERNS)
    assert sum(bool(expect(case).outputs) for case in drawn if case) > len(PATTERNS) / 2


@pytest.mark.parametrize("op", ["ScatterND", "Slice", "Reshape", "Concat"])
def test_sessions_grow_shrink_go_empty_and_return(op):
    choices, pins = Seeded(op), {OPERATOR: op, OPEN: "all open", RERUNS: True}
    met = {change for _ in range(10) for change in changes_of(PLAN.draw(choices, pins))}
    assert met == set(CHANGES)


def test_no_node_makes_an_empty_tensor_with_a_vast_side():
    graph = Builder(Seeded(""), PLAN.scope, 18, "float32")
    indices, depth, values = np.empty(0, np.int64), np.array(2**59), np.float32([0, 1])
    with pytest.raises(ValueError, match="makes too much"):
        graph.node("OneHot", *map(graph.fed, (indices, depth, values)))


def test_no_node_is_fitted_to_a_tensor_of_very_many_axes():
    graph = Builder(Seeded(""), PLAN.scope, 18, "float32")
    with pytest.raises(ValueError, match="too many axes"):
        fitted(graph, SUBJECTS["ScatterND"], np.ones((1,) * 51, np.float32))


def test_feeds_stay_small_where_many_axes_of_one_length_would_grow():
    case = Case.of("Shape", 18, {"data": np.ones((1,) * 8, np.float32)})
    for seed in "abcdefgh":
        assert with_session(Seeded(seed), case, "all open", reruns=True).size < 2**15


@settings(max_examples=40)
@given(graph_cases())
def test_a_graph_survives_a_known_failures_file(case):
    if witness := witness_of(case):
        words = vocabulary(SUBJECTS.values())
        rule = Rule(1, "why", [{"op": ["graphs"], "kind": ["error"]}], "name", [witness])
        (read,) = parse_known(rule_text(rule, words), words).rules
        assert digest([read.witness[0].case()]) == digest([case])


def test_a_wrong_fusion_is_shrunk_blamed_bundled_and_gated(rewriter, opconform, tmp_path):
    done = rewriter("fuses", "-k", "graphs", effort="default", ops="Transpose")
    (finding,) = done.report.findings
    assert (finding.op, finding.passes, done.returncode) == ("graphs", ["cancel"], 1), done.text
    assert finding.cause["nodes"] == ["Transpose Transpose"] and finding.view.size <= 8
    assert "each node passes alone" in done.text and "t2 = Transpose" in done.text

    folder = tmp_path / "conformance-report/failures" / finding.id
    assert len(read_bundle(folder).cases[0].nodes) == 2
    repro = subprocess.run([sys.executable, folder / "repro.py"], capture_output=True, text=True)
    assert repro.returncode == 1 and "The fault is there" in repro.stdout, repro
    for name, status in (("fuses", 1), ("right", 0)):
        replayed = opconform("replay", folder, f"--executor={REWRITERS}:{name}", "--in-process")
        assert replayed.returncode == status, replayed.text

    assert opconform("known", "--output=known.toml").returncode == 0
    gated = ("-k", "graphs", "--known=known.toml", "--hypothesis-seed=1")
    done = rewriter("fuses", *gated, effort="default", ops="Transpose")
    assert done.returncode == 0 and done.report.total.known > 1, done.text
    assert rewriter("right", *gated, ops="Transpose").report.run.fixed == [finding.id]


def test_a_fault_that_one_node_shows_is_that_nodes_finding(rewriter):
    report = rewriter("spoils_a_node", "-k", "graphs").report
    assert {finding.op for finding in report.findings} == {"Transpose"}
    assert 0 < report.operators["graphs"].total.failed < report.operators["graphs"].total.passed


def test_state_that_a_session_keeps_is_one_fault_of_one_node_and_two_runs(rewriter, tmp_path):
    report = rewriter("Remembers", "-k", "graphs").report
    (fault,) = faults_of(report)
    (case,) = read_bundle(tmp_path / "conformance-report/failures" / fault.lead.id).cases
    assert (len(case.nodes), len(case.feed_sets)) == (1, 2)
    assert "open dimensions, a session that runs again" in fault.lead.depends


def test_an_executor_gets_one_static_node_unless_the_user_says_otherwise(rewriter):
    done = rewriter("takes_one_node", "-k", "graphs or Transpose-float32")
    assert done.returncode == 0 and "graphs" not in done.report.operators, done.text
    done = rewriter("takes_one_node", "-k", "graphs", "--graphs")
    assert done.returncode == 1 and "--graphs" in done.text.partition("opconform replay")[2]
    assert {finding.summary for finding in done.report.findings} == {
        "RuntimeError: this was not promised"
    }
