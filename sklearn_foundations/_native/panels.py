"""Tiles of kernels of the form profile(scale · x·z + offset(x) + offset(z)), computed in registers.

The columns z are laid out as a *panel*: `panel[strip, slot]` holds one feature, already scaled, of as many
columns as there are lanes, and slot 0 holds their offsets. A strip stays in the processor's nearest cache
while all the rows x pass over it. The arithmetic is in the offsets' type, float64 or float32.
"""

from typing import NamedTuple

import numpy as np

from sklearn_foundations._native.compilation import compiled_with_fma, implements, inlined, subroutine
from sklearn_foundations._native.exp2 import exp2
from sklearn_foundations._native.lanes import (
    HAS_ROOM_FOR_TWO,
    Lanes,
    absolute,
    lane_count,
    load,
    prefetch,
    store,
    total,
)
from sklearn_foundations._native.prefetch import CACHE_LINE_BYTES
from sklearn_foundations._native.row_source import add_scores, restricted, write_row
from sklearn_foundations._native.types import Indices, Matrix, Reals, Vector

#: The profile is a whole power, given by its `degree`; or for this one, 2ˣ.
GAUSSIAN = -1
#: For this one it is 2ˣ too, but of offset(z) · Σ |x − z|. The rows must be dense.
MANHATTAN = -3
#: The arguments of so many rows are computed before the profile is applied to them all.
ROWS_AT_ONCE = 16


class Operand(NamedTuple):
    """The rows or the columns, as in CSR. Dense ones have no indices and no slots, but the same type."""

    data: Vector
    indices: Indices
    starts: Indices
    offsets: Reals
    #: Feature k has the panel's slot `slot_of[k] + 1`; or in dense rows, k + 1.
    slot_of: Indices


class PanelRows(NamedTuple):
    """A row source. Once restricted to some `rows`, it has a panel of them."""

    table: Operand
    column_offsets: Reals
    scale: float
    degree: int
    rows: Indices
    panel: Matrix


@implements(restricted, PanelRows)
def _restricted(source: PanelRows, columns: Indices) -> PanelRows:
    """Lay out a panel, and fill in `slot_of`. Features that no column has share slot 1."""
    data, indices, starts, _, slot_of = source.table
    offsets = source.column_offsets
    is_dense = len(slot_of) == 0
    n_slots = starts[1] + 1 if is_dense else 2
    for feature in range(len(slot_of)):
        slot_of[feature] = 0
    for column in columns:
        for entry in range(starts[column], 0 if is_dense else starts[column + 1]):
            if slot_of[indices[entry]] == 0:
                slot_of[indices[entry]] = n_slots - 1
                n_slots += 1
    width = lane_count(offsets)
    n_strips = -(-len(columns) // width)
    panel = _aligned_zeros(n_strips * n_slots * width, offsets).reshape(n_strips, n_slots, width)
    for j in range(len(columns)):
        first = starts[columns[j]]
        panel[j // width, 0, j % width] = offsets[columns[j]]
        for entry in range(first, starts[columns[j] + 1]):
            slot = entry - first if is_dense else slot_of[indices[entry]]
            panel[j // width, slot + 1, j % width] = source.scale * data[entry]
    return PanelRows(source.table, offsets, source.scale, source.degree, columns, panel)


@subroutine
def _aligned_zeros(length: int, like: Reals) -> Reals:
    """Start at a line of the processor's cache. A load that spans two lines takes twice as long."""
    memory = np.zeros(length + CACHE_LINE_BYTES // like.itemsize, like.dtype)
    first = -np.intp(memory.ctypes.data) % CACHE_LINE_BYTES // like.itemsize
    return memory[first : first + length]


@compiled_with_fma
def panel_of(source: PanelRows, columns: Indices) -> Matrix:
    return restricted(source, columns).panel


@compiled_with_fma
def add_product(
    table: Operand, panel: Matrix, rows: Indices, degree: int, coefficients: Vector, sums: Vector
) -> None:
    """Add the tile @ coefficients to `sums`."""
    width = lane_count(panel)
    values = _aligned_zeros(ROWS_AT_ONCE * width, table.offsets)
    factors = np.zeros(len(panel) * width, panel.dtype)
    for j in range(len(coefficients)):
        factors[j] = coefficients[j]
    for strip in range(len(panel)):
        for first in range(0, len(rows), ROWS_AT_ONCE):
            some = rows[first : first + ROWS_AT_ONCE]
            _write_arguments(table, panel[strip], some, degree, values)
            # With the test inside the loop, the lanes would not stay in registers.
            if degree <= GAUSSIAN:
                for i in range(len(some)):
                    sums[first + i] += total(exp2(load(values, i * width)) * load(factors, strip * width))
                continue
            for i in range(len(some)):
                lanes = _power(load(values, i * width), degree)
                sums[first + i] += total(lanes * load(factors, strip * width))


@compiled_with_fma
def write_tile(
    table: Operand, panel: Matrix, rows: Indices, degree: int, block: Matrix, start: int, stop: int
) -> None:
    """Write the tile to `block[:, start:stop]`."""
    width = lane_count(panel)
    values = _aligned_zeros(ROWS_AT_ONCE * width, table.offsets)
    # Along the rows, since writing down a column of a large block is twice as slow as computing it.
    for first in range(0, len(rows), ROWS_AT_ONCE):
        for strip in range(len(panel)):
            left = start + strip * width
            some = rows[first : first + ROWS_AT_ONCE]
            _write_arguments(table, panel[strip], some, degree, values)
            for i in range(len(some)):
                arguments = load(values, i * width)
                lanes = exp2(arguments) if degree <= GAUSSIAN else _power(arguments, degree)
                prefetch(block, (first + i) * block.shape[1] + left + width, lanes)
                if left + width <= stop:
                    store(block, (first + i) * block.shape[1] + left, lanes)
                else:
                    store(values, i * width, lanes)
                    for lane in range(stop - left):
                        block[first + i, left + lane] = values[i * width + lane]


@implements(write_row, PanelRows)
def _write_row(block: PanelRows, position: int, row: Reals) -> None:
    data, indices, starts, offsets, slot_of = block.table
    panel = block.panel
    own = block.rows[position]
    for strip in range(len(panel)):
        columns = panel[strip]
        if block.degree == MANHATTAN:
            arguments = _manhattan_arguments(data, starts, columns, own)
        elif len(slot_of) == 0:
            arguments = _dense_arguments(data, starts, offsets, columns, own)
        else:
            arguments = _sparse_arguments(data, indices, starts, offsets, slot_of, columns, own)
        lanes = exp2(arguments) if block.degree <= GAUSSIAN else _power(arguments, block.degree)
        store(row, strip * lane_count(panel), lanes)


@implements(add_scores, PanelRows)
def _add_scores(
    source: PanelRows, rows: Indices, columns: Indices, coefficients: Vector, sums: Vector
) -> None:
    add_product(source.table, restricted(source, columns).panel, rows, source.degree, coefficients, sums)


@inlined
def _power(x: Lanes, degree: int) -> Lanes:
    power = x
    for _ in range(degree - 1):
        power = power * x
    return power


@inlined
def _write_arguments(table: Operand, strip: Matrix, rows: Indices, degree: int, values: Vector) -> None:
    """Write what the profile is applied to, for each row against a strip."""
    data, indices, starts, offsets, slot_of = table
    width = lane_count(strip)
    if degree == MANHATTAN:
        for i in range(len(rows)):
            store(values, i * width, _manhattan_arguments(data, starts, strip, rows[i]))
    elif len(slot_of) == 0:
        n_paired = len(rows) // 2 * 2 if HAS_ROOM_FOR_TWO else 0
        for i in range(0, n_paired, 2):
            first, second = _two_dense_arguments(data, starts, offsets, strip, rows[i], rows[i + 1])
            store(values, i * width, first)
            store(values, (i + 1) * width, second)
        for i in range(n_paired, len(rows)):
            store(values, i * width, _dense_arguments(data, starts, offsets, strip, rows[i]))
    else:
        for i in range(len(rows)):
            store(
                values, i * width, _sparse_arguments(data, indices, starts, offsets, slot_of, strip, rows[i])
            )


# These stay apart, because Numba counts the references to a function's arrays if it has a branch. Their
# positions are unsigned, which spares each access the test for a negative index.
@inlined
def _dense_arguments(data: Vector, starts: Indices, offsets: Reals, strip: Matrix, row: int) -> Lanes:
    first = starts[np.uint64(row)]
    lanes = load(strip, 0) + offsets[row]
    for k in range(len(strip) - 1):
        lanes = lanes + data[np.uint64(first + k)] * load(strip, (k + 1) * lane_count(strip))
    return lanes


@inlined
def _two_dense_arguments(
    data: Vector, starts: Indices, offsets: Reals, strip: Matrix, row: int, other: int
) -> tuple[Lanes, Lanes]:
    """Two rows share each load of the strip, and neither has to wait for its own last sum."""
    first = starts[np.uint64(row)]
    other_first = starts[np.uint64(other)]
    lanes = load(strip, 0) + offsets[row]
    other_lanes = load(strip, 0) + offsets[other]
    for k in range(len(strip) - 1):
        features = load(strip, (k + 1) * lane_count(strip))
        lanes = lanes + data[np.uint64(first + k)] * features
        other_lanes = other_lanes + data[np.uint64(other_first + k)] * features
    return lanes, other_lanes


@inlined
def _manhattan_arguments(data: Vector, starts: Indices, strip: Matrix, row: int) -> Lanes:
    first = starts[np.uint64(row)]
    lanes = absolute(load(strip, lane_count(strip)) - data[np.uint64(first)])
    for k in range(1, len(strip) - 1):
        lanes = lanes + absolute(load(strip, (k + 1) * lane_count(strip)) - data[np.uint64(first + k)])
    return lanes * load(strip, 0)


@inlined
def _sparse_arguments(
    data: Vector, indices: Indices, starts: Indices, offsets: Reals, slot_of: Indices, strip: Matrix, row: int
) -> Lanes:
    lanes = load(strip, 0) + offsets[row]
    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        lanes = lanes + data[entry] * load(
            strip, (slot_of[np.uint64(indices[entry])] + 1) * lane_count(strip)
        )
    return lanes
