"""Kernel least squares on the Gram matrix: Σ aᵢ K(xᵢ, x) + b, for (K + α / weights) a + b = y, Σ a = 0."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dtrtri

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._linalg.inverses import solve_factored
from sklearn_foundations._solvers.primal.least_squares import LeastSquaresFit

#: The factor is computed in square blocks of this size, which keeps Ctrl-C prompt.
BLOCK = 256


def solve_kernel_ridge(
    matrix: KernelMatrix,
    groups: Indices,
    targets: Matrix,
    row_weights: Vector,
    alpha: float,
    fit_intercept: bool,
    diagnostics: bool,
    check_block: Callable[[Matrix], None],
) -> LeastSquaresFit:
    """Return a in place of w, for each column of `targets`. `groups` has each sample's row of the matrix."""
    totals = np.bincount(groups, row_weights)
    shares = row_weights / totals[groups]
    ridge = alpha / np.maximum(totals, 1e-300 * alpha)
    mean = row_weights @ targets / totals.sum() * fit_intercept
    merged = np.column_stack([np.bincount(groups, shares * target) for target in (targets - mean).T])
    factor = _cholesky(matrix, ridge, check_block)
    solved = solve_factored(factor, np.column_stack([merged, np.ones(len(totals))]))
    for_ones = solved[:, -1]
    to_intercept = for_ones / for_ones.sum() * fit_intercept
    intercepts = to_intercept @ merged
    weights = np.column_stack([solved[:, :-1].T - np.outer(intercepts, for_ones), mean + intercepts])
    if not diagnostics:
        return LeastSquaresFit(weights, None, None)
    inverse = dtrtri(factor, lower=True, overwrite_c=True)[0]
    leverage = 1.0 - ridge * (np.einsum("ij,ij->j", inverse, inverse) - to_intercept * for_ones)
    return LeastSquaresFit(weights, None, shares * np.clip(leverage, 0.0, 1.0)[groups])


def _cholesky(matrix: KernelMatrix, ridge: Vector, check_block: Callable[[Matrix], None]) -> Matrix:
    """Return L with LLᵀ = K + diag(ridge). The upper triangle is neither computed nor written."""
    rows = np.arange(len(ridge))
    factor = np.zeros((len(rows), len(rows)), order="F")
    blocks = spans(len(rows), BLOCK)

    def remainder(span: slice, at: slice) -> Matrix:
        block = matrix.block(rows[at], rows[span])
        check_block(block)
        block -= factor[at, : at.start] @ factor[span, : at.start].T
        return block.T

    def eliminate(span: slice, at: slice, triangle: Matrix) -> None:
        factor[span, at] = dtrsm(1.0, triangle, remainder(span, at), side=1, lower=True, trans_a=1)

    for position, at in enumerate(blocks):
        factor[at, at] = cholesky(remainder(at, at) + np.diag(ridge[at]), lower=True, check_finite=False)
        triangle = np.asfortranarray(factor[at, at])
        matrix.workers.run(partial(eliminate, at=at, triangle=triangle), blocks[position + 1 :])
    return factor
