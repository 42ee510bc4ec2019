"""What the command says to a mistyped line."""

import pytest


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--excutor", "mine.py:run"), "unknown option '--excutor'; did you mean '--executor'?"),
        (("--seed=3",), "unknown option '--seed'; did you mean '--hypothesis-seed'?"),
        (("--op", "Trilu", "Gather"), "'Gather' needs an option before it"),
    ],
)
def test_a_stray_word_is_refused_in_one_line(opconform, words, message):
    done = opconform("run", *words)
    (line,) = done.text.splitlines()
    assert done.returncode == 4 and message in line
