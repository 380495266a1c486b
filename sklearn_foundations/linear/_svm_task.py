"""From a table and its targets to linear SVM problems, and from their solutions to a certificate."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.progress import relative
from sklearn_foundations._core.threads import Workers, borrow_blas_threads
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._inputs.merging import group_equal_rows
from sklearn_foundations._inputs.monitoring import out_of_time
from sklearn_foundations._inputs.storage import require_moderate_columns
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._native.linear_svm import Loss
from sklearn_foundations._plan import primal as plans
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.batch import LinearBatch
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution
from sklearn_foundations._solvers.primal.solve import weighted_median
from sklearn_foundations.linear._base import Examples, signs_for
from sklearn_foundations.svm import Certificate

#: The solvers square sums of C‖x‖², and the squares must not overflow.
GREATEST_STIFFNESS = 1e100
#: A target is an outlier beyond this many times the median size.
OUTLYING = 10.0

#: Gives a model these weights and other fitted attributes, and returns it.
Store = Callable[[Any, Matrix, dict[str, Any]], Any]


@dataclass(frozen=True)
class LinearTask:
    name: str
    C: float
    is_squared: bool
    is_l1: bool
    #: None for a classifier.
    epsilon: float | None
    #: The feature that carries the intercept: 0 for none, and None for an intercept free of the penalty.
    x0: float | None
    tol: float
    max_iter: int
    keeps_betas: bool

    def fit(self, examples: Examples, start: Matrix, model: Any, monitor: Monitor, store: Store) -> None:
        """Solve one problem for each row of `start`, and `store` the weights and the other attributes."""

        def outcome() -> tuple[Matrix, dict[str, Any]]:
            solutions = batch.best_so_far()
            fitted = {
                "n_iter_": max(budget.used for budget in batch.budgets),
                "certificate_": self._certificate(solutions, batch.budgets),
                "_betas": [solution.beta for solution in solutions if self.keeps_betas],
            }
            if not batch.is_finished and monitor.is_resumable:
                fitted["_checkpoints"] = self._digest(examples, batch), batch.checkpoints
            return batch.design.to_user(np.array([solution.weights for solution in solutions])), fitted

        with borrow_blas_threads() as workers:
            batch = self._batch(examples, start, getattr(model, "_betas", []), monitor, workers)
            digest, checkpoints = getattr(model, "_checkpoints", (None, []))
            if monitor.is_resumable and checkpoints and digest == self._digest(examples, batch):
                batch.resume(checkpoints)
            monitor.snapshot = lambda: store(copy.copy(model), *outcome())
            batch.solve()
            weights, fitted = outcome()
        certificate = fitted["certificate_"]
        if batch.is_finished:
            self._warn_if_unsolved(batch.best_so_far(), batch.budgets)
        elif not (monitor.is_halted or certificate.converged):
            warnings.warn(out_of_time(self.name, certificate.gap, certificate.primal), stacklevel=3)
        store(model, weights, fitted)
        figures = f"objective {certificate.primal:.6g}, gap {relative(certificate.gap, certificate.primal)}"
        monitor.conclude(lambda: "; ".join([figures, *certificate._methods]))

    def _batch(
        self, examples: Examples, start: Matrix, betas: list[Vector], monitor: Monitor, workers: Workers
    ) -> LinearBatch:
        def problem_of(k: int) -> LinearProblem:
            loss = self._loss(examples, 1 if len(start) == 1 else k, costs)
            return LinearProblem(design, loss, self.x0 is None)

        design = self._design_matrix(examples, workers)
        plan = self._plan(design, examples)
        # Newton's method takes the same steps for weights as for repeats, in any order, without merging.
        is_swept = isinstance(plan, plans.LinearPlan) and plan.rounds > 0
        order, loss_weights = _merged(examples) if is_swept else (np.arange(0), examples.loss_weights)
        costs = self.C * loss_weights
        starts = design.from_user(start)
        return LinearBatch(
            problem_of, plan, order, starts, betas, self._goal(examples), self.max_iter, monitor
        )

    def _digest(self, examples: Examples, batch: LinearBatch) -> str:
        """Any feasible point is a valid start, so this covers only the bounds and the shapes."""
        shape = len(batch.budgets), batch.design.width
        return joblib.hash((examples.targets, batch.problem_of(0).costs, shape, self.is_squared))

    def _design_matrix(self, examples: Examples, workers: Workers) -> DesignMatrix:
        design = DesignMatrix(examples.table, workers, 1.0 if self.x0 is None else self.x0)
        if plans.may_have_many_empty_columns(design):
            design = design.without_empty_columns()
        design = design.packed()
        moments = design.moments(examples.loss_weights / examples.loss_weights.sum())
        require_moderate_columns(design.table, moments[1, :-1])
        return design.centred(moments) if self.x0 is None else design

    def _plan(self, design: DesignMatrix, examples: Examples) -> plans.LinearPlan | plans.LassoPlan:
        n_rows, entries = plans.repeated_sizes(design, examples.sample_weights)
        with np.errstate(over="ignore"):
            squares = design.squared_lengths + (self.x0 or 0.0) ** 2
            stiffness = self.C * float(examples.loss_weights @ squares) / n_rows
        if not stiffness < GREATEST_STIFFNESS:
            raise ValueError(f"C‖x‖² is about {stiffness:.2g}, which would overflow. Scale X, or lower C.")
        if self.is_l1:
            return plans.l1_plan(design)
        return plans.linear_plan(
            n_rows, design.width, entries, stiffness, self.is_squared, self.epsilon is None
        )

    def _loss(self, examples: Examples, positive: int, bounds: Vector) -> Loss:
        if self.epsilon is not None:
            return Loss(examples.targets, -bounds, bounds, self.epsilon, self.is_squared)
        signs = signs_for(examples.targets, positive)
        upper = bounds * (signs > 0.0)
        return Loss(signs, upper - bounds, upper, 0.0, self.is_squared)

    def _goal(self, examples: Examples) -> Goal:
        """An outlying target adds a huge constant to the objective, beside which any model would meet tol."""
        if self.epsilon is None or self.is_squared or not examples.targets.any():
            return Goal(self.tol)
        sizes = np.abs(examples.targets)
        typical = weighted_median(sizes[sizes > 0.0], examples.loss_weights[sizes > 0.0])
        capped_loss = self.C * float(examples.loss_weights @ np.minimum(sizes, OUTLYING * typical))
        return Goal(self.tol, greatest_primal=capped_loss)

    def _certificate(self, solutions: list[LinearSolution], budgets: list[Budget]) -> Certificate:
        primal = sum(solution.primal for solution in solutions)
        dual = sum(solution.dual for solution in solutions)
        converged = all(solution.relative_gap <= self.tol for solution in solutions)
        methods = tuple(method.value for method in Method if any(method in one.methods for one in budgets))
        violation = max(solution.violation for solution in solutions)
        return Certificate(primal, dual, max(primal - dual, 0.0), violation, converged, methods)

    def _warn_if_unsolved(self, solutions: list[LinearSolution], budgets: list[Budget]) -> None:
        gaps = np.array([solution.relative_gap for solution in solutions])
        if (gaps <= self.tol).all():
            return
        if budgets[gaps.argmax()].used < self.max_iter:
            cause = "rounding errors allow no better at this C. Raise tol"
        else:
            cause = f"its budget of {self.max_iter} iterations ran out. Raise max_iter"
        warnings.warn(
            f"{self.name} did not converge: the duality gap is {gaps.max():.3g} of the objective, above "
            f"tol={self.tol:g}, and {cause}, scale the features (for example with StandardScaler), or "
            "lower C.",
            ConvergenceWarning,
            stacklevel=4,
        )


def _merged(examples: Examples) -> tuple[Indices, Vector]:
    """Return one row of each group of equal ones, in an order set by their values, with the whole weight."""
    labels = examples.targets
    if labels.dtype.kind == "f":
        labels = np.unique(labels, return_inverse=True)[1]
    order, is_new = group_equal_rows(examples.table, labels, examples.loss_weights)
    loss_weights = np.zeros_like(examples.loss_weights)
    loss_weights[order[is_new]] = np.add.reduceat(examples.loss_weights[order], np.flatnonzero(is_new))
    return order[is_new], loss_weights
