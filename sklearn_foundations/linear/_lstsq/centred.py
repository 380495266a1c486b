"""The matrix of a least-squares problem, once the weights and the intercept are taken out of it."""

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.types import EPSILON, Matrix, Table, Vector
from sklearn_foundations._inputs.tables import (
    centre_of,
    column_squares,
    require_moderate_columns,
    shifted,
    stored_as,
)
from sklearn_foundations._linalg.scatter import scatter


class CentredDesign:
    """A = √weights · (X − mean), applied without being formed, so that sparse X stays sparse.

    Columns far from zero are shifted outright, which saves their digits. Constant columns are left out:
    `columns` lists the others, and vectors of coefficients have an entry for each of those.
    """

    def __init__(self, table: Table, weights: Vector, fit_intercept: bool, precision: float) -> None:
        self.weights = weights
        self.roots = np.sqrt(weights)[:, None]
        self.total = float(weights.sum())
        self.fit_intercept = fit_intercept
        centre = centre_of(table, weights) if fit_intercept else np.zeros(table.shape[1])
        table = shifted(table, centre, by_columns=True) if fit_intercept else table
        offsets = weights @ table / self.total * fit_intercept
        squares = column_squares(table, weights)
        require_moderate_columns(table, squares)
        spreads = squares - self.total * offsets**2
        # What is left of a constant column is rounding error.
        self.columns = np.flatnonzero(spreads > self.total * (EPSILON * centre) ** 2 + 1e-9 * squares)
        self._table = table if len(self.columns) == table.shape[1] else table[:, self.columns]
        self._offsets = offsets[self.columns]
        self.mean = centre[self.columns] + self._offsets
        self.lengths = np.sqrt(spreads[self.columns])
        #: The rounding error that each column came with, relative to its length.
        self.noise = precision * np.hypot(np.sqrt(self.total) * self.mean / self.lengths, 1.0)
        self.shape = self._table.shape
        self.is_sparse = issparse(table)

    def times(self, coefficients: Matrix, rows: slice = slice(None)) -> Matrix:
        table = self._table if rows == slice(None) else self._table[rows]
        return self.roots[rows] * (table @ coefficients - self._offsets @ coefficients)

    def transposed_times(self, residuals: Matrix) -> Matrix:
        weighted = self.roots * residuals
        return (weighted.T @ self._table).T - np.outer(self._offsets, weighted.sum(axis=0))

    def strip(self, rows: slice) -> Matrix:
        """Return some rows of A, as an array."""
        return self.roots[rows] * (stored_as(self._table[rows], as_sparse=False) - self._offsets)

    def column_products(self) -> Matrix:
        """Return AᵀA."""
        squares = scatter(self._table, self.weights)[:-1, :-1]
        return squares - self.total * np.outer(self._offsets, self._offsets)

    def row_products(self) -> Matrix:
        """Return AAᵀ."""
        along = self._table @ self._offsets - 0.5 * self._offsets @ self._offsets
        products = stored_as(self._table @ self._table.T, as_sparse=False) - along - along[:, None]
        return self.roots * products * self.roots.T
