"""Builders of cases, findings and reports, which need no run of the suite."""

import argparse
import importlib
import itertools

import numpy as np
import pytest

from opconform.reference.case import Case
from opconform.reference.oracle import expect
from opconform.reference.protos import Node
from opconform.reference.verdict import judge
from opconform.reports.bundle import bundle_files
from opconform.reports.evidence import Evidence, view_of
from opconform.reports.model import CoverageTable, Finding, OperatorResult, Report, Run, Tally
from opconform.reports.store import write_bundle, write_report


class Build:
    hostile = "</pre><script>window.hit=1</script><img src=x onerror=hit=1>"
    hostile += " ```\n'''\"\"\"|[a](b)\x1b[2J\\"

    @staticmethod
    def case(data=(127, 0), indices=((0,),), updates=(1,), dtype="int8", **attributes):
        inputs = {
            "data": np.array(data, dtype),
            "indices": np.array(indices, np.int64),
            "updates": np.array(updates, dtype),
        }
        return Case.of("ScatterND", 18, inputs, attributes)

    @staticmethod
    def evidence(case=None, got=(127, 0), **more):
        case = case or Build.case(reduction="add")
        expected = expect(case).output
        got = np.array(got, expected.dtype)
        verdict = judge(case, expected, got)
        return Evidence([case], (expected,), (got,), verdict.wrong, allowed=verdict.allowed, **more)

    @staticmethod
    def graph_evidence():
        """Two nodes and two outputs, run twice. An element of the first run lingers."""
        nodes = (
            Node("Split", ("x", "sizes"), ("a", "b"), {"axis": 0}),
            Node("Transpose", ("b",), ("c",), {"perm": (0,)}),
        )
        feed_sets = ({"x": np.int8([1, 2, 3])}, {"x": np.int8([4, 5, 6])})
        case = Case(nodes, 18, ("a", "c"), feed_sets, {"sizes": np.int64([1, 2])})
        expected = tuple(map(np.int8, ([1], [2, 3], [4], [5, 6])))
        got = (*expected[:3], np.int8([5, 3]))
        return Evidence([case], expected, got, np.array([False, True]), at=3)

    @staticmethod
    def finding(id="wrap", evidence=None, **changes):
        fields = {
            "op": "ScatterND",
            "opset": 18,
            "severity": "failed",
            "kind": "wrong-values",
            "summary": "1 of 2 elements wrong",
            "view": view_of(evidence or Build.evidence()),
        }
        return Finding(id=id, **fields | changes)

    @staticmethod
    def run(**changes):
        return Run(**{"executor": "acme.py:run", "name": "acme", "version": "1.2"} | changes)

    @staticmethod
    def report(*findings, passed=5, **run):
        """Findings show in int8|add; string is unsupported; bool|mul is not reached."""
        keys = map("|".join, itertools.product(["int8", "bool", "string"], ["add", "mul"]))
        cells = {
            key: Tally(unsupported=2) if "string" in key else Tally(passed=passed) for key in keys
        }
        cells["bool|mul"] = Tally()
        for finding in findings:
            if finding.severity != "internal":
                cells["int8|add"] += Tally(findings=[finding.id], **{finding.severity: 1})
        table = CoverageTable(name="types", axes=["dtype", "reduction"], cells=cells)
        result = OperatorResult(
            total=sum(cells.values(), Tally()), tables=[table], unsupported={"no strings": 4}
        )
        report = Report(run=Build.run(**run))
        report.absorb({"ScatterND": result}, findings)
        return report

    @staticmethod
    def store(report, folder):
        for finding in report.findings:
            write_bundle(folder, finding.id, bundle_files(finding, Build.evidence(), report.run))
        write_report(report, folder)
        return folder


@pytest.fixture(scope="session")
def build():
    return Build


@pytest.fixture
def stored(tmp_path):
    return lambda folder, *findings, **run: Build.store(
        Build.report(*findings, **run), tmp_path / folder
    )


@pytest.fixture
def command(capsys):
    """Run a subcommand's module, and return its exit status and what it printed."""

    def run(name, *arguments):
        module = importlib.import_module(f"opconform.conformance.cli.commands.{name}")
        parser = argparse.ArgumentParser()
        module.configure(parser)
        return module.main(parser.parse_args(map(str, arguments))), capsys.readouterr().out

    return run
