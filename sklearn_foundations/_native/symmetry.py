"""One pass over a square matrix that finds its asymmetry, and any entry that is not finite."""

import numpy as np

from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.types import Reals, Vector

#: A tile and its mirror image fit the processor's second cache.
SIDE = 192


@compiled
def asymmetries(values: Reals, is_used: Vector, top: int, greatest: Vector) -> None:
    """For the `SIDE` rows i from `top`, find the greatest |K[i, j] − K[j, i]| up to the diagonal.

    It is 0 unless both rows are used, and NaN or infinite if either entry is.
    """
    bottom = min(top + SIDE, len(values))
    mirror = np.empty((SIDE, SIDE + 8), values.dtype)
    # As integers, the bits of sizes keep their order and put NaN last, so the maximum vectorises.
    bits = greatest.view(np.int64)
    for left in range(0, bottom, SIDE):
        right = min(left + SIDE, bottom)
        for j in range(left, right):
            source = values[j, top:bottom]
            for i in range(len(source)):
                mirror[i, j - left] = source[i]
        factors = is_used[left:right]
        for i in range(top, bottom):
            row = values[i, left:right]
            column = mirror[i - top]
            factor = is_used[i]
            worst = bits[i]
            for j in range(len(row)):
                gap = abs(np.float64(row[j]) - column[j]) * factors[j] * factor
                worst = max(worst, np.float64(gap).view(np.int64) & np.int64(2**63 - 1))
            bits[i] = worst
