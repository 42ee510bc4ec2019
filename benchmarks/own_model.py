"""Time `opconform model` on real models, plant a fault in one node of each, and try a huge one."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic, sleep

import numpy as np
import onnx
import psutil
from model_faults import FAULTS
from onnx import GraphProto, TensorProto, helper, numpy_helper

from opconform.reference.case import Case
from opconform.reports.bundle import read_bundle
from opconform.reports.model import Report
from opconform.reports.store import bundle_folder, read_report

SPOILT = f"{Path(__file__).with_name('model_faults.py')}:Spoilt"
MINILM = "onnx/model.onnx"
PIPER = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# Each file, where `hf download --local-dir` puts it, with the faults to plant in it.
MODELS = {
    MINILM: ("word-table", "long-table", "one-weight"),
    "onnx/model_fp16.onnx": ("word-table",),
    "onnx/model_quantized.onnx": ("word-table",),
    PIPER: ("durations", "chained-scatter"),
}
_WIDTH, _WORDS, _LAYERS = 4096, 32_000, 32


@dataclass(frozen=True)
class Result:
    report: Report
    seconds: float
    megabytes: int  # the peak resident memory of all its processes together


def run(model: Path, folder: Path, *options: str) -> Result:
    command = [Path(sys.executable).with_name("opconform"), "model", model, "--report", folder]
    started = monotonic()
    process, peak = psutil.Popen([*command, *options], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        sleep(0.05)
    return Result(read_report(folder), monotonic() - started, peak >> 20)


def show_clean(model: Path, folder: Path) -> None:
    result = run(model, folder, "--executor", "onnxruntime")
    report, share = result.report, result.report.model
    indexing = share.indexing_fates
    print(
        f"{model.name}: {report.verdict}, {len(report.findings)} findings, "
        f"{report.compared:,} cases; {share.compared:,} of {share.nodes:,} nodes, "
        f"{indexing.count('compared'):,} of {len(indexing):,} indexing nodes; "
        f"{result.seconds:.0f} s, {result.megabytes:,} MB"
    )


def real_weights(case: Case, graph: GraphProto) -> int:
    """How many of a case's floats the model stores, apart from whole numbers."""
    floats = [x[x % 1 > 0] for x in case.tensors.values() if x.dtype.kind == "f"]
    own = np.concatenate([np.empty(0), *floats])
    is_real = np.zeros(own.size, bool)
    for tensor in graph.initializer:
        is_real |= np.isin(own, numpy_helper.to_array(tensor))
    return int(is_real.sum())


def show_planted(model: Path, fault: str, folder: Path) -> None:
    graph = onnx.load(model).graph
    spoilt = sum(FAULTS[fault].is_at(graph, node) for node in graph.node)
    result = run(model, folder, "--executor", SPOILT, "--executor-option", f"fault={fault}")
    print(
        f"  {fault} spoils {spoilt} of its nodes: {result.report.verdict}, {result.seconds:.0f} s"
    )
    for finding in result.report.findings:
        bundle = bundle_folder(folder, finding.id)
        case = read_bundle(bundle).cases[-1]
        shapes = [list(tensor.shape) for tensor in case.tensors.values()]
        size = sum(path.stat().st_size for path in bundle.rglob("*.pb"))
        size += (bundle / "model.onnx").stat().st_size
        nodes, real = [node.op for node in case.nodes], real_weights(case, graph)
        print(f"    {finding.id}: {nodes} on {shapes}, {size:,} bytes, {real} real weights")


def write_float16(model: Path, folder: Path) -> Path:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime.transformers.float16 import convert_float_to_float16

    path = folder / "converted_to_float16.onnx"
    onnx.save(convert_float_to_float16(onnx.load(model), keep_io_types=True), path)
    return path


def write_huge(folder: Path) -> Path:
    """A table of 0.5 GB, and layers of MatMul and a dynamic Reshape with 2.1 GB of weights."""
    rng, weights = np.random.default_rng(0), []
    shapes = {"table": (_WORDS, _WIDTH)} | {f"w{n}": (_WIDTH, _WIDTH) for n in range(_LAYERS)}
    with (folder / "huge.data").open("wb") as file:
        for name, shape in shapes.items():
            tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=shape)
            tensor.data_location, offset = TensorProto.EXTERNAL, file.tell()
            (rng.standard_normal(shape, np.float32) / 64).tofile(file)
            place = {"location": "huge.data", "offset": offset, "length": file.tell() - offset}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            weights.append(tensor)
    nodes = [helper.make_node("Gather", ["table", "ids"], ["x0"])]
    for n in range(_LAYERS):
        nodes += [
            helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"y{n}"]),
            helper.make_node("Shape", [f"y{n}"], [f"s{n}"]),
            helper.make_node("Transpose", [f"y{n}"], [f"t{n}"], perm=[1, 0, 2]),
            helper.make_node("Reshape", [f"t{n}", f"s{n}"], [f"x{n + 1}"]),
        ]
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", "sequence"])
    last = helper.make_tensor_value_info(f"x{_LAYERS}", TensorProto.FLOAT, [None, None, _WIDTH])
    graph = helper.make_graph(nodes, "huge", [ids], [last], weights)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])
    (folder / "huge.onnx").write_bytes(model.SerializeToString())
    return folder / "huge.onnx"


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="where the models were downloaded")
    parser.add_argument("--huge", action="store_true", help="also make and run a model of 2.7 GB")
    parser.add_argument("--fault", choices=FAULTS, help="only plant this fault")
    args = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as scratch:
        models = {args.folder / name: each for name, each in MODELS.items() if args.folder}
        if args.folder:
            models[write_float16(args.folder / MINILM, Path(scratch))] = ("word-table",)
        for model, faults in models.items():
            reports = Path(scratch, model.stem)
            if not model.exists():
                print(f"{model} is missing")
                continue
            if not args.fault:
                show_clean(model, reports / "clean")
            for fault in (each for each in faults if args.fault in (None, each)):
                show_planted(model, fault, reports / fault)
        if args.huge:
            show_clean(write_huge(Path(scratch)), Path(scratch, "huge"))


if __name__ == "__main__":
    main(sys.argv[1:])
