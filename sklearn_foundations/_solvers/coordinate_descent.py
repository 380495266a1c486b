"""Dual coordinate descent (Hsieh and others, 2008), for a linear kernel with many features.

With w = Σ β x at hand, one multiplier's residual and its step each cost one pass over its row. A step of a
single multiplier breaks Σβ = 0, so that is restored by the method of multipliers: the objective gains
intercept · Σβ + ½ stiffness · (Σβ)², and after each sweep the intercept moves by stiffness · Σβ.
"""

import numpy as np

from sklearn_foundations._compilation import compiled_in_any_order
from sklearn_foundations._solvers.problem import Budget, DualProblem, FactoredMatrix, Point
from sklearn_foundations._solvers.purify import with_sum
from sklearn_foundations._solvers.survey import Survey
from sklearn_foundations._types import Indices, Vector

#: Relative to a row's mean squared length.
STIFFNESS = 0.05
#: The rows in play are swept until their violation is this share of what it was.
ROUND_SHARE = 0.1
#: Aiming below `tol` leaves room for restoring Σβ.
SHARE_OF_TOL = 0.5
#: A round ends after this many visits for each row of the problem.
VISITS_PER_ROUND = 10


def descend_by_coordinates(
    problem: DualProblem, matrix: FactoredMatrix, start: Point, tol: float, budget: Budget, max_rounds: int
) -> Point:
    """Return a feasible point that is no worse than `start`, with its exact residual."""
    features, shuffle = matrix.features(problem.rows), np.random.default_rng(0)
    stiffness = STIFFNESS * (float(problem.diagonal.mean()) or 1.0)
    rows = (*features.arrays(), problem.targets, problem.diagonal + stiffness, start.lower, start.upper)
    point, w = start, features.combine(start.beta)
    for _ in range(min(max_rounds, budget.left)):
        survey = Survey.of(point)
        if survey.violation <= tol:
            break
        budget.spend()
        beta, active = point.beta.copy(), shuffle.permutation(np.flatnonzero(survey.in_play))
        goal = max(ROUND_SHARE * survey.violation, SHARE_OF_TOL * tol)
        n_visits = VISITS_PER_ROUND * len(beta)
        _sweep_until(*rows, beta, w, survey.intercept, stiffness, active, goal, n_visits)
        beta = with_sum(beta, start, start.beta.sum())
        w = features.combine(beta)
        point = Point(beta, problem.targets - features.times(w), start.lower, start.upper)
    return point if point.gain_over(start) > 0.0 else start


@compiled_in_any_order
def _sweep_until(
    data: Vector,
    indices: Indices | None,
    indptr: Indices | None,
    targets: Vector,
    curvatures: Vector,
    lower: Vector,
    upper: Vector,
    beta: Vector,
    w: Vector,
    intercept: float,
    stiffness: float,
    active: Indices,
    goal: float,
    n_visits: int,
) -> None:
    """Sweep the active rows, and drop those that sit at a bound more firmly than any row strays."""
    excess, n_active, last_worst, draw = 0.0, len(active), np.inf, 1
    while n_visits > 0 and n_active > 0:
        n_visits -= n_active
        worst, n_kept = 0.0, 0
        for position in range(n_active):
            row = active[position]
            error = targets[row] - _dot(data, indices, indptr, row, w) - intercept - stiffness * excess
            is_held = beta[row] == (upper[row] if error > 0.0 else lower[row])
            if is_held and abs(error) > last_worst:
                continue
            # Each kept row takes a random place: in a fixed order, the sweeps converge far more slowly.
            draw = draw * 48271 % (2**31 - 1)
            place = draw * (n_kept + 1) >> 31
            active[n_kept], active[place] = active[place], row
            n_kept += 1
            if not is_held:
                moved = min(max(beta[row] + error / curvatures[row], lower[row]), upper[row])
                _add(data, indices, indptr, row, moved - beta[row], w)
                excess, beta[row], worst = excess + (moved - beta[row]), moved, max(worst, abs(error))
        intercept += stiffness * excess
        n_active, last_worst = n_kept, worst
        if 2.0 * (worst + abs(stiffness * excess)) <= goal:
            return


@compiled_in_any_order
def _dot(data: Vector, indices: Indices | None, indptr: Indices | None, row: int, w: Vector) -> float:
    total = 0.0
    if indices is None or indptr is None:
        for k in range(len(w)):
            total += data[np.uint64(row * len(w) + k)] * w[k]
    else:
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += data[entry] * w[np.uint64(indices[entry])]
    return total


@compiled_in_any_order
def _add(
    data: Vector, indices: Indices | None, indptr: Indices | None, row: int, factor: float, w: Vector
) -> None:
    if indices is None or indptr is None:
        for k in range(len(w)):
            w[k] += factor * data[np.uint64(row * len(w) + k)]
    else:
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            w[np.uint64(indices[entry])] += factor * data[entry]
