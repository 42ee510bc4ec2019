"""What a process that runs tests tells the one that reports."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ...executors.protocol import Description
from ...reports.model import Finding, ModelShare, OperatorResult


@dataclass(frozen=True)
class Started:
    executor: Description
    cost: float  # of all the tests together


@dataclass(frozen=True)
class Results:
    """What came of some cases of one operator."""

    op: str
    result: OperatorResult
    # Each with the files of its bundle, the first time that it is told.
    findings: Sequence[tuple[Finding, Mapping[str, bytes]]]
    rules: Sequence[int]  # the known-failure rules that matched


@dataclass(frozen=True)
class Covered:
    """What one test made of the nodes of the user's model."""

    share: ModelShare


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Recognised:
    """For each stretch of a test that draws the recorded cases, whether the record has it."""

    op: str
    stretches: Sequence[bool]


@dataclass(frozen=True)
class Progress:
    cost: float  # of a test that is over
    is_out_of_time: bool  # whether the time budget ended it


@dataclass(frozen=True)
class Gone:
    """An earlier failure's bundle is no longer needed."""

    name: str


@dataclass(frozen=True)
class Lapsed:
    """A known fault's witness no longer shows it."""

    rule: int
    id: str
    is_fixed: bool  # whether it passed


@dataclass(frozen=True)
class CutShort:
    """Cases were left out that the user did not ask to leave out, so the run cannot pass."""

    reason: str


@dataclass(frozen=True)
class Stopped:
    """The run cannot go on, for a cause that the user can mend."""

    reason: str


@dataclass(frozen=True)
class Crashed:
    """An error in opconform itself."""

    traceback: str


Message = (
    Started
    | Results
    | Covered
    | Note
    | Recognised
    | Progress
    | Gone
    | Lapsed
    | CutShort
    | Stopped
    | Crashed
)
Tell = Callable[[Message], None]
