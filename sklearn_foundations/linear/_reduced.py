"""A table in the form that suits the linear solvers, and the way between its weights and the user's."""

import numpy as np
from scipy import sparse

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Matrix, Table, Vector
from sklearn_foundations._inputs.tables import packed, require_moderate_columns, shifted
from sklearn_foundations._linalg.design_matrix import Features
from sklearn_foundations.linear._used_columns import UsedColumns

#: In standard deviations. A column whose mean is beyond the first is mostly not zero, so it can be centred.
FAR, VERY_FAR = 2.0, 30.0
#: Centring copies the table. That pays if a column is very far, or the far ones make up this share of ‖x‖².
FAR_SHARE = 0.25


class ReducedTable:
    """Sparse if it is mostly zeros, without empty columns if those are many, and with far columns centred.

    Centring changes only the intercept, so it needs one that is free of the penalty.
    """

    def __init__(self, table: Table, row_weights: Vector, is_intercept_free: bool, workers: Workers) -> None:
        self._used = UsedColumns(table, keep_all=table.size > 4 * table.shape[1])
        self.table = self._used.table if sparse.issparse(table) else packed(table)
        shares = row_weights / row_weights.sum()
        means, squares = Features(self.table, workers).moments(shares)[:, :-1]
        require_moderate_columns(self.table, squares)
        self._centre = _centre(means, squares) * is_intercept_free
        if self._centre.any():
            self.table = shifted(self.table, self._centre)
            squares = Features(self.table, workers).moments(shares)[1, :-1]
        #: Of a row of this table.
        self.mean_squared_length = float(squares.sum())

    def from_user(self, weights: Matrix) -> Matrix:
        coef = self._used.narrowed(weights)[:, :-1]
        return np.column_stack([coef, weights[:, -1] + coef @ self._centre])

    def to_user(self, weights: Matrix) -> Matrix:
        coef = weights[:, :-1]
        return self._used.widened(np.column_stack([coef, weights[:, -1] - coef @ self._centre]))


def _centre(means: Vector, squares: Vector) -> Vector:
    variances = squares - means**2
    centre = means * (FAR**2 * variances < means**2)
    return centre * (
        centre @ centre > FAR_SHARE * squares.sum() or (VERY_FAR**2 * variances < means**2).any()
    )


def repeats(table: Table, weights: Vector) -> tuple[float, float]:
    """Return the number of rows, and a row's mean entries. Whole weights count as repeats, for one plan."""
    counts = weights if (weights == np.rint(weights)).all() else np.sign(weights)
    n_rows = float(counts.sum())
    if not sparse.issparse(table):
        return n_rows, table.shape[1]
    return n_rows, float(counts @ np.diff(table.indptr)) / n_rows
