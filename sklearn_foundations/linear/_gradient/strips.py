"""A table's rows, summed over one strip at a time, so that no step of a fit needs a copy of the table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from scipy.sparse import issparse

from sklearn_foundations._core.threads import ALONE, Workers, spans
from sklearn_foundations._core.types import Matrix, Table, Vector
from sklearn_foundations._inputs.tables import shifted
from sklearn_foundations._linalg.scatter import LEAST_STRIP_ROWS, N_PARTIAL_SUMS, STRIP_ENTRIES, sum_over
from sklearn_foundations._native.rows import Rows, add_moments, as_rows

#: A strip that is read more than once must fit in the processor's cache. Others may be longer.
CACHED_ENTRIES, STREAMED_ENTRIES = 2**18, 2**21
#: A score's exponential takes as long as this many entries, and a sparse entry as long as the second.
SCORE_ENTRIES, SPARSE_ENTRIES = 16, 4
#: A pass over fewer is done before a second thread has started.
ENTRIES_WORTH_THREADS = 2**21


@dataclass(frozen=True)
class Strips:
    table: Table
    workers: Workers = ALONE
    #: Is subtracted from dense rows as they are read.
    shift: Vector | None = None

    @property
    def is_sparse(self) -> bool:
        return issparse(self.table)

    def minus(self, shift: Vector) -> "Strips":
        return (
            replace(self, table=shifted(self.table, shift)) if self.is_sparse else replace(self, shift=shift)
        )

    def __getitem__(self, span: slice) -> Table:
        strip = self.table if span == slice(0, self.table.shape[0]) else self.table[span]
        return strip if self.shift is None else strip - self.shift

    def rows(self, span: slice) -> Rows:
        if self.is_sparse:
            data, indices, starts = self._rows
            return data, indices, starts[span.start : span.stop + 1]
        return as_rows(self[span])

    @cached_property
    def _rows(self) -> Rows:
        return as_rows(self.table)

    def sum(self, add: Callable[[slice, Matrix], None], shape: tuple[int, ...], n_scores: int = 1) -> Matrix:
        """Sum what `add` adds to a total of this shape, at the cost of this many scores for each row."""
        n_rows = self.table.shape[0]
        if self.is_sparse and n_scores > 1:
            # SciPy's product with each strip would cost as much as there are weights.
            return self._sum(add, shape, 0, n_rows)
        row_entries = self.table.size // n_rows * (SPARSE_ENTRIES if self.is_sparse else 1) + n_scores
        entries = STREAMED_ENTRIES if n_scores == 1 and self.shift is None else CACHED_ENTRIES
        height = max(entries // row_entries, 4 * n_scores)
        return self._sum(add, shape, row_entries + SCORE_ENTRIES * n_scores, height)

    def sum_of_squares(self, add: Callable[[slice, Matrix], None], size: int) -> Matrix:
        """Sum square matrices, each the product of a strip that is `size` wide."""
        return self._sum(add, (size, size), size**2 // 8, max(LEAST_STRIP_ROWS, STRIP_ENTRIES // size))

    def moments(self, row_weights: Vector) -> Matrix:
        """Return each column's weighted sum, and below it the weighted sum of squares."""

        def add(span: slice, totals: Matrix) -> None:
            add_moments(*self.rows(span), row_weights[span], totals)

        return self.sum(add, (2, self.table.shape[1]))

    def _sum(
        self, add: Callable[[slice, Matrix], None], shape: tuple[int, ...], row_cost: int, height: int
    ) -> Matrix:
        n_rows = self.table.shape[0]
        if n_rows * row_cost < ENTRIES_WORTH_THREADS:
            return sum_over(spans(n_rows, height), add, shape, ALONE)
        # Each partial sum gets as many strips as the others, so that the threads end together.
        n_strips = N_PARTIAL_SUMS * -(-n_rows // (N_PARTIAL_SUMS * height))
        return sum_over(spans(n_rows, -(-n_rows // n_strips)), add, shape, self.workers)
