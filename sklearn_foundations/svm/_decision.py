"""From kernel values to the decision of each pair, and from those to one score for each class."""

import numpy as np

from sklearn_foundations._types import Indices, Matrix
from sklearn_foundations.kernels._matrices.tiled import TiledMatrix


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
