"""Threads for compiled code, taken from the number that BLAS is allowed."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from sklearn_foundations._core.blas import BLAS

Task = TypeVar("Task")


class _Served(threading.local):
    """The calls of `Workers.run` that a thread helps with. Each has an event, set when its caller fails."""

    failures: tuple[threading.Event, ...] = ()


_SERVED = _Served()


class Workers:
    """The calling thread, and the helpers that share its tasks."""

    def __init__(
        self, pool: ThreadPoolExecutor | None = None, is_abandoned: Callable[[], bool] = lambda: False
    ) -> None:
        self._pool = pool
        #: The threads that are at work, beside the first.
        self._n_busy = 0
        self._lock = threading.Lock()
        self._is_abandoned = is_abandoned

    @property
    def n_helpers(self) -> int:
        """Return how many are idle. Callers in several threads divide the cores between them."""
        if self._pool is None:
            return 0
        return max(BLAS.threads_per_caller - 1 - self._n_busy, 0)

    def run(
        self, function: Callable[[Task], None], tasks: Sequence[Task], at_once: int = sys.maxsize
    ) -> None:
        """Call `function` on every task, in no fixed order, and on at most `at_once` at a time.

        No task is running when this returns or raises, so the caller may reuse the memory that they write.
        """
        # The pool may keep `work` for a moment after this returns. A spent iterator holds no task's memory.
        waiting = iter([partial(function, task) for task in tasks])

        def work() -> None:
            try:
                for call in waiting:
                    self.stop_if_abandoned()
                    call()
            finally:
                # After an error or Ctrl-C, this leaves the other threads nothing to start.
                list(waiting)

        n_helpers = min(self.n_helpers, len(tasks) - 1, at_once - 1)
        if self._pool is None or n_helpers <= 0:
            return work()
        failure = threading.Event()
        failures = (*_SERVED.failures, failure)

        def assist() -> None:
            _SERVED.failures = failures
            try:
                with BLAS.limited():
                    work()
            finally:
                self._add_busy(-1)

        self._add_busy(n_helpers)
        helpers = [self._pool.submit(assist) for _ in range(n_helpers)]
        try:
            work()
            self._wait_for(helpers)
        except BaseException:
            failure.set()
            self._wait_for(helpers)
            raise
        for helper in helpers:
            if not helper.cancelled():
                helper.result()

    def _wait_for(self, helpers: list[Future[None]]) -> None:
        for helper in helpers:
            if not helper.done() and helper.cancel():
                self._add_busy(-1)
        # While this thread only waits, a task that is still running may share out work of its own.
        self._add_busy(-1)
        try:
            wait([helper for helper in helpers if not helper.cancelled()])
        finally:
            self._add_busy(1)

    def _add_busy(self, count: int) -> None:
        with self._lock:
            self._n_busy += count

    def stop_if_abandoned(self) -> None:
        """A long task calls this now and then, because Ctrl-C reaches only the thread that shared it out."""
        if self._is_abandoned() or any(failure.is_set() for failure in _SERVED.failures):
            raise CancelledError


ALONE = Workers()


@contextmanager
def borrow_blas_threads(
    wanted: bool = True, is_abandoned: Callable[[], bool] = lambda: False
) -> Iterator[Workers]:
    """Hold BLAS to one thread, and yield as many workers as it had.

    So `threadpool_limits` and joblib's limits on its processes apply to us too. No thread outlives the
    block, which keeps `fork` safe. `is_abandoned` tells a caller in another thread that nobody awaits it.
    """
    if not wanted:
        yield ALONE
        return
    with BLAS.shared() as n_threads, ThreadPoolExecutor(n_threads) as pool:
        is_over = False
        try:
            yield Workers(pool, lambda: is_over or is_abandoned())
        finally:
            is_over = True


def spans(length: int, longest: int) -> list[slice]:
    """Cut range(length) into the fewest nearly equal slices of at most `longest` items."""
    count = -(-length // longest)
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]
