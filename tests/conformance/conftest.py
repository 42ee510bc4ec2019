from pathlib import Path

import pytest

FAULTS = Path(__file__).with_name("faults.py")


@pytest.fixture
def run(opconform):
    """Run a planted fault through the suite; at quick effort unless told otherwise."""

    def run(fault, op, *words, **keywords):
        options = ("--executor", f"{FAULTS}:{fault}", "--op", op, "--effort", "quick", "-q")
        return opconform("run", *options, *words, **keywords)

    return run
