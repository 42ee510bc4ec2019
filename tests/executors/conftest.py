import importlib.metadata
import subprocess
import sysconfig
import textwrap
import venv
from pathlib import Path

import numpy as np
import pytest

from opconform.reference.case import Case

ROOT = Path(__file__).parents[2]
PRELUDE = """\
import os, signal, subprocess, sys, time
import numpy as np
from opconform.executors.protocol import Broken, Description, Executor, Unsupported
"""


@pytest.fixture
def write(tmp_path):
    """Write an executor's source and return its spec."""

    def write(source, name="run"):
        (tmp_path / "mine.py").write_text(PRELUDE + textwrap.dedent(source))
        return f"{tmp_path / 'mine.py'}:{name}"

    return write


@pytest.fixture
def trilu():
    """Make the (model, feeds) of a Trilu case on a square matrix of ones."""

    def trilu(size=2):
        case = Case.of("Trilu", 14, {"input": np.ones((size, size), np.float32)})
        return case.model().SerializeToString(), case.feeds()

    return trilu


@pytest.fixture(scope="session")
def c_example(tmp_path_factory):
    program = tmp_path_factory.mktemp("example") / "trilu"
    subprocess.run(["cc", "-Wall", "-Werror", "-o", program, ROOT / "examples/trilu.c"], check=True)
    return f"cmd:{program}"


@pytest.fixture
def runtimes(monkeypatch):
    """Point onnxruntime's WebGPU provider at SwiftShader, and tfjs-webgl at its scripts."""
    monkeypatch.setenv("NODE_PATH", str(ROOT / "node_modules"))
    driver = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
    if driver.exists():
        monkeypatch.setenv("VK_DRIVER_FILES", str(driver))
        monkeypatch.setenv("VK_ICD_FILENAMES", str(driver))


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """An interpreter with numpy, onnx and onnxruntime, and neither opconform nor what it needs."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for name in ("numpy", "onnx", "protobuf", "ml_dtypes", "typing_extensions", "onnxruntime"):
        installed = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            (packages / top).symlink_to(installed.locate_file(top))
    return str(folder / "bin/python")
