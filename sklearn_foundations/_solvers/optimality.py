"""The intercept and the certificate: every solver's result is judged here, in float64, over all rows."""

import math
from dataclasses import replace

import numpy as np

from sklearn_foundations._compilation import compiled
from sklearn_foundations._solvers.problem import DualProblem, DualSolution, Outcome, Point
from sklearn_foundations._types import EPSILON, Vector

#: A squared margin this small, relative to the samples' squared length, is lost in the rounding of K.
LEAST_SQUARED_MARGIN = 1e-13
#: A step this small beside the multipliers is rounding, provided that it moves no score by more than that.
DUST = 1e-13


def judge(problem: DualProblem, point: Point, n_iter: int, tol: float, out_of_budget: bool) -> DualSolution:
    """Turn the point where a solver stopped into its result."""
    point = _without_dust(problem, point)
    beta = point.beta
    intercept = _intercept(point)
    squared_norm = _squared_norm(problem, point)
    violation = known_violation(problem, point)
    if is_unbounded(problem, point):
        outcome = Outcome.UNBOUNDED
    elif violation <= tol:
        outcome = Outcome.CONVERGED
    else:
        outcome = Outcome.BUDGET_SPENT if out_of_budget else Outcome.ROUNDING
    return DualSolution(
        beta=beta,
        residual=point.residual,
        intercept=intercept,
        squared_norm=squared_norm,
        primal=_primal(problem, point.residual - intercept, squared_norm),
        dual=float(problem.targets @ beta) - 0.5 * squared_norm,
        violation=violation,
        n_iter=n_iter,
        outcome=outcome,
    )


def known_violation(problem: DualProblem, point: Point) -> float:
    """A violation cannot be known to be smaller than the error of the residuals that show it."""
    return max(point.violation(), rounding_error(problem.matrix.precision, problem.diagonal, point.beta))


@compiled
def rounding_error(precision: float, diagonal: Vector, beta: Vector) -> float:
    """Estimate the worst rounding error in p − Kβ, from |Kᵢⱼ| ≤ √(Kᵢᵢ Kⱼⱼ) and independent errors."""
    longest = uncancelled = 0.0
    for k in range(len(beta)):
        longest = max(longest, abs(diagonal[k]))
        uncancelled += abs(diagonal[k]) * beta[k] * beta[k]
    return precision * math.sqrt(longest) * math.sqrt(uncancelled) + 4.0 * EPSILON


def is_unbounded(problem: DualProblem, point: Point) -> bool:
    """Say whether β proves that no hard margin exists.

    w = Σ β φ(x) is a multiple of the step from a point in one class's convex hull to a point in the
    other's. If its terms cancel, the hulls meet.
    """
    if not (problem.hard_margin and point.beta.any()):
        return False
    squared_lengths = np.abs(problem.diagonal)
    # Samples at the origin have no length to cancel, so each counts as at least a typical one.
    uncancelled = float(np.abs(point.beta) @ np.sqrt(np.maximum(squared_lengths, squared_lengths.mean())))
    resolution = max(LEAST_SQUARED_MARGIN, 4.0 * problem.matrix.precision)
    return _squared_norm(problem, point) <= resolution * uncancelled * uncancelled


def _without_dust(problem: DualProblem, point: Point) -> Point:
    """A multiplier that only rounding keeps from its bound would pin the intercept to an end of its range."""
    beta, lower, upper = point.beta, point.lower, point.upper
    scale = min(np.abs(beta).max(), 1.0 / (np.abs(problem.diagonal).max() or 1.0))
    dust = DUST * np.minimum(upper - lower, scale)
    return replace(
        point, beta=np.where(beta - lower <= dust, lower, np.where(upper - beta <= dust, upper, beta))
    )


def _squared_norm(problem: DualProblem, point: Point) -> float:
    return float(point.beta @ (problem.targets - point.residual))


def _intercept(point: Point) -> float:
    """Free rows lie on the margin, which fixes the intercept. With none, take the middle of its range."""
    free = point.free
    return float(point.residual[free].mean()) if free.any() else 0.5 * sum(point.extremes())


def _primal(problem: DualProblem, errors: Vector, squared_norm: float) -> float:
    """Return the primal objective of the model whose scores miss the targets by `errors`."""
    if problem.hard_margin:
        # The model is feasible once it is divided by its least functional margin.
        least_margin = 1.0 - float((problem.targets * errors).max())
        return 0.5 * squared_norm / least_margin**2 if least_margin > 0.0 else np.inf
    hinge = problem.upper @ np.maximum(errors, 0.0) + problem.lower @ np.minimum(errors, 0.0)
    return 0.5 * squared_norm + float(hinge)
