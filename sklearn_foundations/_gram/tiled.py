"""Blocks and products of a kernel matrix, assembled from tiles that fit in the processor's cache."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._inputs.tables import is_run as is_run
from sklearn_foundations._inputs.tables import rows_at as rows_at

#: Maps some rows to their tile against a fixed set of columns.
Tiler = Callable[[Indices], Matrix]
#: Does the work for a span of the rows, against a fixed set of columns.
SpanTask = Callable[[slice], None]

#: For so few rows, preparing the other side takes longer than the block itself.
FEW_ROWS = 4
#: A symmetric matrix is cut into squares of at most this side.
SQUARE_SIDE = 512
#: 32 GiB.
MAX_BLOCK_ENTRIES = 2**32


def check_block_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_BLOCK_ENTRIES:
        raise ValueError(
            f"A whole kernel matrix may have at most {MAX_BLOCK_ENTRIES:,} entries; this one would be "
            f"{n_rows:,} × {n_columns:,}. Ask for it in parts, or give the kernel to KernelSVC or "
            "KernelFeatures, which never hold it whole."
        )


class TiledMatrix(KernelMatrix):
    """K[i, j] = kernel(X[i], Y[j]). A subclass says how to compute one tile.

    Tiles have the same shapes however many threads share them, so the results do too.
    """

    tile_width = 256
    #: Against very few rows a tile is this many times as wide, or setting it up would take most of the time.
    widening = 32
    tile_entries = 2**17
    max_tile_height = 4096
    has_costly_tiles = False

    def __init__(self, workers: Workers) -> None:
        self.workers = workers

    @abstractmethod
    def _tiler(self, columns: Indices) -> Tiler:
        """Do the work that all tiles against these columns share."""

    def block(self, rows: Indices, columns: Indices, out: Matrix | None = None) -> Matrix:
        check_block_size(len(rows), len(columns))
        block = np.empty((len(rows), len(columns))) if out is None else out
        self._sweep(rows, columns, lambda at: self._block_filler(rows, columns[at], block, at))
        return block

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        """Here the coefficients may also be a matrix."""
        sums = np.zeros((len(rows), *coefficients.shape[1:]))
        self._sweep(rows, columns, lambda at: self._product_adder(rows, columns[at], coefficients[at], sums))
        return sums

    def each_tile(self, rows: Indices, columns: Indices, use: Callable[[slice, slice, Matrix], None]) -> None:
        """Call `use` with each tile of K[rows, columns], after its spans of the rows and of the columns."""

        def task_at(at: slice) -> SpanTask:
            tile_of = self._tiler(columns[at])
            return lambda span: use(span, at, tile_of(rows[span]))

        self._sweep(rows, columns, task_at)

    def each_lower_tile(
        self, rows: Indices, use: Callable[[slice, slice, Matrix], None], chosen: list[int] | None = None
    ) -> None:
        """Likewise on and below the diagonal of a symmetric K[rows, rows], in all bands or those chosen."""
        bands = spans(len(rows), SQUARE_SIDE)

        def run(first: int) -> None:
            tile_of = self._tiler(rows[bands[first]])
            for span in bands[first:]:
                self.workers.stop_if_abandoned()
                use(span, bands[first], tile_of(rows[span]))

        self.workers.run(run, chosen or range(len(bands)))

    def symmetric_matvec(self, rows: Indices, coefficients: Vector, bands: list[int] | None = None) -> Vector:
        # Each band of columns has sums of its own, so that no thread's turn can change the rounding.
        sums: dict[int, Vector] = defaultdict(lambda: np.zeros(len(rows)))

        def add(span: slice, at: slice, tile: Matrix) -> None:
            sums[at.start][span] += tile @ coefficients[at]
            if span != at:
                sums[at.start][at] += coefficients[span] @ tile

        self.each_lower_tile(rows, add, bands)
        return sum((sums[start] for start in sorted(sums)), np.zeros(len(rows)))

    def in_float32(self) -> tuple["TiledMatrix", Vector]:
        raise NotImplementedError

    def _block_filler(self, rows: Indices, columns: Indices, block: Matrix, at: slice) -> SpanTask:
        tile_of = self._tiler(columns)

        def fill(span: slice) -> None:
            block[span, at] = tile_of(rows[span])

        return fill

    def _product_adder(self, rows: Indices, columns: Indices, coefficients: Matrix, sums: Matrix) -> SpanTask:
        tile_of = self._tiler(columns)

        def add(span: slice) -> None:
            tile = tile_of(rows[span])
            # The caller reports an overflow, with its cause.
            with np.errstate(over="ignore", invalid="ignore"):
                sums[span] += np.dot(tile, coefficients)

        return add

    def _sweep(self, rows: Indices, columns: Indices, task_at: Callable[[slice], SpanTask]) -> None:
        """Prepare one span of the columns at a time, and share its tiles among the workers."""
        width = self.tile_width * (self.widening if len(rows) <= FEW_ROWS else 1)
        for at in spans(len(columns), width):
            height = min(max(self.tile_entries // (at.stop - at.start), 1), self.max_tile_height)
            # An even number of costly tiles leaves fewer threads idle.
            n_tiles = -(-len(rows) // height)
            n_tiles += n_tiles % 2 if self.has_costly_tiles and len(rows) >= 128 else 0
            self.workers.run(task_at(at), spans(len(rows), -(-len(rows) // n_tiles) if n_tiles else 1))
