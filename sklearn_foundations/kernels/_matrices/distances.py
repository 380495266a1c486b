"""Kernels exp(−γ · distance), from differences of coordinates, which cannot cancel as dot products do."""

import math

import numpy as np
from numba import njit
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from sklearn_foundations._threads import Workers
from sklearn_foundations._types import Indices, Matrix, Table, Vector
from sklearn_foundations.kernels._matrices.tiled import TiledMatrix, Tiler
from sklearn_foundations.kernels._matrices.tiles import exp2_in_place

SparseRows = tuple[Vector, Indices, Indices]


class DistanceMatrix(TiledMatrix):
    """`metric` is SciPy's "cityblock", "euclidean" or "sqeuclidean". X and Y are stored alike."""

    def __init__(self, X: Table, Y: Table, gamma: float, metric: str, workers: Workers) -> None:
        super().__init__(workers)
        self._X, self._Y = X, Y
        self._scale = -gamma / math.log(2.0)
        self._metric = metric

    def _tiler(self, columns: Indices) -> Tiler:
        panel = self._Y[columns]

        def tile_of(rows: Indices) -> Matrix:
            tile = self._distances(self._X[rows], panel)
            with np.errstate(over="ignore"):
                tile *= self._scale
            exp2_in_place(tile.ravel())
            return tile

        return tile_of

    def _distances(self, A: Table, B: Table) -> Matrix:
        if not issparse(A):
            return cdist(A, B, self._metric)
        squared = self._metric != "cityblock"
        sums = _sparse_sums((A.data, A.indices, A.indptr), (B.data, B.indices, B.indptr), squared)
        return np.sqrt(sums) if self._metric == "euclidean" else sums


@njit(cache=True, nogil=True)
def _sparse_sums(A: SparseRows, B: SparseRows, squared: bool) -> Matrix:
    """Sum the absolute or squared differences of each pair of CSR rows, by merging their sorted indices."""
    a_data, a_indices, a_starts = A
    b_data, b_indices, b_starts = B
    sums = np.empty((len(a_starts) - 1, len(b_starts) - 1))
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            a, a_end, b, b_end = a_starts[i], a_starts[i + 1], b_starts[j], b_starts[j + 1]
            total = 0.0
            while a < a_end or b < b_end:
                in_a = a < a_end and (b == b_end or a_indices[a] <= b_indices[b])
                in_b = b < b_end and (a == a_end or b_indices[b] <= a_indices[a])
                difference = (a_data[a] if in_a else 0.0) - (b_data[b] if in_b else 0.0)
                total += difference * difference if squared else abs(difference)
                a, b = a + in_a, b + in_b
            sums[i, j] = total
    return sums
