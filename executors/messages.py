"""Version 2 of the protocol, which every worker speaks. See docs/cmd-protocol.md."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, cast

import numpy as np

from ..reference.spelling import unknown
from .protocol import Description, Limits, Unsupported
from .replies import FINAL, MAX_MESSAGE, Reply, Request, Status, Step
from .wire import Message, Part, Violation, raw_bytes

_FAILURES = ("unsupported", "error", "crash", "malformed", "input-changed")
# What a greeting may say about its executor, and as what.
_ABOUT = {
    "protocol": int,
    "limits": dict,
    "graphs": bool,
    "variants": dict,
    "versions": dict,
    "standalone": str,
    "passes": list,
    "rewrites": bool,
}
# NumPy works out a dtype's name anew each time, which takes longer than sending a small tensor.
_DTYPE_NAMES: dict[np.dtype, str] = {np.dtype(object): "string"}


def text(part: Part) -> str:
    return str(part, "utf-8", "replace")


def utf8(words: str) -> bytes:
    return words.encode(errors="backslashreplace")


def hello(options: Mapping[str, str]) -> Message:
    """It names version 1, which programs of that version may check. The reply can raise it."""
    pairs = [f"{key}={value}".encode(errors="surrogateescape") for key, value in options.items()]
    return [b"hello", b"1", *pairs]


def read_hello(message: Message) -> dict[str, str]:
    pairs = (str(part, "utf-8", "surrogateescape").partition("=") for part in message[2:])
    return {key: value for key, _, value in pairs}


def greeting(description: Description) -> Message:
    about = {
        "protocol": 2,
        "limits": asdict(description.limits),
        "graphs": bool(description.graphs),
        "variants": {op: list(names) for op, names in description.variants.items()},
        "versions": {name: str(version) for name, version in description.versions.items()},
        "standalone": description.standalone,
        "passes": list(description.passes),
        "rewrites": bool(description.rewrites),
    }
    identity = (description.name, description.version, description.device)
    return [b"ok", *(utf8(str(word)) for word in identity), _json(about)]


def read_greeting(message: Message) -> tuple[int, Description]:
    """Return the protocol's version and who speaks it. Raises ValueError for a refusal."""
    status, name, version, device, rest = [*map(text, message), "", "", "", "", ""][:5]
    if status in _FAILURES:
        raise ValueError(name)
    if status != "ok":
        raise not_an_answer(message)
    try:
        about = dict(json.loads(rest or "{}"))
        for key, value in about.items():
            if key not in _ABOUT:
                raise ValueError(unknown("key", key, _ABOUT))
            if not isinstance(value, _ABOUT[key]):
                raise ValueError(f"{key} is not of type {_ABOUT[key].__name__}")
        protocol = about.pop("protocol", 1)
        if protocol not in (1, 2):
            raise ValueError(f"this opconform speaks versions 1 and 2, not {protocol}")
        if protocol == 1 and (about.get("passes") or about.get("rewrites")):
            raise ValueError("passes and rewrites need protocol 2")
        about["limits"] = Limits(**about.get("limits", {}))
        about.setdefault("graphs", protocol == 2)
        return protocol, Description(name, version, device, **about)
    except (TypeError, ValueError) as error:
        raise Violation(f"in the JSON of its greeting, {error}") from None


def request_message(request: Request) -> Message:
    feeds = [
        [{"name": name, **_describe(array)} for name, array in each.items()]
        for each in request.feed_sets
    ]
    data = [_data(array) for each in request.feed_sets for array in each.values()]
    head = {"variant": request.variant, "feeds": feeds}
    if request.without:
        head["without"] = list(request.without)
    return [request.verb.encode(), _json(head), request.model, *data]


def read_request(message: Message) -> Request:
    """Raises Unsupported for a dtype that this Python cannot hold."""
    verb, head, model, *rest = message
    case, data = json.loads(text(head)), iter(rest)
    feed_sets = [
        {tensor["name"]: _array(tensor, next(data)) for tensor in each} for each in case["feeds"]
    ]
    without = tuple(case.get("without", ()))
    return Request(text(verb), bytes(model), feed_sets, case["variant"], without)


def step_message(step: Step) -> Message:
    if step.reply is None:
        return [b"variants", *map(utf8, step.variants)]
    if step.same_as is not None:
        return [b"same", b"%d" % step.same_as]
    if step.reply.status != "ok":
        return [step.reply.status.encode(), utf8(step.reply.message)]
    outputs = step.reply.outputs
    if not outputs:
        return [b"rewritten", step.reply.rewritten]
    return [b"ok", _json(list(map(_describe, outputs))), *map(_data, outputs)]


def read_steps(receive: Callable[[], Message], only: str | None) -> Iterator[Step]:
    """Follow the messages that answer one `run`."""
    message, variants = receive(), [only or ""]
    if len(message) > 1 and message[0] == b"variants":
        variants = [text(part) for part in message[1:]]
        yield Step(None, variants)
        message = receive()
    with_outputs: dict[bytes, int] = {}
    for position, variant in enumerate(variants):
        if position:
            message = receive()
        if len(message) == 2 and message[0] == b"same" and bytes(message[1]) in with_outputs:
            reply, same_as = Reply("ok", variant), with_outputs[bytes(message[1])]
        else:
            reply, same_as = _read_answer(message, variant), None
        yield Step(reply, same_as=same_as)
        if reply.status in FINAL:
            return
        if reply.status == "ok":
            with_outputs[b"%d" % position] = position


def read_source(message: Message) -> str:
    return text(message[1]) if len(message) == 2 and message[0] == b"ok" else ""


def _read_answer(message: Message, variant: str) -> Reply:
    if len(message) == 2 and text(message[0]) in _FAILURES:
        status = cast(Status, text(message[0]))
        return Reply(status, variant, message=text(message[1])[:MAX_MESSAGE])
    if len(message) == 2 and message[0] == b"rewritten":
        return Reply("ok", variant, rewritten=bytes(message[1]))
    if len(message) < 2 or message[0] != b"ok":
        raise not_an_answer(message)
    try:
        tensors, data = json.loads(text(message[1])), message[2:]
        if len(tensors) != len(data):
            raise ValueError(f"it lists {len(tensors)} and holds {len(data)}")
        return Reply("ok", variant, tuple(map(_array, tensors, data)))
    except (KeyError, TypeError, ValueError) as error:
        raise Violation(f"its outputs cannot be read ({error!r})") from None


def not_an_answer(message: Message) -> Violation:
    start = [bytes(part[:20]) for part in message[:3]]
    return Violation(f"{start} is not an ok, unsupported or error reply")


def _json(value: Any) -> bytes:
    return json.dumps(value).encode()


def _describe(array: np.ndarray) -> dict[str, Any]:
    if array.dtype not in _DTYPE_NAMES:
        _DTYPE_NAMES[array.dtype] = array.dtype.name
    return {"dtype": _DTYPE_NAMES[array.dtype], "shape": array.shape}


def _data(array: np.ndarray) -> Part:
    return _json(array.ravel().tolist()) if array.dtype.hasobject else raw_bytes(array)


def _array(tensor: Mapping[str, Any], data: Part) -> np.ndarray:
    """The array is writable, aligned and contiguous."""
    shape: Sequence[int] = tensor["shape"]
    if tensor["dtype"] == "string":
        strings = json.loads(text(data))
        if not all(isinstance(each, str) for each in strings):
            raise ValueError("a string tensor holds something else")
        return np.array(strings, object).reshape(shape)
    array = np.frombuffer(data, _dtype(tensor["dtype"])).reshape(shape)
    return array.copy() if isinstance(data, bytes) else array


def _dtype(name: str) -> np.dtype:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:  # an old onnx does not bring it along
        raise Unsupported("bfloat16 needs ml_dtypes in the executor's Python") from None
    return np.dtype(ml_dtypes.bfloat16)
