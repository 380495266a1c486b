"""A Gram matrix that keeps the columns which it has computed."""

import numpy as np

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler
from sklearn_foundations._gram.stored import add_rows
from sklearn_foundations._native.row_source import RowSource
from sklearn_foundations._native.stores import gather_rows

ROWS_PER_GATHER = 128


class ColumnCache(KernelMatrix):
    """K[rows, rows], under the same indices. Each column last used has a *slot*: a row of `memory`."""

    def __init__(self, matrix: KernelMatrix, rows: Indices, memory: Vector) -> None:
        super().__init__(matrix.workers)
        self.precision = matrix.precision
        self._matrix = matrix
        self._rows = np.unique(rows)
        n_rows = len(self._rows)
        n_slots = min(len(memory) // n_rows, n_rows)
        self._store = memory[: n_slots * n_rows].reshape(n_slots, n_rows)
        self._position_of, self._slot_of = np.full((2, self._rows[-1] + 1), -1)
        self._position_of[self._rows] = np.arange(n_rows)
        self._owner = np.full(n_slots, -1)
        self._last_use = np.zeros(n_slots, dtype=np.intp)
        self._clock = 0
        #: Whether no column has yet been dropped for lack of memory.
        self.has_room = n_slots > 0

    def tiler(self, columns: Indices) -> Tiler:
        return self._matrix.tiler(columns)

    def row_source(self, rows: Indices) -> RowSource:
        return self._matrix.row_source(rows)

    def square_block(self, rows: Indices, out: Matrix) -> Matrix:
        slots = self._slot_of[rows]
        positions = self._position_of[rows]
        missing = np.flatnonzero(slots < 0)
        out[np.ix_(missing, missing)] = self._matrix.block(rows[missing], rows[missing])
        self.workers.run(
            lambda span: gather_rows(self._store, slots, positions, missing, span.start, span.stop, out),
            spans(len(rows), ROWS_PER_GATHER),
        )
        return out

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        if coefficients.ndim > 1:
            return np.column_stack([self.matvec(rows, columns, one) for one in coefficients.T])
        self._admit(np.unique(columns))
        is_held = self._slot_of[columns] >= 0
        total = np.zeros(len(self._rows))
        add_rows(self._store, self._slot_of[columns[is_held]], coefficients[is_held], total, self.workers)
        others = self._matrix.matvec(rows, columns[~is_held], coefficients[~is_held])
        return total[self._position_of[rows]] + others

    def held_columns(self, wanted: Indices) -> tuple[Matrix, Indices]:
        """Hold these columns. Return the store, and each index's slot or −1. Both stay up to date."""
        self._admit(np.unique(wanted))
        return self._store, self._slot_of

    def _admit(self, columns: Indices) -> None:
        """Compute as many of these columns as fit, in place of those longest unused."""
        self._clock += 1
        slots = self._slot_of[columns]
        self._last_use[slots[slots >= 0]] = self._clock
        missing = columns[slots < 0][: np.count_nonzero(self._last_use < self._clock)]
        taken = np.argsort(self._last_use, kind="stable")[: len(missing)]
        evicted = self._owner[taken]
        self._slot_of[evicted[evicted >= 0]] = self._owner[taken] = -1

        def write(span: slice, at: slice, tile: Matrix) -> None:
            self._store[taken[at], span] = tile.T

        # The columns are recorded only afterwards, because a user's kernel may fail halfway.
        self._matrix.each_tile(self._rows, missing, write)
        self._slot_of[missing] = taken
        self._owner[taken] = missing
        self._last_use[taken] = self._clock
        self.has_room = len(self._store) == len(self._rows) or not self._last_use.all()
