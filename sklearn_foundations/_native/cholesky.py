"""Cholesky factors for compiled code: the triangle U of UᵀU. The entries below it mean nothing."""

import math

import numpy as np

from sklearn_foundations._native.compilation import compiled_in_any_order, subroutine
from sklearn_foundations._native.types import Matrix, Vector

#: The shares of its entries' sizes that a diagonal may get, where rounding has made a matrix indefinite.
DAMPINGS = (2.0**-48, 1e-12, 1e-8, 1e-4)


@subroutine
def damped_factor(matrix: Matrix, shift: Vector, sizes: Vector) -> Matrix:
    """Factorise matrix + diag(shift) from its lower triangle, damped by the least share of `sizes`."""
    shifted = matrix.copy()
    for damping in DAMPINGS:
        for i in range(len(shift)):
            shifted[i, i] = matrix[i, i] + shift[i] + damping * sizes[i]
        try:
            factor = np.linalg.cholesky(shifted)
        except Exception:
            continue
        for i in range(len(shift)):
            for j in range(i):
                factor[j, i] = factor[i, j]
        return factor
    shifted.fill(0.0)
    for i in range(len(shift)):
        shifted[i, i] = math.sqrt(shift[i] + sizes[i])
    return shifted


@compiled_in_any_order
def divide_in_place(factor: Matrix, side: Vector) -> None:
    """Solve UᵀU x = side, where U is as much of the factor as the side is long."""
    size = np.uintp(len(side))
    for i in range(size):
        solved = side[i] / factor[i, i]
        side[i] = solved
        for j in range(np.uintp(i + 1), size):
            side[j] -= solved * factor[i, j]
    for i in range(len(side) - 1, -1, -1):
        known = 0.0
        for j in range(np.uintp(i + 1), size):
            known += factor[i, j] * side[j]
        side[i] = (side[i] - known) / factor[i, i]


@subroutine
def delete_variable(factor: Matrix, size: int, position: int) -> None:
    """Drop one of the first `size` columns, and make the rest triangular again by Givens rotations."""
    for i in range(size):
        for j in range(np.uintp(max(position, i - 1)), np.uintp(size - 1)):
            factor[i, j] = factor[i, j + np.uintp(1)]
    for i in range(position, size - 1):
        length = math.hypot(factor[i, i], factor[i + 1, i])
        cosine = factor[i, i] / length
        sine = factor[i + 1, i] / length
        upper = factor[i]
        lower = factor[i + 1]
        for j in range(np.uintp(i), np.uintp(size - 1)):
            above = upper[j]
            upper[j] = cosine * above + sine * lower[j]
            lower[j] = cosine * lower[j] - sine * above
