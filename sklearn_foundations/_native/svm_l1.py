"""Proximal Newton steps for the squared hinge with the L1 penalty, on a small table.

`_solvers/primal/svm_l1.py` states the problem. `proximal_newton.py` has the method for any table and loss.
"""

from typing import NamedTuple

import numpy as np

from sklearn_foundations._native import lasso
from sklearn_foundations._native.compilation import compiled, compiled_in_any_order, subroutine
from sklearn_foundations._native.lasso import Quadratic
from sklearn_foundations._native.linear_svm import Loss, best_length, smoothed_slope
from sklearn_foundations._native.rows import (
    SPARSE_PRODUCT_COST,
    DesignRows,
    add_row,
    add_scatter,
    combination,
    entry,
    extent,
    nonzero_rows,
)
from sklearn_foundations._native.types import Indices, Matrix, Vector

#: The working set may double in each step, and may always gain this many weights.
LEAST_GROWTH = 20
N_BISECTIONS = 12
#: From w = 0, the penalty's strength follows this share of the steepest slope down to 1. Along that path
#: the weights stay sparse.
PATH_SHARE = 0.4
#: Ctrl-C works only between calls, so a step on more weights than this ends its call.
MOST_QUICK_WEIGHTS = 300
#: Objectives that differ by less than this share are equal but for rounding.
ROUNDING = 2.0**-48


class L1Problem(NamedTuple):
    rows: DesignRows
    #: The same table by its columns, with x₀ last.
    columns: DesignRows
    x0: float
    loss: Loss
    l1: Vector


class SweepLimits(NamedTuple):
    """A step sweeps the columns until that has cost as much as their Hessian, within these limits."""

    entry_cost: float
    most_sweeps: int
    most_hessian_weights: int


class L1Progress(NamedTuple):
    objective: float
    #: The largest entry of the least subgradient.
    violation: float
    #: A step minimises the loss plus this many times the penalty.
    strength: float
    #: The last steps whose gain was lost in rounding.
    n_stalls: int
    has_swept: bool
    has_used_hessian: bool


@subroutine
def is_worth_certifying(objective: float, violation: float, norm: float, relative_gap: float) -> bool:
    """Away from w = 0, the gap is about the violation times ‖w‖₁, or a little less."""
    return violation * (norm if norm else 1.0) <= 3.0 * relative_gap * objective


@compiled
def l1_steps(
    problem: L1Problem,
    limits: SweepLimits,
    weights: Vector,
    residuals: Vector,
    progress: L1Progress,
    relative_gap: float,
    most_steps: int,
) -> tuple[L1Progress, int]:
    """Move the weights and residuals to the next point that is worth certifying. Count the steps too."""
    last_objective, _, strength, n_stalls, has_swept, has_used_hessian = progress
    slopes = np.empty(len(residuals))
    curvatures = np.empty((1, len(residuals)))
    n_steps = 0
    while True:
        loss = _write_derivatives(problem.loss, residuals, slopes, curvatures[0])
        gradient = combination(problem.rows, problem.x0, slopes, len(weights))
        norm, violation, steepest = _sizes(problem.l1, weights, gradient)
        objective = loss + norm
        if n_steps:
            has_gained = strength > 1.0 or objective < (1.0 - ROUNDING) * last_objective
            n_stalls = 0 if has_gained else n_stalls + 1
        is_near = n_steps > 0 and is_worth_certifying(objective, violation, norm, relative_gap)
        if n_steps == most_steps or is_near or n_stalls > lasso.MAX_STALLS:
            return L1Progress(objective, violation, strength, n_stalls, has_swept, has_used_hessian), n_steps
        strength = max(min(strength, PATH_SHARE * steepest), 1.0)
        columns = _working_set(weights, gradient, strength, len(residuals))
        model = _quadratic(problem, columns, weights, gradient, curvatures, strength)
        point = lasso.starting_point(model)
        n_sweeps = _sweeps_before_hessian(problem, limits, model)
        has_swept |= n_sweeps > 0
        has_used_hessian |= _minimise(problem, limits, model, point, n_sweeps)
        _move_towards(problem.loss, model, point, weights, residuals)
        last_objective = objective
        n_steps += 1
        if len(columns) > MOST_QUICK_WEIGHTS:
            most_steps = n_steps


@subroutine
def _sizes(l1: Vector, weights: Vector, gradient: Vector) -> tuple[float, float, float]:
    """Return the penalty, and the largest entries of the least subgradient and of the gradient."""
    norm = violation = steepest = 0.0
    for column, weight in enumerate(weights):
        norm += l1[column] * abs(weight)
        violation = max(violation, abs(lasso.least_subgradient(gradient[column], weight, l1[column])))
        steepest = max(steepest, l1[column] * abs(gradient[column]))
    return norm, violation, steepest


@compiled_in_any_order
def _write_derivatives(loss: Loss, residuals: Vector, slopes: Vector, curvatures: Vector) -> float:
    """Write the loss's derivatives by each score, and return its total."""
    total = 0.0
    for row in range(len(residuals)):
        beta, cost = smoothed_slope(loss, row, residuals[row], 2.0)
        slopes[row] = -beta
        curvatures[row] = 2.0 * cost
        total += 0.5 * beta * residuals[row]
    return total


@subroutine
def _working_set(weights: Vector, gradient: Vector, strength: float, n_rows: int) -> Indices:
    """Return the columns that have weight, the steepest of those that the penalty cannot hold, and x₀."""
    waiting = np.empty(len(weights))
    n_waiting = n_kept = 0
    low = high = strength
    for column in range(len(weights) - 1):
        if weights[column] != 0.0:
            n_kept += 1
        elif abs(gradient[column]) > strength:
            waiting[n_waiting] = abs(gradient[column])
            high = max(high, abs(gradient[column]))
            n_waiting += 1
    # Some optimum has no more weights than rows. With many more, the model's minimum is hard to find.
    room = max(min(n_kept, (n_rows - n_kept) // 2), LEAST_GROWTH)
    for _ in range(N_BISECTIONS if n_waiting > room else 0):
        middle = 0.5 * (low + high)
        n_above = 0
        for position in range(n_waiting):
            n_above += waiting[position] > middle
        low, high = (middle, high) if n_above >= room else (low, middle)
    is_chosen = np.ones(len(weights))
    for column in range(len(weights) - 1):
        is_chosen[column] = (weights[column] != 0.0) | (abs(gradient[column]) > low)
    return nonzero_rows(is_chosen)


@subroutine
def _quadratic(
    problem: L1Problem,
    columns: Indices,
    weights: Vector,
    gradient: Vector,
    curvatures: Matrix,
    strength: float,
) -> Quadratic:
    size = len(columns)
    model = Quadratic(
        np.zeros(size, np.intp),
        columns,
        np.empty(size),
        np.empty(size),
        np.empty(size),
        np.empty(size),
        np.zeros(size),
        curvatures,
        np.zeros((0, 0)),
    )
    for variable, column in enumerate(columns):
        model.start[variable] = weights[column]
        model.gradient[variable] = gradient[column]
        model.l1[variable] = strength * problem.l1[column]
    lasso.write_diagonal(problem.columns, model, curvatures)
    return model


@subroutine
def _sweeps_before_hessian(problem: L1Problem, limits: SweepLimits, model: Quadratic) -> int:
    size = len(model.columns)
    if size > limits.most_hessian_weights:
        return limits.most_sweeps
    entries = 0.0
    for column in model.columns:
        entries += extent(problem.columns, column)[1]
    row_entries = entries / model.curvatures.size
    row_cost = min(size**2, SPARSE_PRODUCT_COST * row_entries**2) + limits.entry_cost * row_entries
    hessian_cost = len(nonzero_rows(model.curvatures[0])) * row_cost + size**3
    n_sweeps = int(hessian_cost / (2.0 * limits.entry_cost * entries + 1.0))
    return min(n_sweeps, limits.most_sweeps) if n_sweeps >= lasso.LEAST_SWEEPS else 0


@subroutine
def _minimise(
    problem: L1Problem, limits: SweepLimits, model: Quadratic, point: Vector, n_sweeps: int
) -> bool:
    """Move the point to about the model's minimum, and say whether that took the Hessian."""
    error = lasso.lasso_error(model.gradient, model.start, model.l1, model.diagonal)
    history = lasso.no_history(point)
    if lasso.minimise_by_columns(problem.columns, model, point, history, n_sweeps, lasso.SWEEP_SHARE * error):
        return False
    if len(model.columns) > limits.most_hessian_weights:
        return False
    values, moves, _ = lasso.parts(model, point)
    swept = values.copy()
    lasso.minimise_by_hessian(_hessian(problem, model), model, values, lasso.HESSIAN_SHARE * error)
    for variable, column in enumerate(model.columns):
        if values[variable] != swept[variable]:
            add_row(problem.columns, column, values[variable] - swept[variable], moves[0])
    return True


@subroutine
def _hessian(problem: L1Problem, model: Quadratic) -> Matrix:
    size = len(model.columns)
    hessian = np.zeros((size, size))
    curvatures = model.curvatures[0]
    add_scatter(_narrowed(problem, model.columns, curvatures), problem.x0, curvatures, hessian)
    for i in range(size):
        hessian[i, i] = model.diagonal[i]
        for j in range(i):
            hessian[j, i] = hessian[i, j]
    return hessian


@subroutine
def _narrowed(problem: L1Problem, columns: Indices, curvatures: Vector) -> DesignRows:
    """Return sparse rows of only these columns, without x₀. Rows without curvature are left empty."""
    places = np.full(len(problem.l1), -1, np.int32)
    room = np.uintp(1)
    for place in range(len(columns) - 1):
        places[columns[place]] = place
        room += extent(problem.columns, columns[place])[1]
    data = np.empty(np.intp(room))
    indices = np.empty(len(data), np.int32)
    starts = np.zeros(len(curvatures) + 1, np.intp)
    n_kept = np.uintp(0)
    for row, curvature in enumerate(curvatures):
        if curvature != 0.0:
            start, n_entries = extent(problem.rows, row)
            for k in range(n_entries):
                column, data[n_kept] = entry(problem.rows, start, k)
                indices[n_kept] = places[column]
                n_kept += np.uintp(places[column] >= 0)
        starts[row + 1] = n_kept
    return data, indices, starts


@subroutine
def _move_towards(loss: Loss, model: Quadratic, point: Vector, weights: Vector, residuals: Vector) -> None:
    """Search along the step, with the penalty replaced by its chord, which lies above it."""
    values, moves, _ = lasso.parts(model, point)
    chord = promised = 0.0
    for variable, start in enumerate(model.start):
        rise = model.l1[variable] * (abs(values[variable]) - abs(start))
        chord += rise
        promised -= rise + model.gradient[variable] * (values[variable] - start)
    if not promised > 0.0:
        return
    length = min(best_length(loss, residuals, moves[0], 0.5, chord, 0.0, 0.3 * promised), 1.0)
    for variable, column in enumerate(model.columns):
        weights[column] = values[variable] + (1.0 - length) * (model.start[variable] - values[variable])
    for row in range(len(residuals)):
        residuals[row] -= length * moves[0, row]
