"""The kernel SVMs of one branch: which paths share kernel values, and which run at once."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import norm

from sklearn_foundations._core.threads import ALONE, Workers, borrow_blas_threads
from sklearn_foundations._core.types import Samples
from sklearn_foundations._gram.copies import int32_error
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._solvers.strategy import Storage, runs_folds_at_once, storage
from sklearn_foundations.kernels._equality import are_equal
from sklearn_foundations.kernels._formula import FormulaKernel
from sklearn_foundations.search._data import SearchData
from sklearn_foundations.search._folds import Fold
from sklearn_foundations.search._kernel_fold import KernelFold, fit_path
from sklearn_foundations.search._plan import SHARING, Setting, Sharing
from sklearn_foundations.search._record import Recorder
from sklearn_foundations.search._sharing import MOST_MATRICES, GramStore, SharedRows, training_part
from sklearn_foundations.search._turns import MOST_PATHS_AT_ONCE, Path, take_turns
from sklearn_foundations.svm._fit import fit_model
from sklearn_foundations.svm._gram import Gram, is_linear, resolved_kernel
from sklearn_foundations.svm._kernel_choice import Precomputed
from sklearn_foundations.svm._kernel_task import KernelTask

#: The rounding of stored kernel values may move a score by this share of `tol`.
STORAGE_SHARE_OF_TOL = 0.05


@dataclass(frozen=True)
class _Built:
    """A setting, with the estimator and the task of its first candidate."""

    setting: Setting
    model: Any
    task: KernelTask

    @property
    def reading(self) -> Hashable:
        """Settings with equal keys make the same training rows of the same data."""
        task = self.task
        if not (isinstance(task.kernel, FormulaKernel) and task.kernel._is_built_in):
            return id(self)
        weights = repr(getattr(task, "class_weight", None))
        return type(task), type(task.kernel), weights, task.settings.uses_cvxopt


def fit_kernel_paths(
    recorder: Recorder, settings: Sequence[Setting], folds: Sequence[Fold], store: GramStore
) -> None:
    data, families = recorder.data, dict[Hashable, list[_Built]]()
    for setting in settings:
        model = data.model(setting.params)
        tasks = [
            recorder.attempt(setting.learner_of(model)._task, setting.candidates, fold) for fold in folds
        ]
        if tasks[0]:
            built = _Built(setting, model, tasks[0])
            families.setdefault(built.reading, []).append(built)
    for family in families.values():
        with borrow_blas_threads(family[0].task.wants_threads, lambda: data.is_abandoned) as workers:
            _Scheduler(recorder, family, store, workers).run(folds)


class _Scheduler:
    def __init__(self, recorder: Recorder, family: list[_Built], store: GramStore, workers: Workers) -> None:
        self._recorder, self._family, self._store, self._workers = recorder, family, store, workers
        self._candidates = [candidate for built in family for candidate in built.setting.candidates]
        self._waiting: list[Path] = []

    def run(self, folds: Sequence[Fold]) -> None:
        """Take together the folds whose rows are the same, as they are unless a step is fitted to them."""
        recorder, first, alike = self._recorder, self._family[0], list[KernelFold]()
        rows: SharedRows | None = None
        for fold in folds:
            read = partial(KernelFold, recorder.data, fold, first.setting, first.model, first.task)
            if part := recorder.fit(read, self._candidates, fold):
                with recorder.timing(self._candidates, [fold]):
                    own = self._shared_rows(part)
                if own is not rows or own is None:
                    self._add_paths(alike, rows)
                    alike, rows = [], own
                alike.append(part)
        self._add_paths(alike, rows)
        self._finish()

    def _shared_rows(self, part: KernelFold) -> SharedRows | None:
        """Return None if the kernel refuses some row: that may be one on which no fold trains."""
        task, store = self._family[0].task, self._store
        # A linear kernel has no values to share, and must be centred on each fold's own rows.
        if isinstance(task.kernel, Precomputed) or is_linear(task.kernel):
            return None
        with suppress(Exception):
            samples, y = part.all_rows(self._recorder.data, task)
            if not (
                store.rows and are_equal((task.kernel, samples), (store.rows.kernel, store.rows.samples))
            ):
                store.rows = SharedRows(task, samples, y)
            return store.rows
        return None

    def _add_paths(self, parts: list[KernelFold], rows: SharedRows | None) -> None:
        recorder, folds = self._recorder, [part.fold for part in parts]
        for built in self._family:
            for part in parts:
                shared = self._shared_gram(built, part, rows, folds) if rows else None
                path = fit_path(recorder, built.setting, built.model, part, shared, self._workers)
                n_rows, traits = count(part.rows.samples), shared.matrix.traits if shared else None
                may_share = (shared or is_linear(built.task.kernel)) and recorder.data.scoring.only_predicts
                if may_share and runs_folds_at_once(n_rows, traits):
                    self._waiting.append(path)
                else:
                    take_turns([path], self._workers)
                if len(self._waiting) >= MOST_PATHS_AT_ONCE:
                    self._finish()
        if rows:
            rows.products.clear()

    def _shared_gram(
        self, built: _Built, part: KernelFold, rows: SharedRows, folds: list[Fold]
    ) -> Gram | None:
        """Return the kernel's matrix on all rows, stored if that pays; or None if it fails on some row."""
        task, store, gram = built.task, self._store, None
        timing = partial(self._recorder.timing, built.setting.candidates, folds)
        with timing(), suppress(Exception):
            gram = rows.gram(resolved_kernel(task.kernel, part.rows)[0], task.n_mercer_rows, self._workers)
        if gram is None or (kind := self._storage(built, part, rows, gram)) is Storage.NONE:
            return gram
        if not store.held(gram, kind):
            cache_bytes = task.settings.cache_bytes
            # Stored values must be used before others take their place.
            if not (0 < len(self._waiting) < MOST_MATRICES and store.has_room(rows, kind, cache_bytes)):
                self._finish()
                store.clear()
            with timing(), suppress(Exception):
                store.add(rows, gram, kind, cache_bytes, len(self._family))
        return store.held(gram, kind)

    def _storage(self, built: _Built, part: KernelFold, rows: SharedRows, gram: Gram) -> Storage:
        """This depends on the fold and the setting alone, so that every job finds the same."""
        task, path = built.task, built.setting.path
        bound = max([task.greatest_bound(), *(float(place["C"]) for place in path if "C" in place)])
        error = int32_error(gram.diagonal) * bound * float(norm(part.rows.loss_weights))
        # The refit reads a user's values too, and only a Mercer kernel's are bounded by their diagonal.
        is_bounded = gram.kernel._is_built_in and gram.mercer_report is None
        # cvxopt breaks down on a matrix that rounding has left even slightly indefinite.
        is_accurate = error <= STORAGE_SHARE_OF_TOL * task.settings.tol and not task.settings.uses_cvxopt
        is_common = not part.fold.stages and are_equal(gram.kernel, task.kernel)
        n_fits = len(path) * (self._recorder.data.n_folds if is_common else 1)
        traits, cache_bytes = gram.matrix.traits, task.settings.cache_bytes
        return storage(rows.n_distinct, n_fits, traits, cache_bytes, is_bounded and is_accurate)

    def _finish(self) -> None:
        take_turns(self._waiting, self._workers)
        self._waiting = []


def refit(
    data: SearchData, model: Any, X: Samples, y: Any, metadata: Mapping[str, Any], store: GramStore
) -> Any:
    """A built-in kernel is computed afresh, to give the very model of a plain fit; a user's is too slow."""
    is_kernel_svm = SHARING.get(type(model)) is Sharing.STARTS_AND_KERNEL
    if is_kernel_svm and store.rows and not store.rows.kernel._is_built_in and store.rows.samples is data.X:
        task = model._task()
        rows = task.training_rows(X, y, **{"sample_weight": None, **metadata})
        gram = store.rows.held(resolved_kernel(task.kernel, rows)[0], task.n_mercer_rows, ALONE)
        if shared := gram and store.held(gram):
            fit_model(model, task, X, rows, training_part(shared, np.arange(count(rows.samples)), rows))
            return model
    store.release()
    model.fit(*([X] if y is None else [X, y]), **metadata)
    return model
