"""The `linear` suite: a linear kernel, beside LinearSVC."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from benchmarks.data import LINEAR_SETS, Task, tasks
from benchmarks.measure import OURS, Table, held_out_accuracy, measure, warm_up
from sklearn_foundations import KernelSVC

CS = (1, 100)
CONTENDERS = {
    OURS: partial(KernelSVC, kernel="linear"),
    "LinearSVC hinge": partial(LinearSVC, loss="hinge", max_iter=20_000, random_state=0),
    # This one minimises the squared hinge, which is an easier problem.
    "LinearSVC()": partial(LinearSVC, random_state=0),
}


def linear(chosen: tuple[str, ...]) -> None:
    table = Table("linear", "primal", "accuracy")
    with warnings.catch_warnings():
        # The objective column shows how far short a fit stopped.
        warnings.filterwarnings("ignore", "Liblinear failed to converge", ConvergenceWarning)
        for name, task in tasks(LINEAR_SETS, chosen):
            for C in CS:
                results = {}
                for label, make in CONTENDERS.items():
                    model = make(C=C)
                    warm_up(model, task)
                    measured = measure(partial(model.fit, task.X, task.y))
                    extras = [f"{_primal(model, task):.3f}", f"{held_out_accuracy(model, task):.4f}"]
                    results[label] = (measured, extras)
                table.add(name, C, results)
    table.summarise()


def _primal(model: Any, task: Task) -> float:
    """Compute ½‖w‖² + C Σ hinge."""
    w = model.coef_[0]
    margins = np.where(task.y == model.classes_[1], 1.0, -1.0) * (task.X @ w + model.intercept_[0])
    return float(0.5 * w @ w + model.C * np.maximum(1.0 - margins, 0.0).sum())
