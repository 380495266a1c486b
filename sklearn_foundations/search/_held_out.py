"""A fold's decisions on the rows that are scored, from the kernel values that the search shares."""

import numpy as np

from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Vector
from sklearn_foundations._gram.copies import CopiedGram
from sklearn_foundations._solvers.dual.batch import Solutions
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._one_vs_one import Classes, all_pairs

#: A sum of rounded values is trusted if it is this many times its likely error.
LEAST_SIGNAL = 100.0


class HeldOut:
    """The decisions of a path's fits on some `rows` of their matrix. Only a classifier has `labels`."""

    def __init__(self, gram: Gram, labels: Indices | None, rows: Indices, is_ranked: bool) -> None:
        self._gram, self._labels, self._rows, self._is_ranked = gram, labels, rows, is_ranked
        #: For each pair, the last fit's β and its sums.
        self._last: dict[int, tuple[Vector, Vector]] = {}
        self._pairs: list[tuple[Indices, Indices]] = []

    def decisions(self, solutions: Solutions) -> Matrix:
        beta = solutions.beta
        self._pairs = self._pairs or self._places(len(beta) + 1)
        intercepts = solutions.figures.intercept
        # A scorer that ranks tells even tiny sums apart. Any other needs a decision's digits only near zero.
        levels = 0.0 * intercepts if self._is_ranked else -intercepts
        sums = [self._expansion(pair, at[1], beta[at], levels[pair]) for pair, at in enumerate(self._pairs)]
        decisions = np.column_stack(sums) + intercepts
        # With two classes the second is the positive one.
        return -decisions if self._labels is not None and len(sums) == 1 else decisions

    def _places(self, n_classes: int) -> list[tuple[Indices, Indices]]:
        """Return the slots and rows of each pair's variables."""
        everyone = np.arange(len(self._gram.rows))
        if self._labels is None:
            return [(np.zeros_like(everyone), everyone)]
        classes = Classes(self._labels, everyone >= 0, n_classes)
        return [(one.slots, one.rows) for one in map(classes.variables, all_pairs(n_classes)[:, None])]

    def _expansion(self, pair: int, members: Indices, beta: Vector, level: float) -> Vector:
        """Return K[rows, members] @ β. Sums that rounding cannot tell from `level` are computed afresh."""
        matrix, columns, support = self._gram.matrix, self._gram.rows[members], np.flatnonzero(beta)
        factor, change = _as_change(beta, self._last[pair][0]) if pair in self._last else (0.0, beta)
        moved = np.flatnonzero(change)
        sums = matrix.matvec(self._rows, columns[moved], change[moved])
        is_tiny = np.zeros(len(sums), dtype=bool)
        if factor:
            sums += (earlier := factor * self._last[pair][1])
            is_tiny = np.abs(sums - level) < EPSILON**0.5 * np.abs(earlier)
        if isinstance(matrix, CopiedGram):
            is_tiny |= np.abs(sums - level) < LEAST_SIGNAL * matrix.error * np.linalg.norm(beta)
            matrix = matrix.original if matrix.error else matrix
        if is_tiny.any():
            sums[is_tiny] = matrix.matvec(self._rows[is_tiny], columns[support], beta[support])
        self._last[pair] = beta, sums
        return sums


def _as_change(beta: Vector, last: Vector) -> tuple[float, Vector]:
    """Write β as factor · last + change. Most variables stay at their bounds, and so grow by one factor."""
    if not (is_common := (beta != 0.0) & (last != 0.0)).any():
        return 0.0, beta
    factor = float(np.median(beta[is_common] / last[is_common]))
    change = beta - factor * last
    change[np.abs(change) <= 8.0 * EPSILON * np.abs(beta)] = 0.0
    return (factor, change) if np.count_nonzero(change) < np.count_nonzero(beta) else (0.0, beta)
