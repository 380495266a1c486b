"""Kernels of the dot products of narrow or sparse rows, which compiled code computes in registers."""

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Indices, Matrix, Reals, Table
from sklearn_foundations._gram.forms import DotProducts
from sklearn_foundations._gram.matrix import KernelMatrix, SpanTask, Tiler
from sklearn_foundations._native.compilation import read_only
from sklearn_foundations._native.panels import Operand, PanelRows, add_product, panel_of, write_tile
from sklearn_foundations._native.row_source import RowSource

#: A sparse panel has a slot for each feature that it meets, so its memory grows as its width squared.
PANEL_ENTRIES = 2**17
MAX_PANEL_WIDTH = 1024
#: A tile is one thread's task: long enough to be worth a call, short enough to share out evenly.
TERMS_PER_TILE = 2**21
TERMS_PER_PROFILE = 20


class Panels(KernelMatrix):
    def __init__(self, form: DotProducts, workers: Workers) -> None:
        super().__init__(workers)
        self._form = form
        self.precision = form.precision
        self._rows = _operand(form.X, form.x_offsets)
        self._columns = self._rows if form.is_gram else _operand(form.centres.table, form.y_offsets)
        n_rows, n_features = form.X.shape
        self.tile_width = min(max(self.tile_width, PANEL_ENTRIES // n_features), MAX_PANEL_WIDTH)
        self.tile_entries = max(TERMS_PER_TILE // (form.X.size // n_rows + TERMS_PER_PROFILE), 2**15)

    def row_source(self, rows: Indices) -> RowSource:
        form = self._form
        # Each panel of sparse rows numbers its features anew, so it needs slots of its own.
        slot_of = np.empty(form.X.shape[1] if issparse(form.X) else 0, np.int32)
        no_panel = np.empty((0, 0, 0), form.x_offsets.dtype)
        columns = self._columns._replace(slot_of=slot_of)
        return PanelRows(columns, form.y_offsets, form.scale, form.degree, np.arange(0), no_panel)

    def tiler(self, columns: Indices) -> Tiler:
        table, panel = self._against(columns)

        def tile_of(rows: Indices) -> Matrix:
            tile = np.empty((len(rows), len(columns)))
            write_tile(table, panel, rows, self._form.degree, tile, 0, len(columns))
            return tile

        return tile_of

    def _block_filler(self, rows: Indices, columns: Indices, block: Matrix, at: slice) -> SpanTask:
        table, panel = self._against(columns)
        return lambda span: write_tile(
            table, panel, rows[span], self._form.degree, block[span], at.start, at.stop
        )

    def _product_adder(self, rows: Indices, columns: Indices, coefficients: Matrix, sums: Matrix) -> SpanTask:
        if coefficients.ndim > 1:
            return super()._product_adder(rows, columns, coefficients, sums)
        table, panel = self._against(columns)
        factors = np.array(coefficients, dtype=np.float64)
        return lambda span: add_product(table, panel, rows[span], self._form.degree, factors, sums[span])

    def _against(self, columns: Indices) -> tuple[Operand, Matrix]:
        source = self.row_source(columns)
        return self._rows._replace(slot_of=source.table.slot_of), panel_of(source, columns)


def _operand(table: Table, offsets: Reals) -> Operand:
    nothing = np.empty(0, np.int32)
    if issparse(table):
        indices = read_only(table.indices, np.int32)
        return Operand(read_only(table.data), indices, table.indptr.astype(np.intp), offsets, nothing)
    starts = np.arange(len(table) + 1) * table.shape[1]
    return Operand(read_only(table.ravel()), read_only(nothing), starts, offsets, nothing)
