"""Kernels of dot products, which BLAS computes for dense rows and an inverted index for sparse ones."""

from functools import cache, partial

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.memory import Scratch
from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Indices, Matrix, Reals
from sklearn_foundations._gram.forms import TANH, DotProducts
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler
from sklearn_foundations._inputs.storage import is_run, rows_at
from sklearn_foundations._linalg.inverted_index import InvertedIndex
from sklearn_foundations._native.exp2 import exp2_of_arguments, tanh_in_place
from sklearn_foundations._native.panels import GAUSSIAN

#: Against so few rows, a product is limited by reading the columns, so a tile may be as wide as they are.
ROWS_IN_CACHE = 32
#: BLAS lays out both sides of each tile anew, which on more features than this a larger tile repays better.
NARROW_FEATURES = 100


class Products(KernelMatrix):
    def __init__(self, form: DotProducts, workers: Workers) -> None:
        super().__init__(workers)
        self._form = form
        self.precision = form.precision
        self._row_memory = Scratch()
        self._column_memory = Scratch()
        n_rows, n_features = form.X.shape
        if issparse(form.X):
            self.tile_width = 2**20
        elif n_rows <= ROWS_IN_CACHE:
            self.tile_width = max(self.tile_width, 2**22 // n_features)
        elif n_features <= NARROW_FEATURES:
            self.max_tile_height = self.tile_entries // n_features
        else:
            self.tile_width = 1024
            self.max_tile_height = 512
            self.tile_entries = self.tile_width * self.max_tile_height
            self.has_costly_tiles = True

    def tiler(self, columns: Indices) -> Tiler:
        dots_of = self._dots_against(columns)
        y_offsets = self._form.y_offsets[columns]

        @np.errstate(over="ignore", invalid="ignore")
        def tile_of(rows: Indices) -> Matrix:
            tile = dots_of(rows)
            if not self._form.is_linear:
                self._apply_profile(tile, self._form.x_offsets[rows], y_offsets)
            return tile

        return tile_of

    def _dots_against(self, columns: Indices) -> Tiler:
        """A thread may use one of these at a time."""
        form = self._form
        if issparse(form.X):
            index = self._index_of(columns)
            return lambda rows: index.dots(form.X, rows)
        Z = _gathered(form.centres.table, columns, self._column_memory)

        def dots_of(rows: Indices) -> Reals:
            # BLAS computes only half of a table's product with itself.
            is_square = form.is_gram and np.array_equal(rows, columns)
            return (Z if is_square else _gathered(form.X, rows, self._row_memory)) @ Z.T

        return dots_of

    def _index_of(self, columns: Indices) -> InvertedIndex:
        centres = self._form.centres
        is_whole = len(columns) == centres.table.shape[0] and is_run(columns)
        return centres.index if is_whole else InvertedIndex(rows_at(centres.table, columns))

    def _apply_profile(self, tile: Reals, x_offsets: Reals, y_offsets: Reals) -> None:
        form = self._form
        if form.degree == GAUSSIAN:
            exp2_of_arguments(tile, form.scale, x_offsets, y_offsets)
            return
        # Only a Gaussian has offsets for its rows.
        tile *= form.scale
        tile += y_offsets
        if form.degree == TANH:
            tanh_in_place(tile.ravel())
        else:
            raise_to_power(tile, form.degree)


class KeptProducts(Products):
    """It keeps each tile's dot products in `tiles`, for other kernels that ask for them on the same table."""

    def __init__(self, form: DotProducts, workers: Workers, tiles: dict[tuple[bytes, bytes], Matrix]) -> None:
        super().__init__(form, workers)
        self._tiles = tiles

    def _dots_against(self, columns: Indices) -> Tiler:
        # The columns are prepared only if a tile is missing.
        tiler = cache(partial(super()._dots_against, columns))

        def dots_of(rows: Indices) -> Reals:
            key = rows.tobytes(), columns.tobytes()
            if key not in self._tiles:
                self._tiles[key] = tiler()(rows)
            return self._tiles[key].copy()

        return dots_of


@np.errstate(over="ignore", invalid="ignore")
def raise_to_power(values: Reals, degree: int) -> None:
    """Work in place, by repeated squaring, which is many times as quick as NumPy's power."""
    base = values.copy()
    for bit in f"{degree:b}"[1:]:
        values *= values
        if bit == "1":
            values *= base
    if degree == 0:
        values[:] = 1.0


def _gathered(table: Reals, rows: Indices, memory: Scratch) -> Reals:
    if is_run(rows):
        return table[rows[0] : rows[-1] + 1]
    # In its default mode, `take` would write to a copy first.
    return table.take(rows, axis=0, out=memory.array(len(rows), table.shape[1], table.dtype), mode="clip")
