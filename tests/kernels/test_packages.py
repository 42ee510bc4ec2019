"""Packages as files: the built-in ones are sound, and a faulty one says where."""

import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

from opconform.kernels import Kernel, PackageError, get_kernel
from opconform.kernels.cases import package_folders, read_cases
from opconform.kernels.package import BUILT_IN, Package, refresh_digests
from opconform.kernels.variadic import flattened

RELEASED = Path(__file__).parents[1] / "released/0.1.0/packages"
each_package = pytest.mark.parametrize("folder", package_folders(), ids=lambda folder: folder.name)
CALL = {"data": np.float32([1, 2]), "indices": [[-1]], "updates": np.float32([9])}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture
def released_package(tmp_path):
    """The same as `own_package`, at format version 1."""
    return shutil.copytree(RELEASED / "ai.onnx.ScatterND", tmp_path / "ai.onnx.ScatterND")


def load(folder, device):
    return get_kernel("ai.onnx.ScatterND", device=device, packages=folder)


@each_package
def test_digests_are_fresh(folder):
    assert not refresh_digests(folder, write=False), "run `opconform digests`"


@each_package
def test_every_variant_has_a_case_and_gives_the_expected_values(folder, device):
    kernel, reached = Kernel(Package(folder), device), set()
    for case in read_cases(folder / "test.json"):
        call = kernel.bind(**case.inputs, **case.attributes)
        for variant in call.variants if case.expected else ():
            reached.add(variant)
            outputs = flattened(call.run(variant))
            np.testing.assert_equal(outputs, case.expected, f"{case.name}, {variant}")
    assert reached == set(kernel.variants)


def test_an_edited_package_runs_before_its_digests_are_refreshed(own_package, device):
    edit(own_package / "locate.wgsl.jinja", "position(index_at(tuple), params.slots)", "0u")
    assert load(own_package, device)(**CALL)["output"].tolist() == [9, 2]
    assert refresh_digests(own_package)
    assert not refresh_digests(own_package)


def test_shared_files_beside_a_package_replace_the_built_in_ones(own_package, device):
    shared = shutil.copytree(BUILT_IN / "shared", own_package.parent / "shared")
    edit(shared / "common.wgsl.jinja", "select(0u, size, index < 0)", "1u")
    assert load(own_package.parent, device)(**CALL)["output"].tolist() == [9, 2]


def test_scrubbing_shows_an_element_left_unwritten(own_package, device):
    expected = load(own_package, device).bind(**CALL).run("words")["output"]
    shutil.copy(BUILT_IN / "shared" / "copy.wgsl.jinja", own_package)
    edit(own_package / "copy.wgsl.jinja", "id < params.vectors", "false")
    assert load(own_package, device).bind(**CALL).run("words")["output"][0] != expected[0]


def test_files_saved_on_windows_and_read_only_load_alike(own_package, device):
    for file in own_package.iterdir():
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
        file.chmod(stat.S_IRUSR)
    before = {file: file.read_bytes() for file in own_package.iterdir()}
    assert load(own_package, device)(**CALL)["output"].tolist() == [1, 9]
    assert read_cases(own_package / "test.json")
    assert not refresh_digests(own_package)
    assert before == {file: file.read_bytes() for file in own_package.iterdir()}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"formatVersion": 1', '"formatVersion": 3', "formatVersion: .*versions 1 to 2, not 3"),
        ('"type": "Tind"', '"type": "Tind", "integers": false', "'integers' needs formatVersion 2"),
        ("product(sizes)", "[n for n in sizes]", "a comprehension needs formatVersion 2"),
        ("product(sizes)", "dot(sizes, sizes)", "unknown name 'dot'"),
        ('"domain":', '"domain"', "not valid JSON: .*line 3"),
        ('"domain": "ai.onnx"', '"name": "X"', "the key 'name' appears twice"),
        ('"requires"', '"required"', "unknown key 'required'"),
        ("product(sizes)", "product(sizes", r"derive\.slots: bad expression"),
        ("product(sizes)", "prodct(sizes)", r"derive\.slots: .*'prodct'; did you mean 'product'"),
        ("product(sizes)", "size", "derive: defined in a circle"),
        ('"type": "Tind"', '"type": "Index"', "inputs: unknown type 'Index'"),
        ("scatter.json", "gather.json", "include: no file 'gather.json'"),
        ('"copy"', '"cpy"', "variants.rows: unknown pass 'cpy'; did you mean 'copy'"),
    ],
)
def test_a_bad_manifest_is_refused_on_loading(released_package, old, new, message):
    edit(released_package / "manifest.json", old, new)
    with pytest.raises(PackageError, match=rf"ai\.onnx\.ScatterND.manifest\.json: .*{message}"):
        Package(released_package)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("shapes.dta", "no attribute 'dta'"),
        ("1 // 0", "by zero"),
        ("9 ** (9 ** 9)", "too large"),
        ("[0] * 10 ** 12", "too long"),
        ("depth.__class__.__mro__", "unsafe"),
    ],
)
def test_an_expression_that_fails_is_quoted(own_package, device, expression, message):
    edit(own_package / "manifest.json", "product(sizes)", expression)
    with pytest.raises(PackageError, match=rf"manifest\.json: in .*{message}"):
        load(own_package, device)(**CALL)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("return {{ slot }};", r"locate\.wgsl\.jinja:\d+: 'slot' is undefined"),
        ("{% if %}", r"locate\.wgsl\.jinja:\d+: Expected an expression"),
        ("return params.slot;", r"\.wgsl\.jinja: params\.slot is neither"),
        ("return slop;", r"(?s)locate\.wgsl\.jinja:\d+: .*slop"),
    ],
)
def test_a_bad_shader_names_its_file_and_cause(own_package, device, new, message):
    edit(own_package / "locate.wgsl.jinja", "return slot;", new)
    with pytest.raises(PackageError, match=message):
        load(own_package, device)(**CALL)


def test_a_version_1_package_keeps_the_names_that_version_2_has_built_in(released_package, device):
    names = '"slots": "merged", "merged": "node", "node": "part", "part": "product(sizes)"'
    edit(released_package / "manifest.json", '"slots": "product(sizes)"', names)
    assert load(released_package, device)(**CALL)["output"].tolist() == [1, 9]


@pytest.mark.parametrize(
    ("op", "old", "new", "message"),
    [
        ("Concat", '"each": "inputs",', "", "unknown name 'part'"),
        ("Concat", '"each": "inputs"', '"each": "input"', "unknown variadic tensor 'input'"),
        ("Concat", '"variadic": true', '"variadic": true, "optional": true', "takes no optional"),
        ("Concat", '"type": "int", ', "", "either a default or a type"),
        ("Concat", '"pitch": "widths', '"part": "1", "pitch": "widths', "part: this name is built"),
        ("Concat", '"concat_result", "name"', '"inputs", "ahead": 1, "name"', "is for reading"),
        ("Tile", '"tensor": "input"', '"tensor": "input", "ahead": 1', "a variadic input"),
        ("Tile", "strided.json", "manifest.json", "manifest.json is included in a circle"),
        ("Pad", '"dtype": "dtype"', '"dtype": "dtype", "view": "data"', "unknown tensor 'output'"),
        ("Tile", '"name": "input",', '"name": "input", "variadic": true,', "`each` must name it"),
        (
            "Pad",
            '"wide": "true", ',
            '"wide": "true"}, "then": "vec4", "uniforms": {',
            "last pass 'vec4'",
        ),
        ("Flatten", '"view": "input"', '"view": "data"', "unknown input 'data'"),
        ("Where", '"elementType": "T"', '"elementType": "U"', "unknown type 'U'"),
    ],
)
def test_a_misused_key_of_version_2_is_refused_on_loading(tmp_path, op, old, new, message):
    folder = shutil.copytree(BUILT_IN / f"ai.onnx.{op}", tmp_path / op)
    edit(folder / "manifest.json", old, new)
    with pytest.raises(PackageError, match=message):
        Package(folder)


def test_a_view_of_another_size_is_the_packages_fault(tmp_path, device):
    folder = shutil.copytree(BUILT_IN / "ai.onnx.Flatten", tmp_path / "Flatten")
    edit(folder / "manifest.json", '"shape": "shape"', '"shape": "shape + [2]"')
    with pytest.raises(PackageError, match="a view needs the dtype and size of input"):
        Kernel(Package(folder), device)(input=np.int32([1]))
