"""One fold of a search: its fits, from the least C up, and their scores."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sklearn_foundations._inputs.samples import take
from sklearn_foundations._threads import Workers
from sklearn_foundations._types import Indices, Matrix, Samples, Vector
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.svm._certificate import convergence_warnings
from sklearn_foundations.svm._classifier import KernelSVC
from sklearn_foundations.svm._decision import HeldOutDecisions
from sklearn_foundations.svm._gram import Gram, mercer_warnings
from sklearn_foundations.svm._grid import Setting
from sklearn_foundations.svm._guesses import path_guesses
from sklearn_foundations.svm._pairs import PairFit
from sklearn_foundations.svm._scoring import Scoring
from sklearn_foundations.svm._sharing import training_part
from sklearn_foundations.svm._training import Training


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


class FoldWalk:
    """Fills in a path, one C at each call of `step`. `shared` is the matrix of all the user's rows."""

    def __init__(
        self, data: SearchData, setting: Setting, path: Path, shared: Gram | None, workers: Workers
    ) -> None:
        # Any thread may take the next step, but each starts from the one before.
        self._turn = threading.Lock()
        self._steps = _steps(data, setting, path, shared, workers)

    def step(self) -> None:
        with self._turn:
            next(self._steps, None)


def fold_training(data: SearchData, setting: Setting, fold: int) -> Training:
    train = data.splits[fold][0]
    X = _rows(data, setting, train, train)
    return setting.model._training(setting.kernel, X, data.y[train], data.weights[train])


def _rows(data: SearchData, setting: Setting, rows: Indices, train: Indices) -> Samples:
    """Return some of the user's rows; of a precomputed matrix, against the training rows only."""
    return (
        take(data.X, rows) if isinstance(setting.kernel, Kernel) else np.asarray(data.X)[np.ix_(rows, train)]
    )


def _steps(
    data: SearchData, setting: Setting, path: Path, shared: Gram | None, workers: Workers
) -> Iterator[None]:
    """Pause between one C and the next, so that the last step also lets go of the fold's rows."""
    train, test = data.splits[path.fold]
    with path.recording_failure(range(len(data.Cs))):
        started = time.perf_counter()
        training, X_test = fold_training(data, setting, path.fold), _rows(data, setting, test, train)
        if isinstance(X_test, np.ndarray):
            # Every C is scored on these rows, and by decisions that were computed beforehand.
            X_test.flags.writeable = False
        gram = (
            training_part(shared, train, training.rows) if shared else setting.model._gram(training, workers)
        )
        path.warnings += mercer_warnings(gram, setting.model.mercer, setting.model.solver)
        path.fit_time += (time.perf_counter() - started) / len(data.Cs)
        fits: list[PairFit] = []
        parameters = setting.model.get_params(deep=False)
        held_out = HeldOutDecisions(gram, shared.rows[test]) if shared else None
        for rank, position in enumerate(np.argsort(data.Cs, kind="stable").tolist()):
            if rank > 0:
                yield
            with path.recording_failure([position]):
                started = time.perf_counter()
                model = FoldModel(**parameters | {"C": data.Cs[position]})
                found = model._fit_pairs(training, gram, path_guesses(fits))
                path.warnings += convergence_warnings([fit.solution for fit in found], model.tol)
                if held_out and data.scoring.is_built_in:
                    # Such a scorer asks only about the test rows, whose decisions are known.
                    model.classes_ = training.rows.classes
                else:
                    model._store(training, gram, found)
                fits, fitted = found, time.perf_counter()
                path.fit_time[position] += fitted - started
                if held_out:
                    model._known = X_test, held_out.under(fits)
                path.score[position] = data.scoring.score(model, X_test, test, path.warnings)
                path.score_time[position] = time.perf_counter() - fitted
