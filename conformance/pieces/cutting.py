"""Cut a model's connected pieces out, with their real shapes, constants and values."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...reference.operators import OPERATORS
from ...reference.protos import Dims, Node, Tensors
from .loading import Model
from .tracing import Trace


@dataclass(frozen=True, eq=False)
class Piece:
    places: Sequence[int]  # of its nodes in the model
    nodes: Sequence[Node]
    outputs: Sequence[str]  # what the rest of the model reads or returns, and what nothing reads
    feed_sets: Sequence[Tensors]  # what the rest of the model made for it, in each run
    constants: Tensors
    dims: Mapping[str, Dims]


def pieces(model: Model, traces: Sequence[Trace], places: Collection[int]) -> Iterator[Piece]:
    """Those made of some nodes that are exact in the first trace. Glue alone makes no piece."""
    readers = Counter(name for names in model.reads for name in names)
    for group in _connected(model, places):
        nodes = [traces[0].judged[at] for at in group]
        if not any(node.op in OPERATORS for node in nodes):
            continue
        made = dict.fromkeys(name for node in nodes for name in node.made)
        read = Counter(name for at in group for name in model.reads[at])
        outputs = [n for n in made if n in model.outputs or not 0 < read[n] == readers[n]]
        constants = {name: model.weights[name] for name in read if name in model.weights}
        fed = [name for name in read if name not in made and name not in constants]
        runs = [trace.kept for trace in traces if trace.exact.issuperset(group)]
        ranks = [[(run[name].ndim, run[name].dtype) for name in fed] for run in runs]
        feed_sets = [
            {name: run[name] for name in fed}
            for run, own in zip(runs, ranks, strict=True)
            if own == ranks[0]
        ]
        # Without a feed, every run is the same.
        feed_sets = feed_sets if fed else feed_sets[:1]
        yield Piece(group, nodes, outputs, feed_sets, constants, _dims(model, feed_sets))


def _connected(model: Model, places: Collection[int]) -> Iterator[list[int]]:
    """Nodes hang together by any tensor but a weight, so siblings stay side by side."""
    ends = {
        at: [n for n in (*model.reads[at], *model.nodes[at].output) if n and n not in model.weights]
        for at in sorted(places)
    }
    touching: defaultdict[str, list[int]] = defaultdict(list)
    for at, names in ends.items():
        for name in names:
            touching[name].append(at)
    for first in sorted(places):
        group, waiting = [], [first]
        while waiting:
            if (at := waiting.pop()) in ends:
                group.append(at)
                waiting += [other for name in ends.pop(at) for other in touching.pop(name, ())]
        if group:
            yield sorted(group)


def _dims(model: Model, feed_sets: Sequence[Tensors]) -> dict[str, Dims]:
    """What the model says of each fed tensor, as far as the runs bear it out."""
    named: dict[str, tuple[int, ...]] = {}

    def borne_out(dim: int | str | None, sides: tuple[int, ...]) -> int | str | None:
        if isinstance(dim, str):
            return dim if named.setdefault(dim, sides) == sides else None
        return dim if set(sides) == {dim} else None

    found = {}
    for name, tensor in feed_sets[0].items():
        said = model.shapes.get(name, ())
        if len(said) != tensor.ndim:
            said = (None,) * tensor.ndim
        sides = zip(*(feeds[name].shape for feeds in feed_sets), strict=True)
        found[name] = tuple(map(borne_out, said, sides))
    return found
