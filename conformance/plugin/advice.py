"""Notes on a finished report: limits that its executor may want to declare, and ours."""

from collections import defaultdict
from collections.abc import Iterator

from ...reference.operators import OPERATORS
from ...reference.schema import schema
from ...reports.causes import gist
from ...reports.model import Report, Tally


def notes_on(report: Report) -> Iterator[str]:
    for op in (op for op in report.operators if op in OPERATORS):
        newest, known = schema(op).version, OPERATORS[op].versions[-1]
        if newest > known:
            yield f"this onnx has {op}-{newest}; opconform tests it only up to {op}-{known}"
    yield from _undeclared_limits(report)


def _undeclared_limits(report: Report) -> Iterator[str]:
    """One message on every case of an operator, dtype or opset most likely means "unsupported"."""
    errors = {f.id: gist(f.summary, f.op) for f in report.findings if f.kind == "error"}

    def is_one_error(tally: Tally) -> bool:
        messages = {errors.get(name) for name in tally.findings}
        is_one = len(messages) == 1 and None not in messages
        # One that declines most of them already says what it lacks, and the rest is a fault.
        return is_one and tally.failed == tally.answered > tally.unsupported

    def tallies(axis: str) -> dict[str, Tally]:
        sums: defaultdict[str, Tally] = defaultdict(Tally)
        for op in report.operators.keys() - ops:
            table = next((t for t in report.operators[op].tables if t.axes[0] == axis), None)
            for key, tally in table.cells.items() if table else ():
                sums[key.partition("|")[0]] += tally
        return sums

    # An operator's first table has its valid cases. Invalid ones pass by any error.
    ops = [
        op
        for op, result in report.operators.items()
        if result.tables and is_one_error(sum(result.tables[0].cells.values(), Tally()))
    ]
    dtypes = [name for name, tally in tallies("dtype").items() if is_one_error(tally)]
    opsets = {int(opset): tally for opset, tally in tallies("opset").items()}
    working = max((opset for opset, t in opsets.items() if t.failed < t.answered), default=0)
    later = sum((tally for opset, tally in opsets.items() if opset > working), Tally())
    for names, field, option in ((ops, "ops", "--op"), (dtypes, "dtypes", "--dtype")):
        if names:
            yield (
                f"every case of {', '.join(names)} that was run failed with one message. If the "
                f"executor lacks that, list what it has in its limits' {field}, or in {option}"
            )
    if working and is_one_error(later):
        yield (
            f"every case after opset {working} that was run failed with one message. If the "
            f"executor stops there, give its limits max_opset={working}, or pass "
            f"--max-opset {working}"
        )
