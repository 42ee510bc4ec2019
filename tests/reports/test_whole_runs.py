"""What the folder holds after real runs that go wrong."""

import pytest

QUICK = ("--op", "Trilu", "--dtype", "int32", "--effort", "quick")
DECLINES_DATA = """
from opconform.executors.protocol import Unsupported
from opconform.reference.case import Case

def run(model, feeds):
    data = Case.from_model(model, feeds).data
    if data.size:
        raise Unsupported("no data so far")
    return [data.copy()]
"""


def test_an_executor_that_declines_all_data_does_not_conform(opconform, tmp_path):
    (tmp_path / "acme.py").write_text(DECLINES_DATA)
    done = opconform("run", "--executor", "acme.py:run", *QUICK)
    assert (done.returncode, done.report.verdict) == (1, "nothing compared"), done.text
    assert done.report.operators["Trilu"].empty
    assert done.text.count("declines Trilu altogether") == 1


@pytest.mark.parametrize("executor", ["missing.py:run", "cmd:no-such-program"])
def test_an_executor_that_cannot_start_leaves_no_green_report(build, opconform, tmp_path, executor):
    folder = build.store(
        build.report(build.finding(severity="advisory")), tmp_path / "conformance-report"
    )
    done = opconform("run", "--executor", executor, *QUICK)
    assert (done.returncode, done.report.verdict, done.report.kept) == (4, "incomplete", ["wrap"])
    for name in ("index.html", "summary.md"):
        text = (folder / name).read_text()
        assert "could not start" in text and "conforms" not in text
