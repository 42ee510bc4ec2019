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


@pytest.fixture
def acme(opconform):
    """A short run of Trilu on one of acme.py's runtimes, in one process unless told otherwise."""

    def acme(name, *words, op="Trilu", dtype="float32", isolated=False, **keywords):
        options = ["--executor", f"{FAULTS.with_name('acme.py')}:{name}", "--effort", "quick", "-q"]
        options += [f"--{flag}={value}" for flag, value in (("op", op), ("dtype", dtype)) if value]
        if not isolated:
            options.append("--in-process")
        return opconform("run", *options, *words, **keywords)

    return acme
