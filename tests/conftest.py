import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from opconform.reports.store import read_report

ROOT = Path(__file__).parents[1]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of each loaded module outside site-packages, so a seeded test
# would depend on which tests its worker ran before it. It has no setting for that.
assert providers.is_local_module_file
providers.is_local_module_file = lambda path: False
# Options meant for this run of pytest must not reach the runs that tests start.
os.environ.pop("PYTEST_ADDOPTS", None)
# Tests run `opconform` and `pytest` by name, as users do.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="session")
def parsed_literals(tmp_path_factory):
    return tmp_path_factory.mktemp("literals")


@pytest.fixture
def share_literals(tmp_path, parsed_literals):
    """Or Hypothesis would parse all our modules anew in each test's folder."""
    (tmp_path / ".hypothesis").mkdir(exist_ok=True)
    (tmp_path / ".hypothesis/constants").symlink_to(parsed_literals)


@pytest.fixture
def opconform(tmp_path, share_literals):
    """Run the command in an empty folder. The result has `.report` where one was written."""

    def opconform(*words, report="conformance-report"):
        done = subprocess.run(
            ["opconform", *map(str, words)], cwd=tmp_path, capture_output=True, text=True
        )
        done.text = done.stdout + done.stderr
        if (tmp_path / report / "report.json").exists():
            done.report = read_report(tmp_path / report)
        return done

    return opconform
