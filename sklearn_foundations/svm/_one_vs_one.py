"""One-vs-one: the variables and decisions of each pair of classes, and from those one score for each class.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …, and the first class of a pair is the positive one. A row
has a variable against each other class. In the pair (i, j), that of a row of class i is in *slot* j − 1, and
that of a row of class j in slot i.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_foundations._core.types import Indices, Mask, Matrix, Table
from sklearn_foundations._gram.tiled import TiledMatrix

#: So many products are summed before a sparse matrix is set up, and so many calls of BLAS are made.
FEW_TERMS, FEW_RUNS = 2**14, 10
#: A call of BLAS saves its own cost on this many products.
TERMS_WORTH_BLAS = 2**14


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
    positions, (first, second) = np.empty((n_classes, n_classes - 1), np.intp), all_pairs(n_classes).T
    positions[first, second - 1] = positions[second, first] = np.arange(len(first))
    return positions


@cache
def slots_of(n_classes: int) -> tuple[Indices, Indices]:
    """Return where each pair's two classes have their variables, among those of all classes and slots."""
    first, second = all_pairs(n_classes).T
    return first * (n_classes - 1) + second - 1, second * (n_classes - 1) + first


def require_layout(model: Any, n_vectors: int) -> None:
    """A product checks no bounds, and a user may have pruned the model. A regressor counts as one class."""
    n_classes = len(getattr(model, "classes_", [0]))
    n_pairs = max(n_classes * (n_classes - 1) // 2, 1)
    expected = n_classes, n_vectors, (max(n_classes - 1, 1), n_vectors), (n_pairs,)
    sizes = model.n_support_
    if (len(sizes), sizes.sum(), model.dual_coef_.shape, np.shape(model.intercept_)) != expected:
        raise ValueError(
            "n_support_, support_vectors_, dual_coef_ and intercept_ disagree in size. Change them together."
        )


@np.errstate(over="ignore", invalid="ignore")
def pair_sums(sizes: Indices, matrix: TiledMatrix, rows: Indices, columns: Indices, beta: Matrix) -> Matrix:
    """Return Σ β K for each row and pair. β is by column and slot, and a class has a run of the columns."""
    n_classes, ends = len(sizes), np.concatenate([[0], sizes.cumsum()])
    by_class = np.zeros((len(rows), n_classes, n_classes - 1))

    # Each thread has its own setting.
    @np.errstate(over="ignore", invalid="ignore")
    def add(span: slice, at: slice, tile: Matrix) -> None:
        first, last = ends.searchsorted([at.start + 1, at.stop])
        bounds = np.minimum(np.maximum(ends[first - 1 : last + 1], at.start), at.stop) - at.start
        by_class[span, first - 1 : last] += _run_sums(tile, beta[at], bounds)

    if len(rows) * len(columns) <= matrix.tile_entries:
        by_class = _run_sums(matrix.block(rows, columns), beta, ends)
    else:
        matrix.each_tile(rows, columns, add)
    by_slot, (firsts, seconds) = by_class.reshape(len(rows), -1), slots_of(n_classes)
    return by_slot.take(firsts, axis=1) + by_slot.take(seconds, axis=1)


def _run_sums(tile: Matrix, beta: Matrix, bounds: Indices) -> Matrix:
    """Return tile @ β over each run of the columns, by row, run and slot."""
    n_runs, n_terms = len(bounds) - 1, tile.size * beta.shape[1]
    if n_terms <= FEW_TERMS and (bounds[1:] > bounds[:-1]).all():
        return np.add.reduceat(tile[:, :, None] * beta, bounds[:-1], axis=1)
    if n_runs <= FEW_RUNS or n_terms > TERMS_WORTH_BLAS * n_runs:
        return np.stack([tile[:, start:stop] @ beta[start:stop] for start, stop in pairwise(bounds)], axis=1)
    # Each run of each row is a row of a sparse matrix.
    starts = np.append(np.arange(0, tile.size, len(beta))[:, None] + bounds[:-1], tile.size).astype(np.int32)
    places = np.arange(len(beta), dtype=np.int32)[None].repeat(len(tile), axis=0)
    runs = sparse.csr_array((tile.ravel(), places.ravel(), starts), (len(starts) - 1, len(beta)))
    return (runs @ beta).reshape(len(tile), n_runs, -1)


@cache
def signs_of(n_classes: int) -> Matrix:
    """Return 1 where a class is the first of its pair, and otherwise −1, for each class and slot."""
    return np.where(np.arange(n_classes - 1) < np.arange(n_classes)[:, None], -1.0, 1.0)


@cache
def _signs_by_pair(n_classes: int) -> Table:
    starts = np.arange(n_classes + 1) * (n_classes - 1)
    return sparse.csr_array((signs_of(n_classes).ravel(), pair_of(n_classes).ravel(), starts))


def _by_class(values: Matrix, n_classes: int) -> Matrix:
    """Add each pair's value to its first class, and subtract it from its second."""
    if values.size > FEW_TERMS:
        return np.ascontiguousarray((_signs_by_pair(n_classes) @ values.T).T)
    return np.einsum("rcs,cs->rc", values.take(pair_of(n_classes), axis=1), signs_of(n_classes))


def class_scores(decisions: Matrix, n_classes: int, break_ties: bool, winner_only: bool = False) -> Matrix:
    """Return each class's votes, plus if asked its summed confidence, squeezed into (−⅓, ⅓)."""
    # As in SVC, a decision of 0 counts for the first class in scores, and the second in votes.
    wins = (decisions >= 0.0 if break_ties else decisions > 0.0).astype(np.float64)
    # Class k is second in k pairs, and has their votes unless the first wins.
    scores = _by_class(wins, n_classes) + np.arange(n_classes)
    # A class that wins all its pairs is tied with none.
    if break_ties and not (winner_only and np.count_nonzero(scores == n_classes - 1) == len(scores)):
        confidence = _by_class(decisions, n_classes)
        scores += confidence / (3.0 * (np.abs(confidence) + 1.0))
    return scores
