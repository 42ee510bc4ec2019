"""Kernel packages in Chromium's WebGPU."""

import sys
from contextlib import closing

import numpy as np
import pytest

from opconform.executors.protocol import Broken
from opconform.executors.runtimes.chromium import Chromium
from opconform.executors.webgpu_browser import BrowserDevice, BrowserExecutor, BrowserKernel
from opconform.kernels import DeviceError, InvalidCall, PackageError, UnsupportedCall
from opconform.kernels.cases import package_folders, read_cases
from opconform.kernels.package import BUILT_IN, Package
from opconform.kernels.variadic import flattened, whole_name
from opconform.reference.case import Case

each_package = pytest.mark.parametrize("folder", package_folders(), ids=lambda folder: folder.name)
CALL = {"data": np.float32([1, 2]), "indices": np.array([[-1]]), "updates": np.float32([9])}

# Parsing a module checks all of its WGSL, in far less time than building a pipeline takes.
PARSE = """
async function parse(shaders) {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  device.pushErrorScope("validation");  // keeps the errors off the console
  return Promise.all(shaders.map(async (code) => {
    const {messages} = await device.createShaderModule({code}).getCompilationInfo();
    const errors = messages.filter(({type}) => type === "error");
    return errors.map(({lineNum, message}) => `${lineNum}: ${message}`).join("; ");
  }));
}
"""


@pytest.fixture(scope="module")
def page():
    """The device that any page gets: default limits, and no optional feature."""
    device = BrowserDevice(set(), "default", "")
    with closing(device.browser):
        yield device


def calls(kernel, folder):
    """Each test.json case in each way of storing data, and under each value of an attribute."""
    manifest = kernel.manifest
    typed = [spec.name for spec in manifest.inputs if spec.type == manifest.data_type]
    choices = [{}] + [
        {name: value}
        for name, constraint in manifest.attribute_constraints.items()
        for value in constraint.values
    ]
    for case in read_cases(folder / "test.json"):
        for dtype in ("float32", "float16", "bfloat16", "int8", "int64"):
            inputs = case.inputs | {
                name: np.zeros(array.shape, dtype)
                for name, array in case.inputs.items()
                if whole_name(name) in typed
            }
            for choice in choices:
                try:
                    yield kernel.bind(**inputs, **case.attributes | choice)
                except (InvalidCall, UnsupportedCall):  # not each dtype or index suits each choice
                    continue


def test_every_form_of_every_shader_parses(page):
    origins = {}
    for folder in package_folders():
        for call in calls(BrowserKernel(Package(folder), page), folder):
            for variant in call.variants:
                origins |= dict.fromkeys(call.shaders(variant), f"{folder.name} {variant}")
    with closing(Chromium(PARSE)) as browser:
        control, *errors = browser.call("parse", ["fn (", *origins])
    assert control
    assert [pair for pair in zip(origins.values(), errors, strict=True) if pair[1]] == []


@each_package
def test_every_variant_gives_the_expected_values(folder, page):
    kernel, reached = BrowserKernel(Package(folder), page), set()
    for case in read_cases(folder / "test.json"):
        call = kernel.bind(**case.inputs, **case.attributes)
        for variant in set(call.variants) - reached if case.expected else ():
            reached.add(variant)
            outputs = flattened(call.run(variant))
            np.testing.assert_equal(outputs, case.expected, f"{case.name}, {variant}")
    assert reached == set(kernel.variants)


@pytest.fixture
def with_copy(own_package, page):
    """Run ScatterND with another line in place of the one that copies `data`."""

    def with_copy(line):
        source = (BUILT_IN / "shared" / "copy.wgsl.jinja").read_text()
        edited = source.replace("if id < params.vectors { output[id] = source[id]; }", line)
        assert edited != source
        (own_package / "copy.wgsl.jinja").write_text(edited)
        return BrowserKernel(Package(own_package), page).bind(**CALL).run("words")["output"]

    return with_copy


def test_an_element_left_unwritten_is_junk(with_copy):
    assert with_copy("if id == 0 { output[0] = source[0]; }").tolist() == [1, 9]
    assert with_copy("").tobytes() == b"ZZZZ" + np.float32(9).tobytes()


def test_a_write_past_the_output_is_caught(with_copy):
    with pytest.raises(PackageError, match="wrote past the end"):
        with_copy("if id < 2 { output[id] = source[0]; }")


def test_an_error_of_tint_is_traced_to_its_template(with_copy):
    with pytest.raises(PackageError, match=r"copy\.wgsl\.jinja:5: .*unresolved value 'absent'"):
        with_copy("output[id] = absent;")


def test_calls_keep_their_own_inputs_when_they_take_turns(own_package, page):
    kernel = BrowserKernel(Package(own_package), page)
    first, second = kernel.bind(**CALL), kernel.bind(**CALL | {"updates": np.float32([7])})
    results = [call.run()["output"][1] for call in (first, first, second, first)]
    assert results == [9, 9, 7, 9]


def test_the_executor_takes_an_authors_package_and_breaks_with_its_browser(own_package):
    case = Case.of("ScatterND", 18, CALL)
    model, feeds = case.model(), case.feeds()
    with closing(BrowserExecutor(packages=str(own_package))) as executor:
        about = executor.describe()
        assert about.name == "ai.onnx.ScatterND on webgpu-browser"
        assert about.limits.ops == ("ScatterND",)
        assert "float16" in about.limits.dtypes
        assert "string" not in about.limits.dtypes
        assert "atomic-float" not in about.variants["ScatterND"]
        variant = executor.variants(model, feeds)[0]
        assert executor.run_variant(model, feeds, variant)[0].tolist() == [1, 9]
        assert "@compute" in executor.source(model, feeds, variant)
    with pytest.raises(Broken):
        executor.run(model, feeds)


def test_bad_options_stop_the_start():
    with pytest.raises(ValueError, match="choose from adapter, default"):
        BrowserExecutor(limits="high")
    with pytest.raises(DeviceError, match="lacks the feature 'shader-float32-atomic'"):
        BrowserExecutor(features="shader-float32-atomic")


def test_the_suite_passes_pedantic(opconform):
    options = ["--op", "GatherND", "--dtype", "float16", "--effort", "quick", "--pedantic"]
    done = opconform("run", "--executor", "webgpu-browser", *options)
    assert done.report.verdict == "conforms", done.text


@pytest.mark.parametrize(
    ("system", "software", "largest"),
    [("darwin", False, 256), ("darwin", True, 1024), ("linux", False, 1024)],
)
def test_workgroups_on_metal_stay_within_the_default_limit(system, software, largest, monkeypatch):
    found = {"version": "", "name": "", "features": [], "maxBytes": 1 << 27}
    found |= {"software": software, "maxInvocations": 1024}
    monkeypatch.setattr(Chromium, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(Chromium, "start", lambda *_: found)
    monkeypatch.setattr(sys, "platform", system)
    assert BrowserDevice(None, "adapter", "").facts["maxInvocations"] == largest
