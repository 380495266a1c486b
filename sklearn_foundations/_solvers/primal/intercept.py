"""The intercept as a function of w alone, so that it does not depend on where a solver started."""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Vector
from sklearn_foundations._solvers.primal.problem import LinearProblem, LinearSolution, Loss, measure

#: Sums of costs or losses that differ by less than this share are equal but for rounding.
ROUNDING = 1e-11


def with_middle_intercept(problem: LinearProblem, solution: LinearSolution) -> LinearSolution:
    """A whole range of intercepts can minimise the loss for this w. Move to its middle."""
    loss = problem.loss
    if not problem.is_intercept_free or (loss.is_squared and loss.epsilon == 0.0):
        return solution
    residuals = problem.residuals(solution.weights)
    shift = _middle_of_tube(problem, residuals) if loss.is_squared else _weighted_median(loss, residuals)
    weights = np.append(solution.weights[:-1], solution.weights[-1] + shift)
    total_loss, _, violation = measure(loss, residuals - shift, solution.beta)
    primal = problem.half_norm(weights) + total_loss
    # A huge C can magnify the rounding of the new residuals.
    if primal > (1.0 + ROUNDING) * solution.primal:
        return solution
    return replace(solution, weights=weights, primal=primal, violation=violation)


def _middle_of_tube(problem: LinearProblem, residuals: Vector) -> float:
    """A squared loss is flat only where it is zero, with every row inside the tube."""
    counted = residuals[problem.costs > 0.0]
    return (
        0.5 * float(counted.min() + counted.max()) if np.ptp(counted) <= 2.0 * problem.loss.epsilon else 0.0
    )


def _weighted_median(loss: Loss, residuals: Vector) -> float:
    """The loss's slope in the intercept starts at −Σ upper, and rises as each row crosses the tube's edge."""
    if loss.epsilon:
        corners = np.append(residuals - loss.epsilon, residuals + loss.epsilon)
        rises = np.append(loss.upper, -loss.lower)
    else:
        corners = residuals
        rises = loss.upper - loss.lower
    order = np.argsort(corners)
    totals = np.cumsum(rises[order])
    levels = loss.upper.sum() * np.array([1.0 - ROUNDING, 1.0 + ROUNDING])
    ends = np.searchsorted(totals, np.minimum(levels, totals[-1]))
    return float(corners[order[ends]].mean())
