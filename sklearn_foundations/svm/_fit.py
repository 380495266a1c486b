"""The steps of every kernel SVM's fit."""

import copy
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from sklearn_foundations._core.processes import processes
from sklearn_foundations._core.progress import progress_bar
from sklearn_foundations._core.threads import borrow_blas_threads
from sklearn_foundations._core.types import Matrix, Samples
from sklearn_foundations._inputs.columns import describe_columns, remember_columns
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.dual.problem import Solution
from sklearn_foundations.svm._folds import cross_validated_sigmoids
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_task import KernelTask
from sklearn_foundations.svm._task import PairsTask, wants_probability


def fit_model(model: Any, task: KernelTask, X: Samples, rows: TrainingRows, gram: Gram | None = None) -> None:
    """Fit a model to the training rows of X. Their kernel matrix may be given."""
    task.require_feasible(rows)
    columns = describe_columns(X, rows.samples)
    with ExitStack() as resources:
        others = resources.enter_context(processes(model.n_jobs))
        workers = resources.enter_context(borrow_blas_threads(task.wants_threads))
        gram = gram or task.gram(rows, workers, others)
        if not task.wants_threads and gram.plan.gains_from_threads:
            # The user's kernel has made its last call, and needs BLAS's threads no longer.
            gram = gram.on(resources.enter_context(borrow_blas_threads()))
        _warn_of(task.mercer_warnings(gram))
        # Without a Mercer kernel there are local optima, and the start would choose among them.
        is_warm = model.warm_start and gram.is_mercer and hasattr(model, "support_")
        with progress_bar(model.verbose, task.name) as advance:
            solution = task.solve(rows, gram, task.start_from(model, rows) if is_warm else None, advance)
            if others and others.n_steps:
                solution.methods.add(Method.REMOTE)
            _warn_of(task.cautions(gram, solution))
            store_solution(model, task, rows, gram, solution, columns, advance)
            advance(note="; ".join(model.certificate_._methods))


def store_solution(
    model: Any,
    task: KernelTask,
    rows: TrainingRows,
    gram: Gram,
    solution: Solution,
    columns: dict[str, object],
    advance: Callable[..., object],
    defers_sigmoids: bool = False,
) -> None:
    """Give a model all its fitted attributes. `columns` is from `describe_columns`."""
    fitted = task.attributes(rows, gram, solution)
    if isinstance(task, PairsTask) and wants_probability(model):
        # Each fit of a search has a generator of its own, as it would in a clone.
        random = check_random_state(
            copy.deepcopy(model.random_state) if defers_sigmoids else model.random_state
        )
        fit_sigmoids = partial(cross_validated_sigmoids, task, rows, gram, solution, random, advance)
        fitted["_sigmoids"] = DeferredArray(fit_sigmoids) if defers_sigmoids else fit_sigmoids()
    model._store(fitted)
    remember_columns(model, columns)


class DeferredArray:
    """An array that is computed when first read. Sigmoids cost several fits, and few scorers read them."""

    def __init__(self, compute: Callable[[], Matrix]) -> None:
        self._values = cache(compute)

    def __getitem__(self, index: Any) -> Matrix:
        return self._values()[index]

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a plain array."""
        return np.array, (self._values(),)


def _warn_of(cautions: list[Warning]) -> None:
    """The warnings point to the caller of `fit`, two calls up."""
    for caution in cautions:
        warnings.warn(caution, stacklevel=4)
