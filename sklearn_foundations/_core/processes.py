"""Sharing one fit's work among other processes: joblib's on this machine, or the workers of a Dask cluster.

Each gets the fit's data once, and builds its own *state* from it. A task then holds only its own arguments.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import chain, islice, pairwise
from pathlib import Path
from pickle import PicklingError
from tempfile import TemporaryDirectory
from typing import Any

import joblib
from joblib.parallel import LokyBackend, MultiprocessingBackend, get_active_backend

#: Work stays here until it would have taken as long as starting the workers, and if it is shorter than a
#: round trip. Where a piece is computed does not change its value, so a clock may decide that.
START_SECONDS, STEP_SECONDS = 1.0, 0.04
#: No task is much longer, so that an error or Ctrl-C soon leaves none running.
TASK_SECONDS = 0.4
MOST_ATTEMPTS, SECONDS_FOR_A_WORKER = 4, 120

#: A task prefers the worker that has its recipe, but that worker may retire.
OPTIONS = {"allow_other_workers": True, "pure": False}

Piece = tuple[Any, ...]


class _Recipe:
    """Builds the state where it is first needed, and travels without it."""

    def __init__(self, build: Callable[[], Any], is_thread_safe: bool) -> None:
        self._build, self._is_thread_safe = build, is_thread_safe
        self._lock, self._state = threading.RLock(), None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Recipe, (self._build, self._is_thread_safe)

    def run(self, function: Callable[..., Any], pieces: Sequence[Piece]) -> list[Any]:
        with self._lock:
            if self._state is None:
                self._state = self._build()
            if not self._is_thread_safe:
                return [function(self._state, *piece) for piece in pieces]
        return [function(self._state, *piece) for piece in pieces]


_loaded = lru_cache(maxsize=1)(joblib.load)


def _run_from_file(path: Path, function: Callable[..., Any], pieces: Sequence[Piece]) -> list[Any]:
    return _loaded(path).run(function, pieces)


@contextmanager
def _explaining_pickling() -> Iterator[None]:
    try:
        yield
    except (PicklingError, TypeError) as error:
        raise TypeError(
            f"The kernel and the samples must be picklable, or else n_jobs None: {error}"
        ) from error


class Processes:
    """The workers of one fit. Nothing is started or sent until there is enough to do."""

    def __init__(self, n_workers: int, client: Any, cleanup: ExitStack) -> None:
        self.n_workers, self.is_cluster = n_workers, client is not None
        #: How often work has been sent out.
        self.n_steps = 0
        self._client, self._cleanup, self._lock = client, cleanup, threading.Lock()
        self._recipe: _Recipe | None = None
        #: The recipe's file, or its copy on each worker of a cluster.
        self._path: Path | None = None
        self._recipes: dict[str, Any] = {}
        self._local_seconds = 0.0
        self._seconds_per_unit: dict[object, float] = {}

    def set_state(self, build: Callable[[], Any], is_thread_safe: bool) -> None:
        self._recipe, self._path, self._recipes = _Recipe(build, is_thread_safe), None, {}

    def map(
        self, function: Callable[..., Any], own_state: Any, pieces: Sequence[Piece], size: float
    ) -> list[Any]:
        """Return `function(state, *piece)` for each piece. Each has this `size`, in a unit of its own."""
        results: list[Any] = []
        while left := pieces[len(results) :]:
            seconds = self._seconds_per_unit.get(function, 0.0) * size * len(left)
            is_started = self.n_steps > 0 or self._local_seconds + seconds > START_SECONDS
            if is_started and seconds > STEP_SECONDS and len(left) > 1:
                n_tasks = min(
                    self.n_workers * (1 + int(seconds / (self.n_workers * TASK_SECONDS))), len(left)
                )
                ends = (len(left) * task // n_tasks for task in range(n_tasks + 1))
                tasks = [left[start:stop] for start, stop in pairwise(ends)]
                return results + list(chain.from_iterable(self._send(function, tasks)))
            start = time.perf_counter()
            results.append(function(own_state, *left[0]))
            self._local_seconds += (seconds := time.perf_counter() - start)
            self._seconds_per_unit[function] = seconds / size
        return results

    def _send(self, function: Callable[..., Any], tasks: list[Sequence[Piece]]) -> list[list[Any]]:
        with self._lock:
            self.n_steps += 1
            for _ in range(MOST_ATTEMPTS):
                try:
                    return (self._on_cluster if self.is_cluster else self._on_this_machine)(function, tasks)
                except (BrokenExecutor, CancelledError) as error:
                    # joblib starts new processes. Dask cancels a task whose recipe was lost with its worker.
                    cause = error
        raise RuntimeError(
            f"The workers died {MOST_ATTEMPTS} times in one step. If they lack memory or the kernel crashes "
            "them, fit with n_jobs=None, which also shows an error that cannot be pickled."
        ) from cause

    def _on_this_machine(self, function: Callable[..., Any], tasks: list[Sequence[Piece]]) -> list[list[Any]]:
        if self._path is None:
            self._path = Path(self._cleanup.enter_context(TemporaryDirectory()), "recipe")
            with _explaining_pickling():
                joblib.dump(joblib.wrap_non_picklable_objects(self._recipe, keep_wrapper=False), self._path)
        parallel = joblib.Parallel(self.n_workers, backend="loky", batch_size=1, max_nbytes=None)
        return parallel(joblib.delayed(_run_from_file)(self._path, function, task) for task in tasks)

    def _on_cluster(self, function: Callable[..., Any], tasks: list[Sequence[Piece]]) -> list[list[Any]]:
        """Dask cannot stop a task, so each thread has one at a time, and even an error waits for those."""
        from distributed import wait

        idle, running, results = self._threads(), dict[Any, tuple[int, Any]](), dict[int, list[Any]]()
        waiting = enumerate(tasks)
        try:
            while len(results) < len(tasks):
                for position, task in islice(waiting, len(idle)):
                    worker, recipe = thread = idle.pop()
                    future = self._client.submit(
                        _Recipe.run, recipe, function, task, workers=worker, **OPTIONS
                    )
                    running[future] = position, thread
                for future in wait(list(running), return_when="FIRST_COMPLETED").done:
                    position, thread = running.pop(future)
                    results[position] = future.result()
                    idle.append(thread)
        finally:
            for future in running:
                with suppress(CancelledError):
                    future.exception()
        return [results[position] for position in range(len(tasks))]

    def _threads(self) -> list[tuple[str, Any]]:
        """Return a worker and its recipe for each thread. Dask would drop the replicas of a single recipe."""
        self._client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        if not (counts := self._client.nthreads()):
            raise CancelledError
        self._recipes = {worker: one for worker, one in self._recipes.items() if one.status == "finished"}
        workers = sorted(counts, key=lambda worker: worker not in self._recipes)
        threads = [worker for worker in workers for _ in range(counts[worker])][: self.n_workers]
        for worker in set(threads) - self._recipes.keys():
            try:
                with _explaining_pickling():
                    self._recipes[worker] = self._client.scatter(self._recipe, workers=[worker], hash=False)
            except OSError as error:
                raise CancelledError from error
        return [(worker, self._recipes[worker]) for worker in threads]


def _may_send_to(backend: Any) -> bool:
    """The backend must be one of processes. In a worker, waiting for the others could leave none to work."""
    if backend.nesting_level:
        return False
    if hasattr(backend, "client"):
        return not _is_in_dask_task()
    return isinstance(backend, LokyBackend | MultiprocessingBackend)


def _is_in_dask_task() -> bool:
    """joblib's nesting level stays 0 there."""
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


@contextmanager
def processes(n_jobs: int | None) -> Iterator[Processes | None]:
    """Yield the workers that `n_jobs` and joblib's configuration name, unless there is only this process."""
    backend = get_active_backend()[0]
    is_wanted = n_jobs not in (None, 1) and _may_send_to(backend)
    n_workers = joblib.effective_n_jobs(n_jobs) if is_wanted else 1
    # On a cluster, joblib counts all its threads, whatever is asked for.
    n_workers = min(n_workers, n_jobs) if n_jobs and n_jobs > 0 else n_workers
    with ExitStack() as cleanup:
        yield Processes(n_workers, getattr(backend, "client", None), cleanup) if n_workers > 1 else None
