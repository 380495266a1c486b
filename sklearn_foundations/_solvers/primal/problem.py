"""The linear SVM in all its forms, and the duality gap that certifies a solution.

    primal:  minimise ½‖w‖² + Σ loss(y − w·x)
    dual:    maximise Σ (yβ − ε|β|) − ½‖Σ βx‖²

Let s be what is left of the residual y − w·x beyond ±ε. The loss is upper · s if s > 0, and else lower · s,
and the dual has lower ≤ β ≤ upper. A classifier has y = ±1, ε = 0, and one of the two slopes zero. The
*squared* loss is |s| times that. Its dual subtracts β² / (4 |slope|), and keeps only the bounds that are
zero. If the intercept is free of the penalty, the dual also has Σβ = 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sklearn_foundations._core.types import Vector
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._native import linear_svm as native
from sklearn_foundations._native.linear_svm import Loss, Measures, Tolerance


@dataclass(frozen=True)
class LinearSolution:
    """A primal point and a feasible dual point. The optimum lies between their objectives."""

    weights: Vector
    beta: Vector
    primal: float
    dual: float
    violation: float

    @property
    def relative_gap(self) -> float:
        return max(self.primal - self.dual, 0.0) / self.primal if self.primal != 0.0 else 0.0


@dataclass(frozen=True)
class LinearProblem:
    design: DesignMatrix
    loss: Loss
    is_intercept_free: bool

    @cached_property
    def penalties(self) -> Vector:
        """The Hessian of ½‖w‖², as a diagonal."""
        penalties = np.ones(self.design.width)
        penalties[-1] = not self.is_intercept_free
        return penalties

    @cached_property
    def costs(self) -> Vector:
        """C times each row's weight."""
        return np.maximum(self.loss.upper, -self.loss.lower)

    def half_norm(self, weights: Vector) -> float:
        penalised = weights[:-1] if self.is_intercept_free else weights
        return 0.5 * float(penalised.dot(penalised))

    def residuals(self, weights: Vector) -> Vector:
        return self.loss.targets - self.design.times(weights)

    def measure(self, weights: Vector, residuals: Vector, beta: Vector) -> Measures:
        total_loss, gap, violation = native.sum_row_terms(self.loss, residuals, beta)
        return Measures(self.half_norm(weights) + total_loss, gap, violation, 0.0)

    def solution_at(self, weights: Vector, residuals: Vector, beta: Vector) -> LinearSolution:
        """Make β feasible, and compute both objectives. The residuals must be freshly computed."""
        beta = self.balanced(beta)
        dual = native.dual_terms(self.loss, beta) - self.half_norm(self.design.combine(beta))
        factor, primal, violation = native.best_multiple(self.loss, self.half_norm(weights), residuals, beta)
        return LinearSolution(factor * weights, beta, primal, dual, violation)

    def multipliers_at(self, residuals: Vector) -> Vector:
        """Return the loss's slope at each residual, which at the optimum is β."""
        return native.slopes_at(self.loss, residuals)

    def per_cost(self, beta: Vector) -> Vector:
        return beta / np.maximum(self.costs, 1e-300)

    def balanced(self, beta: Vector) -> Vector:
        return native.balanced(self.loss, beta) if self.is_intercept_free else beta


@dataclass(frozen=True)
class Goal:
    """A solution must have so small a gap and violation, and be accepted."""

    relative_gap: float
    violation: float = np.inf
    #: A test of β, for a caller that keeps only that.
    accepts: Callable[[Vector], bool] = lambda beta: True
    #: The gap is relative to no more than this, as far as rounding allows.
    greatest_primal: float = np.inf

    @cached_property
    def tolerance(self) -> Tolerance:
        """All of the goal that compiled code can test."""
        return Tolerance(float(self.relative_gap), float(self.violation), float(self.greatest_primal))

    def allowed_gap(self, primal: float) -> float:
        return native.allowed_gap(self.tolerance, primal)

    def may_be_met(self, found: Measures) -> bool:
        return native.may_be_met(self.tolerance, found)

    def is_met_by(self, solution: LinearSolution) -> bool:
        is_near = solution.relative_gap * solution.primal <= self.allowed_gap(solution.primal)
        return is_near and solution.violation <= self.violation and self.accepts(solution.beta)
