"""The perceptron's run of updates, which PLA and pocket share."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Table, Vector
from sklearn_foundations._inputs.missing import refuse_missing
from sklearn_foundations._inputs.tables import stored_as
from sklearn_foundations._native.rows import as_rows, rows_per_call
from sklearn_foundations._plan.entries import MOST_PREDICTED_ROWS
from sklearn_foundations.linear._base import LinearClassifier
from sklearn_foundations.linear._perceptrons.loops import NEAR_TIE, all_products, pla_sweep, wrong_rows
from sklearn_foundations.linear._visits import Visits

REPLAY_ENTRIES = 2**20
#: The square of a larger weight, which is the size of a score, may overflow.
GREATEST_WEIGHT = 1e150


class PerceptronClassifier(LinearClassifier):
    """Predicts by the sums that it trained by, so that a row found right in training stays right."""

    def _products(self, table: Table) -> Matrix:
        if table.shape[0] > MOST_PREDICTED_ROWS:
            return perceptron_products(table, np.column_stack([self.coef_, self.intercept_]))
        products, sizes = table @ self.coef_.T, abs(table) @ np.abs(self.coef_.T)
        is_near_tie = np.abs(products + self.intercept_) < NEAR_TIE * sizes
        for score in np.flatnonzero(is_near_tie.any(axis=0)):
            # bincount adds from left to right.
            near = coo_array(table[is_near_tie[:, score]])
            products[is_near_tie[:, score], score] = np.bincount(
                near.row, near.data * self.coef_[score, near.col]
            )
        return products


def perceptron_products(table: Table, weights: Matrix) -> Matrix:
    return np.column_stack([all_products(as_rows(table), np.ascontiguousarray(row)) for row in weights])


class Perceptron:
    """Weights for one binary task, and the rule: on a row with sign(w·x) ≠ y, set w ← w + η y x."""

    def __init__(self, table: Table, signs: Vector, start: Vector, rate: float, fit_intercept: bool) -> None:
        self.weights = start.copy()
        self.n_updates = 0
        self.converged = False
        self._table, self._rows, self._signs = table, as_rows(table), signs
        self._rate, self._x0 = float(rate), float(bool(fit_intercept))
        self._replayed = start.copy()

    def run(self, visits: Visits, max_updates: int, max_visits: float = math.inf) -> Iterator[Indices]:
        """Update until no row is wrong or the budget ends. Yield the rows corrected, a lot at a time."""
        n_visits = n_right_in_a_row = 0
        while True:
            if n_right_in_a_row < len(self._signs) and n_visits < max_visits:
                lot = visits.upcoming(rows_per_call(self._table))
            else:
                wrong = wrong_rows(self._rows, self._signs, self.weights)
                self.converged = len(wrong) == 0
                if self.converged or n_visits >= max_visits:
                    return
                lot, n_right_in_a_row = visits.next_among(wrong), 0
            n_done, mistakes = self._sweep(lot, max_updates - self.n_updates)
            yield lot[mistakes]
            if n_done < len(lot):
                return
            n_visits += n_done
            n_right_in_a_row = n_done - 1 - mistakes[-1] if len(mistakes) else n_right_in_a_row + n_done

    def one_pass(self) -> Iterator[Indices]:
        """Visit each row once, in order. Yield the rows corrected, a lot at a time."""
        for span in spans(len(self._signs), rows_per_call(self._table)):
            lot = np.arange(span.start, span.stop)
            yield lot[self._sweep(lot, len(lot))[1]]
        self.converged = self.n_updates == 0

    def replay(self, corrected: Indices) -> Iterator[Matrix]:
        """Yield the weights after each update of the next lot, several rows of them at a time."""
        for span in spans(len(corrected), max(1, REPLAY_ENTRIES // len(self.weights))):
            rows = corrected[span]
            x = np.column_stack([stored_as(self._table[rows], as_sparse=False), np.full(len(rows), self._x0)])
            steps = self._rate * self._signs[rows, None] * x
            steps[0] += self._replayed
            iterates = steps.cumsum(axis=0)
            self._replayed = iterates[-1]
            yield iterates

    def _sweep(self, lot: Indices, max_updates: int) -> tuple[int, Indices]:
        log = np.empty(min(len(lot), max_updates), dtype=np.intp)
        n_done, n_updates = pla_sweep(self._rows, self._signs, lot, self.weights, self._rate, self._x0, log)
        self.n_updates += n_updates
        if not np.abs(self.weights).max() < GREATEST_WEIGHT:
            refuse_missing(self._table, "X")
            raise ValueError("The perceptron's scores overflow. Scale the features, or lower learning_rate.")
        return n_done, log[:n_updates]
