"""The perceptron's passes over the rows. The intercept is the last weight."""

import math
from typing import NamedTuple

import numpy as np

from sklearn_foundations._native.compilation import compiled, compiled_in_any_order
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


class KernelScores(NamedTuple):
    """Σ βⱼ K(x, xⱼ) for each row x of a matrix, and b. A training row i stands at `places[i]` there."""

    sums: Vector
    intercept: Vector
    places: Indices
    #: Some columns of K, each as a row; and for each place its row here, or −1.
    columns: Matrix
    slots: Indices


@compiled
def kernel_pla_sweep(
    scores: KernelScores,
    signs: Vector,
    visits: Indices,
    rate: float,
    x0: float,
    log: Indices,
    row_weights: Vector,
    errors: Vector,
) -> tuple[int, int]:
    """As `pla_sweep`, but it also ends at a mistake whose column is missing.

    With `row_weights`, `errors` gets the weight of the wrong rows after each update.
    """
    sums, intercept, places, columns, slots = scores
    n_updates = 0
    for position, row in enumerate(visits):
        if (sums[places[row]] + intercept[0] > 0.0) == (signs[row] > 0.0):
            continue
        if n_updates == len(log) or slots[places[row]] < 0:
            return position, n_updates
        step = rate * signs[row]
        column = columns[slots[places[row]]]
        for i in range(len(sums)):
            sums[i] += step * column[i]
        intercept[0] += step * x0
        log[n_updates] = position
        if len(row_weights):
            errors[n_updates] = weight_of_mistakes(scores, signs, row_weights)
        n_updates += 1
    return len(visits), n_updates


@compiled_in_any_order
def weight_of_mistakes(scores: KernelScores, signs: Vector, row_weights: Vector) -> float:
    threshold = -scores.intercept[0]
    total = 0.0
    for i in range(len(row_weights)):
        is_wrong = (scores.sums[np.uintp(scores.places[i])] > threshold) != (signs[i] > 0.0)
        total += row_weights[i] if is_wrong else 0.0
    return total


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
