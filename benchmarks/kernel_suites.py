"""The `fit` and `predict` suites: an RBF kernel, beside SVC and scikit-learn-intelex."""

from collections.abc import Iterator
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from benchmarks.data import KERNEL_SETS, Task, tasks
from benchmarks.entries import entries_over_floor
from benchmarks.measure import OURS, Measurement, Table, held_out_accuracy, measure, seconds_for, warm_up
from sklearn_foundations import KernelSVC

CS = (1, 10)
PREDICTED_ROWS = 4000
LATENCY_RUNS = 50

Fits = dict[str, tuple[Any, Measurement]]


def fit(chosen: tuple[str, ...]) -> None:
    contenders()
    table = Table("fit", "dual", "accuracy", "× n × n_SV")
    for name, task, C, fits in _fitted(chosen):
        results = {
            label: (measured, [f"{_dual(model, task):.4f}", f"{held_out_accuracy(model, task):.4f}"])
            for label, (model, measured) in fits.items()
        }
        results[OURS][1].append(f"{entries_over_floor(fits[OURS][0], task.X, task.y):.2f}")
        table.add(name, C, results)
    table.summarise()


def predict(chosen: tuple[str, ...]) -> None:
    contenders()
    table = Table("predict", "one row, ms", "off SVC by")
    for name, task, C, fits in _fitted(chosen):
        X = (task.X if task.X_test is None else task.X_test)[:PREDICTED_ROWS]
        reference = fits["SVC"][0].decision_function(X)
        results = {}
        for label, (model, _) in fits.items():
            deviation = np.abs(model.decision_function(X) - reference).max()
            latency = min(seconds_for(partial(model.decision_function, X[:1])) for _ in range(LATENCY_RUNS))
            extras = [f"{1000 * latency:.3f}", f"{deviation:.1e}"]
            results[label] = (measure(partial(model.decision_function, X)), extras)
        table.add(name, C, results)
    table.summarise()


@cache
def contenders() -> dict[str, type]:
    if find_spec("sklearnex") is None:
        print("scikit-learn-intelex is not installed (it runs only on x86), so it is left out.")
        return {OURS: KernelSVC, "SVC": SVC}
    from sklearnex.svm import SVC as IntelSVC

    print(f"intelex is scikit-learn-intelex {version('scikit-learn-intelex')}.")
    return {OURS: KernelSVC, "SVC": SVC, "intelex": IntelSVC}


#: Both suites use the same models, which are fitted only once.
_FITS: dict[tuple[str, float], Fits] = {}


def _fitted(chosen: tuple[str, ...]) -> Iterator[tuple[str, Task, float, Fits]]:
    for name, task in tasks(KERNEL_SETS, chosen):
        for C in CS:
            if (name, C) not in _FITS:
                _FITS[name, C] = {label: _timed_fit(kind, C, task) for label, kind in contenders().items()}
            yield name, task, C, _FITS[name, C]


def _timed_fit(kind: type, C: float, task: Task) -> tuple[Any, Measurement]:
    model = kind(C=C, kernel="rbf", gamma="scale", tol=1e-3, cache_size=200)
    warm_up(model, task)
    return model, measure(partial(model.fit, task.X, task.y))


def _dual(model: Any, task: Task) -> float:
    """Compute Σα − ½ βᵀKβ from the multipliers, by the same plain code for every model."""
    X, vectors = task.X, task.X[model.support_]
    beta = np.ravel(model.dual_coef_.toarray() if issparse(model.dual_coef_) else model.dual_coef_)
    variance = X.multiply(X).mean() - X.mean() ** 2 if issparse(X) else X.var()
    kernel = partial(rbf_kernel, gamma=1.0 / (X.shape[1] * variance))
    squared_norm = sum(
        beta[rows] @ kernel(vectors[rows], vectors) @ beta for rows in gen_batches(len(beta), 1000)
    )
    return float(np.abs(beta).sum() - 0.5 * squared_norm)
