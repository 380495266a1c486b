"""Kernels that sum a term over the coordinates. Unlike dot products, differences cannot cancel."""

import math
from itertools import pairwise

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import Indices, Matrix, Table
from sklearn_foundations._gram.few_rows import has_few_rows
from sklearn_foundations._gram.matrix import Traits
from sklearn_foundations._gram.panels import exp2_in_numpy, exp2_in_place
from sklearn_foundations._gram.tiled import TiledMatrix, Tiler, rows_at
from sklearn_foundations._inputs.derived import derived
from sklearn_foundations._inputs.tables import stored_as
from sklearn_foundations._native.compilation import compiled, read_only
from sklearn_foundations._native.rows import SparseRows, sparse_rows

ABSOLUTE, SQUARE, CHI2, MINIMUM = range(4)
TERMS = {"cityblock": ABSOLUTE, "euclidean": SQUARE, "sqeuclidean": SQUARE, "chi2": CHI2, "minimum": MINIMUM}
#: A tile cannot be interrupted, and this many terms take about a tenth of a second in sparse rows.
TERMS_PER_TILE = 2**25
TERMS_PER_MERGE, TERMS_IN_CACHE = 16, 2**14


class CoordinateSums(TiledMatrix):
    """Σ term(x, z) for one of the `TERMS`, and its root for "euclidean". X and Y are stored alike."""

    traits = Traits("sums over coordinates")

    def __init__(self, X: Table, Y: Table, metric: str, workers: Workers) -> None:
        super().__init__(workers)
        self._Y = derived(_dense_unless_wasteful, Y)
        self._X = self._Y if X is Y else X
        self._metric, self._in_numpy = metric, has_few_rows(X, Y)
        terms_per_entry = X.size // X.shape[0] + Y.size // Y.shape[0] + 1
        self.tile_entries = min(self.tile_entries, TERMS_PER_TILE // terms_per_entry)

    def _tiler(self, columns: Indices) -> Tiler:
        B = rows_at(self._Y, columns)
        return lambda rows: self._sums(stored_as(rows_at(self._X, rows), issparse(B)), B)

    def _sums(self, A: Table, B: Table) -> Matrix:
        term = TERMS[self._metric]
        if self._in_numpy:
            sums = (_sparse_sums_in_numpy if issparse(A) else _dense_sums_in_numpy)(A, B, term)
        elif issparse(A):
            sums = _sparse_sums(sparse_rows(A), sparse_rows(B), term)
        else:
            sums = _dense_sums(read_only(A), read_only(B.T), term)
        return np.sqrt(sums) if self._metric == "euclidean" else sums


def _dense_unless_wasteful(table: Table) -> Table:
    """A term of a merge takes as long as many of a dense row's, which are computed in vectors."""
    return stored_as(table, issparse(table) and math.prod(table.shape) > TERMS_PER_MERGE * table.nnz)


class DistanceMatrix(CoordinateSums):
    """exp(−γ · distance)."""

    def __init__(self, X: Table, Y: Table, gamma: float, metric: str, workers: Workers) -> None:
        super().__init__(X, Y, metric, workers)
        self._scale = -gamma / math.log(2.0)

    def _sums(self, A: Table, B: Table) -> Matrix:
        tile = super()._sums(A, B)
        with np.errstate(over="ignore", invalid="ignore"):
            tile *= self._scale
        (exp2_in_numpy if self._in_numpy else exp2_in_place)(tile.ravel())
        return tile


@np.errstate(over="ignore", invalid="ignore")
def _terms(x: Matrix | float, z: Matrix, term: int) -> Matrix:
    if term == MINIMUM:
        return np.minimum(x, z)
    difference = x - z
    if term == CHI2:
        # Where the sum is zero, so is the difference.
        return difference * (difference / np.maximum(x + z, 5e-324))
    return difference * difference if term == SQUARE else np.abs(difference)


@np.errstate(over="ignore")
def _dense_sums_in_numpy(A: Matrix, B: Matrix, term: int) -> Matrix:
    if term in (ABSOLUTE, SQUARE):
        return cdist(A, B, "cityblock" if term == ABSOLUTE else "sqeuclidean")
    strips, ones = spans(len(A), max(TERMS_IN_CACHE // max(B.size, 1), 1)), np.ones(B.shape[1])
    return np.vstack([_terms(A[strip, None], B, term) @ ones for strip in strips])


@np.errstate(over="ignore")
def _sparse_sums_in_numpy(A: Table, B: Table, term: int) -> Matrix:
    """Row by row: the terms of the features that the row has, and then those of B's other entries."""
    (features, places), owners = np.unique(B.indices, return_inverse=True), B.tocoo().row
    alone, sums = _terms(0.0, B.data, term), np.empty((A.shape[0], B.shape[0]))
    for row, (start, stop) in enumerate(pairwise(A.indptr)):
        own, is_own = A.indices[start:stop], np.isin(features, A.indices[start:stop])[places]
        shared = np.zeros((B.shape[0], len(own)))
        shared[owners[is_own], np.searchsorted(own, B.indices[is_own])] = B.data[is_own]
        sums[row] = _dense_sums_in_numpy(A.data[None, start:stop], shared, term)[0]
        sums[row] += np.bincount(owners, np.where(is_own, 0.0, alone), B.shape[0])
    return sums


@compiled
def _term(x: float, z: float, term: int) -> float:
    if term == MINIMUM:
        return x if x < z else z
    difference = x - z
    if term == CHI2:
        return difference * (difference / (x + z)) if x + z > 0.0 else 0.0
    return difference * difference if term == SQUARE else abs(difference)


@compiled
def _dense_sums(A: Matrix, features_of_B: Matrix, term: int) -> Matrix:
    sums = np.zeros((len(A), features_of_B.shape[1]))
    for i in range(len(A)):
        for k in range(A.shape[1]):
            x = A[i, k]
            for j in range(sums.shape[1]):
                sums[i, j] += _term(x, features_of_B[k, j], term)
    return sums


@compiled
def _sparse_sums(A: SparseRows, B: SparseRows, term: int) -> Matrix:
    """Merge the sorted indices of each pair of CSR rows."""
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
                total += _term(a_data[a] if in_a else 0.0, b_data[b] if in_b else 0.0, term)
                a, b = a + in_a, b + in_b
            sums[i, j] = total
    return sums
