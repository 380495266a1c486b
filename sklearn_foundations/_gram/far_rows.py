"""A Gaussian kernel matrix on wide rows, of which a few lie very far out."""

import numpy as np

from sklearn_foundations._core.threads import ALONE, Workers
from sklearn_foundations._core.types import Indices, Mask, Matrix
from sklearn_foundations._gram.coordinates import DistanceMatrix
from sklearn_foundations._gram.dot_products import DotProductForm, Products
from sklearn_foundations._gram.tiled import Tiler


class ProductsWithFarRows(Products):
    """Dot products lose the digits of an entry only if both its rows are far. Those come from differences."""

    def __init__(self, form: DotProductForm, gamma: float, far: tuple[Mask, Mask], workers: Workers) -> None:
        super().__init__(form, workers)
        self._gamma, (self._is_far_row, self._is_far_column) = gamma, far

    def _tiler(self, columns: Indices) -> Tiler:
        tile_of, far_columns = super()._tiler(columns), np.flatnonzero(self._is_far_column[columns])

        def mended(rows: Indices) -> Matrix:
            tile = tile_of(rows)
            if len(far_rows := np.flatnonzero(self._is_far_row[rows])):
                tables = self._form.X[rows[far_rows]], self._form.Y[columns[far_columns]]
                exact = DistanceMatrix(*tables, self._gamma, "sqeuclidean", ALONE)
                tile[np.ix_(far_rows, far_columns)] = exact.block(
                    *(np.arange(one.shape[0]) for one in tables)
                )
            return tile

        return mended if len(far_columns) else tile_of
