"""TensorFlow.js is blamed only for what its documentation does not allow."""

import numpy as np
import pytest

from opconform.executors.runner import open_runner
from opconform.reference.case import Case


@pytest.fixture(scope="module")
def scatter(pytestconfig):
    options = {"node_modules": str(pytestconfig.rootpath / "node_modules")}
    with open_runner("tfjs-webgl", options) as runner:

        def scatter(index, reduction, index_type=np.int64, update_type=np.float32):
            inputs = {
                "data": np.ones((2, 3), np.float32),
                "indices": np.array([index], index_type),
                "updates": np.array([5], update_type),
            }
            case = Case.of("ScatterND", 16, inputs, {"reduction": reduction})
            return runner.run(case.model().SerializeToString(), case.feeds())[0]

        yield scatter


@pytest.mark.parametrize(("reduction", "written"), [("none", 5), ("add", 6)])
def test_a_negative_index_counts_from_the_end(scatter, reduction, written):
    assert scatter([-2, -1], reduction).output.tolist() == [[1, 1, written], [1, 1, 1]]
    assert scatter([1, -3], reduction).output.tolist() == [[1, 1, 1], [written, 1, 1]]


@pytest.mark.parametrize("index", [[2, 0], [0, 3], [-3, 0], [0, -4], [0, 2**32]])
def test_an_index_out_of_bounds_is_declined(scatter, index):
    assert scatter(index, "none").status == "unsupported"


@pytest.mark.parametrize("types", [(np.int32, np.float32), (np.int64, np.int32)])
def test_the_adapter_converts_no_invalid_type_into_a_valid_one(scatter, types):
    assert scatter([0, 0], "add", *types).status == "error"
