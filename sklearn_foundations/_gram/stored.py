"""Kernel matrices that are read from memory."""

from typing import NamedTuple

import numpy as np

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Reals, Vector
from sklearn_foundations._gram.few_rows import has_few_rows
from sklearn_foundations._gram.matrix import RowSource, Traits, restricted, write_row
from sklearn_foundations._gram.tiled import TiledMatrix, Tiler
from sklearn_foundations._native.compilation import compiled_with_fma, implements, read_only

#: How much of each row one thread sums at a time.
ENTRIES_PER_SUM = 2048


class StoredMatrix(TiledMatrix):
    """`unit` times an array."""

    traits = Traits("stored values", entry_cost=0.0)

    def __init__(self, values: Reals, workers: Workers, unit: float = 1.0) -> None:
        super().__init__(workers)
        self._values, self._unit = values, unit

    def _tiler(self, columns: Indices) -> Tiler:
        return lambda rows: self._unit * self._values[np.ix_(rows, columns)]


class StoredGram(StoredMatrix):
    """A symmetric one, whose columns are read as rows, as they lie in memory."""

    def __init__(
        self, values: Reals, workers: Workers, precision: float = EPSILON, unit: float = 1.0, size: int = 0
    ) -> None:
        """With a `size`, only so many rows and columns of the values are in use."""
        self._size = size or len(values)
        values, is_small = values.T if values.flags.f_contiguous else values, has_few_rows(values, values)
        self.traits = Traits(
            f"values stored in {values.dtype}", 0.0, precision, has_row_source=True, is_small=is_small
        )
        if is_small:
            values, unit = np.multiply(values, unit, dtype=np.float64), 1.0
        super().__init__(read_only(values), workers, unit)

    def matvec(self, rows: Indices, columns: Indices, coefficients: Vector) -> Vector:
        if self.traits.is_small:
            return (coefficients @ self._values[columns])[rows]
        total = np.zeros(self._size)
        add_rows(self._values, columns, self._unit * coefficients, total, self.workers)
        return total[rows]

    def whole(self) -> Matrix:
        return self._values

    def row_source(self, rows: Indices, in_float32: bool) -> RowSource:
        return StoredRows(self._values, rows, self._unit)


class StoredRows(NamedTuple):
    """The block `unit * store[positions][:, positions]`."""

    store: Reals
    positions: Indices
    unit: float


@implements(write_row, StoredRows)
def _gather_row(source: StoredRows, position: int, row: Vector) -> None:
    whole, positions = source.store[source.positions[position]], source.positions
    for k in range(len(positions)):
        row[k] = source.unit * whole[np.uint64(positions[k])]


@implements(restricted, StoredRows)
def _other_stored_rows(source: StoredRows, rows: Indices) -> StoredRows:
    return StoredRows(source.store, rows, source.unit)


def add_rows(store: Reals, slots: Indices, coefficients: Vector, total: Vector, workers: Workers) -> None:
    """Add `coefficients @ store[slots]` to `total`."""
    tasks = spans(len(total), ENTRIES_PER_SUM if workers.n_helpers else max(len(total), 1))
    workers.run(lambda span: _add_rows(store, slots, coefficients, span.start, total[span]), tasks)


@compiled_with_fma
def _add_rows(store: Reals, slots: Indices, coefficients: Vector, start: int, total: Vector) -> None:
    """Four rows to a pass, so that more of them are on their way from memory at once."""
    stop, n_in_fours = start + len(total), len(slots) - len(slots) % 4
    for k in range(0, n_in_fours, 4):
        a, b = store[slots[k], start:stop], store[slots[k + 1], start:stop]
        c, d = store[slots[k + 2], start:stop], store[slots[k + 3], start:stop]
        wa, wb, wc, wd = coefficients[k], coefficients[k + 1], coefficients[k + 2], coefficients[k + 3]
        for i in range(len(total)):
            total[i] = total[i] + wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for k in range(n_in_fours, len(slots)):
        a, wa = store[slots[k], start:stop], coefficients[k]
        for i in range(len(total)):
            total[i] += wa * a[i]
