"""Kernel matrices that are computed, tile by tile, from other kernel matrices."""

from functools import cached_property

import numpy as np

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import EPSILON, Indices, Matrix
from sklearn_foundations._gram.forms import Combination
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler


class CombinedMatrix(KernelMatrix):
    def __init__(self, form: Combination, parts: list[KernelMatrix], workers: Workers) -> None:
        super().__init__(workers)
        self._form = form
        self._parts = parts
        self.tile_entries = min(matrix.tile_entries for matrix in [self, *parts])
        self.max_tile_height = min(matrix.max_tile_height for matrix in [self, *parts])
        self.triangle_tile_entries = max((part.triangle_tile_entries for part in parts), default=0)

    @cached_property
    def precision(self) -> float:  # type: ignore[override]
        return max((part.precision for part in self._parts), default=EPSILON)

    def tiler(self, columns: Indices) -> Tiler:
        tilers = [part.tiler(columns) for part in self._parts]

        def tile_of(rows: Indices) -> Matrix:
            with self._form.context():
                tiles = [part_of(rows) for part_of in tilers]
            with np.errstate(over="ignore", invalid="ignore"):
                return self._form.formula(rows, columns, *tiles)

        return tile_of
