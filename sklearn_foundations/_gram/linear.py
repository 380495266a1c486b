"""The linear kernel's matrix, which works on w = Σ β x instead of on entries."""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Indices, Matrix, Table
from sklearn_foundations._gram.dot_products import DotProductForm, Profile, dot_product_matrix
from sklearn_foundations._gram.matrix import RowSource
from sklearn_foundations._gram.tiled import TiledMatrix, Tiler, rows_at
from sklearn_foundations._linalg.design_matrix import DesignMatrix

IDENTITY = Profile(lambda values: None, lambda values: None)


def linear_form(X: Table, Y: Table) -> DotProductForm:
    return DotProductForm(X, Y, 1.0, np.zeros(X.shape[0]), np.zeros(Y.shape[0]), IDENTITY, 1)


class LinearMatrix(TiledMatrix):
    """K = XYᵀ. A product with it costs one pass over the rows, however many columns take part."""

    widening = 1

    def __init__(self, X: Table, Y: Table, workers: Workers) -> None:
        super().__init__(workers)
        self._X, self._Y = X, Y
        self._entries = dot_product_matrix(linear_form(X, Y), workers)
        self.max_tile_height = self._entries.max_tile_height
        self.traits = replace(self._entries.traits, n_features=X.shape[1])

    def _tiler(self, columns: Indices) -> Tiler:
        return self._entries._tiler(columns)

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        w = rows_at(self._Y, columns).T @ coefficients
        # Copying a row takes several times as long as its product.
        return (self._X @ w)[rows] if 4 * len(rows) > self._X.shape[0] else self._X[rows] @ w

    def row_source(self, rows: Indices, in_float32: bool) -> RowSource:
        return self._entries.row_source(rows, in_float32)

    def features(self, rows: Indices) -> DesignMatrix:
        return DesignMatrix(rows_at(self._X, rows), self.workers)
