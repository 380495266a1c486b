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
from typing import NamedTuple

import numpy as np

from sklearn_foundations._core.types import EPSILON, Vector
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._native.linear_svm import Loss, sum_row_terms


class Measures(NamedTuple):
    primal: float
    #: The rows' part of the duality gap, which is all of it if w = Σ βx and β is feasible.
    gap: float
    #: How far each residual is from those that its β allows, and the furthest.
    violations: Vector
    violation: float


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
        return np.append(np.ones(self.design.width - 1), float(not self.is_intercept_free))

    @cached_property
    def costs(self) -> Vector:
        """C times each row's weight."""
        return np.maximum(self.loss.upper, -self.loss.lower)

    @cached_property
    def _inverse_costs(self) -> Vector:
        return 1.0 / np.maximum(self.costs, np.finfo(float).tiny)

    def half_norm(self, weights: Vector) -> float:
        penalised = weights[:-1] if self.is_intercept_free else weights
        return 0.5 * float(penalised @ penalised)

    def residuals(self, weights: Vector) -> Vector:
        return self.loss.targets - self.design.times(weights)

    def measure(self, weights: Vector, residuals: Vector, beta: Vector) -> Measures:
        violations = np.empty(len(beta))
        total_loss, gap = sum_row_terms(self.loss, residuals, beta, violations)
        return Measures(self.half_norm(weights) + total_loss, gap, violations, float(violations.max()))

    def solution_at(self, weights: Vector, residuals: Vector, beta: Vector) -> LinearSolution:
        """Make β feasible, and compute both objectives. The residuals must be freshly computed."""
        beta = self.balanced(beta)
        dual = self.dual_terms(beta) - self.half_norm(self.design.combine(beta))
        found = self.measure(weights, residuals, beta)
        # At a large C, lengthening w by the violation costs less than the small losses that it removes.
        factor = 1.0 + found.violation + 16.0 * EPSILON
        scores = self.loss.targets - residuals
        longer = self.measure(factor * weights, self.loss.targets - factor * scores, beta)
        if longer.primal < (1.0 - 1e-9) * found.primal:
            return LinearSolution(factor * weights, beta, longer.primal, dual, longer.violation)
        return LinearSolution(weights, beta, found.primal, dual, found.violation)

    def dual_terms(self, beta: Vector) -> float:
        """Return the dual objective without its term in w."""
        total = float(self.loss.targets @ beta - self.loss.epsilon * np.abs(beta).sum())
        return total - 0.25 * float(beta @ self.per_cost(beta)) if self.loss.is_squared else total

    def multipliers_at(self, residuals: Vector) -> Vector:
        """Return the loss's slope at each residual, which at the optimum is β."""
        excess = residuals - np.clip(residuals, -self.loss.epsilon, self.loss.epsilon)
        slopes = np.where(excess > 0.0, self.loss.upper, self.loss.lower)
        return slopes * (2.0 * np.abs(excess) if self.loss.is_squared else excess != 0.0)

    def per_cost(self, beta: Vector) -> Vector:
        return beta * self._inverse_costs

    def balanced(self, beta: Vector) -> Vector:
        """Restore Σβ = 0: by the free variables, which costs the dual least, or by shrinking one side."""
        imbalance = beta.sum()
        slack = np.abs(beta)
        if not self.is_intercept_free or abs(imbalance) <= 4.0 * EPSILON * slack.sum():
            return beta
        if not self.loss.is_squared:
            slack = np.minimum(slack, self.costs - slack)
        if not slack.sum() > 2.0 * abs(imbalance):
            slack = np.maximum(np.sign(imbalance) * beta, 0.0)
        return beta - min(max(imbalance / slack.sum(), -1.0), 1.0) * slack


@dataclass(frozen=True)
class Goal:
    """A solution must have so small a gap and violation, and be accepted."""

    relative_gap: float
    violation: float = np.inf
    #: A test of β, for a caller that keeps only that.
    accepts: Callable[[Vector], bool] = lambda beta: True
    #: The gap is relative to no more than this, as far as rounding allows.
    greatest_primal: float = np.inf

    def allowed_gap(self, primal: float) -> float:
        return self.relative_gap * min(primal, max(self.greatest_primal, 1e-13 * primal / self.relative_gap))

    def may_be_met(self, found: Measures, other_gap: float = 0.0) -> bool:
        """Say whether it is worth the passes over the rows that `solution_at` takes."""
        gap = min(found.gap, found.violation * found.primal) + other_gap
        return found.violation <= self.violation and gap <= self.allowed_gap(found.primal)

    def is_met_by(self, solution: LinearSolution) -> bool:
        is_near = solution.relative_gap * solution.primal <= self.allowed_gap(solution.primal)
        return is_near and solution.violation <= self.violation and self.accepts(solution.beta)
