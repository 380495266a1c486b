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
from sklearn_foundations._linalg.design_matrix import Features
from sklearn_foundations._native.compilation import compiled_in_any_order, inlined


class Loss(NamedTuple):
    lower: Vector
    upper: Vector
    epsilon: float = 0.0
    is_squared: bool = False


@dataclass(frozen=True)
class LinearProblem:
    features: Features
    targets: Vector
    loss: Loss
    is_intercept_free: bool

    @cached_property
    def penalties(self) -> Vector:
        """The Hessian of ½‖w‖², as a diagonal."""
        return np.append(np.ones(self.features.width - 1), float(not self.is_intercept_free))

    @cached_property
    def costs(self) -> Vector:
        """C times each row's weight."""
        return np.maximum(self.loss.upper, -self.loss.lower)

    def half_norm(self, weights: Vector) -> float:
        penalised = weights[:-1] if self.is_intercept_free else weights
        return 0.5 * float(penalised @ penalised)

    def residuals(self, weights: Vector) -> Vector:
        return self.targets - self.features.times(weights)


@dataclass(frozen=True)
class LinearSolution:
    """A primal point and a feasible dual point. The optimum lies between their objectives."""

    weights: Vector
    beta: Vector
    primal: float
    dual: float
    #: The furthest that a residual is from those that its β allows.
    violation: float

    @property
    def relative_gap(self) -> float:
        return max(self.primal - self.dual, 0.0) / self.primal if self.primal != 0.0 else 0.0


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

    def is_met_by(self, solution: LinearSolution) -> bool:
        is_near = solution.relative_gap * solution.primal <= self.allowed_gap(solution.primal)
        return is_near and solution.violation <= self.violation and self.accepts(solution.beta)


def certify(problem: LinearProblem, weights: Vector, beta: Vector, residuals: Vector) -> LinearSolution:
    """Compute both objectives, after mending what is cheap to mend. The residuals must be fresh."""
    loss, targets = problem.loss, problem.targets
    beta = balanced(problem, beta) if problem.is_intercept_free else beta
    total_loss, _, violation = measure(loss, residuals, beta)
    primal = problem.half_norm(weights) + total_loss
    # At a large C, lengthening w by the violation costs less than the small losses that it removes.
    factor = 1.0 + violation + 16.0 * EPSILON
    total_loss, _, other_violation = measure(loss, targets - factor * (targets - residuals), beta)
    if (other_primal := factor**2 * problem.half_norm(weights) + total_loss) < (1.0 - 1e-9) * primal:
        weights, primal, violation = factor * weights, other_primal, other_violation
    dual = dual_terms(problem, beta) - problem.half_norm(problem.features.combine(beta))
    return LinearSolution(weights, beta, primal, dual, violation)


def dual_terms(problem: LinearProblem, beta: Vector) -> float:
    """Return the dual objective without its term in w."""
    total = float(problem.targets @ beta)
    if problem.loss.epsilon:
        total -= problem.loss.epsilon * float(np.abs(beta).sum())
    return total - 0.25 * float(beta @ per_cost(problem, beta)) if problem.loss.is_squared else total


def multipliers_at(loss: Loss, residuals: Vector) -> Vector:
    """Return the loss's slope at each residual, which at the optimum is β."""
    excess = residuals - np.clip(residuals, -loss.epsilon, loss.epsilon)
    slopes = np.where(excess > 0.0, loss.upper, loss.lower)
    return slopes * (2.0 * np.abs(excess) if loss.is_squared else excess != 0.0)


def per_cost(problem: LinearProblem, beta: Vector) -> Vector:
    return beta / np.maximum(problem.costs, np.finfo(float).tiny)


def balanced(problem: LinearProblem, beta: Vector) -> Vector:
    """Restore Σβ = 0: by the free variables, which costs the dual least, or else by shrinking one side."""
    excess, slack = beta.sum(), np.abs(beta)
    if abs(excess) <= 4.0 * EPSILON * slack.sum():
        return beta
    if not problem.loss.is_squared:
        slack = np.minimum(slack, problem.costs - slack)
    if not slack.sum() > 2.0 * abs(excess):
        slack = np.maximum(np.sign(excess) * beta, 0.0)
    return beta - min(max(excess / slack.sum(), -1.0), 1.0) * slack


@inlined
def beyond(value: float, epsilon: float) -> float:
    """Return what is left of a value beyond ±ε: the soft threshold."""
    return value - min(max(value, -epsilon), epsilon)


@inlined
def row_terms(
    residual: float, beta: float, lower: float, upper: float, epsilon: float, is_squared: bool
) -> tuple[float, float, float]:
    """Return a row's loss, its part of the duality gap, and its violation of the KKT conditions."""
    excess = beyond(residual, epsilon)
    loss = max(upper * excess, lower * excess) * (abs(excess) if is_squared else 1.0)
    expected = beta / (2.0 * max(upper, -lower, 1e-300)) if is_squared else 0.0
    gap = loss - beta * (residual - 0.5 * expected) + epsilon * abs(beta)
    can_rise = (beta < upper) | (is_squared & (upper > 0.0))
    can_fall = (beta > lower) | (is_squared & (lower < 0.0))
    rise = residual - expected - (-epsilon if beta < 0.0 else epsilon)
    fall = expected - residual + (epsilon if beta > 0.0 else -epsilon)
    return loss, gap, max(rise if can_rise else 0.0, fall if can_fall else 0.0, 0.0)


@compiled_in_any_order
def measure(loss: Loss, residuals: Vector, beta: Vector) -> tuple[float, float, float]:
    """Return the total loss, the rows' part of the gap, and the worst violation."""
    lower, upper, epsilon, is_squared = loss
    total = gap = 0.0
    violations = np.empty(len(beta))
    for i in range(len(beta)):
        own_loss, own_gap, violations[i] = row_terms(
            residuals[i], beta[i], lower[i], upper[i], epsilon, is_squared
        )
        total += own_loss
        gap += own_gap
    # As integers, non-negative floats keep their order, and their maximum vectorises.
    bits, worst = violations.view(np.int64), 0
    for i in range(len(bits)):
        worst = max(worst, bits[i])
    bits[0] = worst
    return total, gap, violations[0]
