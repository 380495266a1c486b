"""Logistic regression's passes over the rows: for the loss and its gradient, and for SGD."""

import math
from typing import NamedTuple

import numpy as np

from sklearn_foundations._native.compilation import compiled, compiled_with_fma, subroutine
from sklearn_foundations._native.exp2 import exp2_in_place
from sklearn_foundations._native.rows import DesignRows, add_row, dot_row, prefetch_row
from sklearn_foundations._native.types import Indices, Matrix, Vector

#: ln(1 + s) = 2 (z + z³/3 + z⁵/5 + …) for z = s / (2 + s). For s ≤ 1 the rest is below float64's rounding.
LOGARITHM_SERIES = 2.0 / np.arange(33.0, 0.0, -2.0)
LOG2_E = 1.0 / math.log(2.0)
#: So few rows are still in the processor's cache when the gradient reads them again.
CACHED_ROWS = 64
#: A heavier row takes this many steps, each longer, so that its time does not grow with its weight.
MAX_REPEATS = 100
LEAST_SCALE = 1e-9


@compiled_with_fma
def binary_pass(
    rows: DesignRows, labels: Indices, shares: Vector, weights: Vector, errors: Vector, gradient: Vector
) -> float:
    """Return Σ share · ln(1 + e⁻ᵐ) for the margins m, write θ(−m) to `errors`, and add the gradient."""
    losses = np.empty(CACHED_ROWS)
    total = intercept_slope = 0.0
    for first in range(0, len(labels), CACHED_ROWS):
        last = min(first + CACHED_ROWS, len(labels))
        for row in range(first, last):
            losses[row - first] = (2.0 * labels[row] - 1.0) * (dot_row(rows, row, weights)[0] + weights[-1])
        binary_terms(losses[: last - first], errors[first:last])
        for row in range(first, last):
            total += shares[row] * losses[row - first]
            slope = (1.0 - 2.0 * labels[row]) * shares[row] * errors[row]
            add_row(rows, row, slope, gradient)
            intercept_slope += slope
    gradient[-1] += intercept_slope
    return total


@compiled_with_fma
def binary_terms(margins: Vector, errors: Vector) -> None:
    """Replace m by ln(1 + e⁻ᵐ) and write θ(−m), in forms that neither overflow nor lose a tiny value."""
    for i in range(len(margins)):
        errors[i] = -LOG2_E * abs(margins[i])
    exp2_in_place(errors)
    for i in range(len(margins)):
        decay = errors[i]
        margin = margins[i]
        z = decay / (2.0 + decay)
        series = 0.0
        for k in range(len(LOGARITHM_SERIES)):
            series = series * (z * z) + LOGARITHM_SERIES[k]
        margins[i] = z * series - (0.0 if margin > 0.0 else margin)
        errors[i] = (decay if margin > 0.0 else 1.0) / (1.0 + decay)


@compiled_with_fma
def softmax_in_place(scores: Matrix, labels: Indices) -> Vector:
    """Turn scores, with a row for each class, into probabilities. Return each sample's loss."""
    n_classes, n_samples = scores.shape
    highest = np.full(n_samples, -np.inf)
    totals = np.zeros(n_samples)
    losses = np.empty(n_samples)
    for k in range(n_classes):
        for i in range(n_samples):
            highest[i] = scores[k, i] if scores[k, i] > highest[i] else highest[i]
    for i in range(n_samples):
        losses[i] = highest[i] - scores[labels[i], i]
    for k in range(n_classes):
        for i in range(n_samples):
            scores[k, i] = LOG2_E * (scores[k, i] - highest[i])
        exp2_in_place(scores[k])
        for i in range(n_samples):
            totals[i] += scores[k, i]
    for i in range(n_samples):
        losses[i] += math.log(totals[i])
        totals[i] = 1.0 / totals[i]
    for k in range(n_classes):
        for i in range(n_samples):
            scores[k, i] *= totals[i]
    return losses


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


@compiled
def kernel_sgd_sweep(
    block: Matrix,
    sums: Matrix,
    labels: Indices,
    row_weights: Vector,
    changes: Matrix,
    intercepts: Vector,
    schedule: Schedule,
    visited: float,
) -> tuple[float, float]:
    """As `sgd_sweep`, on rows whose kernel values are `block`, and whose Σ βⱼ K(x, xⱼ) are `sums`.

    The new β is the old one times a factor, plus `changes` on these rows. Return the weight visited, and that
    factor.
    """
    errors = np.empty(len(sums))
    factor = 1.0
    for row in range(len(block)):
        n_steps = math.ceil(min(row_weights[row], MAX_REPEATS))
        for _ in range(n_steps):
            share = row_weights[row] / n_steps
            step = share * schedule.rate / math.sqrt(1.0 + schedule.decay * visited)
            visited += share
            for k in range(len(sums)):
                errors[k] = sums[k, row] + intercepts[k]
            _scores_to_errors(errors, labels[row])
            shrinkage = 1.0 - step * schedule.penalty
            factor *= shrinkage
            for k in range(len(sums)):
                change = step * errors[k]
                for other in range(len(block)):
                    changes[k, other] *= shrinkage
                    sums[k, other] = shrinkage * sums[k, other] + change * block[row, other]
                changes[k, row] += change
                intercepts[k] += change * schedule.intercept_factor
    return visited, factor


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
