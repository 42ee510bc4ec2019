"""Compute a node that the oracle does not: on onnxruntime if it is installed, or onnx.reference.

What they give is only ever an input of a piece, so nothing rests on its being right.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, defs, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from ...reference.dtypes import DTYPES
from .loading import Model, subgraphs

# A tensor, or a sequence of them.
Value = Any
_Run = Callable[[dict[str, Value]], Sequence[Value]]
Engine = Callable[[ModelProto], _Run]
_MOST_SESSIONS = 256


class NoEngine(Exception):
    """Nothing here implements the node."""


class Refused(Exception):
    """A node, and so its model, does not take these inputs. The message says why."""


class Engines:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.usual: list[Engine] = [reference]
        if find_spec("onnxruntime"):
            from ...executors.runtimes.onnxruntime import OnnxRuntime

            self.usual.insert(0, OnnxRuntime().prepare)
        # Most nodes differ only in their names.
        self._prepared = lru_cache(_MOST_SESSIONS)(_prepare)

    def compute(
        self, node: NodeProto, read: Mapping[str, Value], engines: Sequence[Engine]
    ) -> Sequence[Value]:
        """The outputs that the node names, from the first engine that gives them."""
        model, feeds = self._alone(node, read)
        prepare = _prepare if model.graph.initializer else self._prepared
        refusals = []
        for engine in engines:
            try:
                run = prepare(engine, model.SerializeToString())
            except Exception:  # each has its own ways to say what it lacks
                continue
            try:
                return run(feeds)
            except NotImplementedError:
                continue
            except Exception as error:
                refusals.append(str(error))
        raise Refused(refusals[0]) if refusals else NoEngine

    def _alone(
        self, node: NodeProto, read: Mapping[str, Value]
    ) -> tuple[ModelProto, dict[str, Value]]:
        """A model of one node, with its weights fed, so that no size limit of protobuf applies."""
        whole = self._model.proto
        names = {name: name for name in (*read, *filter(None, node.output))}
        if not any(True for _ in subgraphs(node)):  # which would read by name
            names = {name: f"t{place}" for place, name in enumerate(names)}
        inputs, outputs = ([names.get(n, "") for n in each] for each in (node.input, node.output))
        alone = helper.make_node(node.op_type, inputs, outputs, domain=node.domain)
        alone.overload = node.overload
        alone.attribute.extend(node.attribute)
        if _lacks_a_seed(node):
            alone.attribute.append(helper.make_attribute("seed", 1.0))
        version = helper.find_min_ir_version_for(whole.opset_import, ignore_unknown=True)
        model = ModelProto(
            ir_version=max(version, 8), opset_import=whole.opset_import, functions=whole.functions
        )
        graph, feeds = model.graph, {}
        graph.name = node.op_type
        graph.node.append(alone)
        graph.output.extend(ValueInfoProto(name=name) for name in outputs if name)
        for name, value in read.items():
            if isinstance(value, np.ndarray) and value.dtype not in DTYPES.values():
                # onnxruntime cannot be fed a type such as int4.
                graph.initializer.append(numpy_helper.from_array(value, names[name]))
            else:
                graph.input.append(_declared(names[name], value))
                feeds[names[name]] = value
        return model, feeds


def reference(model: ModelProto) -> _Run:
    evaluator = ReferenceEvaluator(model)

    def run(feeds: dict[str, Value]) -> Sequence[Value]:
        with np.errstate(all="ignore"):
            outputs = evaluator.run(None, feeds)
        return [np.asarray(each) if np.isscalar(each) else each for each in outputs]

    return run


def _prepare(engine: Engine, model: bytes) -> _Run:
    return engine(ModelProto.FromString(model))


def _declared(name: str, value: Value) -> ValueInfoProto:
    if isinstance(value, np.ndarray):
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(value.dtype), None
        )
    is_sequence = isinstance(value, list) and all(isinstance(each, np.ndarray) for each in value)
    if not is_sequence:
        raise NoEngine
    element = helper.np_dtype_to_tensor_dtype(value[0].dtype if value else DTYPES["float32"])
    return helper.make_tensor_sequence_value_info(name, element, None)


def _lacks_a_seed(node: NodeProto) -> bool:
    """Without one, a random operator would make every run's cases differ."""
    if node.domain or not defs.has(node.op_type):
        return False
    seed = defs.get_schema(node.op_type).attributes.get("seed")
    is_given = any(each.name == "seed" for each in node.attribute)
    return seed is not None and seed.type == defs.OpSchema.AttrType.FLOAT and not is_given
