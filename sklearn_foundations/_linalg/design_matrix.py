"""A table X that stands for the kernel matrix XXᵀ, with the products that linear methods need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sklearn_foundations._core.threads import ALONE, Workers, spans
from sklearn_foundations._core.types import Indices, Matrix, Table, Vector
from sklearn_foundations._linalg.scatter import scatter, sum_over
from sklearn_foundations._native.rows import (
    Rows,
    add_column_sizes,
    add_moments,
    add_rows,
    as_rows,
    products,
    sparse_rows,
    squared_rows,
    write_transpose,
)

#: A pass over fewer dense entries, or fewer sparse ones, is done before a second thread has started.
DENSE_WORTH_THREADS, SPARSE_WORTH_THREADS = 2**20, 2**18


class ColumnSizes(NamedTuple):
    #: For each column: how many entries it stores, and the largest size among them.
    entries: Indices
    largest: Vector


@dataclass(frozen=True)
class Features:
    """Each row has one more feature than the table: x₀, which comes last and carries the intercept."""

    table: Table
    workers: Workers = ALONE
    x0: float = 0.0

    @cached_property
    def rows(self) -> Rows:
        return as_rows(self.table)

    @cached_property
    def width(self) -> int:
        return self.table.shape[1] + 1

    @cached_property
    def entries(self) -> float:
        """A row's mean."""
        return self.table.size / self.table.shape[0]

    @cached_property
    def squared_lengths(self) -> Vector:
        """Without x₀."""
        return squared_rows(self.rows[0], self.rows[2])

    @cached_property
    def column_sizes(self) -> ColumnSizes:
        sizes = ColumnSizes(np.zeros(self.width, dtype=np.intp), np.zeros(self.width))
        add_column_sizes(*self.rows, *sizes)
        sizes.entries[-1], sizes.largest[-1] = self.table.shape[0], self.x0
        return sizes

    @cached_property
    def transposed(self) -> "Features":
        """A copy of Xᵀ, whose rows are these columns. Its own x₀ is zero."""
        shape = self.width, self.table.shape[0]
        if sparse.issparse(self.table):
            starts = np.append(0, np.cumsum(self.column_sizes.entries))
            starts = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
            data, indices = np.full(starts[-1], self.x0), np.empty(starts[-1], dtype=starts.dtype)
            write_transpose(*sparse_rows(self.table), starts[:-1].copy(), data, indices)
            columns = sparse.csr_array((data, indices, starts), shape)
        else:
            columns = np.concatenate([self.table.T, np.full((1, shape[1]), self.x0)], out=np.empty(shape))
        return Features(columns, self.workers)

    def narrowed(self, columns: Indices) -> "Features":
        """Keep only these of the table's columns, and x₀."""
        is_sparse = sparse.issparse(self.table)
        return replace(self, table=self.table[:, columns] if is_sparse else self.table.take(columns, axis=1))

    def take(self, positions: Indices) -> "Features":
        return replace(self, table=self.table[positions])

    def times(self, weights: Vector) -> Vector:
        """Return X @ weights."""
        scores, weights = np.zeros(self.table.shape[0]), np.ascontiguousarray(weights)
        if weights[:-1].any():
            self.workers.run(
                lambda span: products(*self._strips[span.start], weights, scores[span]), self._spans
            )
        scores += self.x0 * weights[-1]
        return scores

    def combine(self, factors: Vector) -> Vector:
        """Return Xᵀ @ factors. Rows whose factor is zero cost little."""

        def add(span: slice, total: Vector) -> None:
            add_rows(*self._strips[span.start], factors[span], total)

        total = sum_over(self._spans, add, (self.width,), self.workers)
        total[-1] = self.x0 * factors.sum()
        return total

    def scatter(self, row_weights: Vector) -> Matrix:
        """Return Xᵀ diag(row_weights) X."""
        return scatter(self.table, row_weights, self.workers, self.x0)

    def moments(self, row_weights: Vector) -> Matrix:
        """Return each column's weighted sum, and below it the weighted sum of squares."""

        def add(span: slice, totals: Matrix) -> None:
            add_moments(*self._strips[span.start], row_weights[span], totals)

        totals = sum_over(self._spans, add, (2, self.width), self.workers)
        totals[:, -1] = row_weights.sum() * self.x0 ** np.arange(1, 3)
        return totals

    @cached_property
    def _spans(self) -> list[slice]:
        n_rows, n_strips = self.table.shape[0], 4 * -(-self.table.size // 2**26)
        least = DENSE_WORTH_THREADS if self.rows[1] is None else SPARSE_WORTH_THREADS
        is_shared = self.table.size >= least + 8 * self.width
        return spans(n_rows, -(-n_rows // n_strips) if is_shared else n_rows)

    @cached_property
    def _strips(self) -> dict[int, Rows]:
        data, indices, starts = self.rows
        return {span.start: (data, indices, starts[span.start : span.stop + 1]) for span in self._spans}
