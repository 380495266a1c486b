"""A kernel matrix whose large requests are cut into pieces, for other processes that have the same matrix."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from operator import call

import numpy as np

from sklearn_foundations._core.processes import Processes
from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Reals
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler, TileTask
from sklearn_foundations._native.row_source import RowSource

#: A piece has this many multiply-adds; or of a kernel of unknown cost, at most and at least so many entries.
PIECE_COST = 2**29
MOST_ENTRIES = 2**16
LEAST_ENTRIES = 2**9
#: The blocks of so many entries are held at a time.
ENTRIES_PER_STEP = 2**22


class RemoteMatrix(KernelMatrix):
    """Each process has the same `matrices`, of which this is the one at `position`.

    Products are shared out. So are blocks if an entry's cost is unknown, since that may exceed sending it.
    """

    tile_width = 512
    tile_entries = max_tile_height = ENTRIES_PER_STEP

    def __init__(
        self, matrices: Sequence[KernelMatrix], position: int, entry_cost: float, processes: Processes
    ) -> None:
        self._local = matrices[position]
        super().__init__(self._local.workers)
        self.precision = self._local.precision
        self._entry_cost = entry_cost
        self._n_workers = processes.n_workers
        self._products = partial(processes.map, partial(_matvec, position), matrices)
        self._blocks = partial(processes.map, partial(_block, position), matrices)

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        if len(rows) * len(columns) == 0:
            return self._local.matvec(rows, columns, coefficients)
        pieces = [(rows[span], columns, coefficients) for span in self._strips(rows, columns)]
        return np.concatenate(self._products(pieces, len(pieces[0][0]) * len(columns)))

    def block(self, rows: Indices, columns: Indices, out: Matrix | None = None) -> Matrix:
        return (super().block if self._entry_cost == inf else self._local.block)(rows, columns, out)

    def each_tile(self, rows: Indices, columns: Indices, use: TileTask) -> None:
        (super().each_tile if self._entry_cost == inf else self._local.each_tile)(rows, columns, use)

    def row_source(self, rows: Indices) -> RowSource:
        return self._local.row_source(rows)

    def tiler(self, columns: Indices) -> Tiler:
        def tile_of(rows: Indices) -> Matrix:
            pieces = [(rows[span], columns) for span in self._strips(rows, columns)]
            return np.concatenate(self._blocks(pieces, len(pieces[0][0]) * len(columns)))

        return tile_of if self._entry_cost == inf else self._local.tiler(columns)

    def _strips(self, rows: Indices, columns: Indices) -> list[slice]:
        if self._entry_cost == inf:
            height = _piece_size(len(rows) * len(columns), self._n_workers) // len(columns)
            return spans(len(rows), max(height, 1))
        least = min(max(len(rows) // (8 * self._n_workers), 256), 2048)
        return spans(len(rows), max(int(PIECE_COST / (len(columns) * (self._entry_cost + 20))), least))


def shared_out(
    evaluate: Callable[[Indices, Indices], Reals], processes: Processes
) -> Callable[[Indices, Indices], Reals]:
    """Return a function like `evaluate`, which gives K[i[k], j[k]] for each k and is the workers' state."""

    def on_workers(i: Indices, j: Indices) -> Reals:
        if len(i) == 0:
            return np.empty(0)
        pieces = [(i[span], j[span]) for span in spans(len(i), _piece_size(len(i), processes.n_workers))]
        return np.concatenate(processes.map(call, evaluate, pieces, len(i) / len(pieces)))

    return on_workers


def _piece_size(n_entries: int, n_workers: int) -> int:
    return min(max(n_entries // (4 * n_workers), LEAST_ENTRIES), MOST_ENTRIES)


def _matvec(
    position: int, matrices: Sequence[KernelMatrix], rows: Indices, columns: Indices, coefficients: Matrix
) -> Matrix:
    return matrices[position].matvec(rows, columns, coefficients)


def _block(position: int, matrices: Sequence[KernelMatrix], rows: Indices, columns: Indices) -> Reals:
    return matrices[position].block(rows, columns)
