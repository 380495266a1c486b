"""Coordinate descent on a quadratic with the L1 penalty. `_solvers/primal/lasso.py` states the problem."""

from typing import NamedTuple

from sklearn_foundations._native.compilation import compiled_in_any_order
from sklearn_foundations._native.linear_svm import soft_threshold
from sklearn_foundations._native.rows import DesignRows, entry, extent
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
def write_weighted_squares(
    transposed: DesignRows, scores: Indices, columns: Indices, factors: Matrix, totals: Vector
) -> None:
    for variable, score in enumerate(scores):
        start, n_entries = extent(transposed, columns[variable])
        total = 0.0
        for k in range(n_entries):
            sample, value = entry(transposed, start, k)
            total += factors[score, sample] * value * value
        totals[variable] = total


@compiled_in_any_order
def sweep_columns(
    transposed: DesignRows, model: Quadratic, order: Indices, values: Vector, moves: Matrix, coupled: Vector
) -> float:
    """Minimise along each variable, and return twice the gain. `coupled` is Σ couplings · moves."""
    error = 0.0
    for variable in order:
        start, n_entries = extent(transposed, model.columns[variable])
        score = model.scores[variable]
        old = values[variable]
        slope = model.gradient[variable] + model.damping[variable] * (old - model.start[variable])
        for k in range(n_entries):
            sample, value = entry(transposed, start, k)
            slope += value * model.curvatures[score, sample] * moves[score, sample]
            if len(coupled):
                slope -= value * model.couplings[score, sample] * coupled[sample]
        curvature = model.diagonal[variable]
        values[variable] = soft_threshold(curvature * old - slope, model.l1[variable]) / curvature
        change = values[variable] - old
        if change != 0.0:
            error += curvature * change * change
            for k in range(n_entries):
                sample, value = entry(transposed, start, k)
                moves[score, sample] += change * value
                if len(coupled):
                    coupled[sample] += change * value * model.couplings[score, sample]
    return error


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
