"""The linear SVM's work on each row. `_solvers/primal/problem.py` states the problem."""

from typing import NamedTuple

import numpy as np

from sklearn_foundations._native.compilation import compiled, compiled_in_any_order, inlined, subroutine
from sklearn_foundations._native.rows import DesignRows, add_row, dot_row, prefetch_row
from sklearn_foundations._native.types import Indices, Vector

#: Coordinate descent skips a variable whose residual holds it still by this share of the worst violation.
HELD_SHARE = 0.1
MAX_LINE_STEPS = 50
#: Σβ is zero but for rounding if it is within this share of Σ|β|.
BALANCED_SHARE = 2.0**-50


class Loss(NamedTuple):
    targets: Vector
    lower: Vector
    upper: Vector
    epsilon: float = 0.0
    is_squared: bool = False


class Measures(NamedTuple):
    primal: float
    #: The rows' part of the duality gap, which is all of it if w = Σ βx and β is feasible.
    gap: float
    #: The furthest that a residual is from those that its β allows.
    violation: float
    #: The rest of the gap, which is ½‖w − Σ βx‖².
    weights_gap: float


class Tolerance(NamedTuple):
    relative_gap: float
    violation: float
    #: The gap is relative to no more than this, as far as rounding allows.
    greatest_primal: float


class StepSizes(NamedTuple):
    """What sets the length of a step of coordinate descent."""

    squared_lengths: Vector
    #: The intercept's part of the curvature. Unless the intercept is free, it is x₀².
    augmentation: float
    is_intercept_free: bool
    relaxation: float = 1.0


@inlined
def soft_threshold(value: float, epsilon: float) -> float:
    """Return what is left of a value beyond ±ε."""
    return value - min(max(value, -epsilon), epsilon)


@subroutine
def allowed_gap(tolerance: Tolerance, primal: float) -> float:
    share = tolerance.relative_gap
    return share * min(primal, max(tolerance.greatest_primal, 1e-13 * primal / share))


@subroutine
def may_be_met(tolerance: Tolerance, found: Measures) -> bool:
    """Say whether it is worth the passes over the rows that a certificate takes."""
    gap = min(found.gap, found.violation * found.primal) + found.weights_gap
    return found.violation <= tolerance.violation and gap <= allowed_gap(tolerance, found.primal)


@inlined
def per_cost(loss: Loss, row: int, beta: float) -> float:
    """Divide by C times the row's weight."""
    return beta / max(max(loss.upper[row], -loss.lower[row]), 1e-300)


@inlined
def _row_terms(loss: Loss, row: int, residual: float, beta: float) -> tuple[float, float, float]:
    """Return a row's loss, its part of the duality gap, and its violation of the KKT conditions."""
    lower = loss.lower[row]
    upper = loss.upper[row]
    excess = soft_threshold(residual, loss.epsilon)
    own_loss = max(upper * excess, lower * excess) * (abs(excess) if loss.is_squared else 1.0)
    expected = 0.5 * per_cost(loss, row, beta) if loss.is_squared else 0.0
    gap = own_loss - beta * (residual - 0.5 * expected) + loss.epsilon * abs(beta)
    can_rise = (beta < upper) | (loss.is_squared & (upper > 0.0))
    can_fall = (beta > lower) | (loss.is_squared & (lower < 0.0))
    rise = residual - expected - (-loss.epsilon if beta < 0.0 else loss.epsilon)
    fall = expected - residual + (loss.epsilon if beta > 0.0 else -loss.epsilon)
    return own_loss, gap, max(max(rise if can_rise else 0.0, fall if can_fall else 0.0), 0.0)


@compiled_in_any_order
def sum_row_terms(loss: Loss, residuals: Vector, beta: Vector) -> tuple[float, float, float]:
    """Return the total loss, the rows' part of the gap, and the greatest violation."""
    total = gap = 0.0
    # Positive floats are ordered as their bits are, and only a maximum of integers vectorises.
    worst = np.int64(0)
    for row in range(len(beta)):
        own_loss, own_gap, violation = _row_terms(loss, row, residuals[row], beta[row])
        total += own_loss
        gap += own_gap
        worst = max(worst, np.float64(abs(violation)).view(np.int64))
    return total, gap, np.int64(worst).view(np.float64)


@compiled
def best_multiple(
    loss: Loss, half_norm: float, residuals: Vector, beta: Vector
) -> tuple[float, float, float]:
    """Return a factor for the weights, and the primal and the violation that they then have.

    At a large C, lengthening w by the violation costs less than the small losses that it removes.
    """
    total, _, violation = sum_row_terms(loss, residuals, beta)
    factor = 1.0 + violation + 2.0**-48
    stretched = np.empty(len(residuals))
    for row, target in enumerate(loss.targets):
        stretched[row] = target - factor * (target - residuals[row])
    longer_total, _, longer_violation = sum_row_terms(loss, stretched, beta)
    longer_primal = factor**2 * half_norm + longer_total
    if longer_primal < (1.0 - 1e-9) * (half_norm + total):
        return factor, longer_primal, longer_violation
    return 1.0, half_norm + total, violation


@compiled_in_any_order
def dual_terms(loss: Loss, beta: Vector) -> float:
    """Return the dual objective without its term in w."""
    total = 0.0
    for row in range(len(beta)):
        softness = 0.25 * per_cost(loss, row, beta[row]) if loss.is_squared else 0.0
        total += beta[row] * (loss.targets[row] - softness) - loss.epsilon * abs(beta[row])
    return total


@compiled
def slopes_at(loss: Loss, residuals: Vector) -> Vector:
    slopes = np.empty(len(residuals))
    for row in range(len(residuals)):
        excess = soft_threshold(residuals[row], loss.epsilon)
        slope = loss.upper[row] if excess > 0.0 else loss.lower[row]
        slopes[row] = slope * (2.0 * abs(excess) if loss.is_squared else excess != 0.0)
    return slopes


@inlined
def _slack(loss: Loss, row: int, beta: float) -> float:
    """Return how far a variable is from zero and from its bounds."""
    return (
        abs(beta) if loss.is_squared else min(abs(beta), max(loss.upper[row], -loss.lower[row]) - abs(beta))
    )


@compiled_in_any_order
def balanced(loss: Loss, beta: Vector) -> Vector:
    """Restore Σβ = 0: by the free variables, which costs the dual least, or by shrinking one side."""
    imbalance = size = slack = 0.0
    for row in range(len(beta)):
        imbalance += beta[row]
        size += abs(beta[row])
        slack += _slack(loss, row, beta[row])
    restored = beta.copy()
    if abs(imbalance) <= BALANCED_SHARE * size:
        return restored
    if slack > 2.0 * abs(imbalance):
        share = imbalance / slack
        for row in range(len(beta)):
            restored[row] -= share * _slack(loss, row, beta[row])
        return restored
    kept = max(size - abs(imbalance), 0.0) / (size + abs(imbalance))
    for row in range(len(beta)):
        restored[row] *= kept if (beta[row] > 0.0) == (imbalance > 0.0) else 1.0
    return restored


@inlined
def _is_held(loss: Loss, residual: float, beta: float, violation: float, margin: float) -> bool:
    """Say whether a variable lies at zero or at a bound, where its residual holds it by this margin."""
    is_at_corner = (beta == 0.0) | (not loss.is_squared)
    return (violation == 0.0) & (abs(abs(residual) - loss.epsilon) > margin) & is_at_corner


@inlined
def insert_at_random(items: Indices, n_items: int, item: int, draw: int) -> int:
    """Add an item to a shuffled list, and return the next state of the random generator."""
    draw = draw * 48271 % (2**31 - 1)
    place = draw * (n_items + 1) >> 31
    items[n_items] = items[place]
    items[place] = item
    return draw


@compiled
def active_rows(loss: Loss, residuals: Vector, beta: Vector, order: Indices, margin: float) -> Indices:
    """Return those in `order` that are not held, shuffled."""
    active = np.empty(len(order), np.intp)
    n_active = 0
    draw = 1
    for row in order:
        violation = _row_terms(loss, row, residuals[row], beta[row])[2]
        if not _is_held(loss, residuals[row], beta[row], violation, margin):
            draw = insert_at_random(active, n_active, row, draw)
            n_active += 1
    return active[:n_active]


@compiled_in_any_order
def sweep_rows(
    rows: DesignRows,
    loss: Loss,
    sizes: StepSizes,
    point: tuple[Vector, Vector, float],
    active: Indices,
    margin: float,
    aim: float,
    n_visits: int,
) -> tuple[int, float]:
    """Minimise the dual along each active variable in turn, and drop those that are held.

    `point` is β, w and the Σβ that is still to be undone. Return how many variables are left, which is none
    once their gap is within `aim`, and the next sweep's margin.
    """
    beta, weights, imbalance = point
    x0 = 1.0 if sizes.is_intercept_free else np.sqrt(sizes.augmentation)
    intercept = x0 * weights[-1]
    n_active = len(active)
    draw = 1
    while n_visits > 0 and n_active > 0:
        n_visits -= n_active
        worst = gap = 0.0
        n_kept = 0
        for position in range(n_active):
            row = active[position]
            prefetch_row(rows, active[min(position + 2, n_active - 1)])
            residual = loss.targets[row] - dot_row(rows, row, weights)[0]
            residual -= intercept + sizes.augmentation * imbalance
            _, own_gap, violation = _row_terms(loss, row, residual, beta[row])
            if _is_held(loss, residual, beta[row], violation, margin):
                continue
            # Each kept row takes a random place: in a fixed order, the sweeps converge far more slowly.
            draw = insert_at_random(active, n_kept, row, draw)
            n_kept += 1
            if violation > 0.0:
                softness = 0.5 / max(loss.upper[row], -loss.lower[row]) if loss.is_squared else 0.0
                curvature = (sizes.squared_lengths[row] + sizes.augmentation + softness) / sizes.relaxation
                new = soft_threshold(residual + (curvature - softness) * beta[row], loss.epsilon) / curvature
                if not (loss.is_squared and (loss.upper[row] if new > 0.0 else loss.lower[row])):
                    new = min(max(new, loss.lower[row]), loss.upper[row])
                add_row(rows, row, new - beta[row], weights)
                imbalance += new - beta[row]
                beta[row] = new
                worst = max(worst, violation)
                gap += own_gap
        if sizes.is_intercept_free:
            intercept += sizes.augmentation * imbalance
        n_active = n_kept if gap > aim else 0
        margin = HELD_SHARE * worst
    weights[-1] = intercept if sizes.is_intercept_free else intercept / (x0 or 1.0) + x0 * imbalance
    return n_active, margin


@inlined
def smoothed_slope(loss: Loss, row: int, residual: float, sharpness: float) -> tuple[float, float]:
    """Return the slope of a row's smoothed loss, which is its β; and its cost if the loss is curved there."""
    share = soft_threshold(residual, loss.epsilon) * sharpness
    cap = np.inf if loss.is_squared else 1.0
    lower = loss.lower[row]
    upper = loss.upper[row]
    cost = upper if residual > 0.0 else -lower
    is_curved = (abs(share) < cap) & (abs(residual) >= loss.epsilon)
    return cost * min(max(share, -cap), cap), cost if is_curved else 0.0


@compiled_in_any_order
def best_length(
    loss: Loss, residuals: Vector, moves: Vector, smoothing: float, slope: float, bend: float, tol: float
) -> float:
    """Return how far to take a step. `slope` and `bend` are the derivatives of ½‖w‖² along it.

    The objective's derivative is piecewise linear, so Newton's method within a bracket finds its root.
    """
    sharpness = 1.0 / smoothing
    short = 0.0
    long = np.inf
    length = 1.0
    for _ in range(MAX_LINE_STEPS):
        descent = curvature = 0.0
        for row in range(len(moves)):
            beta, cost = smoothed_slope(loss, row, residuals[row] - length * moves[row], sharpness)
            descent += beta * moves[row]
            curvature += cost * moves[row] * moves[row]
        derivative = slope + length * bend - descent
        if abs(derivative) <= tol:
            return length
        if derivative < 0.0:
            short = length
        else:
            long = length
        length -= derivative / (bend + curvature * sharpness)
        if not short < length < long:
            length = 2.0 * short if long == np.inf else 0.5 * (short + long) if short else 0.2 * long
    return short
