"""The `long` suite: fits that are bounded, resumed, or started from other rows."""

import copy
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import sklearn_foundations as sf
from benchmarks import data, shapes
from benchmarks.data import Task
from benchmarks.measure import measure, seconds_for

LIMIT = 5.0
LONG_LIMIT = 60.0


def long_fits(chosen: tuple[str, ...]) -> None:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for name, model, task in cases():
            bounded(name, model, task)
        resumed(*data.for_long_fit())
        with_other_rows(*next(data.tasks(["magic"], ())))


def cases() -> Iterator[tuple[str, Any, Task]]:
    tall = shapes.gaussians(100_000, 20, 2, 2)
    real = Task(tall.X[:50_000], np.sin(tall.X[:50_000, :4]).prod(axis=1) + tall.y[:50_000])
    texts = shapes.texts(300_000, 30_000, 2, 1)
    yield "C", sf.KernelSVC(C=100), tall
    yield "C, wide rows", sf.KernelSVC(C=100), shapes.gaussians(60_000, 300, 2, 2)
    yield "C, ten classes", sf.KernelSVC(C=100), shapes.gaussians(100_000, 20, 10, 2)
    yield "nu", sf.KernelNuSVC(nu=0.3), tall
    yield "SVR", sf.KernelSVR(C=30), real
    yield "nu SVR", sf.KernelNuSVR(C=30), real
    yield "one class", sf.KernelOneClassSVM(), shapes.gaussians(350_000, 20, 2, 2)
    yield "linear SVM", sf.LinearSVMClassifier(C=1000, loss="hinge"), texts
    yield "linear SVR", sf.LinearSVMRegressor(C=1000), texts
    yield "logistic", sf.LogisticClassifier(C=1e4), shapes.texts(100_000, 30_000, 100, 1)
    yield (
        "kernel logistic",
        sf.LogisticClassifier(C=1000, kernel="rbf"),
        Task(tall.X[:25_000], tall.y[:25_000]),
    )
    yield (
        "search",
        sf.KernelSVCCV(kernel_grid={"gamma": [0.01, 0.05, 0.2]}),
        Task(tall.X[:10_000], tall.y[:10_000]),
    )


def bounded(name: str, model: Any, task: Task, long_limit: float = LONG_LIMIT) -> None:
    """The long fit shows that the problem needs over a minute, and its primal bounds the short one's dual."""
    clone(model).set_params(max_time=1.0).fit(task.X[:3000], task.y[:3000])
    short = clone(model).set_params(max_time=LIMIT)
    seconds = seconds_for(partial(short.fit, task.X, task.y))
    long = clone(model).set_params(max_time=long_limit).fit(task.X, task.y)
    if hasattr(short, "cv_results_"):
        scored = [np.isfinite(one.cv_results_["mean_test_score"]) for one in (short, long)]
        print(
            f"{name}: {seconds:.2f} s, {scored[0].sum()} of {len(scored[0])}; in a minute, {scored[1].sum()}"
        )
        return
    found = short.certificate_
    holds = primal_of(short, task) <= found.primal + 1e-8 * abs(found.primal)
    holds &= found.dual <= long.certificate_.primal
    print(
        f"{name}: {seconds:.2f} s, primal {found.primal:.6g}, dual {found.dual:.6g}, holds: {holds}; "
        f"in a minute, primal {long.certificate_.primal:.6g}, converged: {long.certificate_.converged}",
        flush=True,
    )


def primal_of(model: Any, task: Task) -> float:
    """Compute the objective with NumPy, from the model's public attributes."""
    if hasattr(model, "n_support_") and len(model.n_support_) > 2:
        return sum(_pair_primal(model, task, pair) for pair in range(len(model.intercept_)))
    if hasattr(model, "coef_"):
        scores = task.X @ model.coef_.T + model.intercept_
        half_norm = 0.5 * float((model.coef_**2).sum())
    else:
        scores, half_norm = _expanded(model, task.X, model.dual_coef_[0], model.intercept_[0])
    n_rows = len(task.y)
    if isinstance(model, sf.KernelOneClassSVM):
        return half_norm - model.nu * n_rows * model.offset_[0] + np.maximum(-scores, 0.0).sum()
    if not is_classifier(model):
        epsilon = model.epsilon_ if isinstance(model, sf.KernelNuSVR) else model.epsilon
        losses = np.maximum(np.abs(task.y - scores) - epsilon, 0.0).sum()
        return half_norm + model.C * (losses + getattr(model, "nu", 0.0) * n_rows * epsilon)
    if len(model.classes_) > 2:
        losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(n_rows), task.y]
        return half_norm + model.C * losses.sum()
    margins = np.ravel(scores) * (2.0 * task.y - 1.0)
    if isinstance(model, sf.LogisticClassifier):
        return half_norm + model.C * np.logaddexp(0.0, -margins).sum()
    hinges = np.maximum(1.0 - margins, 0.0).sum()
    if not isinstance(model, sf.KernelNuSVC):
        return half_norm + model.C * hinges
    # The model is w / ρ, and every ρ gives an upper bound.
    return minimize_scalar(lambda rho: rho**2 * half_norm + abs(rho) * hinges - rho * model.nu * n_rows).fun


def _pair_primal(model: Any, task: Task, pair: int) -> float:
    first, second = np.transpose(np.triu_indices(len(model.classes_), 1))[pair]
    labels = np.repeat(model.classes_, model.n_support_)
    beta = model.dual_coef_[second - 1] * (labels == first) + model.dual_coef_[first] * (labels == second)
    members = np.isin(task.y, [first, second])
    scores, half_norm = _expanded(model, task.X[members], beta, model.intercept_[pair])
    margins = np.where(task.y[members] == first, scores, -scores)
    return half_norm + model.C * np.maximum(1.0 - margins, 0.0).sum()


def _expanded(model: Any, X: Any, beta: Any, intercept: float) -> tuple[Any, float]:
    """Return the scores, and ½‖w‖²."""
    centres = model.support_vectors_[beta != 0.0]
    beta = beta[beta != 0.0]

    def times(rows: Any) -> Any:
        strips = np.array_split(rows, len(rows) // 500 + 1)
        return np.concatenate(
            [rbf_kernel(strip, centres, gamma=model.kernel_.gamma) @ beta for strip in strips]
        )

    return times(X) + intercept, 0.5 * float(beta @ times(centres))


def resumed(name: str, task: Task) -> None:
    model = sf.KernelSVC(C=100, gamma=0.05)
    whole = seconds_for(partial(model.fit, task.X, task.y))
    quarter = clone(model).set_params(max_time=whole / 4).fit(task.X, task.y)
    accuracies = [one.score(task.X_test, task.y_test) for one in (model, quarter)]
    print(f"{name}: {whole:.2f} s, accuracy {accuracies[0]:.4f}; in a quarter of that, {accuracies[1]:.4f}")
    parts = clone(model).set_params(max_time=whole / 10, warm_start=True)
    seconds = [seconds_for(partial(parts.fit, task.X, task.y))]
    while not parts.certificate_.converged:
        seconds.append(seconds_for(partial(parts.fit, task.X, task.y)))
    print(f"{name}: {len(seconds)} parts of a tenth take {sum(seconds) / whole:.2f} times as long")


def with_other_rows(name: str, task: Task) -> None:
    rng = np.random.default_rng(0)
    order = rng.permutation(len(task.y))
    old = order[len(order) // 50 :]
    new = rng.permutation(order[: len(old)])
    given = task.X[new], task.y[new]
    for C in (1, 10, 100, 1000):
        fitted = sf.KernelSVC(C=C, warm_start=True).fit(task.X[old], task.y[old])
        cold = sf.KernelSVC(C=C)
        warm_seconds = measure(lambda: copy.copy(fitted).fit(*given)).seconds  # noqa: B023
        cold_seconds = measure(partial(cold.fit, *given)).seconds
        ratio = fitted.fit(*given).certificate_.dual / cold.certificate_.dual
        print(
            f"{name} with 2% of its rows replaced, C = {C}: {warm_seconds:.3f} s warm, "
            f"{cold_seconds:.3f} s cold, objectives within {abs(ratio - 1.0):.0e}"
        )
