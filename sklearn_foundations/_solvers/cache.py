"""The kernel matrix of the active rows, with or without a memory of its columns."""

import numpy as np

from sklearn_foundations._compilation import compiled_with_fma
from sklearn_foundations._solvers.problem import KernelMatrix
from sklearn_foundations._types import Indices, Matrix, Vector


class Columns:
    """K[rows, rows], addressed by position in `rows`, computed afresh on each request."""

    #: Whether no column has yet been dropped for lack of memory.
    has_room = False

    def __init__(self, matrix: KernelMatrix, rows: Indices) -> None:
        self._matrix = matrix
        self._rows = rows

    def square(self, positions: Indices) -> Matrix:
        """Return the block of these positions against themselves."""
        return self._matrix.block(self._rows[positions], self._rows[positions])

    def combine(self, positions: Indices, coefficients: Vector) -> Vector:
        """Return the weighted sum of these columns."""
        return self._matrix.product(self._rows, self._rows[positions], coefficients)


class WholeBlock(Columns):
    """Holds all of K[rows, rows], for so few rows that they are one working set."""

    has_room = True

    def __init__(self, matrix: KernelMatrix, rows: Indices) -> None:
        super().__init__(matrix, rows)
        self._block = matrix.block(rows, rows)

    def square(self, positions: Indices) -> Matrix:
        """Return the block. `positions` must be all of them, in order."""
        return self._block

    def combine(self, positions: Indices, coefficients: Vector) -> Vector:
        return self._block @ np.bincount(positions, coefficients, len(self._block))


class CachedColumns(Columns):
    """Keeps the most recently used columns in `memory`, a flat array that it overwrites."""

    def __init__(self, matrix: KernelMatrix, rows: Indices, memory: Vector) -> None:
        super().__init__(matrix, rows)
        n_slots = min(len(memory) // len(rows), len(rows))
        self._store = memory[: n_slots * len(rows)].reshape(n_slots, len(rows))
        self._slot_of = np.full(len(rows), -1)
        self._last_use = np.zeros(n_slots, dtype=np.intp)
        self._clock = 0
        self.has_room = n_slots > 0

    def square(self, positions: Indices) -> Matrix:
        slots = self._slot_of[positions]
        held, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        block = np.empty((len(positions), len(positions)))
        block[held] = self._store.take(slots[held, None] * len(self._rows) + positions)
        block[np.ix_(missing, held)] = block[np.ix_(held, missing)].T
        block[np.ix_(missing, missing)] = super().square(positions[missing])
        return block

    def combine(self, positions: Indices, coefficients: Vector) -> Vector:
        self._admit(positions)
        slots = self._slot_of[positions]
        held = slots >= 0
        total = super().combine(positions[~held], coefficients[~held])
        _add_rows(total, self._store, slots[held], coefficients[held])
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
        self._slot_of[np.isin(self._slot_of, taken)] = -1
        self._slot_of[missing] = taken
        self._last_use[taken] = self._clock
        self.has_room = len(self._store) == len(self._rows) or not self._last_use.all()
        self._matrix.store_columns(self._rows, self._rows[missing], self._store, taken)


@compiled_with_fma
def _add_rows(total: Vector, store: Matrix, slots: Indices, coefficients: Vector) -> None:
    for k in range(len(slots)):
        row, coefficient = store[slots[k]], coefficients[k]
        for i in range(len(total)):
            total[i] += coefficient * row[i]
