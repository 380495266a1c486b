"""The `learners` suite: the linear learners beside scikit-learn's, and how they grow with the rows."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron, SGDClassifier

import sklearn_foundations as sf
from benchmarks import shapes
from benchmarks.contenders import RUN, contenders
from benchmarks.data import KERNEL_SETS, Task, tasks
from benchmarks.measure import Measurement, Table, held_out_accuracy, measure, measure_each
from benchmarks.objectives import cross_entropy
from sklearn_foundations import LeastSquaresRegressor, LogisticClassifier, PLAClassifier, PocketClassifier

PASSES = 10
#: LogisticRegression is timed at the loosest tolerance that comes this near to our objective.
SAME_OBJECTIVE = 1e-6
GROWTH_ROWS = (50_000, 500_000)
MEMORY_SHAPE = (400_000, 50)
#: Rows and features. With few features the RBF kernel has a low rank.
KERNEL_SHAPES = ((200, 10), (1000, 10), (3000, 2), (3000, 300), (6000, 10))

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
        _kernel_least_squares()
        _growth()
        _logistic_memory()


def _timed(fits: dict[str, Callable[[], Any]], describe: Callable[[Any], list[str]]) -> Results:
    """The first run, which compiles, gives the model."""
    figures = {label: describe(fit()) for label, fit in fits.items()}
    return {label: (took, figures[label]) for label, took in measure_each(fits).items()}


def _in_passes(model: Any, X: Any, y: Any) -> Any:
    model, classes = clone(model), np.unique(y)
    for _ in range(PASSES):
        model.partial_fit(X, y, classes)
    return model


def _pla(task: Task) -> Results:
    peer = Perceptron(max_iter=PASSES, tol=None, shuffle=False)
    peers = {
        "Perceptron.fit": partial(peer.fit, task.X, task.y),
        "… .partial_fit": partial(_in_passes, peer, task.X, task.y),
    }
    fits = contenders(partial(_in_passes, sf.PLAClassifier(), task.X, task.y), peers)
    return _timed(fits, lambda model: [f"{1 - model.score(task.X, task.y):.4f}"])


def _sgd(task: Task) -> Results:
    peer = SGDClassifier("log_loss", alpha=1 / len(task.y), max_iter=PASSES, tol=None, random_state=0)
    settings = {"solver": "sgd", "max_iter": PASSES, "tol": 0, "random_state": 0}
    models = contenders(sf.LogisticClassifier(**settings), {"SGDClassifier": peer})
    return _logistic_results(models, task)


def _logistic(task: Task) -> Results:
    goal = (1 + SAME_OBJECTIVE) * cross_entropy(LogisticClassifier().fit(task.X, task.y), task)
    peers = {}
    for solver in ("lbfgs", "newton-cholesky") if RUN.has_peers else ():
        for tol in 10.0 ** -np.arange(2, 11):
            peer = LogisticRegression(solver=solver, tol=tol, max_iter=10_000).fit(task.X, task.y)
            if cross_entropy(peer, task) <= goal:
                peers[solver] = peer
                break
    results = _logistic_results(contenders(sf.LogisticClassifier(), peers), task)
    rivals = {solver: results.pop(solver) for solver in peers}
    for solver in sorted(rivals, key=lambda solver: rivals[solver][0].seconds)[:1]:
        results["LogisticRegr."] = rivals[solver][0], [*rivals[solver][1], solver[:6]]
    return results


def _logistic_results(models: dict[str, Any], task: Task) -> Results:
    fits = {label: partial(model.fit, task.X, task.y) for label, model in models.items()}
    return _timed(fits, lambda model: [f"{cross_entropy(model, task):.7f}", held_out_accuracy(model, task)])


def _least_squares(task: Task) -> Results:
    y = np.where(task.y == task.y.max(), 1.0, -1.0)
    models = contenders(sf.LeastSquaresRegressor(), {"LinearRegression": LinearRegression()})
    fits = {label: partial(model.fit, task.X, y) for label, model in models.items()}
    return _timed(fits, lambda model: [f"{np.mean((model.predict(task.X) - y) ** 2):.7f}"])


def _kernel_least_squares() -> None:
    print("\nKernel least squares: RBF, alpha = 1, and no intercept, which KernelRidge lacks")
    table = Table("Kernel least squares", "test error")
    for n_rows, n_features in KERNEL_SHAPES:
        task = shapes.gaussians(n_rows, n_features, 2, 2)
        table.add(f"{n_rows:,} × {n_features}", None, _kernel_ridge(task))
    table.summarise()


def _kernel_ridge(task: Task) -> Results:
    y, y_test = 2.0 * task.y - 1.0, 2.0 * task.y_test - 1.0
    peers = {"KernelRidge": KernelRidge(kernel="rbf", gamma=1 / (task.X.shape[1] * task.X.var()))}
    settings = {"kernel": "rbf", "alpha": 1, "fit_intercept": False}
    models = contenders(sf.LeastSquaresRegressor(**settings), peers)
    fits = {label: partial(model.fit, task.X, y) for label, model in models.items()}
    return _timed(fits, lambda model: [f"{np.mean((model.predict(task.X_test) - y_test) ** 2):.7f}"])


def _logistic_memory() -> None:
    task = shapes.gaussians(*MEMORY_SHAPE, 2, 2)
    print(f"\nThe memory that a logistic fit adds to {len(task.X):,} rows of {task.X.shape[1]} features")
    models = contenders(sf.LogisticClassifier(), {"LogisticRegr.": LogisticRegression()})
    for label, model in models.items():
        added = measure(partial(model.fit, task.X, task.y)).peak_mib
        print(f"{label:<14} {added:.0f} MiB, {added * 2**20 / task.X.nbytes:.2f} times X", flush=True)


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
        before, after = (measure(partial(fit, X[:n], y[:n])) for n in GROWTH_ROWS)
        print(
            f"{name:<14} {before.seconds:.3f} to {after.seconds:.3f} s "
            f"({after.seconds / before.seconds:.1f}×), {before.peak_mib:.0f} to {after.peak_mib:.0f} MiB",
            flush=True,
        )
