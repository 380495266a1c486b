"""The `callable` suite: a function and a precomputed matrix beside SVC, and a Numba function beside RBF."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numba
import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.svm import SVC

import sklearn_foundations as sf
from benchmarks import data, shapes
from benchmarks.contenders import OURS, contenders
from benchmarks.data import Task
from benchmarks.measure import Table, measure_each
from sklearn_foundations.kernels import Pointwise

#: Rows, features and classes.
SHAPES = ((100, 10, 2), (400, 50, 3), (300, 10_000, 2), (1500, 20, 10), (5000, 100, 2))
PREDICTED_ROWS = 500


def own_kernels(chosen: tuple[str, ...]) -> None:
    _beside_svc()
    print("\nA compiled Cauchy kernel")
    _compiled()


def _beside_svc() -> None:
    table = Table("callable", "predict, s")
    for name, kernel, task in _problems():
        models = contenders(sf.KernelSVC(kernel=kernel), {"SVC": SVC(kernel=kernel)})
        models[OURS].fit(task.X, task.y)
        fits = measure_each({label: partial(model.fit, task.X, task.y) for label, model in models.items()})
        rows = task.X[:PREDICTED_ROWS]
        predictions = measure_each({label: partial(model.predict, rows) for label, model in models.items()})
        table.add(name, 1, {label: (fits[label], [f"{predictions[label].seconds:.4f}"]) for label in models})
    table.summarise()


def _problems() -> Iterator[tuple[str, Any, Task]]:
    for n_rows, n_features, n_classes in SHAPES:
        task = shapes.gaussians(n_rows, n_features, n_classes, 3)
        yield f"{n_rows} × {n_features}", rbf_kernel, task
        yield f"{n_rows} × {n_features}, given", "precomputed", Task(rbf_kernel(task.X), task.y)
    for name, task in data.tasks(["letter"], ()):
        yield name, rbf_kernel, task
    yield "4-spectrum", data.spectrum_in_python, data.dna()


def _compiled() -> None:
    table = Table("callable, compiled", "dual")
    for name, task in data.tasks(["magic", "letter"], ()):
        gamma = 1 / task.X.shape[1]
        kernels = {
            OURS: Pointwise(numba.njit(_cauchy(gamma))),
            "fastmath": Pointwise(numba.njit(_cauchy(gamma), fastmath=True)),
            "NumPy twin": partial(_cauchy_block, gamma),
            "built-in RBF": "rbf",
        }
        for C in (1, 10):
            models = {label: sf.KernelSVC(kernel=kernel, C=C) for label, kernel in kernels.items()}
            took = measure_each({label: partial(one.fit, task.X, task.y) for label, one in models.items()})
            duals = {label: f"{one.certificate_.dual:.3f}" for label, one in models.items()}
            table.add(name, C, {label: (took[label], [duals[label]]) for label in models})


def _cauchy(gamma: float) -> Callable[[Any, Any], float]:
    def cauchy(x: Any, z: Any) -> float:
        total = 0.0
        for k in range(len(x)):
            total += (x[k] - z[k]) ** 2
        return 1.0 / (1.0 + gamma * total)

    return cauchy


def _cauchy_block(gamma: float, A: Any, B: Any) -> Any:
    return np.reciprocal(1.0 + gamma * euclidean_distances(A, B, squared=True))
