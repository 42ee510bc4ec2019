"""Make a known-failures file from a report, or bring one up to date.

A rule is kept as it stands or dropped, and never rewritten, so that all a user's edits last.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from . import store
from .bundle import MODEL, read_bundle
from .causes import NUMBER
from .known import EFFORTS, FORMAT_VERSION, Rule, Vocabulary, Worked, parse_known
from .known_text import Block, joined, rule_text, split, worked_text
from .listing import title_of
from .model import GRAPHS, Finding, OperatorResult, Report, Run
from .witness import AnyWitness, witness_of
from .wording import one_line

_VERSION = re.compile(r"""^([ \t]*["']?version["']?[ \t]*=[ \t]*)\w+""", re.MULTILINE)
_UNEDITABLE = "to be updated, each rule needs a line [[rule]], and each record a line [worked.OP]"


@dataclass(frozen=True)
class Written:
    text: str
    changes: Sequence[str]  # a line for each
    left: Sequence[str]  # and for each record that the report could not replace


def write_known(report: Report, folder: Path, vocabulary: Vocabulary, old: str = "") -> Written:
    """A file that excuses what fails in a report and as little else as it can, and what worked.

    All of an old file stays that the report says nothing of.
    """
    newline = "\r\n" if "\r\n" in old else "\n"
    text = old.replace("\r\n", "\n") or f"# Known failures of {one_line(report.run.title)}.\n"
    editor = _Editor(text, vocabulary)
    editor.drop_rules(report.run)
    for finding in sorted(report.findings, key=lambda each: (each.op, each.id)):
        if finding.is_regression:  # it needs no rule: the new record is what accepts it
            continue
        is_failing = finding.severity != "internal" and report.run.is_failed_by(finding.severity)
        if is_failing or finding.severity == "known":
            editor.add_rule(finding, folder)
    editor.record(report)
    text = editor.text()
    parse_known(text, vocabulary)  # a file that no run could read is never written
    return Written(text.replace("\n", newline), editor.changes, editor.left)


class _Editor:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        known, self._vocabulary = parse_known(text, vocabulary), vocabulary
        self._head, blocks = split(text)
        rules = [block for block in blocks if not block.op]
        self._records = {block.op: block for block in blocks if block.op}
        if len(rules) != len(known.rules) or self._records.keys() != known.worked.keys():
            raise ValueError(_UNEDITABLE)
        self._rules: list[tuple[Rule | None, Block]] = list(zip(known.rules, rules, strict=True))
        self._old_rules, self._worked = list(known.rules), known.worked
        self.changes: list[str] = []
        self.left: list[str] = []

    def text(self) -> str:
        head, count = _VERSION.subn(rf"\g<1>{FORMAT_VERSION}", self._head, count=1)
        head = head if count else f"{head}\nversion = {FORMAT_VERSION}".lstrip()
        records = [self._records[op] for op in sorted(self._records)]
        return joined(head, [*(block for _, block in self._rules), *records])

    def drop_rules(self, run: Run) -> None:
        reasons = dict.fromkeys(run.lapsed, "its witness no longer shows it")
        reasons |= dict.fromkeys(run.fixed, "fixed")
        for at, (rule, block) in enumerate(self._rules):
            if rule and rule.id in reasons:
                self._rules[at] = None, Block("", below=block.below)
                self._old_rules.remove(rule)
                self.changes.append(f"dropped {rule.id}: {reasons[rule.id]}")

    def add_rule(self, finding: Finding, folder: Path) -> None:
        new = _rule_for(finding, folder)
        if any(_stands_for(rule, finding, new) for rule in self._old_rules):
            return
        while any(rule and rule.id == new.id for rule, _ in self._rules):
            new = replace(new, id=f"{new.id}+")
        # An id starts with its operator. The old rules keep their order, which a user may have set.
        later = (at for at, (rule, _) in enumerate(self._rules) if rule and rule.id > new.id)
        block = Block(rule_text(new, self._vocabulary))
        self._rules.insert(next(later, len(self._rules)), (new, block))
        self.changes.append(f"added {new.id}: {new.reason}")

    def record(self, report: Report) -> None:
        run = report.run
        for op in sorted({*self._worked, *report.operators}):
            old, result = self._worked.get(op), report.operators.get(op)
            new = _worked(result, report) if result and result.record else None
            # Fewer operators make other graphs.
            is_partial = op == GRAPHS and self._worked.keys() - {*report.operators, *run.lacking}
            if old and (not new or is_partial or _draws_less(new, old, run)):
                if result:
                    self.left.append(f"kept the record of {op}, as this run does not cover it")
                new = _within_limits(op, old, run)
            elif new:
                regressions = (f for f in report.findings if f.op == op and f.is_regression)
                self.changes += [f"accepted {each.id}: {title_of(each)}" for each in regressions]
            if new and new != old:
                block = self._records.get(op, Block("", op))
                self._records[op] = replace(block, text=worked_text(op, new))
                self.changes.append(f"recorded what worked of {op}")


def _stands_for(rule: Rule, finding: Finding, new: Rule) -> bool:
    """Whether a finding needs no other rule than this one."""
    if not rule.id:
        return rule.matches(finding.features)
    if rule.id == finding.id and finding.severity == "known":
        return True
    is_same = rule.matches(finding.features) or _regions(rule) == _regions(new)
    return is_same and rule.id.rstrip("+") == finding.id.rstrip("+")


def _regions(rule: Rule) -> list[dict[str, set[str]]]:
    return [{name: set(words) for name, words in cause.items()} for cause in rule.causes]


def _rule_for(finding: Finding, folder: Path) -> Rule:
    causes = finding.causes
    if not finding.cause:  # then only the case's own features are known to fail
        features = finding.features.items()
        causes = [{n: [word] for n, word in features if n != "effect" and n[0] != NUMBER}]
    causes = [{"op": [finding.op], "kind": [finding.kind]} | cause for cause in causes]
    reason = finding.reason or one_line(title_of(finding), 100) or finding.kind
    is_race = finding.features.get("repeatable") == "sometimes"  # its witness may pass by luck
    witness = [] if is_race else _witness(store.bundle_folder(folder, finding.id))
    return Rule(0, reason, causes, finding.id, witness, finding.holds)


def _witness(bundle: Path) -> list[AnyWitness]:
    """The bundle's cases, if they are there and all can be written down."""
    cases = read_bundle(bundle).cases if (bundle / MODEL).exists() else []
    written = [each for each in map(witness_of, cases) if each]
    return written if len(written) == len(cases) else []


def _worked(result: OperatorResult, report: Report) -> Worked:
    run, cells = report.run, result.tables[0].cells
    newly_declined = {finding.id for finding in report.findings if finding.kind == "declined"}
    computed: dict[str, list[str]] = {}
    for key, tally in cells.items():
        dtype, _, mode = key.partition("|")
        uncompared = result.uncompared.get(key, 0)
        # A case that is newly declined counts as failed.
        declined = tally.unsupported + (uncompared if newly_declined & {*tally.findings} else 0)
        # Where many cases are declined, the plain ones that check a cell may be among them.
        if tally.answered - uncompared > 2 * declined:
            computed.setdefault(mode, []).append(dtype)
    fields = {
        "seed": run.seed,
        "effort": run.effort,
        "dtypes": list(dict.fromkeys(key.partition("|")[0] for key in cells)),
        "max_opset": run.max_opset,
        "newest": max(_computed_opsets(result), default=0),
        "computed": computed,
    }
    return Worked.model_validate(fields).model_copy(update={"cases": result.record})


def _computed_opsets(result: OperatorResult) -> Iterator[int]:
    for table in (table for table in result.tables if table.axes[0] == "opset"):
        for key, tally in table.cells.items():
            if tally.passed > tally.unsupported:
                yield int(table.coordinates(key)[0])


def _draws_less(new: Worked, old: Worked, run: Run) -> bool:
    """Whether the user's own options, and not the executor's limits, left recorded cases out."""
    return (
        run.picks_tests
        or EFFORTS.index(new.effort) < EFFORTS.index(old.effort)
        or not set(old.dtypes) <= {*new.dtypes, *run.lacking}
        or (new.max_opset < old.max_opset and not _lacks_opsets(run))
    )


def _within_limits(op: str, old: Worked, run: Run) -> Worked:
    """A record without what the executor now declares that it lacks."""
    if op in run.lacking:
        return old.model_copy(update={"computed": {}, "newest": 0, "cases": {}})
    kept = {m: [n for n in dtypes if n not in run.lacking] for m, dtypes in old.computed.items()}
    computed = {mode: dtypes for mode, dtypes in kept.items() if dtypes}
    newest = min(old.newest, run.max_opset) if _lacks_opsets(run) else old.newest
    return old.model_copy(update={"computed": computed, "newest": newest})


def _lacks_opsets(run: Run) -> bool:
    return f"opsets after {run.max_opset}" in run.lacking
