"""The kernel matrix of the active rows, with or without a memory of its columns."""

import numpy as np

from sklearn_foundations._compilation import compiled
from sklearn_foundations._solvers.problem import KernelMatrix, RowSource, serves_rows
from sklearn_foundations._solvers.stored_rows import add_rows, gather_square
from sklearn_foundations._types import Indices, Matrix, Vector


class Columns:
    """K[rows, rows], addressed by position in `rows`, computed afresh on each request."""

    #: Whether no column has yet been dropped for lack of memory.
    has_room = False

    def __init__(self, matrix: KernelMatrix, rows: Indices) -> None:
        self._matrix = matrix
        self._rows = rows

    def square(self, positions: Indices, block: Matrix) -> None:
        """Write the block of these positions against themselves."""
        self._matrix.square(self._rows[positions], block)

    def row_source(self, positions: Indices, is_rough: bool) -> RowSource | None:
        """Return a source of that block's rows, if the matrix has one."""
        matrix = self._matrix
        return matrix.row_source(self._rows[positions], is_rough) if serves_rows(matrix) else None

    def combine(self, positions: Indices, coefficients: Vector) -> Vector:
        """Return the weighted sum of these columns."""
        return self._matrix.product(self._rows, self._rows[positions], coefficients)


class CachedColumns(Columns):
    """Keeps the most recently used columns in `memory`, a flat array that it overwrites."""

    def __init__(self, matrix: KernelMatrix, rows: Indices, memory: Vector) -> None:
        super().__init__(matrix, rows)
        n_slots = min(len(memory) // len(rows), len(rows))
        self._store = memory[: n_slots * len(rows)].reshape(n_slots, len(rows))
        self._slot_of = np.full(len(rows), -1)
        self._owner = np.full(n_slots, -1)
        self._last_use = np.zeros(n_slots, dtype=np.intp)
        self._clock = 0
        self.has_room = n_slots > 0

    def square(self, positions: Indices, block: Matrix) -> None:
        slots = self._slot_of[positions]
        gather_square(self._store, slots, positions, block, self._matrix.workers)
        missing = np.flatnonzero(slots < 0)
        among_missing = np.empty((len(missing), len(missing)))
        super().square(positions[missing], among_missing)
        _scatter(among_missing, missing, block)

    def combine(self, positions: Indices, coefficients: Vector) -> Vector:
        self._admit(positions)
        held = self._slot_of[positions] >= 0
        total = super().combine(positions[~held], coefficients[~held])
        add_rows(self._store, self._slot_of[positions[held]], coefficients[held], total, self._matrix.workers)
        return total

    def _admit(self, positions: Indices) -> None:
        """Compute as many of these columns as fit, in place of those longest unused."""
        self._clock += 1
        slots = self._slot_of[positions]
        self._last_use[slots[slots >= 0]] = self._clock
        missing = positions[slots < 0][: np.count_nonzero(self._last_use < self._clock)]
        if len(missing) == 0:
            return
        taken = np.argsort(self._last_use, kind="stable")[: len(missing)]
        evicted = self._owner[taken]
        self._slot_of[evicted[evicted >= 0]] = -1
        self._slot_of[missing], self._owner[taken] = taken, missing
        self._last_use[taken] = self._clock
        self.has_room = len(self._store) == len(self._rows) or not self._last_use.all()
        self._matrix.store_columns(self._rows, self._rows[missing], self._store, taken)


class CachedMatrix:
    """A symmetric kernel matrix that keeps whole columns, for many problems on parts of its rows."""

    worth_caching = False
    shrinking_share = 0.0

    def __init__(self, matrix: KernelMatrix, n_rows: int, memory: Vector) -> None:
        self._matrix = matrix
        self._columns = CachedColumns(matrix, np.arange(n_rows), memory)
        self.workers, self.block, self.store_columns = matrix.workers, matrix.block, matrix.store_columns
        self.precision = matrix.precision

    def square(self, rows: Indices, block: Matrix) -> None:
        self._columns.square(rows, block)
        # A user's kernel shows its precision only once it has been called.
        self.precision = self._matrix.precision

    def product(self, rows: Indices, columns: Indices, coefficients: Vector) -> Vector:
        return self._columns.combine(columns, coefficients)[rows]


@compiled
def _scatter(part: Matrix, positions: Indices, block: Matrix) -> None:
    for i in range(len(positions)):
        for j in range(len(positions)):
            block[positions[i], np.uint64(positions[j])] = part[i, j]
