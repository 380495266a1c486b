"""Compiled tiles of kernels of the form profile(scale · x·z + offset(x) + offset(z)).

The columns z are laid out as a *panel*: `panel[strip, slot]` holds one feature, already scaled, of as many
columns as there are lanes, and slot 0 holds their offsets. A strip stays in the processor's nearest cache
while all the rows x pass over it. The arithmetic is in the offsets' type, float64 or float32.
"""

from typing import NamedTuple

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Reals, Vector
from sklearn_foundations._gram.matrix import restricted, write_row
from sklearn_foundations._native.compilation import compiled_with_fma, implements, inlined
from sklearn_foundations._native.exp2 import LEAST_EXPONENT, exp2
from sklearn_foundations._native.exp2 import exp2_in_place as exp2_in_place
from sklearn_foundations._native.exp2 import tanh_in_place as tanh_in_place
from sklearn_foundations._native.lanes import (
    Lanes,
    lane_count,
    load,
    prefetch,
    store,
    total,
)

#: The rows x as `as_rows` gives them, their offsets, and if they are sparse, each feature's slot.
Operand = tuple[Vector, Indices | None, Indices, Vector, Indices | None]

#: The profile is a whole power, given by its `degree`; or for this one, 2ˣ.
GAUSSIAN = -1
#: Rows whose arguments are computed before the profile is applied to them all.
BATCH = 16


@compiled_with_fma
def panel_of(
    data: Vector,
    indices: Indices | None,
    indptr: Indices,
    offsets: Vector,
    slot_of: Indices | None,
    n_features: int,
    columns: Indices,
    scale: float,
) -> Matrix:
    """Return a panel, in the type of `offsets`, in which feature k has slot k + 1.

    For sparse rows that is `slot_of[k] + 1`, which is filled in; features that no column has share slot 1.
    """
    n_slots, width = n_features + 1, lane_count(offsets)
    if indices is not None and slot_of is not None:
        slot_of[:], n_slots = 0, 2
        for column in columns:
            for entry in range(indptr[column], indptr[column + 1]):
                if slot_of[indices[entry]] == 0:
                    slot_of[indices[entry]], n_slots = n_slots - 1, n_slots + 1
    panel = np.zeros((-(-len(columns) // width), n_slots, width), offsets.dtype)
    for j, column in enumerate(columns):
        panel[j // width, 0, j % width] = offsets[column]
        for entry in range(
            indptr[column], indptr[column] + n_features if indices is None else indptr[column + 1]
        ):
            slot = entry - indptr[column] if indices is None or slot_of is None else slot_of[indices[entry]]
            panel[j // width, slot + 1, j % width] = scale * data[entry]
    return panel


@compiled_with_fma
def add_product(
    table: Operand, panel: Matrix, rows: Indices, degree: int, coefficients: Vector, sums: Vector
) -> None:
    """Add the tile @ coefficients to `sums`. There must be a coefficient for every lane of the panel."""
    width = lane_count(panel)
    values = np.zeros(BATCH * width, panel.dtype)
    for strip in range(len(panel)):
        for first in range(0, len(rows), BATCH):
            batch = rows[first : first + BATCH]
            _arguments(table, panel[strip], batch, values)
            # With the test inside the loop, the lanes would not stay in registers.
            if degree == GAUSSIAN:
                for i in range(len(batch)):
                    sums[first + i] += total(
                        exp2(load(values, i * width)) * load(coefficients, strip * width)
                    )
                continue
            for i in range(len(batch)):
                lanes = _power(load(values, i * width), degree)
                sums[first + i] += total(lanes * load(coefficients, strip * width))


@compiled_with_fma
def write_tile(
    table: Operand, panel: Matrix, rows: Indices, degree: int, block: Matrix, start: int, stop: int
) -> None:
    """Write the tile to `block[:, start:stop]`."""
    width = lane_count(panel)
    values = np.zeros(BATCH * width, panel.dtype)
    # Along the rows, since writing down a column of a large block is twice as slow as computing it.
    for first in range(0, len(rows), BATCH):
        for strip in range(len(panel)):
            left = start + strip * width
            batch = rows[first : first + BATCH]
            _arguments(table, panel[strip], batch, values)
            for i in range(len(batch)):
                lanes = _profile(load(values, i * width), degree)
                prefetch(block, (first + i) * block.shape[1] + left + width, lanes)
                if left + width <= stop:
                    store(block, (first + i) * block.shape[1] + left, lanes)
                else:
                    store(values, i * width, lanes)
                    for lane in range(stop - left):
                        block[first + i, left + lane] = values[i * width + lane]


class PanelRows(NamedTuple):
    """The block of some `rows` against a panel of the same rows, and what it takes to make another."""

    table: Operand
    panel: Matrix
    rows: Indices
    degree: int
    column_offsets: Vector
    scale: float


@implements(write_row, PanelRows)
def _write_panel_row(source: PanelRows, position: int, row: Vector) -> None:
    (data, indices, indptr, offsets, slot_of), panel, rows, degree, _, _ = source
    for strip in range(len(panel)):
        arguments = _argument_lanes(data, indices, indptr, offsets, slot_of, panel[strip], rows[position])
        store(row, strip * lane_count(panel), _profile(arguments, degree))


@implements(restricted, PanelRows)
def _other_panel_rows(source: PanelRows, rows: Indices) -> PanelRows:
    (data, indices, indptr, _, slot_of), other, _, degree, offsets, scale = source
    panel = panel_of(data, indices, indptr, offsets, slot_of, other.shape[1] - 1, rows, scale)
    return PanelRows(source.table, panel, rows, degree, offsets, scale)


@inlined
def _profile(x: Lanes, degree: int) -> Lanes:
    return exp2(x) if degree == GAUSSIAN else _power(x, degree)


@inlined
def _power(x: Lanes, degree: int) -> Lanes:
    power = x
    for _ in range(degree - 1):
        power = power * x
    return power


@inlined
def _arguments(table: Operand, strip: Matrix, rows: Indices, values: Vector) -> None:
    """Write each row's arguments against one strip to `values`."""
    data, indices, indptr, offsets, slot_of = table
    for i in range(len(rows)):
        lanes = _argument_lanes(data, indices, indptr, offsets, slot_of, strip, rows[i])
        store(values, i * lane_count(strip), lanes)


@inlined
def _argument_lanes(
    data: Vector,
    indices: Indices | None,
    indptr: Indices,
    offsets: Vector,
    slot_of: Indices | None,
    strip: Matrix,
    row: int,
) -> Lanes:
    n_features, width = len(strip) - 1, lane_count(strip)
    lanes = load(strip, 0) + offsets[row]
    # Unsigned positions spare each access the test for a negative index.
    if indices is None or slot_of is None:
        start = indptr[np.uint64(row)]
        for k in range(n_features):
            lanes = lanes + data[np.uint64(start + k)] * load(strip, (k + 1) * width)
    else:
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            lanes = lanes + data[entry] * load(strip, (slot_of[np.uint64(indices[entry])] + 1) * width)
    return lanes


@compiled_with_fma
def exp2_of_sums(tile: Reals, x_offsets: Reals, y_offsets: Reals) -> None:
    """Replace each entry by 2 to the power of itself plus its two offsets."""
    for i in range(len(tile)):
        for j in range(tile.shape[1]):
            tile[i, j] += x_offsets[i] + y_offsets[j]
        exp2_in_place(tile[i])


def exp2_in_numpy(values: Vector) -> None:
    """Likewise, with the same zeros, which also spare NumPy its slow way through an underflow."""
    if values.min(initial=0.0) > LEAST_EXPONENT:
        np.exp2(values, out=values)
    else:
        is_kept = values > LEAST_EXPONENT
        np.multiply(np.exp2(np.where(is_kept, values, 0.0)), is_kept, out=values)
