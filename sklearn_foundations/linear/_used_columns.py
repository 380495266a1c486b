"""Leaving out the empty columns of a sparse table, whose weights are zero, so that they cost nothing."""

import numpy as np
from scipy import sparse

from sklearn_foundations._core.types import Matrix, Table


class UsedColumns:
    def __init__(self, table: Table, keep_all: bool) -> None:
        self.table, self._width = table, table.shape[1]
        if keep_all or not sparse.issparse(table) or table.nnz == 0:
            return
        is_used = np.zeros(self._width, dtype=bool)
        is_used[table.indices] = True
        self._columns = np.flatnonzero(is_used)
        if len(self._columns) < self._width:
            self.table = table[:, self._columns]

    def narrowed(self, weights: Matrix) -> Matrix:
        return weights if self.table.shape[1] == self._width else weights[:, np.append(self._columns, -1)]

    def widened(self, weights: Matrix) -> Matrix:
        """From weights for the used columns to weights for all. The intercept stays last."""
        if self.table.shape[1] == self._width:
            return weights
        full = np.zeros((len(weights), self._width + 1))
        full[:, np.append(self._columns, -1)] = weights
        return full
