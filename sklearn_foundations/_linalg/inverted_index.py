"""Dot products of sparse rows, at a cost that follows the features they share, and never their width."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from sklearn_foundations._core.types import Indices, Matrix, Table
from sklearn_foundations._inputs.storage import rows_at
from sklearn_foundations._native.inverted_index import add_sparse_products
from sklearn_foundations._native.rows import SparseRows, sparse_rows

#: NumPy adds up so many products before SciPy has built its matrices.
FEW_PRODUCTS = 2**15


class InvertedIndex:
    """For each feature that occurs in a table, the rows that have it."""

    def __init__(self, table: Table) -> None:
        order = np.argsort(table.indices, kind="stable")
        self._n_rows = table.shape[0]
        starts = np.flatnonzero(np.diff(table.indices[order], prepend=-1, append=-1))
        owners = np.repeat(np.arange(self._n_rows, dtype=np.int32), np.diff(table.indptr))
        self._features = table.indices[order[starts[:-1]]].astype(np.int64)
        self._lists: SparseRows = table.data[order], owners[order], starts

    def dots(self, X: Table, rows: Indices, in_scipy: bool = False) -> Matrix:
        """Return the dot products of some rows of X with all those of the table."""
        if in_scipy and len(self._features):
            return self._dots_in_scipy(rows_at(X, rows))
        products = np.zeros((len(rows), self._n_rows))
        if len(self._features):
            # Indices that have to be narrowed are narrowed only for these rows.
            if X.indices.dtype != np.int32:
                X = X[rows]
                rows = np.arange(len(rows))
            add_sparse_products(sparse_rows(X), rows, self._features, self._lists, products)
        return products

    def _dots_in_scipy(self, X: Table) -> Matrix:
        places = self._features[:-1].searchsorted(X.indices)
        data = X.data * (self._features[places] == X.indices)
        values, owners, starts = self._lists
        lasts = starts[1:][places]
        lengths = lasts - starts[places]
        ends = lengths.cumsum()
        if len(ends) > 0 and ends[-1] <= FEW_PRODUCTS:
            entries = np.arange(ends[-1]) + (lasts - ends).repeat(lengths)
            cells = owners[entries]
            n_cells = X.shape[0] * self._n_rows
            if X.shape[0] > 1:
                cells = cells + np.arange(0, n_cells, self._n_rows).repeat(np.diff(X.indptr)).repeat(lengths)
            return np.bincount(cells, data.repeat(lengths) * values[entries], n_cells).reshape(X.shape[0], -1)
        parts = data, places.astype(X.indices.dtype), X.indptr
        return (csr_array(parts, (X.shape[0], len(self._features))) @ self._transposed).toarray()

    @cached_property
    def _transposed(self) -> Table:
        values, owners, starts = self._lists
        starts = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
        return csr_array((values, owners, starts), (len(self._features), self._n_rows))
