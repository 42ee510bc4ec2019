"""Hypothesis's database, profiles, seed, statistics and shrinker work in the search."""

import re

import pytest

ONE_TEST = ("-k", "search_matches")
STATISTICS = "--hypothesis-show-statistics"
PROFILES = """
from hypothesis import Phase, settings
# Not made from the profile in force, which on CI has no database.
usual = settings.get_profile("default")
settings.register_profile("few", usual, max_examples=30)
settings.register_profile("more", usual, max_examples=90)
settings.register_profile("saved", usual, phases=[Phase.reuse])
settings.register_profile("unshrunk", usual, max_examples=30, phases=[Phase.generate])
"""


@pytest.fixture
def search(acme, tmp_path, monkeypatch):
    (tmp_path / "profiles.py").write_text(PROFILES)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def search(name, profile, *words, **keywords):
        log = tmp_path / "cases.log"
        log.write_text("")
        options = ("-pprofiles", f"--hypothesis-profile={profile}", *ONE_TEST)
        done = acme(name, *options, *words, **keywords)
        done.cases = log.read_text().splitlines()
        return done

    return search


def test_a_profile_sets_the_number_of_examples_and_the_seed_picks_them(search):
    first = search("logs", "few", "--hypothesis-seed=1", STATISTICS)
    assert first.returncode == 0 and " 30 passing" in first.stdout, first.text
    assert first.report.total.answered == len(first.cases) == len(set(first.cases)) > 10
    again = search("logs", "few", "--hypothesis-seed=1", "--hypothesis-verbosity=verbose", "-s")
    assert again.cases == first.cases
    assert again.stdout.count("Draw 1: ") >= 30
    assert search("logs", "few", "--hypothesis-seed=2").cases != first.cases


def test_the_database_keeps_each_operators_failing_example(search):
    both = {"op": "Trilu,Gather"}
    assert search("copies", "few", **both).returncode == 1
    replayed = search("copies", "saved", STATISTICS, **both)
    assert {finding.op for finding in replayed.report.findings} == {"Trilu", "Gather"}
    assert "during reuse phase" in replayed.stdout and "during generate" not in replayed.stdout


def test_each_fault_is_shrunk_and_shown_and_the_search_goes_on(search, tmp_path):
    # The inquiry into one fault would come upon the other before Hypothesis does.
    (tmp_path / "no_leads.py").write_text(
        "from opconform.conformance.diagnose.group import Findings\n"
        "Findings._follow = lambda *_: ()\n"
    )
    done = search("has_two_faults", "few", STATISTICS, "-pno_leads")
    assert {finding.kind for finding in done.report.findings} == {"wrong-values", "error"}
    assert "Stopped because settings.max_examples" in done.stdout
    assert done.stdout.count("Found 1 distinct error") >= 2, done.text
    assert re.search(r"shrinks of which [1-9]\d* were successful", done.stdout)


@pytest.mark.parametrize("at", [21, -1], ids=["midway", "at the end"])
def test_a_fault_that_is_judged_late_still_reaches_hypothesis(search, tmp_path, at):
    drawn = search("logs", "more", "--hypothesis-seed=1").cases
    assert len(drawn) > 23, "past the examples that are judged at once"
    (tmp_path / "doomed").write_text(drawn[at])
    done = search("fails_on_one_case", "more", "--hypothesis-seed=1", STATISTICS)
    assert "1 failing" in done.stdout and "shrink phase" in done.stdout, done.text
    assert done.cases[: len(drawn[:at])] == drawn[:at] and done.report.total.failed


def test_a_profile_can_leave_out_hypothesis_shrinker(search):
    done = search("has_two_faults", "unshrunk", STATISTICS)
    assert len(done.report.findings) >= 2 and "shrink phase" not in done.stdout


def test_ctrl_c_while_hypothesis_shrinks_keeps_the_finding(search, tmp_path):
    (tmp_path / "keyboard.py").write_text(
        "from opconform.conformance.diagnose.reproduce import Reproduction\n"
        "def press(*_): raise KeyboardInterrupt\n"
        "Reproduction.is_alike = press\n"
    )
    done = search("copies", "few", "-pkeyboard")
    assert done.returncode == 2 and done.report.findings, done.text


def test_an_executor_that_cannot_start_again_is_no_failure_to_shrink(search, tmp_path):
    (tmp_path / "once.py").write_text(
        "from pathlib import Path\n"
        "from opconform.executors.protocol import Executor\n"
        "class Once(Executor):\n"
        "    def __init__(self): Path('licence').touch(exist_ok=False)\n"
        "    def run(self, model, feeds): return []\n"
    )
    done = search("right", "few", "--executor=once.py:Once")
    assert done.returncode == 4 and "cannot start" in done.text, done.text
    assert "opconform itself" not in done.text
