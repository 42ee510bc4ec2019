"""The variants that need no optional feature compile in Chromium's WebGPU."""

import shutil

import numpy as np
from playwright.sync_api import sync_playwright

from opconform.kernels import Device, InvalidCall, Kernel
from opconform.kernels.cases import package_folders, read_cases
from opconform.kernels.package import Package

# A device with WebGPU's default limits, as any page gets it. Compiling a module checks all of the
# WGSL. A pipeline adds the limits but takes far longer, so each variant builds only its first ones.
COMPILE = """async (shaders) => {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  return Promise.all(shaders.map(async ([code, build]) => {
    const module = device.createShaderModule({code});
    const {messages} = await module.getCompilationInfo();
    const errors = messages.filter((message) => message.type === "error");
    if (errors.length) return errors.map((e) => `${e.lineNum}: ${e.message}`).join("; ");
    if (!build) return "";
    return device.createComputePipelineAsync({layout: "auto", compute: {module}})
      .then(() => "", (error) => error.message);
  }));
}"""


def calls(kernel):
    """Each test.json case in each way of storing data, and under each value of an attribute."""
    manifest = kernel.manifest
    typed = [spec.name for spec in manifest.inputs if spec.type == manifest.inputs[0].type]
    choices = [{}] + [
        {name: value}
        for name, constraint in manifest.attribute_constraints.items()
        for value in constraint.values
    ]
    for case in read_cases(kernel.package.folder / "test.json"):
        for dtype in ("float32", "float16", "int8"):
            inputs = case.inputs | {
                name: np.zeros(case.inputs[name].shape, dtype) for name in typed
            }
            for choice in choices:
                try:
                    yield kernel.bind(**inputs, **case.attributes | choice)
                except InvalidCall:  # the case's indices are valid only under its own attributes
                    continue


def compile_in_chromium(shaders, page_file):
    page_file.write_text("<!doctype html>")  # WebGPU needs a secure context, which a file is
    flags = ["--enable-unsafe-webgpu", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(offline=True)
        page.goto(page_file.as_uri())
        return page.evaluate(COMPILE, shaders)


def test_portable_variants_compile_in_chromium(tmp_path):
    device = Device.open(features=())
    origins, built = {}, set()
    for folder in package_folders():
        kernel, reached = Kernel(Package(folder), device), set()
        for call in calls(kernel):
            for variant in call.variants:
                if variant not in reached:
                    built.update(call.shaders(variant))
                reached.add(variant)
                origins |= dict.fromkeys(call.shaders(variant), f"{folder.name} {variant}")
        assert reached == set(kernel.variants), f"{folder.name}: test.json misses a variant"
    shaders = [[code, code in built] for code in ("fn (", *origins)]
    control, *errors = compile_in_chromium(shaders, tmp_path / "page.html")
    assert control
    assert [pair for pair in zip(origins.values(), errors, strict=True) if pair[1]] == []
