"""Solving a positive definite system with only products by its matrix."""

from collections.abc import Callable, Iterator

import numpy as np

from sklearn_foundations._core.types import Matrix
from sklearn_foundations._linalg.inverses import Preconditioner


def conjugate_gradients(
    times: Callable[[Matrix], Matrix], precondition: Preconditioner, sides: Matrix, are_coupled: bool
) -> Iterator[tuple[Matrix, Matrix]]:
    """Yield each step's solution and residual. Each row is a system, unless they are coupled."""

    def dot(a: Matrix, b: Matrix) -> Matrix:
        return np.sum(a * b, axis=None if are_coupled else 1, keepdims=True)

    def ratio(a: Matrix, b: Matrix) -> Matrix:
        return np.divide(a, b, out=np.zeros_like(a), where=b > 0.0)

    solution = np.zeros_like(sides)
    residual = sides
    direction = precondition(residual)
    size = dot(residual, direction)
    while True:
        product = times(direction)
        length = ratio(size, dot(direction, product))
        solution = solution + length * direction
        residual = residual - length * product
        yield solution, residual
        if not length.any():
            return
        preconditioned = precondition(residual)
        last_size = size
        size = dot(residual, preconditioned)
        direction = preconditioned + ratio(size, last_size) * direction
