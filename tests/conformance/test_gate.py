"""A team's days with `--known`: the runtime changes, and the run is red just when it got worse."""

import os
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from opconform.conformance import cli
from opconform.conformance.operators import SUBJECTS
from opconform.conformance.run.facts import vocabulary
from opconform.conformance.run.link import Answer
from opconform.conformance.run.outcome import assess
from opconform.conformance.run.record import symbol
from opconform.conformance.run.trial import Trial
from opconform.executors.runner import Reply
from opconform.reference.case import Case
from opconform.reports import record
from opconform.reports.known import load_known
from opconform.reports.model import Report
from opconform.reports.store import read_report

EXECUTOR = f"--executor={Path(__file__).with_name('gated.py')}:run"
NEW_SEED = "--hypothesis-seed=7"
ANY_TRILU = '[[rule]]\nreason = "Trilu is broken"\nop = "Trilu"\n'


@dataclass
class Done:
    status: int
    text: str
    report: Report

    def found(self, severity="failed"):
        return [finding for finding in self.report.findings if finding.severity == severity]

    def is_green(self):
        assert self.status == self.report.exit_status, self.text
        return self.status == 0


@dataclass
class Team:
    """Each run has an empty report folder, as in CI."""

    folder: Path

    @property
    def file(self):
        return self.folder / "known.toml"

    @property
    def report(self):
        return self.folder / "conformance-report"

    @property
    def known(self):
        return load_known(self.file, vocabulary(SUBJECTS.values()))

    def run(
        self, bugs, *words, op="Trilu", dtype="int32,int8", isolated=False, luck="", keep=False
    ):
        if not keep:
            shutil.rmtree(self.report, ignore_errors=True)
        options = [EXECUTOR, f"--op={op}", f"--dtype={dtype}", "--effort=quick", "-q", *words]
        options += [] if isolated else ["--in-process"]
        options += ["--known=known.toml"] if self.file.exists() else []
        done = subprocess.run(
            ["opconform", "run", *options],
            cwd=self.folder,
            env=os.environ | {"BUGS": bugs, "LUCK": luck},
            capture_output=True,
            text=True,
        )
        text = done.stdout + done.stderr
        assert "error in opconform" not in text, text
        return Done(done.returncode, text, read_report(self.report))

    def accept(self):
        """Write or update the file from the last run. A second go changes nothing."""
        flag = "--update" if self.file.exists() else "--output"
        assert cli.main(["known", str(self.report), f"{flag}={self.file}"]) == 0
        written = self.file.read_bytes()
        assert cli.main(["known", str(self.report), f"--update={self.file}"]) == 0
        assert self.file.read_bytes() == written

    def outdate_the_record(self):
        """As if a later version of opconform drew other cases."""
        text = self.file.read_text()
        cases = tomllib.loads(text)["worked"]["Trilu"]["cases"]
        stale = {f"0{name}": symbols for name, symbols in record.unpacked(cases).items()}
        self.file.write_text(text.replace(cases, record.packed(stale)))


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


@pytest.fixture(scope="module")
def tail_file(tmp_path_factory):
    team = Team(tmp_path_factory.mktemp("tail"))
    assert len(team.run("tail").found()) == 1
    team.accept()
    return team.file.read_text()


@pytest.fixture
def tail(team, tail_file):
    """A team that knows that its Trilu drops the last column when `columns % 4 == 3`."""
    team.file.write_text(tail_file)
    return team


def test_an_unchanged_runtime_is_green_and_leaves_the_file_as_it_is(tail, tail_file):
    done = tail.run("tail", "-n2")
    assert done.is_green() and len(done.found("known")) == 1, done.text
    assert not done.report.run.notes and not done.report.run.fixed
    tail.accept()
    assert tail.file.read_text() == tail_file


@pytest.mark.parametrize("words", [(), (NEW_SEED,)])
def test_a_second_fault_inside_a_rule_is_red(tail, words):
    done = tail.run("tail head", *words)
    assert not done.is_green() and any(each.is_regression for each in done.found()), done.text


def test_a_filtered_run_is_held_to_the_record_and_does_not_shrink_it(tail, tail_file):
    done = tail.run("tail head", "-k", "every_bin", dtype="int32")
    assert not done.is_green() and any(each.is_regression for each in done.found()), done.text
    assert not done.report.run.notes
    worked = tail.known.worked
    tail.accept()
    assert tail.known.worked == worked


def test_a_rule_written_by_hand_excuses_no_regression(team):
    team.file.write_text("version = 1\n# Ours.\n" + ANY_TRILU)
    assert team.run("tail lower").is_green()
    team.accept()
    assert team.file.read_text().startswith(f"version = 2\n\n# Ours.\n{ANY_TRILU}\n[worked.Trilu]")
    # What passed is wrong, and what raised an error is now wrong in silence.
    for bugs, then in (("tail lower wide", "passed"), ("tail lower-wrong", "failed in another")):
        done = team.run(bugs, "-k", "not search")
        assert not done.is_green() and all(each.is_regression for each in done.found())
        assert f"this case {then}" in done.text or "fewer wrong" in done.text, done.text
    # An advisory is no failure, inside a rule or outside.
    done = team.run("tail lower lax", "-k", "refuses_invalid or every_bin")
    assert done.is_green() and done.found("advisory"), done.text


@pytest.mark.parametrize(
    ("bug", "words"),
    [("no-rank-5", ()), ("no-rank-5", (NEW_SEED,)), ("no-int8", (NEW_SEED,)), ("lacks-int8", ())],
)
def test_declining_what_was_computed_is_red(tail, bug, words):
    done = tail.run(f"tail {bug}", *words)
    assert not done.is_green() and done.report.verdict == "fails", done.text
    if "int8" in bug:
        tail.accept()
        done = tail.run(f"tail {bug}", *words, "-k", "known or computed or every_bin or int8")
        assert done.is_green(), done.text
    if bug == "no-int8":  # though its empty cases pass
        assert "declines int8 altogether" in done.text


def test_a_declined_witness_is_not_a_fix(tail):
    (rule,) = tail.known.rules
    done = tail.run("tail no-odd", "-k", "known_faults")
    assert not done.is_green() and [each.kind for each in done.found()] == ["declined"]
    assert (done.report.run.fixed, done.report.run.lapsed) == ([], [rule.id])


def test_a_mended_fault_no_longer_excuses_another_error(team):
    team.run("lower tail")
    team.accept()
    rules = {rule.causes[0]["kind"][0]: rule for rule in team.known.rules}
    text = team.file.read_text().replace("[[rule]]", "# See the tracker.\n[[rule]]")
    team.file.write_text(text.replace(rules["wrong-values"].reason, "Bug 12"))

    done = team.run("lower-again tail")
    assert not done.is_green() and [each.kind for each in done.found()] == ["error"], done.text
    assert (done.report.run.fixed, done.report.run.lapsed) == ([], [rules["error"].id])
    team.accept()
    assert {rule.reason for rule in team.known.rules} == {"Bug 12", done.found()[0].summary}
    assert team.file.read_text().count("# See the tracker.") == 1

    # The lower triangle now shows the other known fault, which is no regression.
    done = team.run("tail")
    assert not any(each.is_regression for each in done.found()), done.text
    assert f"fixed, as its witness now passes: {done.report.run.fixed[0]}" in done.text
    team.accept()
    assert {rule.causes[0]["kind"][0] for rule in team.known.rules} == {"wrong-values"}
    assert "Bug 12" in team.file.read_text()


def test_a_known_fault_is_known_under_every_reduction_and_other_operators_are_left_alone(tail):
    before = tail.known
    tail.run("negative", op="ScatterND", dtype="int32")
    tail.accept()
    assert tail.known.worked["Trilu"] == before.worked["Trilu"]
    assert [rule.witnessed_op for rule in tail.known.rules] == ["ScatterND", "Trilu"]
    done = tail.run("negative", NEW_SEED, op="ScatterND", dtype="int32")
    assert done.is_green() and not done.report.run.unused_rules, done.text


def test_a_known_fault_is_known_under_another_operator_unless_that_got_worse(team):
    assert len(team.run("folded", op="Trilu,ScatterND").found()) == 2
    team.accept()
    # As if the recorded run had drawn no empty constant for ScatterND.
    head, _, trilu = team.file.read_text().split("[[rule]]")
    team.file.write_text(f"{head}[[rule]]{trilu}")
    done = team.run("folded", op="ScatterND")
    (known,) = done.found("known")
    assert done.is_green() and known.depends.startswith("only with an empty constant"), done.text

    team.run("", op="ScatterND")
    team.accept()
    done = team.run("folded", op="ScatterND")
    assert not done.is_green() and all(each.is_regression for each in done.found()), done.text


def test_a_rule_that_is_too_narrow_holds_only_beside_the_record(tail):
    narrow = tail.file.read_text().replace(
        '"columns % 4" = 3\n', '"columns % 4" = 3\nupper = 1\n', 1
    )
    tail.file.write_text(narrow)
    done = tail.run("tail")
    assert done.is_green() and len(done.found("known")) == 1, done.text
    tail.outdate_the_record()
    assert not tail.run("tail").is_green()


def test_a_missing_check_is_known_for_every_way_past_it(team):
    def run(luck=""):
        tests = ("-k", "known or refuses_invalid or every_bin")
        return team.run("abort-high", *tests, op="ScatterND", isolated=True, luck=luck)

    assert len(run().found()) == 1
    team.accept()
    done = run("worse")
    assert done.found() and all(each.is_regression for each in done.found()), done.text
    team.file.write_text(team.file.read_text().partition("[worked.")[0])
    assert run("worse").is_green()


def test_an_invalid_case_may_run_out_of_time_where_it_crashed(team):
    def run(luck=""):
        tests = ("-k", "known or test_refuses_invalid or rank", "--case-timeout=2")
        return team.run("runaway", *tests, dtype="int8", isolated=True, luck=luck)

    assert [finding.kind for finding in run().found()] == ["crash"]
    team.accept()
    done = run("slow")
    assert done.is_green() and not done.report.run.lapsed, done.text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (np.zeros((4, 0)), np.zeros((4, 1))),
        (np.ones((2, 3)), np.ones((3, 2))),
        (np.ones(7), np.ones(6)),
    ],
)
def test_another_shape_inside_a_known_wrong_type_is_worse(before, after):
    trial = Trial(Case.of("Trilu", 14, {"input": np.ones((1, 1), np.int8)}))
    then, now = (
        symbol(Answer(trial, assess(trial, [Reply("ok", "", (x,))]))) for x in (before, after)
    )
    assert record.how_it_worsened(then, now) and not record.how_it_worsened(then, then)


def test_shards_together_are_the_gate(tail):
    for number in (1, 2):
        tail.run("head", f"--shard={number}/2", NEW_SEED)
        tail.report.rename(tail.folder / f"shard{number}")
    shards = [str(tail.folder / f"shard{number}") for number in (1, 2)]
    assert cli.main(["known", shards[0], f"--update={tail.file}"]) == 4
    assert cli.main(["merge", *shards, f"--report={tail.report}"]) == 1
    tail.accept()
    assert tail.known.worked["Trilu"].seed == 7
    assert tail.run("head", NEW_SEED).is_green()


def test_another_version_of_opconform_does_not_void_the_file(tail):
    tail.outdate_the_record()
    done = tail.run("tail")
    assert done.is_green() and done.text.count("are not those on record") == 1, done.text
    done = tail.run("tail wide no-int8")
    assert {each.kind for each in done.found()} == {"wrong-values", "declined"}, done.text


HANG = """
[[rule]]
id = "trilu-hang"
reason = "Hangs"
op = "Trilu"
kind = "hang"
"columns % 4" = 3
holds = [64, 64]
[[rule.witness]]
op = "Trilu"
opset = 14
inputs.input = {dtype = "int32", shape = [1, 3], values = "[1]"}
"""


def test_only_cases_that_would_hang_are_skipped(team):
    def run(bugs, *words):
        done = team.run(bugs, "--case-timeout=3", *words, isolated=bool(bugs), dtype="int32")
        assert not done.found(), done.text
        return done, done.report.operators["Trilu"].record

    def symbols(cases):
        return "".join(cases[name] for name in sorted(cases))

    # With no witness to show that it hangs, a rule skips nothing.
    team.file.write_text(HANG.partition("[[rule.witness]]")[0])
    _, healthy = run("", "-k", "not search")
    assert record.HANG not in symbols(healthy)

    team.file.write_text(HANG)
    done, cases = run("hang")
    assert done.is_green() and "were not run: all hang" in done.text, done.text
    assert cases.keys() == healthy.keys()
    pairs = zip(symbols(healthy), symbols(cases), strict=True)
    assert {(then, now) for then, now in pairs if now != then} == {(record.PASSED, record.HANG)}
    assert symbols(cases).count(record.PASSED) > symbols(cases).count(record.HANG)
    team.accept()

    # Widened by hand, it still skips no case that passed.
    team.file.write_text(team.file.read_text().replace('"columns % 4" = 3\n', ""))
    assert run("hang", "-k", "not search")[1] == cases

    team.file.write_text(HANG.replace("[64, 64]", "[64, 63]"))
    done, _ = run("hang", "-k", "int32-upper")
    assert "not run" not in done.text and done.report.total.known


def test_a_run_that_gives_an_operator_up_for_its_hangs_is_not_green(team, monkeypatch):
    (team.folder / "impatient.py").write_text(
        "from opconform.conformance.plugin import admission\nadmission._MOST_FORESEEN_HANGS = 2\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(team.folder))
    team.file.write_text(HANG.replace("[64, 64]", "[64, 63]"))
    done = team.run("hang", "--case-timeout=3", "-pimpatient", isolated=True, dtype="int32")
    assert not done.found() and done.report.verdict == "incomplete", done.text
    assert not done.is_green() and "Trilu was given up" in done.text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([np.int32([1]), np.int8([2])], [np.int32([7]), np.int8([2])]),
        ([np.int8([7]), np.int8([2])], [np.int8([7]), np.int8([5])]),
    ],
    ids=["behind a wrong dtype", "in a later output"],
)
def test_the_record_sees_a_second_fault(before, after):
    inputs = {"input": np.int8([1, 2])}
    trial = Trial(Case.of("Split", 18, inputs, {"num_outputs": 2}, outputs=2))
    then, now = (
        symbol(Answer(trial, assess(trial, [Reply("ok", outputs=tuple(x))])))
        for x in (before, after)
    )
    assert record.how_it_worsened(then, now) and not record.how_it_worsened(then, then)


@pytest.mark.parametrize("bug", ["race", "stale", "unwritten"])
def test_known_faults_that_come_and_go_stay_green(team, bug):
    assert team.run(bug).found()
    team.accept()
    done = team.run(bug, NEW_SEED, luck="other")
    assert done.is_green() and not done.report.run.fixed, done.text


def test_pedantic_runs_know_advisories_too(team):
    tests = ("--pedantic", "-k", "known or refuses_invalid or every_bin")
    done = team.run("lax", *tests)
    (advisory,) = done.found("advisory")
    assert not done.is_green() and f"{advisory.id} --pedantic" in done.text, done.text
    team.accept()
    assert team.run("lax", *tests).is_green()


def test_a_killed_run_leaves_no_verdict_and_cannot_be_accepted(tail):
    assert tail.run("tail", "-k", "known_faults").report.verdict == "conforms"
    done = tail.run("kill", keep=True)
    assert done.status < 0 and done.report.verdict == "incomplete"
    assert "No verdict" in (tail.report / "summary.md").read_text()
    assert cli.main(["known", str(tail.report), f"--update={tail.file}"]) == 4
