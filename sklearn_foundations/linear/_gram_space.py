"""A learner's rows under an exact kernel: their checked Gram matrix, and their features if those are few."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpstrf

from sklearn_foundations._core.threads import ALONE, borrow_blas_threads
from sklearn_foundations._core.types import Indices, Samples, Vector
from sklearn_foundations._gram.cache import ColumnCache
from sklearn_foundations._gram.forms import Part
from sklearn_foundations._gram.stored import StoredMatrix
from sklearn_foundations._gram.submatrix import Submatrix
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.storage import packed
from sklearn_foundations._plan.entries import Entries
from sklearn_foundations._plan.kernelised import FAINT, plan_gram
from sklearn_foundations._plan.plan import Settings
from sklearn_foundations._solvers.kernelised.design import KernelDesign
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.kernels._factorisations import NOISE, pivoted_cholesky
from sklearn_foundations.kernels._features import refusal
from sklearn_foundations.kernels._mercer import MAX_ROWS, some_of
from sklearn_foundations.linear._feature_space import DualSpace, ProjectedSpace, warn_if_drowned
from sklearn_foundations.svm._gram import Gram, gram_of

#: Gives the matrix of a resolved kernel on some of the user's rows, if a search can hold it in so many bytes.
GramSource = Callable[[Kernel, Indices, int], Gram | None]
#: The rank of a sample of so many times as many rows shows whether features are worth looking for.
ROWS_PER_RANK = 1.5
#: Features are exact if they miss no more than this share of each K(x, x), or the kernel's own rounding.
EXACT = 1e-14
#: Beside values that are kept already, a perceptron caches only so many columns.
FEW_COLUMNS = 64
LEAST_THREADED_ROWS = 128


@dataclass(frozen=True)
class GramSpace(DualSpace):
    gram: Gram
    row_weights: Vector
    cache_bytes: int

    @property
    def trace(self) -> float:
        """Σ weight · K(x, x)."""
        return float(self.row_weights @ self.gram.diagonal)

    @property
    def faint_penalty(self) -> float:
        """A smaller one is lost in the matrix's rounding, which is coarse if a function returns float32."""
        return max(FAINT, 10.0 * self.gram.matrix.precision) * self.trace

    @contextmanager
    def design(self, x0: float, reads_often: bool = True) -> Iterator[KernelDesign]:
        """Yield the matrix of the learner's rows, with threads. It is stored if that pays."""
        with self._with_threads(reads_often) as gram:
            is_whole = np.array_equal(gram.rows, np.arange(len(gram.rows)))
            matrix = gram.matrix if is_whole else Submatrix(Part(gram.matrix, gram.rows, gram.rows))
            yield KernelDesign(matrix, gram.diagonal, x0)

    @contextmanager
    def columns_of_gram(self) -> Iterator[ColumnCache | StoredMatrix]:
        """Yield a matrix that holds whole columns. The learner's rows stand at `gram.rows` in it."""
        with self._with_threads(reads_often=False) as gram:
            n_rows = int(gram.rows.max()) + 1
            is_memoised = gram.plan.entries is Entries.MEMOISED
            n_columns = FEW_COLUMNS if is_memoised else max(self.cache_bytes // (8 * n_rows), 1)
            if isinstance(gram.matrix, StoredMatrix):
                yield gram.matrix
            else:
                yield ColumnCache(gram.matrix, np.arange(n_rows), np.empty(min(n_columns, n_rows) * n_rows))

    def features(self, max_rank: int) -> ProjectedSpace | None:
        """Return exact features, if there are no more than so many."""
        if max_rank == 0:
            return None
        with self.design(0.0, reads_often=False) as design:
            if not _may_have_rank(design, max_rank):
                return None
            found = pivoted_cholesky(design.matrix, design.diagonal, self.row_weights, max_rank, EXACT)
            if found.is_indefinite and self.gram.mercer_report:
                raise self.indefinite()
            if not (found.is_complete and len(found.landmarks)):
                return None
            table = design.matrix.matvec(design.rows, found.landmarks, found.projection)
        warn_if_drowned(table)
        landmarks = self.rows[found.landmarks]
        return ProjectedSpace(table, self.columns, self.kernel, self.samples, landmarks, found.projection)

    def indefinite(self) -> ValueError:
        return ValueError(
            refusal(self.kernel, "The Gram matrix of all samples is not positive semi-definite.")
        )

    @contextmanager
    def _with_threads(self, reads_often: bool) -> Iterator[Gram]:
        is_stored = isinstance(self.gram.matrix, StoredMatrix)
        is_wanted = (self.kernel._runs_in_threads or is_stored) and len(self.rows) > LEAST_THREADED_ROWS
        with borrow_blas_threads(is_wanted) as workers:
            gram = self.gram.on(workers)
            yield gram.stored() if reads_often else gram


def gram_space(
    kernel: Kernel,
    samples: Samples,
    rows: Indices,
    weights: Vector,
    columns: dict[str, object],
    cache_bytes: int,
    source: GramSource | None,
) -> GramSpace:
    """Resolve the kernel on some rows, and refuse it unless it is a Mercer kernel."""
    chosen = take(samples, rows)
    chosen = packed(chosen) if kernel._is_built_in and kernel.requires_numeric else chosen
    with renumbered(rows):
        kernel = kernel._resolved_on(chosen, weights)
        gram = source(kernel, rows, cache_bytes) if source else None
        gram = gram or checked_gram(kernel, chosen, cache_bytes)
    if not gram.is_mercer:
        raise ValueError(refusal(kernel, str(gram.mercer_report)))
    return GramSpace(None, columns, kernel, samples, rows, gram, weights, cache_bytes)


def checked_gram(kernel: Kernel, samples: Samples, cache_bytes: int) -> Gram:
    planner = partial(plan_gram, count(samples), Settings(0.0, cache_bytes=cache_bytes))
    # A compiled kernel's matrix is stored at once, on every thread.
    with borrow_blas_threads(kernel._runs_in_threads and not kernel._is_built_in) as workers:
        return gram_of(kernel, samples, planner, MAX_ROWS, workers, may_shift=False).on(ALONE)


def _may_have_rank(design: KernelDesign, max_rank: int) -> bool:
    some = some_of(design.rows, int(ROWS_PER_RANK * max_rank))
    if len(some) <= max_rank:
        return True
    block = design.matrix.block(some, some)
    lengths = np.sqrt(np.where(block.diagonal() > 0.0, block.diagonal(), 1.0))
    block /= np.outer(lengths, lengths)
    return dpstrf(block.T, tol=max(EXACT, NOISE * design.matrix.precision), overwrite_a=True)[2] <= max_rank
