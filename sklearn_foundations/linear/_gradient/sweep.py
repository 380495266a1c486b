"""One pass of stochastic gradient descent, compiled. The intercept is the last weight."""

import math

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.rows import Rows, add_row, dot_row

#: A heavier row takes this many steps, each longer, so that its time does not grow with its weight.
MAX_REPEATS = 100
LEAST_SCALE = 1e-9
#: A table this small stays in the processor's cache, and needs no fetching.
CACHED_ENTRIES = 2**19
ROWS_FETCHED, ENTRIES_FETCHED, CACHE_LINE = 32, 64, 8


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
                    scale * dot_row(data, indices, starts, row, flat, k * width)[0] + weights[k, width - 1]
                )
            _scores_to_errors(errors, labels[row])
            scale *= 1.0 - step * penalty
            if abs(scale) < LEAST_SCALE:
                _rescale(weights, scale)
                scale = 1.0
            for k in range(n_scores):
                add_row(data, indices, starts, row, step / scale * errors[k], flat, k * width)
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
