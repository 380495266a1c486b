"""The linear SVM's work on each row. `_solvers/primal/problem.py` states the problem."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_foundations._native.compilation import compiled_in_any_order, inlined
from sklearn_foundations._native.rows import DesignRows, add_row, dot_row, prefetch_row
from sklearn_foundations._native.types import Indices, Vector

#: Coordinate descent skips a variable whose residual holds it still by this share of the worst violation.
HELD_SHARE = 0.1
MAX_LINE_STEPS = 50


class Loss(NamedTuple):
    targets: Vector
    lower: Vector
    upper: Vector
    epsilon: float = 0.0
    is_squared: bool = False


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


@inlined
def _row_terms(loss: Loss, row: int, residual: float, beta: float) -> tuple[float, float, float]:
    """Return a row's loss, its part of the duality gap, and its violation of the KKT conditions."""
    lower = loss.lower[row]
    upper = loss.upper[row]
    excess = soft_threshold(residual, loss.epsilon)
    own_loss = max(upper * excess, lower * excess) * (abs(excess) if loss.is_squared else 1.0)
    expected = beta / (2.0 * max(max(upper, -lower), 1e-300)) if loss.is_squared else 0.0
    gap = own_loss - beta * (residual - 0.5 * expected) + loss.epsilon * abs(beta)
    can_rise = (beta < upper) | (loss.is_squared & (upper > 0.0))
    can_fall = (beta > lower) | (loss.is_squared & (lower < 0.0))
    rise = residual - expected - (-loss.epsilon if beta < 0.0 else loss.epsilon)
    fall = expected - residual + (loss.epsilon if beta > 0.0 else -loss.epsilon)
    return own_loss, gap, max(max(rise if can_rise else 0.0, fall if can_fall else 0.0), 0.0)


@compiled_in_any_order
def sum_row_terms(loss: Loss, residuals: Vector, beta: Vector, violations: Vector) -> tuple[float, float]:
    """Return the total loss and the rows' part of the gap, and write each row's violation."""
    total = gap = 0.0
    for row in range(len(beta)):
        own_loss, own_gap, violations[row] = _row_terms(loss, row, residuals[row], beta[row])
        total += own_loss
        gap += own_gap
    return total, gap


@inlined
def is_held(loss: Loss, residual: Any, beta: Any, violation: Any, margin: float) -> Any:
    """Say whether a variable lies at zero or at a bound, where its residual holds it by this margin."""
    is_at_corner = (beta == 0.0) | (not loss.is_squared)
    return (violation == 0.0) & (abs(abs(residual) - loss.epsilon) > margin) & is_at_corner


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
            if is_held(loss, residual, beta[row], violation, margin):
                continue
            # Each kept row takes a random place: in a fixed order, the sweeps converge far more slowly.
            draw = draw * 48271 % (2**31 - 1)
            place = draw * (n_kept + 1) >> 31
            active[n_kept] = active[place]
            active[place] = row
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
def _smoothed_slope(loss: Loss, row: int, residual: float, sharpness: float) -> tuple[float, float]:
    """Return the slope of a row's smoothed loss, which is its β; and its cost if the loss is curved there."""
    share = soft_threshold(residual, loss.epsilon) * sharpness
    cap = np.inf if loss.is_squared else 1.0
    lower = loss.lower[row]
    upper = loss.upper[row]
    cost = upper if residual > 0.0 else -lower
    is_curved = (abs(share) < cap) & (abs(residual) >= loss.epsilon)
    return cost * min(max(share, -cap), cap), cost if is_curved else 0.0


@compiled_in_any_order
def write_slopes(loss: Loss, residuals: Vector, smoothing: float, beta: Vector, curvatures: Vector) -> None:
    """Write the smoothed loss's slopes, and its curvatures times the smoothing."""
    sharpness = 1.0 / smoothing
    for row in range(len(beta)):
        beta[row], curvatures[row] = _smoothed_slope(loss, row, residuals[row], sharpness)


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
            beta, cost = _smoothed_slope(loss, row, residuals[row] - length * moves[row], sharpness)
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
