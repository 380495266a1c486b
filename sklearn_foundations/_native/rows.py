"""A table's rows as compiled code reads them: CSR's data, indices and row starts.

For dense rows the indices are None, and Numba compiles that case apart. Positions are unsigned, which spares
Numba its test for negative ones, so that the loops vectorise. Weights have the intercept last.
"""

from functools import partial

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._native.compilation import (
    compiled,
    compiled_in_any_order,
    compiled_with_fma,
    read_only,
)
from sklearn_foundations._native.prefetch import prefetch
from sklearn_foundations._native.types import Indices, Matrix, Table, Vector

Rows = tuple[Vector, Indices | None, Indices]
SparseRows = tuple[Vector, Indices, Indices]

#: About this many entries are read between returns to Python, where Ctrl-C and progress bars work.
ENTRIES_PER_CALL = 2**24
LEAST_PREFETCHED, MOST_PREFETCHED = 32, 256


def sparse_rows(table: Table) -> SparseRows:
    # SciPy may use wider indices than it needs, and each width would be compiled apart.
    index = np.int32 if max(table.nnz, *table.shape) < 2**31 else np.int64
    return read_only(table.data), read_only(table.indices, index), read_only(table.indptr, index)


def as_rows(table: Table) -> Rows:
    if issparse(table):
        return sparse_rows(table)
    return read_only(table.ravel()), None, np.arange(len(table) + 1) * table.shape[1]


def rows_per_call(table: Table) -> int:
    return max(1, int(ENTRIES_PER_CALL / (table.size / table.shape[0] + 16)))


@partial(compiled, forceinline=True, fastmath={"contract", "reassoc"})
def dot_row(
    data: Vector, indices: Indices | None, starts: Indices, row: int, weights: Vector, offset: int
) -> tuple[float, float]:
    """Return x · weights[offset:], summed in whatever order is fastest, and the sum of its terms' sizes."""
    start, first = np.uintp(starts[row]), np.uintp(offset)
    total = size = 0.0
    for k in range(np.uintp(starts[row + 1] - starts[row])):
        term = data[start + k] * weights[first + (k if indices is None else np.uintp(indices[start + k]))]
        total += term
        size += abs(term)
    return total, size


@partial(compiled, forceinline=True)
def add_row(
    data: Vector, indices: Indices | None, starts: Indices, row: int, factor: float, w: Vector, offset: int
) -> None:
    """Add factor · x to w[offset:]."""
    start, first = np.uintp(starts[row]), np.uintp(offset)
    for k in range(np.uintp(starts[row + 1] - starts[row])):
        w[first + (k if indices is None else np.uintp(indices[start + k]))] += factor * data[start + k]


@compiled_in_any_order
def products(data: Vector, indices: Indices | None, starts: Indices, weights: Vector, out: Vector) -> None:
    """Write w·x for each row. Dense rows go four at a time, so that their sums overlap."""
    n_rows = len(starts) - 1
    n_grouped = n_rows - n_rows % 4 if indices is None else 0
    for i in range(0, n_grouped, 4):
        start, width = np.uintp(starts[i]), np.uintp(len(weights) - 1)
        a = b = c = d = 0.0
        for k in range(width):
            a += weights[k] * data[start + k]
            b += weights[k] * data[start + width + k]
            c += weights[k] * data[start + width + width + k]
            d += weights[k] * data[start + width + width + width + k]
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d
    for i in range(n_grouped, n_rows):
        out[i] = dot_row(data, indices, starts, i, weights, 0)[0]


@compiled_in_any_order
def add_rows(data: Vector, indices: Indices | None, starts: Indices, factors: Vector, total: Vector) -> None:
    """Add factor · x for each row. Dense rows go four at a time, so that `total` is written less often."""
    n_rows = len(starts) - 1
    n_grouped = n_rows - n_rows % 4 if indices is None else 0
    for i in range(0, n_grouped, 4):
        start, width = np.uintp(starts[i]), np.uintp(len(total) - 1)
        a, b, c, d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        if a == 0.0 and b == 0.0 and c == 0.0 and d == 0.0:
            continue
        for k in range(width):
            total[k] += (
                a * data[start + k]
                + b * data[start + width + k]
                + c * data[start + width + width + k]
                + d * data[start + width + width + width + k]
            )
    for i in range(n_grouped, n_rows):
        if factors[i] != 0.0:
            add_row(data, indices, starts, i, factors[i], total, 0)


@compiled_with_fma
def add_moments(
    data: Vector, indices: Indices | None, starts: Indices, row_weights: Vector, totals: Matrix
) -> None:
    """Add each column's weighted sum, and below it the weighted sum of squares."""
    sums, squares = totals[0], totals[1]
    for row in range(len(row_weights)):
        start, weight = np.uintp(starts[row]), row_weights[row]
        for k in range(np.uintp(starts[row + 1] - starts[row])):
            column, value = k if indices is None else np.uintp(indices[start + k]), data[start + k]
            sums[column] += weight * value
            squares[column] += weight * value * value


@compiled
def add_column_sizes(
    data: Vector, indices: Indices | None, starts: Indices, entries: Indices, largest: Vector
) -> None:
    """Count each column's entries, and keep the largest of their sizes."""
    for row in range(len(starts) - 1):
        start = np.uintp(starts[row])
        for k in range(np.uintp(starts[row + 1] - starts[row])):
            column = k if indices is None else np.uintp(indices[start + k])
            entries[column] += 1
            largest[column] = max(largest[column], abs(data[start + k]))


@compiled
def write_transpose(
    data: Vector, indices: Indices, starts: Indices, places: Indices, out_data: Vector, out_indices: Indices
) -> None:
    """Copy each entry to its column's next place. The last column, x₀, only gets an index for every row."""
    for row in range(len(starts) - 1):
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            column = np.uintp(indices[entry])
            place = np.uintp(places[column])
            out_data[place], out_indices[place] = data[entry], row
            places[column] += 1
        out_indices[places[-1] + row] = row


@compiled_in_any_order
def squared_rows(data: Vector, starts: Indices) -> Vector:
    """Return x·x for each row."""
    squares = np.empty(len(starts) - 1)
    for row in range(len(squares)):
        squares[row] = dot_row(data, None, starts, row, data, starts[row])[0]
    return squares


@partial(compiled, forceinline=True)
def prefetch_row(data: Vector, indices: Indices | None, starts: Indices, row: int) -> None:
    """Start to load a row that will be read soon. In a random order, the processor cannot foresee it."""
    first, last = starts[row], min(starts[row + 1], starts[row] + MOST_PREFETCHED)
    # A loop whose length varied from row to row would cost a short row more than it saves.
    for entry in range(first, max(last, first + LEAST_PREFETCHED), 16):
        prefetch(data, entry)
        prefetch(data, entry + 8)
        if indices is not None:
            prefetch(indices, entry)
