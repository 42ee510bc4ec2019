"""A run beside the one that its known-failures file was made from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...executors.protocol import Limits
from ...reports import record
from ...reports.known import Worked
from ...reports.model import GRAPHS
from ..generate.plan import EFFORTS, Job
from ..graphs.plan import AnyPlan
from ..run.record import digest, stretches
from ..run.trial import Trial
from .settings import Settings


class Ledger:
    """How the cases of one test end, and how the same cases ended in the recorded run."""

    def __init__(self, worked: Worked | None) -> None:
        self._before = worked.cases if worked else {}
        self._lengths: dict[str, int] = {}
        self._symbols: dict[str, list[str]] = {}

    def placed(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """Give each its place before any is left out, so that no filter or hang moves the rest."""
        for stretch in stretches(trials):
            name = digest(trial.sent for trial in stretch)
            self._lengths[name] = len(stretch)
            yield from (replace(trial, place=(name, at)) for at, trial in enumerate(stretch))

    def then(self, trial: Trial) -> str:
        name, at = trial.place or ("", 0)
        return self._before.get(name, "")[at : at + 1] or record.UNJUDGED

    def enter(self, trial: Trial, symbol: str) -> None:
        """Of a trial that runs several times, the first failure stands."""
        if trial.place:
            name, at = trial.place
            symbols = self._symbols.setdefault(name, [record.UNJUDGED] * self._lengths[name])
            if not record.is_failure(symbols[at]):
                symbols[at] = symbol

    @property
    def record(self) -> dict[str, str]:
        return {name: "".join(symbols) for name, symbols in self._symbols.items()}

    @property
    def recognised(self) -> list[bool]:
        """For each stretch so far, whether the recorded run had it."""
        return [name in self._before for name in self._lengths]


class Guard:
    """Has a run repeat the recorded cases, where it would draw others."""

    def __init__(self, settings: Settings, worked: Mapping[str, Worked]) -> None:
        self._settings, self._worked = settings, worked
        # For each operator, a job of each test of small cases that may be on record.
        self._samples: defaultdict[str, list[Job]] = defaultdict(list)
        self._covered: dict[str, bool] = {}

    def repeats(
        self,
        plan: AnyPlan,
        stage: str,
        test: str,
        jobs_of: Callable[[AnyPlan], Iterable[Job]],
        own: Sequence[Job],
    ) -> list[Job]:
        """The recorded jobs to run beside a test's `own`. Larger cases take too long for that."""
        op, recorded = plan.name, []
        worked = self._worked.get(op) if stage not in ("medium", "large") else None
        if worked and (then := _recorded_plan(worked, plan, self._settings.seed)):
            recorded = [replace(job, seed=f"{worked.seed} {test}") for job in jobs_of(then)]
        if stage in ("small", GRAPHS):
            self._samples[op] += (recorded or own)[:1]
        return recorded

    def covers(self, op: str) -> bool:
        """Whether all of an operator's recorded small cases are run, and held to the record."""
        settings, worked, samples = self._settings, self._worked.get(op), self._samples[op]
        if not worked or not samples or settings.picks_tests or settings.option.time_budget:
            return False
        if op not in self._covered:
            self._covered[op] = all(_is_on_record(job, worked) for job in samples)
        return self._covered[op]


def _is_on_record(job: Job, worked: Worked) -> bool:
    """Whether the record has a job's first cases, as it has unless another version drew it."""
    first = next(stretches(Trial(case) for case, _ in job.draw()), [])
    return digest(trial.sent for trial in first) in worked.cases


def is_drawn_again(worked: Worked, plan: AnyPlan, seed: int) -> bool:
    """Whether a run draws the recorded cases by itself."""
    then = worked.seed, EFFORTS[worked.effort], set(worked.dtypes), worked.max_opset
    return then == (seed, plan.effort, set(plan.dtypes), plan.max_opset)


def is_quicker(worked: Worked, plan: AnyPlan) -> bool:
    efforts = list(EFFORTS.values())
    return efforts.index(plan.effort) < efforts.index(EFFORTS[worked.effort])


def _recorded_plan(worked: Worked, plan: AnyPlan, seed: int) -> AnyPlan | None:
    """The plan to draw as well. A quicker run than the recorded one is left quick."""
    if is_quicker(worked, plan) or is_drawn_again(worked, plan, seed):
        return None
    effort, dtypes = EFFORTS[worked.effort], tuple(worked.dtypes)
    then = replace(plan, effort=effort, selected=dtypes, max_opset=worked.max_opset)
    return then if set(then.dtypes) & set(plan.dtypes) else None


def withdrawn(worked: Mapping[str, Worked], settings: Settings, limits: Limits) -> list[str]:
    """What was computed, and the executor's limits now leave out of a run that asks for it."""
    names = []
    for op, plan in settings.plans(Limits()).items():
        if op not in worked:
            continue
        dtypes = [name for name in plan.dtypes if worked[op].was_computed(name)]
        if dtypes and limits.ops is not None and op not in limits.ops:
            names.append(op)
        if limits.dtypes is not None:
            names += [name for name in dtypes if name not in limits.dtypes]
        if limits.max_opset and limits.max_opset < min(worked[op].newest, plan.max_opset):
            names.append(f"opsets after {limits.max_opset}")
    return list(dict.fromkeys(names))
