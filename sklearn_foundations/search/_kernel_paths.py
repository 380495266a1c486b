"""The kernel SVMs of one branch: which paths share kernel values, and which run at once."""

import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from scipy.linalg import norm
from sklearn.base import is_regressor

from sklearn_foundations._core.threads import ALONE, Workers, borrow_blas_threads
from sklearn_foundations._core.types import Samples
from sklearn_foundations._gram.copies import int32_error
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._solvers.dual.strategy import Storage, runs_folds_at_once, storage, stores_values
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.kernels._equality import are_equal
from sklearn_foundations.kernels._formula import FormulaKernel, GammaKernel
from sklearn_foundations.kernels._mercer import check_for_fit
from sklearn_foundations.search._data import SearchData
from sklearn_foundations.search._folds import Fold
from sklearn_foundations.search._kernel_fold import KernelFold, fit_path
from sklearn_foundations.search._plan import SHARING, Setting, Sharing
from sklearn_foundations.search._record import Recorder
from sklearn_foundations.search._sharing import GramStore, SharedRows, StoragePlan, training_part
from sklearn_foundations.search._turns import MOST_OPEN_PATHS, Path, take_turns
from sklearn_foundations.svm._fit import fit_model
from sklearn_foundations.svm._gram import Gram, is_linear, resolved_kernel
from sklearn_foundations.svm._kernel_choice import Precomputed
from sklearn_foundations.svm._kernel_task import KernelTask

#: The rounding of stored kernel values may move a score by this share of `tol`.
STORAGE_SHARE_OF_TOL = 0.05
#: So many paths keep the threads evenly busy.
MOST_WAITING = 32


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


@dataclass(frozen=True)
class _Run:
    """A setting on a fold, with its kernel's matrix on all the rows."""

    built: _Built
    part: KernelFold
    gram: Gram | None
    kind: Storage


def fit_kernel_paths(
    recorder: Recorder, settings: Sequence[Setting], folds: Sequence[Fold], store: GramStore
) -> None:
    data, families = recorder.data, dict[Hashable, list[_Built]]()
    for setting in settings:
        model = data.model(setting.params)
        # A setting's task is the same on every fold, so only a failure is met again, to record it.
        tasks = (
            recorder.attempt(setting.learner_of(model)._task, setting.candidates, fold) for fold in folds
        )
        if task := next(filter(None, tasks), None):
            built = _Built(setting, model, task)
            families.setdefault(built.reading, []).append(built)
    for family in families.values():
        with borrow_blas_threads(family[0].task.wants_threads, lambda: data.is_abandoned) as workers:
            _Scheduler(recorder, family, store, workers).run(folds)


class _Scheduler:
    def __init__(self, recorder: Recorder, family: list[_Built], store: GramStore, workers: Workers) -> None:
        self._recorder, self._family, self._store, self._workers = recorder, family, store, workers
        self._candidates = [candidate for built in family for candidate in built.setting.candidates]
        #: Each path, with the most that may be open beside it.
        self._waiting: list[tuple[Path, int]] = []

    def run(self, folds: Sequence[Fold]) -> None:
        """Take together the folds whose rows are the same, as they are unless a step is fitted to them."""
        recorder, first, alike = self._recorder, self._family[0], list[KernelFold]()
        rows: SharedRows | None = None
        for fold in folds:
            read = partial(KernelFold, recorder.data, fold, first.setting, first.model, first.task)
            if part := recorder.fit(read, self._candidates, fold):
                with recorder.timing(self._candidates, fold):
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
        """Queue every setting on these folds. Paths that follow one another with one matrix share it."""
        runs = (self._run_of(built, part, rows) for built in self._family for part in parts)
        for (_, kind), group in groupby(runs, key=lambda run: (run.gram and run.gram.matrix, run.kind)):
            first, *others = alike = list(group)
            if not (rows and first.gram) or kind is Storage.NONE:
                for run in alike:
                    self._queue_unstored(run, rows)
                continue
            cache_bytes = first.built.task.settings.cache_bytes
            plan = StoragePlan(rows, first.gram, kind, cache_bytes, len(self._family))
            if not plan.products_bytes:
                self._free_products(rows)
            if others or not first.gram.kernel._is_built_in:
                self._run_on_common_values(alike, plan)
            else:
                self._queue_with_own_values(first, plan)
        self._free_products(rows)

    def _free_products(self, rows: SharedRows | None) -> None:
        if rows and rows.products.tiles:
            self._finish()
            rows.products.clear()

    def _queue_unstored(self, run: _Run, rows: SharedRows | None) -> None:
        if not _may_store_values(run):
            self._queue(self._path(run, run.gram), self._most_open(run, run.gram))
            return
        # Such a fit may fill the cache, so it runs alone, and nothing else is stored meanwhile.
        self._finish()
        self._free_products(rows)
        self._store.free_values()
        self._queue(self._path(run, run.gram), most_open=1)

    def _run_on_common_values(self, runs: list[_Run], plan: StoragePlan) -> None:
        self._finish()
        self._store.trim(plan)
        with self._stored(plan, runs) as shared:
            most_open = self._most_open(runs[0], shared) if shared else 1
            take_turns([self._path(run, shared) for run in runs], self._workers, most_open)

    def _queue_with_own_values(self, run: _Run, plan: StoragePlan) -> None:
        def steps() -> Path:
            with self._stored(plan, [run]) as shared:
                yield
                yield from self._path(run, shared)

        path, needs_products = steps(), plan.needs_products
        if needs_products or not self._waiting:
            self._finish()
            self._store.trim(plan)
        if needs_products:
            # All threads compute the dot products now, or each path that starts would compute them again.
            next(path)
        self._queue(path, min(plan.most_at_once, self._workers.n_helpers + 2, self._most_open(run, None)))

    @contextmanager
    def _stored(self, plan: StoragePlan, runs: list[_Run]) -> Iterator[Gram | None]:
        """Yield None if the kernel fails on some pair of rows."""
        with ExitStack() as stack:
            started, shared = time.perf_counter(), None
            with suppress(Exception):
                shared = stack.enter_context(self._store.stored(plan))
            seconds = (time.perf_counter() - started) / len(runs)
            for run in runs:
                self._recorder.charge(seconds, run.built.setting.candidates, run.part.fold)
            yield shared

    def _run_of(self, built: _Built, part: KernelFold, rows: SharedRows | None) -> _Run:
        """It has no matrix if the kernel fails on some row: that may be one on which no fold trains."""
        task = built.task
        with self._recorder.timing(built.setting.candidates, part.fold), suppress(Exception):
            if rows:
                is_fixed = isinstance(task.kernel, GammaKernel) and not isinstance(task.kernel.gamma, str)
                is_fixed &= task.kernel._is_built_in
                kernel = task.kernel.resolve(None) if is_fixed else resolved_kernel(task.kernel, part.rows)[0]
                gram = rows.gram(kernel, task.n_mercer_rows, self._workers)
                if gram.is_mercer or not _passes_on(part, kernel, task):
                    return _Run(built, part, gram, self._storage(built, part, rows, gram))
        return _Run(built, part, None, Storage.NONE)

    def _path(self, run: _Run, shared: Gram | None) -> Path:
        return fit_path(self._recorder, run.built.setting, run.built.model, run.part, shared, self._workers)

    def _most_open(self, run: _Run, shared: Gram | None) -> int:
        """Return how many such paths may run at once. Without `shared`, their matrix is linear or stored."""
        traits = shared.matrix.traits if shared else None
        may_share = self._recorder.data.scoring.only_predicts
        return (
            MOST_OPEN_PATHS if may_share and runs_folds_at_once(count(run.part.rows.samples), traits) else 1
        )

    def _queue(self, path: Path, most_open: int) -> None:
        self._waiting.append((path, most_open))
        if most_open == 1 or len(self._waiting) >= MOST_WAITING:
            self._finish()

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
        traits, cache_bytes = gram.matrix.traits, task.settings.cache_bytes
        return storage(rows.n_distinct, is_common, traits, cache_bytes, is_bounded and is_accurate)

    def _finish(self) -> None:
        paths, limits = [path for path, _ in self._waiting], [limit for _, limit in self._waiting]
        self._waiting = []
        take_turns(paths, self._workers, min(limits, default=1))


def _may_store_values(run: _Run) -> bool:
    """Say whether a fit that is given no stored values may store some itself."""
    task = run.built.task
    if not run.gram:
        return not is_linear(task.kernel)
    _, n_rows = task.problem_sizes(run.part.rows)
    is_regression = is_regressor(run.built.setting.learner_of(run.built.model))
    return stores_values(n_rows, run.gram.matrix.traits, task.settings, most_rows_move=is_regression)


def _passes_on(part: KernelFold, kernel: Kernel, task: KernelTask) -> bool:
    """Only its training rows decide whether a fold's kernel is a Mercer kernel."""
    report = check_for_fit(kernel, take(part.rows.samples, part.rows.originals), task.n_mercer_rows)
    return report is None or report.passed


def refit(
    data: SearchData, model: Any, X: Samples, y: Any, metadata: Mapping[str, Any], store: GramStore
) -> Any:
    """A built-in kernel is computed afresh, to give the very model of a plain fit; a user's is too slow."""
    is_kernel_svm = SHARING.get(type(model)) is Sharing.STARTS_AND_KERNEL
    if is_kernel_svm and store.rows and not store.rows.kernel._is_built_in and store.rows.samples is data.X:
        task = model._task()
        rows = task.training_rows(X, y, **metadata)
        gram = store.rows.held(resolved_kernel(task.kernel, rows)[0], task.n_mercer_rows, ALONE)
        if shared := gram and store.held(gram):
            fit_model(model, task, X, rows, training_part(shared, np.arange(count(rows.samples)), rows))
            return model
    store.release()
    model.fit(*([X] if y is None else [X, y]), **metadata)
    return model
