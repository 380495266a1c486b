"""A kernel matrix that need never exist whole: blocks and products, from tiles that fit the cache."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Reals
from sklearn_foundations._linalg.partial_sums import sum_over
from sklearn_foundations._native.compilation import read_only
from sklearn_foundations._native.row_source import RowSource
from sklearn_foundations._native.stores import StoredRows

#: Maps some rows to their tile against a fixed set of columns.
Tiler = Callable[[Indices], Matrix]
#: Does the work for a span of the rows, against a fixed set of columns.
SpanTask = Callable[[slice], None]
#: Gets a span of the rows, one of the columns, and their tile.
TileTask = Callable[[slice, slice, Matrix], None]

#: For so few rows, preparing the other side takes longer than the block itself.
FEW_ROWS = 4
#: A longer tile of a triangle would leave the processor's cache before its mirror image is written.
TRIANGLE_TILE_HEIGHT = 512
SQUARE_TILE_ENTRIES = 2**18
#: 32 GiB.
MAX_BLOCK_ENTRIES = 2**32


def check_block_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_BLOCK_ENTRIES:
        raise ValueError(
            f"A whole kernel matrix may have at most {MAX_BLOCK_ENTRIES:,} entries; this one would be "
            f"{n_rows:,} × {n_columns:,}. Ask for it in parts, or give the kernel to KernelSVC or "
            "KernelFeatures, which never hold it whole."
        )


def stored_rows(values: Reals, size: int) -> RowSource:
    """Return the row source of the first `size` rows and columns of a symmetric array."""
    stores = [
        values if values.dtype == dtype else np.empty((0, 0), dtype) for dtype in (np.float64, np.float32)
    ]
    return StoredRows(read_only(stores[0]), read_only(stores[1]), size, np.arange(0))


class KernelMatrix(ABC):
    """A subclass says how to compute one tile. An index may occur more than once in any request.

    Tiles have the same shapes however many threads share them, so the results do too.
    """

    #: The rounding error of an entry, relative to the diagonal.
    precision: float = EPSILON
    tile_width = 256
    #: Against very few rows a tile is this many times as wide, or setting it up would take most of the time.
    widening = 1
    tile_entries = 2**17
    max_tile_height = 4096
    has_costly_tiles = False
    #: Where a call costs much, a tile of a triangle grows to this size.
    triangle_tile_entries = 0

    def __init__(self, workers: Workers) -> None:
        self.workers = workers

    @abstractmethod
    def tiler(self, columns: Indices) -> Tiler:
        """Do the work that all tiles against these columns share."""

    def block(self, rows: Indices, columns: Indices, out: Matrix | None = None) -> Matrix:
        """Return K[rows, columns], in `out` if that is given."""
        check_block_size(len(rows), len(columns))
        block = np.empty((len(rows), len(columns))) if out is None else out
        self._sweep(rows, columns, lambda at: self._block_filler(rows, columns[at], block, at))
        return block

    def square_block(self, rows: Indices, out: Matrix) -> Matrix:
        """Return K[rows, rows] of a Gram matrix, in `out`."""
        return self.block(rows, rows, out)

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        """Return K[rows, columns] @ coefficients, for one vector or several."""
        sums = np.zeros((len(rows), *coefficients.shape[1:]))
        self._sweep(rows, columns, lambda at: self._product_adder(rows, columns[at], coefficients[at], sums))
        return sums

    def square_matvec(self, rows: Indices, coefficients: Matrix) -> Matrix:
        """Return K[rows, rows] @ coefficients for a Gram matrix. Each tile of one triangle serves twice."""
        # Each tile takes three calls from Python, so it is larger than usual.
        n_entries = max(self.tile_entries, min(4 * self.tile_entries, SQUARE_TILE_ENTRIES))
        width = min(1 << (n_entries.bit_length() - 1) // 2, self.max_tile_height)
        height = min(n_entries // width, self.max_tile_height)
        bands = [slice(left, left + width) for left in range(0, len(rows), width)]

        @np.errstate(over="ignore", invalid="ignore")
        def add(at: slice, sums: Matrix) -> None:
            tile_of = self.tiler(rows[at])
            sums[at] += tile_of(rows[at]) @ coefficients[at]
            for top in range(at.stop, len(rows), height):
                self.workers.stop_if_abandoned()
                span = slice(top, top + height)
                tile = tile_of(rows[span])
                sums[span] += np.dot(tile, coefficients[at])
                sums[at] += np.dot(tile.T, coefficients[span])

        return sum_over(bands, add, coefficients.shape, self.workers)

    def row_source(self, rows: Indices) -> RowSource:
        """Return what gives compiled code any block among these rows of a Gram matrix.

        Unless a subclass knows better, that takes all the entries at once.
        """
        everyone = np.arange(rows.max() + 1)
        return stored_rows(self.block(everyone, everyone), len(everyone))

    def symmetric(self) -> "KernelMatrix":
        """Return a Gram matrix without any asymmetry that its `precision` covers. That may take a copy."""
        return self

    def each_tile(self, rows: Indices, columns: Indices, use: TileTask) -> None:
        def task_at(at: slice) -> SpanTask:
            tile_of = self.tiler(columns[at])
            return lambda span: use(span, at, tile_of(rows[span]))

        self._sweep(rows, columns, task_at)

    def each_lower_tile(self, rows: Indices, width: int, use: TileTask) -> None:
        """Cover the lower triangle of K[rows, rows], in bands of columns that begin at the diagonal."""

        # A tile, and what a user's code allocates for it, must stay small beside the whole.
        height = max(TRIANGLE_TILE_HEIGHT, min(self.triangle_tile_entries, len(rows) ** 2 // 16) // width)

        def run(left: int) -> None:
            at = slice(left, min(left + width, len(rows)))
            tile_of = self.tiler(rows[at])
            for top in range(left, len(rows), height):
                self.workers.stop_if_abandoned()
                span = slice(top, top + height)
                use(span, at, tile_of(rows[span]))

        self.workers.run(run, range(0, len(rows), width))

    def _block_filler(self, rows: Indices, columns: Indices, block: Matrix, at: slice) -> SpanTask:
        tile_of = self.tiler(columns)

        def fill(span: slice) -> None:
            block[span, at] = tile_of(rows[span])

        return fill

    def _product_adder(self, rows: Indices, columns: Indices, coefficients: Matrix, sums: Matrix) -> SpanTask:
        tile_of = self.tiler(columns)

        def add(span: slice) -> None:
            tile = tile_of(rows[span])
            # The caller reports an overflow, with its cause.
            with np.errstate(over="ignore", invalid="ignore"):
                sums[span] += np.dot(tile, coefficients)

        return add

    def _width_for(self, n_rows: int) -> int:
        return self.tile_width * (self.widening if n_rows <= FEW_ROWS else 1)

    def _sweep(self, rows: Indices, columns: Indices, task_at: Callable[[slice], SpanTask]) -> None:
        """Prepare one span of the columns at a time, and share its tiles among the workers."""
        for at in spans(len(columns), self._width_for(len(rows))):
            height = min(max(self.tile_entries // (at.stop - at.start), 1), self.max_tile_height)
            # An even number of costly tiles leaves fewer threads idle.
            n_tiles = -(-len(rows) // height)
            n_tiles += n_tiles % 2 if self.has_costly_tiles and len(rows) >= 128 else 0
            self.workers.run(task_at(at), spans(len(rows), -(-len(rows) // n_tiles) if n_tiles else 1))
