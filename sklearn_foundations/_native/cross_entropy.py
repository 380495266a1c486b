"""The cross-entropy of each row, compiled so that it vectorises."""

import math

import numpy as np

from sklearn_foundations._native.compilation import compiled_with_fma
from sklearn_foundations._native.exp2 import exp2_in_place
from sklearn_foundations._native.rows import DesignRows, add_row, dot_row
from sklearn_foundations._native.types import Indices, Matrix, Vector

#: ln(1 + s) = 2 (z + z³/3 + z⁵/5 + …) for z = s / (2 + s). For s ≤ 1 the rest is below float64's rounding.
LOGARITHM_SERIES = 2.0 / np.arange(33.0, 0.0, -2.0)
LOG2_E = 1.0 / math.log(2.0)
#: So few rows are still in the processor's cache when the gradient reads them again.
CACHED_ROWS = 64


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
