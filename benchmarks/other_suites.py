"""The `multiclass`, `small`, `sparse`, `callable` and `scale` suites."""

import subprocess
import sys
from functools import partial
from typing import Any

from sklearn import datasets
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale as standardise
from sklearn.svm import SVC

from benchmarks import data
from benchmarks.data import Task
from benchmarks.entries import entries_over_floor
from benchmarks.measure import OURS, Table, held_out_accuracy, measure, warm_up
from sklearn_foundations import KernelSVC

SCALE_ROWS = (20_000, 200_000)


def multiclass(chosen: tuple[str, ...]) -> None:
    _beside_svc("multiclass", data.many_classes(), C=10)


def small(chosen: tuple[str, ...]) -> None:
    loaders = {
        "iris": datasets.load_iris,
        "cancer": datasets.load_breast_cancer,
        "digits": datasets.load_digits,
    }
    bundled = {name: load(return_X_y=True) for name, load in loaders.items()}
    _beside_svc("small", {name: Task(standardise(X), y) for name, (X, y) in bundled.items()}, C=1)


def sparse(chosen: tuple[str, ...]) -> None:
    _beside_svc("sparse", data.sparse_rows(), C=1)


def _beside_svc(suite: str, named: dict[str, Task], C: float) -> None:
    table = Table(suite, "vectors", "accuracy")
    for name, task in named.items():
        results = {}
        for label, model in {OURS: KernelSVC(C=C), "SVC": SVC(C=C, break_ties=True)}.items():
            warm_up(model, task)
            took = measure(partial(model.fit, task.X, task.y))
            results[label] = (took, [str(len(model.support_)), f"{held_out_accuracy(model, task):.4f}"])
        table.add(name, C, results)
    table.summarise()


class _Counted:
    def __init__(self, function: Any) -> None:
        self.function, self.n_entries = function, 0

    def __call__(self, A: Any, B: Any) -> Any:
        self.n_entries += len(A) * len(B)
        return self.function(A, B)


def python_kernels(chosen: tuple[str, ...]) -> None:
    _, numbers = next(data.tasks(["letter"], ()))
    cases = {
        "RBF": (partial(rbf_kernel, gamma=1 / numbers.X.shape[1]), numbers, 10),
        "spectrum": (data.spectrum_in_python, data.dna(), 1),
    }
    for name, (function, task, C) in cases.items():
        kernel = _Counted(function)
        model = KernelSVC(kernel=kernel, C=C, cache_size=1000).fit(task.X, task.y)
        ratio = kernel.n_entries / (len(task.y) * len(model.support_))
        took = measure(partial(model.fit, task.X, task.y))
        cost = f"{took.seconds:6.2f} s  {took.peak_mib:4.0f} MiB"
        print(f"{name:<9} C = {C:<3} {cost}  {ratio:.2f} × n × n_SV entries")


def resident_peak_in_mib(name: str, n_rows: int) -> float:
    """Fit and predict in a fresh process, and return its peak memory, interpreter and data included."""
    program = f"""
from benchmarks import data, memory
from sklearn_foundations import KernelSVC
task = data.large({SCALE_ROWS[-1]})[{name!r}]
X, y = task.X[:{n_rows}], task.y[:{n_rows}]
KernelSVC().fit(X, y).predict(X)
print(memory.peak_in_mib())
"""
    return float(subprocess.check_output([sys.executable, "-c", program]))


def scale(chosen: tuple[str, ...]) -> None:
    for name, task in data.large(SCALE_ROWS[-1]).items():
        model = KernelSVC()
        warm_up(model, task)
        for n in SCALE_ROWS:
            X, y = task.X[:n], task.y[:n]
            fit, predict = measure(partial(model.fit, X, y)), measure(partial(model.predict, X))
            print(
                f"{name:<13}{n:>8,} rows  fit {fit.seconds:6.2f} s  predict {predict.seconds:6.2f} s  "
                f"{max(fit.peak_mib, predict.peak_mib):4.0f} MiB  {len(model.support_):>6,} vectors  "
                f"{1e9 * fit.seconds / (n * len(model.support_)):.2f} ns and "
                f"{entries_over_floor(model, X, y):.2f} entries per n × n_SV  "
                f"{resident_peak_in_mib(name, n):4.0f} MiB in a whole process",
                flush=True,
            )
