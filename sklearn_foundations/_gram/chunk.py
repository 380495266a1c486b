"""The kernel values among some rows, kept in float32 while rows come and go."""

import numpy as np

from sklearn_foundations._core.types import Indices, Reals
from sklearn_foundations._gram.stored import StoredGram
from sklearn_foundations._gram.tiled import TiledMatrix
from sklearn_foundations._native.compilation import compiled


class StoredChunk:
    """Each of up to `capacity` rows of a symmetric matrix has a *slot*: a row and a column of the store."""

    def __init__(self, matrix: TiledMatrix, capacity: int) -> None:
        self._matrix, self._store = matrix, np.empty((0, 0), np.float32)
        self._owners = np.full(capacity, -1)

    def hold(self, rows: Indices) -> tuple[StoredGram, Indices]:
        """Return a matrix that holds these rows in place of the last ones, and the slot of each."""
        owners, matrix = self._owners, self._matrix
        owners[~np.isin(owners, rows)] = -1
        kept, newcomers = np.flatnonzero(owners >= 0), np.setdiff1d(rows, owners)
        slots = np.flatnonzero(owners < 0)[: len(newcomers)]
        owners[slots] = newcomers
        store = self._with_room(size := int(np.flatnonzero(owners >= 0)[-1]) + 1)
        matrix.each_tile(
            owners[kept], newcomers, lambda span, at, tile: _write(tile, kept[span], slots[at], store)
        )
        matrix.each_lower_tile(newcomers, lambda span, at, tile: _write(tile, slots[span], slots[at], store))
        order = np.argsort(owners)
        places = order[np.searchsorted(owners, rows, sorter=order)]
        return StoredGram(store, matrix.workers, matrix.traits.precision, size=size), places

    def _with_room(self, size: int) -> Reals:
        """Fresh memory is slow to touch, so the store starts small. A long last step keeps the peak low."""
        old, capacity = self._store, len(self._owners)
        if len(old) < size:
            self._store = np.zeros(2 * [size * 3 // 2 if 3 * size < capacity else capacity], np.float32)
            self._store[: len(old), : len(old)] = old
        return self._store


@compiled
def _write(tile: Reals, rows: Indices, columns: Indices, store: Reals) -> None:
    """Write a tile and its mirror image. A few of its rows at a time stay in the nearest cache for that."""
    for first in range(0, len(rows), 16):
        last = min(first + 16, len(rows))
        for i in range(first, last):
            target = store[rows[i]]
            for j in range(len(columns)):
                target[np.uintp(columns[j])] = tile[i, j]
        for j in range(len(columns)):
            target = store[columns[j]]
            for i in range(np.uintp(first), np.uintp(last)):
                target[np.uintp(rows[i])] = tile[i, j]
