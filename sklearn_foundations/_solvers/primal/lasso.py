"""One proximal Newton step: the minimum of a quadratic with the L1 penalty, by its columns or its Hessian."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr_delete

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._linalg.inverses import shifted_factor, solve_factored
from sklearn_foundations._native.lasso import Quadratic, sweep_columns, sweep_hessian, write_column_sizes
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import LassoPlan
from sklearn_foundations._solvers.budget import Budget

#: The quadratic counts as minimised once its error has fallen to this share. With a Hessian, going on to the
#: second costs little.
SWEEP_SHARE = 0.02
HESSIAN_SHARE = 2e-4
#: A variable's own Newton step may move a score this far. Beyond that, it may add the second share of the
#: variable's size, or take the third, so that one outlying entry does not hold it back.
LONGEST_MOVE = 10.0
MOST_GROWTH = 10.0
MOST_DECAY = 0.3
MAX_SUPPORT_STEPS = 20
SWEEPS_PER_SUPPORT_STEP = 10
#: One descent on the support reads at most about this many entries of its factors.
MOST_FACTOR_ENTRIES = 2**28


class Terms(NamedTuple):
    """A loss and its derivatives by the scores, with a row for each score and a column for each sample.

    A sample's Hessian is diag(curvatures) − couplings couplingsᵀ. With one score, the couplings are empty.
    """

    loss: float
    slopes: Matrix
    curvatures: Matrix
    couplings: Matrix = np.zeros((0, 0))

    @property
    def diagonals(self) -> Matrix:
        return self.curvatures - self.couplings**2 if self.couplings.size else self.curvatures


class Penalty(NamedTuple):
    """Each has an entry for each column."""

    l1: Vector
    l2: Vector

    def of(self, weights: Matrix) -> float:
        return float((np.abs(weights) @ self.l1 + 0.5 * weights**2 @ self.l2).sum())


class Lasso:
    """Its variables are the `chosen` weights, by score and then by column. Every intercept is among them."""

    def __init__(
        self,
        design: DesignMatrix,
        terms: Terms,
        penalty: Penalty,
        weights: Matrix,
        gradient: Matrix,
        chosen: tuple[Indices, Indices],
    ) -> None:
        self._design = design
        scores, columns = chosen
        start = weights[chosen]
        sizes = np.empty((2, len(start)))
        write_column_sizes(design.transposed.rows, scores, columns, terms.diagonals, sizes)
        squares, largest = sizes
        # The loss may be flat on all the rows of a rare feature. This floor bounds its step, and vanishes at
        # the optimum.
        slopes = least_subgradient(gradient[chosen], start, penalty.l1[columns])
        shares = np.where(slopes * start < 0.0, MOST_GROWTH, MOST_DECAY)
        moves = LONGEST_MOVE + shares * np.abs(start) * largest
        diagonal = np.maximum(squares + penalty.l2[columns], np.abs(slopes) * largest / moves + 1e-300)
        by_variable = start, gradient[chosen], penalty.l1[columns], diagonal, diagonal - squares
        self.quadratic = Quadratic(scores, columns, *by_variable, terms.curvatures, terms.couplings)

    def minimise(self, plan: LassoPlan, n_steps: int, budget: Budget) -> tuple[Vector, Matrix]:
        """Return the variables, and by how much they move the scores. So many steps came before this one."""
        model = self.quadratic
        transposed = self._design.transposed
        n_scores, n_rows = model.curvatures.shape
        entries = int(np.diff(transposed.rows[2])[model.columns].sum())
        n_sweeps = plan.sweeps(n_steps, len(model.start), entries, n_rows, n_scores)
        error = lasso_error(model.gradient, model.start, model.l1, model.diagonal)
        values = model.start
        for values, moves, left in islice(self._accelerated_sweeps(), n_sweeps):
            budget.record(Method.LASSO_BY_COLUMNS)
            self._design.workers.stop_if_abandoned()
            if left <= SWEEP_SHARE * error:
                return values, moves
        if len(values) > plan.most_hessian_weights:
            return values, moves
        budget.record(Method.LASSO_BY_HESSIAN)
        hessian = self._hessian()
        gradient = model.gradient + hessian @ (values - model.start)
        values = minimise_by_hessian(hessian, model.l1, values, gradient, HESSIAN_SHARE * error)
        step = np.zeros((n_scores, self._design.width))
        step[model.scores, model.columns] = values - model.start
        # By the columns, only the weights that moved cost time.
        return values, np.array([transposed.combine(row)[:-1] for row in step])

    def _accelerated_sweeps(self) -> Iterator[tuple[Vector, Matrix, float]]:
        """Yield the variables, their moves and their error after each sweep, in a fresh random order.

        A sweep starts beyond the last point, by Nesterov's momentum, which restarts if it ends higher.
        """
        model = self.quadratic
        here = last = [model.start, np.zeros_like(model.curvatures), np.zeros(model.couplings.shape[1])]
        rng = np.random.default_rng(0)
        least = 0.0
        n_gains = 0
        while True:
            momentum = max(n_gains - 1, 0) / (n_gains + 2)
            pairs = zip(here, last, strict=True)
            trial = [now + momentum * (now - before) if momentum else now.copy() for now, before in pairs]
            order = rng.permutation(len(model.start))
            error = sweep_columns(self._design.transposed.rows, model, order, *trial)
            reached = self._value(*trial)
            if momentum and not reached <= least:
                n_gains = 0
                yield here[0], here[1], np.inf
                continue
            last = here
            here = trial
            least = reached
            n_gains += 1
            yield here[0], here[1], error

    def _value(self, values: Vector, moves: Matrix, coupled: Vector) -> float:
        model = self.quadratic
        step = values - model.start
        bend = np.vdot(model.curvatures * moves, moves) - coupled @ coupled + model.damping @ step**2
        return model.gradient @ step + 0.5 * bend + model.l1 @ (np.abs(values) - np.abs(model.start))

    def _hessian(self) -> Matrix:
        model = self.quadratic
        hessian = np.zeros((len(model.start), len(model.start)))
        if model.couplings.size:
            hessian -= self._design.coupled_scatter(
                lambda span: model.couplings[:, span], model.scores, model.columns
            )
        ends = np.searchsorted(model.scores, np.arange(len(model.curvatures) + 1))
        for curvatures, (first, last) in zip(model.curvatures, pairwise(ends), strict=True):
            narrow = self._design.narrowed(model.columns[first : last - 1])
            hessian[first:last, first:last] += narrow.scatter(curvatures)
        np.fill_diagonal(hessian, model.diagonal)
        return hessian


def least_subgradient(gradient: Matrix, weights: Matrix, l1: Vector) -> Matrix:
    at_zero = np.minimum(np.maximum(-gradient, -l1), l1)
    return gradient + np.where(weights == 0.0, at_zero, l1 * np.sign(weights))


def lasso_error(gradient: Vector, values: Vector, l1: Vector, diagonal: Vector) -> float:
    """Return about twice what a step along each variable would gain, summed."""
    return float((least_subgradient(gradient, values, l1) ** 2 / diagonal).sum())


def minimise_by_hessian(hessian: Matrix, l1: Vector, values: Vector, gradient: Vector, aim: float) -> Vector:
    """Sweeps find the signs, and a Newton step on the support then copes with any conditioning."""
    values = values.copy()
    for n_steps in range(MAX_SUPPORT_STEPS):
        for _ in range(SWEEPS_PER_SUPPORT_STEP):
            sweep_hessian(hessian, l1, values, gradient)
        support = np.flatnonzero((values != 0.0) | (l1 == 0.0))
        # Between nearly equal columns, no single variable can gain much. So one Newton step is always taken.
        if len(support) == 0 or (n_steps and lasso_error(gradient, values, l1, hessian.diagonal()) <= aim):
            break
        factor = shifted_factor(hessian[np.ix_(support, support)], 0.0, hessian.diagonal()[support])
        last = values.copy()
        _descend_on_support(factor, support, (gradient + l1 * np.sign(values))[support], l1, values)
        gradient = gradient + hessian @ (values - last)
    return values


def _descend_on_support(factor: Matrix, support: Indices, slopes: Vector, l1: Vector, values: Vector) -> None:
    """Take a Newton step as far as the first variable that reaches zero, and go on without that one."""
    for _ in range(MOST_FACTOR_ENTRIES // len(support) ** 2):
        step = -solve_factored(factor, slopes)
        here = values[support]
        crosses = (l1[support] > 0.0) & (here * (here + step) < 0.0)
        lengths = np.divide(-here, step, out=np.ones(len(step)), where=crosses)
        first = lengths.argmin()
        values[support] += lengths[first] * step
        if not crosses[first]:
            return
        values[support[first]] = 0.0
        if len(support) == 1:
            return
        support = np.delete(support, first)
        slopes = (1.0 - lengths[first]) * np.delete(slopes, first)
        # Without a column of Lᵀ, Givens rotations make it triangular again.
        _, upper = qr_delete(np.eye(len(factor)).T, factor.T, first, 1, "col", True, check_finite=False)
        factor = upper[:-1].T
