"""The wgpu executor's side of the protocol."""

import numpy as np
import onnx.parser
import pytest

from opconform.executors.protocol import Unsupported
from opconform.executors.wgpu import WgpuExecutor
from opconform.kernels import PackageError
from opconform.kernels.launch import Launch
from opconform.kernels.package import BUILT_IN
from opconform.reference.case import Case


def scatter(dtype="float32"):
    data, updates = np.array([1, 2], dtype), np.array([5], dtype)
    inputs = {"data": data, "indices": np.array([[1]]), "updates": updates}
    case = Case.of("ScatterND", 18, inputs, {"reduction": "add"})
    return case.model(), case.feeds()


def test_without_features_only_portable_variants_run():
    executor, (model, feeds) = WgpuExecutor(features="none"), scatter()
    variants = executor.variants(model, feeds)
    assert set(variants) <= set(executor.describe().variants["ScatterND"]) - {"atomic-float"}
    assert variants[0] == "scan"
    for variant in variants:
        assert executor.run_variant(model, feeds, variant)[0].tolist() == [1, 7]
        assert "@compute" in executor.source(model, feeds, variant)


def test_other_dtypes_and_operators_are_unsupported(own_package):
    executor = WgpuExecutor(packages=str(own_package))
    assert list(executor.describe().variants) == ["ScatterND"]
    with pytest.raises(Unsupported, match="float64"):
        executor.run(*scatter("float64"))
    trilu = Case.of("Trilu", 14, {"input": np.eye(2, dtype=np.float32)}, {})
    with pytest.raises(Unsupported, match="no kernel package for Trilu"):
        executor.run(trilu.model(), trilu.feeds())


def test_a_bad_package_stops_the_start(own_package):
    (own_package / "manifest.json").write_text("{}")
    with pytest.raises(PackageError, match=r"manifest\.json: domain: Field required"):
        WgpuExecutor(packages=str(own_package))


def test_a_graph_gets_the_outputs_that_it_lists_in_its_own_order():
    text = """<ir_version: 10, opset_import: ["" : 13]>
        g (float[3] x) => (float[1] c, float[1] a) { a, b, c = Split(x) }"""
    outputs = WgpuExecutor().run(onnx.parser.parse_model(text), {"x": np.float32([1, 2, 3])})
    assert [output.tolist() for output in outputs] == [[3], [1]]


def test_the_declared_dtypes_are_those_of_the_data():
    limits = WgpuExecutor(packages=str(BUILT_IN / "ai.onnx.Where")).describe().limits
    assert {"float16", "bool"} < set(limits.dtypes)


@pytest.mark.parametrize("calls", ["arrays", "queued", "in-place"])
def test_calls_go_the_way_that_was_asked_for(calls, monkeypatch):
    overwrote, queue = [], Launch.queue

    def watch(launch, inputs):
        outputs = queue(launch, inputs)
        overwrote.append(outputs["output"] is inputs["data"])
        return outputs

    monkeypatch.setattr(Launch, "queue", watch)
    assert WgpuExecutor(calls=calls).run(*scatter())[0].tolist() == [1, 7]
    assert overwrote == {"arrays": [], "queued": [False], "in-place": [True]}[calls]


@pytest.mark.parametrize(
    ("calls", "ops"),
    [("queued", "Gather,Pad,Split,Reshape"), ("in-place", "ScatterND,TensorScatter")],
)
def test_the_kernels_conform_on_device_tensors(opconform, calls, ops):
    options = ["--op", ops, "--dtype", "float16,int32", "-k", "not graphs and not cliffs"]
    done = opconform(
        "run", "--effort=quick", "--pedantic", f"--executor-option=calls={calls}", *options
    )
    assert done.report.verdict == "conforms", done.text
