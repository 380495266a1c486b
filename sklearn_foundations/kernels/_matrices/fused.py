"""The fast path for kernels that are a function of a dot product."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._threads import Workers
from sklearn_foundations._types import EPSILON, Indices, Matrix, Table, Vector
from sklearn_foundations.kernels._matrices.tiled import TiledMatrix, Tiler
from sklearn_foundations.kernels._matrices.tiles import dense_arguments, sparse_arguments, sparse_panel

#: With fewer features, or fewer non-zeros in a row, computing an entry again is as quick as caching it.
FEATURES_WORTH_CACHING = 100
NONZEROS_WORTH_CACHING = 40
#: A table is left to SciPy's sparse product if it is this wide, and a typical feature is in so few rows.
WIDE, RARE_FEATURE_ROWS = 10_000, 20


@dataclass(frozen=True)
class DotProductForm:
    """K[i, j] = profile(scale · X[i]·Y[j] + x_offsets[i] + y_offsets[j]), with X and Y stored alike."""

    X: Table
    Y: Table
    scale: float
    x_offsets: Vector
    y_offsets: Vector
    #: Works in place on a flat array.
    profile: Callable[[Vector], object]
    precision: float = EPSILON


class FusedMatrix(TiledMatrix):
    """Computes a tile by one matrix product, and applies the profile while it is still in cache."""

    # A sparse panel has a row for each feature that it meets, so its memory grows as its width squared.
    widening = 1

    def __init__(self, form: DotProductForm, workers: Workers) -> None:
        super().__init__(workers)
        self._form = form
        self.precision = form.precision
        if issparse(form.X):
            self.worth_caching = form.X.nnz > NONZEROS_WORTH_CACHING * form.X.shape[0]
        else:
            self.worth_caching = form.X.shape[1] > FEATURES_WORTH_CACHING
            self.max_tile_height = max(256, min(self.max_tile_height, self.tile_entries // form.X.shape[1]))

    def _tiler(self, columns: Indices) -> Tiler:
        arguments_of = (_sparse_tiler if issparse(self._form.X) else _dense_tiler)(self._form, columns)

        def tile_of(rows: Indices) -> Matrix:
            tile = arguments_of(rows)
            self._form.profile(tile.ravel())
            return tile

        return tile_of


def _dense_tiler(form: DotProductForm, columns: Indices) -> Tiler:
    panel = np.empty((len(columns), form.Y.shape[1] + 2))
    np.multiply(form.Y[columns], form.scale, out=panel[:, :-2])
    panel[:, -2], panel[:, -1] = 1.0, form.y_offsets[columns]
    return lambda rows: dense_arguments(form.X, form.x_offsets, rows, panel)


def _sparse_tiler(form: DotProductForm, columns: Indices) -> Tiler:
    X, Y = form.X, form.Y
    if Y.nnz < RARE_FEATURE_ROWS * Y.shape[1] and Y.shape[1] > WIDE:
        # Rows share so few features that a dense panel would be huge, and nearly all zeros.
        scaled, y_offsets = (form.scale * Y[columns].T).tocsr(), form.y_offsets[columns]
        return lambda rows: (X[rows] @ scaled).toarray() + form.x_offsets[rows, None] + y_offsets
    slot_of = np.zeros(Y.shape[1], dtype=np.int32)
    panel = sparse_panel(Y.data, Y.indices, Y.indptr, form.y_offsets, columns, form.scale, slot_of)
    return lambda rows: sparse_arguments(X.data, X.indices, X.indptr, form.x_offsets, rows, slot_of, panel)
