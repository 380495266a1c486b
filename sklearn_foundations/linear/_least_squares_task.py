"""From a table to a problem of least squares, and what to say if that cannot be solved."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpstrf
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations._core.threads import borrow_blas_threads
from sklearn_foundations._core.types import EPSILON, Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import MAX_SPARSE_FACTOR, least_squares_method
from sklearn_foundations._solvers.primal.least_squares import (
    LeastSquaresFit,
    LeastSquaresProblem,
    solve_least_squares,
)
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.kernels._factorisations import NOISE


@dataclass(frozen=True)
class LeastSquaresTask:
    #: With a column for each target.
    targets: Matrix
    row_weights: Vector
    fit_intercept: bool
    alpha: float = 0.0
    diagnostics: bool = False

    def on_table(self, table: Table, precision: float = EPSILON) -> LeastSquaresFit:
        design = DesignMatrix(table, x0=float(self.fit_intercept))
        problem = LeastSquaresProblem(design, self.targets, self.row_weights, self.alpha, precision)
        method = least_squares_method(problem.design)
        if self.diagnostics and method is Method.LEAST_SQUARES_BY_ITERATION:
            raise ValueError(
                "diagnostics=True needs a factorisation, which sparse input gets only with at most "
                f"{MAX_SPARSE_FACTOR:,} rows or columns; got {table.shape}. Pass X as an array instead."
            )
        fit = solve_least_squares(problem, method, self.diagnostics)
        if not fit.is_solved:
            warnings.warn(
                "Least squares did not reach the minimum: this sparse X is too ill-conditioned. Scale its "
                "columns (for example with MaxAbsScaler), raise alpha, or pass X as an array.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return fit

    def dual_solution(self, table: Table, weights: Matrix, alpha: float) -> Matrix:
        """Return the β that go with these optimal weights: weight · residual / α."""
        residuals = self.targets - table @ weights[:, :-1].T - weights[:, -1]
        return self.row_weights * residuals.T / alpha


def feature_rank(kernel: Kernel, centers: Samples, is_centred: bool) -> int:
    """Return the rank of the centers' features, which is that of their Gram matrix."""
    rows = np.arange(count(centers))
    # BLAS's own threads would go on spinning for a while, beside those of the fit that follows.
    with borrow_blas_threads(kernel._runs_in_threads) as workers:
        gram = kernel._matrix(None, centers, workers).block(rows, rows)
        noise = NOISE * EPSILON * gram.diagonal().max()
        # Differences from the first center span as much as those from the mean, and round less.
        for axis in (0, 1) if is_centred else ():
            gram -= gram.take([0], axis)
        return int(dpstrf(gram.T, tol=noise, overwrite_a=True)[2])
