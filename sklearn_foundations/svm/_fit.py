"""The steps of every kernel SVM's fit."""

import warnings
from typing import Any

from sklearn.utils import check_random_state

from sklearn_foundations._core.processes import processes
from sklearn_foundations._core.progress import progress_bar
from sklearn_foundations._core.threads import borrow_blas_threads
from sklearn_foundations._core.types import Samples
from sklearn_foundations._inputs.columns import describe_columns, remember_columns
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._plan.methods import Method
from sklearn_foundations.svm._folds import cross_validated_sigmoids
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_task import KernelTask
from sklearn_foundations.svm._task import PairsTask, wants_probability


def fit_model(model: Any, task: KernelTask, X: Samples, rows: TrainingRows, gram: Gram | None = None) -> None:
    """Fit a model to the training rows of X. Their kernel matrix may be given."""
    task.require_feasible(rows)
    columns = describe_columns(X, rows.samples)
    with borrow_blas_threads(task.wants_threads) as workers, processes(model.n_jobs) as others:
        gram = gram or task.gram(rows, workers, others)
        _warn_of(task.mercer_warnings(gram))
        # Without a Mercer kernel there are local optima, and the start would choose among them.
        is_warm = model.warm_start and gram.is_mercer and hasattr(model, "support_")
        with progress_bar(model.verbose, task.name) as advance:
            solutions = task.solve(rows, gram, task.start_from(model, rows) if is_warm else None, advance)
            if others and others.n_steps:
                solutions.methods.add(Method.REMOTE)
            fitted = task.attributes(rows, gram, solutions)
            if isinstance(task, PairsTask) and wants_probability(model):
                random = check_random_state(model.random_state)
                fitted["_sigmoids"] = cross_validated_sigmoids(task, rows, gram, solutions, random, advance)
            advance(note="; ".join(fitted["certificate_"]._methods))
    _warn_of(task.cautions(gram, solutions))
    model._store(fitted)
    remember_columns(model, columns)


def _warn_of(cautions: list[Warning]) -> None:
    """The warnings point to the caller of `fit`, two calls up."""
    for caution in cautions:
        warnings.warn(caution, stacklevel=4)
