"""Make the tensors of a failing graph small and plain, once it has its fewest nodes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from ...reference import graphs
from ...reference.case import Case
from ...reference.dtypes import dtype_name
from ...reference.protos import Node
from ..generate import edits, values
from ..generate.features import Edit
from ..graphs.plan import dtype_of
from ..operators import SUBJECTS
from .prune import Candidate, made
from .resize import Change, changed, shortening
from .shrink import Shrinker


class Reducer:
    """`fails` runs a graph, and says whether it shows the failure."""

    def __init__(self, case: Case, fails: Callable[[Case], bool]) -> None:
        self.case, self._fails = case, fails
        self._most = graphs.room_beside(graphs.values(case))
        self._edited = partial(graphs.edited, most=self._most)

    def run(self) -> None:
        for _ in range(2):
            for at in range(len(self.case.nodes)):
                self._shrink_node(at)
            while any(map(self._try, self._shorter())):
                pass
        self._try(self._counting(dtype_of(self.case), "float32"))
        for dtype in dict.fromkeys(dtype_name(x.dtype) for x in self.case.tensors.values()):
            self._try(self._counting(dtype, dtype))
        for name in list(self.case.constants):
            self._try(partial(self._fed, name))
        for name in graphs.open_dims(self.case):
            for at in range(self.case.feed_sets[0][name].ndim):
                self._try(partial(self._fixed, name, at))
        self._try(self._renamed)

    def _try(self, candidate: Candidate) -> bool:
        if (case := made(candidate)) and self._fails(case):
            self.case = case
            return True
        return False

    def _shrink_node(self, at: int) -> None:
        """With its operator's own edits, as far as they touch only the graph's inputs."""
        case, node = self.case, self.case.nodes[at]
        if node.op not in SUBJECTS or len(case.feed_sets) > 1:
            return
        own = graphs.alone(node, case.opset, graphs.values(case)[0], case.constants)

        def attempt(edit: Edit) -> Case | None:
            edited = edits.apply(edit, shrinker.case)
            is_kept = edited and self._try(partial(self._with_node, at, shrinker.case, edited))
            return edited if is_kept else None

        shrinker = Shrinker(own, attempt)
        shrinker.run()

    def _with_node(self, at: int, old: Case, new: Case) -> Case:
        case, node = self.case, self.case.nodes[at]
        names = dict(zip(old.inputs, filter(None, node.inputs), strict=True))
        feeds, constants = dict(case.feed_sets[0]), dict(case.constants)
        for own, tensor in new.inputs.items():
            name = names[own]
            if name in feeds or name in constants:
                feeds.pop(name, None)
                constants.pop(name, None)
                (constants if own in new.constant_inputs else feeds)[name] = tensor
            elif not graphs.are_same(tensor, old.inputs[own]):
                raise ValueError("another node makes that input")
        if len(new.node.outputs) != len(node.outputs):
            raise ValueError("other nodes may read those outputs")
        inputs = tuple(own and names[own] for own in new.node.inputs)
        nodes = list(case.nodes)
        nodes[at] = Node(node.op, inputs, node.outputs, new.attributes)
        changes = {"nodes": nodes, "opset": new.opset, "constants": constants}
        return self._edited(case, feed_sets=[feeds], **changes)

    def _changed(self, change: Change) -> Case:
        return changed(self.case, change, self._most)

    def _shorter(self) -> Iterator[Candidate]:
        """All the axes of one length, with the numbers that may refer to them; or one of them."""
        tensors = [
            *(x for each in self.case.feed_sets for x in each.items()),
            *self.case.constants.items(),
        ]
        axes = {
            (side, name, at) for name, x in tensors for at, side in enumerate(x.shape) if side > 1
        }
        for old in sorted({side for side, _, _ in axes}, reverse=True):
            for new in sorted({1, 2, 3, old // 2, old - 1} - {0} & set(range(old))):
                yield partial(self._changed, shortening(old, new))
                for _, name, at in sorted(axis for axis in axes if axis[0] == old):
                    yield partial(self._changed, partial(_cut_one, name, at, old, new))

    def _counting(self, own: str, dtype: str) -> Candidate:
        """Data of one type counts 1, 2, 3…, so that none of the user's stays without need."""
        data, starts = graphs.data_names(self.case), count(0, 10)

        def counted(name: str, tensor: np.ndarray) -> np.ndarray:
            if name not in data or dtype_name(tensor.dtype) != own:
                return tensor
            return values.counting(dtype, tensor.size, next(starts)).reshape(tensor.shape)

        return partial(self._changed, counted)

    def _fed(self, name: str) -> Case:
        constants = dict(self.case.constants)
        tensor = constants.pop(name)
        feed_sets = [{**feeds, name: tensor} for feeds in self.case.feed_sets]
        return self._edited(self.case, feed_sets=feed_sets, constants=constants)

    def _fixed(self, name: str, at: int) -> Case:
        dims = graphs.open_dims(self.case)
        (side,) = {feeds[name].shape[at] for feeds in self.case.feed_sets}
        if dims[name][at] == side:
            raise ValueError("it is fixed already")
        dims[name] = (*dims[name][:at], side, *dims[name][at + 1 :])
        return self._edited(self.case, dims=dims)

    def _renamed(self) -> Case:
        case, names = self.case, {"": ""}
        made = [name for node in case.nodes for name in node.made]
        for prefix, group in (("x", case.feed_sets[0]), ("c", case.constants), ("t", made)):
            used = dict.fromkeys(n for node in case.nodes for n in (*node.inputs, *node.made))
            names |= {n: f"{prefix}{at}" for at, n in enumerate((n for n in used if n in group), 1)}

        def renamed(tensors: Mapping[str, object]) -> dict[str, object]:
            return {names[name]: each for name, each in tensors.items()}

        nodes = [
            replace(
                node,
                inputs=(*map(names.get, node.inputs),),
                outputs=(*map(names.get, node.outputs),),
            )
            for node in case.nodes
        ]
        return self._edited(
            case,
            nodes=nodes,
            outputs=[names[name] for name in case.outputs],
            feed_sets=list(map(renamed, case.feed_sets)),
            constants=renamed(case.constants),
            dims=renamed(graphs.open_dims(case)),
        )


def _cut_one(name: str, at: int, old: int, new: int, own: str, tensor: np.ndarray) -> np.ndarray:
    return tensor.take(range(new), at) if own == name and tensor.shape[at] == old else tensor
