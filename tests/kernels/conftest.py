import shutil

import pytest

from opconform.kernels import Device
from opconform.kernels.package import BUILT_IN


@pytest.fixture(scope="session")
def device():
    return Device.open(scrub=True)


@pytest.fixture
def own_package(tmp_path):
    """A kernel author's copy of the ScatterND package."""
    return shutil.copytree(BUILT_IN / "ai.onnx.ScatterND", tmp_path / "ai.onnx.ScatterND")
