"""The weighted scatter matrix XᵀDX, on which Newton's method and interior points spend their time."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from sklearn_foundations._core.threads import ALONE, Workers, spans
from sklearn_foundations._core.types import Indices, Matrix, Table, Vector
from sklearn_foundations._native.compilation import compiled_with_fma
from sklearn_foundations._native.rows import add_row, as_rows

#: A product of two sparse entries costs about this many of BLAS's.
SPARSE_COST = 20
#: The calls of BLAS take as long as this many products of entries.
BLAS_OVERHEAD = 20_000
STRIP_ENTRIES = 2**16
LEAST_STRIP_ROWS = 1024
#: A sum is cut into this many parts whatever the number of threads, so that it rounds the same way.
N_PARTIAL_SUMS = 4
#: A sum with this many entries is cut into only two, which saves memory.
LARGE_SUM = 2**23
STRIPS_PER_ROUND = 32


def scatter(table: Table, weights: Vector, workers: Workers = ALONE, x0: float = 0.0) -> Matrix:
    """Return Σ weight · xxᵀ, with x₀ last in each row x. Rows without weight cost nothing."""
    rows, members, width = as_rows(table), np.flatnonzero(weights != 0.0), table.shape[1] + 1
    n_entries = table.size / max(table.shape[0], 1)
    by_entries = len(members) * (SPARSE_COST * n_entries**2 - width**2) < SPARSE_COST * BLAS_OVERHEAD

    def add(span: slice, total: Matrix) -> None:
        if by_entries:
            return _add_pairs_once(*rows, members[span], weights, x0, total)
        strip = _scaled_rows(*rows, members[span], weights, x0, width)
        n_positive = np.count_nonzero(weights[members[span]] > 0.0)
        positive, negative = strip[:n_positive], strip[n_positive:]
        if len(positive):
            total += positive.T @ positive
        if len(negative):
            total -= negative.T @ negative

    strips = spans(max(len(members), 1), max(LEAST_STRIP_ROWS, STRIP_ENTRIES // width))
    whole = sum_over(strips, add, (width, width), workers if len(members) * width**2 > 2**24 else ALONE)
    return whole + whole.T if by_entries else whole


def sum_over(
    strips: Sequence[slice], add: Callable[[slice, Matrix], None], shape: tuple[int, ...], workers: Workers
) -> Matrix:
    """Return the sum of what `add` adds to a total of this shape, for each strip of rows."""
    if len(strips) == 1:
        add(strips[0], total := np.zeros(shape))
        return total
    sums = np.zeros((min(N_PARTIAL_SUMS if math.prod(shape) < LARGE_SUM else 2, len(strips)), *shape))

    def add_up(positions: range) -> None:
        for position in positions:
            add(strips[position], sums[position % len(sums)])

    # Short rounds keep Ctrl-C prompt: a helper's task cannot be interrupted.
    for lot in spans(len(strips), STRIPS_PER_ROUND):
        positions = range(lot.start, lot.stop)
        workers.run(add_up, [positions[part :: len(sums)] for part in range(len(sums))])
    return sums.sum(axis=0)


@compiled_with_fma
def _add_pairs_once(
    data: Vector,
    indices: Indices | None,
    starts: Indices,
    members: Indices,
    weights: Vector,
    x0: float,
    total: Matrix,
) -> None:
    """Add each pair of a row's entries on one side of the diagonal only, and half of each square."""
    last = np.uintp(len(total) - 1)
    for row in members:
        start, weight = np.uintp(starts[row]), weights[row]
        for entry in range(np.uintp(starts[row + 1] - starts[row])):
            j = entry if indices is None else np.uintp(indices[start + entry])
            weighted = weight * data[start + entry]
            for k in range(entry):
                total[j, k if indices is None else np.uintp(indices[start + k])] += weighted * data[start + k]
            total[j, j] += 0.5 * weighted * data[start + entry]
            total[last, j] += weighted * x0
        total[last, last] += 0.5 * weight * x0 * x0


@compiled_with_fma
def _scaled_rows(
    data: Vector,
    indices: Indices | None,
    starts: Indices,
    members: Indices,
    weights: Vector,
    x0: float,
    width: int,
) -> Matrix:
    """Return √|weight| · x for each member, those of positive weight first."""
    strip, front, back = np.zeros(len(members) * width), 0, len(members)
    for row in members:
        if weights[row] > 0.0:
            place, front = front, front + 1
        else:
            place, back = back - 1, back - 1
        factor = math.sqrt(abs(weights[row]))
        add_row(data, indices, starts, row, factor, strip, place * width)
        strip[(place + 1) * width - 1] = factor * x0
    return strip.reshape(len(members), width)
