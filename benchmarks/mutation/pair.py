"""The NumPy kernels with two planted faults at once."""

import json

from opconform.conformance.operators import SUBJECTS
from opconform.conformance.run.facts import facts_of
from opconform.reference.case import Case
from opconform.reference.contract import problem
from opconform.reports.causes import covers

from .faults import PLANTED, Faulty
from .kernels import KERNELS, NumPyExecutor
from .steps import Hook, Kernel


class Pair(NumPyExecutor):
    """`inside` is a list of causes as JSON. With it, the second fault shows only within those."""

    def __init__(self, first: str = "", second: str = "", inside: str = "") -> None:
        super().__init__()
        self._faults = {name: Faulty(name) for name in (first, second) if name}
        self._second, self._inside = second, json.loads(inside or "null")

    def kernel(self, case: Case) -> Kernel:
        right, hooks = KERNELS[case.op](case, {}, {}), {}
        for name, faulty in self._faults.items():
            if faulty.is_exposed(right) and (name != self._second or self._is_inside(case)):
                for step, hook in PLANTED[name].fault.hooks.items():
                    hooks[step] = _after(hooks[step], hook) if step in hooks else hook
        return KERNELS[case.op](case, hooks, self.memory)

    def _is_inside(self, case: Case) -> bool:
        if self._inside is None:
            return True
        if problem(case):
            return False
        facts = facts_of(SUBJECTS[case.op], case)
        return any(covers(cause, facts) for cause in self._inside)


def _after(first: Hook, second: Hook) -> Hook:
    return lambda kernel, right: second(kernel, first(kernel, right))
