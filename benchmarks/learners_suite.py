"""The `learners` suite: the linear learners beside scikit-learn's, and how they grow with the rows."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron, SGDClassifier

from benchmarks.data import KERNEL_SETS, Task, tasks
from benchmarks.measure import OURS, Measurement, Table, held_out_accuracy, measure
from sklearn_foundations import LeastSquaresRegressor, LogisticClassifier, PLAClassifier, PocketClassifier

PASSES = 10
#: LogisticRegression is timed at the loosest tolerance that comes this near to our objective.
SAME_OBJECTIVE = 1e-6
GROWTH_ROWS = (50_000, 500_000)

Results = dict[str, tuple[Measurement, list[str]]]


def learners(chosen: tuple[str, ...]) -> None:
    loaded = list(tasks(KERNEL_SETS, chosen))
    contests: dict[str, tuple[Callable[[Task], Results], list[str]]] = {
        f"PLA, {PASSES} calls of partial_fit": (_pla, ["train error"]),
        f"SGD, {PASSES} epochs": (_sgd, ["objective", "accuracy"]),
        "Logistic regression, C = 1": (_logistic, ["objective", "accuracy", "solver"]),
        "Least squares": (_least_squares, ["mean square"]),
    }
    with warnings.catch_warnings():
        # A fixed number of passes is not meant to converge.
        warnings.simplefilter("ignore", ConvergenceWarning)
        for title, (contest, columns) in contests.items():
            print(f"\n{title}")
            table = Table(title.split(",")[0], *columns)
            for name, task in loaded:
                table.add(name, None, contest(task))
            table.summarise()
        _growth()


def _timed(work: Callable[[], Any]) -> tuple[Any, Measurement]:
    """The first run, which compiles, gives the model."""
    return work(), measure(work)


def _in_passes(model: Any, X: Any, y: Any) -> Any:
    model, classes = clone(model), np.unique(y)
    for _ in range(PASSES):
        model.partial_fit(X, y, classes)
    return model


def _pla(task: Task) -> Results:
    peer = Perceptron(max_iter=PASSES, tol=None, shuffle=False)
    runs = {
        OURS: _timed(partial(_in_passes, PLAClassifier(), task.X, task.y)),
        "Perceptron.fit": _timed(partial(peer.fit, task.X, task.y)),
        "… .partial_fit": _timed(partial(_in_passes, peer, task.X, task.y)),
    }
    return {name: (took, [f"{1 - model.score(task.X, task.y):.4f}"]) for name, (model, took) in runs.items()}


def _sgd(task: Task) -> Results:
    models = {
        OURS: LogisticClassifier(solver="sgd", max_iter=PASSES, tol=0, random_state=0),
        "SGDClassifier": SGDClassifier(
            "log_loss", alpha=1 / len(task.y), max_iter=PASSES, tol=None, random_state=0
        ),
    }
    return {name: _logistic_result(model, task) for name, model in models.items()}


def _logistic(task: Task) -> Results:
    ours = LogisticClassifier()
    took, extras = _logistic_result(ours, task)
    goal = (1 + SAME_OBJECTIVE) * _objective(ours, task)
    rivals = []
    for solver in ("lbfgs", "newton-cholesky"):
        for tol in 10.0 ** -np.arange(2, 11):
            peer = LogisticRegression(solver=solver, tol=tol, max_iter=10_000).fit(task.X, task.y)
            if _objective(peer, task) <= goal:
                peer_took, peer_extras = _logistic_result(peer, task)
                rivals.append((peer_took, [*peer_extras, solver[:6]]))
                break
    return {OURS: (took, extras), "LogisticRegr.": min(rivals, key=lambda rival: rival[0].seconds)}


def _logistic_result(model: Any, task: Task) -> tuple[Measurement, list[str]]:
    _, took = _timed(partial(model.fit, task.X, task.y))
    return took, [f"{_objective(model, task):.7f}", f"{held_out_accuracy(model, task):.4f}"]


def _objective(model: Any, task: Task) -> float:
    margins = np.where(task.y == model.classes_[1], 1.0, -1.0) * model.decision_function(task.X)
    return float(np.logaddexp(0.0, -margins).mean() + (model.coef_**2).sum() / (2 * len(margins)))


def _least_squares(task: Task) -> Results:
    y = np.where(task.y == task.y.max(), 1.0, -1.0)
    models = {OURS: LeastSquaresRegressor(), "LinearRegression": LinearRegression()}
    runs = {name: _timed(partial(model.fit, task.X, y)) for name, model in models.items()}
    return {
        name: (took, [f"{np.mean((model.predict(task.X) - y) ** 2):.7f}"])
        for name, (model, took) in runs.items()
    }


def _growth() -> None:
    small, large = GROWTH_ROWS
    print(f"\nFrom {small:,} to {large:,} generated rows of 50 features")
    X, y = make_classification(large, 50, n_informative=20, flip_y=0.1, random_state=0)
    fits = {
        "PLA": partial(_in_passes, PLAClassifier()),
        "pocket": PocketClassifier(random_state=0).fit,
        "SGD": LogisticClassifier(solver="sgd", max_iter=PASSES, tol=0, random_state=0).fit,
        "logistic": LogisticClassifier().fit,
        "least squares": LeastSquaresRegressor().fit,
    }
    for name, fit in fits.items():
        before, after = (_timed(partial(fit, X[:n], y[:n]))[1] for n in GROWTH_ROWS)
        print(
            f"{name:<14} {before.seconds:.3f} to {after.seconds:.3f} s "
            f"({after.seconds / before.seconds:.1f}×), {before.peak_mib:.0f} to {after.peak_mib:.0f} MiB",
            flush=True,
        )
