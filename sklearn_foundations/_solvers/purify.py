"""From an interior point, where no multiplier is at a bound, to the exact solution beside it."""

import numpy as np

from sklearn_foundations._solvers.newton import Hessian, NewtonSystem
from sklearn_foundations._solvers.problem import Point
from sklearn_foundations._types import EPSILON, Vector

MAX_ROUNDS = 12
#: Relative to the diagonal: enough to factorise a singular K, too little to bend the step elsewhere.
REGULARISATION = 1e-13
#: A multiplier that is this near a bound, relative to the typical multiplier, is taken to be at it.
NEGLIGIBLE_ROOM = 1e-6


def purify(hessian: Hessian, start: Point, interior: Vector, tol: float, n_rounds: int = MAX_ROUNDS) -> Point:
    """Return a feasible point near `interior` whose idle multipliers are exactly at their bounds.

    `start` is any feasible point: it gives the bounds and Σβ. Guess which rows are at a bound, put the
    others exactly on the margin by a Newton step, and mend the guess where that shows it to be wrong.
    """
    targets = start.residual + hessian.times(start.beta)
    total = start.beta.sum()

    def feasible_point(beta: Vector) -> Point:
        beta = _with_sum(np.clip(beta, start.lower, start.upper), start, total)
        return Point(beta, targets - hessian.times(beta), start.lower, start.upper)

    best = point = feasible_point(_snapped(interior, start))
    released = np.zeros(len(interior), dtype=bool)
    for _ in range(n_rounds):
        free = np.flatnonzero(point.free | released)
        if len(free) == 0:
            break
        try:
            step, intercept = _step_to_margin(hessian.take(free), point.residual[free])
        except np.linalg.LinAlgError:
            break
        beta = point.beta.copy()
        beta[free] += step
        overshot = ((beta < start.lower) | (beta > start.upper)).any()
        point = feasible_point(beta)
        best = min(point, best, key=Point.violation)
        if best.violation() <= tol:
            break
        errors = point.residual - intercept
        released = (point.can_rise & (errors > 0.5 * tol)) | (point.can_fall & (errors < -0.5 * tol))
        released &= not overshot
    return best


def _snapped(interior: Vector, box: Point) -> Vector:
    negligible = NEGLIGIBLE_ROOM * np.minimum(np.abs(interior).mean(), box.upper - box.lower)
    beta = np.where(interior - box.lower <= negligible, box.lower, interior)
    return np.where(box.upper - beta <= negligible, box.upper, beta)


def _step_to_margin(hessian: Hessian, residual: Vector) -> tuple[Vector, float]:
    """Return the least step that makes all these residuals equal, and the value that they then share."""
    shift = REGULARISATION * (hessian.diagonal + hessian.diagonal.mean()) + np.finfo(float).tiny ** 0.5
    # Taking out the common part first leaves less to cancel.
    mean = residual.mean()
    step, level = NewtonSystem(hessian, shift).solve(residual - mean, 0.0)
    return step, mean + level


def _with_sum(beta: Vector, box: Point, total: float) -> Vector:
    """Restore Σβ, by moving the free rows if they have the room, or else the fewest others."""
    shortfall = total - beta.sum()
    if abs(shortfall) <= 4.0 * EPSILON * np.abs(beta).sum():
        return beta
    room = np.minimum(box.upper - beta if shortfall > 0.0 else beta - box.lower, abs(shortfall))
    slack = np.minimum(box.upper - beta, beta - box.lower)
    if slack.sum() > abs(shortfall):
        return beta + shortfall * (slack / slack.sum())
    order = np.argsort(-slack, kind="stable")
    moves = np.zeros_like(beta)
    moves[order] = np.diff(np.minimum(np.cumsum(room[order]), abs(shortfall)), prepend=0.0)
    return np.clip(beta + np.sign(shortfall) * moves, box.lower, box.upper)
