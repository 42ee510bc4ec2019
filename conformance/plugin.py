"""The pytest plug-in's entry: its options, and the start of a run."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from ..executors.runner import Runner, open_runner
from .options import add_run_options, pairs


def pytest_addoption(parser: pytest.Parser) -> None:
    add_run_options(parser.getgroup("opconform").addoption)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "jobs(*groups): run once for each job of these groups")
    if config.option.help:
        return
    start = _starter(config)
    from .hooks import hooks_for  # a second of imports, which the executor's start overlaps

    try:
        config.pluginmanager.register(hooks_for(config, start))
    except (ValueError, OSError) as error:
        raise pytest.UsageError(str(error)) from None


def _starter(config: pytest.Config) -> Callable[[], Runner]:
    """Return what gives the executor, which starts now in the background where that helps."""
    option, opened = config.option, ExitStack()
    config.add_cleanup(opened.close)

    def start() -> Runner:
        spec, options = option.executor or "wgpu", pairs(option.executor_option)
        runner = open_runner(
            spec, options, timeout=option.case_timeout, in_process=option.in_process
        )
        return opened.enter_context(runner)

    if option.in_process or option.collectonly or getattr(option, "dist", "no") != "no":
        return start
    background = ThreadPoolExecutor(1)
    config.add_cleanup(background.shutdown)
    return background.submit(start).result
