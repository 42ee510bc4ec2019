"""Cases that are read, not drawn: ONNX's node tests, test.json files and earlier failures."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from ..kernels.cases import package_folders, read_cases
from ..reference.case import Case
from ..reference.contract import lowest_opset
from ..reference.operators import OPERATORS
from ..reference.schema import schema
from ..reports.bundle import Bundle
from .probe import Probe, probe_of


def node_tests(op: str) -> Iterator[Probe]:
    """ONNX's own tests of an operator, each at the lowest opset that it needs."""
    # `collect_testcases` would build the tests of every operator, which takes many seconds.
    registry = import_module("onnx.backend.test.case.node")
    import_module(f"{registry.__name__}.{op.lower()}")
    for test in registry._NodeTestCases:
        if [node.op_type for node in test.model.graph.node] == [op]:
            names = [each.name for each in test.model.graph.input]
            for inputs, (output,) in test.data_sets:
                case = Case.from_model(
                    test.model, dict(zip(names, map(np.asarray, inputs), strict=True))
                )
                yield probe_of(lowest_opset(case), {"source": test.name}, stored=np.asarray(output))


def package_tests(op: str, packages: str | None) -> Iterator[Probe]:
    for folder in package_folders(packages):
        if (folder / "test.json").exists():
            yield from (probe for probe in cases_in(folder / "test.json") if probe.case.op == op)


def cases_in(path: Path) -> Iterator[Probe]:
    for test in read_cases(path):
        if test.op not in OPERATORS:
            raise ValueError(f"{path}: unknown operator {test.op!r}; known: {', '.join(OPERATORS)}")
        formal = schema(test.op)
        names = [each.name for each in formal.inputs.formals]
        if set(test.inputs) != set(names[: len(test.inputs) or 1]):
            raise ValueError(f"{path}: case {test.name!r} must have the inputs {', '.join(names)}")
        inputs = {name: test.inputs[name] for name in names[: len(test.inputs)]}
        case = Case.of(test.op, formal.version, inputs, dict(test.attributes))
        stored = (test.expected or {}).get(formal.outputs.name(0))
        yield probe_of(lowest_opset(case), {"source": f"{path}, case {test.name!r}"}, stored=stored)


def bundle_probes(bundle: Bundle, source: Path) -> list[Probe]:
    """A bundle's cases in order. Only plain test data can disagree with the oracle."""
    if bundle.record is None:
        firsts = [outputs[0] if outputs else None for outputs in bundle.expected]
        pairs = zip(bundle.cases, firsts, strict=True)
        return [probe_of(case, {"source": str(source)}, stored=stored) for case, stored in pairs]
    *before, last = bundle.cases
    features = bundle.record.finding.features
    labels = {"invalid": features["invalid"]} if "invalid" in features else {}
    return [*map(probe_of, before), probe_of(last, labels, repeats=bundle.repeats)]
