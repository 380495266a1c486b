"""The `multiclass`, `small`, `sparse`, `callable`, `scale` and `memory` suites."""

import subprocess
import sys
from functools import partial

from sklearn import datasets
from sklearn.preprocessing import scale as standardise
from sklearn.svm import SVC

import sklearn_foundations as sf
from benchmarks import data, shapes
from benchmarks.contenders import OURS, contenders
from benchmarks.data import Task
from benchmarks.entries import entries_over_floor
from benchmarks.measure import Table, held_out_accuracy, measure, measure_fits

SCALE_ROWS = (20_000, 200_000)
MEMORY_SHAPE = (400_000, 50)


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
        models = contenders(sf.KernelSVC(C=C), {"SVC": SVC(C=C, break_ties=True)})
        took = measure_fits(models, task)
        results = {
            label: (took[label], [str(len(model.support_)), held_out_accuracy(model, task)])
            for label, model in models.items()
        }
        table.add(name, C, results)
    table.summarise()


def memory(chosen: tuple[str, ...]) -> None:
    """None of these fits uses its cache."""
    table = Table("memory", "vectors", "× X")
    problems = ("rbf", 12), ("rbf", 5), ("poly", 8), ("linear", 12), ("linear", 5), ("linear", 3)
    for kernel, distance in problems:
        task, results = shapes.gaussians(*MEMORY_SHAPE, 2, distance), {}
        models = contenders(sf.KernelSVC(kernel=kernel))
        for label, took in measure_fits(models, task).items():
            results[label] = (
                took,
                [str(len(models[label].support_)), f"{2**20 * took.peak_mib / task.X.nbytes:.2f}"],
            )
        table.add(f"{kernel}, {distance} apart", 1, results)
    table.summarise()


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
    table = Table("scale", "predict, s", "vectors", "ns/(n n_SV)", "× n × n_SV", "process MiB")
    for name, whole in data.large(SCALE_ROWS[-1]).items():
        for n in SCALE_ROWS:
            task, models = Task(whole.X[:n], whole.y[:n]), contenders(sf.KernelSVC())
            results = {}
            for label, fit in measure_fits(models, task).items():
                predict, n_vectors = (
                    measure(partial(models[label].predict, task.X)),
                    len(models[label].support_),
                )
                figures = [
                    f"{predict.seconds:.2f}",
                    str(n_vectors),
                    f"{1e9 * fit.seconds / (n * n_vectors):.2f}",
                ]
                results[label] = fit, figures
            entries = entries_over_floor(models[OURS], task.X, task.y)
            results[OURS][1].extend([f"{entries:.2f}", f"{resident_peak_in_mib(name, n):.0f}"])
            table.add(f"{name}, {n:,}", 1, results)
    table.summarise()
