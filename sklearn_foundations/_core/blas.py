"""How many threads this process may use, and holding BLAS to one while they work."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

#: joblib and Dask limit their worker processes through these.
LIMIT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@cache
def _libraries(user_api: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=user_api)


def _thread_counts(user_api: str) -> list[int]:
    # cvxopt brings a BLAS that was built without threads, which says nothing of what is allowed.
    libraries = _libraries(user_api).info()
    return [library["num_threads"] for library in libraries if library.get("threading_layer") != "disabled"]


def allowed_threads() -> int:
    """Return as many as BLAS may use. Where it cannot be asked, as under Accelerate, OpenMP stands in."""
    settings = (os.environ.get(name, "") for name in LIMIT_VARIABLES)
    stated = [int(setting) for setting in settings if setting.isdecimal() and int(setting) > 0]
    allowed = max(_thread_counts("blas"), default=0) or min([cpu_count(), *stated, *_thread_counts("openmp")])
    # Nothing limits the workers of a `multiprocessing.Pool`, or tells one how many others there are.
    is_in_pool = "PoolWorker" in multiprocessing.current_process().name
    return 1 if is_in_pool and not stated and allowed >= cpu_count() else allowed


def _set_threads(library: Any, n_threads: int) -> None:
    """Newer threadpoolctl obeys only the first thread that limits OpenBLAS, but any caller may end last."""
    clear = getattr(library, "clear_controlling_thread", lambda force: None)
    clear(force=True)
    library.set_num_threads(n_threads)
    clear(force=True)


@cache
def _has_one_limit(library: Any) -> bool:
    """Say whether a limit that another thread sets holds in this one, which must have more than one thread.

    For MKL that depends on threadpoolctl's version, so it is tried. OpenMP has a limit for each thread.
    """
    if getattr(library, "threading_layer", None) == "openmp":
        return False
    before, other = library.num_threads, threading.Thread(target=_set_threads, args=(library, 1))
    other.start()
    other.join()
    is_shared = library.num_threads == 1
    _set_threads(library, before)
    return is_shared


class _Blas:
    """The callers that use BLAS's threads in its place, and the limits that they have set."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._n_threads = 1
        #: The thread of each caller. Nested callers in one thread take one share.
        self._callers: dict[object, int] = {}
        self._n_shares = 1
        #: Libraries and the threads that they had, under who lifts the limit. None is the last caller.
        self._limits: dict[object, list[tuple[Any, int]]] = {}

    @property
    def threads_per_caller(self) -> int:
        return self._n_threads // self._n_shares

    @contextmanager
    def shared(self) -> Iterator[int]:
        """Count one more caller, and yield the number of threads that they all divide."""
        caller = object()
        try:
            with self.lock:
                if not self._callers:
                    self._n_threads = allowed_threads()
                self._callers[caller] = threading.get_ident()
                self._count_shares()
            with self.limited():
                yield self._n_threads
        finally:
            with self.lock:
                self._callers.pop(caller, None)
                self._count_shares()
                if not self._callers:
                    self._lift(None)

    def _count_shares(self) -> None:
        self._n_shares = max(len(set(self._callers.values())), 1)

    @contextmanager
    def limited(self) -> Iterator[None]:
        """Hold to one thread each BLAS that has more, as this thread sees it.

        A limit for this thread ends with the block. One for the process lasts while `shared` has a caller.
        """
        block = object()
        try:
            with self.lock:
                for library in _libraries("blas").lib_controllers:
                    if (n_threads := library.num_threads) > 1:
                        owner = None if _has_one_limit(library) else block
                        self._limits.setdefault(owner, []).append((library, n_threads))
                        _set_threads(library, 1)
            yield
        finally:
            with self.lock:
                self._lift(block)

    def _lift(self, owner: object) -> None:
        for library, n_threads in reversed(self._limits.pop(owner, [])):
            # Another count means that the user has set or lifted a limit since.
            if library.num_threads == 1:
                _set_threads(library, n_threads)

    def reset_in_child(self) -> None:
        """A forked child has its parent's limits, but none of the threads that would lift them."""
        for owner in list(self._limits):
            self._lift(owner)
        self.lock = threading.Lock()
        self._callers = {}
        self._count_shares()


BLAS = _Blas()
if sys.platform != "win32":
    # The lock keeps a fork from falling between the setting of a limit and its record.
    os.register_at_fork(
        before=lambda: BLAS.lock.acquire(),
        after_in_parent=lambda: BLAS.lock.release(),
        after_in_child=BLAS.reset_in_child,
    )
