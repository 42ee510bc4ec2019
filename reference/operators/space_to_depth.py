"""SpaceToDepth: turn blocks of pixels into channels."""

from typing import ClassVar

import numpy as np

from ..blocks import image_and_block
from ..case import Case
from ..definition import Mover, Shape, require


class SpaceToDepth(Mover):
    name = "SpaceToDepth"
    versions = (11, 13, 28)
    rule = (
        "An output channel stands for a place in a block and an input channel. Under DCR the "
        "channel varies fastest, and under CRD the place."
    )
    choices: ClassVar = {"mode": {"DCR": 28, "CRD": 28}}

    def output_shape(self, case: Case) -> Shape:
        (images, channels, rows, columns), side = image_and_block(case)
        require(rows % side == columns % side == 0, f"{side} does not divide {rows} and {columns}")
        return images, channels * side**2, rows // side, columns // side

    def compute(self, case: Case) -> np.ndarray:
        (images, channels, *_), side = image_and_block(case)
        shape = self.output_shape(case)
        blocks = case.data.reshape(images, channels, shape[2], side, shape[3], side)
        blocks = blocks.transpose(0, 1, 3, 5, 2, 4)
        return (np.moveaxis(blocks, 1, 3) if case.attribute("mode") == "DCR" else blocks).reshape(
            shape
        )


OPERATOR = SpaceToDepth()
