"""Where the solvers start: from zero, from the fit at another C, or from a fitted model."""

from collections.abc import Sequence

import numpy as np

from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.warm_start import Guess
from sklearn_foundations._types import Indices, Matrix
from sklearn_foundations.svm._pairs import Guesses, Pair, PairFit


def path_guesses(fits: Sequence[PairFit] = ()) -> Guesses:
    """Start from fits to the same rows and kernel, whose residuals still hold; without any, from zero."""
    guesses = {(fit.first, fit.second): Guess(fit.solution.beta, fit.solution.residual) for fit in fits}
    return lambda pair, members: guesses.get(pair)


def model_guesses(support: Indices, n_support: Indices, dual_coef: Matrix, rows: TrainingRows) -> Guesses:
    """Give a model's multipliers to the rows that now stand in their places, if they are of the same class.

    Nothing else is assumed: if the rows or the kernel have changed, the guess is merely a poor one.
    """
    labels = np.repeat(np.arange(len(n_support)), n_support)
    kept = np.flatnonzero(support < len(rows.merged_row))
    kept = kept[
        (rows.shares[support[kept]] > 0.0) & (rows.labels[rows.merged_row[support[kept]]] == labels[kept])
    ]
    alphas = [
        np.bincount(rows.merged_row[support[kept]], np.abs(coefficients[kept]), len(rows.labels))
        for coefficients in dual_coef
    ]

    def guess(pair: Pair, members: Indices) -> Guess:
        first, second = pair
        return Guess(
            np.where(rows.labels[members] == first, alphas[second - 1][members], -alphas[first][members])
        )

    return guess
