"""Newton's method for the linear SVM, with an exact line search.

The squared loss is piecewise quadratic, so the method ends once it has found the right pieces (Keerthi and
DeCoste, 2005). The hinge has a corner. The method of multipliers rounds it into a parabola of some *width*,
minimises that, and moves each row's target by its last β, which undoes the rounding. Then it repeats with a
narrower parabola, but the width need not reach zero. At a large C, the squared loss starts wider too.
"""

import math

import numpy as np

from sklearn_foundations._core.types import EPSILON, Vector
from sklearn_foundations._native.compilation import compiled_in_any_order, inlined
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.newton_system import NewtonSystem
from sklearn_foundations._solvers.primal.problem import (
    Goal,
    LinearProblem,
    LinearSolution,
    Loss,
    beyond,
    certify,
    measure,
    per_cost,
)

#: The width is multiplied by the first after few Newton steps, by the second after more, and else stays.
NARROWING_BY_STEPS = (0.1, 0.1, 0.1, 0.3, 0.3, 0.3, 0.3)
#: It stays too if moving the targets cut the gap to this share. Relative to the residuals, it has a floor.
QUICK_PROGRESS, LEAST_WIDTH = 0.03, 1e-10
#: The targets move once Newton's method promises less than this share of what their last move was worth.
INNER_SHARE = 0.1
MAX_STALLS, MAX_LINE_STEPS = 5, 50


class _Rounding:
    """The state of the method of multipliers."""

    def __init__(self, problem: LinearProblem, residuals: Vector, beta: Vector, least_width: float) -> None:
        self._problem, self._last_gap = problem, math.inf
        self._scale = float(problem.costs @ np.abs(residuals) / problem.costs.sum()) or 1.0
        #: The squared loss is a parabola of this width already.
        self._own_width = 0.5 * problem.loss.is_squared
        self._move_to(beta, max(least_width, 0.0 if problem.loss.is_squared else self._scale))

    def advance(self, beta: Vector, gap: float, n_steps: int) -> bool:
        """Move the targets by β, which Newton's method found in so many steps. Say whether the width fell."""
        last_width = self.width
        is_quick = gap <= QUICK_PROGRESS * self._last_gap < math.inf
        factor = 1.0 if is_quick or n_steps >= len(NARROWING_BY_STEPS) else NARROWING_BY_STEPS[n_steps]
        self._move_to(beta, max(factor * self.added_width, LEAST_WIDTH * self._scale))
        self._last_gap = gap
        return self.width < last_width

    def distance(self, beta: Vector) -> float:
        """Return about how much the dual gains from the last β to this one."""
        change = beta - self._beta
        return self.added_width * float(change @ per_cost(self._problem, change))

    def _move_to(self, beta: Vector, added_width: float) -> None:
        self.added_width = added_width if added_width > self._own_width else 0.0
        self.width, self._beta = self._own_width + self.added_width, beta.copy()
        self.offsets = self.added_width * per_cost(self._problem, beta)


def newton(
    problem: LinearProblem, weights: Vector, beta: Vector, least_width: float, goal: Goal, budget: Budget
) -> LinearSolution:
    """Go on from these points until the goal is met, or rounding errors stop the descent."""
    features, loss, penalties = problem.features, problem.loss, problem.penalties
    residuals = problem.residuals(weights)
    system, rounding = (
        NewtonSystem(features, penalties, budget),
        _Rounding(problem, residuals, beta, least_width),
    )
    beta, combined, curvatures = np.zeros_like(beta), np.zeros_like(weights), np.empty_like(beta)
    n_steps, n_stalls, is_solved = 0, 0, False
    while True:
        moved = residuals + rounding.offsets
        combined += features.combine(_update_multipliers(loss, moved, rounding.width, beta, curvatures))
        gradient = penalties * weights - combined
        total_loss, gap, violation = measure(loss, residuals, beta)
        primal = problem.half_norm(weights) + total_loss
        allowed, is_feasible = goal.allowed_gap(primal), violation <= goal.violation
        is_over = not (budget.left and n_stalls < MAX_STALLS and math.isfinite(primal))
        if is_over or (is_feasible and min(gap, violation * primal) + problem.half_norm(gradient) <= allowed):
            solution = certify(problem, weights, beta, problem.residuals(weights))
            if is_over or goal.is_met_by(solution):
                return solution
        if is_solved and rounding.added_width and not (is_feasible and gap <= 0.3 * allowed):
            has_narrowed = rounding.advance(beta, gap, n_steps)
            n_steps, n_stalls, is_solved = 0, 0 if has_narrowed else n_stalls, False
            continue
        budget.spend()
        step = system.step(curvatures, rounding.width, gradient)
        moves, decrement = features.times(step), -float(gradient @ step)
        along = float(weights @ (penalties * step)), 2.0 * problem.half_norm(step)
        length = _line_search(loss, moved, moves, rounding.width, *along, decrement)
        weights = weights + length * step
        residuals -= length * moves
        n_steps, n_stalls = n_steps + 1, 0 if length * decrement > EPSILON**1.5 * primal else n_stalls + 1
        if rounding.added_width:
            is_exact = abs(length - 1.0) < 1e-6
            is_solved = is_exact or decrement <= INNER_SHARE * min(gap, rounding.distance(beta))


@inlined
def _multiplier(
    residual: float, lower: float, upper: float, epsilon: float, inverse_width: float, cap: float
) -> tuple[float, float]:
    """Return the slope of a row's rounded loss, which is its β; and its cost if the loss is curved there."""
    share = beyond(residual, epsilon) * inverse_width
    cost = upper if residual > 0.0 else -lower
    is_curved = (abs(share) < cap) & (abs(residual) >= epsilon)
    return cost * min(max(share, -cap), cap), cost if is_curved else 0.0


@compiled_in_any_order
def _update_multipliers(
    loss: Loss, residuals: Vector, width: float, beta: Vector, curvatures: Vector
) -> Vector:
    """Write β and the curvatures, in units of 1 / width, and return the change of β."""
    lower, upper, epsilon, is_squared = loss
    changes, inverse_width, cap = np.empty(len(beta)), 1.0 / width, np.inf if is_squared else 1.0
    for i in range(len(beta)):
        new, curvatures[i] = _multiplier(residuals[i], lower[i], upper[i], epsilon, inverse_width, cap)
        changes[i], beta[i] = new - beta[i], new
    return changes


@compiled_in_any_order
def _line_search(
    loss: Loss, residuals: Vector, moves: Vector, width: float, slope: float, bend: float, decrement: float
) -> float:
    """Return the best length of a step. `slope` and `bend` are the derivatives of ½‖w‖² along it.

    The objective's derivative is piecewise linear, so Newton's method within a bracket finds its root.
    """
    lower, upper, epsilon, is_squared = loss
    inverse_width, cap = 1.0 / width, np.inf if is_squared else 1.0
    short, long, length = 0.0, np.inf, 1.0
    for _ in range(MAX_LINE_STEPS):
        pull = curvature = 0.0
        for i in range(len(moves)):
            residual = residuals[i] - length * moves[i]
            beta, cost = _multiplier(residual, lower[i], upper[i], epsilon, inverse_width, cap)
            pull += beta * moves[i]
            curvature += cost * moves[i] * moves[i]
        derivative = slope + length * bend - pull
        if abs(derivative) <= 1e-3 * decrement:
            return length
        short, long = (length, long) if derivative < 0.0 else (short, length)
        length -= derivative / (bend + curvature * inverse_width)
        if not short < length < long:
            length = 2.0 * short if long == np.inf else 0.5 * (short + long) if short else 0.2 * long
    return short
