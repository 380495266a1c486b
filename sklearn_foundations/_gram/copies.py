"""Copies of a whole symmetric kernel matrix, computed once to be read many times."""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Reals, Vector
from sklearn_foundations._gram.few_rows import MOST_FITTED_ROWS
from sklearn_foundations._gram.matrix import KernelMatrix, RowSource
from sklearn_foundations._gram.stored import StoredGram
from sklearn_foundations._linalg.design_matrix import DesignMatrix

#: A triangle is computed in bands of so many rows, that start at the diagonal. Each repeats half a square, so
#: a user's costly kernel gets at least so many bands.
BAND_ROWS, LEAST_BANDS = 256, 16
#: A longer tile would leave the processor's cache before its mirror image is written.
TILE_LENGTH = 512
#: In float32, so many multiply-adds take no longer than picking an entry out of a long stored row.
GATHERING_COST = 20
#: A copy of fewer multiply-adds is over before a second thread would repay its start.
THREAD_COST = 2**24
#: The largest value, as a 32-bit integer. The rest of the range is room for that value's own rounding.
N_UNITS = 2**31 - 2**16


def int32_error(diagonal: Vector) -> float:
    """Return what rounding to 32-bit integers does to a Mercer kernel's values, in their own units.

    They lie within ± the largest K(x, x), where such an integer is 128 times as precise as a float32. As in
    `rounding_error`, every entry counts as relatively no better than those of the shortest sample.
    """
    least, greatest = float(diagonal.min()), float(diagonal.max())
    return 0.5 / N_UNITS * greatest * (greatest / least) if least > 1e-250 else np.inf


class CopiedGram(StoredGram):
    """K[rows, rows], numbered from 0. With a Mercer kernel's `diagonal`, it is held in int32."""

    def __init__(
        self,
        matrix: KernelMatrix,
        rows: Indices,
        memory: Vector | None = None,
        diagonal: Vector | None = None,
    ) -> None:
        n_rows, precision, unit = len(rows), matrix.traits.precision, 1.0
        memory = np.empty(n_rows**2) if memory is None else memory
        #: By how much a value may differ from the original's.
        self.error = 0.0
        if diagonal is not None:
            precision, unit = precision + int32_error(diagonal) / diagonal.max(), diagonal.max() / N_UNITS
            memory, self.error = memory.view(np.int32), 0.5 * unit
        values = memory[: n_rows**2].reshape(n_rows, n_rows)
        _fill(values, matrix, rows, unit)
        super().__init__(values, matrix.workers, precision, unit)
        self.original, self._rows = matrix, rows
        name = f"{matrix.traits.name}, stored in {values.dtype}"
        self.traits = replace(self.traits, name=name, n_features=matrix.traits.n_features)

    def row_source(self, rows: Indices, in_float32: bool) -> RowSource:
        traits = self.original.traits
        if (
            in_float32
            and traits.has_float32
            and traits.has_row_source
            and traits.entry_cost <= GATHERING_COST
        ):
            return self.original.row_source(self._rows[rows], in_float32)
        return super().row_source(rows, in_float32)

    def features(self, rows: Indices) -> DesignMatrix:
        return self.original.features(self._rows[rows])


def _fill(values: Reals, matrix: KernelMatrix, rows: Indices, unit: float) -> None:
    def fill_band(band: slice) -> None:
        for top in range(band.start, len(rows), TILE_LENGTH):
            tile = matrix.block(rows[top : top + TILE_LENGTH], rows[band])
            tile = np.rint(tile * (1.0 / unit)).astype(np.int32) if values.dtype == np.int32 else tile
            if top == band.start:
                # Only entries below the diagonal are used, because rounding may leave K a little asymmetric.
                square = tile[: tile.shape[1]]
                square[:] = np.where(np.tri(len(square), dtype=bool), square, square.T)
            values[top : top + len(tile), band], values[band, top : top + len(tile)] = tile, tile.T

    height = min(BAND_ROWS, -(-len(rows) // LEAST_BANDS))
    bands = spans(len(rows), max(height, MOST_FITTED_ROWS) if matrix.traits.is_thread_safe else height)
    cost = len(rows) ** 2 * (matrix.traits.entry_cost + GATHERING_COST)
    matrix.workers.run(fill_band, bands, at_once=len(bands) if cost > THREAD_COST else 1)
