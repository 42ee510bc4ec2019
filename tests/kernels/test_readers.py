"""Whatever a package's file holds, reading it gives a result or an error that names the file."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.kernels import InvalidCall, Kernel, PackageError, UnsupportedCall
from opconform.kernels.cases import read_cases
from opconform.kernels.documents import MAX_FILE_BYTES
from opconform.kernels.package import BUILT_IN, Package

SCATTER = BUILT_IN / "ai.onnx.ScatterND"
seeded = settings(max_examples=300, deadline=None, derandomize=True, database=None)

plausible = st.sampled_from(
    ["data", "int8", "nan", "depth", "sizes", "[]", "'a'", "-1", "1.5", "none", "[[1]]", "2 ** 40"]
)
json_values = st.recursive(
    plausible | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(plausible, inner, max_size=2),
    max_leaves=4,
)


def places(value):
    """Each (container, key) in a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@st.composite
def damaged(draw, path):
    """The file with one value replaced or removed, or with a stretch of bytes replaced."""
    raw = path.read_bytes()
    how = draw(st.sampled_from(["plausible", "plausible", "replace", "remove", "bytes"]))
    if how == "bytes":
        start = draw(st.integers(0, len(raw)))
        return raw[:start] + draw(st.binary(max_size=4)) + raw[start + draw(st.integers(0, 40)) :]
    document = json.loads(raw)
    spots = list(places(document))
    container, key = spots[draw(st.randoms(use_true_random=True)).randrange(len(spots))]
    if how == "remove":
        del container[key]
    else:
        container[key] = draw(plausible if how == "plausible" else json_values)
    return json.dumps(document).encode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("packages") / "mine"


@pytest.mark.parametrize(
    "file", [SCATTER / "manifest.json", BUILT_IN / "shared/scatter.json"], ids=lambda f: f.name
)
@seeded
@given(data=st.data())
def test_any_manifest_schedules_a_call_or_is_refused(folder, device, file, data):
    shutil.copytree(SCATTER, folder, dirs_exist_ok=True)
    (folder / file.name).write_bytes(data.draw(damaged(file)))
    try:
        call = Kernel(Package(folder), device).bind(
            data=np.float32([1, 2]), indices=[[1]], updates=np.float32([3])
        )
        assert all(isinstance(call.shaders(variant), list) for variant in call.variants[:2])
    except PackageError as error:
        assert str(error).startswith((str(folder), str(BUILT_IN)))
    except (InvalidCall, UnsupportedCall) as error:  # a sound manifest for another contract
        assert str(error)


@seeded
@given(damaged(SCATTER / "test.json"))
def test_any_test_file_is_read_or_refused(folder, content):
    path = folder.with_name("test.json")
    path.write_bytes(content)
    try:
        cases = read_cases(path)
    except PackageError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert all(isinstance(x, np.ndarray) for case in cases for x in case.inputs.values())


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("int8", 128), ("uint8", -1), ("int32", 1.5), ("bool", 2), ("float16", 1e6)],
)
def test_a_value_outside_its_type_is_not_bent_to_fit(tmp_path, dtype, value):
    case = {"name": "c", "inputs": {"data": {"dtype": dtype, "shape": [], "data": [value]}}}
    (tmp_path / "test.json").write_text(json.dumps({"op": "Gather", "cases": [case]}))
    with pytest.raises(PackageError, match="case 'c': data: "):
        read_cases(tmp_path / "test.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b" " * (MAX_FILE_BYTES + 1), "limit of 16 MiB"), (b"[" * 10**6, "not valid JSON")],
    ids=["long", "deep"],
)
def test_a_file_past_the_limits_is_refused(tmp_path, content, message):
    (tmp_path / "test.json").write_bytes(content)
    with pytest.raises(PackageError, match=message):
        read_cases(tmp_path / "test.json")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("upper", "uper", "unknown attribute 'uper'; did you mean 'upper'"),
        ("output", "y", "unknown output 'y'; known: output"),
        ("input", "inptu", "unknown input 'inptu'; did you mean 'input'"),
        ("expected", "expect", r"cases\.\d+: unknown key 'expect'"),
        ("inputs", "inptus", r"cases\.0: unknown key 'inptus'"),
        ("dtype", "type", r"cases\.0\.inputs\.input: unknown key 'type'"),
        ("cases", "tests", "top level: unknown key 'tests'"),
    ],
)
def test_a_misspelt_name_in_a_test_file_is_an_error(tmp_path, right, wrong, message):
    text = (BUILT_IN / "ai.onnx.Trilu/test.json").read_text()
    (tmp_path / "test.json").write_text(text.replace(f'"{right}":', f'"{wrong}":'))
    with pytest.raises(PackageError, match=message):
        read_cases(tmp_path / "test.json")
