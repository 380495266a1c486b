"""The updates that go row by row, compiled: PLA and stochastic gradient descent.

Rows come as CSR's three arrays. For dense rows the column indices are None, and Numba compiles that case
apart. The intercept is the last weight, and its feature `x0` is 1, or 0 to leave it at zero.
"""

import math

import numpy as np
from numba import njit
from scipy.sparse import issparse

from sklearn_foundations._types import Indices, Matrix, Table, Vector

Rows = tuple[Vector, Indices | None, Indices]

#: About this many entries are read between returns to Python, where Ctrl-C and progress bars work.
ENTRIES_PER_CALL = 2**24
#: A heavier row takes this many steps, each longer, so that its time does not grow with its weight.
MAX_REPEATS = 100
LEAST_SCALE = 1e-9

compiled = njit(cache=True, nogil=True, error_model="numpy")


def as_rows(table: Table) -> Rows:
    if issparse(table):
        return table.data, table.indices, table.indptr
    return table.ravel(), None, np.arange(table.shape[0] + 1) * table.shape[1]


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
    n_updates = 0
    for position, row in enumerate(visits):
        if _is_wrong(rows, row, signs[row], weights):
            if n_updates == len(log):
                return position, n_updates
            _add_row(*rows, row, rate * signs[row], weights)
            weights[-1] += rate * signs[row] * x0
            log[n_updates] = position
            n_updates += 1
    return len(visits), n_updates


@compiled
def wrong_rows(rows: Rows, signs: Vector, weights: Vector) -> Indices:
    wrong = np.empty(len(signs), dtype=np.intp)
    count = 0
    for row in range(len(signs)):
        wrong[count] = row
        count += _is_wrong(rows, row, signs[row], weights)
    return wrong[:count]


@compiled
def _is_wrong(rows: Rows, row: int, sign: float, weights: Vector) -> bool:
    # sign(0) is −1.
    return (_ordered_dot(*rows, row, weights) + weights[-1] > 0.0) != (sign > 0.0)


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
    x0: float,
) -> float:
    """Take w ← w − η (∇loss + penalty · w) on each row, once for each unit of its weight.

    η is rate / √(1 + decay · clock). The clock counts the weight visited, and its new value is returned.
    """
    n_scores = len(weights)
    errors = np.empty(n_scores)
    # The true coefficients are scale × the stored ones, so that the penalty need not touch them all.
    scale = 1.0
    for row in visits:
        n_steps = math.ceil(min(row_weights[row], MAX_REPEATS))
        for _ in range(n_steps):
            share = row_weights[row] / n_steps
            step = share * rate / math.sqrt(1.0 + decay * clock)
            clock += share
            for k in range(n_scores):
                errors[k] = scale * _quick_dot(*rows, row, weights[k]) + weights[k, -1]
            _scores_to_errors(errors, labels[row])
            scale *= 1.0 - step * penalty
            if abs(scale) < LEAST_SCALE:
                _rescale(weights, scale)
                scale = 1.0
            for k in range(n_scores):
                _add_row(*rows, row, step / scale * errors[k], weights[k])
                weights[k, -1] += step * errors[k] * x0
    _rescale(weights, scale)
    return clock


@compiled
def _scores_to_errors(scores: Vector, label: int) -> None:
    """Replace the scores by target − probability: y θ(−y s) for one score, or else through the softmax."""
    if len(scores) == 1:
        sign = 2.0 * label - 1.0
        scores[0] = sign / (1.0 + math.exp(sign * scores[0]))
        return
    highest, total = scores[0], 0.0
    for score in scores:
        highest = max(highest, score)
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
    """Sum from left to right, so that dense and sparse rows fall on the same side of a tie."""
    start = np.uintp(starts[row])
    total = 0.0
    # Unsigned indices spare Numba its test for negative ones, which would stop loops from vectorising.
    for k in range(np.uintp(starts[row + 1] - starts[row])):
        total += data[start + k] * weights[k if indices is None else np.uintp(indices[start + k])]
    return total


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _quick_dot(data: Vector, indices: Indices | None, starts: Indices, row: int, weights: Vector) -> float:
    """Sum in whatever order is fastest."""
    start = np.uintp(starts[row])
    total = 0.0
    for k in range(np.uintp(starts[row + 1] - starts[row])):
        total += data[start + k] * weights[k if indices is None else np.uintp(indices[start + k])]
    return total


@compiled
def _add_row(
    data: Vector, indices: Indices | None, starts: Indices, row: int, factor: float, weights: Vector
) -> None:
    start = np.uintp(starts[row])
    for k in range(np.uintp(starts[row + 1] - starts[row])):
        weights[k if indices is None else np.uintp(indices[start + k])] += factor * data[start + k]
