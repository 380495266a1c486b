"""The intercept as a function of w alone, so that it does not depend on where a solver started."""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Vector
from sklearn_foundations._solvers.primal.problem import LinearProblem, LinearSolution

#: Sums of costs or losses that differ by less than this share are equal but for rounding.
ROUNDING = 1e-11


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
        shift = weighted_quantiles(corners, np.append(upper, -lower), upper.sum()).mean()
    else:
        shift = weighted_quantiles(residuals, upper - lower, upper.sum()).mean()
    weights = np.append(solution.weights[:-1], solution.weights[-1] + shift)
    found = problem.measure(weights, residuals - shift, solution.beta)
    # A huge C can magnify the rounding of the new residuals.
    if found.primal > (1.0 + ROUNDING) * solution.primal:
        return solution
    return replace(solution, weights=weights, primal=found.primal, violation=found.violation)


def weighted_median(values: Vector, weights: Vector) -> float:
    return float(weighted_quantiles(values, weights, 0.5 * weights.sum())[0])


def weighted_quantiles(values: Vector, weights: Vector, level: float) -> Vector:
    """Return the least value at which the cumulative weight reaches `level`, and the least that passes it."""
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    levels = level * np.array([1.0 - ROUNDING, 1.0 + ROUNDING])
    return values[order[np.searchsorted(totals, np.minimum(levels, totals[-1]))]]
