"""The ridge penalty of least leave-one-out error. One spectrum gives that error for every penalty."""

import math
from typing import NamedTuple

import numpy as np

from sklearn_foundations._core.types import EPSILON, Matrix, Vector

PENALTIES_PER_DECADE = 8
#: Beyond this factor of the eigenvalues, on either side, a penalty hardly changes the fit.
BEYOND = 100.0
#: A row whose leverage is this near 1 alone decides its own fit, so nothing predicts it once it is left out.
FULL_LEVERAGE = 1.0 - 1e-10
EXACT = 1e-10
#: Copies with equal targets may come from resampling or from weights, and then new samples will not repeat
#: them. So at least this share of their weight is left out all at once.
LEAST_NEW_SHARE = 0.4
#: The more distinct rows there are, the less likely is a repeat. Its chance is this over their count.
REPEATED_ROWS = 10.0


class Observations(NamedTuple):
    """Distinct rows, each of which stands for one or more copies."""

    #: The means over the copies, with a column for each target.
    targets: Matrix
    row_weights: Vector
    has_intercept: bool
    copies: Vector
    #: The root of Σ weight · (target − mean)² over the copies.
    spreads: Vector


def alpha_for_gram(gram: Matrix, observed: Observations, least_share: float) -> float:
    """The penalty is at least this share of the trace."""
    row_weights = observed.row_weights
    roots = np.sqrt(row_weights)
    least = least_share * float(row_weights @ gram.diagonal())
    if observed.has_intercept:
        means = gram @ row_weights / row_weights.sum()
        gram = gram - means[:, None] - (means - means @ row_weights / row_weights.sum())
    values, vectors = np.linalg.eigh(roots[:, None] * gram * roots)
    is_real = values > 16.0 * EPSILON * least / least_share
    return _best(values[is_real], vectors[:, is_real], observed, least)


def alpha_for_table(table: Matrix, observed: Observations) -> float:
    """Singular values keep the columns in small units, which a Gram matrix would lose."""
    row_weights = observed.row_weights
    centred = table - observed.has_intercept * (row_weights @ table) / row_weights.sum()
    vectors, singular_values, _ = np.linalg.svd(np.sqrt(row_weights)[:, None] * centred, full_matrices=False)
    is_real = singular_values > max(table.shape) * EPSILON * singular_values[0]
    return _best(singular_values[is_real] ** 2, vectors[:, is_real], observed, 0.0)


def _best(values: Vector, vectors: Matrix, observed: Observations, least: float) -> float:
    """The residual of a row that is left out is rᵢ / (1 − Hᵢᵢ), for H = U diag(λ / (λ + α)) Uᵀ.

    The first of a row's c copies is new, and is predicted without any of them. Each further one is predicted
    with the others, and has the leverage Hᵢᵢ / c.
    """
    targets, row_weights, has_intercept, copies, spreads = observed
    if len(values) == 0:
        return max(least, 1.0)
    shares = has_intercept * row_weights / row_weights.sum()
    centred = np.sqrt(row_weights)[:, None] * (targets - shares @ targets)
    unit = max(np.abs(centred).max(), spreads.max()) or 1.0
    centred /= unit
    projections = vectors.T @ centred
    misses = np.abs(centred - vectors @ projections).max() + spreads.max() / unit
    if 2 * len(values) < len(targets) and misses < EXACT:
        # A few features give the targets exactly, so any penalty could only do harm.
        return max(least, float(values.min()) * EPSILON)
    least = max(least, values.min() / BEYOND)
    greatest = max(least, values.max() * BEYOND)
    # Whole steps from 1 give the same penalties whatever the rounding of the eigenvalues.
    first, last = (math.ceil(PENALTIES_PER_DECADE * math.log10(end)) for end in (least, greatest))
    alphas = 10.0 ** (np.arange(last, first - 1, -1) / PENALTIES_PER_DECADE)
    shrinkages = values / (values + alphas[:, None])
    leverages = np.minimum(shares + shrinkages @ (vectors**2).T, FULL_LEVERAGE)
    squares = np.zeros(leverages.shape)
    for target, projection in zip(centred.T, projections.T, strict=True):
        squares += (target - (shrinkages * projection) @ vectors.T) ** 2
    new_share = max(1.0 - REPEATED_ROWS / len(targets), LEAST_NEW_SHARE)
    new_shares = np.maximum(1.0 / copies, np.where(spreads > 0.0, 0.0, new_share))
    of_new = new_shares * squares / (1.0 - leverages) ** 2
    of_repeats = ((1.0 - new_shares) * squares + (spreads / unit) ** 2) / (1.0 - leverages / copies) ** 2
    errors = (of_new + of_repeats).sum(axis=1)
    # Of penalties that tie but for rounding, the least fits best.
    return float(alphas[np.flatnonzero(errors <= (1.0 + 1e-9) * errors.min())[-1]])
