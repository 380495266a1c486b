"""From kernel values to the decision of each pair, and from those to one score for each class."""

from collections.abc import Sequence

import numpy as np

from sklearn_foundations._types import EPSILON, Indices, Matrix, Vector
from sklearn_foundations.kernels._matrices.copies import CopiedGram
from sklearn_foundations.kernels._matrices.tiled import TiledMatrix
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._pairs import PairFit

#: An expansion is trusted if it is this many times its likely error.
LEAST_SIGNAL = 1e4


def pair_expansions(
    matrix: TiledMatrix, n_rows: int, columns: Indices, dual_coef: Matrix, n_support: Indices
) -> Matrix:
    """Return Σ β K(x, support vector) for each row and pair. Each kernel value is computed once."""
    rows = np.arange(n_rows)
    if len(n_support) == 2:
        return matrix.product(rows, columns, dual_coef[0])[:, None]
    ends = np.cumsum(n_support)
    blocks = [slice(end - size, end) for end, size in zip(ends, n_support, strict=True)]
    by_class = np.stack(
        [matrix.product(rows, columns[block], dual_coef[:, block].T) for block in blocks], axis=1
    )
    first, second = np.triu_indices(len(n_support), 1)
    return by_class[:, first, second - 1] + by_class[:, second, first]


class HeldOutDecisions:
    """Each pair's decision on other `rows` of the matrix that it is fitted with, as C changes."""

    def __init__(self, gram: Gram, rows: Indices) -> None:
        self._gram, self._rows = gram, rows
        self._last: dict[int, tuple[Vector, Vector]] = {}

    def under(self, fits: Sequence[PairFit]) -> Matrix:
        expansions = [self._sharpened(self._expansion(at, fit), fit) for at, fit in enumerate(fits)]
        decisions = np.stack(expansions, axis=1) + [fit.solution.intercept for fit in fits]
        # With two classes the second is the positive one.
        return -decisions if len(fits) == 1 else decisions

    def _expansion(self, position: int, fit: PairFit) -> Vector:
        """Most multipliers sit at their bounds and grow with C; only the others need kernel values."""
        beta = change = fit.solution.beta
        expansion = np.zeros(len(self._rows))
        last_beta, last_expansion = self._last.get(position, (np.zeros(len(beta)), expansion))
        if last_beta.any():
            growth = np.abs(beta).max() / np.abs(last_beta).max()
            rest = beta - growth * last_beta
            rest[np.abs(rest) <= 8.0 * EPSILON * np.abs(beta)] = 0.0
            if np.count_nonzero(rest) < np.count_nonzero(beta):
                change, expansion = rest, growth * last_expansion
        moved = np.flatnonzero(change)
        expansion += self._gram.matrix.product(self._rows, self._gram.rows[fit.members[moved]], change[moved])
        self._last[position] = beta, expansion
        return expansion

    def _sharpened(self, expansion: Vector, fit: PairFit) -> Vector:
        """Compute afresh where a rounded copy left few digits: a scorer may rank even tiny decisions."""
        matrix, beta = self._gram.matrix, fit.solution.beta
        if not isinstance(matrix, CopiedGram):
            return expansion
        faint = np.flatnonzero(np.abs(expansion) < LEAST_SIGNAL * matrix.error * np.linalg.norm(beta))
        if len(faint) == 0:
            return expansion
        sharp, support = expansion.copy(), np.flatnonzero(beta)
        columns = self._gram.rows[fit.members[support]]
        sharp[faint] = matrix.original.product(self._rows[faint], columns, beta[support])
        return sharp


def count_votes(first_wins: Matrix, n_classes: int) -> Matrix:
    """Return how many of its pairs each class wins."""
    return _totals(first_wins, 1.0 - first_wins, n_classes)


def class_scores(decisions: Matrix, n_classes: int) -> Matrix:
    """Return each class's votes, plus its summed confidence squeezed into (−⅓, ⅓) to break ties."""
    votes = count_votes((decisions >= 0.0).astype(np.float64), n_classes)
    confidence = _totals(decisions, -decisions, n_classes)
    return votes + confidence / (3.0 * (np.abs(confidence) + 1.0))


def _totals(to_first: Matrix, to_second: Matrix, n_classes: int) -> Matrix:
    first, second = np.triu_indices(n_classes, 1)
    table = np.zeros((len(to_first), n_classes, n_classes))
    table[:, first, second], table[:, second, first] = to_first, to_second
    return table.sum(axis=2)
