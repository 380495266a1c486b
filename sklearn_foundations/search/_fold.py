"""One fold of a search: its fits, from the least C up, and their scores."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_random_state

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Indices, Samples, Vector
from sklearn_foundations._inputs.columns import describe_columns
from sklearn_foundations._inputs.samples import take
from sklearn_foundations._solvers.warm_start import WarmStart
from sklearn_foundations.search._grid import Setting
from sklearn_foundations.search._held_out import held_out_decisions
from sklearn_foundations.search._scoring import Scoring
from sklearn_foundations.search._sharing import training_part
from sklearn_foundations.svm._certificate import convergence_warnings
from sklearn_foundations.svm._classifier import KernelSVC
from sklearn_foundations.svm._folds import cross_validated_sigmoids
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_choice import Precomputed
from sklearn_foundations.svm._task import SVCTask, wants_probability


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
            self.failures |= dict.fromkeys(positions, f"{type(error).__name__}: {error}")


def _samples(data: SearchData, task: SVCTask, rows: Indices, train: Indices) -> Samples:
    """Return some of the user's rows; of a precomputed matrix, against the training rows only."""
    is_precomputed = isinstance(task.kernel, Precomputed)
    return np.asarray(data.X)[np.ix_(rows, train)] if is_precomputed else take(data.X, rows)


def fit_path(
    data: SearchData, setting: Setting, path: Path, shared: Gram | None, workers: Workers
) -> Iterator[None]:
    """Fill in a path, and pause between one C and the next. `shared` is the matrix of all the user's rows."""
    train, test = data.splits[path.fold]
    task = replace(setting.task, settings=replace(setting.task.settings, needs_every_residual=True))
    with path.recording_failure(range(len(data.Cs))):
        started = time.perf_counter()
        X_train, X_test = _samples(data, task, train, train), _samples(data, task, test, train)
        rows = task.training_rows(X_train, data.y[train], data.weights[train])
        if isinstance(X_test, np.ndarray):
            # Every C is scored on these rows, and by decisions that were computed beforehand.
            X_test.flags.writeable = False
        gram = training_part(shared, train, rows) if shared else task.gram(rows, workers)
        path.warnings += task.mercer_warnings(gram)
        path.fit_time += (time.perf_counter() - started) / len(data.Cs)
        start: WarmStart | None = None
        parameters, columns = setting.model.get_params(deep=False), describe_columns(X_train, rows.samples)
        for rank, position in enumerate(np.argsort(data.Cs, kind="stable").tolist()):
            if rank > 0:
                yield
            with path.recording_failure([position]):
                started, model = time.perf_counter(), KernelSVC(**parameters | {"C": data.Cs[position]})
                at_C = replace(task, C=float(model.C))
                at_C.require_feasible(rows)
                fits = at_C.solve(rows, gram, start, lambda count: None)
                if wants_probability(model):
                    model._calibrate = partial(
                        cross_validated_sigmoids,
                        at_C,
                        rows,
                        gram,
                        fits,
                        check_random_state(model.random_state),
                        lambda count: None,
                    )
                start = WarmStart(fits.beta, fits.residual) if gram.is_mercer else None
                path.warnings += convergence_warnings(fits, task.settings.tol, task.name, task.remedy)
                # A built-in scorer asks only about the test rows, so with shared values it needs no more.
                model.__dict__.update(columns, classes_=rows.classes)
                if not (shared and data.scoring.is_built_in):
                    model.__dict__.update(task.attributes(rows, gram, fits))
                fitted = time.perf_counter()
                path.fit_time[position] += fitted - started
                if shared:
                    model._known = [(X_test, held_out_decisions(gram, shared.rows[test], rows.labels, fits))]
                path.score[position] = data.scoring.score(model, X_test, test, path.warnings)
                path.score_time[position] = time.perf_counter() - fitted
