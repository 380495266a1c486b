"""The perceptron's run of updates, and the pocket that keeps its best. The intercept is the last weight."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array

from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Table, Vector
from sklearn_foundations._inputs.missing import refuse_missing
from sklearn_foundations._inputs.storage import squared_lengths, stored_as
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._native.perceptron import NEAR_TIE, add_errors, pla_sweep
from sklearn_foundations._solvers.primal.visits import Cycle, RandomDraws

REPLAY_ENTRIES = 2**20
#: The square of a larger weight, which is the size of a score, may overflow.
GREATEST_WEIGHT = 1e150
#: The pocket scores iterates by matrix products, in tiles that stay in the processor's cache.
ITERATES_AT_ONCE = 128
ROWS_AT_ONCE = 2048
OVERFLOW = "The perceptron's scores overflow. Scale the features, or lower learning_rate."


@np.errstate(over="ignore", invalid="ignore")
def perceptron_products(table: Table, weights: Matrix) -> Matrix:
    """Return w·x for each row and score, summed so that w·x + b has the sign that training gives it."""
    coef = weights[:, :-1]
    products = table @ coef.T
    sizes = np.outer(np.sqrt(squared_lengths(table)), np.linalg.norm(coef, axis=1))
    is_near_tie = np.abs(products + weights[:, -1]) < NEAR_TIE * sizes
    for score in np.flatnonzero(is_near_tie.any(axis=0)):
        rows = np.flatnonzero(is_near_tie[:, score])
        near = coo_array(table[rows])
        # bincount adds from left to right.
        products[rows, score] = np.bincount(near.row, near.data * coef[score, near.col], len(rows))
    return products


class MistakeDriven(ABC):
    """One binary task, and the rule: on a row with sign(w·x) ≠ y, set w ← w + η y x."""

    def __init__(self, signs: Vector, rate: float, visits_per_call: int) -> None:
        self.signs = signs
        self.n_updates = 0
        self.converged = False
        self._rate = rate
        self._visits_per_call = visits_per_call

    @abstractmethod
    def scores(self) -> Vector:
        """Return w·x + b for every row."""

    @abstractmethod
    def _sweep(self, rows: Indices, max_updates: int) -> tuple[int, Indices]:
        """Return how many visits were completed, and the positions of those that were mistakes."""

    def run(
        self, visits: Cycle | RandomDraws, max_updates: int, max_visits: float = math.inf
    ) -> Iterator[Indices]:
        """Update until no row is wrong or the budget ends. Yield the rows corrected, many at a time."""
        n_visits = n_right_in_a_row = 0
        while True:
            if n_right_in_a_row < len(self.signs) and n_visits < max_visits:
                rows = visits.upcoming(self._visits_per_call)
            else:
                scores = self.scores()
                wrong = np.flatnonzero(((scores > 0.0) != (self.signs > 0.0)) | ~np.isfinite(scores))
                self.converged = len(wrong) == 0
                if self.converged or n_visits >= max_visits:
                    return
                rows = visits.next_among(wrong)
                n_right_in_a_row = 0
            n_done, mistakes = self._sweep(rows, max_updates - self.n_updates)
            yield rows[mistakes]
            if n_done < len(rows):
                return
            n_visits += n_done
            n_right_in_a_row = n_done - 1 - mistakes[-1] if len(mistakes) else n_right_in_a_row + n_done

    def watched(self, batches: Iterator[Indices], monitor: Monitor, key: int, most: int) -> Iterator[Indices]:
        """Pass on the batches of `run` until the fit is stopped. Nothing but `most` tells the time left."""
        for corrected in () if monitor.is_halted else batches:
            yield corrected
            monitor.count()
            monitor.report(lambda: (self.n_updates / max(most, 1), f"{self.n_updates:,} updates"), key)
            if monitor.is_halted:
                return
        monitor.mark_done(key)


class Perceptron(MistakeDriven):
    def __init__(self, design: DesignMatrix, signs: Vector, start: Vector, rate: float) -> None:
        super().__init__(signs, rate, design.rows_per_call)
        self.design = design
        self.weights = start.copy()
        self._replayed = start.copy()

    def scores(self) -> Vector:
        return perceptron_products(self.design.table, self.weights[None])[:, 0] + self.weights[-1]

    def one_pass(self) -> Iterator[Indices]:
        """Visit each row once, in order. Yield the rows corrected, many at a time."""
        for span in spans(len(self.signs), self.design.rows_per_call):
            rows = np.arange(span.start, span.stop)
            yield rows[self._sweep(rows, len(rows))[1]]
        self.converged = self.n_updates == 0

    def replay(self, corrected: Indices) -> Iterator[Matrix]:
        """Yield the weights after each of the next updates, several rows of them at a time."""
        for span in spans(len(corrected), max(1, REPLAY_ENTRIES // len(self.weights))):
            rows = corrected[span]
            x = stored_as(self.design.read(rows), as_sparse=False)
            steps = np.column_stack([x, np.full(len(x), self.design.x0)])
            steps *= self._rate * self.signs[rows, None]
            steps[0] += self._replayed
            iterates = steps.cumsum(axis=0)
            self._replayed = iterates[-1]
            yield iterates

    def _sweep(self, rows: Indices, max_updates: int) -> tuple[int, Indices]:
        design = self.design
        log = np.empty(min(len(rows), max_updates), dtype=np.intp)
        n_done, n_updates = pla_sweep(design.rows, self.signs, rows, self.weights, self._rate, design.x0, log)
        self.n_updates += n_updates
        if not np.abs(self.weights).max() < GREATEST_WEIGHT:
            refuse_missing(design.table, "X")
            raise ValueError(OVERFLOW)
        return n_done, log[:n_updates]


class Pocket:
    """Holds the first of a perceptron's weights that had the least weighted error."""

    def __init__(self, perceptron: Perceptron, row_weights: Vector) -> None:
        self._design = perceptron.design
        self._signs = perceptron.signs
        self._row_weights = row_weights
        self._longest_row = float(np.sqrt(self._design.squared_lengths.max()))
        self.best = perceptron.weights.copy()
        self._least_error = self._errors(self.best[None])[0]

    def offer(self, iterates: Matrix) -> None:
        for span in spans(len(iterates), ITERATES_AT_ONCE):
            errors = self._errors(iterates[span])
            if errors.min() < self._least_error:
                self.best = iterates[span][errors.argmin()].copy()
                self._least_error = errors.min()

    def _errors(self, iterates: Matrix) -> Vector:
        coef = np.ascontiguousarray(iterates[:, :-1].T)
        size = self._longest_row * float(np.linalg.norm(coef, axis=0).max())
        errors = np.zeros(len(iterates))
        for span in spans(len(self._signs), ROWS_AT_ONCE):
            products = self._design.read(span) @ coef
            strip = self._design.rows_in(span), self._signs[span], self._row_weights[span]
            add_errors(strip, iterates, iterates[:, -1].copy(), products, size, errors)
        return errors
