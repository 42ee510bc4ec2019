"""--executor-python."""

import sysconfig
import venv

import pytest

from opconform.executors import isolation
from opconform.executors.runner import StartError, open_runner

LOOKS_AROUND = """
import importlib.util

def run(model, feeds):
    names = ("onnx", "mine_too", "psutil", "pytest", "wgpu", "kernels")
    raise Unsupported(" ".join([sys.executable, *filter(importlib.util.find_spec, names)]))
"""


@pytest.mark.parametrize("portable", sorted({isolation.PORTABLE, True}))
def test_a_file_runs_there_and_sees_none_of_our_libraries(
    write, trilu, bare_python, tmp_path_factory, monkeypatch, portable
):
    build = tmp_path_factory.mktemp("build")
    (build / "mine_too.py").touch()
    monkeypatch.setenv("PYTHONPATH", f"{build}:{sysconfig.get_path('purelib')}")
    monkeypatch.setattr(isolation, "PORTABLE", portable)
    with open_runner(write(LOOKS_AROUND), {}, python=bare_python) as runner:
        (reply,) = runner.run(*trilu())
    assert (reply.status, reply.message) == ("unsupported", f"{bare_python} onnx mine_too")


def test_a_built_in_adapter_runs_there(trilu, bare_python):
    with open_runner("onnxruntime", {}, python=bare_python) as runner:
        assert runner.run(*trilu())[0].output.tolist() == [[1, 1], [0, 1]]


def test_a_python_that_cannot_serve_names_the_cause(tmp_path, bare_python):
    venv.create(tmp_path, symlinks=True)
    causes = {
        str(tmp_path / "bin/python"): "No module named 'numpy'",
        str(tmp_path): "there is no program",
        "false": "exited with code 1",
        bare_python: "tract is not installed",
    }
    for python, cause in causes.items():
        with pytest.raises(StartError, match=cause):
            open_runner("tract", {}, python=python)
    with pytest.raises(StartError, match="both in this process and in another Python"):
        open_runner("tract", {}, python=bare_python, in_process=True)
