"""The updates that go row by row, compiled: PLA and stochastic gradient descent.

Rows come as CSR's three arrays. For dense rows the column indices are None, and Numba compiles that case
apart. The intercept is the last weight, and its feature `x0` is 1, or 0 to leave it at zero.
"""

import math

import numpy as np
from numba import njit
from scipy.sparse import issparse

from sklearn_foundations._compilation import compiled, compiled_in_any_order
from sklearn_foundations._types import Indices, Matrix, Table, Vector

Rows = tuple[Vector, Indices | None, Indices]

#: About this many entries are read between returns to Python, where Ctrl-C and progress bars work.
ENTRIES_PER_CALL = 2**24
#: A heavier row takes this many steps, each longer, so that its time does not grow with its weight.
MAX_REPEATS = 100
LEAST_SCALE = 1e-9
NEAR_TIE = 1e-9
#: A table this small stays in the processor's cache, and needs no fetching.
CACHED_ENTRIES = 2**19
ROWS_FETCHED, ENTRIES_FETCHED, CACHE_LINE = 32, 64, 8


def as_rows(table: Table) -> Rows:
    if issparse(table):
        return table.data, table.indices, table.indptr
    return table.ravel(), None, np.arange(0, table.size + 1, table.shape[1])


def rows_per_call(table: Table) -> int:
    entries = table.nnz if issparse(table) else table.size
    return max(1, int(ENTRIES_PER_CALL / (entries / table.shape[0] + 16)))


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
        if _is_wrong(data, indices, starts, row, signs[row], weights):
            if n_updates == len(log):
                return position, n_updates
            _add_row(data, indices, starts, row, rate * signs[row], weights, 0)
            weights[-1] += rate * signs[row] * x0
            log[n_updates] = position
            n_updates += 1
    return len(visits), n_updates


@compiled
def wrong_rows(rows: Rows, signs: Vector, weights: Vector) -> Indices:
    data, indices, starts = rows
    wrong = np.empty(len(signs), dtype=np.intp)
    count = 0
    for row in range(len(signs)):
        wrong[count] = row
        count += _is_wrong(data, indices, starts, row, signs[row], weights)
    return wrong[:count]


@compiled
def all_products(rows: Rows, weights: Vector) -> Vector:
    data, indices, starts = rows
    products = np.empty(len(starts) - 1)
    for row in range(len(products)):
        products[row] = _tie_safe_dot(data, indices, starts, row, weights)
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


# These two are inlined, and given arrays rather than their tuple, or counting references outlasts the sum.
@njit(inline="always")
def _is_wrong(
    data: Vector, indices: Indices | None, starts: Indices, row: int, sign: float, weights: Vector
) -> bool:
    score = _tie_safe_dot(data, indices, starts, row, weights) + weights[-1]
    # sign(0) is −1. A row that is not finite counts as wrong, so that it shows in the weights.
    return ((score > 0.0) != (sign > 0.0)) | (not abs(score) < math.inf)


@njit(inline="always")
def _tie_safe_dot(data: Vector, indices: Indices | None, starts: Indices, row: int, weights: Vector) -> float:
    product, size = _quick_dot(data, indices, starts, row, weights, 0)
    # Near a tie the order of the sum decides, and it must be the same for dense and sparse rows.
    if abs(product + weights[-1]) < NEAR_TIE * size:
        product = _ordered_dot(data, indices, starts, row, weights)
    return product


@compiled
def sgd_sweep(
    rows: Rows,
    labels: Indices,
    row_weights: Vector,
    visits: Indices,
    weights: Matrix,
    rate: float,
    decay: float,
    clock: float,
    penalty: float,
    intercept_rate: float,
) -> float:
    """Take w ← w − η (∇loss + penalty · w) on each row, once for each unit of its weight.

    η is rate / √(1 + decay · clock), and for the intercept `intercept_rate` times that. The clock counts the
    weight visited, and its new value is returned.
    """
    data, indices, starts = rows
    n_scores, width = weights.shape
    flat, errors = weights.ravel(), np.empty(n_scores)
    # The true coefficients are scale × the stored ones, so that the penalty need not touch them all.
    scale = 1.0
    for position in range(len(visits)):
        row = visits[position]
        if position % ROWS_FETCHED == 0 and len(data) > CACHED_ENTRIES:
            errors[0] = _fetch(data, starts, labels, row_weights, visits, position)
        n_steps = math.ceil(min(row_weights[row], MAX_REPEATS))
        for _ in range(n_steps):
            share = row_weights[row] / n_steps
            step = share * rate / math.sqrt(1.0 + decay * clock)
            clock += share
            for k in range(n_scores):
                errors[k] = (
                    scale * _quick_dot(data, indices, starts, row, flat, k * width)[0] + weights[k, width - 1]
                )
            _scores_to_errors(errors, labels[row])
            scale *= 1.0 - step * penalty
            if abs(scale) < LEAST_SCALE:
                _rescale(weights, scale)
                scale = 1.0
            for k in range(n_scores):
                _add_row(data, indices, starts, row, step / scale * errors[k], flat, k * width)
                weights[k, width - 1] += step * errors[k] * intercept_rate
    _rescale(weights, scale)
    return clock


@compiled
def _fetch(
    data: Vector, starts: Indices, labels: Indices, row_weights: Vector, visits: Indices, first: int
) -> float:
    """Read the start of the next few rows, so that their waits for memory overlap. The sum means nothing."""
    total, last = 0.0, min(first + ROWS_FETCHED, len(visits))
    for position in range(first, last):
        total += starts[visits[position]] + labels[visits[position]] + row_weights[visits[position]]
    for position in range(first, last):
        start = np.uintp(starts[visits[position]])
        length = min(starts[visits[position] + 1] - starts[visits[position]], ENTRIES_FETCHED)
        for k in range(0, length + CACHE_LINE - 1 if length else 0, CACHE_LINE):
            total += data[start + np.uintp(min(k, length - 1))]
    return total


@compiled
def _scores_to_errors(scores: Vector, label: int) -> None:
    """Replace the scores by target − probability: y θ(−y s) for one score, or else through the softmax."""
    if len(scores) == 1:
        sign = 2.0 * label - 1.0
        scores[0] = sign / (1.0 + math.exp(sign * scores[0]))
        return
    highest, total = scores[0], 0.0
    for k in range(len(scores)):
        highest = max(highest, scores[k])
    for k in range(len(scores)):
        scores[k] = math.exp(scores[k] - highest)
        total += scores[k]
    for k in range(len(scores)):
        scores[k] = (k == label) - scores[k] / total


@compiled
def _rescale(weights: Matrix, scale: float) -> None:
    for k in range(weights.shape[0]):
        for j in range(weights.shape[1] - 1):
            weights[k, j] *= scale


@compiled
def _ordered_dot(data: Vector, indices: Indices | None, starts: Indices, row: int, weights: Vector) -> float:
    """Sum from left to right."""
    start = np.uintp(starts[row])
    total = 0.0
    # Unsigned indices spare Numba its test for negative ones, which would stop loops from vectorising.
    for k in range(np.uintp(starts[row + 1] - starts[row])):
        total += data[start + k] * weights[k if indices is None else np.uintp(indices[start + k])]
    return total


@compiled_in_any_order
def _quick_dot(
    data: Vector, indices: Indices | None, starts: Indices, row: int, weights: Vector, offset: int
) -> tuple[float, float]:
    """Sum in whatever order is fastest. Also return the sum of the terms' sizes."""
    start, first = np.uintp(starts[row]), np.uintp(offset)
    total = size = 0.0
    for k in range(np.uintp(starts[row + 1] - starts[row])):
        term = data[start + k] * weights[first + (k if indices is None else np.uintp(indices[start + k]))]
        total += term
        size += abs(term)
    return total, size


@compiled
def _add_row(
    data: Vector,
    indices: Indices | None,
    starts: Indices,
    row: int,
    factor: float,
    weights: Vector,
    offset: int,
) -> None:
    start, first = np.uintp(starts[row]), np.uintp(offset)
    for k in range(np.uintp(starts[row + 1] - starts[row])):
        weights[first + (k if indices is None else np.uintp(indices[start + k]))] += factor * data[start + k]
