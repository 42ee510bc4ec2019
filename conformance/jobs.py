"""A run as a list of jobs. Each is one pytest test, and its cases depend only on the seed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from random import Random
from typing import Any

from ..reference.case import Case
from .draft import Wanted
from .drawing import draw_each
from .extents import HUGE, TOTAL
from .invalid import corruptions
from .plan import LAW_DTYPES, MEDIUM_CLIFFS, Plan
from .probe import Probe
from .twins import twins

# Pins that only name a bin; the others are measured on the case.
_LABELS = ("pattern", "values", "filling", "size", "cliff", "contention", "invalid", "law")


def _single(case: Case, wanted: Wanted) -> Iterable[Probe]:
    return [Probe(case, labels_of(wanted), repeats=wanted.get("repeats", 1))]


def labels_of(wanted: Wanted) -> dict[str, Any]:
    return {name: wanted[name] for name in _LABELS if name in wanted}


@dataclass(frozen=True)
class Job:
    plan: Plan
    group: str
    name: str
    wants: Callable[[Random], Iterable[Wanted]]
    expand: Callable[[Case, Wanted], Iterable[Probe]] = _single

    @property
    def op(self) -> str:
        return self.plan.subject.name

    @property
    def id(self) -> str:
        return f"{self.op}-{self.name}".strip("-").replace(" ", "_")

    def each_probe(self, seed: int, take: Callable[[Probe], bool], round_number: int = 0) -> None:
        """Hand over one round of probes, until `take` returns False."""
        key = f"{seed} {self.group} {self.id} {round_number}"
        draw_each(
            self.plan.subject,
            self.wants(Random(f"pins {key}")),
            key,
            lambda case, wanted: all(map(take, self.expand(case, wanted))),
        )


def jobs(plan: Plan) -> list[Job]:
    """Small cases come first: what they show is quick to shrink, and explains large ones."""
    if not plan.dtypes:
        return []
    makers = (_small, _bins, _twins, _invalid, _laws, _medium, _contended, _large)
    return [job for make in makers for job in make(plan)]


def _by_cell(plan: Plan, group: str) -> Iterator[tuple[str, Wanted, list[Wanted]]]:
    """The group's pins for each dtype and mode, after that cell's name and own pins."""
    axes = plan.tables[0].axes
    found: dict[tuple[Any, ...], list[Wanted]] = {key: [] for key in plan.tables[0].bins}
    for table, wanted in plan.wants(group):
        if "dtype" in table.axes:
            found[tuple(wanted[axis] for axis in axes)].append(wanted)
    for key, wants in found.items():
        name = "-".join(
            v if isinstance(v, str) else f"{a}={v}" for a, v in zip(axes, key, strict=True)
        )
        yield name, plan.tables[0].bins[key], wants


def _small(plan: Plan) -> Iterator[Job]:
    for name, cell, wants in _by_cell(plan, "small"):
        # int32 indices would turn a bin into "unsupported" on most runtimes.
        pinned = [{**wanted, "index_dtype": "int64"} for wanted in wants]
        yield Job(plan, "small", name, lambda _, all_=pinned + [cell] * plan.effort.draws: all_)


def _bins(plan: Plan) -> Iterator[Job]:
    """Each bin gets a case that any runtime can take, and one with the rest left to chance."""
    for table in plan.tables:
        if table.group == "small" and "dtype" not in table.axes:

            def wants(
                random: Random, bins: Iterable[Wanted] = table.bins.values()
            ) -> Iterator[Wanted]:
                for wanted in bins:
                    yield plan.commonplace({"defaults": "omitted", **wanted}, random.randrange(60))
                    yield _with_any_dtype(plan, {"defaults": "given", **wanted}, random)

            yield Job(plan, "bins", "-".join(table.axes), wants)


def _with_any_dtype(plan: Plan, wanted: Wanted, random: Random) -> Wanted:
    fitting = [name for name in plan.subject.dtypes(wanted) if name in plan.dtypes]
    # The first eight are the ones that most runtimes have.
    return {"dtype": random.choice(fitting[:8] * 3 + fitting), **wanted}


def _twins(plan: Plan) -> Iterator[Job]:
    def wants(random: Random) -> Iterator[Wanted]:
        base = {"duplicates": False, "values": "counting", **plan.subject.with_every_input}
        for turn in range(plan.effort.twins):
            wanted = {**base, "constants": ("none", "indices", "none", "all")[turn % 4]}
            wanted = wanted if turn % 3 == 0 else _with_any_dtype(plan, wanted, random)
            yield plan.commonplace(wanted, turn)
        if plan.effort.thorough:
            # A cache may serve one type or mode alone, and a pool of buffers large tensors alone.
            for cell in plan.tables[0].bins.values():
                pins = {**base, **cell, "values": "exact", "respects": ("indices", "bits")}
                yield plan.commonplace(pins)
            large = {"size": TOTAL, "cliff": MEDIUM_CLIFFS[-1], "constants": "none"}
            for turn in range(2):
                yield plan.commonplace({**base, **large, "respects": ("values", "indices")}, turn)

    def expand(case: Case, wanted: Wanted) -> Iterator[Probe]:
        yield Probe(case)
        for respect, twin in twins(case, plan.dtypes, wanted.get("respects")):
            yield Probe(twin, {"twin": respect})
            yield Probe(case)

    yield Job(plan, "twins", "", wants, expand)


def _invalid(plan: Plan) -> Iterator[Job]:
    ways = corruptions(plan.subject)
    base = {"negative_index": False, "duplicates": False, "values": "counting", "form": "small"}

    def wants(_: Random) -> Iterator[Wanted]:
        for _table, wanted in plan.wants("invalid"):
            for turn, constants in enumerate(
                ("none", "indices", "none")[: 1 + 2 * plan.effort.thorough]
            ):
                pins = {**base, **plan.subject.corruptible, **wanted, "constants": constants}
                yield plan.commonplace(pins, turn)

    def expand(case: Case, wanted: Wanted) -> Iterator[Probe]:
        yield Probe(case, {"invalid": wanted["invalid"]}, ways[wanted["invalid"]])

    yield Job(plan, "invalid", "", wants, expand)


def _laws(plan: Plan) -> Iterator[Job]:
    for name, law in plan.subject.laws.items():
        pins = [
            plan.commonplace({"dtype": dtype, **law.given, "law": name}, turn)
            for turn in range(plan.effort.draws // 2)
            for dtype in LAW_DTYPES
            if dtype in plan.dtypes
        ]
        if pins:
            yield Job(
                plan,
                "laws",
                name,
                lambda _, pins=pins: pins,
                lambda case, wanted, law=law: [Probe(case, labels_of(wanted), law=law)],
            )


def _medium(plan: Plan) -> Iterator[Job]:
    """Runtimes pick fast paths by dtype, mode and size together."""
    sizes, cliffs = (*plan.subject.extents, TOTAL), plan.effort.medium
    for name, cell, bins in _by_cell(plan, "medium"):

        def wants(random: Random, cell: Wanted = cell) -> Iterator[Wanted]:
            # A case past the highest cliff is past the others too, so every size gets that one.
            for at, size in enumerate(random.sample(sizes, len(sizes))):
                lower = {cliffs[at % (len(cliffs) - 1)], cliffs[(at + 1) % (len(cliffs) - 1)]}
                for cliff in (*sorted(lower), cliffs[-1]):
                    yield {**cell, "size": size, "cliff": cliff}

        if bins:
            yield Job(plan, "medium", name, wants)

    patterned = [wanted for table, wanted in plan.wants("medium") if "dtype" not in table.axes]

    def patterns(random: Random) -> Iterator[Wanted]:
        for wanted in patterned:
            yield plan.commonplace({**wanted, "size": plan.subject.apart[1]})
            yield _with_any_dtype(plan, {**wanted, "size": random.choice(sizes)}, random)

    if patterned:
        yield Job(plan, "medium", "patterns", patterns)


def _contended(plan: Plan) -> Iterator[Job]:
    hot = {"pattern": "hot", "values": "exact", "constants": "none", "index_dtype": "int64"}
    for name, cell, bins in _by_cell(plan, "contended"):
        # Every cell runs once. A race that is rare needs many runs, and the plain types get them.
        repeats = plan.effort.repeats if cell["dtype"] in plan.dtypes[:2] else 1
        pins = [
            {**hot, **plan.subject.contention[wanted["contention"]], **wanted, "repeats": repeats}
            for wanted in bins
        ]
        if pins:
            yield Job(plan, "contended", name, lambda _, pins=pins: pins)


def _large(plan: Plan) -> Iterator[Job]:
    for size, group in groupby((wanted for _, wanted in plan.wants("large")), lambda w: w["size"]):

        def wants(random: Random, bins: tuple[Wanted, ...] = tuple(group)) -> Iterator[Wanted]:
            for wanted in bins:
                # Plain writes and a sum take different paths in nearly every runtime.
                for turn in range(min(2, len(plan.subject.all_modes()))):
                    yield plan.commonplace(wanted, turn)
                for _ in range(0 if wanted["cliff"] >= HUGE else 2):
                    yield _with_any_dtype(plan, wanted, random)

        yield Job(plan, "large", size, wants)
    for _, wanted in plan.wants("giant"):
        yield Job(plan, "giant", "past 2^31", lambda _, pins=wanted: [plan.commonplace(pins)])
