"""The `tune` suite: a search over C and gamma, beside GridSearchCV(SVC())."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

import sklearn_foundations as sf
from benchmarks import data
from benchmarks.contenders import OURS, contenders
from benchmarks.data import Task
from benchmarks.measure import Table, measure_each
from sklearn_foundations import KernelSVC, KernelSVCCV

CS = [0.1, 0.3, 1, 3, 10, 30, 100]
GAMMAS_TIMES_D = [0.1, 0.3, 1, 3]
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def tune(chosen: tuple[str, ...]) -> None:
    table = Table("tune", "best score", "off ours by")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best candidate lies on the edge")
        for name, task in data.for_searches().items():
            compare_searches(table, name, task, _searches(task.X.shape[1]))
        table.summarise()
        _count_entries()


def compare_searches(table: Table, name: str, task: Task, each: dict[str, Any]) -> None:
    for label, search in each.items():
        # This starts joblib's processes, and compiles what our fits need at this size.
        step = 1 if label == OURS else 8
        search.fit(task.X[::step], task.y[::step])
    took = measure_each({label: partial(search.fit, task.X, task.y) for label, search in each.items()})
    reference, results = each[OURS].cv_results_["mean_test_score"], {}
    for label, search in each.items():
        deviation = np.abs(search.cv_results_["mean_test_score"] - reference).max()
        results[label] = (took[label], [f"{search.best_score_:.4f}", f"{deviation:.1e}"])
    table.add(name, None, results)


def _searches(n_features: int) -> dict[str, Any]:
    gammas = {"gamma": [scale / n_features for scale in GAMMAS_TIMES_D]}
    grid = partial(GridSearchCV, param_grid={"C": CS, **gammas}, cv=FOLDS, n_jobs=-1)
    settings = {"Cs": CS, "kernel_grid": gammas, "cv": FOLDS}
    peers = {
        "ours, n_jobs=-1": KernelSVCCV(n_jobs=-1, **settings),
        "grid of ours": grid(KernelSVC()),
        "grid of SVC": grid(SVC()),
    }
    return contenders(sf.KernelSVCCV(**settings), peers)


def _count_entries() -> None:
    strings, n_entries = data.dna(), 0
    rows = np.random.default_rng(0).permutation(len(strings.y))[:800]

    def kernel(A: list[str], B: list[str]) -> Any:
        nonlocal n_entries
        n_entries += len(A) * len(B)
        return data.spectrum_in_python(A, B)

    KernelSVCCV(kernel=kernel, Cs=CS, cv=FOLDS).fit([strings.X[row] for row in rows], strings.y[rows])
    print(f"A Python kernel on 800 strings is asked for {n_entries / 800**2:.2f} n² entries, with the refit.")
