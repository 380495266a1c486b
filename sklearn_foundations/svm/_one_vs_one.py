"""One-vs-one: the variables and decisions of each pair of classes, and from those one score for each class.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …, and the first class of a pair is the positive one. A row
has a variable against each other class. In the pair (i, j), that of a row of class i is in *slot* j − 1, and
that of a row of class j in slot i.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from sklearn_foundations._core.types import Indices, Mask, Matrix, Table
from sklearn_foundations._gram.tiled import TiledMatrix

#: With fewer rows, or fewer support vectors in a class, a call of BLAS for each class costs more than one
#: sparse product, unless the classes are few.
LEAST_SIDE_FOR_BLAS, FEW_CLASSES = 16, 5


@cache
def all_pairs(n_classes: int) -> Indices:
    return np.column_stack(np.triu_indices(n_classes, 1))


@dataclass(frozen=True)
class Variables:
    """Those of some pairs, one pair after another."""

    rows: Indices
    slots: Indices
    is_positive: Mask
    ends: Indices


class Classes:
    """The rows of each class that take part."""

    def __init__(self, labels: Indices, takes_part: Mask, n_classes: int) -> None:
        rows = np.flatnonzero(takes_part)
        self._rows = rows[np.argsort(labels[rows], kind="stable")]
        self.sizes = np.bincount(labels[rows], minlength=n_classes)

    def variables(self, pairs: Indices) -> Variables:
        sizes = self.sizes[pairs.ravel()]
        ends = np.cumsum(sizes)
        places = np.arange(ends[-1]) + np.repeat(np.cumsum(self.sizes)[pairs.ravel()] - ends, sizes)
        slots = np.repeat(pairs[:, ::-1] - np.array([1, 0]), sizes)
        is_positive = np.repeat(np.arange(len(sizes)) % 2 == 0, sizes)
        return Variables(self._rows[places], slots, is_positive, np.append(0, ends[1::2]))


@cache
def pair_of(n_classes: int) -> Indices:
    """Return the position among the pairs, for each class and slot."""
    positions, (first, second) = np.empty((n_classes, n_classes - 1), np.int32), all_pairs(n_classes).T
    positions[first, second - 1] = positions[second, first] = np.arange(len(first))
    return positions


def require_layout(sizes: Indices, n_vectors: int, dual_coef: Matrix, n_classes: int) -> None:
    """A sparse product checks no bounds, and a user may have pruned the model."""
    if (len(sizes), sizes.sum(), dual_coef.shape) != (n_classes, n_vectors, (n_classes - 1, n_vectors)):
        raise ValueError(
            "n_support_, support_vectors_ and dual_coef_ disagree in size. Change them together."
        )


def pair_sums(sizes: Indices, matrix: TiledMatrix, rows: Indices, columns: Indices, beta: Matrix) -> Matrix:
    """Return Σ β K for each row and pair. β is by column and slot, and a class has a run of the columns."""
    ends, pairs = np.append(0, np.cumsum(sizes)), pair_of(len(sizes))
    sums = np.zeros((pairs.size // 2, len(rows)))
    is_sparse = min(len(rows), len(columns) // len(sizes)) < LEAST_SIDE_FOR_BLAS and len(sizes) > FEW_CLASSES

    @np.errstate(over="ignore", invalid="ignore")
    def add(span: slice, at: slice, tile: Matrix) -> None:
        bounds, own = np.minimum(np.maximum(ends, at.start), at.stop) - at.start, beta[at]
        counts = bounds[1:] - bounds[:-1]
        if is_sparse:
            starts = np.arange(0, own.size + 1, own.shape[1], dtype=np.int32)
            parts = own.ravel(), pairs.repeat(counts, axis=0).ravel(), starts
            sums[:, span] += sparse.csc_array(parts, (len(sums), len(own))) @ tile.T
            return
        for label in counts.nonzero()[0]:
            run = slice(bounds[label], bounds[label + 1])
            sums[pairs[label], span] += own[run].T @ tile[:, run].T

    matrix.each_tile(rows, columns, add)
    return sums.T


def signs_of(n_classes: int) -> Matrix:
    """Return 1 where a class is the first of its pair, and otherwise −1, for each class and slot."""
    return np.where(np.arange(n_classes - 1) < np.arange(n_classes)[:, None], -1.0, 1.0)


@cache
def _sides(n_classes: int) -> Table:
    """Return those signs for each class and pair."""
    starts = np.arange(n_classes + 1) * (n_classes - 1)
    by_class = sparse.csr_array((signs_of(n_classes).ravel(), pair_of(n_classes).ravel(), starts))
    return by_class.toarray() if n_classes <= 4 * FEW_CLASSES else by_class


def class_scores(decisions: Matrix, n_classes: int, break_ties: bool) -> Matrix:
    """Return each class's votes, plus if asked its summed confidence, squeezed into (−⅓, ⅓)."""
    by_pair = np.ascontiguousarray(decisions.T)
    # As in SVC, a decision of 0 counts for the first class in scores, and the second in votes.
    wins = by_pair >= 0.0 if break_ties else by_pair > 0.0
    # Class k is second in k pairs, and has their votes unless the first wins.
    scores = (_sides(n_classes) @ wins.astype(np.float64)).T + np.arange(n_classes)
    if break_ties:
        confidence = (_sides(n_classes) @ by_pair).T
        scores += confidence / (3.0 * (np.abs(confidence) + 1.0))
    return np.ascontiguousarray(scores)
