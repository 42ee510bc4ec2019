"""ArgMax: find the largest value along an axis."""

import numpy as np

from ..ordering import Extreme


class ArgMax(Extreme):
    name = "ArgMax"
    rule = "The output holds the index of the first largest value along axis, or that of the last."
    find = np.argmax


OPERATOR = ArgMax()
