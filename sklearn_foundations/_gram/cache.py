"""A kernel matrix that keeps the columns which it has computed."""

import numpy as np

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.matrix import KernelMatrix, Traits
from sklearn_foundations._gram.stored import add_rows
from sklearn_foundations._gram.tiled import TiledMatrix
from sklearn_foundations._native.compilation import compiled, read_only

ROWS_PER_GATHER = 128


class CachedMatrix(KernelMatrix):
    """K[rows, rows] of a symmetric matrix, under its indices. It keeps the columns last used in `memory`."""

    def __init__(self, matrix: KernelMatrix, rows: Indices, memory: Vector) -> None:
        assert isinstance(matrix, TiledMatrix)
        self._matrix, self._rows, self.workers = matrix, np.unique(rows), matrix.workers
        self.traits = Traits("cached columns", 0.0, matrix.traits.precision, is_thread_safe=False)
        n_rows = len(self._rows)
        n_slots = min(len(memory) // n_rows, n_rows)
        self._store = memory[: n_slots * n_rows].reshape(n_slots, n_rows)
        self._position_of, self._slot_of = np.full((2, self._rows[-1] + 1), -1)
        self._position_of[self._rows] = np.arange(n_rows)
        self._owner, self._last_use, self._clock = np.full(n_slots, -1), np.zeros(n_slots, dtype=np.intp), 0
        #: Whether no column has yet been dropped for lack of memory.
        self.has_room = n_slots > 0

    def block(self, rows: Indices, columns: Indices, out: Matrix | None = None) -> Matrix:
        if rows is not columns:
            return self._matrix.block(rows, columns, out)
        block = np.empty((len(rows), len(rows))) if out is None else out
        slots, positions = self._slot_of[rows], self._position_of[rows]
        missing = np.flatnonzero(slots < 0)
        block[np.ix_(missing, missing)] = self._matrix.block(rows[missing], rows[missing])
        self.workers.run(
            lambda span: _gather(self._store, slots, positions, missing, span.start, span.stop, block),
            spans(len(rows), ROWS_PER_GATHER),
        )
        return block

    def matvec(self, rows: Indices, columns: Indices, coefficients: Vector) -> Vector:
        self._admit(np.unique(columns))
        held, total = self._slot_of[columns] >= 0, np.zeros(len(self._rows))
        add_rows(
            read_only(self._store), self._slot_of[columns[held]], coefficients[held], total, self.workers
        )
        return total[self._position_of[rows]] + self._matrix.matvec(rows, columns[~held], coefficients[~held])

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
        self._slot_of[missing], self._owner[taken], self._last_use[taken] = taken, missing, self._clock
        self.has_room = len(self._store) == len(self._rows) or not self._last_use.all()


@compiled
def _gather(
    store: Matrix, slots: Indices, positions: Indices, missing: Indices, start: int, stop: int, block: Matrix
) -> None:
    """Copy the stored rows from `start` to `stop`, and by symmetry their entries in the `missing` rows."""
    for i in range(start, stop):
        if slots[i] >= 0:
            source, target = store[slots[i]], block[i]
            for j in range(len(positions)):
                target[j] = source[np.uint64(positions[j])]
            for j in missing:
                block[j, i] = target[j]
