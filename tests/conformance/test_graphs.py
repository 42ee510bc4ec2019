"""A graph of several nodes, outputs and sets of feeds is judged, bundled and replayed whole."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from opconform.conformance.run.link import Link
from opconform.conformance.run.trial import Trial
from opconform.executors.runner import open_runner
from opconform.reports.bundle import read_bundle

ACME = Path(__file__).with_name("acme.py")
PAGE = """
import numpy as np
import pytest
from opconform.conformance.run.trial import Trial
from opconform.reference.case import Case, Node

x = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
nodes = (Node("Gather", ("x", "i"), ("rows",), {}), Node("Trilu", ("rows",), ("upper",), {}))
GRAPH = Case(nodes, 14, ("rows", "upper"), ({"x": x}, {"x": x + 1}), {"i": np.array([1, 0])})

@pytest.mark.draws("stored")
def test_graph(suite, op):
    suite.check(suite.run([Trial(GRAPH)]))
"""


def test_a_graph_goes_through_a_run_its_bundle_and_replay(opconform, tmp_path):
    (tmp_path / "test_graph.py").write_text(PAGE)
    command = ["pytest", "-popconform.conformance.plugin.entry", "test_graph.py", "--op=Trilu"]
    done = subprocess.run(
        [*command, f"--executor={ACME}:spoils_graphs"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1, done.stdout + done.stderr
    (folder,) = (tmp_path / "conformance-report/failures").iterdir()
    bundle = read_bundle(folder)
    ((case,), (expected,)) = bundle.cases, bundle.expected
    assert (len(case.nodes), len(case.outputs), len(case.feed_sets)) == (2, 2, 2)
    np.testing.assert_array_equal(expected[3], [[5, 6, 7], [0, 3, 4]])
    assert "upper" in bundle.record.finding.view.output

    repro = subprocess.run([sys.executable, folder / "repro.py"], capture_output=True, text=True)
    assert repro.returncode == 1 and "expected 5.0, got 6.0" in repro.stdout, repro
    for name, status, line in (("spoils_graphs", 1, "1 failed"), ("takes_graphs", 0, "1 passed")):
        done = opconform("replay", folder, f"--executor={ACME}:{name}", "--in-process")
        assert (done.returncode, done.stdout.splitlines()[-1]) == (status, line), done.text


def test_a_graph_is_sent_only_to_an_executor_that_takes_them():
    page = {}
    exec(PAGE.partition("@pytest")[0], page)
    with open_runner(f"{ACME}:raises", {}, in_process=True) as runner:
        reply = Link(runner, 20).ask(Trial(page["GRAPH"])).worst.reply
    assert reply.status == "unsupported" and "several nodes" in reply.message
