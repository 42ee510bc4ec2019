"""ArgMin's cases and coverage plan."""

from .families.ordered import Extremes


class ArgMin(Extremes):
    name = "ArgMin"
    last = "falling"


SUBJECT = ArgMin()
