"""Kernel least squares: (K + α / weights) β + b = y, with Σβ = 0 if there is an intercept b."""

from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dtrtri

from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.progress import Status, share_of_way
from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._linalg.inverses import solve_factored
from sklearn_foundations._solvers.kernelised.conjugate_gradients import conjugate_gradients
from sklearn_foundations._solvers.kernelised.design import KernelDesign, refuse_overflow
from sklearn_foundations._solvers.kernelised.preconditioner import Approximation
from sklearn_foundations._solvers.primal.least_squares import LeastSquaresFit

#: The factor is computed in square blocks of this size, which keeps Ctrl-C prompt.
BLOCK = 256
#: A pivot below this share of K(x, x) is mostly rounding, and would leave the fit few digits.
LEAST_PIVOT = 1e-10
#: The iteration ends when each target's residual is this share of its own length.
RESIDUAL_SHARE = 8e-7
MAX_STEPS = 1000


class RidgeProblem(NamedTuple):
    design: KernelDesign
    #: With a row for each target.
    targets: Matrix
    row_weights: Vector
    alpha: float

    @property
    def means(self) -> Vector:
        """They are measured from the first row, so that a constant target has exactly its own mean."""
        rest = (self.targets - self.targets[:, :1]) @ self.row_weights / self.row_weights.sum()
        return self.design.x0 * (self.targets[:, 0] + rest)


def solve_by_factor(problem: RidgeProblem, diagnostics: bool, monitor: Monitor) -> LeastSquaresFit:
    """Raise `LinAlgError` unless K + α / weights is clearly positive definite."""
    design = problem.design
    means = problem.means
    centred = problem.targets - means[:, None]
    ridge = problem.alpha / np.maximum(problem.row_weights, 1e-300 * problem.alpha)
    factor = _cholesky(design.matrix, ridge, LEAST_PIVOT * design.diagonal, monitor)
    solved = solve_factored(factor, np.column_stack([centred.T, np.ones(design.n_rows)]))
    for_ones = solved[:, -1]
    to_intercept = design.x0 * for_ones / for_ones.sum()
    intercepts = centred @ to_intercept
    weights = np.column_stack([solved[:, :-1].T - np.outer(intercepts, for_ones), means + intercepts])
    if not diagnostics:
        return LeastSquaresFit(weights, None, None)
    inverse = dtrtri(factor, lower=True, overwrite_c=True)[0]
    leverage = 1.0 - ridge * (np.einsum("ij,ij->j", inverse, inverse) - to_intercept * for_ones)
    return LeastSquaresFit(weights, None, np.clip(leverage, 0.0, 1.0))


def _cholesky(matrix: KernelMatrix, ridge: Vector, least_pivots: Vector, monitor: Monitor) -> Matrix:
    """Return L with LLᵀ = K + diag(ridge). The upper triangle is neither computed nor written."""
    rows = np.arange(len(ridge))
    factor = np.zeros((len(rows), len(rows)), order="F")
    blocks = spans(len(rows), BLOCK)

    def remainder(span: slice, at: slice) -> Matrix:
        block = matrix.block(rows[at], rows[span])
        refuse_overflow(block)
        block -= factor[at, : at.start] @ factor[span, : at.start].T
        return block.T

    def eliminate(span: slice, at: slice, triangle: Matrix) -> None:
        factor[span, at] = dtrsm(1.0, triangle, remainder(span, at), side=1, lower=True, trans_a=1)

    for position, at in enumerate(blocks):
        factor[at, at] = cholesky(remainder(at, at) + np.diag(ridge[at]), lower=True, check_finite=False)
        triangle = np.asfortranarray(factor[at, at])
        if (triangle.diagonal() ** 2 < least_pivots[at]).any():
            raise np.linalg.LinAlgError("The matrix is singular to within rounding.")
        matrix.workers.run(partial(eliminate, at=at, triangle=triangle), blocks[position + 1 :])
        monitor.count()
        monitor.report(partial(_factor_status, at.stop, len(rows)))
    return factor


def _factor_status(n_done: int, n_rows: int) -> Status:
    """Column j takes j (n − j) multiply-adds."""
    share = n_done / n_rows
    return share**2 * (3.0 - 2.0 * share), f"{n_done:,} of {n_rows:,} columns factorised"


def _iteration_status(residual: Matrix, allowed: Vector) -> Status:
    worst = RESIDUAL_SHARE * float((np.linalg.norm(residual, axis=1) / np.where(allowed, allowed, 1.0)).max())
    return share_of_way(1.0, worst, RESIDUAL_SHARE), f"relative residual {worst:.2g}"


def solve_by_iteration(problem: RidgeProblem, sizes: tuple[int, int], monitor: Monitor) -> LeastSquaresFit:
    """Solve for u = β / √weights, whose system is symmetric. `sizes` are the preconditioner's."""
    design = problem.design
    roots = np.sqrt(problem.row_weights)[None]
    means = problem.means
    sides = roots * (problem.targets - means[:, None])
    # The intercept takes up whatever lies along this direction.
    constant = design.x0 * roots / np.linalg.norm(roots)

    def times(vectors: Matrix) -> Matrix:
        products = roots * design.products(roots * vectors) + problem.alpha * vectors
        return products - (products @ constant.T) * constant

    approximation = Approximation(design.matrix, design.diagonal, *sizes)
    precondition = approximation.inverse(roots, problem.alpha, np.inf if design.x0 else 0.0)
    allowed = RESIDUAL_SHARE * np.linalg.norm(sides, axis=1)
    for found in islice(conjugate_gradients(times, precondition, sides, are_coupled=False), MAX_STEPS):
        solution, residual = found
        monitor.count()
        monitor.report(partial(_iteration_status, residual, allowed))
        if (np.linalg.norm(residual, axis=1) <= allowed).all():
            break
    # The iteration's own residual drifts, so the verdict comes from β alone.
    beta = roots * solution
    errors = sides - roots * design.products(beta) - problem.alpha * solution
    along = errors @ constant.T
    is_solved = (np.linalg.norm(errors - along * constant, axis=1) <= 2.0 * allowed).all()
    intercepts = means + along[:, 0] / np.linalg.norm(roots)
    return LeastSquaresFit(np.column_stack([beta, intercepts]), None, None, bool(is_solved))
