"""The minimum of a quadratic with the L1 penalty, where its Hessian is at hand."""

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._native.compilation import compiled_in_any_order
from sklearn_foundations._solvers.primal.newton_system import shifted_factor
from sklearn_foundations._solvers.primal.problem import beyond

MAX_SUPPORT_STEPS, SWEEPS_PER_SUPPORT_STEP = 20, 10
#: One descent on the support reads at most about this many entries of its factor, so that Ctrl-C is prompt.
MOST_ENTRIES = 2**28


def least_subgradient(gradient: Matrix, weights: Matrix, l1: Vector) -> Matrix:
    return gradient + np.where(
        weights == 0.0, np.minimum(np.maximum(-gradient, -l1), l1), l1 * np.sign(weights)
    )


def lasso_error(gradient: Vector, values: Vector, l1: Vector, diagonal: Vector) -> float:
    """Return about twice what a step along each variable would gain, summed."""
    return float((least_subgradient(gradient, values, l1) ** 2 / diagonal).sum())


def minimise_by_hessian(hessian: Matrix, l1: Vector, values: Vector, gradient: Vector, aim: float) -> Vector:
    """Sweeps find the signs, and a Newton step on the support then copes with any conditioning."""
    values, gradient, diagonal = values.copy(), gradient.copy(), hessian.diagonal()
    for n_steps in range(MAX_SUPPORT_STEPS):
        _sweep(hessian, l1, values, gradient, SWEEPS_PER_SUPPORT_STEP)
        # The error is blind to a narrow valley, so one Newton step is always taken.
        if n_steps and lasso_error(gradient, values, l1, diagonal) <= aim:
            break
        support = np.flatnonzero((values != 0.0) | (l1 == 0.0))
        if len(support) == 0:
            break
        sizes, last = diagonal[support], values.copy()
        factor = shifted_factor(hessian[np.ix_(support, support)], 0.0 * sizes, sizes)
        _descend_on_support(factor, support, -(gradient + l1 * np.sign(values))[support], l1, values)
        gradient += hessian @ (values - last)
    return values


@compiled_in_any_order
def _descend_on_support(factor: Matrix, support: Indices, pull: Vector, l1: Vector, values: Vector) -> None:
    """Take a Newton step as far as the first variable that reaches zero, and go on without that one."""
    for size in range(len(support), max(len(support) - MOST_ENTRIES // (len(support) + 1) ** 2, 0), -1):
        step = pull[:size].copy()
        _solve_in_place(factor, step)
        length, first = 1.0, -1
        for k in range(size):
            value = values[support[k]]
            if l1[support[k]] > 0.0 and value * (value + length * step[k]) < 0.0:
                length, first = -value / step[k], k
        for k in range(size):
            values[support[k]] += length * step[k]
            pull[k] *= 1.0 - length
        if first < 0:
            return
        values[support[first]] = 0.0
        for k in range(first, size - 1):
            support[k], pull[k] = support[k + 1], pull[k + 1]
        _delete_column(factor, size, first)


@compiled_in_any_order
def _solve_in_place(factor: Matrix, x: Vector) -> None:
    """Solve RᵀR x = x, on the leading rows and columns of R."""
    for i in range(len(x)):
        x[i] /= factor[i, i]
        for j in range(np.uintp(i + 1), np.uintp(len(x))):
            x[j] -= factor[i, j] * x[i]
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        for j in range(np.uintp(i + 1), np.uintp(len(x))):
            total -= factor[i, j] * x[j]
        x[i] = total / factor[i, i]


@compiled_in_any_order
def _delete_column(factor: Matrix, size: int, column: int) -> None:
    """Close the gap, and make R triangular again by Givens rotations."""
    for i in range(size):
        for j in range(np.uintp(max(column, i - 1)), np.uintp(size - 1)):
            factor[i, j] = factor[i, j + np.uintp(1)]
    for i in range(column, size - 1):
        radius = np.hypot(factor[i, i], factor[i + 1, i])
        cosine, sine = factor[i, i] / radius, factor[i + 1, i] / radius
        for j in range(np.uintp(i), np.uintp(size - 1)):
            above, below = factor[i, j], factor[i + 1, j]
            factor[i, j], factor[i + 1, j] = cosine * above + sine * below, cosine * below - sine * above


@compiled_in_any_order
def _sweep(hessian: Matrix, l1: Vector, values: Vector, gradient: Vector, n_sweeps: int) -> None:
    for _ in range(n_sweeps):
        for v in range(len(values)):
            new = beyond(hessian[v, v] * values[v] - gradient[v], l1[v]) / hessian[v, v]
            change, values[v] = new - values[v], new
            if change != 0.0:
                for other in range(len(values)):
                    gradient[other] += change * hessian[v, other]
