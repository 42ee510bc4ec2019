"""Have Hypothesis draw a list of cases that depends on nothing but a seed."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from itertools import islice
from random import Random
from typing import Any, NoReturn, cast

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

from ..reference.case import Case
from .draft import Draft, Wanted
from .subject import Subject

# One Hypothesis example costs as much as drawing several cases, so each holds a batch.
_BATCH = 32
_source: ContextVar[Random] = ContextVar("source")


class _EvenBackend(PrimitiveProvider):
    """Draws every option equally often.

    Hypothesis's own backend mixes in constants from whichever modules are loaded, so a worker
    would draw other cases than a serial run; and it repeats much of one example in the next.
    """

    def draw_integer(self, min_value: Any = None, max_value: Any = None, **_: Any) -> int:
        return min_value + int(_source.get().random() * (max_value - min_value + 1))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("a recipe is made of bounded integers")

    draw_boolean = draw_float = draw_string = draw_bytes = _refuse


AVAILABLE_PROVIDERS["opconform"] = _EvenBackend


class _Choices(st.SearchStrategy[None]):
    """Lets a function choose integers, at half the cost of drawing each from a strategy."""

    def __init__(self, choose: Callable[[Callable[[int], int]], None]) -> None:
        super().__init__()
        self._choose = choose

    def do_draw(self, data: ConjectureData) -> None:
        self._choose(lambda count: data.draw_integer(0, count - 1))


def draw_each(
    subject: Subject, wants: Iterable[Wanted], seed: str, take: Callable[[Case, Wanted], bool]
) -> None:
    """Draw a case for each set of pins and hand it to `take`, until that returns False."""
    todo, raised = list(wants), []
    queue, is_first = iter(todo), True

    def draw_batch(below: Callable[[int], int]) -> None:
        nonlocal queue, is_first
        if is_first:  # Hypothesis opens with all draws at zero, without asking the backend
            is_first = False
            below(2)
            return
        try:
            for wanted in islice(queue, _BATCH):
                if not take(subject.draw(Draft(below, subject, wanted)), wanted):
                    queue = iter(())
                    return
        except Exception as error:  # Hypothesis would replay it, and call it flaky
            queue = iter(())
            raised.append(error)

    @settings(
        backend="opconform",
        max_examples=len(todo) // _BATCH + 2,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=[
            HealthCheck.too_slow,
            HealthCheck.data_too_large,
            HealthCheck.large_base_example,
        ],
        verbosity=Verbosity.quiet,
    )
    @given(_Choices(draw_batch))
    def drain(_: None) -> None:
        pass

    token = _source.set(Random(seed))
    try:
        cast(Callable[[], None], drain)()
    finally:
        _source.reset(token)
    if raised:
        raise raised[0]
