"""Compiled tiles of kernels of the form profile(scale · x·z + offset(x) + offset(z)).

The columns z are laid out as a *panel*: `panel[strip, slot]` holds one feature, already scaled, of `WIDTH`
columns side by side, and slot 0 holds their offsets. A strip stays in the processor's nearest cache while
all the rows x pass over it.

The rows come as `data, indices, indptr`, as in CSR. For a dense table the last two are None, which Numba
settles when it compiles.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from sklearn_foundations._compilation import compiled_with_fma, inlined
from sklearn_foundations._types import Indices, Matrix, Vector
from sklearn_foundations.kernels._matrices.lanes import (
    WIDTH,
    Lanes,
    load,
    prefetch,
    store,
    times_power_of_two,
    total,
    zero_unless_above,
)

#: Rows whose arguments are computed before the profile is applied to them all.
BATCH = 16
#: Adding this rounds a float to a whole number, and leaves that number in the lowest bits.
ROUNDER = 1.5 * 2.0**52
#: Smaller results become zero, so that no later product is slowed by subnormal numbers.
LEAST_EXPONENT = -800.0


def _exp2_series(n_terms: int) -> Vector:
    """Return a polynomial near (2ˣ − 1) / x on |x| ≤ ½, highest power first.

    Cutting the series off in Chebyshev's basis spreads the error evenly, which saves two of Taylor's terms.
    """
    taylor = Polynomial([math.log(2.0) ** k / math.factorial(k) for k in range(1, 2 * n_terms)])
    shortened = taylor.convert(kind=Chebyshev, domain=(-0.5, 0.5)).truncate(n_terms)
    return np.array(shortened.convert(kind=Polynomial).coef[::-1], dtype=np.float64)


EXP2_SERIES = _exp2_series(n_terms=10)


@compiled_with_fma
def dense_panel(Y: Matrix, offsets: Vector, columns: Indices, scale: float) -> Matrix:
    """Return a panel in which feature k has slot k + 1."""
    panel = np.zeros((-(-len(columns) // WIDTH), Y.shape[1] + 1, WIDTH))
    for j in range(len(columns)):
        panel[j // WIDTH, 0, j % WIDTH] = offsets[columns[j]]
        for k in range(Y.shape[1]):
            panel[j // WIDTH, k + 1, j % WIDTH] = scale * Y[columns[j], k]
    return panel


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
    """Return a panel in which feature k has slot `slot_of[k] + 1`; fill in `slot_of`, which must be all zero.

    So the features that none of the columns has share slot 1, which is all zero.
    """
    n_seen = 0
    for column in columns:
        for entry in range(indptr[column], indptr[column + 1]):
            if slot_of[indices[entry]] == 0:
                n_seen += 1
                slot_of[indices[entry]] = n_seen
    panel = np.zeros((-(-len(columns) // WIDTH), n_seen + 2, WIDTH))
    for j, column in enumerate(columns):
        panel[j // WIDTH, 0, j % WIDTH] = offsets[column]
        for entry in range(indptr[column], indptr[column + 1]):
            panel[j // WIDTH, slot_of[indices[entry]] + 1, j % WIDTH] = scale * data[entry]
    return panel


@compiled_with_fma
def add_gaussian_product(
    data: Vector,
    indices: Indices | None,
    indptr: Indices | None,
    offsets: Vector,
    slot_of: Indices | None,
    panel: Matrix,
    rows: Indices,
    coefficients: Vector,
    sums: Vector,
) -> None:
    """Add 2^arguments @ coefficients to `sums`. There must be a coefficient for every lane of the panel."""
    values = np.zeros(BATCH * WIDTH)
    for strip in range(len(panel)):
        for first in range(0, len(rows), BATCH):
            batch = rows[first : first + BATCH]
            _arguments(data, indices, indptr, offsets, slot_of, panel[strip], batch, values)
            for i in range(len(batch)):
                sums[first + i] += total(_exp2(load(values, i * WIDTH)) * load(coefficients, strip * WIDTH))


@compiled_with_fma
def write_tile(
    data: Vector,
    indices: Indices | None,
    indptr: Indices | None,
    offsets: Vector,
    slot_of: Indices | None,
    panel: Matrix,
    rows: Indices,
    is_gaussian: bool,
    block: Matrix,
    start: int,
    stop: int,
) -> None:
    """Write the arguments, or 2^arguments, to `block[:, start:stop]`."""
    values = np.zeros(BATCH * WIDTH)
    # Along the rows, since writing down a column of a large block is twice as slow as computing it.
    for first in range(0, len(rows), BATCH):
        for strip in range(len(panel)):
            left = start + strip * WIDTH
            batch = rows[first : first + BATCH]
            _arguments(data, indices, indptr, offsets, slot_of, panel[strip], batch, values)
            for i in range(len(batch)):
                prefetch(block, (first + i) * block.shape[1] + left + WIDTH)
                lanes = _exp2(load(values, i * WIDTH)) if is_gaussian else load(values, i * WIDTH)
                if left + WIDTH <= stop:
                    store(block, (first + i) * block.shape[1] + left, lanes)
                else:
                    store(values, i * WIDTH, lanes)
                    for lane in range(stop - left):
                        block[first + i, left + lane] = values[i * WIDTH + lane]


@inlined
def _arguments(
    data: Vector,
    indices: Indices | None,
    indptr: Indices | None,
    offsets: Vector,
    slot_of: Indices | None,
    strip: Matrix,
    rows: Indices,
    values: Vector,
) -> None:
    """Write each row's arguments against one strip to `values`."""
    n_features = len(strip) - 1
    for i in range(len(rows)):
        lanes = load(strip, 0) + offsets[rows[i]]
        # Unsigned positions spare each access the test for a negative index.
        if indices is None or indptr is None or slot_of is None:
            for k in range(n_features):
                lanes = lanes + data[np.uint64(rows[i] * n_features + k)] * load(strip, (k + 1) * WIDTH)
        else:
            for entry in range(np.uint64(indptr[rows[i]]), np.uint64(indptr[rows[i] + 1])):
                lanes = lanes + data[entry] * load(strip, (slot_of[np.uint64(indices[entry])] + 1) * WIDTH)
        store(values, i * WIDTH, lanes)


@compiled_with_fma
def exp2_in_place(values: Vector) -> None:
    """Replace each x by 2ˣ."""
    n_in_lanes = len(values) - len(values) % WIDTH
    for start in range(0, n_in_lanes, WIDTH):
        store(values, start, _exp2(load(values, start)))
    rest = np.zeros(WIDTH)
    for i in range(n_in_lanes, len(values)):
        rest[i - n_in_lanes] = values[i]
    store(rest, 0, _exp2(load(rest, 0)))
    for i in range(n_in_lanes, len(values)):
        values[i] = rest[i - n_in_lanes]


@inlined
def _exp2(x: Lanes) -> Lanes:
    """Return 2^round(x) · 2^fraction. The library's exp is scalar under Numba, and several times slower."""
    rounded = x + ROUNDER
    fraction = x - (rounded - ROUNDER)
    series = EXP2_SERIES[0] * fraction + EXP2_SERIES[1]
    for k in range(2, len(EXP2_SERIES)):
        series = series * fraction + EXP2_SERIES[k]
    return zero_unless_above(times_power_of_two(series * fraction + 1.0, rounded), x, LEAST_EXPONENT)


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
