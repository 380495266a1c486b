"""Finding the multipliers in float32, and proving them in float64.

A float32 kernel value costs less than half as much. The residuals that come of them each carry a *doubt*: a
worst-case bound on their error. Every residual that could count in the certificate is then computed afresh in
float64; those that are left belong to rows outside the margin whatever their error.
"""

from dataclasses import replace

import numpy as np

from sklearn_foundations._solvers.descent import Descent
from sklearn_foundations._solvers.problem import Budget, DualProblem, Point, Settings, has_rough_version
from sklearn_foundations._types import Vector

#: With fewer rows, the second pass costs more than the first saves.
LEAST_ROUGH_ROWS = 2500
#: Aiming below `tol` in float32 usually leaves nothing to do in float64.
ROUGH_SHARE = 0.7


def descend_roughly(problem: DualProblem, point: Point, settings: Settings, budget: Budget) -> Vector | None:
    """Improve a fresh `point` in float32 if that pays, and return a bound on the error of each residual."""
    matrix = problem.matrix
    if not (settings.allows_rough and len(problem.rows) >= LEAST_ROUGH_ROWS and has_rough_version(matrix)):
        return None
    is_under_ceiling = not np.array_equal(point.upper - point.lower, problem.upper - problem.lower)
    if point.beta.any() or is_under_ceiling:
        return None
    rough, errors = matrix.rough
    aim = replace(settings, tol=ROUGH_SHARE * settings.tol)
    descent = Descent(replace(problem, matrix=rough), aim, budget, is_trial=True)
    descent.solve(point)
    return errors[problem.rows] * descent.travel.sum() + errors[problem.rows] @ descent.travel


def dispel(doubt: Vector, problem: DualProblem, point: Point) -> bool:
    """Compute afresh each residual that may matter, and say whether there was any.

    A row with β = 0 that is outside the margin by more than its doubt adds nothing to the certificate.
    """
    least, greatest = sorted(point.extremes())
    is_outside = np.where(point.can_rise, point.residual + doubt < least, point.residual - doubt > greatest)
    doubtful = np.flatnonzero((doubt > 0.0) & ~(is_outside & (point.beta == 0.0)))
    if len(doubtful) == 0:
        return False
    support = np.flatnonzero(point.beta)
    scores = problem.matrix.product(problem.rows[doubtful], problem.rows[support], point.beta[support])
    point.residual[doubtful], doubt[doubtful] = problem.targets[doubtful] - scores, 0.0
    return True
