"""Notes on a finished report: limits that its executor may want to declare, and ours."""

from collections import defaultdict
from collections.abc import Iterator

from ...reference.operators import OPERATORS
from ...reference.schema import schema
from ...reports.causes import gist
from ...reports.model import Report, Tally


def notes_on(report: Report) -> Iterator[str]:
    for op in report.operators:
        newest, known = schema(op).version, OPERATORS[op].versions[-1]
        if newest > known:
            yield f"this onnx has {op}-{newest}; opconform tests it only up to {op}-{known}"
    yield from _undeclared_limits(report)


def _undeclared_limits(report: Report) -> Iterator[str]:
    """One message on every case of an operator, dtype or opset most likely means "unsupported"."""
    errors = {f.id: gist(f.summary, f.op) for f in report.findings if f.kind == "error"}

    def is_one_error(tally: Tally) -> bool:
        messages = {errors.get(name) for name in tally.findings}
        return tally.failed == tally.answered > 0 and len(messages) == 1 and None not in messages

    def failing(axis: str) -> dict[str, bool]:
        sums: defaultdict[str, Tally] = defaultdict(Tally)
        for op in report.operators.keys() - ops:
            table = next((t for t in report.operators[op].tables if t.axes[0] == axis), None)
            for key, tally in table.cells.items() if table else ():
                sums[key.partition("|")[0]] += tally
        return {value: is_one_error(tally) for value, tally in sums.items() if tally.answered}

    # An operator's first table has its valid cases. Invalid ones pass by any error.
    ops = [
        op
        for op, result in report.operators.items()
        if result.tables and is_one_error(sum(result.tables[0].cells.values(), Tally()))
    ]
    dtypes = [name for name, fails in failing("dtype").items() if fails]
    opsets = {int(opset): fails for opset, fails in failing("opset").items()}
    working = max((opset for opset, fails in opsets.items() if not fails), default=0)
    for names, field, option in ((ops, "ops", "--op"), (dtypes, "dtypes", "--dtype")):
        if names:
            yield (
                f"every case of {', '.join(names)} failed with one message. If the executor lacks "
                f"that, list what it has in its limits' {field}, or in {option}"
            )
    if working and working < max(opsets):
        yield (
            f"every case after opset {working} failed with one message. If the executor stops "
            f"there, give its limits max_opset={working}, or pass --max-opset {working}"
        )
