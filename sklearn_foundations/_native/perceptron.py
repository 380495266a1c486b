"""The perceptron's passes over the rows. The intercept is the last weight."""

import math

from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.rows import DesignRows, add_row, dot_row, entry, extent
from sklearn_foundations._native.types import Indices, Matrix, Vector

#: A score below this share of its terms' sizes is summed from left to right, so that its sign is the same for
#: dense and sparse rows, and in training and prediction.
NEAR_TIE = 1e-9


@compiled
def pla_sweep(
    rows: DesignRows, signs: Vector, visits: Indices, weights: Vector, rate: float, x0: float, log: Indices
) -> tuple[int, int]:
    """Visit rows, and correct each mistake by w ← w + η y x, until one is met that `log` has no room for.

    Return how many visits were completed and how many were mistakes; `log` gets those visits' positions.
    """
    n_updates = 0
    for position, row in enumerate(visits):
        product, size = dot_row(rows, row, weights)
        if abs(product + weights[-1]) < NEAR_TIE * size:
            product = _ordered_dot(rows, row, weights)
        score = product + weights[-1]
        # sign(0) is −1. A row that is not finite counts as wrong, so that it shows in the weights.
        if ((score > 0.0) != (signs[row] > 0.0)) | (not abs(score) < math.inf):
            if n_updates == len(log):
                return position, n_updates
            add_row(rows, row, rate * signs[row], weights)
            weights[-1] += rate * signs[row] * x0
            log[n_updates] = position
            n_updates += 1
    return len(visits), n_updates


@compiled
def add_errors(
    strip: tuple[DesignRows, Vector, Vector],
    iterates: Matrix,
    intercepts: Vector,
    products: Matrix,
    size: float,
    errors: Vector,
) -> None:
    """Add each iterate's weighted mistakes, from BLAS's `products`, in which Σ |wⱼxⱼ| is at most `size`."""
    rows, signs, row_weights = strip
    for row, weight in enumerate(row_weights):
        n_near_ties = 0
        for k in range(len(errors)):
            n_near_ties += abs(products[row, k] + intercepts[k]) < NEAR_TIE * size
        for k in range(len(errors) if n_near_ties else 0):
            if abs(products[row, k] + intercepts[k]) < NEAR_TIE * size:
                products[row, k] = _ordered_dot(rows, row, iterates[k])
        is_positive = signs[row] > 0.0
        for k in range(len(errors)):
            errors[k] += weight if (products[row, k] + intercepts[k] > 0.0) != is_positive else 0.0


@compiled
def _ordered_dot(rows: DesignRows, row: int, weights: Vector) -> float:
    start, n_entries = extent(rows, row)
    total = 0.0
    for k in range(n_entries):
        column, value = entry(rows, start, k)
        total += value * weights[column]
    return total
