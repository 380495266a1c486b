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
from sklearn_foundations._plan.prediction import is_worth_sparse_matrix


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
    positions = np.empty((n_classes, n_classes - 1), np.intp)
    first, second = all_pairs(n_classes).T
    positions[first, second - 1] = positions[second, first] = np.arange(len(first))
    return positions


@cache
def slots_of(n_classes: int) -> tuple[Indices, Indices]:
    """Return where each pair's two classes have their variables, among those of all classes and slots."""
    first, second = all_pairs(n_classes).T
    return first * (n_classes - 1) + second - 1, second * (n_classes - 1) + first


@cache
def signs_of(n_classes: int) -> Matrix:
    """Return 1 where a class is the first of its pair, and otherwise −1, for each class and slot."""
    return np.where(np.arange(n_classes - 1) < np.arange(n_classes)[:, None], -1.0, 1.0)


@cache
def signs_by_pair(n_classes: int) -> Table:
    starts = np.arange(n_classes + 1) * (n_classes - 1)
    return sparse.csr_array((signs_of(n_classes).ravel(), pair_of(n_classes).ravel(), starts))


def _by_class(values: Matrix | Mask, n_classes: int) -> Matrix:
    """Add each pair's value to its first class, and subtract it from its second."""
    if is_worth_sparse_matrix(values.size):
        # Votes are transposed while each is one byte.
        by_pair = np.ascontiguousarray(values.T).astype(np.float64, copy=False)
        return np.ascontiguousarray((signs_by_pair(n_classes) @ by_pair).T)
    return np.einsum("rcs,cs->rc", values.take(pair_of(n_classes), axis=1), signs_of(n_classes))


def class_scores(decisions: Matrix, n_classes: int, break_ties: bool, winner_only: bool = False) -> Matrix:
    """Return each class's votes, plus if asked its summed confidence, squeezed into (−⅓, ⅓)."""
    # As in SVC, a decision of 0 counts for the first class in scores, and the second in votes.
    wins = decisions >= 0.0 if break_ties else decisions > 0.0
    # Class k is second in k pairs, and has their votes unless the first wins.
    scores = _by_class(wins, n_classes) + np.arange(n_classes)
    # A class that wins all its pairs is tied with none.
    if break_ties and not (winner_only and np.count_nonzero(scores == n_classes - 1) == len(scores)):
        confidence = _by_class(decisions, n_classes)
        scores += confidence / (3.0 * (np.abs(confidence) + 1.0))
    return scores
