"""DepthToSpace: turn channels into blocks of pixels."""

from typing import ClassVar

import numpy as np

from ..blocks import image_and_block
from ..case import Case
from ..definition import Mover, Shape, require


class DepthToSpace(Mover):
    name = "DepthToSpace"
    versions = (11, 13, 28)
    rule = (
        "An input channel stands for a place in a block and an output channel. Under DCR the "
        "channel varies fastest, and under CRD the place."
    )
    choices: ClassVar = {"mode": {"DCR": 11, "CRD": 11}}

    def output_shape(self, case: Case) -> Shape:
        (images, channels, rows, columns), side = image_and_block(case)
        require(channels % side**2 == 0, f"{channels} channels do not fill blocks of side {side}")
        return images, channels // side**2, rows * side, columns * side

    def compute(self, case: Case) -> np.ndarray:
        (images, _, *plane), side = image_and_block(case)
        shape = self.output_shape(case)
        if case.attribute("mode") == "DCR":
            blocks = np.moveaxis(case.data.reshape(images, side, side, shape[1], *plane), 3, 1)
        else:
            blocks = case.data.reshape(images, shape[1], side, side, *plane)
        return blocks.transpose(0, 1, 4, 2, 5, 3).reshape(shape)


OPERATOR = DepthToSpace()
