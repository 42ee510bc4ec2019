"""ArgMax's cases and coverage plan."""

from .families.ordered import Extremes


class ArgMax(Extremes):
    name = "ArgMax"
    last = "rising"


SUBJECT = ArgMax()
