"""The linear kernel's matrix, which works on w = Σ β x instead of on entries."""

import numpy as np

from sklearn_foundations._inputs.tables import scatter
from sklearn_foundations._threads import Workers
from sklearn_foundations._types import Indices, Matrix, Table, Vector
from sklearn_foundations.kernels._matrices.fused import DotProductForm, FusedMatrix


class LinearMatrix(FusedMatrix):
    """K = XYᵀ. A product with it costs one pass over the rows, however many columns take part."""

    def __init__(self, X: Table, Y: Table, workers: Workers) -> None:
        form = DotProductForm(
            X, Y, 1.0, np.zeros(X.shape[0]), np.zeros(Y.shape[0]), profile=lambda values: None
        )
        super().__init__(form, workers)
        self.worth_caching = False
        self.n_features = X.shape[1]

    def product(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        return self._form.X[rows] @ (self._form.Y[columns].T @ coefficients)

    def features(self, rows: Indices) -> "_Features":
        return _Features(self._form.X[rows], self._workers)


class _Features:
    def __init__(self, table: Table, workers: Workers) -> None:
        self._table = table
        self._transposed = table.T
        self._workers = workers

    def times(self, weights: Matrix) -> Matrix:
        return self._table @ weights

    def combine(self, coefficients: Matrix) -> Matrix:
        return self._transposed @ coefficients

    def scatter(self, weights: Vector) -> Matrix:
        return scatter(self._table, weights, self._workers)
