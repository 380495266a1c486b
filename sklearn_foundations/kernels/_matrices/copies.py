"""Copies of a whole symmetric kernel matrix, computed once to be read many times."""

import numpy as np

from sklearn_foundations._compilation import compiled
from sklearn_foundations._solvers.problem import KernelMatrix, RowSource, serves_rows
from sklearn_foundations._threads import spans
from sklearn_foundations._types import Indices, Matrix, Reals, Vector
from sklearn_foundations.kernels._matrices.fused import GaussianPanels
from sklearn_foundations.kernels._matrices.stored import StoredGram

#: A triangle is computed in bands that start at the diagonal: at least so many, of at most so many rows.
LEAST_BANDS, BAND_ROWS = 16, 256
#: A longer tile would leave the processor's cache before its mirror image is written.
TILE_LENGTH = 512
#: The largest value, as a 32-bit integer. The rest of the range is room for that value's own rounding.
N_UNITS = 2**31 - 2**16
#: A float32 entry of up to this many terms is computed sooner than it is picked out of memory.
TERMS_WORTH_RECOMPUTING = 32


def fixed_point_error(diagonal: Vector) -> float:
    """Return what rounding to 32-bit integers does to a Mercer kernel's values, in their own units.

    They lie within ± the largest K(x, x), where such an integer is 128 times as precise as a float32. As in
    `rounding_error`, every entry counts as relatively no better than those of the shortest sample.
    """
    least, greatest = float(diagonal.min()), float(diagonal.max())
    return 0.5 / N_UNITS * greatest * (greatest / least) if least > 1e-250 else np.inf


class CopiedGram(StoredGram):
    """Takes 8 bytes of `memory` for each value; in fixed point, which needs a Mercer kernel, 4."""

    def __init__(self, matrix: KernelMatrix, diagonal: Vector, memory: Vector, in_fixed_point: bool) -> None:
        n_rows, precision, unit = len(diagonal), matrix.precision, None
        if in_fixed_point:
            precision += fixed_point_error(diagonal) / diagonal.max()
            unit = diagonal.max() / N_UNITS
        values = memory.view(np.int32 if in_fixed_point else np.float64)[: n_rows**2].reshape(n_rows, n_rows)
        _fill(values, matrix, unit)
        # A user's kernel shows its precision only once it has been called.
        super().__init__(values, matrix.workers, max(precision, matrix.precision), unit or 1.0)
        self.original = matrix
        #: By how much a value may differ from the original's.
        self.error = 0.5 * unit if unit else 0.0

    def row_source(self, rows: Indices, is_rough: bool) -> RowSource:
        original = self.original
        is_cheap = isinstance(original, GaussianPanels) and original.n_terms <= TERMS_WORTH_RECOMPUTING
        if is_rough and is_cheap and serves_rows(original):
            return original.row_source(rows, is_rough)
        return super().row_source(rows, is_rough)


def _fill(values: Reals, matrix: KernelMatrix, unit: float | None) -> None:
    rows = np.arange(len(values))

    def fill_band(band: slice) -> None:
        below = rows[band.start :]
        # A costly kernel, such as a user's, prefers few calls.
        for part in spans(len(below), len(below) if matrix.worth_caching else TILE_LENGTH):
            matrix.workers.stop_if_abandoned()
            _write_twice(matrix.block(below[part], rows[band]), unit, below[part.start], band.start, values)

    matrix.workers.run(fill_band, spans(len(rows), min(BAND_ROWS, -(-len(rows) // LEAST_BANDS))))


@compiled
def _write_twice(tile: Matrix, unit: float | None, top: int, left: int, values: Reals) -> None:
    """Write the entries of a tile that lie up to the diagonal, and their mirror images."""
    height, width = tile.shape
    for i in range(height):
        source, target = tile[i], values[top + i, left:]
        for j in range(min(width, top + i - left + 1)):
            target[j] = source[j] if unit is None else np.rint(source[j] * (1.0 / unit))
    # Sixteen columns to a pass, so that each line of the cache is used whole.
    for first in range(left, left + width, 16):
        for row in range(max(first, top), top + height):
            for column in range(first, min(first + 16, left + width, row)):
                values[np.uint64(column), np.uint64(row)] = values[np.uint64(row), np.uint64(column)]
