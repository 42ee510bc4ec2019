"""`opconform model`, as a user runs it."""

from pathlib import Path

import numpy as np
import pytest

from opconform.reports.bundle import read_bundle
from opconform.reports.store import bundle_folder

RUNTIMES = Path(__file__).with_name("runtimes.py")


@pytest.fixture
def check(opconform, external_encoder):
    def check(runtime, *words, **keywords):
        executor = ("--executor", f"{RUNTIMES}:{runtime}", "--in-process", "--effort", "quick")
        return opconform("model", *executor, external_encoder, *words, **keywords)

    return check


@pytest.fixture
def witness(tmp_path):
    def witness(done):
        assert done.returncode == 1, done.text
        (finding,) = done.report.findings
        return read_bundle(bundle_folder(tmp_path / "conformance-report", finding.id)).cases[-1]

    return witness


def test_a_right_runtime_passes_on_the_users_inputs(opconform, encoder, tmp_path):
    for length in (3, 5):
        ids = np.arange(length)[None]
        np.savez(encoder.with_name(f"{length}.npz"), ids=ids, mask=np.ones_like(ids))
    done = opconform("model", "-n", 2, encoder, "--executor", "onnxruntime", "--data", "model")
    assert done.returncode == 0, done.text
    share = done.report.model
    assert (share.compared, share.nodes, len(share.inputs)) == (7, 9, 2)
    assert f"conforms on the indexing in {encoder}" in done.text
    assert not any(result.tables or result.record for result in done.report.operators.values())
    folder = tmp_path / "conformance-report"
    for text in (done.text, *((folder / n).read_text() for n in ("summary.md", "index.html"))):
        assert "9 nodes compared" in text
        assert "2 nodes out of scope: Mul 1, MatMul 1" in text
        assert "not reached:" not in text


def test_a_runtime_of_one_node_gets_them_one_by_one(check):
    done = check("one_node", "--dim", "length=5")
    assert done.returncode == 0, done.text
    assert done.report.model.inputs == ["drawn inputs with batch=2, length=5"]
    assert set(done.report.model.indexing_fates) == {"compared"}
    assert done.report.model.fates["Cast"] == ["declined"]


def test_a_declined_node_is_not_counted_and_shards_add_up(check, opconform):
    for shard in (1, 2):
        check("without_transpose", "--shard", f"{shard}/2", "--report", f"shard{shard}")
    done = opconform("merge", "shard1", "shard2", "--report", "conformance-report")
    assert done.report.model.compared == 6, done.text
    assert done.report.model.fates["Transpose"] == ["declined"]
    assert "conforms on the compared part of the indexing" in done.text


def test_a_table_shrinks_to_a_row_of_plain_values_and_can_be_excused(check, witness, opconform):
    done = check("rows_of_8")
    assert witness(done).data.tolist() == [[1, 2, 3, 4, 5, 6, 7, 8]]
    assert "Gather node that makes 'embedded'" in done.report.model.places.popitem()[1]
    assert "only on neighbours" not in done.text
    opconform("known", "--output", "known.toml")
    again = check("rows_of_8", "--known", "known.toml")
    assert again.returncode == 0, again.text


def test_only_the_weights_that_a_fault_needs_reach_its_bundle(check, witness, weights):
    table = witness(check("one_weight")).data
    assert table.size > 9000
    assert table[np.isin(table, weights["table"])].tolist() == [77.25]


def test_a_piece_shrinks_to_the_nodes_at_fault(check, witness):
    case = witness(check("fusion"))
    assert [node.op for node in case.nodes] == ["Reshape", "Transpose"]
    assert case.size < 16


def test_a_fault_that_the_model_does_not_meet_is_told_apart(check):
    done = check("on_nan", "--effort", "default", "--op", "Transpose", "-k", "node")
    assert done.returncode == 1
    assert "1 fault, seen only on neighbours" in done.text
    assert "shows in a neighbour of Transpose node that makes 'y'" in done.text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--dim", "size=3"], "unknown dimension 'size'"),
        (["--dim", "length"], "not NAME=N"),
        (["--dim", "length=3", "--data", "."], "does not go with --data"),
        (["--op", "Trilu"], "has no node to test"),
        (["--data", "far.npz"], "refuses the inputs in far.npz: its Gather node"),
    ],
)
def test_bad_input_is_a_usage_error(check, tmp_path, words, cause):
    np.savez(tmp_path / "far.npz", ids=np.array([[3000]]), mask=np.array([[1]]))
    done = check("one_node", *words)
    assert done.returncode == 4
    assert cause in done.text
    assert "Traceback" not in done.text
