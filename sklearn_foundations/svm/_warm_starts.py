"""Starting from a fitted model."""

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.dual.warm_start import WarmStart


def from_model(support: Indices, n_support: Indices, dual_coef: Matrix, rows: TrainingRows) -> WarmStart:
    """Give a model's multipliers to the rows that now stand in their places, if they are of the same class.

    Nothing else is assumed: if the rows or the kernel have changed, the start is merely a poor one.
    """
    labels = np.repeat(np.arange(len(n_support)), n_support)
    kept = np.flatnonzero(support < len(rows.merged_row))
    merged = rows.merged_row[support[kept]]
    is_same = (rows.shares[support[kept]] > 0.0) & (rows.labels[merged] == labels[kept])
    alphas = [np.bincount(merged, np.abs(slot[kept]) * is_same, len(rows.labels)) for slot in dual_coef]
    # A row is on the positive side in the slots from its own class on.
    return WarmStart(np.where(np.arange(len(alphas))[:, None] >= rows.labels, 1.0, -1.0) * alphas)


def from_function(support: Indices, dual_coef: Matrix, rows: TrainingRows) -> WarmStart:
    """Likewise for a model that is one function."""
    kept = np.flatnonzero(support < len(rows.merged_row))
    beta = dual_coef[0, kept] * (rows.shares[support[kept]] > 0.0)
    return WarmStart(1.0 * np.bincount(rows.merged_row[support[kept]], beta, len(rows.labels))[None])
