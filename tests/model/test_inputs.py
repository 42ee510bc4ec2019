"""The user's inputs as users save them, and drawn ones."""

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

from opconform.conformance.pieces.data import read_data
from opconform.conformance.pieces.engines import Refused
from opconform.conformance.pieces.loading import Input
from opconform.conformance.pieces.survey import Survey

INPUTS = [Input("ids", np.dtype("int64"), ("n", 3)), Input("a/b:0", np.dtype("float32"), ())]
IDS, SCALE = np.arange(6).reshape(2, 3), np.array(0.5, np.float32)


def write_pb(path, tensor, name=""):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(numpy_helper.from_array(tensor, name).SerializeToString())


def by_position(folder):
    for name, tensor in {"input_0": IDS, "input_1": SCALE, "output_0": SCALE}.items():
        write_pb(folder / f"{name}.pb", tensor)


def by_the_tensors_names(folder):
    write_pb(folder / "input_0.pb", SCALE, "a/b:0")
    write_pb(folder / "input_1.pb", IDS, "ids")


def loose_numpy(folder):
    np.save(folder / "input_0.npy", np.asfortranarray(IDS.astype(">i8")))
    np.save(folder / "input_1.npy", SCALE)
    (folder / "._input_0.npy").write_bytes(b"\0\5\x16\7 of macOS")
    (folder / "notes.txt").write_text("not a tensor")


def archive(folder):
    np.savez_compressed(folder / "first.npz", **{"a/b:0": SCALE, "ids": IDS})


@pytest.mark.parametrize("write", [by_position, by_the_tensors_names, loose_numpy, archive])
def test_every_form_gives_the_same_feeds(tmp_path, write):
    write(tmp_path)
    (data,) = read_data(tmp_path, INPUTS)
    assert list(data.feeds) == ["ids", "a/b:0"]
    for got, wanted in zip(data.feeds.values(), (IDS, SCALE), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
        assert got.flags.c_contiguous


def test_data_sets_come_in_the_order_of_their_numbers(tmp_path):
    for rows in (10, 2):
        write_pb(tmp_path / f"test_data_set_{rows}" / "input_0.pb", np.zeros((rows, 3), np.int64))
    assert [len(each.feeds["ids"]) for each in read_data(tmp_path, INPUTS[:1])] == [2, 10]


@pytest.mark.parametrize(
    "tensor", [np.array(["a", "é"], object), np.array([1.5], ml_dtypes.bfloat16)]
)
def test_types_that_numpy_saves_otherwise(tmp_path, tensor):
    np.save(tmp_path / "x.npy", tensor.astype(str) if tensor.dtype.hasobject else tensor)
    (data,) = read_data(tmp_path / "x.npy", [Input("x", tensor.dtype, None)])
    assert (data.feeds["x"].dtype, data.feeds["x"].tolist()) == (tensor.dtype, tensor.tolist())


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ({"idz": IDS, "a/b:0": SCALE}, "unknown input 'idz'; did you mean 'ids'"),
        ({"ids": IDS}, "no tensor for the input 'a/b:0'"),
        ({"ids": IDS.astype(np.int32)}, "'ids' must be int64, not int32"),
        ({"ids": IDS.T}, r"'ids' must have the shape \[n, 3\], not \[3, 2\]"),
        ({"ids": IDS[0]}, r"must have the shape \[n, 3\], not \[3\]"),
        ({"ids": np.array([{}])}, "pickled"),
    ],
)
def test_wrong_inputs_are_named(tmp_path, tensors, cause):
    np.savez(tmp_path / "set.npz", **tensors)
    with pytest.raises(ValueError, match=f"set.npz: .*{cause}"):
        read_data(tmp_path, INPUTS)


@pytest.mark.parametrize("name", ["ids.npy", "set.npz", "input_0.pb"])
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    np.save(tmp_path / "ids.npy", IDS)
    np.savez(tmp_path / "set.npz", ids=IDS)
    write_pb(tmp_path / "input_0.pb", IDS)
    whole = (tmp_path / name).read_bytes()
    for length in range(0, len(whole), 7):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"{name}: "):
            read_data(tmp_path / name, INPUTS[:1])


def test_a_folder_without_inputs_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="holds no inputs"):
        read_data(tmp_path, INPUTS)
    with pytest.raises(ValueError, match="No such file"):
        read_data(tmp_path / "absent", INPUTS)


def test_drawn_ids_span_their_table_and_masks_pad(encoder):
    survey = Survey(encoder, None, {"length": 40}, 0)
    feeds = survey.own[0].data.feeds
    assert feeds["ids"].shape == (2, 40)
    assert 0 <= feeds["ids"].min() < 500 < 2500 < feeds["ids"].max() < 3000
    assert feeds["mask"].sum(axis=1).tolist() == [40, 39]
    assert [each.data.feeds["ids"].shape for each in survey.near] == [(1, 20), (3, 41), (1, 1)]


@pytest.mark.parametrize("total", ["total_sequence_length", '"past_sequence_length + 1"'])
def test_a_decoders_mask_spans_its_cache_and_its_tokens(save, total):
    path = save(f"""
        g (float[batch, sequence_length] new, float[batch, past_sequence_length] past,
           float[batch, {total}] mask) => (float[batch, n] y)
        {{ all = Concat<axis = 1>(past, new) y = Mul(all, mask) }}""")
    survey = Survey(path, None, {}, 0)
    runs = (*survey.own, *survey.near)
    assert [each.data.feeds["mask"].shape[1] for each in runs] == [15, 7, 17, 2]


def test_sizes_are_tried_until_the_model_runs(save):
    text = "g (float[batch, ?] x) => (float[n, 32] y) { y = Reshape(x, to) }"
    survey = Survey(save(text, to=np.array([-1, 32])), None, {}, 0)
    assert survey.own[0].data.source == "drawn inputs with batch=1, x:1=64"
    assert [each.data.feeds["x"].shape for each in survey.near] == [(1, 32)]


def test_a_model_that_refuses_drawn_inputs_asks_for_data(save, tmp_path):
    path = save("g (float[6] x, int64[2] to) => (float[a, b] y) { y = Reshape(x, to) }")
    with pytest.raises(Refused, match=r"(?s)refuses drawn inputs: its Reshape node.*--data"):
        _ = Survey(path, None, {}, 0).own
    for to in ([2, 3], [2, 4]):
        np.savez(tmp_path / f"{to[1]}.npz", x=np.zeros(6, np.float32), to=np.array(to))
    assert Survey(path, tmp_path / "3.npz", {}, 0).own[0].exact == {0}
    with pytest.raises(Refused, match=r"refuses the inputs in .*4\.npz: its Reshape node"):
        _ = Survey(path, tmp_path / "4.npz", {}, 0).own


def test_an_unknown_dimension_is_named(encoder):
    with pytest.raises(ValueError, match="unknown dimension 'lenght'; did you mean 'length'"):
        Survey(encoder, None, {"lenght": 3}, 0)
