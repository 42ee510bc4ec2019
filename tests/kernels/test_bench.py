"""`opconform bench`, and the cases that it draws."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opconform.conformance.cli.commands import bench
from opconform.kernels.bench_cases import BenchCase, Indices, read_bench
from opconform.kernels.package import BUILT_IN, package_folders
from opconform.reference.contract import case_of_call, check

seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)
PATTERNS = ["uniform", "unique", "sorted", "zipf", "hot", "sequential"]
TABLE = {"dtype": "float32", "shape": [50, 8]}
LOOKUP = {"dtype": "int64", "shape": [300], "indices": {"below": 50}}
SMALL = {"name": "small", "inputs": {"data": TABLE, "indices": LOOKUP}}


def run(*words):
    parser = argparse.ArgumentParser()
    bench.configure(parser)
    return bench.main(parser.parse_args(map(str, words)))


def write_cases(path, *cases):
    path.write_text(json.dumps({"formatVersion": 1, "cases": cases}))
    return path


@pytest.fixture
def package(tmp_path):
    """A copy of the Gather package with one small case."""
    shutil.copytree(BUILT_IN / "shared", tmp_path / "shared")
    folder = shutil.copytree(BUILT_IN / "ai.onnx.Gather", tmp_path / "ai.onnx.Gather")
    write_cases(folder / "bench.json", SMALL)
    return folder


def test_each_variant_and_setting_is_timed(package, tmp_path):
    results = tmp_path / "results.json"
    options = "--variant", "*", "--tune", "stripe=1,3", "--json", results
    assert run("--packages", package, *options) == 0
    rows = json.loads(results.read_text())["results"]
    assert [(row["tunables"]["stripe"], row["variant"], "numpy_ms" in row) for row in rows] == [
        (stripe, variant, variant == "vec4") for stripe in (1, 3) for variant in ("vec4", "scalar")
    ]
    assert {row["least_bytes"] for row in rows} == {4 * 50 * 8 + 8 * 300 + 4 * 300 * 8}
    assert all(row["gpu_ms"] > 0 for row in rows)


def test_each_run_in_place_starts_from_the_same_values(tmp_path):
    """Or the check of a second variant would find the updates added twice."""
    inputs = {"data": TABLE, "indices": LOOKUP | {"shape": [300, 1]}}
    inputs["updates"] = TABLE | {"shape": [300, 8]}
    case = {"name": "sum", "attributes": {"reduction": "add"}, "inputs": inputs, "inPlace": True}
    file, results = tmp_path / "mine.json", tmp_path / "results.json"
    file.write_text(json.dumps({"formatVersion": 2, "cases": [case]}))
    options = "--op", "ScatterND", "--file", file, "--variant", "*", "--gpu-only", "--json", results

    def timed(*more):
        assert run(*options, *more) == 0
        return {row["variant"] for row in json.loads(results.read_text())["results"]}

    assert timed() > {"ordered", "sorted", "atomic"}
    assert timed("--deterministic") == {"ordered"}


def test_a_variant_that_writes_nothing_gets_no_time(package, capsys):
    """It runs after a right one, whose answer is still in the buffer that it gets."""
    shader = package.parent / "shared" / "slices_scalar.wgsl.jinja"
    shader.write_text(shader.read_text().replace("id >= params.vectors", "id >= 0u"))
    assert run("--packages", package, "--variant", "*") == 1
    right, wrong = capsys.readouterr().out.splitlines()[2:]
    assert "WRONG" not in right
    assert wrong.split()[1:3] == ["scalar", "WRONG:"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["smal"], "no case matches 'smal'; there are: small"),
        (["--op", "Gathr"], "no package for 'Gathr'"),
        (["--tune", "strip=2"], "no tunable 'strip'"),
        (["--variant", "vec2"], "nothing was timed"),
    ],
)
def test_a_choice_that_matches_nothing_is_an_error(package, words, cause):
    with pytest.raises(ValueError, match=cause):
        run("--packages", package, *words)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"indices": {"below": 51, "pattern": "sequential"}}, "case 'small'.*out of range"),
        ({"indices": {"below": 50, "pattern": "unique"}}, "case 'small'.*cannot be unique"),
        ({"indices": {"below": 50, "along": 1}}, "case 'small': cannot draw indices"),
        ({"shape": [2**20, 2**20]}, r"mine.json: cases.0.inputs.indices.*2\^30"),
        ({"shap": []}, "mine.json: cases.0.inputs.indices: unknown key 'shap'"),
    ],
)
def test_a_bad_case_is_named(tmp_path, change, cause):
    case = SMALL | {"inputs": {"data": TABLE, "indices": LOOKUP | change}}
    with pytest.raises(ValueError, match=cause):
        run("--op", "Gather", "--file", write_cases(tmp_path / "mine.json", case))


@seeded
@given(st.sampled_from(PATTERNS), st.lists(st.integers(1, 9), min_size=1, max_size=3), st.data())
def test_tuples_follow_their_pattern(pattern, below, data):
    count = data.draw(st.integers(1, int(np.prod(below))))
    tuples = Indices(below=below, pattern=pattern).draw(
        [count, len(below)], np.random.default_rng(0)
    )
    places = np.ravel_multi_index(tuple(tuples.T), below).tolist()  # raises if one is out of range
    assert pattern != "unique" or len(set(places)) == count
    assert pattern != "hot" or len(set(places)) == 1
    assert pattern != "sorted" or places == sorted(places)
    assert pattern != "sequential" or places == list(range(count))


def test_a_pattern_holds_along_its_axis_and_is_broadcast():
    recipe = Indices(below=5, pattern="unique", along=1, drawn=[4, 5, 1])
    drawn = recipe.draw([4, 5, 3], np.random.default_rng(0))
    assert (np.sort(drawn, axis=1) == np.arange(5)[:, None]).all()
    assert (drawn == drawn[..., :1]).all()
    assert (drawn != drawn[0]).any()


def test_bytes_are_counted_as_the_element_type_has_them():
    inputs = {"a": {"dtype": "float16", "shape": [100], "reads": 10}, "b": LOOKUP}
    case = BenchCase.model_validate({"name": "mixed", "inputs": inputs})
    assert case.least_bytes(np.zeros(7, np.int8)) == 2 * 10 + 8 * 300 + 7


@pytest.mark.parametrize("folder", package_folders(), ids=lambda folder: folder.name)
def test_the_built_in_cases_are_valid_onnx(folder):
    cases, rng = read_bench(folder / "bench.json"), np.random.default_rng(0)
    assert any(case.group == "workload" for case in cases)
    for case in cases:
        inputs = {  # only indices and sizes matter, and the other tensors are large
            name: recipe.draw(rng)
            if recipe.indices or recipe.data
            else np.broadcast_to(np.zeros((), recipe.dtype), recipe.shape)
            for name, recipe in case.inputs.items()
        }
        check(case_of_call(folder.name.rpartition(".")[2], inputs, case.attributes, case.outputs))


def test_the_docs_give_the_measured_figures():
    root = Path(__file__).parents[2]
    report = [sys.executable, root / "benchmarks/kernel_report.py", root / "docs/kernel-speed.json"]
    tables = subprocess.check_output(report, encoding="utf-8").strip().split("\n\n")
    page = (root / "docs/kernel-speed.md").read_text(encoding="utf-8")
    assert len(tables) == 7
    assert [table for table in tables if table not in page] == []
