"""Commands that read several reports."""

import shutil

import pytest

from opconform.reports.model import Tally
from opconform.reports.store import read_record, read_report


@pytest.fixture
def stored(build, tmp_path):
    return lambda folder, *findings, **run: build.store(
        build.report(*findings, **run), tmp_path / folder
    )


def test_merge_sums_shards_and_keeps_the_smaller_bundle(build, stored, command, tmp_path):
    large = build.finding(evidence=build.evidence(build.case([1, 2, 3]), [9, 2, 3]))
    one = stored("1", large, shard=(1, 2), unused_rules=["a", "b"])
    two = stored("2", build.finding(), build.finding("other"), shard=(2, 2), unused_rules=["b"])
    shutil.rmtree(two / "failures/other")
    assert command("merge", two, one / "report.json", "--report", tmp_path / "all")[0] == 1
    merged = read_report(tmp_path / "all")
    assert merged.total == read_report(one).total + read_report(two).total
    assert [(each.id, each.count) for each in merged.findings] == [("wrap", 2), ("other", 1)]
    assert read_record(tmp_path / "all/failures/wrap").finding.view == build.finding().view
    assert (merged.run.shard, merged.run.unused_rules) == (None, ["b"])
    assert "other has no bundle" in merged.run.notes[0]


@pytest.mark.parametrize(("complete", "status"), [(True, 0), (False, 1)])
def test_merge_is_green_only_if_every_shard_finished(stored, command, tmp_path, complete, status):
    shards = stored("1", shard=(1, 2)), stored("2", shard=(2, 2), complete=complete)
    assert command("merge", *shards, "--report", tmp_path / "all")[0] == status


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "missing shard 2/3"),
        ({"shard": (1, 3)}, "is shard 1/3, and so is"),
        ({"shard": (2, 2)}, "number of shards is 2, not 3"),
        ({"shard": None}, "not a shard"),
        ({"seed": 5}, "seed is 5, not 0"),
        ({"executor": "tract"}, "executor is 'tract'"),
        ({"version": "1.3"}, "version is '1.3'"),
        ({"effort": "deep"}, "effort"),
        ({"selection": "abc"}, "selection of tests"),
        ({"versions": {"opconform": "9"}}, "opconform version"),
    ],
)
def test_merge_refuses(stored, command, tmp_path, change, message):
    shards = stored("1", shard=(1, 3)), stored("3", **{"shard": (3, 3)} | change)
    with pytest.raises(ValueError, match=message):
        command("merge", *shards, "--report", tmp_path / "all")
    assert not (tmp_path / "all").exists()


def test_compare_says_what_was_fixed_and_what_broke(build, stored, command):
    before = stored("before", build.finding("old"), build.finding("stays"))
    after = stored("after", build.finding("new"), build.finding("stays"), version="1.3")
    status, text = command("compare", before, after)
    assert status == 1
    assert "Broke: new passed failed Fixed: old failed passed Still there: stays" in " ".join(
        text.split()
    )
    assert command("compare", before, before)[0] == 0


@pytest.mark.parametrize(
    ("tally", "state"),
    [(Tally(), "not reached"), (Tally(unsupported=1), "unsupported"), (Tally(failed=1), "hidden")],
)
def test_a_finding_that_was_not_checked_is_not_fixed(
    build, stored, command, tmp_path, tally, state
):
    after = build.report()
    after.operators["ScatterND"].tables[0].cells["int8|add"] = tally
    text = command("compare", stored("a", build.finding()), build.store(after, tmp_path / "b"))[1]
    assert f"Not checked again: wrap failed {state}" in " ".join(text.split())


def test_one_cause_under_two_ids_is_one_finding(build, stored, command):
    def finding(id, *dtypes):
        return build.finding(id, features={"dtype": dtypes[0]}, cause={"dtype": list(dtypes)})

    before = stored("a", finding("narrow", "int8", "int16"))
    same = stored("b", finding("wide", "int16", "int8", "uint8"))
    other = stored("c", finding("float", "float16"))
    assert command("compare", before, same)[1].endswith("\n1 still there\n")
    assert command("compare", before, other)[1].endswith("\n1 broke, 1 fixed\n")


def test_compare_puts_executors_side_by_side(build, stored, command):
    reports = stored("a"), stored("b", build.finding(), executor="b", name="bee")
    status, text = command("compare", *reports)
    assert status == 0 and "1 of 2 executors conform" in text
    assert text.splitlines()[0].split() == ["acme", "1.2", "bee", "1.2"]
