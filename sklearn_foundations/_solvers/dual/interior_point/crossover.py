"""Crossover: from an interior point, where no variable is at a bound, to the exact solution beside it."""

import numpy as np

from sklearn_foundations._core.types import EPSILON, Mask, Vector
from sklearn_foundations._solvers.dual.interior_point.newton import Hessian, NewtonSystem, memberships
from sklearn_foundations._solvers.dual.kkt import KKTState, violation
from sklearn_foundations._solvers.dual.problem import Point

#: Enough where another method follows, to mend what is left.
MAX_ROUNDS = 12
#: Relative to the diagonal: enough to factorise a singular K, too little to bend the step elsewhere.
REGULARISATION = 1e-13


def crossover(
    hessian: Hessian, start: Point, interior: Vector, tol: float, n_rounds: int = MAX_ROUNDS
) -> Point:
    """Return a feasible point near `interior` whose inactive variables are exactly at their bounds.

    `start` is any feasible point: it gives the bounds and the sums. This is an active-set method: estimate
    which variables are at a bound, put the others on the margin by a Newton step, and correct the estimate.
    """
    linear_term = start.residual + hessian.times(start.beta)

    def feasible_point(beta: Vector) -> Point:
        beta = with_sums(_clipped(beta, start), start)
        return start.moved_to(beta, linear_term - hessian.times(beta))

    best = point = feasible_point(_snapped(interior, linear_term - hessian.times(interior), start))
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
        clipped = feasible_point(wanted)
        is_sound = not blocked.any() or clipped.gain_over(point) > 0.0
        point = clipped if is_sound else feasible_point(_to_first_bound(point, step, blocked))
        best = min(point, best, key=violation)
        if violation(best) <= tol:
            break
        movable = point.free if blocked.any() else point.free | _worst_violator(point)
    return best


def _clipped(beta: Vector, box: Point) -> Vector:
    """A variable within rounding of a bound goes to it too, or it would count as free."""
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
    """Mark the variable to free next: only one is sure to move inwards. The first needs a partner."""
    state = KKTState.of(point)
    group = (state.highest - state.lowest)[: point.groups.max() + 1].argmax()
    members = point.groups == group
    ends = np.array([state.highest[group], state.lowest[group]])
    can_move = [point.beta < point.upper, point.beta > point.lower]
    pair = (members & can_move & (point.residual == ends[:, None])).argmax(axis=1)
    if point.free[members].any():
        pair = pair[np.abs(ends - state.intercepts[group]).argmax()]
    return np.isin(np.arange(len(members)), pair)


def _snapped(beta: Vector, residual: Vector, box: Point) -> Vector:
    """Move to its bound each variable whose slack, relative to their size, is less than its multiplier."""
    above = beta - box.lower
    below = box.upper - beta
    slack = np.maximum(np.minimum(above, below), np.finfo(float).tiny)
    # The variables with most slack lie on the margin, so their residual is the intercept.
    A = memberships(box.groups)
    weights = A * slack / (A * slack).max(axis=1, keepdims=True)
    multipliers = residual - (weights @ residual / weights.sum(axis=1)) @ A
    reach = multipliers * np.minimum(np.abs(beta).max(), box.upper - box.lower)
    is_low = above < below
    return np.where(
        is_low & (above <= -reach), box.lower, np.where(~is_low & (below <= reach), box.upper, beta)
    )


def _step_to_margin(hessian: Hessian, point: Point, movable: Mask) -> Vector:
    """Return the least step of the movable rows that makes their residuals equal."""
    step = np.zeros(len(movable))
    if np.count_nonzero(movable) > 1:
        part = hessian.take(np.flatnonzero(movable))
        residual = point.residual[movable]
        shift = REGULARISATION * (part.diagonal + part.diagonal.mean()) + np.finfo(float).tiny ** 0.5
        # Taking out the common part first leaves less to cancel.
        A = memberships(point.groups[movable])
        step[movable], _ = NewtonSystem(part, shift, A).solve(
            residual - (A @ residual / A.sum(axis=1)) @ A, 0.0
        )
    return step


def with_sums(beta: Vector, feasible: Point) -> Vector:
    """Restore each sum, by moving the free variables if they have the slack, or else the fewest others."""
    for members in memberships(feasible.groups):
        shortfall = members @ (feasible.beta - beta)
        if abs(shortfall) <= 16.0 * EPSILON * (members @ np.abs(beta)):
            continue
        above = members * (beta - feasible.lower)
        below = members * (feasible.upper - beta)
        slack = np.minimum(above, below)
        if slack.sum() > 2.0 * abs(shortfall):
            beta = beta + shortfall * (slack / slack.sum())
            continue
        order = np.argsort(-slack, kind="stable")
        moves = np.zeros_like(beta)
        reach = np.cumsum(np.minimum(below if shortfall > 0.0 else above, abs(shortfall))[order])
        moves[order] = np.diff(np.minimum(reach, abs(shortfall)), prepend=0.0)
        beta = np.clip(beta + np.sign(shortfall) * moves, feasible.lower, feasible.upper)
    return beta
