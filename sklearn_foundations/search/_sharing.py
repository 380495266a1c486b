"""Kernel values that the fits of a search share, within ``cache_size``."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._gram.cache import CachedMatrix
from sklearn_foundations._gram.copies import BAND_ROWS, CopiedGram
from sklearn_foundations._gram.dot_products import KnownProducts, Products
from sklearn_foundations._inputs.samples import take
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.strategy import Storage
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.kernels._equality import are_equal
from sklearn_foundations.svm._gram import Gram, gram_of
from sklearn_foundations.svm._kernel_task import KernelTask

#: So many paths keep the threads busy, and more matrices would only take more memory.
MOST_MATRICES = 4


def training_part(shared: Gram, train: Indices, rows: TrainingRows) -> Gram:
    """From the matrix of all rows, return that of the merged `rows` of the rows `train`."""
    originals = train[rows.originals]
    return replace(shared, rows=shared.rows[originals], diagonal=shared.diagonal[originals])


class SharedRows:
    """The rows of one fold or several, training and test alike, and the kernel last asked for on them."""

    def __init__(self, task: KernelTask, samples: Samples, y: Any) -> None:
        # Merged and ordered as in a fit, so that a fold meets its rows as they lie in memory.
        rows = task.training_rows(samples, y, None)
        self.kernel, self.samples, self.products = task.kernel, samples, KnownProducts()
        self._merged, self._merged_row = take(rows.samples, rows.originals), rows.merged_row
        self.n_distinct = len(rows.originals)
        self._last: tuple[Kernel, int, Workers, Gram] | None = None

    def held(self, kernel: Kernel, n_checked: int, workers: Workers) -> Gram | None:
        # A built-in kernel's matrix belongs to the threads that it was made for.
        if self._last and self._last[1:3] == (n_checked, workers) and are_equal(kernel, self._last[0]):
            return self._last[3]
        return None

    def gram(self, kernel: Kernel, n_checked: int, workers: Workers) -> Gram:
        """Return the matrix of a resolved kernel on these rows."""
        if not (gram := self.held(kernel, n_checked, workers)):
            merged = gram_of(kernel, self._merged, n_checked, workers)
            gram = replace(merged, rows=self._merged_row, diagonal=merged.diagonal[self._merged_row])
            self._last = kernel, n_checked, workers, gram
        return gram


class GramStore:
    """Holds the values of a few matrices at a time, always in the same memory."""

    def __init__(self) -> None:
        self.release()

    def release(self) -> None:
        self.rows: SharedRows | None = None
        self._memory = np.empty(0)
        self.clear()

    def clear(self) -> None:
        """Let the next matrices overwrite those that are stored."""
        self._n_used = 0
        self._last: tuple[Gram, Storage, Gram] | None = None

    def held(self, gram: Gram, kind: Storage | None = None) -> Gram | None:
        """Return the stored form of a matrix, if it was the last to be added."""
        is_held = self._last and self._last[0] is gram and kind in (None, self._last[1])
        return self._last[2] if self._last and is_held else None

    def has_room(self, rows: SharedRows, kind: Storage, cache_bytes: int) -> bool:
        return self._n_used + _size(rows, kind, cache_bytes) <= len(self._memory)

    def add(self, rows: SharedRows, gram: Gram, kind: Storage, cache_bytes: int, n_kernels: int) -> Gram:
        """Store a matrix, as one of so many on these rows. Without room, the store must be clear."""
        n, size, matrix = rows.n_distinct, _size(rows, kind, cache_bytes), gram.matrix
        # A triangle, in bands that reach over the diagonal.
        products_bytes = 4 * n * (n + BAND_ROWS)
        keeps_products = (
            isinstance(matrix, Products) and n_kernels > 1 and products_bytes + 8 * size <= cache_bytes
        )
        most = (cache_bytes - products_bytes * keeps_products) // 8
        if self._n_used == 0 and not size <= len(self._memory) <= most:
            self._memory = np.empty(0)
            # The next fold may have a few more distinct rows.
            self._memory = np.empty(min(most, MOST_MATRICES * size + size // 2))
        memory, self._n_used = self._memory[self._n_used :][:size], self._n_used + size
        if kind is Storage.COLUMNS:
            stored = replace(gram, matrix=CachedMatrix(matrix, np.arange(n), memory))
        else:
            source = (
                matrix.keeping(rows.products) if isinstance(matrix, Products) and keeps_products else matrix
            )
            copied = CopiedGram(
                source, np.arange(n), memory, gram.diagonal if kind is Storage.INT32 else None
            )
            copied.original, stored = matrix, replace(gram, matrix=copied)
        self._last = gram, kind, stored
        return stored


def _size(rows: SharedRows, kind: Storage, cache_bytes: int) -> int:
    """Return the float64 entries that a matrix takes."""
    n_entries = rows.n_distinct**2
    return min(cache_bytes // 8, (n_entries + 1) // 2 if kind is Storage.INT32 else n_entries)
