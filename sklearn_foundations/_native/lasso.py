"""Coordinate descent on a quadratic with the L1 penalty. `_solvers/primal/lasso.py` states the problem."""

from typing import NamedTuple

from sklearn_foundations._native.compilation import compiled_in_any_order
from sklearn_foundations._native.linear_svm import soft_threshold
from sklearn_foundations._native.rows import DesignRows, add_row, entry, extent
from sklearn_foundations._native.types import Indices, Matrix, Vector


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


@compiled_in_any_order
def write_column_sizes(
    transposed: DesignRows, scores: Indices, columns: Indices, factors: Matrix, sizes: Matrix
) -> None:
    """Write each variable's Σ factor · x², and below it the largest |x|."""
    for variable, score in enumerate(scores):
        start, n_entries = extent(transposed, columns[variable])
        total = largest = 0.0
        for k in range(n_entries):
            sample, value = entry(transposed, start, k)
            total += factors[score, sample] * value * value
            largest = abs(value) if abs(value) > largest else largest
        sizes[0, variable] = total
        sizes[1, variable] = largest


@compiled_in_any_order
def sweep_columns(
    transposed: DesignRows, model: Quadratic, order: Indices, values: Vector, moves: Matrix, coupled: Vector
) -> float:
    """Minimise along each variable, and return twice the gain. `coupled` is Σ couplings · moves."""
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


@compiled_in_any_order
def sweep_hessian(hessian: Matrix, l1: Vector, values: Vector, gradient: Vector) -> None:
    """Minimise along each variable, and keep the gradient up to date."""
    for variable, old in enumerate(values):
        curvature = hessian[variable, variable]
        values[variable] = soft_threshold(curvature * old - gradient[variable], l1[variable]) / curvature
        change = values[variable] - old
        if change != 0.0:
            for other in range(len(values)):
                gradient[other] += change * hessian[variable, other]
