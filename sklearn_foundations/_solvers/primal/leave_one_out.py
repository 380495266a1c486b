"""The ridge penalty of least leave-one-out error. One spectrum gives that error for every penalty."""

import math

import numpy as np

from sklearn_foundations._core.types import EPSILON, Matrix, Vector

PENALTIES_PER_DECADE = 8
#: Beyond this factor of the eigenvalues, on either side, a penalty hardly changes the fit.
BEYOND = 100.0
#: A row whose leverage is this near 1 alone decides its own fit, so nothing predicts it once it is left out.
FULL_LEVERAGE = 1.0 - 1e-10


def alpha_for_gram(
    gram: Matrix, targets: Matrix, row_weights: Vector, has_intercept: bool, least_share: float
) -> float:
    """The penalty is at least this share of the trace. `targets` has a column for each."""
    roots = np.sqrt(row_weights)
    least = least_share * float(row_weights @ gram.diagonal())
    if has_intercept:
        means = gram @ row_weights / row_weights.sum()
        gram = gram - means[:, None] - (means - means @ row_weights / row_weights.sum())
    values, vectors = np.linalg.eigh(roots[:, None] * gram * roots)
    is_real = values > 16.0 * EPSILON * least / least_share
    return _best(values[is_real], vectors[:, is_real], targets, row_weights, has_intercept, least)


def alpha_for_table(table: Matrix, targets: Matrix, row_weights: Vector, has_intercept: bool) -> float:
    """Singular values keep the columns in small units, which a Gram matrix would lose."""
    centred = table - has_intercept * (row_weights @ table) / row_weights.sum()
    vectors, singular_values, _ = np.linalg.svd(np.sqrt(row_weights)[:, None] * centred, full_matrices=False)
    is_real = singular_values > max(table.shape) * EPSILON * singular_values[0]
    return _best(singular_values[is_real] ** 2, vectors[:, is_real], targets, row_weights, has_intercept, 0.0)


def _best(
    values: Vector, vectors: Matrix, targets: Matrix, row_weights: Vector, has_intercept: bool, least: float
) -> float:
    """The residual of a row that is left out is rᵢ / (1 − Hᵢᵢ), for H = U diag(λ / (λ + α)) Uᵀ."""
    if len(values) == 0:
        return max(least, 1.0)
    shares = has_intercept * row_weights / row_weights.sum()
    centred = np.sqrt(row_weights)[:, None] * (targets - shares @ targets)
    centred /= np.abs(centred).max() or 1.0
    projections = vectors.T @ centred
    least = max(least, values.min() / BEYOND)
    greatest = max(least, values.max() * BEYOND)
    # Whole steps from 1 give the same penalties whatever the rounding of the eigenvalues.
    first, last = (math.ceil(PENALTIES_PER_DECADE * math.log10(end)) for end in (least, greatest))
    alphas = 10.0 ** (np.arange(last, first - 1, -1) / PENALTIES_PER_DECADE)
    shrinkages = values / (values + alphas[:, None])
    leverages = np.minimum(shares + shrinkages @ (vectors**2).T, FULL_LEVERAGE)
    errors = np.zeros(len(alphas))
    for target, projection in zip(centred.T, projections.T, strict=True):
        residuals = target - (shrinkages * projection) @ vectors.T
        errors += ((residuals / (1.0 - leverages)) ** 2).sum(axis=1)
    # Of penalties that tie but for rounding, the least fits best.
    return float(alphas[np.flatnonzero(errors <= (1.0 + 1e-9) * errors.min())[-1]])
