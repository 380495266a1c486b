"""One job of a search: some paths on some folds, with each preprocessing fitted once a fold."""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

from sklearn.base import clone

from sklearn_foundations._core.deadlines import cancelled_at, until_cancelled
from sklearn_foundations._core.threads import ALONE, borrow_blas_threads
from sklearn_foundations._plan.search import FOLD_BYTES, linear_paths_at_once
from sklearn_foundations.search._data import SearchData, bytes_of
from sklearn_foundations.search._folds import Fold, FoldFits, prepared
from sklearn_foundations.search._kernel_learners import fit_kernel_learners
from sklearn_foundations.search._kernel_paths import fit_kernel_paths
from sklearn_foundations.search._metadata import Params
from sklearn_foundations.search._paths import ParameterPath, Sharing
from sklearn_foundations.search._record import Recorder
from sklearn_foundations.search._results import Results
from sklearn_foundations.search._shared_gram import GramStore
from sklearn_foundations.search._turns import take_turns


@dataclass(frozen=True)
class Job:
    paths: Sequence[ParameterPath]
    folds: Sequence[Fold]

    def __sizeof__(self) -> int:
        return sum(map(sys.getsizeof, self.folds))


def run_job(
    data: SearchData,
    job: Job,
    advance: Callable[..., object] = lambda n=1: None,
    store: GramStore | None = None,
) -> Results:
    """Return the results of all that the job finishes in time."""
    recorder = Recorder(advance)
    data.results_so_far.append(recorder.results)
    with until_cancelled(), cancelled_at(data.deadline):
        _fit_branches(data, job, recorder, store or GramStore())
    return recorder.results


def _fit_branches(data: SearchData, job: Job, recorder: Recorder, store: GramStore) -> None:
    branches = [list(branch) for _, branch in groupby(job.paths, key=lambda path: path.steps)]
    # A stack of folds, with their next branch. Those that do not fit in memory with the others wait below.
    waiting = [(0, list(job.folds))]
    while waiting:
        position, folds = waiting.pop()
        ready = _take_prepared(data, branches[position][0], folds)
        if folds:
            waiting.append((position, folds))
        _fit_branch(data, recorder, branches[position], ready, store)
        if position + 1 < len(branches):
            waiting.append((position + 1, ready))
        del ready


def _take_prepared(data: SearchData, path: ParameterPath, folds: list[Fold]) -> list[Fold]:
    """Remove as many of the folds as fit in memory together, and return them with the path's steps fitted."""
    ready = []
    n_bytes = 0
    while folds and n_bytes < FOLD_BYTES:
        ready.append(prepared(data, folds.pop(0), path))
        n_bytes += max(sys.getsizeof(ready[-1]), bytes_of(data.X))
    return ready


def _fit_branch(
    data: SearchData, recorder: Recorder, branch: list[ParameterPath], folds: list[Fold], store: GramStore
) -> None:
    """Fit the paths that follow one series of steps."""
    of_kernel_svms = []
    for path in branch:
        model = data.model(path.params)
        by_fold = []
        for fits in (FoldFits(data, path, model, fold) for fold in folds):
            if "fit" in fits.fold.errors:
                recorder.fail(recorder.results_of([fits]), fits.fold.errors["fit"])
            else:
                by_fold.append(fits)
        if by_fold and path.sharing is Sharing.STARTS_AND_KERNEL:
            of_kernel_svms.append(by_fold)
        elif path.sharing is Sharing.KERNEL:
            take_turns([fit_kernel_learners(recorder, fits, store) for fits in by_fold], ALONE, 1)
        elif by_fold:
            # This learner may fill a cache of its own.
            store.release()
            _fit_by_own_method(data, recorder, by_fold)
    fit_kernel_paths(recorder, of_kernel_svms, store)


def _fit_by_own_method(data: SearchData, recorder: Recorder, by_fold: list[FoldFits]) -> None:
    is_warm = by_fold[0].path.sharing is Sharing.STARTS
    stages = by_fold[0].fold.stages
    n_bytes = bytes_of(stages[-1].tables["fit"] if stages else data.X)
    at_once = (
        min(linear_paths_at_once(n_bytes), len(by_fold)) if is_warm and data.scoring.only_predicts else 1
    )
    paths = [_warm_path(recorder, fits) if is_warm else _plain_fit(recorder, fits) for fits in by_fold]
    with borrow_blas_threads(at_once > 1, lambda: data.is_abandoned) as workers:
        take_turns(paths, workers, at_once)


def _plain_fit(recorder: Recorder, fits: FoldFits) -> Iterator[None]:
    def fit(_: Params) -> Any:
        y = fits.targets
        targets = [] if y is None and not fits.path.is_split else [y]
        learner.fit(fits.table("fit"), *targets, **fits.metadata)
        return learner

    learner = clone(fits.learner)
    yield from recorder.fit_along(fits, fit, fits.table, plain_learner=learner)


def _warm_path(recorder: Recorder, fits: FoldFits) -> Iterator[None]:
    """Each fit starts from a copy of the last, by ``warm_start``, since a scorer may keep what it gets."""
    table_of = cache(fits.table)
    last = fits.learner

    def fit(point: Params) -> Any:
        nonlocal last
        learner = copy.deepcopy(last).set_params(**point, warm_start=True)
        learner.fit(table_of("fit"), fits.targets, **fits.metadata)
        last = learner.set_params(warm_start=fits.learner.warm_start)
        return last

    yield from recorder.fit_along(fits, fit, table_of)
