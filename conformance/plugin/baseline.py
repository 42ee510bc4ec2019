"""The plan of the run that a known-failures file was made from."""

from ...reports.known import Worked
from ..generate.plan import EFFORTS, Plan


def is_drawn_again(worked: Worked, plan: Plan, seed: int) -> bool:
    """Whether a run draws the recorded cases by itself."""
    then = worked.seed, EFFORTS[worked.effort], tuple(worked.dtypes), worked.max_opset
    return then == (seed, plan.effort, plan.dtypes, plan.max_opset)


def recorded_plan(worked: Worked, plan: Plan, seed: int) -> Plan | None:
    """The plan to draw as well. A quicker run than the recorded one is left quick."""
    efforts, effort = list(EFFORTS.values()), EFFORTS[worked.effort]
    if efforts.index(plan.effort) < efforts.index(effort) or is_drawn_again(worked, plan, seed):
        return None
    then = Plan(plan.subject, effort, tuple(worked.dtypes), worked.max_opset)
    return then if then.dtypes else None
