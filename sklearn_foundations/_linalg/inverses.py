"""Two ways to divide by a Hessian: by its Cholesky factor, and roughly, by its diagonal."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from sklearn_foundations._core.types import EPSILON, Matrix, Vector

#: Multiplies by the inverse of a matrix, or by an estimate of it.
Preconditioner = Callable[[Matrix], Matrix]


def shifted_factor(matrix: Matrix, shift: Vector | float, sizes: Vector) -> Matrix:
    """Return a lower triangle L with LLᵀ = matrix + diag(shift). The entries above it mean nothing.

    Rounding can make the sum indefinite, so the diagonal also gets the least share of `sizes` that suffices.
    """
    for damping in (16.0 * EPSILON, 1e-12, 1e-8, 1e-4):
        shifted = matrix.copy()
        shifted.flat[:: len(shifted) + 1] += shift + damping * sizes
        # The transpose is in LAPACK's order, which saves a copy.
        factor, failure = dpotrf(shifted.T, lower=True, overwrite_a=True, clean=False)
        if not failure:
            return factor
    return np.diag(np.sqrt(shift + sizes))


def solve_factored(factor: Matrix, sides: Matrix) -> Matrix:
    return dpotrs(factor, sides, lower=True)[0]


def inverse_diagonal(moments: Matrix, x0: float, shift: Vector) -> Preconditioner:
    """Estimate the inverse of XᵀDX + diag(shift), from the columns' `moments` under D.

    The diagonal is that of centred columns, since those do not interact with the intercept.
    """
    sums, squares = moments
    means = sums * (x0 / (squares[..., -1:] + shift[-1]))
    means[..., -1] = 0.0
    diagonal = shift + np.maximum(squares - x0 * sums * means, EPSILON * squares)

    def solve(gradient: Matrix) -> Matrix:
        step = gradient - gradient[..., -1:] * means
        step /= diagonal
        step[..., -1] -= np.einsum("...j,...j", step, means)
        return step

    return solve
