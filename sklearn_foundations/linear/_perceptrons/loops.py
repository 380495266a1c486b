"""The perceptron's passes over the rows, compiled. The intercept is the last weight."""

import math

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._native.compilation import compiled, inlined
from sklearn_foundations._native.rows import Rows, add_row, dot_row

#: Near a tie the order of a sum decides, and it must be the same for dense and sparse rows.
NEAR_TIE = 1e-9


@compiled
def pla_sweep(
    rows: Rows, signs: Vector, visits: Indices, weights: Vector, rate: float, x0: float, log: Indices
) -> tuple[int, int]:
    """Visit rows, and correct each mistake by w ← w + η y x, until one is met that `log` has no room for.

    Return how many visits were completed and how many were mistakes; `log` gets those visits' positions.
    """
    data, indices, starts = rows
    n_updates = 0
    for position in range(len(visits)):
        row = visits[position]
        # Written out here and in `all_products`: in a function, counting references would outlast the sum.
        product, size = dot_row(data, indices, starts, row, weights, 0)
        if abs(product + weights[-1]) < NEAR_TIE * size:
            product = _ordered_dot(data, indices, starts, row, weights)
        if _is_wrong(product + weights[-1], signs[row]):
            if n_updates == len(log):
                return position, n_updates
            add_row(data, indices, starts, row, rate * signs[row], weights, 0)
            weights[-1] += rate * signs[row] * x0
            log[n_updates] = position
            n_updates += 1
    return len(visits), n_updates


@compiled
def wrong_rows(rows: Rows, signs: Vector, weights: Vector) -> Indices:
    products = all_products(rows, weights)
    wrong = np.empty(len(signs), dtype=np.intp)
    count = 0
    for row in range(len(signs)):
        wrong[count] = row
        count += _is_wrong(products[row] + weights[-1], signs[row])
    return wrong[:count]


@compiled
def all_products(rows: Rows, weights: Vector) -> Vector:
    data, indices, starts = rows
    products = np.empty(len(starts) - 1)
    for row in range(len(products)):
        products[row], size = dot_row(data, indices, starts, row, weights, 0)
        if abs(products[row] + weights[-1]) < NEAR_TIE * size:
            products[row] = _ordered_dot(data, indices, starts, row, weights)
    return products


@compiled
def add_errors(
    rows: Rows,
    signs: Vector,
    row_weights: Vector,
    first: int,
    iterates: Matrix,
    products: Matrix,
    size: float,
    errors: Vector,
) -> None:
    """Add each iterate's weighted mistakes, from BLAS's `products` (at most `size`) for rows `first` on."""
    data, indices, starts = rows
    intercepts = iterates[:, -1].copy()
    for i in range(len(products)):
        row, n_near_ties = first + i, 0
        for k in range(len(errors)):
            n_near_ties += abs(products[i, k] + intercepts[k]) < NEAR_TIE * size
        for k in range(len(errors) if n_near_ties else 0):
            if abs(products[i, k] + intercepts[k]) < NEAR_TIE * size:
                products[i, k] = _ordered_dot(data, indices, starts, row, iterates[k])
        is_positive, weight = signs[row] > 0.0, row_weights[row]
        for k in range(len(errors)):
            errors[k] += weight if (products[i, k] + intercepts[k] > 0.0) != is_positive else 0.0


@inlined
def _is_wrong(score: float, sign: float) -> bool:
    # sign(0) is −1. A row that is not finite counts as wrong, so that it shows in the weights.
    return ((score > 0.0) != (sign > 0.0)) | (not abs(score) < math.inf)


@compiled
def _ordered_dot(data: Vector, indices: Indices | None, starts: Indices, row: int, weights: Vector) -> float:
    """Sum from left to right."""
    start = np.uintp(starts[row])
    total = 0.0
    for k in range(np.uintp(starts[row + 1] - starts[row])):
        total += data[start + k] * weights[k if indices is None else np.uintp(indices[start + k])]
    return total
