"""A bug report for the user's own runtime."""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

import pytest

from opconform.executors.runner import open_runner

# Each is wrong in Trilu's first element, unless the environment says that it was fixed.
FAULTY = '''
TEXT = """two
lines"""

def function(model, feeds, by):
    import onnxruntime
    assert TEXT == "two\\nlines"
    if os.environ.get("ACME") == "declines":
        raise Unsupported("not any more")
    outputs = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    if outputs[0].size and os.environ.get("ACME") != "fixed":
        outputs[0].flat[0] = int(by)
    return outputs

class Variants(Executor):
    def __init__(self, by): self.by = by
    def run(self, model, feeds): raise AssertionError
    def variants(self, model, feeds): return ["only"]
    def run_variant(self, model, feeds, variant): return function(model, feeds, self.by)

class Backend:
    def __init__(self, model, by): self.model, self.by = model, by
    @classmethod
    def prepare(cls, model, device, by): return cls(model, by)
    def run(self, inputs):
        names = [value.name for value in self.model.graph.input]
        return function(self.model, dict(zip(names, inputs)), self.by)

if __name__ == "__main__":
    sys.exit("not to be run")
'''


@pytest.fixture(autouse=True)
def no_traces(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr(sys, "path", list(sys.path))


def describe(spec, **options):
    with open_runner(spec, options, in_process=True) as runner:
        return runner.description


@pytest.mark.parametrize("name", ["function", "Variants", "Backend"])
def test_repro_needs_neither_opconform_nor_the_file(write, tmp_path, bare_python, name):
    command = [
        Path(sys.executable).with_name("opconform"),
        "run",
        "--executor",
        write(FAULTY, name),
    ]
    command += ["--executor-option", "by=77", "--op", "Trilu", "--dtype", "float32"]
    subprocess.run([*command, "-k", "Trilu-float32", "-x"], cwd=tmp_path, capture_output=True)
    (tmp_path / "mine.py").unlink()
    repro = next(
        path for path in tmp_path.rglob("repro.py") if (path.parent / "judged.pb").exists()
    )
    assert str(tmp_path) not in repro.read_text()
    outcomes = {"": (1, "got 77"), "fixed": (0, "did not show"), "declines": (0, "not any more")}
    for state, (code, words) in outcomes.items():
        environment = {"ACME": state, "ORT_DISABLE_TELEMETRY": "1"}
        done = subprocess.run([bare_python, repro], env=environment, capture_output=True, text=True)
        assert (done.returncode, words in done.stdout) == (code, True), done.stdout + done.stderr


def test_the_versions_are_those_of_the_libraries_that_the_file_imports(write):
    versions = describe(write(f"import json, re\n{FAULTY}", "function"), by="1").versions
    assert list(versions) == ["python", "numpy", "onnx", "onnxruntime"]
    assert versions["onnxruntime"] == importlib.metadata.version("onnxruntime")


@pytest.mark.parametrize(
    "line",
    [
        "import helper_beside_it",
        "open(__file__)",
        "from opconform.reference.case import Case",
        "import opconform.executors.protocol",
    ],
)
def test_a_file_that_needs_others_does_not_stand_alone(write, tmp_path, line):
    (tmp_path / "helper_beside_it.py").touch()
    assert describe(write("def run(model, feeds): pass")).standalone
    assert not describe(write(f"def run(model, feeds): {line}")).standalone
