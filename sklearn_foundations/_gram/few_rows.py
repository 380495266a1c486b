"""The twin of the compiled kernels on numbers, in NumPy and SciPy, so that small work compiles nothing."""

from itertools import pairwise

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Reals, Table
from sklearn_foundations._gram.coordinates import CoordinateSums
from sklearn_foundations._gram.forms import TANH
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler
from sklearn_foundations._gram.products import Products, raise_to_power
from sklearn_foundations._inputs.storage import rows_at
from sklearn_foundations._native.coordinates import ABSOLUTE, CHI2, MINIMUM, SQUARE
from sklearn_foundations._native.exp2 import LEAST_EXPONENT
from sklearn_foundations._native.panels import GAUSSIAN

TERMS_IN_CACHE = 2**14
LETTERS_IN_CACHE = 2**18


class ProductsInNumPy(Products):
    def block(self, rows: Indices, columns: Indices, out: Matrix | None = None) -> Matrix:
        if out is None and 0 < len(rows) * len(columns) <= KernelMatrix.tile_entries:
            return self.tiler(columns)(rows)
        return super().block(rows, columns, out)

    def _dots_against(self, columns: Indices) -> Tiler:
        X = self._form.X
        if issparse(X):
            index = self._index_of(columns)
            return lambda rows: index.dots(X, rows, in_scipy=True)
        Z = rows_at(self._form.centres.table, columns)
        return lambda rows: rows_at(X, rows) @ Z.T

    def _apply_profile(self, tile: Reals, x_offsets: Reals, y_offsets: Reals) -> None:
        tile *= self._form.scale
        tile += x_offsets[:, None]
        tile += y_offsets
        if self._form.degree == GAUSSIAN:
            _exp2_in_place(tile)
        elif self._form.degree == TANH:
            np.tanh(tile, out=tile)
        else:
            raise_to_power(tile, self._form.degree)


class CoordinateSumsInNumPy(CoordinateSums):
    def _sums(self, A: Table, B: Table, term: int) -> Matrix:
        return _sparse_sums(A, B, term) if issparse(A) else _dense_sums(A, B, term)

    def _matches(self, A: Matrix, B: Matrix, degree: int) -> Matrix:
        strips = spans(len(A), max(LETTERS_IN_CACHE // max(B.size, 1), 1))
        return np.vstack([_weighted_matches(A[strip], B, degree) for strip in strips])

    def _exp2_in_place(self, tile: Matrix) -> None:
        _exp2_in_place(tile)


def _exp2_in_place(values: Reals) -> None:
    """Give the same zeros as compiled code, which also spares NumPy its slow way through an underflow."""
    if values.min(initial=0.0) > LEAST_EXPONENT:
        np.exp2(values, out=values)
    else:
        is_kept = values > LEAST_EXPONENT
        np.multiply(np.exp2(np.where(is_kept, values, 0.0)), is_kept, out=values)


@np.errstate(over="ignore", invalid="ignore")
def _terms(x: Matrix | float, z: Matrix, term: int) -> Matrix:
    if term == MINIMUM:
        return np.minimum(x, z)
    difference = x - z
    if term == CHI2:
        # Where the sum is zero, so is the difference.
        return difference * (difference / np.maximum(x + z, 5e-324))
    return difference * difference if term == SQUARE else np.abs(difference)


def _weighted_matches(A: Matrix, B: Matrix, degree: int) -> Matrix:
    """A substring agrees if the two that are one shorter, at its start and at the next position, do."""
    agrees = A.T[:, :, None] == B.T[:, None, :]
    sums = np.zeros(agrees.shape[1:])
    for k in range(min(degree, len(agrees))):
        sums += float(degree - k) * agrees.sum(axis=0, dtype=np.int32)
        agrees = agrees[:-1] & agrees[1:]
    return sums


@np.errstate(over="ignore")
def _dense_sums(A: Matrix, B: Matrix, term: int) -> Matrix:
    if term in (ABSOLUTE, SQUARE):
        return cdist(A, B, "cityblock" if term == ABSOLUTE else "sqeuclidean")
    strips = spans(len(A), max(TERMS_IN_CACHE // max(B.size, 1), 1))
    return np.vstack([_terms(A[strip, None], B, term) @ np.ones(B.shape[1]) for strip in strips])


@np.errstate(over="ignore")
def _sparse_sums(A: Table, B: Table, term: int) -> Matrix:
    """Row by row: the terms of the features that the row has, and then those of B's other entries."""
    features, places = np.unique(B.indices, return_inverse=True)
    owners = B.tocoo().row
    alone = _terms(0.0, B.data, term)
    sums = np.empty((A.shape[0], B.shape[0]))
    for row, (start, stop) in enumerate(pairwise(A.indptr)):
        own = A.indices[start:stop]
        is_own = np.isin(features, own)[places]
        shared = np.zeros((B.shape[0], len(own)))
        shared[owners[is_own], np.searchsorted(own, B.indices[is_own])] = B.data[is_own]
        sums[row] = _dense_sums(A.data[None, start:stop], shared, term)[0]
        sums[row] += np.bincount(owners, np.where(is_own, 0.0, alone), B.shape[0])
    return sums
