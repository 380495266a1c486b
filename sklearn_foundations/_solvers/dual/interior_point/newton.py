"""Newton steps that keep each group's sum fixed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Vector

Inverse = Callable[[Vector], Vector]

#: Relative to the greatest entry, rounding alone can push an eigenvalue this far below zero.
ROUNDING_DEPTH = 1e-11


class Hessian(Protocol):
    """A positive semi-definite K that can be factorised."""

    @property
    def diagonal(self) -> Vector: ...

    def times(self, vector: Vector) -> Vector:
        """Return K @ vector."""

    def take(self, positions: Indices) -> "Hessian":
        """Return the principal submatrix."""

    def shifted_inverse(self, shift: Vector) -> Inverse:
        """Return a function that applies (K + diag(shift))⁻¹, or raise `LinAlgError`."""


@dataclass(frozen=True)
class DenseHessian:
    """K as an array. Factorising it costs O(n³)."""

    block: Matrix

    @property
    def diagonal(self) -> Vector:
        return self.block.diagonal()

    def times(self, vector: Vector) -> Vector:
        return self.block @ vector

    def take(self, positions: Indices) -> Hessian:
        return DenseHessian(self.block[np.ix_(positions, positions)])

    def shifted_inverse(self, shift: Vector) -> Inverse:
        shifted = self.block.copy()
        np.fill_diagonal(shifted, self.diagonal + shift)
        # The transpose is in LAPACK's order, which saves a copy. On a small block, `cho_solve` would take
        # several times as long over its arguments as over the solution.
        factor, failed_at = dpotrf(shifted.T, lower=True, clean=False, overwrite_a=True)
        if failed_at:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        return lambda vector: dpotrs(factor, vector, lower=True)[0]

    def is_indefinite(self) -> bool:
        try:
            self.shifted_inverse(np.full(len(self.block), ROUNDING_DEPTH * np.abs(self.block).max()))
        except np.linalg.LinAlgError:
            # A block of zeros gets no shift, and so fails too.
            return self.block.any().item()
        return False

    def centred(self) -> "DenseHessian":
        """Take out the rows' and columns' means, which have no effect on a step that keeps Σβ.

        That makes a kernel such as −‖x − z‖² positive semi-definite, and a sigmoid more nearly so.
        """
        means = self.block.mean(axis=0)
        result = self.block - means
        result -= (means - means.mean())[:, None]
        # The small entries that are left still carry the rounding errors of the large ones.
        np.fill_diagonal(result, result.diagonal() + 100.0 * EPSILON * np.abs(self.block).max())
        return DenseHessian(result)


def memberships(groups: Indices) -> Matrix:
    """Return the matrix A of the equality constraints: a row of ones and zeros for each group that occurs."""
    return (groups == np.arange(groups.min(), groups.max() + 1)[:, None]).astype(np.float64)


class NewtonSystem:
    """(K + diag(shift)) step + Aᵀ intercepts = pull, with A step given: factorised once, used many times."""

    def __init__(self, hessian: Hessian, shift: Vector, A: Matrix) -> None:
        self._inverse = hessian.shifted_inverse(shift)
        self._A = A
        self._responses = np.array([self._inverse(row) for row in A])
        self._schur_inverse = np.linalg.inv(A @ self._responses.T)

    def solve(self, pull: Vector, sums: Vector | float) -> tuple[Vector, Vector]:
        """Return the step and the intercepts."""
        unconstrained = self._inverse(pull)
        intercepts = self._schur_inverse @ (self._A @ unconstrained - sums)
        return unconstrained - np.dot(intercepts, self._responses), intercepts
