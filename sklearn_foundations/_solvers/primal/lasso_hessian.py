"""The minimum of a quadratic with the L1 penalty, where its Hessian is at hand."""

import numpy as np
from scipy.linalg import qr_delete

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._linalg.inverses import shifted_factor, solve_factored
from sklearn_foundations._native.lasso import sweep_hessian

MAX_SUPPORT_STEPS = 20
SWEEPS_PER_SUPPORT_STEP = 10
#: One descent on the support reads at most about this many entries of its factors.
MOST_FACTOR_ENTRIES = 2**28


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
