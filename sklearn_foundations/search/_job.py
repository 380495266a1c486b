"""One job of a search: some settings on some folds, with each preprocessing fitted once a fold."""

import copy
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import Any

from sklearn_foundations._core.threads import Workers, borrow_blas_threads
from sklearn_foundations._core.types import Samples
from sklearn_foundations._plan.search import runs_linear_folds_at_once
from sklearn_foundations.search._data import SearchData, bytes_of
from sklearn_foundations.search._folds import Fold, learner_metadata, prepared
from sklearn_foundations.search._plan import Setting, Sharing
from sklearn_foundations.search._record import Findings, Recorder
from sklearn_foundations.search._turns import Path, take_turns

#: Folds are taken together, for their kernel values and for the threads, until their rows weigh this much.
FOLD_BYTES = 2**28


@dataclass(frozen=True)
class Job:
    settings: Sequence[Setting]
    folds: Sequence[Fold]

    def __sizeof__(self) -> int:
        return sum(map(sys.getsizeof, self.folds))


def run_job(
    data: SearchData,
    job: Job,
    advance: Callable[..., object] = lambda n=1: None,
) -> Findings:
    recorder = Recorder(data, advance)
    branches = [list(branch) for _, branch in groupby(job.settings, key=lambda setting: setting.steps)]
    # Folds that do not fit in memory with the others wait here, with the branch at which they stopped.
    waiting = [(0, list(job.folds))]
    while waiting:
        first, folds = waiting.pop()
        for position in range(first, len(branches)):
            ready, later = _prepare(recorder, branches[position], folds)
            waiting += [(position, later)] * bool(later)
            if ready:
                _fit_branch(recorder, branches[position], ready)
            del ready
    return recorder.findings


def _prepare(recorder: Recorder, branch: list[Setting], folds: list[Fold]) -> tuple[list[Fold], list[Fold]]:
    """Bring `folds` up to a branch's steps. Return those that succeed, and move out those that must wait."""
    data, ready, n_bytes = recorder.data, list[Fold](), 0
    candidates = [candidate for setting in branch for candidate in setting.candidates]
    if branch[0].steps:
        # A misspelt name is an error of the search, and no failure of a fit.
        data.model(branch[0].params)
    for at in range(len(folds)):
        if n_bytes >= FOLD_BYTES:
            later, folds[at:] = folds[at:], []
            return ready, later
        if fold := recorder.attempt(partial(prepared, data, folds[at], branch[0]), candidates, folds[at]):
            folds[at] = fold
            ready.append(fold)
            n_bytes += max(sys.getsizeof(fold), bytes_of(data.X))
    return ready, []


def _fit_branch(recorder: Recorder, branch: list[Setting], folds: list[Fold]) -> None:
    data = recorder.data
    for setting in branch:
        paths = [_fit_path(recorder, setting, fold) for fold in folds]
        size = bytes_of(folds[0].stages[-1].tables["fit"] if folds[0].stages else data.X)
        may_share = setting.is_built_in and data.scoring.only_predicts and len(folds) > 1
        if may_share and setting.sharing is Sharing.STARTS and runs_linear_folds_at_once(size):
            with borrow_blas_threads(True, lambda: data.is_abandoned) as workers:
                take_turns(paths, workers)
        else:
            take_turns(paths, Workers(is_abandoned=lambda: data.is_abandoned), most_open=1)


def _fit_path(recorder: Recorder, setting: Setting, fold: Fold) -> Path:
    """Fit any learner by its own `fit`. One of ours starts from the last fit, by ``warm_start``."""
    data = recorder.data
    model = data.model(setting.params)
    last, is_ours = setting.learner_of(model), setting.sharing is Sharing.STARTS

    @cache
    def table_of(side: str) -> Samples:
        """Our learners change no table."""
        return fold.table(data, model, side, may_be_shared=True)

    def fit(place: Any) -> Any:
        X, y = table_of("fit") if is_ours else fold.table(data, model, "fit"), data.targets(fold.train)
        metadata = learner_metadata(data, fold, setting, model)
        if not is_ours:
            last.fit(*([X] if y is None and not setting.is_split else [X, y]), **metadata)
            return last
        learner = copy.copy(last)
        vars(learner).update(place, warm_start=True)
        learner.fit(X, y, **metadata).warm_start = last.warm_start
        return learner

    for candidate, place in zip(setting.candidates, setting.path, strict=True):
        if (learner := recorder.fit(partial(fit, place), [candidate], fold)) is not None:
            recorder.score(candidate, fold, setting, model, last := learner, table_of if is_ours else None)
        yield
