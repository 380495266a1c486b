"""The `kernel-learners` suite: PLA, ridge and logistic regression under a kernel of full rank."""

from functools import partial

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import sklearn_foundations as sf
from benchmarks import data
from benchmarks.contenders import OURS, contenders
from benchmarks.data import Task
from benchmarks.measure import Table, measure, measure_each

NARROW = {"kernel": "rbf", "gamma": 1}
#: On more rows, the OpenBLAS of some SciPy wheels crashes in KernelRidge's factorisation.
PEER_ROWS = 15_000
DEFAULT_ROWS = 2000


def kernel_learners(chosen: tuple[str, ...]) -> None:
    name, task = next(data.tasks(["letter"], ()))
    _beside_kernel_ridge(
        name, Task(task.X[:PEER_ROWS], np.where(task.y[:PEER_ROWS] == task.y.max(), 1.0, -1.0))
    )
    _on_all_rows(name, task)
    print("\nR² on as many other rows, with every parameter at its default")
    regressions = data.for_regression()
    X, y = load_diabetes(return_X_y=True)
    for name, task in (regressions | {"diabetes": Task(scale(X), y)}).items():
        _with_defaults(name, task)
    _large_ridge(*list(regressions.items())[-1])


def _beside_kernel_ridge(name: str, task: Task) -> None:
    table = Table("kernel-learners", "off ours by")
    ours = sf.LeastSquaresRegressor(alpha=0.1, fit_intercept=False, **NARROW)
    models = contenders(ours, {"KernelRidge": KernelRidge(alpha=0.1, **NARROW)})
    took = measure_each({label: partial(model.fit, task.X, task.y) for label, model in models.items()})
    values = {label: model.predict(task.X[:2000] + 0.1) for label, model in models.items()}
    errors = {label: f"{np.abs(one - values[OURS]).max():.1e}" for label, one in values.items()}
    table.add(
        f"{name}, {len(task.y):,} rows", None, {label: (took[label], [errors[label]]) for label in models}
    )


def _on_all_rows(name: str, task: Task) -> None:
    print(f"\nAll {len(task.y):,} rows of {name}")
    for model in (
        sf.KernelSVC(C=10, **NARROW),
        sf.PLAClassifier(**NARROW),
        sf.LeastSquaresClassifier(alpha=0.1, **NARROW),
        sf.LogisticClassifier(C=100, **NARROW),
    ):
        took = measure(partial(model.fit, task.X, task.y))
        X, y = (task.X, task.y) if task.X_test is None else (task.X_test, task.y_test)
        proof = getattr(model, "certificate_", None)
        print(
            f"{type(model).__name__:<24}{took.seconds:6.2f} s{took.peak_mib:5.0f} MiB  accuracy "
            f"{model.score(X, y):.4f}" + (f"  relative gap {proof.gap / proof.primal:.0e}" if proof else ""),
            flush=True,
        )


def _with_defaults(name: str, task: Task) -> None:
    n_rows = min(DEFAULT_ROWS, len(task.y) // 2)
    X, X_test, y, y_test = train_test_split(
        task.X, task.y, train_size=n_rows, test_size=n_rows, random_state=0
    )
    ours, theirs = (kind(kernel="rbf").fit(X, y) for kind in (sf.LeastSquaresRegressor, KernelRidge))
    print(
        f"{name}, {n_rows:,} rows: {ours.score(X_test, y_test):.3f} at alpha = {ours.alpha_:.2g}; "
        f"KernelRidge {theirs.score(X_test, y_test):.3f}"
    )


def _large_ridge(name: str, task: Task) -> None:
    model = sf.LeastSquaresRegressor(kernel="rbf", alpha=0.1)
    took = measure(partial(model.fit, task.X, task.y))
    # Equal samples share one β, so the conditions of the minimum are summed over them.
    _, groups = np.unique(task.X, axis=0, return_inverse=True)
    errors = np.bincount(groups, task.y - model.predict(task.X))
    errors[groups[model.support_]] -= model.alpha * model.dual_coef_[0]
    print(
        f"\nRidge on {len(task.y):,} rows of {name}: {took.seconds:.0f} s, {took.peak_mib:.0f} MiB, and a "
        f"relative residual of {np.linalg.norm(errors) / np.linalg.norm(task.y):.1e}"
    )
