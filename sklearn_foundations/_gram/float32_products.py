"""The Gaussian kernel matrix of wide, dense rows in float32, which BLAS multiplies twice as quickly."""

import math

import numpy as np

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import FLOAT32_ROUNDOFF, Indices, Matrix, Reals, Vector
from sklearn_foundations._gram.dense_dots import DenseDots
from sklearn_foundations._gram.matrix import Traits
from sklearn_foundations._gram.panels import exp2_of_sums
from sklearn_foundations._gram.tiled import SpanTask, TiledMatrix, Tiler
from sklearn_foundations._native.compilation import compiled_in_any_order

ENTRIES_PER_STRIP = 2**17
#: In units of the roundoff: the error of the exponential's series, of a coefficient, and of a sum of lanes.
OTHER_ERRORS = 10.0


def float32_errors(offsets: Reals, n_terms: int) -> Vector:
    """Return e such that a Gaussian K[i, j] from float32 is off by under eᵢ + eⱼ times itself.

    Whatever the order of a dot product's terms, their sizes add up to at most the two rows' offsets.
    """
    reaches = math.log(2.0) * np.abs(offsets, dtype=np.float64)
    return 0.5 * np.expm1(2.0 * FLOAT32_ROUNDOFF * ((n_terms + 8) * reaches + OTHER_ERRORS))


class Float32Products(TiledMatrix):
    """K[i, j] = 2^(−½ scale ‖X[i] − X[j]‖²)."""

    tile_width, tile_entries, max_tile_height, widening = 1024, 2**19, 512, 1
    has_costly_tiles = True

    def __init__(self, X: Matrix, scale: float, workers: Workers) -> None:
        super().__init__(workers)
        strips = spans(len(X), max(ENTRIES_PER_STRIP // X.shape[1], 1))
        # Centred rows lose fewer digits. Any point amid them will do.
        centre = X[:: len(X) // 256 + 1].mean(axis=0)
        self._table, self._offsets = np.empty(X.shape, np.float32), np.empty(len(X), np.float32)

        def convert(strip: slice) -> None:
            rows = X[strip] - centre
            np.multiply(rows, math.sqrt(scale), out=self._table[strip], casting="same_kind")
            self._offsets[strip] = -0.5 * scale * np.einsum("ij,ij->i", rows, rows)

        workers.run(convert, strips)
        self._dots = DenseDots(self._table, self._table, kept=False)
        self.errors = float32_errors(self._offsets, X.shape[1])
        precision = FLOAT32_ROUNDOFF * (1.0 - float(np.median(self._offsets)))
        self.traits = Traits("matrix products in float32", X.shape[1] / 2, precision)

    def _tiler(self, columns: Indices) -> Tiler:
        dots_of, y_offsets = self._dots.tiler(columns), self._offsets[columns]

        def tile_of(rows: Indices) -> Reals:
            exp2_of_sums(tile := dots_of(rows), self._offsets[rows], y_offsets)
            return tile

        return tile_of

    def _product_adder(self, rows: Indices, columns: Indices, coefficients: Matrix, sums: Matrix) -> SpanTask:
        tile_of, factors = (
            self._tiler(columns),
            np.ascontiguousarray(coefficients.reshape(len(columns), -1).T),
        )
        return lambda span: _add_products(tile_of(rows[span]), factors, sums.reshape(len(rows), -1)[span])


@compiled_in_any_order
def _add_products(tile: Reals, factors: Matrix, sums: Matrix) -> None:
    """Add tile @ factors.T in float64, since a long sum in float32 would double the bound on the error."""
    for i in range(len(tile)):
        for k in range(len(factors)):
            total = 0.0
            for j in range(tile.shape[1]):
                total += tile[i, j] * factors[k, j]
            sums[i, k] += total
