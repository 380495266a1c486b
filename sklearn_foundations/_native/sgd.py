"""One pass of stochastic gradient descent on the cross-entropy. The intercept is the last weight."""

import math
from typing import NamedTuple

import numpy as np

from sklearn_foundations._native.compilation import compiled, subroutine
from sklearn_foundations._native.rows import DesignRows, add_row, dot_row, prefetch_row
from sklearn_foundations._native.types import Indices, Matrix, Vector

#: A heavier row takes this many steps, each longer, so that its time does not grow with its weight.
MAX_REPEATS = 100
LEAST_SCALE = 1e-9


class Schedule(NamedTuple):
    """η is rate / √(1 + decay · weight visited), and for the intercept `intercept_factor` times that."""

    rate: float
    decay: float
    intercept_factor: float
    penalty: float


@compiled
def sgd_sweep(
    rows: DesignRows,
    labels: Indices,
    row_weights: Vector,
    visits: Indices,
    weights: Matrix,
    schedule: Schedule,
    visited: float,
) -> float:
    """Take w ← w − η (∇loss + penalty · w) on each row, once for each unit of its weight.

    Return the weight visited, with that before this pass.
    """
    errors = np.empty(len(weights))
    # The true coefficients are scale × the stored ones, so that the penalty need not touch them all.
    scale = 1.0
    for position, row in enumerate(visits):
        prefetch_row(rows, visits[min(position + 4, len(visits) - 1)])
        n_steps = math.ceil(min(row_weights[row], MAX_REPEATS))
        for _ in range(n_steps):
            share = row_weights[row] / n_steps
            step = share * schedule.rate / math.sqrt(1.0 + schedule.decay * visited)
            visited += share
            for k in range(len(weights)):
                errors[k] = scale * dot_row(rows, row, weights[k])[0] + weights[k, -1]
            _scores_to_errors(errors, labels[row])
            scale *= 1.0 - step * schedule.penalty
            if abs(scale) < LEAST_SCALE:
                _rescale(weights, scale)
                scale = 1.0
            for k in range(len(weights)):
                add_row(rows, row, step / scale * errors[k], weights[k])
                weights[k, -1] += step * errors[k] * schedule.intercept_factor
    _rescale(weights, scale)
    return visited


@subroutine
def _scores_to_errors(scores: Vector, label: int) -> None:
    """Replace the scores by target − probability: y θ(−y s) for one score, or else through the softmax."""
    if len(scores) == 1:
        sign = 2.0 * label - 1.0
        scores[0] = sign / (1.0 + math.exp(sign * scores[0]))
        return
    highest = scores[0]
    for score in scores:
        highest = max(highest, score)
    total = 0.0
    for k in range(len(scores)):
        scores[k] = math.exp(scores[k] - highest)
        total += scores[k]
    for k in range(len(scores)):
        scores[k] = (k == label) - scores[k] / total


@subroutine
def _rescale(weights: Matrix, scale: float) -> None:
    for k in range(weights.shape[0]):
        for j in range(weights.shape[1] - 1):
            weights[k, j] *= scale
