"""Files each failure under the finding that explains it, and investigates those that have none."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from time import monotonic

from ..reference.case import Case
from ..reports import causes
from ..reports.known import KnownFailures, Rule
from .explain import Explanation, explain, unexplained
from .findings import Entry, is_same_fault, write_up
from .probe import Attempt, Probe
from .reproduce import Reproduction
from .sender import Sender

# For each step of one investigation, and for all those of one operator.
_SECONDS_A_STEP, _SECONDS_AN_OPERATOR = 10, 120
# A large case is slow to run, so each of so many elements adds a step's seconds once more.
_ELEMENTS_A_STEP = 2**23
_RACE_RERUNS = 20
# Each costs a full timeout, and ones that no cause predicts would keep coming.
_MOST_HANGS = 8


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during an investigation. It carries what was known by then."""

    def __init__(self, entry: Entry) -> None:
        super().__init__()
        self.entry = entry


class Casebook:
    def __init__(self, sender: Sender, known: KnownFailures) -> None:
        self._sender, self._known = sender, known
        self._entries: list[Entry] = []
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._hangs: Counter[str] = Counter()

    def reason_to_skip(self, probe: Probe) -> str | None:
        """Say why a probe is not worth the wait for its likely hang."""
        op = probe.case.op
        if not self._hangs[op]:
            return None
        if self._hangs[op] >= _MOST_HANGS:
            return f"{op} was given up after {_MOST_HANGS} hangs"
        for entry in self._entries:
            cause = {name: values for name, values in entry.cause.items() if name != "variant"}
            if causes.covers(cause, probe.features | {"kind": "hang"}):
                return f"{op} cases like one that hung were not run"
        return None

    def file(self, attempt: Attempt, history: Sequence[Case]) -> Entry:
        """Return the finding that explains a failure. `history` is what the executor ran before."""
        self._hangs[attempt.probe.case.op] += attempt.verdict.kind == "hang"
        rule = self._known.match(attempt.features)
        entry = next((e for e in self._entries if self._explains(e, attempt, rule)), None)
        if entry is None:
            entry = self._investigate(attempt, history, rule)
            if twin := next((old for old in self._entries if is_same_fault(old, entry)), None):
                entry.finding.id = twin.finding.id
            self._entries.append(entry)
        return entry

    def _explains(self, entry: Entry, attempt: Attempt, rule: Rule | None) -> bool:
        finding, seen = entry.finding, attempt.features
        # A fault also shows on cases that can earn only an advisory, and is no new finding there.
        if entry.outcome not in ("failed", attempt.verdict.outcome) or finding.kind != seen["kind"]:
            return False
        if rule:  # an excused hang still needs its own cause, to keep its like from running
            is_new_hang = finding.kind == "hang" and not causes.covers(entry.cause, seen)
            return entry.rule is rule and finding.op == seen["op"] and not is_new_hang
        if "repeatable" not in finding.cause:
            return causes.covers(finding.cause, seen)
        if not causes.covers(finding.cause, seen | {"repeatable": finding.features["repeatable"]}):
            return False
        # It blames luck or earlier cases, which must not hide a case that always fails by itself.
        is_race = finding.features["repeatable"] == "sometimes"
        if not is_race:
            self._sender.restart()
        probe, variant = attempt.probe, attempt.reply.variant or None
        reruns = (
            self._sender.run(probe, variant)[0] for _ in range(_RACE_RERUNS if is_race else 1)
        )
        return any(rerun.symptom != attempt.symptom for rerun in reruns)

    def _investigate(self, first: Attempt, history: Sequence[Case], rule: Rule | None) -> Entry:
        op, started = first.probe.case.op, monotonic()
        seconds = _SECONDS_A_STEP * (1 + first.probe.case.size / _ELEMENTS_A_STEP)
        found = Reproduction(
            self._sender, first, lambda other: self._known.match(other.features) is rule, seconds
        )
        try:
            if self._spent[op] > _SECONDS_AN_OPERATOR:
                return self._write_up(found, unexplained(first, "this operator's time ran out"))
            found.establish(history)
            found.shrink()
            return self._write_up(found, explain(found))
        except KeyboardInterrupt:
            why = unexplained(found.attempt, "the run was interrupted")
            raise Interrupted(self._write_up(found, why)) from None
        finally:
            self._spent[op] += monotonic() - started
            self._sender.restart()

    def _write_up(self, found: Reproduction, why: Explanation) -> Entry:
        probe, variant = found.attempt.probe, found.attempt.reply.variant
        runner = self._sender.runner
        source = variant and runner.source(probe.model_bytes, probe.sent.feeds(), variant)
        # Only now is it known whether the failure repeats, which a rule may ask.
        return write_up(found, why, self._known.match(found.first_features), source)
