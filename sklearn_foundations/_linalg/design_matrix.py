"""The table that every primal solver reads.

Each row has one more feature than the table: the constant x₀, which comes last and carries the intercept.
*Weights* have an entry for each feature; with several scores, they have a row for each score.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from sklearn_foundations._core.threads import ALONE, Workers, spans
from sklearn_foundations._core.types import Indices, Mask, Matrix, Table, Vector
from sklearn_foundations._inputs.storage import packed, shifted, stored_as
from sklearn_foundations._linalg.partial_sums import N_PARTIAL_SUMS, sum_over
from sklearn_foundations._native import rows as native
from sklearn_foundations._native.rows import SPARSE_PRODUCT_COST

#: A column whose mean is within this many standard deviations of zero loses few digits if it is not centred.
FAR = 10.0
#: About this many entries are read between returns to Python, where Ctrl-C and progress bars work.
ENTRIES_PER_CALL = 2**24
#: A strip that is read more than once must fit in the processor's cache.
CACHED_ENTRIES = 2**18
#: A pass over fewer dense entries is done before a second thread has started. A sparse entry takes as long as
#: 4 dense ones, and the exponential of a score as long as 16.
ENTRIES_WORTH_THREADS = 2**20
#: On fewer entries, BLAS gains less than the Python around it costs.
ENTRIES_WORTH_BLAS = 2**15
LEAST_STRIP_ROWS = 1024


@dataclass(frozen=True)
class DesignMatrix:
    table: Table
    workers: Workers = ALONE
    x0: float = 0.0
    #: Marks the user's columns that the table has, and x₀. None means all.
    is_used: Mask | None = None
    #: What is subtracted from the user's rows: it has been already, or else is as each strip is read.
    centre: Vector | None = None
    centres_on_reading: bool = False

    @cached_property
    def n_rows(self) -> int:
        return self.table.shape[0]

    @cached_property
    def width(self) -> int:
        return self.table.shape[1] + 1

    @cached_property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.table)

    @cached_property
    def entries(self) -> float:
        """The mean number that a row stores."""
        return self.table.size / max(self.n_rows, 1)

    @cached_property
    def is_small(self) -> bool:
        """Whether a pass is so short that it is best done in one call of compiled code."""
        return self.table.size <= ENTRIES_WORTH_BLAS and not self.centres_on_reading

    @property
    def rows_per_call(self) -> int:
        return max(1, int(ENTRIES_PER_CALL / (self.entries + 16)))

    @cached_property
    def rows(self) -> native.DesignRows:
        return native.design_rows(self.read(slice(0, self.n_rows)))

    @cached_property
    def squared_lengths(self) -> Vector:
        """Without x₀."""
        squares = np.empty(self.n_rows)
        native.write_squared_lengths(self.rows, squares)
        return squares

    @cached_property
    def transposed(self) -> "DesignMatrix":
        """A copy whose rows are these columns, and x₀ last. Its own x₀ is zero."""
        table = self.read(slice(0, self.n_rows))
        last = np.full((1, self.n_rows), self.x0)
        if self.is_sparse:
            return DesignMatrix(sparse.vstack([table.T.tocsr(), stored_as(last, True)], "csr"), self.workers)
        columns = np.concatenate([table.T, last], out=np.empty((self.width, self.n_rows)))
        return DesignMatrix(columns, self.workers)

    def read(self, positions: Indices | slice) -> Table:
        """Return some rows, centred and without x₀."""
        is_whole = isinstance(positions, slice) and positions == slice(0, self.n_rows)
        part = self.table if is_whole else self.table[positions]
        return part - self.centre if self.centres_on_reading else part

    def take(self, positions: Indices | slice) -> Self:
        return replace(self, table=self.read(positions), centres_on_reading=False)

    def rows_in(self, span: slice) -> native.DesignRows:
        if self.centres_on_reading:
            return native.design_rows(self.read(span))
        data, indices, starts = self.rows
        return data, indices, starts[span.start : span.stop + 1]

    def narrowed(self, columns: Indices) -> Self:
        """Keep only these columns, which must be in order. The others' weights are zero."""
        if len(columns) == self.width - 1:
            return self
        is_used = np.ones(self.width, dtype=bool) if self.is_used is None else self.is_used.copy()
        is_used[np.delete(np.flatnonzero(is_used)[:-1], columns)] = False
        table = self.table[:, columns] if self.is_sparse else self.table.take(columns, axis=1)
        centre = None if self.centre is None else self.centre[columns]
        return replace(self, table=table, is_used=is_used, centre=centre)

    def without_empty_columns(self) -> Self:
        if not self.is_sparse or self.table.nnz == 0:
            return self
        has_entry = np.zeros(self.width - 1, dtype=bool)
        has_entry[self.table.indices] = True
        return self.narrowed(np.flatnonzero(has_entry))

    def packed(self) -> Self:
        """Store a dense table as sparse if it is mostly zeros."""
        return self if self.is_sparse else replace(self, table=packed(self.table))

    def centred(self, moments: Matrix, far: float = FAR, may_copy: bool = True) -> Self:
        """Centre the columns if some mean is `far` standard deviations from zero. The intercept must be free.

        `moments` are under weights that sum to 1. A column that is mostly zeros stays as it is.
        """
        means, squares = moments[:, :-1]
        deviations = np.sqrt(np.maximum(squares - means**2, 0.0))
        if not (self.x0 and (np.abs(means) / far > deviations).any()):
            return self
        centre = np.where(np.abs(means) > deviations, means, 0.0)
        if may_copy or self.is_sparse:
            return replace(self, table=shifted(self.table, centre), centre=centre)
        return replace(self, centre=centre, centres_on_reading=True)

    def from_user(self, weights: Matrix) -> Matrix:
        """Return the weights that give the same scores here as these do on the user's table, with x₀ = 1."""
        own = weights.copy() if self.is_used is None else weights.compress(self.is_used, axis=1)
        if self.centre is not None:
            own[:, -1] += own[:, :-1] @ self.centre
        own[:, -1] *= 1.0 / self.x0 if self.x0 else 0.0
        return own

    def user_intercepts(self, weights: Matrix) -> Vector:
        return self.x0 * weights[:, -1] - (0.0 if self.centre is None else weights[:, :-1] @ self.centre)

    def to_user(self, weights: Matrix) -> Matrix:
        full = np.zeros((len(weights), self.width if self.is_used is None else len(self.is_used)))
        full[:, slice(None) if self.is_used is None else self.is_used] = weights
        full[:, -1] = self.user_intercepts(weights)
        return full

    def times(self, weights: Matrix) -> Matrix:
        """Return weights @ Xᵀ, which are the scores."""
        if self.is_small and weights.ndim == 1:
            return native.scores_of(self.rows, self.x0, weights)

        def write(span: slice) -> None:
            if self.is_sparse:
                native.write_products(self.rows_in(span), weights.ravel(), scores.ravel()[span])
            else:
                np.dot(self.read(span), weights.ravel()[:-1], out=scores.ravel()[span])

        if weights.size != self.width:
            scores = np.ascontiguousarray(weights[:, :-1] @ self.read(slice(0, self.n_rows)).T)
        else:
            scores = np.zeros((*weights.shape[:-1], self.n_rows))
            self.workers.run(write, self.strips() if weights[..., :-1].any() else [])
        scores += self.x0 * weights[..., -1:]
        return scores

    def combine(self, factors: Matrix) -> Matrix:
        """Return factors @ X. With one row of factors, a zero among them costs little."""
        if self.is_small and factors.ndim == 1:
            return native.combination(self.rows, self.x0, factors, self.width)

        def add(span: slice, total: Matrix) -> None:
            own = factors.ravel()[span]
            native.add_combination(self.rows_in(span), np.flatnonzero(own != 0.0), own, total.ravel())

        if factors.size != self.n_rows:
            total = np.column_stack([factors @ self.read(slice(0, self.n_rows)), np.empty(len(factors))])
        else:
            total = sum_over(self.strips(), add, (*factors.shape[:-1], self.width), self.workers)
        total[..., -1] = self.x0 * factors.sum(axis=-1)
        return total

    def moments(self, row_weights: Vector) -> Matrix:
        """Return each column's weighted sum, and below it the weighted sum of squares."""

        def add(span: slice, totals: Matrix) -> None:
            native.add_moments(self.rows_in(span), row_weights[span], *totals)

        totals = sum_over(self.strips(), add, (2, self.width), self.workers)
        totals[:, -1] = row_weights.sum() * np.array([self.x0, self.x0**2])
        return totals

    def scatter(self, row_weights: Vector) -> Matrix:
        """Return the weighted Gram matrix of the columns, Σ weight · xxᵀ. Rows without weight cost little."""
        members = np.flatnonzero(row_weights != 0.0)
        # Calling BLAS takes as long as 20,000 products of entries.
        by_entries = len(members) * (self.entries**2 - self.width**2 / SPARSE_PRODUCT_COST) < 20_000

        def add(group: slice, total: Matrix) -> None:
            span = slice(members[group.start], members[group.stop - 1] + 1)
            given = self.rows_in(span), self.x0, members[group] - span.start, row_weights[span]
            if by_entries:
                return native.add_half_scatter(*given, total)
            strip = np.zeros((group.stop - group.start, self.width))
            n_positive = native.add_scaled_rows(*given, strip)
            if n_positive > 0:
                total += strip[:n_positive].T @ strip[:n_positive]
            if n_positive < len(strip):
                total -= strip[n_positive:].T @ strip[n_positive:]

        groups = spans(len(members), max(LEAST_STRIP_ROWS, 2**16 // self.width))
        workers = self.workers if len(members) * self.width**2 > 2**24 else ALONE
        whole = sum_over(groups, add, (self.width, self.width), workers)
        return whole + whole.T if by_entries else whole

    def coupled_scatter(
        self, factors: Callable[[slice], Matrix], scores: Indices, columns: Indices
    ) -> Matrix:
        """Return Σ zzᵀ over the rows, for z = f[scores] · x[columns]. `factors` gives a strip's f."""

        def add(span: slice, total: Matrix) -> None:
            strip = stored_as(self.take(span).transposed.table[columns], as_sparse=False)
            strip *= factors(span)[scores]
            total += strip @ strip.T

        return sum_over(spans(self.n_rows, LEAST_STRIP_ROWS), add, (len(scores), len(scores)), self.workers)

    def strips(self, n_scores: int = 0) -> list[slice]:
        """Cut the rows into tasks for the threads, for a pass that takes so many exponentials a row."""
        work = self.n_rows * (self.entries * (4 if self.is_sparse else 1) + 16 * n_scores)
        # Each sparse strip costs a pass over the weights, which with several scores outweighs the threads.
        least_work = 32 * self.width * self.is_sparse + ENTRIES_WORTH_THREADS
        if work < least_work or (self.is_sparse and n_scores > 1):
            return [slice(0, self.n_rows)]
        entries = CACHED_ENTRIES if n_scores > 1 or self.centres_on_reading else ENTRIES_PER_CALL
        height = max(entries / (self.entries + n_scores), 4 * n_scores)
        # Each partial sum gets as many strips as the others, so that the threads end together.
        n_strips = N_PARTIAL_SUMS * math.ceil(self.n_rows / (N_PARTIAL_SUMS * height))
        return spans(self.n_rows, math.ceil(self.n_rows / n_strips))
