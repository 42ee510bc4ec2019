"""A report's folder loses nothing, and its readers name what they cannot read."""

import errno
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.conformance.operators import SUBJECTS
from opconform.conformance.run.facts import vocabulary
from opconform.reports import files, pages, store, terminal
from opconform.reports.bundle import bundle_files, read_bundle
from opconform.reports.comparison import Comparison
from opconform.reports.files import FileError
from opconform.reports.known_writer import write_known
from opconform.reports.model import BundleRecord, Report, Run


def test_a_report_reads_back(build, tmp_path):
    report = build.report(build.finding())
    assert store.read_report(build.store(report, tmp_path)) == report
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"report.json", "index.html", "summary.md", "failures"}


@pytest.mark.parametrize("name", [*store.MARKS, "failures", "failures/wrap/README.md"])
def test_a_file_of_the_users_is_never_replaced(build, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileError, match=name):
        store.check_writable(tmp_path)
        build.store(build.report(build.finding()), tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_earlier_bundles_stay_and_are_listed(build, tmp_path):
    build.store(build.report(build.finding("old")), tmp_path)
    build.store(build.report(filtered=True), tmp_path)
    assert store.read_report(tmp_path).kept == ["old"]
    assert read_bundle(*store.stored_bundles(tmp_path)).record.finding.id == "old"


def test_replacing_or_removing_a_bundle_spares_what_the_user_added(build, tmp_path):
    build.store(build.report(build.finding(source="old"), build.finding("plain")), tmp_path)
    bundle = tmp_path / "failures/wrap"
    (bundle / "notes.txt").write_text("mine")
    build.store(build.report(build.finding()), tmp_path)
    assert (bundle / "repro.py").exists() and not (bundle / "source.txt").exists()
    store.remove_bundle(tmp_path, "wrap")
    store.remove_bundle(tmp_path, "plain")
    assert set((tmp_path / "failures").rglob("*")) == {bundle, bundle / "notes.txt"}


@pytest.mark.parametrize("name", ["../../mine.txt", "link/mine.txt"])
def test_a_record_cannot_delete_outside_its_bundle(build, tmp_path, name):
    bundle = build.store(build.report(build.finding()), tmp_path) / "failures/wrap"
    (tmp_path / "mine.txt").write_text("mine")
    (bundle / "link").symlink_to(tmp_path)
    record = json.loads((bundle / store.RECORD).read_text())
    (bundle / store.RECORD).write_text(json.dumps(record | {"files": [name]}))
    store.remove_bundle(tmp_path, "wrap")
    assert (tmp_path / "mine.txt").exists()
    with pytest.raises(ValueError, match="not the id"):
        store.remove_bundle(tmp_path, "..")


def test_a_damaged_bundle_does_not_cost_the_new_finding(build, tmp_path):
    report = build.report(build.finding())
    bundle = build.store(report, tmp_path) / "failures/wrap"
    (bundle / store.RECORD).write_bytes((bundle / store.RECORD).read_bytes()[:100])
    build.store(report, tmp_path)
    assert read_bundle(bundle).record.finding.id == "wrap"
    assert report.kept == ["wrap=unreadable"]


@pytest.mark.parametrize(
    "other", [{"executor": "tract"}, {"options": {"adapter": "x"}}, {"python": "old/bin/python"}]
)
def test_each_executor_keeps_its_bundle_of_one_id(build, tmp_path, other):
    def owners():
        return {p.name: read_bundle(p).record.run.version for p in store.stored_bundles(tmp_path)}

    build.store(build.report(build.finding()), tmp_path)
    (tmp_path / "failures/wrap/notes.txt").write_text("mine")
    build.store(build.report(build.finding(), version="7", **other), tmp_path)
    assert owners() == {"wrap": "7", "wrap=acme-1.2": "1.2"}
    assert store.read_report(tmp_path).kept == ["wrap=acme-1.2"]
    build.store(build.report(build.finding()), tmp_path)
    assert owners() == {"wrap": "1.2", "wrap=acme-7": "7"}
    build.store(build.report(build.finding(), version="8", **other), tmp_path)
    assert owners() == {"wrap": "8", "wrap=acme-1.2-2": "1.2"}
    assert (tmp_path / "failures/wrap=acme-1.2/notes.txt").read_text() == "mine"


def test_a_run_that_cannot_start_leaves_no_earlier_verdict(build, tmp_path):
    build.store(build.report(build.finding(severity="advisory")), tmp_path)
    assert "conforms" in (tmp_path / "summary.md").read_text()
    store.write_report(Report(run=Run(executor="acme.py:run", stopped="no driver")), tmp_path)
    report = store.read_report(tmp_path)
    assert (report.verdict, report.exit_status, report.kept) == ("incomplete", 1, ["wrap"])
    pages = [(tmp_path / name).read_text() for name in ("index.html", "summary.md")]
    for text in (*pages, terminal.summary_text(report, tmp_path)):
        assert "could not start" in text and "no driver" in text and "conforms" not in text


def test_a_full_disk_is_named_and_costs_no_evidence(build, tmp_path, monkeypatch):
    def snapshot():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    report = build.report(build.finding(severity="advisory"))
    build.store(report, tmp_path)
    bundles = {path: content for path, content in snapshot().items() if path.parent != tmp_path}
    bundle = bundle_files(report.findings[0], build.evidence(), report.run)
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(FileError, match=r"report\.json: cannot be written: No space left"):
        store.write_report(report, tmp_path)
    with pytest.raises(FileError, match="wrap: cannot be written: No space left"):
        store.write_bundle(tmp_path, "wrap", bundle)
    assert snapshot() == bundles  # and the earlier "conforms" is gone
    text = terminal.summary_text(report, None)
    assert "expected [-128, 0]" in text and "opconform replay" not in text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (b"[" * 100_000, "damaged"),
        (b"\xff\xfe{\0", "not UTF-8"),
        (b'{"version": 3, "run": 7}', "version 3, newer than 2; upgrade"),
        (b'{"run": {"executor": "x"}, "kept": ["../up"]}', "kept.0"),
    ],
    ids=["empty", "deep", "utf-16", "newer", "bad id"],
)
def test_a_bad_report_is_named(tmp_path, content, cause):
    (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(FileError, match=rf"report\.json: .*{cause}"):
        store.read_report(tmp_path)


def test_a_report_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "report.json").open("wb") as file:
        file.truncate(files.MAX_JSON_BYTES + 1)
    with pytest.raises(FileError, match="limit of 64 MiB"):
        store.read_report(tmp_path)


READ = """
import pathlib, resource, sys
from opconform.reports import store
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
try:
    store.read_report(pathlib.Path(sys.argv[1]))
except ValueError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("key", "item", "count", "cause"),
    [
        ("findings", "{}", 7_000_000, "too many values"),
        ("findings", "{}", 240_000, "findings.0.id"),
        ("kept", "0", 3_000_000, "kept.0"),
    ],
)
def test_a_report_of_empty_items_is_refused_in_little_memory(tmp_path, key, item, count, cause):
    items = ", ".join([item] * count)
    (tmp_path / "report.json").write_text(f'{{"run": {{"executor": "x"}}, "{key}": [{items}]}}')
    assert cause in subprocess.check_output([sys.executable, "-c", READ, tmp_path], text=True)


@pytest.mark.parametrize("model", [Report, BundleRecord])
def test_every_list_and_map_stops_at_its_first_error(model):
    parts = [parent[key] for parent, key in places(model.__pydantic_core_schema__)]
    containers = [p for p in parts if isinstance(p, dict) and p.get("type") in ("list", "dict")]
    assert len(containers) > 10
    assert [each for each in containers if not each.get("fail_fast")] == []


def test_brackets_in_what_an_executor_said_count_as_text(build, tmp_path):
    report = build.report(*(build.finding(f"f{n}", stderr='\\"{' * 13_000) for n in range(20)))
    (tmp_path / "report.json").write_text(report.model_dump_json())
    assert store.read_report(tmp_path) == report


def test_only_digits_grow_with_the_number_of_cases(build, tmp_path):
    for passed in (3_000, 300_000):
        build.store(build.report(passed=passed), tmp_path / str(passed))
    for name in store.MARKS:
        few, many = (
            re.sub(r"[\d,]+", "0", (tmp_path / folder / name).read_text())
            for folder in ("3000", "300000")
        )
        assert few == many


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data())
def test_any_change_to_a_report_renders_or_is_refused(build, tmp_path_factory, data):
    original = build.report(build.finding(cause={"dtype": ["int8"]}))
    document = original.model_dump(mode="json")
    spots = list(places(document))
    parent, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    parent[key] = data.draw(JSON)
    path = tmp_path_factory.getbasetemp() / "changed.json"
    path.write_text(json.dumps(document))
    try:
        report = store.read_report(path)
    except FileError as error:
        assert str(error).startswith(str(path))
        return
    comparison = Comparison([path, path], [original, report])
    texts = [
        terminal.summary_text(report, path),
        terminal.coverage_text(report),
        pages.report_page(report, path, {}),
        pages.report_summary(report, path),
        pages.comparison_page(comparison, path, [path, path]),
        comparison.text(),
    ]
    with suppress(ValueError):  # which the command prints
        texts.append(write_known(report, path.parent, vocabulary(SUBJECTS.values())).text)
    assert all(text.encode() for text in texts)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data())
def test_any_damage_to_a_bundle_reads_or_is_named(build, tmp_path_factory, data):
    folder = tmp_path_factory.getbasetemp() / "damaged"
    contents = bundle_files(build.finding(), build.evidence(), build.run())
    name = data.draw(st.sampled_from([n for n in contents if n.endswith(("onnx", "0.pb", "json"))]))
    start = data.draw(st.integers(0, len(contents[name])))
    junk, skip = data.draw(st.binary(max_size=3)), data.draw(st.sampled_from([1, 2, 0, 10_000]))
    contents[name] = contents[name][:start] + junk + contents[name][start + skip :]
    for each, content in contents.items():
        files.write_atomically(folder / each, content)
    try:
        assert len(read_bundle(folder).cases) == 1
    except FileError as error:
        assert str(error).startswith(str(folder))
