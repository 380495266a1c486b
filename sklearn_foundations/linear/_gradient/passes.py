"""The cross-entropy's passes over a strip of rows, compiled so that they vectorise."""

import math

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._native.compilation import compiled_in_any_order, compiled_with_fma
from sklearn_foundations._native.exp2 import exp2_in_place
from sklearn_foundations._native.rows import Rows, add_rows, products

#: ln(1 + s) = 2 (z + z³/3 + z⁵/5 + …) for z = s / (2 + s). For s ≤ 1 the rest is below float64's rounding.
LOGARITHM_SERIES = 2.0 / np.arange(33.0, 0.0, -2.0)
LOG2_E = 1.0 / math.log(2.0)
#: So few rows are still in the processor's cache when the gradient reads them again.
ROWS_PER_BATCH = 64


@compiled_in_any_order
def binary_pass(
    rows: Rows, labels: Indices, shares: Vector, weights: Vector, errors: Vector, gradient: Vector
) -> float:
    """Return Σ share · ln(1 + e⁻ᵐ) for the margins m, and write θ(−m) to `errors`.

    The gradient is added to `gradient`, unless that is empty.
    """
    data, indices, starts = rows
    batch = np.zeros((3, ROWS_PER_BATCH))
    margins, wrong, slopes, total = batch[0], batch[1], batch[2], 0.0
    for first in range(0, len(labels), ROWS_PER_BATCH):
        last = min(first + ROWS_PER_BATCH, len(labels))
        own_labels, own_shares, own_errors = labels[first:last], shares[first:last], errors[first:last]
        products(data, indices, starts[first : last + 1], weights, margins)
        for i in range(last - first):
            margins[i] = (2.0 * own_labels[i] - 1.0) * (margins[i] + weights[-1])
        binary_terms(margins, wrong)
        for i in range(last - first):
            total += own_shares[i] * margins[i]
            own_errors[i] = wrong[i]
            slopes[i] = (1.0 - 2.0 * own_labels[i]) * own_shares[i] * wrong[i]
        if len(gradient):
            add_rows(data, indices, starts[first : last + 1], slopes, gradient)
            gradient[-1] += slopes[: last - first].sum()
    return total


@compiled_with_fma
def binary_terms(margins: Vector, wrong: Vector) -> None:
    """Replace m by ln(1 + e⁻ᵐ) and write θ(−m), in forms that neither overflow nor lose a tiny value."""
    for i in range(len(margins)):
        wrong[i] = -LOG2_E * abs(margins[i])
    exp2_in_place(wrong)
    for i in range(len(margins)):
        decay, margin = wrong[i], margins[i]
        z = decay / (2.0 + decay)
        series = 0.0
        for k in range(len(LOGARITHM_SERIES)):
            series = series * (z * z) + LOGARITHM_SERIES[k]
        margins[i] = z * series - (0.0 if margin > 0.0 else margin)
        wrong[i] = (decay if margin > 0.0 else 1.0) / (1.0 + decay)


@compiled_with_fma
def softmax_in_place(scores: Matrix, intercepts: Vector, labels: Indices) -> Vector:
    """Turn w·x, with a row for each class, into probabilities. Return each sample's loss."""
    n_classes, n_samples = scores.shape
    highest, totals, losses = np.full(n_samples, -np.inf), np.zeros(n_samples), np.empty(n_samples)
    for k in range(n_classes):
        for i in range(n_samples):
            score = scores[k, i] + intercepts[k]
            highest[i] = score if score > highest[i] else highest[i]
    for i in range(n_samples):
        losses[i] = highest[i] - (scores[labels[i], i] + intercepts[labels[i]])
    for k in range(n_classes):
        for i in range(n_samples):
            scores[k, i] = LOG2_E * (scores[k, i] + intercepts[k] - highest[i])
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


@compiled_with_fma
def scaled_copies(strip: Matrix, x0: float, factors: Matrix) -> Matrix:
    """Return each row, with x₀ last, times each of its factors, side by side."""
    n_rows, n_features = strip.shape
    copies = np.empty((n_rows, len(factors), n_features + 1))
    for i in range(n_rows):
        for k in range(len(factors)):
            factor = factors[k, i]
            for j in range(n_features):
                copies[i, k, j] = factor * strip[i, j]
            copies[i, k, n_features] = factor * x0
    return copies.reshape(n_rows, len(factors) * (n_features + 1))
