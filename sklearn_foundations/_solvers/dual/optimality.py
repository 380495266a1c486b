"""The certificate: every solver's result is checked here, in float64, over all variables."""

import numpy as np

from sklearn_foundations._core.types import EPSILON, Matrix, Vector
from sklearn_foundations._native.selection import LEAST_ERROR
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.kkt import extremes
from sklearn_foundations._solvers.dual.problem import DualProblem, Point, Solution

#: A squared margin this small, relative to the samples' squared length, is lost in the rounding of K.
LEAST_SQUARED_MARGIN = 1e-13
#: A step this small beside the variables is rounding, provided that it moves no score by more than that.
NEGLIGIBLE_STEP = 1e-13
#: The rounding error that many steps leave in Σβ, relative to Σ|β|.
SUM_ERROR = 1e-11
#: The most of that error that can be told from a real value, relative to a variable's range.
GREATEST_DRIFT = 1e-6
#: Where going on costs kernel values, it takes a gap above this many times `tol`, and above the second.
LOOSE_GAP_PER_TOL = 10.0
LOOSE_GAP = 0.01


def loose_gap_for(tol: Vector) -> Vector:
    """Return the gap, relative to the dual, that is too large even if the violation is within `tol`."""
    return np.maximum(LOOSE_GAP_PER_TOL * tol, LOOSE_GAP)


@np.errstate(invalid="ignore", over="ignore", divide="ignore")
def certify(
    problem: DualProblem, beta: Vector, residual: Vector, tol: Vector, intercepts: Matrix | None = None
) -> Solution:
    """Compute each problem's figures. One that misses `tol` gets the outcome ROUNDING.

    `intercepts`, by group and problem, replace those of the KKT conditions.
    """
    point = problem.point(_rounded_to_bounds(problem, beta), residual.copy())
    beta = point.beta
    firsts = problem.ends[:-1]
    intercepts = _intercepts(problem, point) if intercepts is None else intercepts
    own = intercepts.repeat(problem.sizes, axis=1)
    own = own[0] if problem.n_groups == 1 else np.where(point.groups, own[1], own[0])
    errors = residual - own
    squared_norm = np.add.reduceat(beta * (problem.linear_term - residual), firsts)
    dual = np.add.reduceat(beta * problem.linear_term, firsts) - 0.5 * squared_norm
    primal = 0.5 * squared_norm
    if not problem.is_hard_margin:
        # A loss is an error times the bound on its side. Each intercept also counts, times its sum.
        losses = errors * np.where(errors > 0.0, point.upper, point.lower) + own * problem.start
        primal += np.add.reduceat(losses, firsts)
    elif not problem.shares_rows:
        # A classifier is feasible once it is divided by its least margin. A regressor's task sees to that.
        least_margin = 1.0 - np.maximum.reduceat(problem.linear_term * errors, firsts)
        primal = np.where(least_margin > 0.0, primal / least_margin**2, np.inf)

    # A violation cannot be known to be smaller than the error of the residuals that show it.
    highest, lowest = extremes(point, problem.ends, problem.n_groups)
    violation = np.maximum((highest - lowest).max(axis=0), rounding_errors(problem, beta) + LEAST_ERROR)
    # A residual that is not finite spoils every sum, and must not pass for an optimum.
    violation[~np.isfinite(squared_norm)] = np.inf
    outcome = np.where(violation <= tol, Outcome.CONVERGED.value, Outcome.ROUNDING.value)
    if is_unbounded(problem, point):
        outcome[:] = Outcome.UNBOUNDED
    middle = 0.5 * (intercepts[0] + intercepts[-1])
    unset = np.zeros(len(firsts))
    table = [middle, intercepts[-1] - middle, squared_norm, primal, dual, violation, unset, outcome, unset]
    return Solution(beta, point.residual, np.array(table), set())


def _rounded_to_bounds(problem: DualProblem, beta: Vector) -> Vector:
    """Put on its bound each variable that is so near it that no residual changes."""
    largest = np.maximum.reduceat(np.abs(beta), problem.ends[:-1])
    longest = np.maximum.reduceat(np.abs(problem.diagonal), problem.ends[:-1])
    scales = np.minimum(largest, 1.0 / np.where(longest > 0.0, longest, 1.0)).repeat(problem.sizes)
    steps = NEGLIGIBLE_STEP * np.minimum(problem.upper - problem.lower, scales) + 8.0 * EPSILON * np.abs(beta)
    return _snapped(problem, beta, steps)


def _snapped(problem: DualProblem, beta: Vector, steps: Vector) -> Vector:
    raised = np.where(problem.upper - beta <= steps, problem.upper, beta)
    return np.where(raised - problem.lower <= steps, problem.lower, raised)


def _intercepts(problem: DualProblem, point: Point) -> Matrix:
    """Return the mean residual of the free variables, or with none, the middle of the optimal range.

    If the bounds of the variables add up to the fixed sum, its rounding error leaves one of them just inside
    its bound. That one must not count as free, or the path of the solver would choose an end of the range.
    """
    firsts = problem.ends[:-1]
    drift = SUM_ERROR * np.add.reduceat(np.abs(point.beta), firsts).repeat(problem.sizes)
    slack = np.minimum(drift, GREATEST_DRIFT * (point.upper - point.lower))
    point = point.moved_to(_snapped(problem, point.beta, slack), point.residual)
    is_free = point.free & (point.groups == np.arange(problem.n_groups)[:, None])
    n_free, total = np.add.reduceat([is_free, is_free * point.residual], firsts, axis=-1)
    if n_free.all():
        return total / n_free
    highest, lowest = extremes(point, problem.ends, problem.n_groups)
    middle = np.where(highest == -np.inf, lowest, np.where(lowest == np.inf, highest, (highest + lowest) / 2))
    return np.where(n_free > 0, total / n_free, middle)


def rounding_errors(problem: DualProblem, beta: Vector) -> Vector:
    """Estimate each problem's worst rounding error in Kβ, from |Kᵢⱼ| ≤ √(Kᵢᵢ Kⱼⱼ) and independent errors."""
    lengths = np.abs(problem.diagonal)
    longest = np.maximum.reduceat(lengths, problem.ends[:-1])
    uncancelled = np.add.reduceat(lengths * beta * beta, problem.ends[:-1])
    return problem.matrix.precision * np.sqrt(longest) * np.sqrt(uncancelled)


def residual_error(problem: DualProblem, beta: Vector) -> float:
    return float(rounding_errors(problem, beta).max()) + LEAST_ERROR


def is_unbounded(problem: DualProblem, point: Point) -> bool:
    """Say whether β proves that no hard margin exists. A batch has only one such problem.

    w = Σ β φ(x) is a multiple of the step from a point in one class's convex hull to a point in the
    other's. If its terms cancel, the hulls meet.
    """
    if not (problem.is_hard_margin and point.beta.any()):
        return False
    squared_lengths = np.abs(problem.diagonal)
    # Samples at the origin have no length to cancel, so each counts as at least a typical one.
    uncancelled = float(np.abs(point.beta) @ np.sqrt(np.maximum(squared_lengths, squared_lengths.mean())))
    resolution = max(LEAST_SQUARED_MARGIN, 4.0 * problem.matrix.precision)
    squared_norm = float(point.beta @ (problem.linear_term - point.residual))
    return squared_norm <= resolution * uncancelled * uncancelled
