"""One proximal Newton step: the minimum of a quadratic with the L1 penalty."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._linalg.design_matrix import Features
from sklearn_foundations._linalg.scatter import LEAST_STRIP_ROWS, sum_over
from sklearn_foundations._native.compilation import compiled_in_any_order
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import is_worth_narrowing, lasso_sweeps
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.lasso_hessian import (
    lasso_error,
    least_subgradient,
    minimise_by_hessian,
)
from sklearn_foundations._solvers.primal.problem import beyond

#: The quadratic counts as minimised once its error has fallen to this share. With a Hessian, going on to the
#: second costs little.
SWEEP_SHARE, HESSIAN_SHARE = 0.02, 2e-4
#: A variable's own Newton step may move a score this far. Beyond that, it may add the second share of the
#: variable's size, or take the third, so that one outlying entry does not hold it back.
LONGEST_MOVE, MOST_GROWTH, MOST_DECAY = 10.0, 10.0, 0.3


class Terms(NamedTuple):
    """A loss and its derivatives by the scores, with a row for each score and a column for each sample.

    A sample's Hessian is diag(curvatures) − couplings couplingsᵀ. With one score, there are no couplings.
    """

    loss: float
    slopes: Matrix
    curvatures: Matrix
    couplings: Matrix | None = None

    @property
    def diagonals(self) -> Matrix:
        return self.curvatures if self.couplings is None else self.curvatures - self.couplings**2


def scores_of(features: Features, weights: Matrix) -> Matrix:
    """By the columns, only the weights that are not zero cost time."""
    return np.array([features.transposed.combine(row)[:-1] for row in weights])


class Lasso:
    """Its variables are the weights of some `columns` in some `scores`. Each vector has an entry for each.

    They stand by score and then by column, and every score's intercept is among them.
    """

    def __init__(
        self,
        features: Features,
        terms: Terms,
        scores: Indices,
        columns: Indices,
        start: Vector,
        gradient: Vector,
        l1: Vector,
        l2: Vector,
    ) -> None:
        self._features, self._terms, self._scores, self._columns = features, terms, scores, columns
        self._start, self._gradient, self._l1 = start, gradient, l1
        squares = _weighted_squares(*features.transposed.rows, scores, columns, terms.diagonals)
        # A rare feature's rows may all have stopped bending the loss. The floor vanishes at the optimum.
        slopes, largest = least_subgradient(gradient, start, l1), features.column_sizes.largest[columns]
        moves = (
            LONGEST_MOVE + np.where(slopes * start < 0.0, MOST_GROWTH, MOST_DECAY) * np.abs(start) * largest
        )
        self.diagonal = np.maximum(squares + l2, np.abs(slopes) * largest / moves + 1e-300)
        self._damping = self.diagonal - squares

    def minimise(self, least_sweeps: int, budget: Budget) -> tuple[Vector, Matrix, bool]:
        """Return the variables, by how much they move the scores, and whether it took the Hessian."""
        features, (n_scores, n_rows) = self._features, self._terms.slopes.shape
        entries = int(features.column_sizes.entries[self._columns].sum())
        n_sweeps, has_hessian = lasso_sweeps(len(self._start), n_rows, entries, n_scores, least_sweeps)
        values, error = self._start, lasso_error(self._gradient, self._start, self._l1, self.diagonal)
        for count, (values, moves, left) in enumerate(islice(self._accelerated_sweeps(), n_sweeps), 1):
            budget.record(Method.LASSO_BY_COLUMNS)
            features.workers.stop_if_abandoned()
            if left <= SWEEP_SHARE * error or (count == n_sweeps and not has_hessian):
                return values, moves, False
        budget.record(Method.LASSO_BY_HESSIAN)
        hessian, step = self._hessian(), np.zeros((n_scores, features.width))
        gradient = self._gradient + hessian @ (values - self._start)
        values = minimise_by_hessian(hessian, self._l1, values, gradient, HESSIAN_SHARE * error)
        step[self._scores, self._columns] = values - self._start
        return values, scores_of(features, step), True

    def _accelerated_sweeps(self) -> Iterator[tuple[Vector, Matrix, float]]:
        """Yield the variables, their moves and their error after each sweep, in a fresh random order.

        A sweep starts beyond the last point, by Nesterov's momentum, which restarts if it ends higher.
        """
        _, slopes, curvatures, couplings = self._terms
        model = (self._scores, self._columns, self._start, self._gradient, self._l1, self._damping)
        fixed = (*self._features.transposed.rows, curvatures, couplings, (*model, self.diagonal))
        here = last = [
            self._start,
            np.zeros_like(slopes),
            np.zeros(0 if couplings is None else slopes.shape[1]),
        ]
        shuffle, least, n_gains = np.random.default_rng(0), 0.0, 0
        while True:
            momentum = max(n_gains - 1, 0) / (n_gains + 2)
            trial = [
                a + momentum * (a - b) if momentum else a.copy() for a, b in zip(here, last, strict=True)
            ]
            error = _sweep(*fixed, shuffle.permutation(len(self._start)), *trial)
            if (reached := self._value(*trial)) <= least or not momentum:
                last, here, least, n_gains = here, trial, reached, n_gains + 1
            else:
                error, n_gains = np.inf, 0
            yield here[0], here[1], error

    def _value(self, values: Vector, moves: Matrix, coupled: Vector) -> float:
        step = values - self._start
        bend = np.vdot(self._terms.curvatures * moves, moves) - coupled @ coupled + self._damping @ step**2
        return self._gradient @ step + 0.5 * bend + self._l1 @ (np.abs(values) - np.abs(self._start))

    def _hessian(self) -> Matrix:
        _, _, curvatures, couplings = self._terms
        hessian = np.zeros((len(self._scores),) * 2) if couplings is None else -self._coupled_part(couplings)
        ends = np.searchsorted(self._scores, np.arange(len(curvatures) + 1))
        for score, span in enumerate(map(slice, ends[:-1], ends[1:])):
            features, columns = self._features, self._columns[span]
            if is_worth_narrowing(features.width, features.column_sizes.entries, columns):
                features, columns = features.narrowed(columns[:-1]), np.arange(len(columns))
            hessian[span, span] += features.scatter(curvatures[score])[np.ix_(columns, columns)]
        np.fill_diagonal(hessian, self.diagonal)
        return hessian

    def _coupled_part(self, couplings: Matrix) -> Matrix:
        features, is_x0 = self._features, self._columns == self._features.width - 1

        def add(span: slice, total: Matrix) -> None:
            strip = features.table[span][:, self._columns * ~is_x0]
            strip = strip.toarray() if issparse(strip) else strip
            strip[:, is_x0] = features.x0
            strip *= couplings[self._scores, span].T
            total += strip.T @ strip

        strips = spans(couplings.shape[1], LEAST_STRIP_ROWS)
        return sum_over(strips, add, (len(is_x0), len(is_x0)), features.workers)


@compiled_in_any_order
def _weighted_squares(
    data: Vector, indices: Indices | None, starts: Indices, scores: Indices, columns: Indices, factors: Matrix
) -> Vector:
    totals = np.empty(len(columns))
    for v in range(len(columns)):
        start, score, total = np.uintp(starts[columns[v]]), np.uintp(scores[v]), 0.0
        for k in range(np.uintp(starts[columns[v] + 1]) - start):
            total += (
                factors[score, k if indices is None else np.uintp(indices[start + k])] * data[start + k] ** 2
            )
        totals[v] = total
    return totals


@compiled_in_any_order
def _sweep(
    data: Vector,
    indices: Indices | None,
    starts: Indices,
    curvatures: Matrix,
    couplings: Matrix | None,
    model: tuple[Indices, Indices, Vector, Vector, Vector, Vector, Vector],
    order: Indices,
    values: Vector,
    moves: Matrix,
    coupled: Vector,
) -> float:
    """Minimise along each variable, and return the error that they had. `coupled` is Σ couplings · moves."""
    scores, columns, start_values, gradient, l1, damping, diagonal = model
    error = 0.0
    for v in order:
        start, score = np.uintp(starts[columns[v]]), np.uintp(scores[v])
        n_entries = np.uintp(starts[columns[v] + 1]) - start
        slope = gradient[v] + damping[v] * (values[v] - start_values[v])
        for k in range(n_entries):
            i = k if indices is None else np.uintp(indices[start + k])
            slope += data[start + k] * curvatures[score, i] * moves[score, i]
            if couplings is not None:
                slope -= data[start + k] * couplings[score, i] * coupled[i]
        new = beyond(diagonal[v] * values[v] - slope, l1[v]) / diagonal[v]
        change, values[v] = new - values[v], new
        if change != 0.0:
            error += diagonal[v] * change * change
            for k in range(n_entries):
                i = k if indices is None else np.uintp(indices[start + k])
                moves[score, i] += change * data[start + k]
                if couplings is not None:
                    coupled[i] += change * data[start + k] * couplings[score, i]
    return error
