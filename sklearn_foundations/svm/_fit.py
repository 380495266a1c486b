"""The steps of every kernel SVM's fit."""

import copy
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.processes import processes
from sklearn_foundations._core.threads import borrow_blas_threads
from sklearn_foundations._core.types import Matrix, Samples
from sklearn_foundations._inputs.columns import describe_columns, remember_columns
from sklearn_foundations._inputs.monitoring import out_of_time
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.problem import Solution
from sklearn_foundations._solvers.dual.status import describe
from sklearn_foundations._solvers.dual.tracking import Tracking
from sklearn_foundations.svm._certificate import Certificate
from sklearn_foundations.svm._checkpoints import CheckpointStore
from sklearn_foundations.svm._folds import cross_validated_sigmoids
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_task import KernelTask
from sklearn_foundations.svm._task import PairsTask, wants_probability

WITHOUT_FOLDS = (
    "reached its optimum, but ran out of max_time for the folds behind its probabilities. Those come from "
    "the training scores instead, and may be too confident. Raise max_time."
)


def fit_model(
    model: Any, task: KernelTask, X: Samples, rows: TrainingRows, monitor: Monitor, gram: Gram | None = None
) -> None:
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
        store = CheckpointStore(task, rows, gram.kernel)
        checkpoints = store.read(model)
        # Without a Mercer kernel there are local optima, and the start would choose among them.
        is_warm = model.warm_start and gram.is_mercer and hasattr(model, "support_")
        start = task.start_from(model, rows, gram.kernel) if is_warm and not checkpoints else None
        tracking = Tracking(monitor, checkpoints, is_warm=start is not None)
        solve = partial(task.solve, rows, gram, start)
        monitor.snapshot = lambda: _snapshot(model, task, rows, gram, solve(tracking.halted()), columns)
        with monitor.until_interrupted():
            solution = solve(tracking)
        if monitor.interrupt:
            tracking = tracking.halted()
            solution = solve(tracking)
        if others and others.n_steps:
            solution.methods.add(Method.REMOTE)
        fitted = task.attributes(rows, gram, solution)
        is_stopped = Outcome.STOPPED in solution.figures.outcome
        if is_stopped and model.warm_start:
            fitted |= store.attributes(tracking.checkpoints)
        if not is_stopped:
            _warn_of(task.cautions(gram, solution))
        elif not monitor.is_halted:
            _warn_of([_out_of_time(task, solution, fitted["certificate_"])])
        if isinstance(task, PairsTask) and wants_probability(model):
            random = check_random_state(model.random_state)
            fit_sigmoids = partial(cross_validated_sigmoids, task, rows, gram, solution, random, monitor)
            fitted["_sigmoids"], is_held_out = monitor.again_if_interrupted(fit_sigmoids)
            if not (is_held_out or is_stopped or monitor.is_halted):
                _warn_of([ConvergenceWarning(f"{task.name} {WITHOUT_FOLDS}")])
        model._store(fitted)
        remember_columns(model, columns)
        monitor.conclude(partial(_conclusion, model), is_stopped)


def store_solution(
    model: Any,
    task: KernelTask,
    rows: TrainingRows,
    gram: Gram,
    solution: Solution,
    columns: dict[str, object],
    monitor: Monitor,
    random_state: Any,
) -> None:
    """Give its fitted attributes to a model that is only scored. `columns` is from `describe_columns`."""
    fitted = task.attributes(rows, gram, solution)
    if isinstance(task, PairsTask) and wants_probability(model):
        # Each has a generator of its own, as it would in a clone.
        random = check_random_state(copy.deepcopy(random_state))
        fit_sigmoids = partial(cross_validated_sigmoids, task, rows, gram, solution, random, monitor)
        fitted["_sigmoids"] = DeferredArray(lambda: fit_sigmoids()[0])
    model._store(fitted)
    remember_columns(model, columns)


def _snapshot(
    model: Any,
    task: KernelTask,
    rows: TrainingRows,
    gram: Gram,
    solution: Solution,
    columns: dict[str, object],
) -> Any:
    copied = copy.copy(model)
    store_solution(copied, task, rows, gram, solution, columns, Monitor(is_halted=True), random_state=0)
    if hasattr(copied, "_sigmoids"):
        # A callback may keep its model for longer than the kernel matrix lasts.
        copied._sigmoids = copied._sigmoids[:]
    return copied


def _out_of_time(task: KernelTask, solution: Solution, certificate: Certificate) -> Warning:
    if Method.SAMPLE not in solution.methods:
        return out_of_time(task.name, certificate.gap, max(abs(certificate.primal), abs(certificate.dual)))
    return ConvergenceWarning(
        f"{task.name} ran out of max_time, which is too short for one pass over its support vectors. Its "
        "model is that of a sample of the rows. Raise max_time, or lower nu."
    )


def _conclusion(model: Any) -> str:
    found = model.certificate_
    figures = describe(found.kkt_violation, found.gap, found.dual, len(model.support_))
    return "; ".join([figures, *found._methods])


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
