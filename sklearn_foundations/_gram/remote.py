"""A kernel matrix whose large requests are cut into pieces, for other processes that have the same matrix."""

from collections.abc import Callable
from functools import cached_property
from operator import call

import numpy as np

from sklearn_foundations._core.processes import Processes
from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Reals, Vector
from sklearn_foundations._gram.matrix import RowSource
from sklearn_foundations._gram.tiled import SQUARE_SIDE, TiledMatrix, Tiler

#: A piece has this many multiply-adds; or of a kernel of unknown cost, at most and at least so many entries.
PIECE_COST, MOST_ENTRIES, LEAST_ENTRIES = 2**29, 2**16, 2**9
#: The blocks of so many entries are held at a time.
ENTRIES_PER_STEP = 2**22


def piece_size(n_entries: int, n_workers: int) -> int:
    """Return the entries in each piece of a request to a kernel of unknown cost."""
    return min(max(n_entries // (4 * n_workers), LEAST_ENTRIES), MOST_ENTRIES)


def _matvec(matrix: TiledMatrix, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
    return matrix.matvec(rows, columns, coefficients)


def _float32_matvec(matrix: TiledMatrix, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
    return matrix.in_float32()[0].matvec(rows, columns, coefficients)


def _symmetric_matvec(matrix: TiledMatrix, rows: Indices, coefficients: Vector, bands: list[int]) -> Vector:
    return matrix.symmetric_matvec(rows, coefficients, bands)


def _block(matrix: TiledMatrix, rows: Indices, columns: Indices) -> Reals:
    return matrix.block(rows, columns)


class RemoteMatrix(TiledMatrix):
    """Products are shared out. So are blocks, if an entry may take longer to compute than to send."""

    tile_width, tile_entries, max_tile_height, widening = 512, ENTRIES_PER_STEP, ENTRIES_PER_STEP, 1

    def __init__(self, matrix: TiledMatrix, processes: Processes, in_float32: bool = False) -> None:
        super().__init__(matrix.workers)
        self._original, self._processes, self._in_float32 = matrix, processes, in_float32
        self._local = matrix.in_float32()[0] if in_float32 else matrix
        self.traits, self._is_slow = self._local.traits, self._local.traits.entry_cost == np.inf

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        if len(rows) * len(columns) == 0:
            return self._local.matvec(rows, columns, coefficients)
        pieces = [(rows[span], columns, coefficients) for span in self._strips(rows, columns)]
        function, size = _float32_matvec if self._in_float32 else _matvec, len(pieces[0][0]) * len(columns)
        return np.concatenate(self._processes.map(function, self._original, pieces, size))

    def symmetric_matvec(self, rows: Indices, coefficients: Vector, bands: list[int] | None = None) -> Vector:
        # A long band and a short one make a piece.
        last = len(spans(len(rows), SQUARE_SIDE)) - 1
        pieces = [(rows, coefficients, sorted({band, last - band})) for band in range(last // 2 + 1)]
        return np.sum(self._processes.map(_symmetric_matvec, self._original, pieces, len(rows)), axis=0)

    def block(self, rows: Indices, columns: Indices, out: Matrix | None = None) -> Matrix:
        return super().block(rows, columns, out) if self._is_slow else self._local.block(rows, columns, out)

    def each_tile(self, rows: Indices, columns: Indices, use: Callable[[slice, slice, Matrix], None]) -> None:
        (super().each_tile if self._is_slow else self._local.each_tile)(rows, columns, use)

    def row_source(self, rows: Indices, in_float32: bool) -> RowSource:
        return self._local.row_source(rows, in_float32)

    def in_float32(self) -> tuple["RemoteMatrix", Vector]:
        return self._float32, self._original.in_float32()[1]

    @cached_property
    def _float32(self) -> "RemoteMatrix":
        return RemoteMatrix(self._original, self._processes, in_float32=True)

    def _tiler(self, columns: Indices) -> Tiler:
        def tile_of(rows: Indices) -> Matrix:
            pieces = [(rows[span], columns) for span in self._strips(rows, columns)]
            return np.concatenate(
                self._processes.map(_block, self._local, pieces, len(pieces[0][0]) * len(columns))
            )

        return tile_of if self._is_slow else self._local._tiler(columns)

    def _strips(self, rows: Indices, columns: Indices) -> list[slice]:
        if self._is_slow:
            return spans(
                len(rows),
                max(piece_size(len(rows) * len(columns), self._processes.n_workers) // len(columns), 1),
            )
        least = min(max(len(rows) // (8 * self._processes.n_workers), 256), 2048)
        return spans(len(rows), max(int(PIECE_COST / (len(columns) * (self.traits.entry_cost + 20))), least))


def shared_out(
    evaluate: Callable[[Indices, Indices], Reals], processes: Processes
) -> Callable[[Indices, Indices], Reals]:
    """Return a function like `evaluate`, which gives K[i[k], j[k]] for each k and is the workers' state."""

    def on_workers(i: Indices, j: Indices) -> Reals:
        pieces = [(i[span], j[span]) for span in spans(len(i), piece_size(len(i), processes.n_workers))]
        return (
            np.concatenate(processes.map(call, evaluate, pieces, len(i) / len(pieces)))
            if pieces
            else np.empty(0)
        )

    return on_workers
