"""The `explanations` suite: exact Shapley values, beside the estimates of shap's KernelExplainer."""

from functools import partial
from typing import Any

import numpy as np

import sklearn_foundations as sf
from benchmarks import data
from benchmarks.contenders import OURS, contenders
from benchmarks.measure import Table, measure, measure_each
from sklearn_foundations.inspection import feature_importances, shapley_values

N_ROWS = 100


def explanations(chosen: tuple[str, ...]) -> None:
    for position, (name, task) in enumerate(data.tasks(("spam", "mnist10k", "sms_spam"), ())):
        model = sf.KernelSVC().fit(task.X, task.y)
        order = np.random.default_rng(0).permutation(len(task.y))
        rows = task.X[order[:N_ROWS]]
        background = task.X[order[N_ROWS : 2 * N_ROWS]]
        shapley_values(model, rows[:2], background[:2])
        if position == 0:
            _beside_shap(name, model, rows, background)
        values = measure(partial(shapley_values, model, rows, background))
        importances = measure(partial(feature_importances, model, task.X))
        print(
            f"{name}, {task.X.shape[1]:,} features and {len(model.support_):,} support vectors: values "
            f"{values.seconds:.2f} s and {values.peak_mib:.0f} MiB, importances {importances.seconds:.2f} s",
            flush=True,
        )


def _beside_shap(name: str, model: Any, rows: Any, background: Any) -> None:
    found = {}

    def ours() -> None:
        found[OURS] = shapley_values(model, rows, background).values

    def estimates() -> None:
        import shap

        found["shap"] = shap.KernelExplainer(model.decision_function, background).shap_values(
            rows, silent=True
        )

    took = measure_each(contenders(ours, {"shap": estimates}))
    table = Table("explanations", "worst error", "mean error")
    results = {}
    for label, values in found.items():
        errors = np.abs(values - found[OURS])
        sizes = np.abs(found[OURS])
        results[label] = (
            took[label],
            [f"{errors.max() / sizes.max():.0%}", f"{errors.mean() / sizes.mean():.0%}"],
        )
    table.add(name, 1, results)
