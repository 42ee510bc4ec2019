"""The user's model, with its runs: on its own inputs, and on inputs of other sizes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from ...reports.files import FileError
from ...reports.wording import listed
from . import sizes
from .data import read_data
from .drawing import draw
from .engines import Refused
from .loading import Model, load, operator_name
from .sizes import Sizes
from .tracing import Trace, Tracer


class Survey:
    """It reads the files at once. It runs the model when asked, and may raise `Refused`."""

    def __init__(self, path: Path, data: Path | None, given: Sizes, seed: int) -> None:
        if data and given:
            raise ValueError("--dim sizes the inputs that are drawn, so it does not go with --data")
        self.model: Model = load(path)
        sizes.check_names(given, self.model.inputs)
        self._data_sets = read_data(data, self.model.inputs) if data else []
        self._given, self.seed = given, seed

    def present(self, ops: Sequence[str]) -> tuple[str, ...]:
        """Those of some operators that the model has. It is an error to have none."""
        own = dict.fromkeys(map(operator_name, self.model.nodes))
        if not (found := tuple(op for op in ops if op in own)):
            cause = "has no node to test, outside control flow and within --op"
            raise FileError(self.model.path, f"{cause}; its operators are {listed([*own], 30)}")
        return found

    @cached_property
    def own(self) -> Sequence[Trace]:
        """A run for each of the user's data sets, or else one on drawn inputs."""
        traces = []
        for data in self._data_sets:
            try:
                traces.append(self._tracer.trace(data))
            except Refused as refusal:
                raise Refused(f"the model refuses the inputs in {data.source}: {refusal}") from None
        return traces or [self._drawn()]

    @cached_property
    def near(self) -> Sequence[Trace]:
        """Runs on drawn inputs of other sizes, as far as the model takes them."""
        own, traces = sizes.measured(self.model.inputs, self.own[0].data.feeds), []
        for turn, other in enumerate(sizes.neighbours(own), 1):
            with suppress(Refused):
                data = draw(self.model, other, np.random.default_rng([self.seed, turn]))
                traces.append(self._tracer.trace(data))
        return traces

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self.model)

    def _drawn(self) -> Trace:
        refusals = []
        for guess in sizes.guesses(self.model.inputs, self._given):
            data = draw(self.model, guess, np.random.default_rng([self.seed, 0]))
            try:
                return self._tracer.trace(data)
            except Refused as refusal:
                refusals.append(f"the model refuses {data.source}: {refusal}")
        is_open = sizes.open_dimensions(self.model.inputs)
        advice = "Pass real inputs with --data DIR" + (", or sizes with --dim" if is_open else "")
        raise Refused(f"{refusals[0]}\n{advice}.")
