"""A rule excuses only what it matches, and a mistake in the file is named."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.reports.files import FileError
from opconform.reports.known import MAX_BYTES, load_known
from opconform.reports.known_writer import write_known
from opconform.reports.model import KINDS

VOCABULARY = {
    "op": ["ScatterND", "Trilu"],
    "kind": KINDS,
    "dtype": ["int8", "int16", "float32"],
    "negative_index": ["yes", "no"],
    "depth": None,
}
RULE = """version = 1
[[rule]]
reason = "Aborts"
op = "ScatterND"
dtype = ["int8", "int16"]
negative_index = true
depth = 2
"""
FEATURES = {"op": "ScatterND", "dtype": "int16", "negative_index": "yes", "depth": "2"}


def match(known, facts):
    return next((rule for rule in known.rules if rule.matches(facts)), None)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("known") / "known.toml"

    def load(text):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_known(path, VOCABULARY)

    return load


@pytest.mark.parametrize("text", [RULE, "\ufeff" + RULE.replace("\n", "\r\n")])
def test_a_rule_needs_every_feature_to_match(load, text):
    known = load(text)
    rule = match(known, FEATURES | {"kind": "crash"})
    assert rule.reason == "Aborts"
    for key in FEATURES:
        without = {name: value for name, value in FEATURES.items() if name != key}
        assert match(known, without) is None and rule.may_match(without)
        assert match(known, without | {key: "1"}) is None and not rule.may_match({key: "1"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dtype", "dtpye", "rule 1: unknown key 'dtpye'; did you mean 'dtype'?"),
        ("reason", "reasn", "did you mean 'reason'?"),
        ("ScatterND", "scatternd", "unknown op 'scatternd'; did you mean 'ScatterND'?"),
        ("[[rule]]", "[[rules]]", "did you mean 'rule'?"),
        ("[[rule]]", "[rule]", "two brackets"),
        ("[[rule]]", "", "belongs under"),
        ('reason = "Aborts"', "", "rule 1: reason: Field required"),
        ("Aborts", " ", "rule 1: reason"),
        ('["int8", "int16"]', "[]", "rule 1: dtype"),
        ("depth = 2", "depth = 2.5", "rule 1: depth"),
        ("depth = 2", '[[rule]]\nreason = "All"', "rule 2: it names no feature"),
        ("depth = 2", "depth =\xa02", "(at line 7, column 8): 'depth =\\xa02'"),
        ("version = 1", 'version = "1"', "should be 1 or 2, not '1'"),
        ("version = 1", "version = 3", "newer than 2"),
        pytest.param("depth = 2", "depth = " + "[" * 5000, "not valid TOML", id="deep"),
        pytest.param("depth = 2", "#" * MAX_BYTES, "limit of 4 MiB", id="large"),
    ],
)
def test_a_mistake_is_named(load, old, new, message):
    with pytest.raises(FileError, match=r"known\.toml") as error:
        load(RULE.replace(old, new))
    assert message in str(error.value)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.integers(0, len(RULE)),
    st.integers(0, 12),
    st.binary(max_size=4) | st.text('[]{}="\n.,1-ae', max_size=6).map(str.encode),
)
def test_any_edit_loads_or_is_named(load, start, length, junk):
    try:
        known = load(RULE[:start].encode() + junk + RULE[start + length :].encode())
    except FileError as error:
        assert "known.toml: " in str(error)
    else:
        assert match(known, {}) is None


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.text(), st.text(min_size=1))
def test_rules_from_a_report_are_narrow_and_load(build, load, summary, depth):
    cause = {"dtype": ["int8", "int16"], "depth": [depth]}
    finding = build.finding(cause=cause, summary=summary)
    known = load(write_known(build.report(finding, name=summary), Path(), VOCABULARY).text)
    features = {"op": "ScatterND", "kind": "wrong-values", "dtype": "int8", "depth": depth}
    assert match(known, features)
    assert not match(known, features | {"dtype": "float32"})
    assert not match(known, features | {"kind": "crash"})


@pytest.mark.parametrize(("pedantic", "count"), [(False, 2), (True, 3)])
def test_only_what_fails_or_was_known_gets_a_rule(build, load, pedantic, count):
    findings = [
        build.finding(severity, severity=severity, cause={"depth": [severity]}, reason=severity)
        for severity in ("failed", "known", "advisory", "internal")
    ]
    rules = load(
        write_known(build.report(*findings, pedantic=pedantic), Path(), VOCABULARY).text
    ).rules
    assert {rule.reason for rule in rules} == set(["failed", "known", "advisory"][:count])


def test_the_command_replaces_no_file(build, command, tmp_path):
    build.store(build.report(build.finding()), tmp_path)
    path = tmp_path / "known.toml"
    command("known", tmp_path, "-o", path)
    assert path.read_text() == command("known", tmp_path)[1]
    with pytest.raises(FileError, match="exists"):
        command("known", tmp_path, "-o", path)
