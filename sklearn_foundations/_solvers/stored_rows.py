"""Reading rows of kernel values back from memory, with every thread."""

from typing import NamedTuple

import numpy as np

from sklearn_foundations._compilation import compiled, compiled_with_fma, implements
from sklearn_foundations._solvers.problem import write_row
from sklearn_foundations._threads import Workers, spans
from sklearn_foundations._types import Indices, Matrix, Reals, Vector

#: How much one thread reads at a time.
ENTRIES_PER_GATHER, ENTRIES_PER_SUM = 2**17, 2048
MIRRORED_SIDE = 64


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


def gather_square(store: Reals, slots: Indices, positions: Indices, block: Matrix, workers: Workers) -> None:
    """Write a symmetric `block`, whose row i is `store[slots[i], positions]`, by reading half of it.

    A negative slot means that the row is not stored. Entries between two such rows are left undefined.
    """
    tasks = spans(len(slots), max(ENTRIES_PER_GATHER // max(len(slots), 1), 1))
    workers.run(lambda span: _gather_left_part(store, slots, positions, span.start, span.stop, block), tasks)
    workers.run(lambda span: _mirror_rows(block, span.start, span.stop), spans(len(block), MIRRORED_SIDE))


def add_rows(store: Reals, slots: Indices, coefficients: Vector, total: Vector, workers: Workers) -> None:
    """Add `coefficients @ store[slots]` to `total`."""
    tasks = spans(len(total), ENTRIES_PER_SUM if workers.n_helpers else max(len(total), 1))
    workers.run(lambda span: _add_rows(store, slots, coefficients, span.start, total[span]), tasks)


@compiled
def _gather_left_part(
    store: Reals, slots: Indices, positions: Indices, start: int, stop: int, block: Matrix
) -> None:
    """Fill in the entries up to the diagonal that the stored rows from `start` to `stop` hold."""
    unstored = np.nonzero(slots < 0)[0]
    for i in range(start, stop):
        if slots[i] >= 0:
            source, target = store[slots[i]], block[i]
            for j in range(i + 1):
                target[j] = source[np.uint64(positions[j])]
            for later in unstored:
                if later > i:
                    block[later, i] = source[positions[later]]


@compiled
def _mirror_rows(block: Matrix, start: int, stop: int) -> None:
    """Copy from below the diagonal. Square by square, so that each line of the cache is used whole."""
    for left in range(start, len(block), MIRRORED_SIDE):
        for i in range(start, stop):
            for j in range(max(left, i + 1), min(left + MIRRORED_SIDE, len(block))):
                block[np.uint64(i), np.uint64(j)] = block[np.uint64(j), np.uint64(i)]


@compiled
def picked_sums(store: Reals, slots: Indices, coefficients: Vector, positions: Indices) -> Vector:
    """Return `coefficients @ store[slots][:, positions]`."""
    total = np.zeros(len(positions))
    for k in range(len(slots)):
        row, coefficient = store[slots[k]], coefficients[k]
        for i in range(len(positions)):
            total[i] += coefficient * row[np.uint64(positions[i])]
    return total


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
