"""The parts of the linear SVM's Newton method, and their loop for a small table.

`_solvers/primal/newton.py` states the method, and has the loop for a large table.
"""

import math
from typing import NamedTuple

import numpy as np

from sklearn_foundations._native.cholesky import damped_factor, divide_in_place
from sklearn_foundations._native.compilation import compiled, compiled_in_any_order, inlined, subroutine
from sklearn_foundations._native.linear_svm import (
    Loss,
    Measures,
    Tolerance,
    allowed_gap,
    best_length,
    may_be_met,
    per_cost,
    smoothed_slope,
    sum_row_terms,
)
from sklearn_foundations._native.rows import DesignRows, add_scatter, combination, scores_of
from sklearn_foundations._native.types import Matrix, Vector

#: The factor that the smoothing gets after so many Newton steps. After more, it stays.
FACTOR_BY_STEPS = (0.1, 0.1, 0.1, 0.3, 0.3, 0.3, 0.3)
#: The least smoothing, relative to the residuals.
LEAST_SMOOTHING = 1e-10
#: The targets move once Newton's method promises less than this share of what their last move was worth.
INNER_SHARE = 0.1
#: A step stalls if it gains less than this share of the objective. The method ends after so many in a row.
LEAST_GAIN = 2.0**-78
MAX_STALLS = 5


class Iterate(NamedTuple):
    """The functions below change these in place."""

    #: For each weight: itself, Σ βx, and the gradient of the smoothed objective.
    weights: Vector
    combined: Vector
    gradient: Vector
    #: For each row: the residual from its own target, and from the moved one.
    residuals: Vector
    moved: Vector
    #: The smoothed loss's slope, and its curvature times the smoothing.
    beta: Vector
    curvatures: Vector
    #: The β by which the target was last moved.
    multipliers: Vector


class Smoothing(NamedTuple):
    """The state of the method of multipliers."""

    #: The width of the parabola beyond the loss's own, and the least that rounding allows.
    added: float
    least: float
    #: The Newton steps since the targets moved, and whether those have reached the smoothed minimum.
    n_steps: int
    is_solved: bool
    n_stalls: int


class RunningHessian(NamedTuple):
    """XᵀDX. From one step to the next, only the rows that enter or leave change it."""

    curvatures: Vector
    scatter: Matrix
    #: A running sum keeps the rounding errors of the largest values that its diagonal has had.
    peak: Vector


@inlined
def total_smoothing(loss: Loss, added: float) -> float:
    """The squared loss is a parabola already."""
    return added + 0.5 * loss.is_squared


@inlined
def _worthwhile(loss: Loss, added: float) -> float:
    """Return this smoothing, unless the loss has more of its own."""
    return added if added > total_smoothing(loss, 0.0) else 0.0


@subroutine
def _place_targets(loss: Loss, point: Iterate, multipliers: Vector, added: float) -> None:
    for row, multiplier in enumerate(multipliers):
        point.multipliers[row] = multiplier
        point.moved[row] = point.residuals[row] + added * per_cost(loss, row, multiplier)


@compiled_in_any_order
def first_smoothing(loss: Loss, point: Iterate, multipliers: Vector, least: float) -> Smoothing:
    """Smooth the hinge as widely as the residuals lie, and move the targets by these multipliers."""
    total_cost = total_size = 0.0
    for row in range(len(multipliers)):
        cost = max(loss.upper[row], -loss.lower[row])
        total_cost += cost
        total_size += cost * abs(point.residuals[row])
    spread = total_size / total_cost if total_size else 1.0
    added = _worthwhile(loss, least if loss.is_squared else max(least, spread))
    _place_targets(loss, point, multipliers, added)
    return Smoothing(added, LEAST_SMOOTHING * spread, 0, False, 0)


@compiled_in_any_order
def update_slopes(loss: Loss, point: Iterate, smoothing: Smoothing) -> Vector:
    """Return the changes of β. Most rows keep theirs, so Σ βx is quicker to update than to sum afresh."""
    sharpness = 1.0 / total_smoothing(loss, smoothing.added)
    changes = np.empty(len(point.beta))
    for row in range(len(changes)):
        beta, point.curvatures[row] = smoothed_slope(loss, row, point.moved[row], sharpness)
        changes[row] = beta - point.beta[row]
        point.beta[row] = beta
    return changes


@compiled_in_any_order
def measure(loss: Loss, penalties: Vector, point: Iterate, change: Vector) -> Measures:
    """Add the change of Σ βx, and write the gradient."""
    norm = gradient_norm = 0.0
    for column, penalty in enumerate(penalties):
        point.combined[column] += change[column]
        point.gradient[column] = penalty * point.weights[column] - point.combined[column]
        norm += penalty * point.weights[column] ** 2
        gradient_norm += penalty * point.gradient[column] ** 2
    total, gap, violation = sum_row_terms(loss, point.residuals, point.beta)
    return Measures(0.5 * norm + total, gap, violation, 0.5 * gradient_norm)


@subroutine
def is_stuck(smoothing: Smoothing, found: Measures) -> bool:
    return smoothing.n_stalls >= MAX_STALLS or not math.isfinite(found.primal)


@subroutine
def are_targets_due(smoothing: Smoothing, found: Measures, tolerance: Tolerance) -> bool:
    is_near = found.violation <= tolerance.violation and found.gap <= 0.3 * allowed_gap(
        tolerance, found.primal
    )
    return smoothing.is_solved and not is_near


@compiled
def move_targets(loss: Loss, point: Iterate, smoothing: Smoothing) -> Smoothing:
    """Move each target by its β, and smooth less if the last minimum took few steps."""
    factor = FACTOR_BY_STEPS[smoothing.n_steps] if smoothing.n_steps < len(FACTOR_BY_STEPS) else 1.0
    added = _worthwhile(loss, max(factor * smoothing.added, smoothing.least))
    _place_targets(loss, point, point.beta, added)
    n_stalls = 0 if added < smoothing.added else smoothing.n_stalls
    return Smoothing(added, smoothing.least, 0, False, n_stalls)


@compiled_in_any_order
def take_step(
    loss: Loss,
    penalties: Vector,
    point: Iterate,
    smoothing: Smoothing,
    found: Measures,
    step: Vector,
    moves: Vector,
) -> Smoothing:
    """Go to the minimum along a step, which changes the scores by `moves`."""
    decrement = slope = bend = 0.0
    for column, penalty in enumerate(penalties):
        decrement -= point.gradient[column] * step[column]
        slope += penalty * point.weights[column] * step[column]
        bend += penalty * step[column] ** 2
    total = total_smoothing(loss, smoothing.added)
    length = best_length(loss, point.moved, moves, total, slope, bend, 1e-3 * decrement)
    for column in range(len(step)):
        point.weights[column] += length * step[column]
    for row in range(len(moves)):
        point.residuals[row] -= length * moves[row]
        point.moved[row] -= length * moves[row]
    is_solved = False
    if smoothing.added:
        is_exact = abs(length - 1.0) < 1e-6
        is_solved = is_exact or decrement <= INNER_SHARE * min(found.gap, _dual_gain(loss, point, smoothing))
    n_stalls = 0 if length * decrement > LEAST_GAIN * found.primal else smoothing.n_stalls + 1
    return Smoothing(smoothing.added, smoothing.least, smoothing.n_steps + 1, is_solved, n_stalls)


@compiled_in_any_order
def _dual_gain(loss: Loss, point: Iterate, smoothing: Smoothing) -> float:
    """Return about how much the dual gains from the multipliers to β."""
    gain = 0.0
    for row in range(len(point.beta)):
        change = point.beta[row] - point.multipliers[row]
        gain += change * per_cost(loss, row, change)
    return smoothing.added * gain


@compiled
def step_without_curvature(penalties: Vector, smoothing: float, gradient: Vector) -> Vector:
    """The objective is then linear in a free intercept, which so needs a line search of its own."""
    step = np.empty(len(gradient))
    descent = 0.0
    for column, penalty in enumerate(penalties):
        step[column] = -penalty * gradient[column]
        descent += penalty * gradient[column] ** 2
    if not penalties[-1] and smoothing * abs(gradient[-1]) > descent:
        step.fill(0.0)
        step[-1] = -math.copysign(smoothing, gradient[-1])
    return step


@subroutine
def _step_by_columns(
    rows: DesignRows, x0: float, penalties: Vector, hessian: RunningHessian, point: Iterate, smoothing: float
) -> Vector:
    n_curved = n_changed = 0
    for row in range(len(point.curvatures)):
        n_curved += point.curvatures[row] != 0.0
        n_changed += point.curvatures[row] != hessian.curvatures[row]
    if n_curved == 0:
        return step_without_curvature(penalties, smoothing, point.gradient)
    if n_changed > n_curved:
        hessian.curvatures.fill(0.0)
        hessian.scatter.fill(0.0)
        hessian.peak.fill(0.0)
    changes = np.empty(len(point.curvatures))
    for row in range(len(changes)):
        changes[row] = point.curvatures[row] - hessian.curvatures[row]
        hessian.curvatures[row] = point.curvatures[row]
    add_scatter(rows, x0, changes, hessian.scatter)
    shift = np.empty(len(penalties))
    step = np.empty(len(penalties))
    for column, penalty in enumerate(penalties):
        hessian.peak[column] = max(hessian.peak[column], hessian.scatter[column, column])
        shift[column] = smoothing * penalty
        step[column] = -smoothing * point.gradient[column]
    divide_in_place(damped_factor(hessian.scatter, shift, hessian.peak), step)
    return step


@compiled
def newton_steps(
    rows: DesignRows,
    x0: float,
    loss: Loss,
    penalties: Vector,
    hessian: RunningHessian,
    point: Iterate,
    smoothing: Smoothing,
    tolerance: Tolerance,
    most_steps: int,
) -> tuple[Smoothing, Measures, int]:
    """Go on to the next point that may meet the tolerance, and return the number of steps too."""
    n_steps = 0
    has_moved = False
    while True:
        changes = update_slopes(loss, point, smoothing)
        found = measure(loss, penalties, point, combination(rows, x0, changes, len(penalties)))
        if (
            n_steps == most_steps
            or is_stuck(smoothing, found)
            or (has_moved and may_be_met(tolerance, found))
        ):
            return smoothing, found, n_steps
        has_moved = True
        if are_targets_due(smoothing, found, tolerance):
            smoothing = move_targets(loss, point, smoothing)
            continue
        step = _step_by_columns(rows, x0, penalties, hessian, point, total_smoothing(loss, smoothing.added))
        smoothing = take_step(loss, penalties, point, smoothing, found, step, scores_of(rows, x0, step))
        n_steps += 1
