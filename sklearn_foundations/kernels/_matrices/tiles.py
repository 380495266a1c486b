"""Compiled tiles of kernels of the form profile(scale · x·z + offset(x) + offset(z))."""

import math

import numpy as np

from sklearn_foundations._compilation import compiled_with_fma
from sklearn_foundations._types import Indices, Matrix, Vector

#: 2ˣ = Σ (ln 2)ᵏ xᵏ / k!, highest power first. On |x| ≤ ½ the rest of the series is below float64's rounding.
EXP2_SERIES = np.array([math.log(2.0) ** k / math.factorial(k) for k in range(12, -1, -1)])
#: Adding this rounds a float to a whole number, and leaves that number in the lowest bits.
ROUNDER = 1.5 * 2.0**52
#: Smaller results become zero, so that no later product is slowed by subnormal numbers.
LEAST_EXPONENT = -800.0


@compiled_with_fma
def dense_arguments(X: Matrix, offsets: Vector, rows: Indices, panel: Matrix) -> Matrix:
    """Return a tile of arguments by one BLAS product. Two extra columns carry the offsets through it."""
    n_features = X.shape[1]
    gathered = np.empty((len(rows), n_features + 2))
    for i in range(len(rows)):
        source, target = X[rows[i]], gathered[i]
        for k in range(n_features):
            target[k] = source[k]
        target[n_features] = offsets[rows[i]]
        target[n_features + 1] = 1.0
    return np.dot(gathered, panel.T)


@compiled_with_fma
def sparse_arguments(
    data: Vector,
    indices: Indices,
    indptr: Indices,
    offsets: Vector,
    rows: Indices,
    slot_of: Indices,
    panel: Matrix,
) -> Matrix:
    """Return a tile of arguments for CSR rows.

    `panel[slot_of[k]]` holds feature k of every column. Slot 0 holds the columns' offsets, and marks a
    feature that none of them has.
    """
    width = panel.shape[1]
    tile = np.empty((len(rows), width))
    slots = np.zeros(len(panel) + 4, dtype=np.intp)
    values = np.zeros(len(panel) + 4)
    for i in range(len(rows)):
        count = 0
        for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
            slots[count], values[count] = slot_of[indices[entry]], data[entry]
            count += 1 if slots[count] > 0 else 0
        for padding in range(count, count + 4):
            slots[padding], values[padding] = 0, 0.0
        offset = offsets[rows[i]]
        for j in range(width):
            tile[i, j] = offset + panel[0, j]
        # Four features to a pass: the loop is limited by reading and writing the tile.
        for k in range(0, count, 4):
            a, b, c, d = slots[k], slots[k + 1], slots[k + 2], slots[k + 3]
            xa, xb, xc, xd = values[k], values[k + 1], values[k + 2], values[k + 3]
            for j in range(width):
                tile[i, j] = (
                    tile[i, j] + xa * panel[a, j] + xb * panel[b, j] + xc * panel[c, j] + xd * panel[d, j]
                )
    return tile


@compiled_with_fma
def sparse_panel(
    data: Vector,
    indices: Indices,
    indptr: Indices,
    offsets: Vector,
    columns: Indices,
    scale: float,
    slot_of: Indices,
) -> Matrix:
    """Return the panel that `sparse_arguments` reads, and fill in `slot_of`, which must be all zero."""
    n_slots = 1
    for column in columns:
        for entry in range(indptr[column], indptr[column + 1]):
            if slot_of[indices[entry]] == 0:
                slot_of[indices[entry]] = n_slots
                n_slots += 1
    panel = np.zeros((n_slots, len(columns)))
    for j, column in enumerate(columns):
        panel[0, j] = offsets[column]
        for entry in range(indptr[column], indptr[column + 1]):
            panel[slot_of[indices[entry]], j] = scale * data[entry]
    return panel


@compiled_with_fma
def exp2_in_place(values: Vector) -> None:
    """Replace each x by 2ˣ. The library's exp is scalar under Numba, whereas this vectorises."""
    for i in range(len(values)):
        x = values[i]
        rounded = x + ROUNDER
        fraction = x - (rounded - ROUNDER)
        # Horner's rule on the even and the odd powers apart, so that the two chains overlap.
        square = fraction * fraction
        even, odd = EXP2_SERIES[0], EXP2_SERIES[1]
        for k in range(2, 12, 2):
            even = even * square + EXP2_SERIES[k]
            odd = odd * square + EXP2_SERIES[k + 1]
        power_of_two = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
        values[i] = ((even * fraction + odd) * fraction + 1.0) * power_of_two if x > LEAST_EXPONENT else 0.0


@compiled_with_fma
def power_in_place(values: Vector, degree: int) -> None:
    """Raise each value to a whole power, by repeated squaring in passes that vectorise."""
    squares = values.copy()
    values[:] = 1.0
    while degree > 0:
        odd = degree % 2 == 1
        for i in range(len(values)):
            values[i] *= squares[i] if odd else 1.0
            squares[i] *= squares[i]
        degree //= 2
