"""A rule excuses only what it matches, and a mistake in the file is named."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st

from opconform.conformance.generate.plan import INVALID
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.run.facts import vocabulary
from opconform.conformance.run.trial import Trial
from opconform.conformance.strategies import cases, spoilt_cases
from opconform.reference.case import Case
from opconform.reference.dtypes import DTYPES
from opconform.reports import record
from opconform.reports.causes import NUMBER
from opconform.reports.comparison import Comparison
from opconform.reports.files import FileError
from opconform.reports.known import MAX_BYTES, Rule, load_known, parse_known
from opconform.reports.known_text import rule_text
from opconform.reports.known_writer import write_known
from opconform.reports.model import KINDS, Report
from opconform.reports.witness import witness_of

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


WORDS = vocabulary(SUBJECTS.values())


def updated(report, old, folder=Path()):
    text = write_known(report, folder, WORDS, old).text
    assert write_known(report, folder, WORDS, text).text == text
    return text


def is_same(a, b):
    def bits(x):
        return x.dtype, x.shape, x.tolist() if x.dtype.hasobject else x.tobytes()

    def content(case):
        tensors = {name: bits(x) for name, x in (case.inputs | case.values).items()}
        spelling = case.opset, case.constant_inputs, case.blank, case.output_names
        attributes = {name: x for name, x in case.attributes.items() if name not in tensors}
        return attributes, spelling, tensors

    return content(a) == content(b)


def through_a_file(*witnesses, cause=None):
    cause = cause or {"op": ["Trilu"], "kind": ["error"]}
    rule = Rule(0, "Why", [cause], "id", list(map(witness_of, witnesses)))
    return parse_known(rule_text(rule, WORDS), WORDS).rules[0]


@pytest.mark.parametrize("op", SUBJECTS)
@settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_case_can_be_a_witness_and_all_its_facts_a_cause(op, data):
    case, corruption = data.draw(spoilt_cases(op))
    trials = [Trial(data.draw(cases(op))), Trial(case, {INVALID: corruption})]
    assume(all(x.size <= 256 for trial in trials for x in trial.sent.tensors.values()))
    for trial in trials:
        cause = {name: [word] for name, word in trial.facts.items() if name[0] != NUMBER}
        numbers = {name[1:]: word for name, word in trial.facts.items() if name[0] == NUMBER}
        cause |= {f"{name} == {word}": ["yes"] for name, word in numbers.items()}
        rule = through_a_file(*(each.sent for each in trials), cause=cause | {"kind": ["error"]})
        assert rule.matches(trial.facts | {"kind": "error"})
    assert all(is_same(w.case(), t.sent) for w, t in zip(rule.witness, trials, strict=True))


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=DTYPES)
@settings(max_examples=10)
@given(data=st.data())
def test_a_witness_keeps_every_bit(dtype, data):
    if dtype.hasobject:
        values = np.array([*data.draw(st.lists(st.text(), max_size=4)), "'", "\x7f\x1b", ""], dtype)
    elif dtype.kind == "b":
        values = np.array([True, False])
    else:
        # NaNs of each sign and payload, infinities, subnormals and -0.0 all begin like these.
        tops = [0x7FF0, 0x7FF8, 0xFFF8, 0x7F80, 0x7FC0, 0xFFC0, 0x7C00, 0x7E00, 0xFFFF, 0x8000, 0]
        size = max(2, dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize)
        special = np.array(
            [top << 8 * size - 16 | low for top in tops for low in (0, 1)], f"u{size}"
        )
        raw = special.tobytes() + data.draw(st.binary(min_size=32, max_size=32))
        values = np.frombuffer(raw, dtype)
    case = Case.of("Trilu", 14, {"input": values.reshape(1, -1)})
    assert is_same(through_a_file(case).witness[0].case(), case)


def test_a_large_witness_is_written_if_it_repeats():
    periodic = Case.of("Trilu", 14, {"input": np.resize(np.float32([0.1, -0.0, 0]), (1031, 1024))})
    (witness,) = through_a_file(periodic).witness
    assert witness.inputs["input"].values == "[0.1, -0.0, 0.0]"
    assert is_same(witness.case(), periodic)
    periodic.data[-1, -1] = 5
    assert witness_of(periodic) is None


def test_conditions_are_written_in_their_natural_order_and_spelling():
    cause = {
        "message": ['no "kernel"'],
        "upper": ["0"],
        "batch_dims": ["8", "10", "2"],
        "dtype": ["int8", "float32"],
        "rows > columns": ["no"],
        "empty": ["no"],
        "kind": ["error"],
        "op": ["Trilu"],
    }
    assert rule_text(Rule(0, "Why", [cause], "id"), WORDS).splitlines()[3:] == [
        'op = "Trilu"',
        'kind = "error"',
        "batch_dims = [2, 8, 10]",
        'dtype = ["float32", "int8"]',
        'empty = "no"',
        '"rows > columns" = false',
        "upper = 0",
        "message = 'no \"kernel\"'",
    ]
    assert through_a_file(cause=cause).causes[0]["batch_dims"] == ["2", "8", "10"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_finding_of_any_kind_gets_a_rule_that_covers_it(build, tmp_path, kind):
    facts = Trial(build.case()).facts | {"kind": kind, "effect": "a; b"}
    finding = build.finding(kind=kind, features=facts)
    text = updated(build.report(finding), "", build.store(build.report(finding), tmp_path))
    (rule,) = parse_known(text, WORDS).rules
    assert rule.matches(facts) and is_same(rule.witness[0].case(), build.case(reduction="add"))


OLD = """# Ours.
version = 1  # the format

# About a.
[[rule]]
id = "a"
reason = '''
[[rule]]
is only text here'''
op = "Trilu"   # as yet

# Loose.

# About c.
[[rule]]
id = "c"
reason = "Gone"
op = "Gather"

# The end.
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_update_touches_only_what_changed(build, newline):
    report = build.report(build.finding("b", cause={"depth": ["2"]}), fixed=["c"])
    added = '[[rule]]\nid = "b"\nreason = "Wrong values"\nop = "ScatterND"\nkind = "wrong-values"\n'
    wanted = OLD[: OLD.index("# About c")].replace("version = 1", "version = 2")
    wanted += f"# The end.\n\n{added}depth = 2\n"
    assert updated(report, OLD.replace("\n", newline)) == wanted.replace("\n", newline)


def test_rules_that_cannot_be_edited_are_not_lost(build):
    with pytest.raises(ValueError, match=r"needs a line \[\[rule\]\]"):
        updated(build.report(), 'rule = [{reason = "Why", op = "Trilu"}]')


def recorded(build, **run):
    report = build.report(**{"max_opset": 24} | run)
    report.operators["ScatterND"].record = {"abc": f"..{run}".replace(" ", "")}
    return report


def test_equal_lists_of_dtypes_are_written_once_and_errors_are_not_computed(build):
    report = recorded(build)
    report.operators["ScatterND"].uncompared = {"bool|add": 5}
    text = updated(report, "")
    assert 'computed."add mul" = ["int8"]\n# ' in text and text.splitlines()[-1].startswith("cases")
    assert parse_known(text, WORDS).worked["ScatterND"].computed == {
        "add": ["int8"],
        "mul": ["int8"],
    }


@pytest.mark.parametrize(
    ("run", "is_replaced"),
    [
        ({"seed": 3}, True),
        ({"effort": "deep"}, True),
        ({"max_opset": 18, "lacking": ["opsets after 18"]}, True),
        ({"max_opset": 18}, False),
        ({"effort": "quick"}, False),
        ({"picks_tests": True}, False),
    ],
)
def test_a_run_that_drew_less_does_not_replace_a_record(build, run, is_replaced):
    old = updated(recorded(build), "")
    assert (updated(recorded(build, **run), old) != old) == is_replaced


def test_an_operator_that_is_now_declared_lacking_leaves_the_record(build):
    report = Report(run=build.run(lacking=["ScatterND"]))
    text = updated(report, updated(recorded(build), ""))
    assert not parse_known(text, WORDS).worked["ScatterND"].was_computed("int8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"colums % 4" = 3', "did you mean 'columns'?"),
        ('"columns % 4" = 4', "remainders from 0 to 3"),
        ('"columns % 0" = 0', "must divide by"),
        ('"columns % rows" = 0', "must divide by"),
        ('"rows > columns" = 1', "true or false"),
        ('id = "a"\n[[rule]]\nid = "a"\nreason = "x"\nop = "Trilu"', "rule 1 has the id 'a' too"),
        ("WITNESS [1]", "needs a name"),
        ('id = "a"\nWITNESS [1.5]', "not a list of int8"),
        ('id = "a"\nWITNESS [300]', "not a list of int8"),
        ('id = "a"\nWITNESS [1, 2, 3]', "3 values do not fill"),
        ('id = "a"\nWITNESS []', "0 values do not fill"),
        (
            '[worked.Trilu]\nseed = 0\neffort = "quick"\ndtypes = []\nmax_opset=9\ncases = "eNpd"',
            "damaged",
        ),
    ],
)
def test_a_mistake_in_what_version_2_added_is_named(line, message):
    witness = '[[rule.witness]]\nop = "Trilu"\nopset = 14\n'
    witness += r'inputs.input = {dtype = "int8", shape = [1, 2], values = "\1"}'
    text = '[[rule]]\nreason = "x"\nop = "Trilu"\n' + re.sub("WITNESS (.*)", witness, line)
    with pytest.raises(FileError, match=re.escape(message)):
        parse_known(text, WORDS)


def test_an_expression_may_be_spaced_in_any_way():
    (rule,) = parse_known('[[rule]]\nreason = "x"\n"columns%4" = [1, 3]', WORDS).rules
    assert rule.causes == [{"columns % 4": ["1", "3"]}]
    assert [rule.matches({"#columns": n}) for n in "567"] == [True, False, True]


ZEROS, ONES, TWOS = (record.wrong(2, bytes([n, n])) for n in range(3))


@pytest.mark.parametrize(
    ("then", "now", "is_worse"),
    [
        (record.PASSED, ZEROS, True),
        (ZEROS, ONES, True),
        (ONES, TWOS, True),
        (ONES, ZEROS, False),
        (ONES, record.wrong(3, b""), True),
        (ONES, record.wrong(1, b"1"), False),
        (record.OTHER_FAILURE, record.CRASH, True),
        (ONES, record.DECLINED, True),
        (record.ADVISORY, record.DECLINED, True),
        (record.ACCEPTED, record.DECLINED, False),
        (record.CRASH, record.DECLINED, False),
        (record.DECLINED, ONES, False),
        (record.UNJUDGED, record.HANG, False),
    ],
)
def test_what_counts_as_worse(then, now, is_worse):
    assert bool(record.how_it_worsened(then, now)) == is_worse


@pytest.mark.parametrize(("now", "losses"), [(".-!", []), ("--!", ["ScatterND: 1 planned case"])])
def test_compare_sees_a_single_declined_case_on_the_same_plan(build, now, losses):
    reports = [build.report(), build.report()]
    for report, symbols in zip(reports, (".-!", now), strict=True):
        report.operators["ScatterND"].record = {"abc": symbols}
    assert Comparison([Path("a"), Path("b")], reports).losses == losses
