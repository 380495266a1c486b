"""The `fit` and `predict` suites: an RBF kernel, beside SVC and scikit-learn-intelex."""

from collections.abc import Iterator
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.svm import SVC

import sklearn_foundations as sf
from benchmarks.contenders import OURS, contenders
from benchmarks.data import KERNEL_SETS, Task, tasks
from benchmarks.entries import entries_over_floor
from benchmarks.measure import Measurement, Table, held_out_accuracy, measure_each, measure_fits
from benchmarks.objectives import svm_dual

CS = (1, 10)
PREDICTED_ROWS = 4000

Fits = tuple[dict[str, Any], dict[str, Measurement]]


def fit(chosen: tuple[str, ...]) -> None:
    kernel_peers()
    table = Table("fit", "dual", "accuracy", "× n × n_SV")
    for name, task, C, (models, took) in _fitted(chosen):
        results = {
            label: (took[label], [f"{svm_dual(model, task):.4f}", held_out_accuracy(model, task)])
            for label, model in models.items()
        }
        results[OURS][1].append(f"{entries_over_floor(models[OURS], task.X, task.y):.2f}")
        table.add(name, C, results)
    table.summarise()


def predict(chosen: tuple[str, ...]) -> None:
    kernel_peers()
    table = Table("predict", "one row, ms", "off ours by")
    for name, task, C, (models, _) in _fitted(chosen):
        X = (task.X if task.X_test is None else task.X_test)[:PREDICTED_ROWS]
        scores = {label: model.decision_function(X) for label, model in models.items()}
        many, one = (
            measure_each({label: partial(model.decision_function, rows) for label, model in models.items()})
            for rows in (X, X[:1])
        )
        results = {
            label: (
                took,
                [f"{1e3 * one[label].seconds:.3f}", f"{np.abs(scores[label] - scores[OURS]).max():.1e}"],
            )
            for label, took in many.items()
        }
        table.add(name, C, results)
    table.summarise()


@cache
def kernel_peers() -> dict[str, type]:
    if find_spec("sklearnex") is None:
        print("scikit-learn-intelex is not installed (it runs only on x86), so it is left out.")
        return {"SVC": SVC}
    from sklearnex.svm import SVC as IntelSVC

    print(f"intelex is scikit-learn-intelex {version('scikit-learn-intelex')}.")
    return {"SVC": SVC, "intelex": IntelSVC}


#: Both suites use the same models, which are fitted only once.
_FITS: dict[tuple[str, float], Fits] = {}


def _fitted(chosen: tuple[str, ...]) -> Iterator[tuple[str, Task, float, Fits]]:
    kinds = contenders(sf.KernelSVC, kernel_peers())
    for name, task in tasks(KERNEL_SETS, chosen):
        for C in CS:
            if (name, C) not in _FITS:
                models = {
                    label: kind(C=C, gamma="scale", tol=1e-3, cache_size=200) for label, kind in kinds.items()
                }
                _FITS[name, C] = models, measure_fits(models, task)
            yield name, task, C, _FITS[name, C]
