"""The certificate: every solver's result is checked here, in float64, over all variables."""

import math
from typing import NamedTuple

import numpy as np

from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Vector
from sklearn_foundations._solvers.budget import Budget, Outcome
from sklearn_foundations._solvers.dual.kkt import extremes
from sklearn_foundations._solvers.dual.problem import DualProblem, Point, Solution

#: A squared margin this small, relative to the samples' squared length, is lost in the rounding of K.
LEAST_SQUARED_MARGIN = 1e-13
#: A step this small beside the variables is rounding, provided that it moves no score by more than that.
NEGLIGIBLE_STEP = 1e-13
#: The rounding error that many steps leave in Σβ, relative to Σ|β|; and the most of it that can be told from
#: a real value, relative to a variable's range.
SUM_ERROR, GREATEST_DRIFT = 1e-11, 1e-6
#: That of a residual near 1.
LEAST_ERROR = 4.0 * EPSILON


class Evaluation(NamedTuple):
    """One entry for each problem; of the intercepts, a row for each group."""

    intercepts: Matrix
    squared_norm: Vector
    primal: Vector
    dual: Vector
    violation: Vector


def certify(problem: DualProblem, point: Point, tol: float, budget: Budget) -> Solution:
    """Turn the point where a solver stopped into its result, under the problem's own bounds."""
    point = problem.point(point.beta.copy(), point.residual)
    found = evaluate(problem, point, np.array([0, len(point.beta)]))
    intercepts, (squared_norm, primal, dual, violation) = found[0][:, 0], (one.item() for one in found[1:])
    if problem.is_hard_margin and problem.shares_rows:
        # A regressor's task makes its model feasible, by asking for a narrower tube.
        primal = 0.5 * squared_norm
    elif problem.is_hard_margin:
        # The model is feasible once it is divided by its least functional margin.
        least_margin = 1.0 - float((problem.linear_term * (point.residual - intercepts[0])).max())
        primal = 0.5 * squared_norm / least_margin**2 if least_margin > 0.0 else np.inf
    if is_unbounded(problem, point):
        outcome = Outcome.UNBOUNDED
    elif violation <= tol:
        outcome = Outcome.CONVERGED
    else:
        outcome = Outcome.ROUNDING if budget.left else Outcome.BUDGET_SPENT
    return Solution(point.beta, point.residual, intercepts, squared_norm, primal, dual, violation, outcome)


@np.errstate(invalid="ignore", over="ignore", divide="ignore")
def evaluate(problem: DualProblem, point: Point, ends: Indices) -> Evaluation:
    """Check the variables between each two `ends` as a problem of their own. β is rounded to its bounds."""
    firsts, sizes, beta, residual = ends[:-1], ends[1:] - ends[:-1], point.beta, point.residual
    rounding = _negligible_steps(problem, beta, ends)
    np.copyto(beta, point.upper, where=point.upper - beta <= rounding)
    np.copyto(beta, point.lower, where=beta - point.lower <= rounding)
    highest, lowest = extremes(point, firsts, problem.n_groups)

    intercepts = _intercepts(point, ends, problem.n_groups)

    # The primal is ½‖w‖², plus each error times the bound on its side, plus each intercept times its sum.
    own = intercepts.repeat(sizes, axis=1)
    own = own[0] if problem.n_groups == 1 else np.where(point.groups, own[1], own[0])
    errors, lengths = residual - own, np.abs(problem.diagonal)
    terms = (
        beta * (problem.linear_term - residual),
        beta * problem.linear_term,
        errors * np.where(errors > 0.0, point.upper, point.lower) + own * problem.start,
        lengths * beta * beta,
    )
    squared_norm, linear, losses, uncancelled = (np.add.reduceat(term, firsts) for term in terms)

    # A violation cannot be known to be smaller than the error of the residuals that show it.
    scale = np.sqrt(np.maximum.reduceat(lengths, firsts)) * np.sqrt(uncancelled)
    error = problem.matrix.traits.precision * scale + LEAST_ERROR
    # A residual that is not finite spoils every sum, and must not pass for an optimum.
    violation = np.where(np.isfinite(squared_norm), np.maximum((highest - lowest).max(axis=0), error), np.inf)
    half = 0.5 * squared_norm
    return Evaluation(intercepts, squared_norm, half + losses, linear - half, violation)


def _intercepts(point: Point, ends: Indices, n_groups: int) -> Matrix:
    """Return the mean residual of the free variables, or with none, the middle of the optimal range.

    If the bounds of the variables add up to the fixed sum, its rounding error leaves one of them just inside
    its bound. That one must not count as free, or the path of the solver would choose an end of the range.
    """
    firsts, beta = ends[:-1], point.beta
    drift = SUM_ERROR * np.add.reduceat(np.abs(beta), firsts).repeat(ends[1:] - firsts)
    slack = np.minimum(drift, GREATEST_DRIFT * (point.upper - point.lower))
    at_bounds = np.where(point.upper - beta <= slack, point.upper, beta)
    at_bounds = np.where(beta - point.lower <= slack, point.lower, at_bounds)
    point = point.moved_to(at_bounds, point.residual)
    is_free = point.free & (point.groups == np.arange(n_groups)[:, None])
    n_free, total = np.add.reduceat([is_free, is_free * point.residual], firsts, axis=-1)
    if n_free.all():
        return total / n_free
    highest, lowest = extremes(point, firsts, n_groups)
    middle = np.where(highest == -np.inf, lowest, np.where(lowest == np.inf, highest, (highest + lowest) / 2))
    return np.where(n_free > 0, total / n_free, middle)


def _negligible_steps(problem: DualProblem, beta: Vector, ends: Indices) -> Vector:
    """Return how near its bound each variable can be put on it, without a change to any residual."""
    largest, longest = (np.maximum.reduceat(np.abs(one), ends[:-1]) for one in (beta, problem.diagonal))
    scales = np.minimum(largest, 1.0 / np.where(longest > 0.0, longest, 1.0)).repeat(ends[1:] - ends[:-1])
    return NEGLIGIBLE_STEP * np.minimum(problem.upper - problem.lower, scales) + 4.0 * EPSILON * np.abs(beta)


def residual_error(problem: DualProblem, beta: Vector, positions: slice | np.ndarray = slice(None)) -> float:
    return rounding_error(problem.matrix.traits.precision, problem.diagonal[positions], beta)


def rounding_error(precision: float, diagonal: Vector, beta: Vector) -> float:
    """Estimate the worst rounding error in p − Kβ, from |Kᵢⱼ| ≤ √(Kᵢᵢ Kⱼⱼ) and independent errors."""
    lengths = np.abs(diagonal)
    uncancelled = np.einsum("i,i,i->", lengths, beta, beta)
    return precision * math.sqrt(lengths.max(initial=0.0)) * math.sqrt(uncancelled) + LEAST_ERROR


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
