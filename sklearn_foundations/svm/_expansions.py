"""A kernel SVM's fitted attributes, as an expansion that gives the decision of each pair of classes."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_foundations._core.types import Indices, Matrix, Samples
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._linalg.inverted_index import InvertedIndex
from sklearn_foundations._plan.entries import MOST_PREDICTED_ROWS
from sklearn_foundations._plan.prediction import Summation, summation
from sklearn_foundations.kernels._adapters import is_precomputed
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.svm._kernel_choice import Precomputed
from sklearn_foundations.svm._one_vs_one import slots_of


def expansion_of(model: Any) -> Expansion:
    """It shares the model's arrays. For a precomputed kernel, the centres are positions of rows."""
    if model._coef is not None:
        return Hyperplanes(model.kernel_, model._coef, np.ones(len(model.intercept_)), model.intercept_)
    kernel = Precomputed() if is_precomputed(model.kernel_) else model.kernel_
    centres = model.support_ if is_precomputed(model.kernel_) else model.support_vectors_
    if len(model.intercept_) == 1:
        return Expansion(kernel, centres, model.dual_coef_[0], model.intercept_)
    return PairExpansion(kernel, centres, model.dual_coef_.T, model.intercept_, class_sizes=model.n_support_)


def require_layout(model: Any) -> None:
    """A product checks no bounds, and a user may have pruned the model. A regressor counts as one class."""
    n_vectors = count(model.support_ if is_precomputed(model.kernel_) else model.support_vectors_)
    n_classes = len(getattr(model, "classes_", [0]))
    n_pairs = max(n_classes * (n_classes - 1) // 2, 1)
    expected = n_classes, n_vectors, (max(n_classes - 1, 1), n_vectors), (n_pairs,)
    sizes = model.n_support_
    if (len(sizes), sizes.sum(), model.dual_coef_.shape, np.shape(model.intercept_)) != expected:
        raise ValueError(
            "n_support_, support_vectors_, dual_coef_ and intercept_ disagree in size. Change them together."
        )


class Hyperplanes(Expansion):
    """Under a linear kernel, each function has one centre of its own, which is its w."""

    @np.errstate(over="ignore", invalid="ignore")
    def _sums(self, samples: Samples) -> Matrix:
        if not (sparse.issparse(samples) and sparse.issparse(self.centres)):
            return samples @ self.centres.T
        n_rows = samples.shape[0]
        return self._index.dots(samples, np.arange(n_rows), in_scipy=n_rows <= MOST_PREDICTED_ROWS)

    @cached_property
    def _index(self) -> InvertedIndex:
        return InvertedIndex(self.centres)


@dataclass(frozen=True, eq=False)
class PairExpansion(Expansion):
    """The centres stand by class, and the coefficients by centre and slot."""

    class_sizes: Indices = field(kw_only=True)

    @np.errstate(over="ignore", invalid="ignore")
    def _product(self, matrix: KernelMatrix, rows: Indices, columns: Indices) -> Matrix:
        n_classes = len(self.class_sizes)
        ends = np.concatenate([[0], self.class_sizes.cumsum()])
        beta = np.ascontiguousarray(self.coefficients)

        # Each thread has its own setting.
        @np.errstate(over="ignore", invalid="ignore")
        def add(span: slice, at: slice, tile: Matrix) -> None:
            first, last = ends.searchsorted([at.start + 1, at.stop])
            bounds = np.minimum(np.maximum(ends[first - 1 : last + 1], at.start), at.stop) - at.start
            by_class[span, first - 1 : last] += _run_sums(tile, beta[at], bounds)

        if len(rows) * len(columns) <= matrix.tile_entries:
            by_class = _run_sums(matrix.block(rows, columns), beta, ends)
        else:
            by_class = np.zeros((len(rows), n_classes, n_classes - 1))
            matrix.each_tile(rows, columns, add)
        by_slot = by_class.reshape(len(rows), -1)
        firsts, seconds = slots_of(n_classes)
        decisions = by_slot.take(firsts, axis=1)
        decisions += by_slot.take(seconds, axis=1)
        return decisions


def _run_sums(tile: Matrix, beta: Matrix, bounds: Indices) -> Matrix:
    """Return tile @ β over each run of the columns, by row, run and slot."""
    n_runs = len(bounds) - 1
    match summation(n_runs, tile.size * beta.shape[1], has_empty_run=bool((bounds[1:] == bounds[:-1]).any())):
        case Summation.ELEMENTWISE:
            return np.add.reduceat(tile[:, :, None] * beta, bounds[:-1], axis=1)
        case Summation.BLAS:
            sums = np.empty((len(tile), n_runs, beta.shape[1]))
            for run, (start, stop) in enumerate(pairwise(bounds)):
                np.matmul(tile[:, start:stop], beta[start:stop], out=sums[:, run])
            return sums
    # Each run of each row is a row of a sparse matrix.
    starts = np.append(np.arange(0, tile.size, len(beta))[:, None] + bounds[:-1], tile.size).astype(np.int32)
    places = np.arange(len(beta), dtype=np.int32)[None].repeat(len(tile), axis=0)
    runs = sparse.csr_array((tile.ravel(), places.ravel(), starts), (len(starts) - 1, len(beta)))
    return (runs @ beta).reshape(len(tile), n_runs, -1)
