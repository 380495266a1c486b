"""A table's rows as compiled code reads them, and their products. They are CSR's data, indices and starts.

Positions are unsigned, which spares Numba its test for negative ones, so that the loops vectorise.
"""

import math
from functools import partial

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._native.compilation import (
    compiled,
    compiled_in_any_order,
    compiled_with_fma,
    inlined,
    read_only,
    subroutine,
)
from sklearn_foundations._native.prefetch import prefetch
from sklearn_foundations._native.types import Indices, Matrix, Table, Vector

#: For dense rows the indices are None, and Numba compiles that case apart.
Rows = tuple[Vector, Indices | None, Indices]
SparseRows = tuple[Vector, Indices, Indices]
#: Here they are an empty array instead, so that one compiled function serves dense and sparse rows.
DesignRows = tuple[Vector, Indices, Indices]

NO_INDICES = read_only(np.empty(0, np.int32))
LEAST_PREFETCHED = 32
MOST_PREFETCHED = 256
#: A product of two sparse entries costs about as much as this many of BLAS's.
SPARSE_PRODUCT_COST = 20
#: So many dense rows go to BLAS at once.
STRIP_ROWS = 128


def sparse_rows(table: Table) -> SparseRows:
    # SciPy may use wider indices than it needs, and each width would be compiled apart.
    index = np.int32 if max(table.nnz, *table.shape) < 2**31 else np.int64
    return read_only(table.data), read_only(table.indices, index), read_only(table.indptr, index)


def as_rows(table: Table) -> Rows:
    if issparse(table):
        return sparse_rows(table)
    return read_only(table.ravel()), None, np.arange(len(table) + 1) * table.shape[1]


def design_rows(table: Table) -> DesignRows:
    data, indices, starts = as_rows(table)
    return (data, NO_INDICES, starts) if indices is None else (data, indices, starts.astype(np.intp))


@inlined
def extent(rows: DesignRows, row: int) -> tuple[np.uintp, np.uintp]:
    """Return where a row starts, and how many entries it has."""
    starts = rows[2]
    return np.uintp(starts[row]), np.uintp(starts[row + 1] - starts[row])


@inlined
def entry(rows: DesignRows, start: np.uintp, k: int) -> tuple[np.uintp, float]:
    """Return the column and the value of the kth entry of a row."""
    data, indices, _ = rows
    return np.uintp(indices[start + k]) if len(indices) else np.uintp(k), data[start + k]


@partial(compiled, forceinline=True, fastmath={"contract", "reassoc"})
def dot_row(rows: DesignRows, row: int, weights: Vector) -> tuple[float, float]:
    """Return x · weights, summed in whatever order is fastest, and the sum of its terms' sizes."""
    start, n_entries = extent(rows, row)
    total = size = 0.0
    for k in range(n_entries):
        column, value = entry(rows, start, k)
        total += value * weights[column]
        size += abs(value * weights[column])
    return total, size


@partial(compiled, forceinline=True)
def add_row(rows: DesignRows, row: int, factor: float, total: Vector) -> None:
    """Add factor · x."""
    start, n_entries = extent(rows, row)
    for k in range(n_entries):
        column, value = entry(rows, start, k)
        total[column] += factor * value


@inlined
def prefetch_row(rows: DesignRows, row: int) -> None:
    """Start to load a row that will be read soon. In a random order, the processor cannot foresee it."""
    data, indices, starts = rows
    # A loop whose length varied from row to row would cost a short row more than it saves.
    n_entries = min(max(starts[row + 1] - starts[row], LEAST_PREFETCHED), MOST_PREFETCHED)
    for position in range(starts[row], starts[row] + n_entries, 16):
        prefetch(data, position)
        prefetch(data, position + 8)
        if len(indices):
            prefetch(indices, position)


@compiled
def write_products(rows: DesignRows, weights: Vector, products: Vector) -> None:
    for row in range(len(products)):
        products[row] = dot_row(rows, row, weights)[0]


@compiled
def add_combination(rows: DesignRows, members: Indices, factors: Vector, total: Vector) -> None:
    for row in members:
        add_row(rows, row, factors[row], total)


@compiled
def scores_of(rows: DesignRows, x0: float, weights: Vector) -> Vector:
    """Return each row's product with the weights, of which the last is that of x₀."""
    scores = np.empty(len(rows[2]) - 1)
    intercept = x0 * weights[-1]
    for row in range(len(scores)):
        scores[row] = dot_row(rows, row, weights)[0] + intercept
    return scores


@subroutine
def nonzero_rows(factors: Vector) -> Indices:
    members = np.empty(len(factors), np.intp)
    n_members = 0
    # A branch here would often be mispredicted.
    for row, factor in enumerate(factors):
        members[n_members] = row
        n_members += factor != 0.0
    return members[:n_members]


@compiled
def combination(rows: DesignRows, x0: float, factors: Vector, width: int) -> Vector:
    """Return Σ factor · x, with x₀ last."""
    total = np.zeros(width)
    of_factors = 0.0
    for row in nonzero_rows(factors):
        add_row(rows, row, factors[row], total)
        of_factors += factors[row]
    total[-1] = x0 * of_factors
    return total


@compiled_in_any_order
def write_squared_lengths(rows: DesignRows, squares: Vector) -> None:
    for row in range(len(squares)):
        start, n_entries = extent(rows, row)
        total = 0.0
        for k in range(n_entries):
            total += rows[0][start + k] ** 2
        squares[row] = total


@compiled_with_fma
def add_moments(rows: DesignRows, row_weights: Vector, sums: Vector, squares: Vector) -> None:
    for row, weight in enumerate(row_weights):
        start, n_entries = extent(rows, row)
        for k in range(n_entries):
            column, value = entry(rows, start, k)
            sums[column] += weight * value
            squares[column] += weight * value * value


@compiled_with_fma
def add_half_scatter(rows: DesignRows, x0: float, members: Indices, weights: Vector, total: Matrix) -> None:
    """Add weight · xxᵀ for each member below the diagonal, and half of it on the diagonal."""
    last = np.uintp(len(total) - 1)
    for row in members:
        weight = weights[row]
        start, n_entries = extent(rows, row)
        for k in range(n_entries):
            column, value = entry(rows, start, k)
            for earlier in range(k):
                other_column, other_value = entry(rows, start, earlier)
                total[column, other_column] += weight * value * other_value
            total[column, column] += 0.5 * weight * value * value
            total[last, column] += weight * value * x0
        total[last, last] += 0.5 * weight * x0 * x0


@compiled
def add_scaled_rows(rows: DesignRows, x0: float, members: Indices, weights: Vector, strip: Matrix) -> int:
    """Add √|weight| · x to the strip for each member. Those of positive weight go first: return how many."""
    n_positive = 0
    for position, row in enumerate(members):
        place = n_positive if weights[row] > 0.0 else len(strip) - 1 - position + n_positive
        add_row(rows, row, math.sqrt(abs(weights[row])), strip[place])
        strip[place, -1] = math.sqrt(abs(weights[row])) * x0
        n_positive += weights[row] > 0.0
    return n_positive


@subroutine
def add_scatter(rows: DesignRows, x0: float, weights: Vector, total: Matrix) -> None:
    """Add Σ weight · xxᵀ on and below the diagonal. The entries above it mean nothing."""
    members = nonzero_rows(weights)
    width = len(total)
    n_products = 0.0
    for row in members:
        n_products += float(extent(rows, row)[1]) ** 2
    if SPARSE_PRODUCT_COST * n_products < len(members) * width**2:
        for i in range(width):
            total[i, i] *= 0.5
        add_half_scatter(rows, x0, members, weights, total)
        for i in range(width):
            total[i, i] *= 2.0
        return
    for first in range(0, len(members), STRIP_ROWS):
        group = members[first : first + STRIP_ROWS]
        strip = np.zeros((len(group), width))
        weighted = np.empty((len(group), width))
        for place, row in enumerate(group):
            add_row(rows, row, 1.0, strip[place])
            strip[place, -1] = x0
            for column in range(width):
                weighted[place, column] = weights[row] * strip[place, column]
        product = np.dot(weighted.T, strip)
        for i in range(width):
            for j in range(i + 1):
                total[i, j] += product[i, j]
