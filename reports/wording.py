"""The sentences and the picture of a case that the terminal, Markdown and HTML forms share."""

import math
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from . import coverage
from .model import (
    GRAPHS,
    Finding,
    ModelShare,
    OperatorResult,
    Report,
    Run,
    Severity,
    Tally,
    TensorView,
    View,
)
from .triage import faults_of

# A tensor with no more elements than this reads well on one line.
ONE_LINE = 8
NOUNS = {
    "failed": ("fault", "faults"),
    "internal": ("error in opconform", "errors in opconform"),
    "advisory": ("advisory", "advisories"),
    "known": ("known fault", "known faults"),
}


def printable(text: str) -> str:
    """Spell out control characters but the newline, so that no text can steer a terminal."""
    text = text.replace("\r\n", "\n").expandtabs(4)
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def one_line(text: str, limit: int = 200) -> str:
    """Leave out the middle of a long text, since an error often ends with its cause."""
    text = printable(" ".join(text.split()))
    half = (limit - 3) // 2
    return text if len(text) <= limit else f"{text[:half]} … {text[-half:]}"


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def counted(n: int, one: str, many: str = "") -> str:
    return f"{n:,} {one if n == 1 else many or one + 's'}"


def listed(items: Sequence[str], limit: int) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def faults_text(count: int, severity: Severity) -> str:
    return counted(count, *NOUNS[severity])


def tally_text(tally: Tally) -> str:
    counts = ", ".join(f"{n:,} {status}" for status, n in tally.counts.items())
    return f"cases: {counts}" if counts else "not reached"


def operator_text(report: Report, op: str) -> str:
    """An operator's worst outcome, such as "3 of 120 cases failed"."""
    tally = operator_tally(report, op)
    if tally.status in ("unsupported", "not reached"):
        return tally.status
    if tally.status == "passed":
        return f"{counted(tally.passed, 'case')} passed"
    return f"{tally.counts[tally.status]:,} of {counted(tally.answered, 'case')} {tally.status}"


def operator_tally(report: Report, op: str) -> Tally:
    """An operator's cases, without the passes in which nothing was compared."""
    result = report.operators.get(op, OperatorResult())
    return result.total.model_copy(update={"passed": result.matched})


def subject(finding: Finding) -> str:
    """Such as "ScatterND-18 int8 reduction=add"."""
    view = finding.view
    dtype = finding.features.get("dtype") or (view.inputs[0].dtype if view.inputs else "")
    attributes = " ".join(f"{name}={value}" for name, value in view.attributes.items())
    if view.nodes:
        return one_line(f"{counted(len(view.nodes), 'node')} at opset {finding.opset}, {dtype}")
    return one_line(f"{finding.op}-{finding.opset} {dtype} {attributes}")


def effect_title(finding: Finding) -> str:
    """Empty if no effect was shown."""
    if not finding.effect:
        return ""
    from ..reference.effects import EFFECTS  # which is slow, as it imports NumPy and onnx

    return one_line(EFFECTS.get(finding.effect, finding.effect))


def headline(finding: Finding, run: Run) -> str:
    summary = one_line(finding.summary)
    what = f"{effect_title(finding)} ({summary})" if finding.effect else summary
    return f"{subject(finding)} on {one_line(run.title)}: {what}"


def scope_text(report: Report) -> str:
    """What a pass is limited to, if the run was of the user's model."""
    if not report.model:
        return ""
    is_whole = set(report.model.indexing_fates) == {"compared"}
    part = "the indexing" if is_whole else "the compared part of the indexing"
    return f" on {part} in {one_line(report.run.model)}"


def share_text(share: ModelShare) -> str:
    indexing, percent = share.indexing_fates, 100 * share.compared // max(share.nodes, 1)
    return (
        f"{share.compared:,} of the model's {counted(share.nodes, 'node')} compared ({percent}%), "
        f"{indexing.count('compared'):,} of its {counted(len(indexing), 'indexing node')}"
    )


def verdict_title(report: Report) -> str:
    name = one_line(report.run.title)
    has_known = any(finding.severity == "known" for finding in report.findings)
    how_far = "could not start" if report.run.stopped and not report.operators else "is incomplete"
    passes = f"{name} has no new failure" if has_known else f"{name} conforms"
    return {
        "conforms": passes + scope_text(report),
        "fails": f"{name} does not conform",
        "internal error": f"No verdict on {name}, as opconform itself failed",
        "incomplete": f"No verdict on {name}, as the run {how_far}",
        "nothing compared": f"No verdict on {name}, as no output was compared",
    }[report.verdict]


def verdict_detail(report: Report) -> str:
    """Such as "2 faults, 1 advisory; 9,120 cases compared, 80 unsupported"."""
    run, total = report.run, report.total
    if run.stopped and not report.operators:
        return one_line(run.stopped, 1000)
    severities = Counter[Severity](fault.severity for fault in faults_of(report))
    found = ", ".join(faults_text(n, severity) for severity, n in severities.items())
    parts = [found or "no finding", f"{counted(report.compared, 'case')} compared"]
    if total.unsupported:
        parts[-1] += f", {total.unsupported:,} unsupported"
    if report.model:
        if report.model.places and not report.model.own_findings and run.is_finished:
            parts[0] += ", seen only on neighbours of the model's own cases"
        parts.append(share_text(report.model))
    if run.rewrites:
        parts += _rewritten(report)
    if declined := _declined(report):
        parts.append(f"declines {declined} altogether")
    if run.withdrawn:
        parts.append(f"a regression: it no longer computes {listed(run.withdrawn, 12)}")
    if run.lacking:
        parts.append(f"not drawn, as it declares that it lacks them: {listed(run.lacking, 12)}")
    if run.pedantic and "advisory" in severities:
        parts.append("advisories fail under --pedantic")
    if run.shard:
        parts.append(f"shard {run.shard[0]} of {run.shard[1]}")
    if run.filtered:
        parts.append("a filtered run")
    if run.stopped:
        parts.append(f"stopped early: {one_line(run.stopped, 1000)}")
    elif not run.complete:
        parts.append("stopped early")
    return "; ".join(parts)


def _rewritten(report: Report) -> Iterator[str]:
    """An optimiser passes a case that it leaves alone, which shows little."""
    graphs = [result for op, result in report.operators.items() if op == GRAPHS]
    others = [result for op, result in report.operators.items() if op != GRAPHS]
    for noun, results in (("graph", graphs), ("single node", others)):
        if tried := sum(result.total.answered + result.total.unsupported for result in results):
            rewritten = sum(result.rewritten for result in results)
            yield f"it rewrote {rewritten:,} of {counted(tried, noun)}"


def _declined(report: Report) -> str:
    operators = coverage.declined_operators(report)
    others = [result for name, result in report.operators.items() if name not in operators]
    groups = (operators, coverage.declined_dtypes(others))
    return ", ".join(one_line(listed(group, 8)) for group in groups if group)


def environment(run: Run) -> dict[str, str]:
    options = " ".join(f"{key}={value}" for key, value in run.options.items())
    facts = {
        "executor": run.title,
        "options": options,
        "executor's Python": run.python,
        "device": run.device,
        **run.versions,
        "seed": str(run.seed),
        "effort": run.effort + (", pedantic" if run.pedantic else ""),
        "started": run.started,
        "took": f"{run.seconds:,.0f} s" if run.seconds else "",
    }
    return {label: value for label, value in facts.items() if value}


def repeat_command(run: Run) -> str:
    shard = f" --shard {run.shard[0]}/{run.shard[1]}" if run.shard else ""
    return run.command + shard if run.command else ""


def replay_command(finding: Finding, run: Run, report_dir: Path) -> str:
    folder = (report_dir / "failures" / finding.id).absolute()
    if folder.is_relative_to(Path.cwd()):
        folder = folder.relative_to(Path.cwd())
    # A spec, an option or a Python can name a program, so `replay` takes none from a bundle.
    needs_naming = ":" in run.executor or run.options or run.python
    pedantic = ["--pedantic"] if run.pedantic and finding.severity == "advisory" else []
    graphs = ["--graphs"] if finding.op == GRAPHS and "--graphs" in run.command.split() else []
    command = shlex.join(["opconform", "replay", str(folder), *pedantic, *graphs])
    return f"{command} {executor_options(run)}" if needs_naming else command


def executor_options(run: Run) -> str:
    """The options that start a run's executor."""
    words = ["--executor", run.executor]
    if run.python:
        words += ["--executor-python", run.python]
    for key, value in run.options.items():
        words += ["--executor-option", f"{key}={value}"]
    return printable(shlex.join(words))


def remarks(finding: Finding, gap: str = "; ") -> list[str]:
    """What is known about a finding beyond its case, a line each."""
    lists = {"also fails on": finding.also_fails_on, "passes on": finding.passes_on}
    lines = [
        "the case is invalid: a clean refusal is expected" if finding.is_on_invalid_case else "",
        finding.depends,
        *finding.notes,
        finding.passes and f"right without the pass {' or '.join(finding.passes)}",
        gap.join(f"{label}: {listed(values, 8)}" for label, values in lists.items() if values),
        finding.variant and f"kernel variant: {finding.variant}",
        finding.reason and f"known: {finding.reason}",
    ]
    return [line for line in lines if line]


def extent(tensor: TensorView) -> str:
    """Such as "float32 [4096, 64], showing [9:14, 0:8]"."""
    text = f"{tensor.dtype} {tensor.shape}"
    if not tensor.is_whole:
        axes = zip(tensor.origin, tensor.window, tensor.shape, strict=True)
        slices = [":" if width == dim else f"{at}:{at + width}" for at, width, dim in axes]
        text += f", showing [{', '.join(slices)}]"
    return text + (", constant" if tensor.constant else "")


def case_lines(view: View, *, brief: bool = False) -> list[str]:
    """The tensors of a case, with expected and got aligned and the wrong elements marked.

    `brief` gives only the type and shape of a large tensor; the differences still show.
    """

    def lines_of(tensor: TensorView, peers: list[TensorView], is_usual: bool) -> list[str]:
        if brief and not tensor.is_whole:
            return [f"{tensor.dtype} {tensor.shape}"]
        return _tensor_lines(tensor, peers, is_usual, marked=tensor is view.got)

    outputs = [tensor for tensor in (view.expected, view.got) if tensor]
    are_alike = len({(tensor.dtype, *tensor.shape) for tensor in outputs}) <= 1
    text = [f"{view.signature} {{", *(f"  {node}" for node in view.nodes), "}"]
    blocks = [("model", text if view.signature else view.nodes)] if view.nodes else []
    for tensor in view.inputs:
        is_usual = tensor.dtype in (view.inputs[0].dtype, "int64") and not tensor.constant
        blocks.append((tensor.name, lines_of(tensor, [tensor], is_usual)))
    if view.output:
        blocks.append(("in", [view.output]))
    for tensor in outputs:
        peers = [other for other in outputs if other.window == tensor.window]
        blocks.append((tensor.name, lines_of(tensor, peers, are_alike)))
    if view.differences:
        lines = [f"{d.index} expected {d.expected}, got {d.got}" for d in view.differences]
        blocks.append(("wrong at", lines))
    if view.origins:
        blocks.append(("from", view.origins[:1] if brief else view.origins))
    margin = max([8, *(len(name) for name, _ in blocks)])
    return [
        f"{name if i == 0 else '':{margin}} {line}"
        for name, lines in blocks
        for i, line in enumerate(lines)
    ]


def _tensor_lines(
    tensor: TensorView, peers: Iterable[TensorView], is_usual: bool, marked: bool
) -> list[str]:
    if not tensor.cells:
        return [f"empty {extent(tensor)}"]
    rank, size = len(tensor.window), len(tensor.cells)
    columns = tensor.window[-1] if rank else 1
    per_line = size if size <= ONE_LINE or columns == 1 else columns
    widths = [0] * per_line
    for peer in peers:
        for i, cell in enumerate(peer.cells):
            widths[i % per_line] = max(widths[i % per_line], len(cell))
    spans = [math.prod(tensor.window[axis:]) for axis in range(rank)]
    lines = []
    for start in range(0, size, per_line):
        line = marks = ""
        for i in range(start, start + per_line):
            opening = "".join("[" for span in spans if i % span == 0)
            line += opening.rjust(rank) if i == start else f" {opening}"
            width = widths[i - start]
            if marked and i in tensor.wrong:
                marks = marks.ljust(len(line) + width - len(tensor.cells[i]))
                marks += "^" * len(tensor.cells[i])
            line += tensor.cells[i].rjust(width)
            line += "".join("]" for span in spans if (i + 1) % span == 0)
            if i + 1 < size:
                line += ","
        lines += [line, marks] if marks else [line]
    if not tensor.is_whole:
        return [extent(tensor), *lines]
    if not is_usual:
        lines[0] += f"    ({extent(tensor)})"
    return lines
