"""Reading and writing kernel values that lie in memory."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_foundations._native.compilation import compiled, compiled_with_fma, implements
from sklearn_foundations._native.row_source import add_scores, restricted, write_row
from sklearn_foundations._native.types import Indices, Matrix, Reals, Vector


class StoredRows(NamedTuple):
    """A row source. One of the two stores is empty, so that both precisions share their compiled code."""

    in_float64: Matrix
    in_float32: Reals
    #: How many of the store's rows and columns are in use.
    size: int
    rows: Indices


@implements(restricted, StoredRows)
def _restricted(source: StoredRows, rows: Indices) -> StoredRows:
    return StoredRows(source.in_float64, source.in_float32, source.size, rows)


@implements(write_row, StoredRows)
def _write_row(block: StoredRows, position: int, row: Reals) -> None:
    rows = block.rows
    if len(block.in_float64):
        precise = block.in_float64[rows[position]]
        for k in range(len(rows)):
            row[k] = precise[np.uint64(rows[k])]
    else:
        rounded = block.in_float32[rows[position]]
        for k in range(len(rows)):
            row[k] = rounded[np.uint64(rows[k])]


@implements(add_scores, StoredRows)
def _add_scores(
    source: StoredRows, rows: Indices, columns: Indices, coefficients: Vector, sums: Vector
) -> None:
    total = np.zeros(source.size)
    if len(source.in_float64):
        add_stored_rows(source.in_float64, columns, coefficients, np.intp(0), total)
    else:
        add_stored_rows(source.in_float32, columns, coefficients, np.intp(0), total)
    for k in range(len(rows)):
        sums[k] += total[rows[k]]


@compiled_with_fma
def add_stored_rows(store: Reals, slots: Indices, coefficients: Vector, start: Any, total: Vector) -> None:
    """Add `coefficients @ store[slots, start:]`. Four rows to a pass keep more on their way from memory."""
    stop = start + len(total)
    n_in_fours = len(slots) - len(slots) % 4
    for k in range(0, n_in_fours, 4):
        a = store[slots[k], start:stop]
        b = store[slots[k + 1], start:stop]
        c = store[slots[k + 2], start:stop]
        d = store[slots[k + 3], start:stop]
        wa, wb, wc, wd = coefficients[k : k + 4]
        for i in range(len(total)):
            total[i] = total[i] + wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for k in range(n_in_fours, len(slots)):
        a = store[slots[k], start:stop]
        wa = coefficients[k]
        for i in range(len(total)):
            total[i] += wa * a[i]


@compiled
def gather_rows(
    store: Matrix, slots: Indices, positions: Indices, missing: Indices, start: int, stop: int, block: Matrix
) -> None:
    """Copy the stored rows from `start` to `stop`, and by symmetry their entries in the `missing` rows."""
    for i in range(start, stop):
        if slots[i] >= 0:
            source = store[slots[i]]
            target = block[i]
            for j in range(len(positions)):
                target[j] = source[np.uint64(positions[j])]
            for j in missing:
                block[j, i] = target[j]


@compiled
def write_mirrored(tile: Reals, rows: Indices, columns: Indices, store: Reals) -> None:
    """Write a tile and its mirror image. A few of its rows at a time stay in the nearest cache for that."""
    for first in range(0, len(rows), 16):
        last = min(first + 16, len(rows))
        for i in range(first, last):
            target = store[rows[i]]
            for j in range(len(columns)):
                target[np.uintp(columns[j])] = tile[i, j]
        for j in range(len(columns)):
            target = store[columns[j]]
            for i in range(np.uintp(first), np.uintp(last)):
                target[np.uintp(rows[i])] = tile[i, j]
