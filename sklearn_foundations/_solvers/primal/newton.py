"""Newton's method for the linear SVM, with an exact line search.

The squared loss is piecewise quadratic, so the method ends once it has found the right pieces (Keerthi and
DeCoste, 2005). The hinge has a corner. The method of multipliers replaces it by a parabola, whose width is
the *smoothing*; minimises that; and moves each row's target by its last β, which undoes the smoothing's bias.
Then it repeats with less smoothing, which need not reach zero. A large C smooths the squared loss too.
"""

import math

import numpy as np

from sklearn_foundations._core.types import EPSILON, Vector
from sklearn_foundations._native.linear_svm import best_length, write_slopes
from sklearn_foundations._plan.primal import LinearPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.newton_step import PrimalHessian
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution

#: The factor that the smoothing gets after so many Newton steps. After more, it stays.
FACTOR_BY_STEPS = (0.1, 0.1, 0.1, 0.3, 0.3, 0.3, 0.3)
#: Relative to the residuals.
LEAST_SMOOTHING = 1e-10
#: The targets move once Newton's method promises less than this share of what their last move was worth.
INNER_SHARE = 0.1
MAX_STALLS = 5


class _Smoothing:
    """The state of the method of multipliers."""

    def __init__(self, problem: LinearProblem, residuals: Vector, beta: Vector, least: float) -> None:
        self._problem = problem
        self._scale = float(problem.costs @ np.abs(residuals) / problem.costs.sum()) or 1.0
        self._move_to(beta, max(least, 0.0 if problem.loss.is_squared else self._scale))

    def advance(self, beta: Vector, n_steps: int) -> bool:
        """Move the targets by β, which took so many Newton steps. Say whether the smoothing fell."""
        before = self.total
        factor = FACTOR_BY_STEPS[n_steps] if n_steps < len(FACTOR_BY_STEPS) else 1.0
        self._move_to(beta, max(factor * self.added, LEAST_SMOOTHING * self._scale))
        return self.total < before

    def dual_gain(self, beta: Vector) -> float:
        """Return about how much the dual gains from the last β to this one."""
        change = beta - self._beta
        return self.added * float(change @ self._problem.per_cost(change))

    def _move_to(self, beta: Vector, added: float) -> None:
        # The squared loss is a parabola of this width already.
        own = 0.5 * self._problem.loss.is_squared
        self.added = added if added > own else 0.0
        self.total = own + self.added
        self.offsets = self.added * self._problem.per_cost(beta)
        self._beta = beta


def newton(
    problem: LinearProblem, plan: LinearPlan, weights: Vector, beta: Vector, goal: Goal, budget: Budget
) -> LinearSolution:
    """Go on from these points until the goal is met, or rounding errors stop the descent."""
    residuals = problem.residuals(weights)
    hessian = PrimalHessian(problem, plan, budget)
    smoothing = _Smoothing(problem, residuals, beta, plan.least_smoothing)
    beta = np.zeros_like(beta)
    combined = np.zeros_like(weights)
    n_steps = n_stalls = 0
    is_solved = False
    while True:
        moved = residuals + smoothing.offsets
        last_beta = beta
        beta, curvatures = np.empty((2, len(beta)))
        write_slopes(problem.loss, moved, smoothing.total, beta, curvatures)
        # Most rows keep their β, so this sum of the changes is quicker than Σ βx afresh.
        combined += problem.design.combine(beta - last_beta)
        gradient = problem.penalties * weights - combined
        found = problem.measure(weights, residuals, beta)
        budget.on_weights(weights, beta, found.primal, found.gap + problem.half_norm(gradient))
        is_over = not (budget.left and n_stalls < MAX_STALLS and math.isfinite(found.primal))
        if is_over or goal.may_be_met(found, problem.half_norm(gradient)):
            solution = problem.solution_at(weights, problem.residuals(weights), beta)
            if is_over or goal.is_met_by(solution):
                return solution
        is_near = found.violation <= goal.violation and found.gap <= 0.3 * goal.allowed_gap(found.primal)
        if is_solved and smoothing.added and not is_near:
            if smoothing.advance(beta, n_steps):
                n_stalls = 0
            n_steps = 0
            is_solved = False
            continue
        budget.spend()
        step = hessian.step(curvatures, smoothing.total, gradient)
        moves = problem.design.times(step)
        decrement = -float(gradient @ step)
        slope = float(weights @ (problem.penalties * step))
        bend = 2.0 * problem.half_norm(step)
        length = best_length(problem.loss, moved, moves, smoothing.total, slope, bend, 1e-3 * decrement)
        weights = weights + length * step
        residuals -= length * moves
        n_steps += 1
        n_stalls = 0 if length * decrement > EPSILON**1.5 * found.primal else n_stalls + 1
        if smoothing.added:
            is_exact = abs(length - 1.0) < 1e-6
            is_solved = is_exact or decrement <= INNER_SHARE * min(found.gap, smoothing.dual_gain(beta))
