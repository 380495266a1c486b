"""Blocks and products of a kernel matrix, assembled from tiles that fit in the processor's cache."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from sklearn_foundations._threads import Workers, spans
from sklearn_foundations._types import EPSILON, Indices, Matrix

#: Maps some rows to their tile against a fixed set of columns.
Tiler = Callable[[Indices], Matrix]

#: For so few rows, preparing the other side takes longer than the block itself.
FEW_ROWS = 4
#: 32 GiB.
MAX_BLOCK_ENTRIES = 2**32


def check_block_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_BLOCK_ENTRIES:
        raise ValueError(
            f"A whole kernel matrix may have at most {MAX_BLOCK_ENTRIES:,} entries; this one would be "
            f"{n_rows:,} × {n_columns:,}. Ask for it in parts, or give the kernel to KernelSVC or "
            "KernelFeatures, which never hold it whole."
        )


class TiledMatrix(ABC):
    """K[i, j] = kernel(X[i], Y[j]). A subclass says how to compute one tile.

    Tiles have the same shapes however many threads share them, so the results do too.
    """

    worth_caching = True
    precision = EPSILON
    tile_width = 256
    widening = 32
    tile_entries = 2**17
    max_tile_height = 4096

    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    @abstractmethod
    def _tiler(self, columns: Indices) -> Tiler:
        """Do the work that all tiles against these columns share."""

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        """Return K[rows, columns]."""
        check_block_size(len(rows), len(columns))
        block = np.empty((len(rows), len(columns)))

        def store(row_span: slice, column_span: slice, tile: Matrix) -> None:
            block[row_span, column_span] = tile

        self._sweep(rows, columns, store)
        return block

    def product(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        """Return K[rows, columns] @ coefficients, for a vector or a matrix of coefficients."""
        product = np.zeros((len(rows), *coefficients.shape[1:]))

        def accumulate(row_span: slice, column_span: slice, tile: Matrix) -> None:
            # The caller reports an overflow, with its cause.
            with np.errstate(over="ignore", invalid="ignore"):
                product[row_span] += np.dot(tile, coefficients[column_span])

        self._sweep(rows, columns, accumulate)
        return product

    def store_columns(self, rows: Indices, columns: Indices, store: Matrix, slots: Indices) -> None:
        """Write each column of K[rows, columns] to the row of `store` that `slots` names."""

        def write(row_span: slice, column_span: slice, tile: Matrix) -> None:
            store[slots[column_span], row_span] = tile.T

        self._sweep(rows, columns, write)

    def _sweep(self, rows: Indices, columns: Indices, use: Callable[[slice, slice, Matrix], None]) -> None:
        # Against very few rows, narrow panels would spend all their time on being set up.
        width = self.tile_width * (self.widening if len(rows) <= FEW_ROWS else 1)
        for column_span in spans(len(columns), width):
            self._sweep_panel(rows, columns[column_span], column_span, use)

    def _sweep_panel(
        self, rows: Indices, panel: Indices, column_span: slice, use: Callable[[slice, slice, Matrix], None]
    ) -> None:
        tile_of = self._tiler(panel)
        height = min(self.tile_entries // len(panel), self.max_tile_height)
        self._workers.run(lambda span: use(span, column_span, tile_of(rows[span])), spans(len(rows), height))
