"""Threads for compiled code, taken from the number that BLAS is allowed."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")


class _Loan:
    """BLAS's threads while they are lent out. Its limit belongs to the process, so callers share a loan."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.n_threads = self.n_borrowers = 0
        self._lock = threading.Lock()
        self._is_limited = False

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Whoever sets the limit lifts it, because threadpoolctl heeds no other thread meanwhile."""
        with ExitStack() as limit:
            with self._lock:
                blas = _blas_libraries()
                if self.n_borrowers == 0:
                    # The greatest, because cvxopt brings a BLAS that never has more than one thread.
                    self.n_threads = max([library["num_threads"] for library in blas.info()] or [cpu_count()])
                if sets_limit := not self._is_limited:
                    limit.enter_context(blas.limit(limits=1))
                self._is_limited, self.n_borrowers = True, self.n_borrowers + 1
            try:
                yield
            finally:
                with self._lock:
                    limit.close()
                    self._is_limited &= not sets_limit
                    self.n_borrowers -= 1


_LOAN = _Loan()
if sys.platform != "win32":
    # A child has none of the threads that were borrowing, or holding the lock, in its parent.
    os.register_at_fork(after_in_child=_LOAN.reset)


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
        return max(_LOAN.n_threads // max(_LOAN.n_borrowers, 1) - 1 - self._n_busy, 0)

    def run(
        self, function: Callable[[Task], None], tasks: Sequence[Task], at_once: int = sys.maxsize
    ) -> None:
        """Call `function` on every task, in no fixed order, and on at most `at_once` at a time."""
        waiting = iter(tasks)

        def work() -> None:
            try:
                for task in waiting:
                    function(task)
            finally:
                # After an error or Ctrl-C, this leaves the other threads nothing to start.
                list(waiting)

        def assist() -> None:
            try:
                work()
            finally:
                self._add_busy(-1)

        n_helpers = min(self.n_helpers, len(tasks) - 1, at_once - 1)
        if self._pool is None or n_helpers <= 0:
            return work()
        self._add_busy(n_helpers)
        helpers = [self._pool.submit(assist) for _ in range(n_helpers)]
        work()
        # While this thread only waits, a task that is still running may share out work of its own.
        running = [helper for helper in helpers if not helper.cancel()]
        self._add_busy(len(running) - n_helpers - 1)
        wait(running)
        self._add_busy(1)
        for helper in running:
            helper.result()

    def _add_busy(self, count: int) -> None:
        with self._lock:
            self._n_busy += count

    def stop_if_abandoned(self) -> None:
        """A long task calls this now and then, because Ctrl-C reaches only the thread that shared it out."""
        if self._is_abandoned():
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
    with _LOAN.joined(), ThreadPoolExecutor(_LOAN.n_threads) as pool:
        is_over = False
        try:
            yield Workers(pool, lambda: is_over or is_abandoned())
        finally:
            is_over = True


@cache
def _blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def spans(length: int, longest: int) -> list[slice]:
    """Cut range(length) into the fewest nearly equal slices of at most `longest` items."""
    count = -(-length // longest)
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]
