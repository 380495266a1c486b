"""Kernel matrices that are read from memory: precomputed ones, and copies of others."""

import threading
from functools import partial

import numpy as np

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Reals, Vector
from sklearn_foundations._gram.forms import Values
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler, stored_rows
from sklearn_foundations._inputs.storage import rows_at
from sklearn_foundations._native.compilation import read_only
from sklearn_foundations._native.row_source import RowSource
from sklearn_foundations._native.stores import add_stored_rows, write_mirrored

#: How much of each row one thread sums at a time.
ENTRIES_PER_SUM = 2048
CHUNK_BAND_WIDTH = 512
ROWS_PER_PRODUCT = 128
#: So few are quicker one by one, since each then reads only the rows that have a coefficient.
FEW_VECTORS = 3


class StoredMatrix(KernelMatrix):
    """It compiles nothing."""

    widening = 32

    def __init__(self, values: Reals, workers: Workers, precision: float = EPSILON, size: int = 0) -> None:
        """With a `size`, only so many rows and columns of the values are in use."""
        super().__init__(workers)
        self.precision = precision
        self._values = values
        self._size = size or len(values)

    def tiler(self, columns: Indices) -> Tiler:
        return lambda rows: self._values[rows[:, None], columns].astype(np.float64, copy=False)

    def diagonal(self) -> Vector:
        return self._values.diagonal().astype(np.float64)

    def held_columns(self, wanted: Indices) -> tuple[Reals, Indices]:
        """As for a `ColumnCache`, which holds only some."""
        return self._values, np.arange(self._size)

    def row_source(self, rows: Indices) -> RowSource:
        return stored_rows(self._values, self._size)


class SomeColumns(KernelMatrix):
    """The centres' columns of a precomputed matrix, read where they lie."""

    widening = 32

    def __init__(self, form: Values, workers: Workers) -> None:
        super().__init__(workers)
        self._form = form

    def tiler(self, columns: Indices) -> Tiler:
        places = columns if self._form.columns is None else self._form.columns[columns]

        def tile_of(rows: Indices) -> Matrix:
            strip = rows_at(self._form.values, rows)
            # `take` is the quicker, but would first copy a strip that is not in C order.
            tile = strip.take(places, axis=1) if strip.flags.c_contiguous else strip[:, places]
            return tile.astype(np.float64, copy=False)

        return tile_of


class StoredGram(StoredMatrix):
    """A symmetric one in C order, whose columns are read as rows, as they lie in memory."""

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        if coefficients.ndim > 1 and coefficients.shape[1] > FEW_VECTORS:
            return self._times_several(rows, columns, coefficients)
        if coefficients.ndim > 1:
            return np.column_stack([self.matvec(rows, columns, one.copy()) for one in coefficients.T])
        total = np.zeros(self._size)
        add_rows(self._values, columns, coefficients, total, self.workers)
        return total[rows]

    def square_matvec(self, rows: Indices, coefficients: Matrix) -> Matrix:
        return self.matvec(rows, rows, coefficients)

    def _times_several(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        """Whole rows times coefficients that are padded with zeros, which is quicker than picking entries."""
        padded = np.zeros((self._size, coefficients.shape[1]))
        np.add.at(padded, columns, coefficients)
        sums = np.empty((len(rows), coefficients.shape[1]))

        def write(span: slice) -> None:
            sums[span] = rows_at(self._values, rows[span])[:, : self._size] @ padded

        self.workers.run(write, spans(len(rows), ROWS_PER_PRODUCT))
        return sums


class NearlySymmetricGram(StoredGram):
    """A user's array, read where it lies. Its asymmetry counts as its `precision`."""

    def __init__(self, values: Reals, workers: Workers, precision: float) -> None:
        super().__init__(values, workers, precision)
        self._symmetric: StoredGram | None = None
        self._lock = threading.Lock()

    def symmetric(self) -> KernelMatrix:
        with self._lock:
            self._symmetric = self._symmetric or StoredGram(symmetric_part(self._values), self.workers)
            return self._symmetric


def symmetric_part(values: Reals) -> Matrix:
    """The dual objective sees no other."""
    halves = np.add(values, values.T, dtype=np.float64, order="C")
    halves *= 0.5
    return halves


def add_rows(store: Reals, slots: Indices, coefficients: Vector, total: Vector, workers: Workers) -> None:
    """Add `coefficients @ store[slots]` to `total`."""
    store = read_only(store)
    tasks = spans(len(total), ENTRIES_PER_SUM if workers.n_helpers else max(len(total), 1))
    workers.run(lambda span: add_stored_rows(store, slots, coefficients, span.start, total[span]), tasks)


def copy_of(matrix: KernelMatrix, rows: Indices, band_width: int, memory: Vector | None = None) -> Matrix:
    """Return K[rows, rows] of a Gram matrix, from one triangle. Each band repeats half a square."""
    memory = np.empty(len(rows) ** 2) if memory is None else memory
    values = memory[: len(rows) ** 2].reshape(len(rows), len(rows))

    def write(span: slice, at: slice, tile: Matrix) -> None:
        values[at, span] = tile.T
        values[span, at] = tile
        if span.start == at.start:
            # Only entries below the diagonal are used, because rounding may leave K a little asymmetric.
            square = tile[: tile.shape[1]]
            values[at, at] = np.where(np.tri(len(square), dtype=bool), square, square.T)

    matrix.each_lower_tile(rows, band_width, write)
    return values


class StoredChunk:
    """The values among up to `capacity` rows, in float32, while rows come and go.

    Each row has a *slot*: a row and a column of the store.
    """

    def __init__(self, matrix: KernelMatrix, capacity: int) -> None:
        self._matrix = matrix
        self._store = np.empty((0, 0), np.float32)
        self._owners = np.full(capacity, -1)

    def hold(self, rows: Indices) -> tuple[StoredGram, Indices]:
        """Return a matrix that holds these rows in place of the last ones, and the slot of each."""
        owners = self._owners
        owners[~np.isin(owners, rows)] = -1
        kept = np.flatnonzero(owners >= 0)
        newcomers = np.setdiff1d(rows, owners)
        slots = np.flatnonzero(owners < 0)[: len(newcomers)]
        owners[slots] = newcomers
        size = int(np.flatnonzero(owners >= 0)[-1]) + 1
        store = self._with_room(size)

        def write(row_slots: Indices, span: slice, at: slice, tile: Reals) -> None:
            write_mirrored(tile.astype(np.float32, copy=False), row_slots[span], slots[at], store)

        self._matrix.each_tile(owners[kept], newcomers, partial(write, kept))
        self._matrix.each_lower_tile(newcomers, CHUNK_BAND_WIDTH, partial(write, slots))
        order = np.argsort(owners)
        places = order[np.searchsorted(owners, rows, sorter=order)]
        return StoredGram(store, self._matrix.workers, self._matrix.precision, size), places

    def _with_room(self, size: int) -> Reals:
        """Fresh memory is slow to touch, so the store starts small. A long last step keeps the peak low."""
        old = self._store
        if len(old) < size:
            side = size * 3 // 2 if 3 * size < len(self._owners) else len(self._owners)
            self._store = np.zeros((side, side), np.float32)
            self._store[: len(old), : len(old)] = old
        return self._store
