"""Kernels that sum a term over the coordinates. Unlike dot products, differences cannot cancel."""

import math

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Indices, Matrix, Table
from sklearn_foundations._gram.forms import Distances
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler
from sklearn_foundations._inputs.storage import rows_at, stored_as
from sklearn_foundations._native.compilation import read_only
from sklearn_foundations._native.coordinates import (
    ABSOLUTE,
    CHI2,
    MINIMUM,
    SQUARE,
    dense_sums,
    sparse_sums,
    weighted_matches,
)
from sklearn_foundations._native.exp2 import exp2_in_place
from sklearn_foundations._native.rows import sparse_rows

TERMS = {"cityblock": ABSOLUTE, "euclidean": SQUARE, "sqeuclidean": SQUARE, "chi2": CHI2, "minimum": MINIMUM}
#: A tile cannot be interrupted, and this many terms take about a tenth of a second in sparse rows.
TERMS_PER_TILE = 2**25


class CoordinateSums(KernelMatrix):
    widening = 32

    def __init__(self, form: Distances, workers: Workers) -> None:
        super().__init__(workers)
        self._form = form
        self._Z = form.centres.for_differences
        self._X = self._Z if form.is_gram else form.X
        terms_per_entry = sum(table.size // table.shape[0] for table in (form.X, form.centres.table)) + 1
        self.tile_entries = min(self.tile_entries, TERMS_PER_TILE // terms_per_entry)

    def tiler(self, columns: Indices) -> Tiler:
        form = self._form
        B = rows_at(self._Z, columns)

        @np.errstate(over="ignore", invalid="ignore")
        def tile_of(rows: Indices) -> Matrix:
            A = stored_as(rows_at(self._X, rows), issparse(B))
            if form.metric == "matches":
                return self._matches(A, B, form.degree) * (2.0 / (form.degree * (form.degree + 1)))
            tile = self._sums(A, B, TERMS[form.metric])
            if form.metric == "euclidean":
                np.sqrt(tile, out=tile)
            if form.gamma is not None:
                tile *= -form.gamma / math.log(2.0)
                self._exp2_in_place(tile)
            return tile

        return tile_of

    def _sums(self, A: Table, B: Table, term: int) -> Matrix:
        if issparse(A):
            return sparse_sums(sparse_rows(A), sparse_rows(B), term)
        return dense_sums(read_only(A), read_only(B.T), term)

    def _matches(self, A: Matrix, B: Matrix, degree: int) -> Matrix:
        return weighted_matches(read_only(A), read_only(B.T), float(degree))

    def _exp2_in_place(self, tile: Matrix) -> None:
        exp2_in_place(tile.ravel())
