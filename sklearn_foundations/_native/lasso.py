"""Minimising a quadratic with the L1 penalty. `_solvers/primal/lasso.py` states the problem."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_foundations._native.cholesky import damped_factor, delete_variable, divide_in_place
from sklearn_foundations._native.compilation import compiled, compiled_in_any_order, inlined, subroutine
from sklearn_foundations._native.linear_svm import insert_at_random, soft_threshold
from sklearn_foundations._native.rows import DesignRows, add_row, entry, extent
from sklearn_foundations._native.types import Indices, Matrix, Vector

#: The quadratic counts as minimised once its error has fallen to this share. With a Hessian, going on to the
#: second costs little.
SWEEP_SHARE = 0.02
HESSIAN_SHARE = 2e-4
#: Fewer sweeps than this seldom minimise it.
LEAST_SWEEPS = 3
#: A variable's own Newton step may move a score this far. Beyond that, it may add the second share of the
#: variable's size, or take the third, so that one outlying entry does not hold it back.
LONGEST_MOVE = 10.0
MOST_GROWTH = 10.0
MOST_DECAY = 0.3
MAX_SUPPORT_STEPS = 20
SWEEPS_PER_SUPPORT_STEP = 10
#: One descent on the support reads at most about this many entries of its factors.
MOST_FACTOR_ENTRIES = 2**28
#: Proximal Newton's method ends after this many steps in a row whose gain is lost in rounding.
MAX_STALLS = 20


class Quadratic(NamedTuple):
    """Each variable is the weight of one column in one score. The vectors have an entry for each variable."""

    scores: Indices
    columns: Indices
    start: Vector
    gradient: Vector
    l1: Vector
    #: The Hessian's diagonal, and the part of that which does not come from the loss.
    diagonal: Vector
    damping: Vector
    #: For each score and sample, as in `Terms`.
    curvatures: Matrix
    couplings: Matrix


@inlined
def least_subgradient(gradient: Any, weights: Any, l1: Any) -> Any:
    """Of numbers, or of arrays."""
    at_zero = np.minimum(np.maximum(-gradient, -l1), l1)
    return gradient + l1 * np.sign(weights) + (weights == 0.0) * at_zero


@compiled
def lasso_error(gradient: Vector, values: Vector, l1: Vector, diagonal: Vector) -> float:
    """Return about twice what a step along each variable would gain, summed."""
    error = 0.0
    for variable, value in enumerate(values):
        error += least_subgradient(gradient[variable], value, l1[variable]) ** 2 / diagonal[variable]
    return error


@compiled_in_any_order
def write_diagonal(transposed: DesignRows, model: Quadratic, diagonals: Matrix) -> None:
    """Add the loss's curvature to the damping, which must hold the penalty's, and raise both if need be."""
    for variable, score in enumerate(model.scores):
        start, n_entries = extent(transposed, model.columns[variable])
        squares = largest = 0.0
        for k in range(n_entries):
            sample, value = entry(transposed, start, k)
            squares += diagonals[score, sample] * value * value
            largest = abs(value) if abs(value) > largest else largest
        # The loss may be flat on all the rows of a rare feature. This floor bounds its step, and vanishes at
        # the optimum.
        weight = model.start[variable]
        slope = least_subgradient(model.gradient[variable], weight, model.l1[variable])
        move = LONGEST_MOVE + (MOST_GROWTH if slope * weight < 0.0 else MOST_DECAY) * abs(weight) * largest
        floor = abs(slope) * largest / move + 1e-300
        model.diagonal[variable] = max(squares + model.damping[variable], floor)
        model.damping[variable] = model.diagonal[variable] - squares


@subroutine
def starting_point(model: Quadratic) -> Vector:
    point = np.zeros(len(model.start) + model.curvatures.size + model.couplings.shape[1])
    for variable, value in enumerate(model.start):
        point[variable] = value
    return point


@subroutine
def parts(model: Quadratic, point: Vector) -> tuple[Vector, Matrix, Vector]:
    """A *point* joins the variables, their moves of the scores, and Σ couplings · moves."""
    first = len(model.start)
    last = first + model.curvatures.size
    return point[:first], point[first:last].reshape(model.curvatures.shape), point[last:]


class History(NamedTuple):
    """What sweeps carry from one call to the next. Each count is an array of one entry, so it can change."""

    last_point: Vector
    n_gains: Indices
    draw: Indices


@subroutine
def no_history(point: Vector) -> History:
    return History(point.copy(), np.zeros(1, np.intp), np.ones(1, np.intp))


@compiled
def minimise_by_columns(
    transposed: DesignRows, model: Quadratic, point: Vector, history: History, n_sweeps: int, aim: float
) -> bool:
    """Take at most so many sweeps over the columns, and say whether the error is then within `aim`.

    Each sweep has a fresh random order. It starts beyond the last point, by Nesterov's momentum, which
    restarts if it ends higher.
    """
    order = np.empty(len(model.start), np.intp)
    last, n_gains, draw = history
    trial = np.empty(len(point))
    least = _value(model, *parts(model, point))
    for _ in range(n_sweeps):
        momentum = max(n_gains[0] - 1, 0) / (n_gains[0] + 2)
        for i in range(len(point)):
            trial[i] = point[i] + momentum * (point[i] - last[i])
        for variable in range(len(order)):
            draw[0] = insert_at_random(order, variable, variable, draw[0])
        values, moves, coupled = parts(model, trial)
        error = _sweep_columns(transposed, model, order, values, moves, coupled)
        reached = _value(model, values, moves, coupled)
        if momentum and not reached <= least:
            n_gains[0] = 0
            continue
        for i in range(len(point)):
            last[i] = point[i]
            point[i] = trial[i]
        least = reached
        n_gains[0] += 1
        if error <= aim:
            return True
    return False


@inlined
def _crosses(value: float, change: float, l1: float) -> bool:
    return l1 > 0.0 and value * (value + change) < 0.0


@subroutine
def _support(values: Vector, l1: Vector) -> Indices:
    """Return the variables at which the penalty is smooth."""
    support = np.empty(len(values), np.intp)
    size = 0
    for variable, value in enumerate(values):
        support[size] = variable
        size += value != 0.0 or l1[variable] == 0.0
    return support[:size]


@compiled_in_any_order
def _value(model: Quadratic, values: Vector, moves: Matrix, coupled: Vector) -> float:
    total = 0.0
    for variable, start in enumerate(model.start):
        step = values[variable] - start
        total += step * (model.gradient[variable] + 0.5 * model.damping[variable] * step)
        total += model.l1[variable] * (abs(values[variable]) - abs(start))
    bend = 0.0
    for score in range(len(moves)):
        for sample in range(moves.shape[1]):
            bend += model.curvatures[score, sample] * moves[score, sample] ** 2
    for sample in range(len(coupled)):
        bend -= coupled[sample] ** 2
    return total + 0.5 * bend


@compiled_in_any_order
def _sweep_columns(
    transposed: DesignRows, model: Quadratic, order: Indices, values: Vector, moves: Matrix, coupled: Vector
) -> float:
    """Minimise along each variable, and return twice the gain."""
    error = 0.0
    for variable in order:
        column = model.columns[variable]
        score = model.scores[variable]
        old = values[variable]
        slope = model.gradient[variable] + model.damping[variable] * (old - model.start[variable])
        slope += _weighted_dot(transposed, column, model.curvatures[score], moves[score])
        if len(coupled):
            slope -= _weighted_dot(transposed, column, model.couplings[score], coupled)
        curvature = model.diagonal[variable]
        values[variable] = soft_threshold(curvature * old - slope, model.l1[variable]) / curvature
        change = values[variable] - old
        if change != 0.0:
            error += curvature * change * change
            add_row(transposed, column, change, moves[score])
            if len(coupled):
                _add_weighted(transposed, column, change, model.couplings[score], coupled)
    return error


@compiled_in_any_order
def _weighted_dot(rows: DesignRows, row: int, factors: Vector, vector: Vector) -> float:
    start, n_entries = extent(rows, row)
    total = 0.0
    for k in range(n_entries):
        column, value = entry(rows, start, k)
        total += value * factors[column] * vector[column]
    return total


@compiled_in_any_order
def _add_weighted(rows: DesignRows, row: int, amount: float, factors: Vector, total: Vector) -> None:
    start, n_entries = extent(rows, row)
    for k in range(n_entries):
        column, value = entry(rows, start, k)
        total[column] += amount * value * factors[column]


@subroutine
def minimise_by_hessian(hessian: Matrix, model: Quadratic, values: Vector, aim: float) -> None:
    """Sweeps find the signs, and a Newton step on the support then copes with any conditioning."""
    gradient = model.gradient.copy()
    _update_gradient(hessian, model.start, values, gradient)
    for n_steps in range(MAX_SUPPORT_STEPS):
        _sweep_hessian(hessian, model.l1, values, gradient)
        # Between nearly equal columns, no single variable can gain much. So one Newton step is always taken.
        if n_steps and lasso_error(gradient, values, model.l1, model.diagonal) <= aim:
            return
        last = values.copy()
        _descend_on_support(hessian, model.l1, values, gradient)
        _update_gradient(hessian, last, values, gradient)


@compiled_in_any_order
def _update_gradient(hessian: Matrix, last: Vector, values: Vector, gradient: Vector) -> None:
    for variable, value in enumerate(values):
        change = value - last[variable]
        if change != 0.0:
            for other in range(len(values)):
                gradient[other] += change * hessian[variable, other]


@compiled_in_any_order
def _sweep_hessian(hessian: Matrix, l1: Vector, values: Vector, gradient: Vector) -> None:
    """Minimise along each variable a few times, and keep the gradient up to date."""
    for _ in range(SWEEPS_PER_SUPPORT_STEP):
        for variable, old in enumerate(values):
            curvature = hessian[variable, variable]
            values[variable] = soft_threshold(curvature * old - gradient[variable], l1[variable]) / curvature
            change = values[variable] - old
            if change != 0.0:
                for other in range(len(values)):
                    gradient[other] += change * hessian[variable, other]


@compiled
def _descend_on_support(hessian: Matrix, l1: Vector, values: Vector, gradient: Vector) -> None:
    """Take a Newton step as far as the first variable that reaches zero, and go on without that one."""
    support = _support(values, l1)
    size = len(support)
    if size == 0:
        return
    descent = np.empty(size)
    for i, variable in enumerate(support):
        descent[i] = -gradient[variable] - l1[variable] * np.sign(values[variable])
    factor = _factor_on(hessian, support)
    for _ in range(min(MOST_FACTOR_ENTRIES // size**2, size)):
        step = descent[:size].copy()
        divide_in_place(factor, step)
        length = 1.0
        first = -1
        for i in range(size):
            value = values[support[i]]
            if _crosses(value, length * step[i], l1[support[i]]):
                length = -value / step[i]
                first = i
        for i in range(size):
            values[support[i]] += length * step[i]
        if first < 0:
            return
        values[support[first]] = 0.0
        delete_variable(factor, size, first)
        size -= 1
        for i in range(size):
            support[i] = support[i + (i >= first)]
            descent[i] = (1.0 - length) * descent[i + (i >= first)]


@subroutine
def _factor_on(hessian: Matrix, support: Indices) -> Matrix:
    block = np.zeros((len(support), len(support)))
    sizes = np.empty(len(support))
    for i, variable in enumerate(support):
        sizes[i] = hessian[variable, variable]
        for j in range(i + 1):
            block[i, j] = hessian[variable, support[j]]
    return damped_factor(block, np.zeros(len(support)), sizes)
