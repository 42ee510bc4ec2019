"""The plug-in's entry, which loads quickly: its options, and the start of a run."""

import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from .options import add_model_options, add_run_options, pairs

if TYPE_CHECKING:
    from ...executors.runner import Runner


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("opconform").addoption
    add_run_options(add)
    add("--model", metavar="FILE", type=Path, help="test only this model, as opconform model does")
    add_model_options(add)


@pytest.hookimpl(tryfirst=True)  # before the terminal reads its options
def pytest_configure(config: pytest.Config) -> None:
    for marker in ("draws(stage, jobs, cost): where a test's cases come from", "part: see draws"):
        config.addinivalue_line("markers", marker)
    if config.option.help:
        return
    # The summary shows each finding once; pytest would repeat it for every test that it fails.
    if config.option.tbstyle == "auto":
        config.option.tbstyle, config.option.reportchars = "no", ""
    # A cancelled CI job then leaves a report, as Ctrl-C does. Only the main thread gets signals.
    if threading.current_thread() is threading.main_thread():
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        config.add_cleanup(lambda: _restore(previous))
    start = _starter(config)
    from .processes import register  # a second of imports, which the executor's start overlaps

    try:
        register(config, start)
    except (ValueError, OSError) as error:
        raise pytest.UsageError(str(error)) from None


def _restore(handler: "signal._HANDLER") -> None:
    signal.signal(signal.SIGTERM, handler)


def _starter(config: pytest.Config) -> "Callable[[], Runner]":
    """Return what gives the executor, which starts now in the background where that helps."""
    from ...executors.runner import open_runner

    option, opened = config.option, ExitStack()
    config.add_cleanup(opened.close)

    def start() -> "Runner":
        runner = open_runner(
            option.executor or "wgpu",
            pairs(option.executor_option),
            timeout=option.case_timeout,
            in_process=option.in_process,
            python=option.executor_python,
            graphs=option.graphs,
        )
        return opened.enter_context(runner)

    is_distributed = hasattr(config, "workerinput") or getattr(option, "dist", "no") != "no"
    if option.in_process or option.collectonly or is_distributed:
        return start
    background = ThreadPoolExecutor(1)
    config.add_cleanup(background.shutdown)
    return background.submit(start).result
