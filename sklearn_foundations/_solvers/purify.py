"""From an interior point, where no multiplier is at a bound, to the exact solution beside it."""

import numpy as np

from sklearn_foundations._solvers.newton import Hessian, NewtonSystem
from sklearn_foundations._solvers.problem import Point
from sklearn_foundations._types import EPSILON, Mask, Vector

#: Enough where another method follows, to mend what is left.
MAX_ROUNDS = 12
#: Relative to the diagonal: enough to factorise a singular K, too little to bend the step elsewhere.
REGULARISATION = 1e-13


def purify(hessian: Hessian, start: Point, interior: Vector, tol: float, n_rounds: int = MAX_ROUNDS) -> Point:
    """Return a feasible point near `interior` whose idle multipliers are exactly at their bounds.

    `start` is any feasible point: it gives the bounds and Σβ. This is an active-set method. Guess which rows
    are at a bound, put the others on the margin by a Newton step, and mend the guess where it proves wrong.
    """
    targets = start.residual + hessian.times(start.beta)
    total = start.beta.sum()

    def feasible_point(beta: Vector) -> Point:
        beta = with_sum(_clipped(beta, start), start, total)
        return Point(beta, targets - hessian.times(beta), start.lower, start.upper)

    best = point = feasible_point(_snapped(interior, targets - hessian.times(interior), start))
    movable = point.free
    for _ in range(n_rounds):
        try:
            step = _step_to_margin(hessian, point, movable)
        except np.linalg.LinAlgError:
            break
        wanted = point.beta + step
        blocked = (wanted < start.lower) | (wanted > start.upper)
        if (blocked & ~point.free).any():
            movable &= point.free | ~blocked
            continue
        # Clipping settles many rows at once, but only stopping at the first bound is sure to gain.
        leap = feasible_point(wanted)
        is_sound = not blocked.any() or leap.gain_over(point) > 0.0
        point = leap if is_sound else feasible_point(_to_first_bound(point, step, blocked))
        best = min(point, best, key=Point.violation)
        if best.violation() <= tol:
            break
        movable = point.free if blocked.any() else point.free | _worst_violator(point)
    return best


def _clipped(beta: Vector, box: Point) -> Vector:
    """A multiplier within rounding of a bound goes to it too, or it would count as free."""
    rounding = 4.0 * EPSILON * np.minimum(np.abs(beta).sum(), 16.0 * (box.upper - box.lower))
    return np.where(
        beta <= box.lower + rounding, box.lower, np.where(beta >= box.upper - rounding, box.upper, beta)
    )


def _to_first_bound(point: Point, step: Vector, blocked: Mask) -> Vector:
    bounds = np.where(step > 0.0, point.upper, point.lower)
    fractions = np.divide(bounds - point.beta, step, out=np.ones_like(step), where=blocked)
    fraction = fractions.min()
    return np.where(blocked & (fractions == fraction), bounds, point.beta + fraction * step)


def _worst_violator(point: Point) -> Mask:
    """Mark the row to release next: only one is sure to move inwards. With no free row it needs a partner."""
    rising = np.where(point.can_rise, point.residual, -np.inf).argmax()
    falling = np.where(point.can_fall, point.residual, np.inf).argmin()
    pair = np.array([rising, falling])
    if point.free.any():
        pair = pair[np.abs(point.residual[pair] - point.residual[point.free].mean()).argmax()]
    return np.isin(np.arange(len(point.beta)), pair)


def _snapped(beta: Vector, residual: Vector, box: Point) -> Vector:
    """Move to its bound each multiplier whose room, relative to their size, is less than the push on it."""
    above, below = beta - box.lower, box.upper - beta
    slack = np.maximum(np.minimum(above, below), np.finfo(float).tiny)
    # The rows with most slack lie on the margin, so their residual is the intercept.
    push = residual - np.average(residual, weights=slack / slack.max())
    reach = push * np.minimum(np.abs(beta).max(), box.upper - box.lower)
    is_low = above < below
    return np.where(
        is_low & (above <= -reach), box.lower, np.where(~is_low & (below <= reach), box.upper, beta)
    )


def _step_to_margin(hessian: Hessian, point: Point, movable: Mask) -> Vector:
    """Return the least step of the movable rows that makes their residuals equal."""
    step = np.zeros(len(movable))
    if np.count_nonzero(movable) > 1:
        part, residual = hessian.take(np.flatnonzero(movable)), point.residual[movable]
        shift = REGULARISATION * (part.diagonal + part.diagonal.mean()) + np.finfo(float).tiny ** 0.5
        # Taking out the common part first leaves less to cancel.
        step[movable], _ = NewtonSystem(part, shift).solve(residual - residual.mean(), 0.0)
    return step


def with_sum(beta: Vector, box: Point, total: float) -> Vector:
    """Restore Σβ, by moving the free rows if they have the room, or else the fewest others."""
    shortfall = total - beta.sum()
    if abs(shortfall) <= 16.0 * EPSILON * np.abs(beta).sum():
        return beta
    room = np.minimum(box.upper - beta if shortfall > 0.0 else beta - box.lower, abs(shortfall))
    slack = np.minimum(box.upper - beta, beta - box.lower)
    if slack.sum() > 2.0 * abs(shortfall):
        return beta + shortfall * (slack / slack.sum())
    order = np.argsort(-slack, kind="stable")
    moves = np.zeros_like(beta)
    moves[order] = np.diff(np.minimum(np.cumsum(room[order]), abs(shortfall)), prepend=0.0)
    return np.clip(beta + np.sign(shortfall) * moves, box.lower, box.upper)
