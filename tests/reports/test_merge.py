"""Joining the reports of shards."""

import shutil

import pytest

from opconform.reports.model import Report
from opconform.reports.store import read_record, read_report, write_report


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


def test_merge_says_why_a_shard_could_not_start(build, stored, command, tmp_path):
    write_report(Report(run=build.run(shard=(2, 2), version="", stopped="no driver")), tmp_path)
    with pytest.raises(ValueError, match="could not start: no driver"):
        command("merge", stored("1", shard=(1, 2)), tmp_path, "--report", tmp_path / "all")
