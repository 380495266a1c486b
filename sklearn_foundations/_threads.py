"""Threads for compiled code, taken from the number that BLAS is allowed."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")

# BLAS's thread limit belongs to the whole process, so only one caller at a time may lower and restore it.
_BLAS_LIMIT_LOCK = threading.Lock()


@dataclass(frozen=True)
class Workers:
    """The calling thread, and the helpers that share its tasks."""

    pool: ThreadPoolExecutor | None = None
    n_helpers: int = 0

    def run(self, function: Callable[[Task], None], tasks: Sequence[Task]) -> None:
        """Call `function` on every task, in no fixed order."""
        waiting = iter(tasks)

        def work() -> None:
            try:
                for task in waiting:
                    function(task)
            finally:
                # After an error or Ctrl-C, this leaves the other threads nothing to start.
                list(waiting)

        n_helpers = min(self.n_helpers, len(tasks) - 1)
        helpers = [self.pool.submit(work) for _ in range(n_helpers)] if self.pool else []
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()


ALONE = Workers()


@contextmanager
def borrow_blas_threads(wanted: bool = True) -> Iterator[Workers]:
    """Hold BLAS to one thread, and yield as many workers as it had.

    So `threadpool_limits` and joblib's limits on its processes apply to us too. No thread outlives the
    block, which keeps `fork` safe. A caller that finds the threads lent out works alone.
    """
    if not (wanted and _BLAS_LIMIT_LOCK.acquire(blocking=False)):
        yield ALONE
        return
    try:
        blas = _blas_libraries()
        # The greatest, because cvxopt brings a BLAS that never has more than one thread.
        n_threads = max([library["num_threads"] for library in blas.info()] or [cpu_count()])
        with blas.limit(limits=1), ThreadPoolExecutor(n_threads) as pool:
            yield Workers(pool, n_threads - 1)
    finally:
        _BLAS_LIMIT_LOCK.release()


@cache
def _blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def spans(length: int, longest: int) -> list[slice]:
    """Cut range(length) into the fewest nearly equal slices of at most `longest` items."""
    count = -(-length // longest)
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]
