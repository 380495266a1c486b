"""Kernel values that the fits of a search share, within ``cache_size``."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Indices, Samples, Vector
from sklearn_foundations._gram.cache import CachedMatrix
from sklearn_foundations._gram.copies import BAND_ROWS, CopiedGram
from sklearn_foundations._gram.dot_products import KnownProducts, Products
from sklearn_foundations._inputs.derived import keep_derived
from sklearn_foundations._inputs.samples import take
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.dual.strategy import Storage
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.kernels._equality import are_equal
from sklearn_foundations.svm._gram import Gram, gram_of
from sklearn_foundations.svm._kernel_task import KernelTask


def training_part(shared: Gram, train: Indices, rows: TrainingRows) -> Gram:
    """From the matrix of all rows, return that of the merged `rows` of the rows `train`."""
    originals = train[rows.originals]
    return replace(shared, rows=shared.rows[originals], diagonal=shared.diagonal[originals])


class SharedRows:
    """The rows of one fold or several, training and test alike, and the kernel last asked for on them."""

    def __init__(self, task: KernelTask, samples: Samples, y: Any) -> None:
        # Merged and ordered as in a fit, so that a fold meets its rows as they lie in memory.
        rows = task.training_rows(samples, y, is_shared=True)
        self.kernel, self.samples, self.products = task.kernel, samples, KnownProducts()
        self._merged, self._merged_row = take(rows.samples, rows.originals), rows.merged_row
        keep_derived(self._merged, may_be_edited=False)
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


@dataclass(frozen=True)
class StoragePlan:
    """How to store one of `n_kernels` matrices on the same rows."""

    rows: SharedRows
    gram: Gram
    kind: Storage
    cache_bytes: int
    n_kernels: int

    @property
    def size(self) -> int:
        """The float64 entries that the values take."""
        n_entries = self.rows.n_distinct**2
        return min(self.cache_bytes // 8, (n_entries + 1) // 2 if self.kind is Storage.INT32 else n_entries)

    @property
    def products_bytes(self) -> int:
        """What the dot products take, if they are kept: a triangle, in bands that cross the diagonal."""
        n_bytes = 4 * self.rows.n_distinct * (self.rows.n_distinct + BAND_ROWS)
        is_useful = isinstance(self.gram.matrix, Products) and self.n_kernels > 1
        return n_bytes if is_useful and n_bytes + 8 * self.size <= self.cache_bytes else 0

    @property
    def needs_products(self) -> bool:
        """Whether it would compute dot products to keep, in place of any that are kept now."""
        matrix = self.gram.matrix
        return (
            isinstance(matrix, Products)
            and self.products_bytes > 0
            and not matrix.can_read(self.rows.products)
        )

    @property
    def most_at_once(self) -> int:
        return (self.cache_bytes - self.products_bytes) // (8 * self.size)

    @property
    def most_entries(self) -> int:
        """Each matrix's share of the cache, in float64 entries."""
        return (self.cache_bytes - self.products_bytes) // (8 * self.most_at_once)

    def stored_in(self, memory: Vector) -> Gram:
        matrix, everyone = self.gram.matrix, np.arange(self.rows.n_distinct)
        if self.kind is Storage.COLUMNS:
            return replace(self.gram, matrix=CachedMatrix(matrix, everyone, memory))
        source = (
            matrix.keeping(self.rows.products)
            if self.products_bytes and isinstance(matrix, Products)
            else matrix
        )
        copied = CopiedGram(
            source, everyone, memory, self.gram.diagonal if self.kind is Storage.INT32 else None
        )
        copied.original = matrix
        return replace(self.gram, matrix=copied)


class GramStore:
    """Lends memory to one matrix after another, because fresh memory costs much to touch."""

    def __init__(self) -> None:
        self.release()

    def release(self) -> None:
        self.rows: SharedRows | None = None
        self.free_values()

    def free_values(self) -> None:
        """Leave the whole cache to a fit that stores values of its own. No memory may be lent."""
        self._free: list[Vector] = []
        self._last: tuple[Gram, Gram] | None = None

    def held(self, gram: Gram) -> Gram | None:
        """Return the stored form of a user's kernel's matrix, if that was the last to be stored."""
        return self._last[1] if self._last and self._last[0] is gram else None

    def trim(self, plan: StoragePlan) -> None:
        """Free what such matrices could not use within the cache. No memory may be lent."""
        longest = min(1.1 * plan.size, plan.most_entries)
        usable = [memory for memory in self._free if plan.size <= len(memory) <= longest]
        self._free = usable[max(len(usable) - plan.most_at_once, 0) :]

    @contextmanager
    def stored(self, plan: StoragePlan) -> Iterator[Gram]:
        if gram := self.held(plan.gram):
            yield gram
            return
        self._last, memory = None, np.empty(0)
        with suppress(IndexError):
            memory = self._free.pop()
        if len(memory) < plan.size:
            # The other free memory was made for smaller matrices too, and would exceed the cache beside this.
            del memory
            self._free.clear()
            # The next fold may have a few more distinct rows.
            memory = np.empty(min(plan.size + plan.size // 50, plan.most_entries))
        gram = plan.stored_in(memory)
        self._last = None if gram.kernel._is_built_in else (plan.gram, gram)
        try:
            yield gram
        finally:
            self._free.append(memory)
