"""The kernel matrix of the active rows, with or without a memory of its columns."""

import numpy as np

from sklearn_foundations._compilation import compiled, compiled_with_fma
from sklearn_foundations._solvers.problem import KernelMatrix
from sklearn_foundations._threads import spans
from sklearn_foundations._types import Indices, Matrix, Vector

#: How much of the store one thread reads at a time.
ROWS_PER_GATHER, ENTRIES_PER_SUM = 128, 2048


class Columns:
    """K[rows, rows], addressed by position in `rows`, computed afresh on each request."""

    #: Whether no column has yet been dropped for lack of memory.
    has_room = False

    def __init__(self, matrix: KernelMatrix, rows: Indices) -> None:
        self._matrix = matrix
        self._rows = rows

    def square(self, positions: Indices, block: Matrix) -> None:
        """Write the block of these positions against themselves."""
        self._matrix.block(self._rows[positions], self._rows[positions], block)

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
        slots, order = self._slot_of[positions], np.argsort(positions)
        self._matrix.workers.run(
            lambda span: _gather_rows(self._store, slots[span], positions, order, block[span]),
            spans(len(positions), ROWS_PER_GATHER),
        )
        missing = self._rows[positions[slots < 0]]
        _fill_missing_rows(block, np.flatnonzero(slots < 0), slots, self._matrix.block(missing, missing))

    def combine(self, positions: Indices, coefficients: Vector) -> Vector:
        self._admit(positions)
        held = self._slot_of[positions] >= 0
        total = super().combine(positions[~held], coefficients[~held])
        slots, weights = self._slot_of[positions[held]], coefficients[held]
        self._matrix.workers.run(
            lambda span: _add_rows(self._store, slots, weights, span.start, total[span]),
            spans(len(total), ENTRIES_PER_SUM),
        )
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


@compiled
def _gather_rows(store: Matrix, slots: Indices, positions: Indices, order: Indices, block: Matrix) -> None:
    """Fill the rows that have a slot. Reading in the `order` of memory lets the processor fetch ahead."""
    for i in range(len(slots)):
        if slots[i] >= 0:
            source, target = store[slots[i]], block[i]
            for j in order:
                target[np.uint64(j)] = source[np.uint64(positions[np.uint64(j)])]


@compiled
def _fill_missing_rows(block: Matrix, missing: Indices, slots: Indices, among_missing: Matrix) -> None:
    """By symmetry, the rows that were gathered hold all but the entries `among_missing`."""
    for first in range(0, len(missing), 8):
        for j in range(len(block)):
            if slots[j] >= 0:
                for i in missing[first : first + 8]:
                    block[i, j] = block[j, i]
    for i in range(len(missing)):
        for j in range(len(missing)):
            block[missing[i], missing[j]] = among_missing[i, j]


@compiled_with_fma
def _add_rows(store: Matrix, slots: Indices, coefficients: Vector, start: int, total: Vector) -> None:
    for k in range(len(slots)):
        row, coefficient = store[slots[k], start : start + len(total)], coefficients[k]
        for i in range(len(total)):
            total[i] += coefficient * row[i]
