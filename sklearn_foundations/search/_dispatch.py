"""Cutting a search into jobs, and running them: in this process, or wherever joblib's backend sends them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from sklearn_foundations._core.blas import BLAS
from sklearn_foundations._core.threads import spans
from sklearn_foundations._plan.search import folds_per_job
from sklearn_foundations.search._data import SearchData
from sklearn_foundations.search._folds import prepared
from sklearn_foundations.search._job import Job, run_job
from sklearn_foundations.search._paths import ParameterPath, Sharing
from sklearn_foundations.search._results import Results
from sklearn_foundations.search._shared_gram import GramStore

MOST_ATTEMPTS = 4

Work = Callable[[SearchData, Job], Any]


def dispatch(
    data: SearchData,
    whole: Job,
    options: dict[str, Any],
    advance: Callable[..., object],
    store: GramStore,
    results: Results,
) -> None:
    """Add to `results`. `options` are joblib's, `advance` hears of each fit, and `store` is for work here."""
    n_workers = effective_n_jobs(options["n_jobs"])
    if n_workers == 1:
        results.add(run_job(data, whole, advance, store))
        return
    # The count is given, because joblib ignores that of `parallel_config` once threads are preferred.
    options = options | {"n_jobs": n_workers}
    if _is_mostly_compiled(data, whole.paths):
        # Compiled code releases the GIL, and threads need no copy of the data and no start-up.
        options["prefer"] = "threads"
    jobs = _cut_along_steps(data, whole, options) + _cut_without_steps(whole, n_workers)
    try:
        for found in _each(data, options, run_job, jobs):
            results.add(found)
            advance(sum(result.is_finished for result in found.by_fit.values()))
    except BaseException:
        data.is_abandoned = True
        raise


def _is_mostly_compiled(data: SearchData, paths: Sequence[ParameterPath]) -> bool:
    if not (data.scoring.only_predicts and all(path.is_compiled for path in paths)):
        return False
    branches = {path.steps: path for path in paths}.values()
    steps = [data.model(path.params)[step.position_in_pipeline] for path in branches for step in path.steps]
    is_numeric = getattr(getattr(data.X, "dtype", None), "kind", "O") in "biuf"
    return not steps or (is_numeric and all(type(step).__module__.startswith("sklearn.") for step in steps))


def _cut_without_steps(whole: Job, n_workers: int) -> list[Job]:
    """All that a cut can lose here is the kernel values that folds share."""
    paths = [path for path in whole.paths if not path.steps]
    most = folds_per_job(len(whole.folds), len(paths), n_workers)
    return [
        Job([path], whole.folds[span])
        for path in paths
        for span in spans(
            len(whole.folds), most if path.sharing in (Sharing.KERNEL, Sharing.STARTS_AND_KERNEL) else 1
        )
    ]


def _cut_along_steps(data: SearchData, whole: Job, options: dict[str, Any]) -> list[Job]:
    """A job is a fold and all that follows one step, so that no step is fitted twice.

    Jobs that cannot fill a last round of the workers have that step fitted first, and are cut at the next.
    """
    with_steps = [path for path in whole.paths if path.steps]
    jobs = [Job(with_steps, [fold]) for fold in whole.folds]
    ready = []
    depth = 0
    while jobs:
        depth += 1
        parts = [Job(paths, job.folds) for job in jobs for paths in _by_first_steps(job.paths, depth)]
        # The longest go first. Those with the same paths take about equally long.
        parts.sort(key=lambda part: (-len(part.paths), min(part.paths[0].points)))
        n_divisible = sum(len(part.paths) > 1 for part in parts)
        n_whole = n_divisible - n_divisible % options["n_jobs"]
        ready += parts[:n_whole] + parts[n_divisible:]
        jobs = list(
            _each(data, options, partial(_with_steps_fitted, depth=depth), parts[n_whole:n_divisible])
        )
    return ready


def _by_first_steps(paths: Sequence[ParameterPath], depth: int) -> list[list[ParameterPath]]:
    """A path with fewer steps than `depth` stands alone."""
    groups = groupby(paths, lambda path: path.steps[:depth] if len(path.steps) >= depth else id(path))
    return [list(group) for _, group in groups]


def _with_steps_fitted(data: SearchData, job: Job, depth: int) -> Job:
    fold = prepared(data, job.folds[0], job.paths[0], depth)
    # All the paths begin with these steps, so only the last one's tables need to travel.
    early = [replace(stage, tables={}) for stage in fold.stages[:-1]]
    return Job(job.paths, [replace(fold, stages=(*early, fold.stages[-1]))])


def _each(data: SearchData, options: dict[str, Any], work: Work, jobs: Sequence[Job]) -> Iterator[Any]:
    """Yield the result of each job, in any order."""
    waiting = dict(enumerate(jobs))
    for _ in range(MOST_ATTEMPTS):
        calls = [
            delayed(_numbered)(work, position, data, job, os.getpid()) for position, job in waiting.items()
        ]
        try:
            for position, result in _parallel(options)(calls) if calls else ():
                del waiting[position]
                yield result
            return
        except CancelledError as error:
            # Dask runs a dead worker's tasks again, but cancels them all if only that worker had the data.
            cause = error
    raise RuntimeError(
        f"The search's tasks were cancelled {MOST_ATTEMPTS} times. If the workers die for lack of memory, "
        "lower cache_size."
    ) from cause


def _parallel(options: dict[str, Any]) -> Parallel:
    try:
        return Parallel(return_as="generator_unordered", **options)
    except ValueError:
        # Some backends, such as "multiprocessing", can only return all results at the end.
        return Parallel(**options)


def _numbered(work: Work, position: int, data: SearchData, job: Job, caller_pid: int) -> Any:
    # A step such as KMeans limits BLAS for the whole process, and then restores the count that it found. On
    # threads that could be another job's limit, which would stay. Under our own limit, it changes nothing.
    is_on_thread = os.getpid() == caller_pid
    with BLAS.shared() if is_on_thread else nullcontext():
        return position, work(data, job)
