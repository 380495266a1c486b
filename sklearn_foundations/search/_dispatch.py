"""Cutting a search into jobs, and running them: in this process, or wherever joblib's backend sends them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext, suppress
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from sklearn_foundations._core.blas import BLAS
from sklearn_foundations._core.threads import spans
from sklearn_foundations.search._data import SearchData
from sklearn_foundations.search._folds import prepared
from sklearn_foundations.search._job import Job, run_job
from sklearn_foundations.search._plan import Setting, Sharing
from sklearn_foundations.search._record import Findings

#: More jobs even out the workers' loads, but folds in different jobs share no kernel values.
JOBS_PER_WORKER = 2
MOST_ATTEMPTS = 4

#: Calls a function on the data and each job, and yields the job's position and the result, in any order.
Mapper = Callable[[Callable[[SearchData, Job], Any], Sequence[Job]], Iterator[tuple[int, Any]]]


def dispatch(
    data: SearchData,
    whole: Job,
    n_jobs: int | None,
    pre_dispatch: int | str,
    advance: Callable[..., object],
) -> Findings:
    """`advance` is told of each fit, and `store` serves local work."""
    n_workers = effective_n_jobs(n_jobs)
    if n_workers == 1:
        return run_job(data, whole, advance)
    # The count is given, because joblib ignores that of `parallel_config` once threads are preferred.
    options: dict[str, Any] = {"n_jobs": n_workers, "pre_dispatch": pre_dispatch}
    if _is_mostly_compiled(data, whole.settings):
        # Compiled code releases the GIL, and threads need no copy of the data and no start-up.
        options["prefer"] = "threads"
    each = partial(_each, data, options)
    with_steps = [setting for setting in whole.settings if setting.steps]
    jobs = _cut_along_steps([Job(with_steps, [fold]) for fold in whole.folds], n_workers, each)
    jobs += _cut_freely(Job([one for one in whole.settings if not one.steps], whole.folds), n_workers)
    findings = Findings()
    try:
        for _, found in each(run_job, jobs):
            findings.results |= found.results
            findings.warnings |= found.warnings
            advance(len(found.results))
    except BaseException:
        data.is_abandoned = True
        raise
    return findings


def _is_mostly_compiled(data: SearchData, settings: Sequence[Setting]) -> bool:
    if not (data.scoring.only_predicts and all(setting.is_built_in for setting in settings)):
        return False
    branches = {setting.steps: setting for setting in settings if setting.steps}.values()
    kinds = {type(data.model(one.params).steps[step.position][1]) for one in branches for step in one.steps}
    is_numeric = getattr(getattr(data.X, "dtype", None), "kind", "O") in np.typecodes["AllFloat"] + "biu"
    return not kinds or (is_numeric and all(kind.__module__.startswith("sklearn.") for kind in kinds))


def _cut_freely(job: Job, n_workers: int) -> list[Job]:
    """Without steps, all that a cut can lose is the kernel values that folds share."""
    n_folds = len(job.folds)
    most = max(n_folds * len(job.settings) // (JOBS_PER_WORKER * n_workers), 1)
    return [
        Job([setting], job.folds[span])
        for setting in job.settings
        for span in spans(n_folds, most if setting.sharing is Sharing.STARTS_AND_KERNEL else 1)
    ]


def _cut_along_steps(jobs: list[Job], n_workers: int, each: Mapper) -> list[Job]:
    """A job is a fold and all that follows one step, so that no step is fitted twice.

    Jobs that cannot fill a last round of the workers have that step fitted first, and are cut at the next.
    """
    ready, depth = list[Job](), 0
    while jobs:
        depth += 1
        parts = [Job(settings, job.folds) for job in jobs for settings in _subtrees(job.settings, depth)]
        # Parts of one subtree take about equally long.
        parts.sort(key=lambda part: (-len(part.settings), part.settings[0].candidates[0]))
        divisible = [part for part in parts if len(part.settings) > 1]
        n_whole = len(divisible) - len(divisible) % n_workers
        ready += divisible[:n_whole] + parts[len(divisible) :]
        jobs = divisible[n_whole:]
        for position, job in each(partial(_with_steps_fitted, depth=depth), list(jobs)):
            jobs[position] = job
    return ready


def _subtrees(settings: Sequence[Setting], depth: int) -> list[list[Setting]]:
    """Group the settings by their first steps. Each that has fewer stands alone."""

    def key(setting: Setting) -> object:
        return setting.steps[:depth] if len(setting.steps) >= depth else setting.candidates[0]

    return [list(subtree) for _, subtree in groupby(settings, key)]


def _with_steps_fitted(data: SearchData, job: Job, depth: int) -> Job:
    # A failure is met again, and recorded, by the jobs that need the step.
    with suppress(Exception):
        return Job(
            job.settings, [prepared(data, job.folds[0], job.settings[0], depth).without_early_tables()]
        )
    return job


def _each(
    data: SearchData, options: dict[str, Any], work: Callable[[SearchData, Job], Any], jobs: Sequence[Job]
) -> Iterator[tuple[int, Any]]:
    waiting = dict(enumerate(jobs))
    for _ in range(MOST_ATTEMPTS):
        calls = [
            delayed(_numbered)(work, position, data, job, os.getpid()) for position, job in waiting.items()
        ]
        try:
            for position, result in _parallel(options)(calls) if calls else ():
                del waiting[position]
                yield position, result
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


def _numbered(
    work: Callable[[SearchData, Job], Any], position: int, data: SearchData, job: Job, caller_pid: int
) -> Any:
    # A step such as KMeans limits BLAS for the whole process, and then restores the count that it found. On
    # threads that could be another job's limit, which would stay. Under our own limit, it changes nothing.
    is_on_thread = os.getpid() == caller_pid
    with BLAS.shared() if is_on_thread else nullcontext():
        return position, work(data, job)
