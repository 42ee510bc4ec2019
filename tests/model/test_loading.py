"""Models as exporters write them, and files that are none."""

import numpy as np
import onnx
import pytest

from opconform.conformance.pieces import weights as weights_module
from opconform.conformance.pieces.loading import load

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90387606\n"


def ops(model):
    return [node.op_type for node in model.nodes]


def relocate(path, location):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    path.write_bytes(model.SerializeToString())


def test_constant_nodes_become_weights(encoder):
    model = load(encoder)
    assert "Constant" not in ops(model)
    assert model.weights["heads"].tolist() == [2, 4]
    assert [(each.name, each.shape) for each in model.inputs] == [
        ("ids", ("batch", "length")),
        ("mask", ("batch", "length")),
    ]
    assert model.shapes["mixed"] == ("batch", "length", 8)
    assert model.proto.ByteSize() < 2000


@pytest.mark.parametrize("mapped_from", [1, 2**30])
def test_external_data_is_read(external_encoder, weights, monkeypatch, mapped_from):
    monkeypatch.setattr(weights_module, "_MAPPED_FROM", mapped_from)
    model = load(external_encoder)
    for name, tensor in weights.items():
        np.testing.assert_array_equal(model.weights[name], tensor, strict=True)


def test_a_model_and_its_data_may_be_links_into_one_folder(external_encoder, weights, tmp_path):
    for name in ("model.onnx", "data"):
        (tmp_path / "snapshot").mkdir(exist_ok=True)
        (tmp_path / "snapshot" / name).symlink_to(external_encoder.with_name(name))
    table = load(tmp_path / "snapshot" / "model.onnx").weights["table"]
    np.testing.assert_array_equal(table, weights["table"])


@pytest.mark.parametrize("way", ["up", "absolute", "link"])
def test_external_data_stays_in_the_models_folder(external_encoder, tmp_path, way):
    outside = external_encoder.with_name("data").rename(tmp_path / "data")
    if way == "link":
        external_encoder.with_name("data").symlink_to(outside)
    else:
        relocate(external_encoder, "../data" if way == "up" else str(outside))
    with pytest.raises(ValueError, match="inside the model's folder"):
        load(external_encoder)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "is missing"), (LFS, "Git LFS"), (b"1234", "cut short")]
)
def test_bad_external_data_is_named(external_encoder, content, cause):
    data = external_encoder.with_name("data")
    data.unlink()
    if content:
        data.write_bytes(content)
    with pytest.raises(ValueError, match=cause) as error:
        load(external_encoder)
    assert str(data) in str(error.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), (b"", "not an ONNX"), (b"PK\3\4 torch", "not an ONNX"), (LFS, "LFS")],
)
def test_a_file_that_is_no_model_is_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.onnx").write_bytes(content)
    with pytest.raises(ValueError, match=f"a.onnx: .*{cause}"):
        load(tmp_path / "a.onnx")


def test_local_functions_are_inlined(save):
    path = save("""
        g (float[2, 3] x) => (float[3, 2] y) { y = local.turn(x) }
        <domain: "local", opset_import: ["": 18]>
        turn (a) => (c) { b = Relu(a) c = Transpose(b) }""")
    assert ops(load(path)) == ["Relu", "Transpose"]


def test_an_old_opset_is_converted(save):
    text = "g (float[4] x) => (float[2] y) { y = Slice<starts = [1], ends = [3]>(x) }"
    model = load(save(text, opset=9))
    assert (model.written_at, model.opset, ops(model)) == (9, 11, ["Slice"])
    assert [model.weights[name].tolist() for name in model.nodes[0].input[1:3]] == [[1], [3]]


@pytest.mark.parametrize(("opset", "cause"), [(1, "Export it at a later one"), (999, "none after")])
def test_an_opset_out_of_reach_is_named(save, opset, cause):
    with pytest.raises(ValueError, match=f"opset {opset}.*{cause}"):
        load(save("g (float[4] x) => (float[4] y) { y = Pad<paddings = [0, 0]>(x) }", opset=opset))


def test_nodes_are_put_in_order(save):
    model = load(save("g (float[4] x) => (float[4] z) { z = Transpose(y) y = Relu(x) }"))
    assert ops(model) == ["Relu", "Transpose"]
    with pytest.raises(ValueError, match="reads 'w', which never gets a value"):
        load(save("g (float[4] x) => (float[4] z) { z = Transpose(w) }"))
