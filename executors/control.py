"""Orders and reports among the runner, the supervisor and the launcher: a line of JSON each."""

from __future__ import annotations

import contextlib
import json
from typing import IO, Any

# An environment may print as it starts, so our lines are marked.
_PREFIX = "opconform "


def tell(pipe: IO[str] | None, *words: Any) -> None:
    assert pipe
    with contextlib.suppress(OSError):  # one that is gone shows in `hear`
        pipe.write(f"\n{_PREFIX}{json.dumps(words)}\n")
        pipe.flush()


def hear(pipe: IO[str] | None) -> list[Any]:
    """Wait for the next words, or return none once the other side is gone."""
    assert pipe
    for line in pipe:
        if line.startswith(_PREFIX):
            return json.loads(line.removeprefix(_PREFIX))
    return []
