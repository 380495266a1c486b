"""A search's work: for one kernel setting, walk each fold along the Cs and score every model on the way."""

import copy
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context, get_config

from sklearn_foundations._inputs.samples import take
from sklearn_foundations._threads import Workers, borrow_blas_threads
from sklearn_foundations._types import Indices, Matrix, Samples, Vector
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.svm._certificate import convergence_warnings
from sklearn_foundations.svm._classifier import KernelSVC
from sklearn_foundations.svm._decision import HeldOutDecisions
from sklearn_foundations.svm._gram import Gram, is_linear, mercer_warnings, resolved_kernel
from sklearn_foundations.svm._grid import Setting
from sklearn_foundations.svm._guesses import path_guesses
from sklearn_foundations.svm._kernel_choice import checked_input
from sklearn_foundations.svm._pairs import PairFit
from sklearn_foundations.svm._scoring import Scoring
from sklearn_foundations.svm._sharing import GramStore, is_same, training_part
from sklearn_foundations.svm._training import Training

#: A larger fit keeps the threads busy by itself.
MOST_ROWS_SIDE_BY_SIDE = 10_000
#: Folds that wait to run side by side each hold a copy of the rows.
MOST_WAITING = 10


@dataclass(eq=False)
class SearchData:
    """All that is large in a search, as one argument, which joblib sends to a Dask worker only once."""

    X: Samples
    y: NDArray[Any]
    weights: Vector
    splits: list[tuple[Indices, Indices]]
    scoring: Scoring
    Cs: list[float]
    cache_bytes: int
    #: Ctrl-C does not reach joblib's threads, so they read this.
    is_abandoned: bool = False

    def __sizeof__(self) -> int:
        """Dask reads this to tell data from a small argument, and to weigh the cost of moving it."""
        X_bytes = (
            12 * self.X.nnz if sparse.issparse(self.X) else getattr(self.X, "nbytes", sys.getsizeof(self.X))
        )
        return 2**12 + X_bytes + 8 * len(self.splits) * len(self.y)


@dataclass
class Path:
    """What one fold gave at each C. A candidate that failed keeps the score NaN."""

    fold: int
    score: Vector
    fit_time: Vector
    score_time: Vector
    #: By position in the Cs. Text, since an exception may not survive the way back from another process.
    failures: dict[int, str] = field(default_factory=dict)
    warnings: list[Warning] = field(default_factory=list)

    @contextmanager
    def recording_failure(self, positions: Sequence[int]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failures |= dict.fromkeys(
                positions, f"{type(error).__name__}: {error}".replace("FoldModel", "KernelSVC")
            )


class FoldModel(KernelSVC):
    """The model that a scorer is given. It may already know its decisions on the test rows."""

    _known: tuple[Samples, Matrix] | None = None

    def _decide(self, X: Samples, summarise: Callable[[Matrix], NDArray[Any]]) -> NDArray[Any]:
        if self._known is not None and X is self._known[0]:
            return summarise(self._known[1].copy())
        return super()._decide(X, summarise)


def walk_folds(
    data: SearchData,
    setting: Setting,
    folds: Sequence[int],
    store: GramStore | None = None,
    advance: Callable[[], object] = lambda: None,
) -> list[Path]:
    """Return a path for each fold. `advance` is called after each fit."""
    paths = [Path(fold, np.full(len(data.Cs), np.nan), *np.zeros((2, len(data.Cs)))) for fold in folds]
    with borrow_blas_threads(
        setting.model._wants_threads(setting.kernel), lambda: data.is_abandoned
    ) as workers:
        _Walker(data, setting, workers, advance).walk(paths, store or GramStore(data.cache_bytes))
    return paths


def _is_light(gram: Gram | None) -> bool:
    """Say whether a fit needs no cache of its own, and can use this matrix beside others."""
    return gram is not None and gram.is_thread_safe and not gram.matrix.worth_caching


class _Walker:
    def __init__(
        self, data: SearchData, setting: Setting, workers: Workers, advance: Callable[[], object]
    ) -> None:
        self._data, self._workers, self._advance = data, workers, advance
        self._model, self._kernel = setting.model, setting.kernel
        self._every_C = range(len(data.Cs))
        # scikit-learn's settings belong to a thread.
        self._config = get_config()

    def walk(self, paths: list[Path], store: GramStore) -> None:
        # A linear kernel has no values to share, and must be centred on each fold's own rows.
        if not isinstance(self._kernel, Kernel) or is_linear(self._kernel):
            return self._walk_together([(path, None) for path in paths], is_linear(self._kernel))
        waiting: list[tuple[Path, Gram | None]] = []
        for kernel, group in self._grouped_by_kernel(paths, self._kernel):
            shared = self._shared(kernel, group, store)
            walks = [(path, shared) for path in group]
            # Stored values must be used before the next kernel's take their place.
            if _is_light(shared) and shared is not store.held(kernel) and len(waiting) < MOST_WAITING:
                waiting += walks
            else:
                self._walk_together(walks, _is_light(shared))
        self._walk_together(waiting, are_light=True)

    def _shared(self, kernel: Kernel, group: list[Path], store: GramStore) -> Gram | None:
        """Return None if the kernel fails on some row: that may be one on which no fold trains."""
        started, shared = time.perf_counter(), None
        with suppress(Exception):
            samples = checked_input(kernel, self._data.X)
            shared = store.share(kernel, samples, self._data.y, self._model._n_mercer_rows, self._workers)
        for path in group:
            path.fit_time += (time.perf_counter() - started) / (len(group) * len(self._every_C))
        return shared

    def _grouped_by_kernel(self, paths: list[Path], kernel: Kernel) -> list[tuple[Kernel, list[Path]]]:
        """Resolve the kernel on each fold's training rows. Folds can share values only if they agree."""
        groups: list[tuple[Kernel, list[Path]]] = []
        for path in paths:
            with path.recording_failure(self._every_C):
                training = self._training(path)
                resolved = resolved_kernel(copy.copy(kernel), training.samples, training.rows)[0]
                if not (groups and is_same(groups[-1][0], resolved)):
                    groups.append((resolved, []))
                groups[-1][1].append(path)
        return groups

    def _walk_together(self, walks: Sequence[tuple[Path, Gram | None]], are_light: bool) -> None:
        side_by_side = (
            are_light and self._data.scoring.is_built_in and len(self._data.y) <= MOST_ROWS_SIDE_BY_SIDE
        )
        self._workers.run(lambda walk: self._walk_path(*walk), walks, len(walks) if side_by_side else 1)

    def _training(self, path: Path) -> Training:
        data, train = self._data, self._data.splits[path.fold][0]
        return self._model._training(
            self._kernel, self._rows(train, train), data.y[train], data.weights[train]
        )

    def _rows(self, rows: Indices, train: Indices) -> Samples:
        """Return some of the user's rows; of a precomputed matrix, against the training rows only."""
        X = self._data.X
        return take(X, rows) if isinstance(self._kernel, Kernel) else np.asarray(X)[np.ix_(rows, train)]

    def _walk_path(self, path: Path, shared: Gram | None) -> None:
        train, test = self._data.splits[path.fold]
        with config_context(**self._config), path.recording_failure(self._every_C):
            started = time.perf_counter()
            training, X_test = self._training(path), self._rows(test, train)
            if isinstance(X_test, np.ndarray):
                # Every C is scored on these rows, and by decisions that were computed beforehand.
                X_test.flags.writeable = False
            gram = (
                training_part(shared, train, training.rows)
                if shared
                else self._model._gram(training, self._workers)
            )
            path.warnings += mercer_warnings(gram, self._model.mercer, self._model.solver)
            path.fit_time += (time.perf_counter() - started) / len(self._every_C)
            fits: list[PairFit] = []
            held_out = HeldOutDecisions(gram, shared.rows[test]) if shared else None
            for position in np.argsort(self._data.Cs, kind="stable").tolist():
                self._workers.stop_if_abandoned()
                with path.recording_failure([position]):
                    model, fits = self._fit(path, position, training, gram, fits)
                    started = time.perf_counter()
                    if held_out:
                        model._known = X_test, held_out.under(fits)
                    path.score[position] = self._data.scoring.score(model, X_test, test, path.warnings)
                    path.score_time[position] = time.perf_counter() - started
                self._advance()

    def _fit(
        self, path: Path, position: int, training: Training, gram: Gram, before: list[PairFit]
    ) -> tuple[FoldModel, list[PairFit]]:
        started = time.perf_counter()
        model = FoldModel(**{**self._model.get_params(deep=False), "C": self._data.Cs[position]})
        fits = model._fit_pairs(training, gram, path_guesses(before))
        path.warnings += convergence_warnings([fit.solution for fit in fits], model.tol)
        model._store(training, gram, fits)
        path.fit_time[position] += time.perf_counter() - started
        return model, fits
