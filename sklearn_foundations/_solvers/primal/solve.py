"""The way in to the linear SVM's methods, and the way out, with an intercept that depends on w alone."""

import numpy as np

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._native.linear_svm import dual_terms
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import LinearPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.coordinate_descent import descend_by_coordinates
from sklearn_foundations._solvers.primal.newton import newton
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution

#: Sums of costs or losses that differ by less than this share are equal but for rounding.
ROUNDING = 1e-11


def solve_linear(
    problem: LinearProblem,
    plan: LinearPlan,
    order: Indices,
    weights: Vector,
    beta: Vector,
    goal: Goal,
    budget: Budget,
) -> LinearSolution:
    """Follow the plan from these points. Coordinate descent visits the rows in `order`, shuffled."""
    if not plan.rounds:
        return newton(problem, plan, weights, beta, goal, budget)
    budget.record(Method.COORDINATE_DESCENT)
    found = descend_by_coordinates(problem, plan, order, weights[-1], beta, goal, budget.part(plan.rounds))
    if goal.is_met_by(found) or not (budget.left and plan.newton_methods):
        return found
    return newton(problem, plan, found.weights, found.beta, goal, budget)


def starting_points(
    problem: LinearProblem, weights: Vector, last_beta: Vector | None
) -> tuple[Vector, Vector]:
    """Return these weights, unless zero is better, and the best β that they or an earlier β suggest."""
    loss = problem.loss
    zeros = np.zeros(len(loss.targets))
    if not weights.any():
        return weights, zeros
    residuals = problem.residuals(weights)
    betas = [problem.multipliers_at(residuals)]
    # Under the hinge, the weights do not tell the β of a row on the margin.
    if last_beta is not None and last_beta.shape == zeros.shape and not loss.is_squared:
        beta = np.where(np.where(last_beta > 0.0, loss.upper, loss.lower) == 0.0, 0.0, last_beta)
        # As it was; or in proportion to C, which keeps the bounded variables at their bounds.
        scaled = beta / (np.abs(problem.per_cost(beta)).max() or 1.0)
        betas += [np.clip(one, loss.lower, loss.upper) for one in (beta, scaled)]
    found = max((problem.solution_at(weights, residuals, beta) for beta in betas), key=lambda one: one.dual)
    if not found.primal < problem.measure(0.0 * weights, loss.targets, zeros).primal:
        return 0.0 * weights, zeros
    # Along the multiples of this β the dual is a parabola through zero, so take its highest point.
    slope = dual_terms(loss._replace(is_squared=False), found.beta)
    return weights, found.beta * min(max(0.5 * slope / (slope - found.dual or 1.0), 0.0), 1.0)


def with_middle_intercept(problem: LinearProblem, solution: LinearSolution) -> LinearSolution:
    """A whole range of intercepts can minimise the loss for this w. Move to its middle."""
    _, lower, upper, epsilon, is_squared = problem.loss
    if not problem.is_intercept_free or (is_squared and epsilon == 0.0):
        return solution
    residuals = problem.residuals(solution.weights)
    if is_squared:
        # A squared loss is flat only where it is zero, with every row inside the tube.
        counted = residuals[problem.costs > 0.0]
        shift = 0.5 * float(counted.min() + counted.max()) if np.ptp(counted) <= 2.0 * epsilon else 0.0
    elif epsilon:
        # The loss's slope in the intercept starts at −Σ upper, and rises as each row crosses the tube's edge.
        corners = np.append(residuals - epsilon, residuals + epsilon)
        shift = 0.5 * sum(weighted_quantiles(corners, np.append(upper, -lower), upper.sum()))
    else:
        shift = 0.5 * sum(weighted_quantiles(residuals, upper - lower, upper.sum()))
    weights = solution.weights.copy()
    weights[-1] += shift
    found = problem.measure(weights, residuals - shift, solution.beta)
    # A huge C can magnify the rounding of the new residuals.
    if found.primal > (1.0 + ROUNDING) * solution.primal:
        return solution
    return LinearSolution(weights, solution.beta, found.primal, solution.dual, found.violation)


def weighted_median(values: Vector, weights: Vector) -> float:
    return float(weighted_quantiles(values, weights, 0.5 * weights.sum())[0])


def weighted_quantiles(values: Vector, weights: Vector, level: float) -> Vector:
    """Return the least value at which the cumulative weight reaches `level`, and the least that passes it."""
    order = values.argsort()
    totals = weights[order].cumsum()
    levels = [min(level * share, totals[-1]) for share in (1.0 - ROUNDING, 1.0 + ROUNDING)]
    return values[order[totals.searchsorted(levels)]]
