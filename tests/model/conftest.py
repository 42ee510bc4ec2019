import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import numpy_helper

# An embedding, a MatMul, and the dynamic reshape that exporters write.
ENCODER = """
encoder (int64[batch, length] ids, int64[batch, length] mask) => (float[batch, 2, length, 4] y) {
    embedded = Gather(table, ids)
    weights = Cast<to = 1>(mask)
    last = Constant<value = int64[1] {-1}>()
    column = Unsqueeze(weights, last)
    masked = Mul(embedded, column)
    mixed = MatMul(masked, mixer)
    shape = Shape<end = 2>(mixed)
    heads = Constant<value_ints = [2, 4]>()
    target = Concat<axis = 0>(shape, heads)
    split = Reshape(mixed, target)
    y = Transpose<perm = [0, 2, 1, 3]>(split)
}
"""


@pytest.fixture
def save(tmp_path):
    """Write a model from ONNX's text. Keywords are its weights."""

    def save(text, opset=18, external=False, **weights):
        imports = f'"": {opset}, "local": 1'
        model = onnx.parser.parse_model(f"<ir_version: 8, opset_import: [{imports}]> {text}")
        model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in weights.items())
        path = tmp_path / "model" / "model.onnx"
        path.parent.mkdir(exist_ok=True)
        onnx.save(model, path, save_as_external_data=external, location="data", size_threshold=0)
        return path

    return save


@pytest.fixture
def weights():
    rng = np.random.default_rng(0)
    shapes = {"table": (3000, 8), "mixer": (8, 8)}
    weights = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    weights["table"][2000, 3] = 77.25  # by which a fault of runtimes.py knows it
    return weights


@pytest.fixture
def encoder(save, weights):
    return save(ENCODER, **weights)


@pytest.fixture
def external_encoder(save, weights):
    return save(ENCODER, external=True, **weights)
