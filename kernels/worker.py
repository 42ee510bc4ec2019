"""A thread that does the work it is handed, one job at a time."""

import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")


class Job(Generic[T]):
    """Like a `Future`, which cannot serve here: an interrupt can leave its lock held."""

    _value: T

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._error: BaseException | None = None
        self.done = threading.Lock()  # held until then
        self.done.acquire()

    def perform(self) -> None:
        try:
            self._value = self._work()
        except BaseException as error:
            self._error = error

    def result(self) -> T:
        self.done.acquire()
        if self._error is not None:
            raise self._error
        return self._value


class Worker:
    """Python runs signal handlers on the main thread alone, so none can break into a job.

    Unlike a `ThreadPoolExecutor`, it still takes jobs after the main thread has returned.
    """

    def __init__(self) -> None:
        jobs = self._jobs = SimpleQueue[Job | None]()
        self._thread = threading.Thread(target=_serve, args=[jobs], name="opconform", daemon=True)
        self._thread.start()
        weakref.finalize(self, jobs.put, None).atexit = False

    def start(self, work: Callable[[], T]) -> Job[T]:
        job = Job(work)
        self._jobs.put(job)
        return job

    def run(self, work: Callable[[], T]) -> T:
        if threading.get_ident() == self._thread.ident:
            return work()
        try:
            return self.start(work).result()
        except BaseException:
            # After an interrupt the job may still be reading the caller's arrays. A second
            # interrupt ends this wait.
            self.start(lambda: None).result()
            raise


def _serve(jobs: SimpleQueue[Job | None]) -> None:
    while job := jobs.get():
        job.perform()
        done = job.done
        del job  # its tensors must go when the caller drops them
        done.release()
