"""The perceptron under a kernel. It keeps every row's score, and a mistake adds one column of K to them."""

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.cache import ColumnCache
from sklearn_foundations._gram.stored import StoredMatrix
from sklearn_foundations._native.compilation import read_only
from sklearn_foundations._native.perceptron import KernelScores, kernel_pla_sweep, weight_of_mistakes
from sklearn_foundations._solvers.kernelised.design import refuse_overflow
from sklearn_foundations._solvers.primal.perceptron import OVERFLOW, MistakeDriven

VISITS_PER_CALL = 2**14
#: A call adds up to so many entries, which keeps Ctrl-C prompt.
ENTRIES_PER_CALL = 2**26
#: Columns cost less together, so a missing one comes with those of the next mistakes.
COLUMNS_AT_ONCE = 32
NO_WEIGHTS = np.empty(0)


class KernelPerceptron(MistakeDriven):
    """Row i is row `places[i]` of the matrix. `start` holds β and b.

    With `row_weights`, `errors` holds the weight of the wrong rows after each update of the last sweep.
    """

    def __init__(
        self,
        matrix: ColumnCache | StoredMatrix,
        places: Indices,
        signs: Vector,
        start: Vector,
        rate: float,
        x0: float,
        row_weights: Vector = NO_WEIGHTS,
    ) -> None:
        super().__init__(signs, rate, VISITS_PER_CALL)
        self._matrix = matrix
        self._x0 = x0
        self._row_weights = row_weights
        columns, slots = matrix.held_columns(places[:0])
        sums = np.zeros(places.max() + 1)
        if start[:-1].any():
            sums[places] = matrix.matvec(places, places, start[:-1].copy())
        self._scores = KernelScores(sums, start[-1:].copy(), places, read_only(columns), slots)
        self.errors = np.array([weight_of_mistakes(self._scores, signs, row_weights)])

    def scores(self) -> Vector:
        return self._scores.sums[self._scores.places] + self._scores.intercept

    def _sweep(self, rows: Indices, max_updates: int) -> tuple[int, Indices]:
        log = np.empty(min(len(rows), max_updates), dtype=np.intp)
        errors = np.empty(len(log))
        updates_per_call = ENTRIES_PER_CALL // len(self.signs) + 1
        n_done = n_logged = 0
        while True:
            room = slice(n_logged, n_logged + updates_per_call)
            n_visits, n_updates = kernel_pla_sweep(
                self._scores,
                self.signs,
                rows[n_done:],
                self._rate,
                self._x0,
                log[room],
                self._row_weights,
                errors[room],
            )
            log[n_logged : n_logged + n_updates] += n_done
            n_done += n_visits
            n_logged += n_updates
            if n_done == len(rows) or n_logged == len(log):
                break
            self._fetch_columns(rows[n_done:])
        self._require_finite_scores()
        self.n_updates += n_logged
        self.errors = errors[:n_logged]
        return n_done, log[:n_logged]

    def _fetch_columns(self, upcoming: Indices) -> None:
        """The first of these visits is a mistake."""
        sums, intercept, places, columns, _ = self._scores
        near = upcoming[: 64 * COLUMNS_AT_ONCE]
        is_wrong = (sums[places[near]] + intercept > 0.0) != (self.signs[near] > 0.0)
        self._matrix.held_columns(places[near[is_wrong]][: min(COLUMNS_AT_ONCE, len(columns))])

    def _require_finite_scores(self) -> None:
        if self._rate > 1.0 and not np.isfinite(self._scores.sums).all():
            raise ValueError(OVERFLOW)
        refuse_overflow(self._scores.sums)


class Mistakes:
    """The weights β and b that follow from the rows corrected: each adds ηy to its own β, and ηy x₀ to b."""

    def __init__(self, start: Vector, steps: Vector, x0: float, keeps_path: bool) -> None:
        self._start = start
        self._steps = steps
        self._x0 = x0
        self._keeps_path = keeps_path
        self.counts = np.zeros(len(steps), dtype=np.intp)
        self._corrected = [np.arange(0)]

    def add(self, corrected: Indices) -> None:
        self.counts += np.bincount(corrected, minlength=len(self.counts))
        if self._keeps_path:
            self._corrected.append(corrected)

    @property
    def weights(self) -> Vector:
        changes = self._steps * self.counts
        n_net = np.sign(self._steps) @ self.counts
        return self._start + np.append(changes, self._x0 * abs(self._steps[0]) * n_net)

    def path(self, support: Indices) -> Matrix:
        """Return the start and every iterate, with β for only these rows."""
        corrected = np.concatenate(self._corrected)
        steps = np.zeros((len(corrected) + 1, len(support) + 1))
        steps[0] = self._start[np.append(support, -1)]
        steps[np.arange(1, len(steps)), np.searchsorted(support, corrected)] = self._steps[corrected]
        steps[1:, -1] = self._x0 * self._steps[corrected]
        return np.cumsum(steps, axis=0, out=steps)
