"""The `family` suite: the regressors, the ν classifier, the one-class SVM and probabilities."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import sklearn_foundations as sf
from benchmarks import data
from benchmarks.contenders import OURS, contenders
from benchmarks.data import Task, tasks
from benchmarks.measure import Table, describe_methods, measure_each
from sklearn_foundations import KernelSVC

N_REGRESSION_ROWS = 20_000
NU_SETS = ("magic", "letter", "mnist10k")


def family(chosen: tuple[str, ...]) -> None:
    regressions = [(name, _some_rows(task)) for name, task in data.for_regression().items()]
    for name in ("SVR", "NuSVR"):
        _compare(
            name, regressions, "C", (1, 10), lambda model, task: model.score(task.X[:2000], task.y[:2000])
        )
    named = list(tasks(NU_SETS, chosen))
    _compare("NuSVC", named, "nu", (0.4, 0.6), lambda model, task: model.score(task.X[:2000], task.y[:2000]))
    _compare(
        "OneClassSVM", named, "nu", (0.1, 0.4), lambda model, task: np.mean(model.predict(task.X[:2000]) < 0)
    )
    _probabilities(tasks(("letters", "magic"), chosen))


def _some_rows(task: Task) -> Task:
    rows = np.random.default_rng(0).permutation(len(task.y))[:N_REGRESSION_ROWS]
    return Task(task.X[rows], task.y[rows])


def _compare(
    name: str,
    named: Iterable[tuple[str, Task]],
    parameter: str,
    values: Iterable[float],
    score: Callable[[Any, Task], float],
) -> None:
    """`score` is R², accuracy or the share of outliers, on some training rows."""
    print(f"\n{name}")
    peers = {name: getattr(svm, name)}
    if name == "SVR" and find_spec("sklearnex"):
        peers["intelex"] = import_module("sklearnex.svm").SVR
    kinds = contenders(getattr(sf, f"Kernel{name}"), peers)
    table = Table(name, "vectors", "score")
    for title, task in named:
        for value in values:
            models = {label: kind(**{parameter: value}) for label, kind in kinds.items()}
            describe_methods(clone(models[OURS]).fit(task.X, task.y))
            took = _measure(models, task)
            figures = {
                label: [str(len(one.support_)), f"{score(one, task):.4f}"] for label, one in models.items()
            }
            table.add(title, value, {label: (took[label], figures[label]) for label in models})
    table.summarise()


def _probabilities(named: Iterable[tuple[str, Task]]) -> None:
    print("\nprobability")
    table = Table("probability", "log loss")
    for name, task in named:
        X, X_test, y, y_test = train_test_split(
            task.X, task.y, test_size=0.2, stratify=task.y, random_state=0
        )
        kinds = contenders(sf.KernelSVC, {"SVC": svm.SVC})
        models = {label: kind(probability=True, random_state=0) for label, kind in kinds.items()}
        clone(models[OURS]).fit(X, y)
        with warnings.catch_warnings():
            # scikit-learn is removing the parameter.
            warnings.simplefilter("ignore", FutureWarning)
            took = _measure(models | {"ours, plain": KernelSVC()}, Task(X, y))
            losses = {
                label: [f"{log_loss(y_test, one.predict_proba(X_test)):.4f}"] for label, one in models.items()
            }
        table.add(name, 1, {label: (took[label], losses.get(label, [])) for label in took})
    table.summarise()


def _measure(models: Mapping[str, Any], task: Task) -> dict[str, Any]:
    return measure_each({label: partial(model.fit, task.X, task.y) for label, model in models.items()})
