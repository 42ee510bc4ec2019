"""ArgMin: find the smallest value along an axis."""

import numpy as np

from ..ordering import Extreme


class ArgMin(Extreme):
    name = "ArgMin"
    rule = "The output holds the index of the first smallest value along axis, or that of the last."
    find = np.argmin


OPERATOR = ArgMin()
