"""One proximal Newton step: the minimum of a quadratic with the L1 penalty, by its columns or its Hessian."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._linalg.design_matrix import ENTRIES_PER_CALL, DesignMatrix
from sklearn_foundations._native import lasso as native
from sklearn_foundations._native.lasso import HESSIAN_SHARE, SWEEP_SHARE, Quadratic
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import LassoPlan
from sklearn_foundations._solvers.budget import Budget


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
        self.quadratic = Quadratic(
            scores=scores,
            columns=columns,
            start=weights[chosen],
            gradient=gradient[chosen],
            l1=penalty.l1[columns],
            diagonal=np.empty(len(columns)),
            damping=penalty.l2[columns],
            curvatures=terms.curvatures,
            couplings=terms.couplings,
        )
        native.write_diagonal(design.transposed.rows, self.quadratic, terms.diagonals)

    def minimise(self, plan: LassoPlan, n_steps: int, budget: Budget) -> tuple[Vector, Matrix]:
        """Return the variables, and by how much they move the scores. So many steps came before this one."""
        model = self.quadratic
        transposed = self._design.transposed
        n_scores, n_rows = model.curvatures.shape
        entries = int(np.diff(transposed.rows[2])[model.columns].sum())
        n_sweeps = plan.sweeps(n_steps, len(model.start), entries, n_rows, n_scores)
        error = native.lasso_error(model.gradient, model.start, model.l1, model.diagonal)
        aim = SWEEP_SHARE * error
        point = native.starting_point(model)
        values, moves, _ = native.parts(model, point)
        history = native.no_history(point)
        for span in spans(n_sweeps, max(ENTRIES_PER_CALL // (entries + n_rows), 1)):
            budget.record(Method.LASSO_BY_COLUMNS)
            self._design.workers.stop_if_abandoned()
            if native.minimise_by_columns(
                transposed.rows, model, point, history, span.stop - span.start, aim
            ):
                return values, moves
        if len(values) > plan.most_hessian_weights:
            return values, moves
        budget.record(Method.LASSO_BY_HESSIAN)
        native.minimise_by_hessian(self._hessian(), model, values, HESSIAN_SHARE * error)
        step = np.zeros((n_scores, self._design.width))
        step[model.scores, model.columns] = values - model.start
        # By the columns, only the weights that moved cost time.
        return values, np.array([transposed.combine(row)[:-1] for row in step])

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
