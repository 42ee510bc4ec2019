"""A worker and every process that it started."""

import contextlib
import os
import time

import psutil

# Where orphans are not handed to the supervisor, it knows them by this environment variable.
MARK = "OPCONFORM_SUPERVISOR"
# Finding descendants and weighing shared memory are slow, so they are done only this often.
CENSUS_SECONDS = 0.5


class Family:
    """The processes that descend from this one or bear `mark`, other than the `spared`."""

    def __init__(self, worker: int | None, spared: set[psutil.Process], mark: str | None) -> None:
        self._spared, self._mark = spared, mark
        self._members: list[psutil.Process] = []
        self._next_census = time.monotonic() + CENSUS_SECONDS
        self._next_weighing = 0.0
        if worker:
            with contextlib.suppress(psutil.Error):
                self._members = [psutil.Process(worker)]

    def holds_over(self, limit: int) -> bool:
        """Whether it holds more than `limit` bytes. Memory that is shared counts once."""
        if time.monotonic() > self._next_census:
            self._members = self._census()
            self._next_census = time.monotonic() + CENSUS_SECONDS
        resident = 0
        for process in self._members:
            with contextlib.suppress(psutil.Error):
                resident += process.memory_info().rss
        if resident <= limit or time.monotonic() < self._next_weighing:
            return False
        private, shared = 0, 0
        for process in self._members:
            with contextlib.suppress(psutil.Error):
                memory = process.memory_full_info()
                private += memory.uss
                shared = max(shared, memory.rss - memory.uss)
        self._next_weighing = time.monotonic() + CENSUS_SECONDS
        return private + shared > limit

    def kill(self) -> None:
        # Again and again, since one may have started another meanwhile.
        while [process for process in self._census() if _strike(process)]:
            time.sleep(0.001)

    def _census(self) -> list[psutil.Process]:
        found = {*psutil.Process().children(recursive=True), *self._marked()}
        found.update(process for process in self._members if process.is_running())
        return list(found - self._spared)

    def _marked(self) -> list[psutil.Process]:
        if self._mark is None:
            return []
        born, marked = psutil.Process().create_time(), []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.create_time() >= born and process.environ().get(MARK) == self._mark:
                    marked.append(process)
        return marked


def _strike(process: psutil.Process) -> bool:
    """Kill a process, and say whether it was still there to be killed."""
    try:
        process.kill()
        if process.ppid() == os.getpid():
            process.wait()
            return True  # its own children have now become ours
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
