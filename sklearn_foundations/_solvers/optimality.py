"""The certificate: every solver's result is checked here, in float64, over all variables."""

import math

import numpy as np

from sklearn_foundations._core.compilation import compiled, subroutine
from sklearn_foundations._core.types import EPSILON, Indices, Vector
from sklearn_foundations._solvers.kkt import scan
from sklearn_foundations._solvers.problem import Budget, DualProblem, Outcome, Point, Solution

#: A squared margin this small, relative to the samples' squared length, is lost in the rounding of K.
LEAST_SQUARED_MARGIN = 1e-13
#: A step this small beside the variables is rounding, provided that it moves no score by more than that.
NEGLIGIBLE_STEP = 1e-13


def certify(problem: DualProblem, point: Point, tol: float, budget: Budget) -> Solution:
    """Turn the point where a solver stopped into its result, under the problem's own bounds."""
    point, intercepts = problem.point(point.beta.copy(), point.residual), np.empty(2)
    data = problem.linear_term, problem.lower, problem.upper, problem.groups, problem.start, problem.diagonal
    squared_norm, primal, dual, violation = evaluate(
        point.beta, point.residual, *data, problem.matrix.traits.precision, intercepts
    )
    if problem.is_hard_margin:
        # The model is feasible once it is divided by its least functional margin.
        least_margin = 1.0 - float((problem.linear_term * (point.residual - intercepts[0])).max())
        primal = 0.5 * squared_norm / least_margin**2 if least_margin > 0.0 else np.inf
    if is_unbounded(problem, point):
        outcome = Outcome.UNBOUNDED
    elif violation <= tol:
        outcome = Outcome.CONVERGED
    else:
        outcome = Outcome.ROUNDING if budget.left else Outcome.BUDGET_SPENT
    intercepts = intercepts[: problem.n_groups]
    return Solution(point.beta, point.residual, intercepts, squared_norm, primal, dual, violation, outcome)


@subroutine
def evaluate(
    beta: Vector,
    residual: Vector,
    linear_term: Vector,
    lower: Vector,
    upper: Vector,
    groups: Indices,
    start: Vector,
    diagonal: Vector,
    precision: float,
    intercepts: Vector,
) -> tuple[float, float, float, float]:
    """Write the intercepts, and return ‖w‖², the primal and dual objectives, and the violation."""
    round_to_bounds(beta, lower, upper, diagonal)
    levels = np.zeros((3, 2))
    violation, _ = scan(beta, residual, lower, upper, groups, levels, np.zeros(len(beta), np.bool_))
    intercepts[0], intercepts[1] = levels[2, 0], levels[2, 1]
    # A violation cannot be known to be smaller than the error of the residuals that show it.
    violation = max(violation, rounding_error(precision, diagonal, beta))
    norm, primal, dual = _objectives(beta, residual, linear_term, lower, upper, groups, start, intercepts)
    return norm, primal, dual, violation


@compiled
def _objectives(
    beta: Vector,
    residual: Vector,
    linear_term: Vector,
    lower: Vector,
    upper: Vector,
    groups: Indices,
    start: Vector,
    intercepts: Vector,
) -> tuple[float, float, float]:
    """The primal is ½‖w‖², plus each error times the bound on its side, plus each intercept times its sum."""
    squared_norm = linear = losses = 0.0
    for k in range(len(beta)):
        error = residual[k] - intercepts[groups[k]]
        squared_norm += beta[k] * (linear_term[k] - residual[k])
        linear += beta[k] * linear_term[k]
        losses += error * (upper[k] if error > 0.0 else lower[k]) + intercepts[groups[k]] * start[k]
    return squared_norm, 0.5 * squared_norm + losses, linear - 0.5 * squared_norm


def residual_error(problem: DualProblem, beta: Vector, positions: slice | np.ndarray = slice(None)) -> float:
    return rounding_error(problem.matrix.traits.precision, problem.diagonal[positions], beta)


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
    if not (problem.is_hard_margin and point.beta.any()):
        return False
    squared_lengths = np.abs(problem.diagonal)
    # Samples at the origin have no length to cancel, so each counts as at least a typical one.
    uncancelled = float(np.abs(point.beta) @ np.sqrt(np.maximum(squared_lengths, squared_lengths.mean())))
    resolution = max(LEAST_SQUARED_MARGIN, 4.0 * problem.matrix.traits.precision)
    return (
        float(point.beta @ (problem.linear_term - point.residual)) <= resolution * uncancelled * uncancelled
    )


@compiled
def round_to_bounds(beta: Vector, lower: Vector, upper: Vector, diagonal: Vector) -> None:
    """A variable that only rounding keeps from its bound would pin the intercept to an end of its range."""
    largest = longest = 0.0
    for k in range(len(beta)):
        largest, longest = max(largest, abs(beta[k])), max(longest, abs(diagonal[k]))
    scale = min(largest, 1.0 / longest if longest > 0.0 else 1.0)
    for k in range(len(beta)):
        rounding = NEGLIGIBLE_STEP * min(upper[k] - lower[k], scale)
        if beta[k] - lower[k] <= rounding:
            beta[k] = lower[k]
        elif upper[k] - beta[k] <= rounding:
            beta[k] = upper[k]
