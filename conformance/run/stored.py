"""Cases that are read, not drawn: ONNX's node tests, test.json files and earlier failures."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import numpy as np

from ...kernels.cases import package_folders, read_cases
from ...reference.case import Case
from ...reference.contract import case_of_call, lowest_opset, problem
from ...reference.glue import GLUE
from ...reference.operators import OPERATORS
from ...reference.spelling import unknown
from ...reports.bundle import Bundle
from .trial import Trial

_FROM_A_FILE = "from a file"


def node_tests(op: str) -> Iterator[Trial]:
    """ONNX's own tests of an operator, each at the lowest opset that it needs."""
    # The public `collect_testcases` builds every operator's tests, which takes many seconds. This
    # is the one use of onnx's internals, and the reason for its upper bound in pyproject.toml.
    registry = import_module("onnx.backend.test.case.node")
    for module in iter_modules(registry.__path__):
        if module.name.replace("_", "").removesuffix("op") == op.lower():
            import_module(f"{registry.__name__}.{module.name}")
    for test in registry._NodeTestCases:
        if [node.op_type for node in test.model.graph.node] == [op]:
            names = [each.name for each in test.model.graph.input]
            for inputs, outputs in test.data_sets:
                feeds = dict(zip(names, map(np.asarray, inputs), strict=True))
                case = Case.from_model(test.model, feeds)
                yield _read(
                    lowest_opset(case.replace()), test.name, tuple(map(np.asarray, outputs))
                )


def package_tests(op: str, packages: str | None) -> Iterator[Trial]:
    for folder in package_folders(packages):
        if (folder / "test.json").exists():
            yield from (trial for trial in trials_in(folder / "test.json") if trial.op == op)


def trials_in(path: Path) -> Iterator[Trial]:
    """The cases of a test.json. A misspelt name is an error, or the case would check nothing."""
    for test in read_cases(path):
        source = f"{path}, case {test.name!r}"
        try:
            if test.op not in OPERATORS:
                raise ValueError(unknown("operator", test.op, OPERATORS))
            case = case_of_call(test.op, test.inputs, test.attributes, test.outputs)
            expected = test.expected or {}
            for name in expected.keys() - case.outputs:
                raise ValueError(unknown("output", name, case.outputs))
            if 0 < len(expected) < len(case.outputs):
                raise ValueError(f"it expects {len(expected)} of its {len(case.outputs)} outputs")
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None
        yield _read(case, source, tuple(expected[name] for name in case.outputs if expected))


def bundle_trials(bundle: Bundle, source: str) -> list[Trial]:
    """A bundle's cases in order. Only plain test data can disagree with the oracle."""
    ops = {node.op for case in bundle.cases for node in case.nodes}
    for op in ops - OPERATORS.keys() - GLUE.keys():
        raise ValueError(f"{source}: {unknown('operator', op, OPERATORS)}")
    if bundle.record is None:
        pairs = zip(bundle.cases, bundle.expected, strict=True)
        return [_read(case, source, stored) for case, stored in pairs]
    *before, last = bundle.cases
    flaw = bundle.record.finding.features.get("invalid") or _flaw(last)
    trials = [Trial(case, source=source, flaw=_flaw(case)) for case in before]
    return [*trials, Trial(last, repeats=bundle.repeats, source=source, flaw=flaw)]


def _read(case: Case, source: str, stored: tuple[np.ndarray, ...]) -> Trial:
    if stored and (cause := problem(case)):
        raise ValueError(f"{source}: it has an expected output, but is invalid: {cause}")
    return Trial(case, source=source, stored=stored, flaw=_flaw(case))


def _flaw(case: Case) -> str:
    return _FROM_A_FILE if problem(case) else ""
