"""Newton steps that keep Σβ fixed, on a dense block or on explicit features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from sklearn_foundations._solvers.problem import FactoredMatrix
from sklearn_foundations._types import Indices, Matrix, Vector

Inverse = Callable[[Vector], Vector]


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
        # The transpose is in LAPACK's order, which saves a copy.
        factor = cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
        return lambda vector: cho_solve(factor, vector, check_finite=False)


class LowRankHessian:
    """K = XXᵀ for d features. By the Woodbury identity, factorising it costs O(nd²)."""

    def __init__(self, matrix: FactoredMatrix, rows: Indices, diagonal: Vector) -> None:
        self._matrix = matrix
        self._rows = rows
        self._features = matrix.features(rows)
        self.diagonal = diagonal

    def times(self, vector: Vector) -> Vector:
        return self._features.times(self._features.combine(vector))

    def take(self, positions: Indices) -> Hessian:
        rows = self._rows[positions]
        if len(rows) <= 2 * self._matrix.n_features:
            return DenseHessian(self._matrix.block(rows, rows))
        return LowRankHessian(self._matrix, rows, self.diagonal[positions])

    def shifted_inverse(self, shift: Vector) -> Inverse:
        features = self._features
        core = DenseHessian(features.scatter(1.0 / shift))
        core_inverse = core.shifted_inverse(np.ones(self._matrix.n_features))
        return lambda vector: (
            (vector - features.times(core_inverse(features.combine(vector / shift)))) / shift
        )


class NewtonSystem:
    """(K + diag(shift)) step + level · 1 = pull, with Σ step given: factorised once, solved many times."""

    def __init__(self, hessian: Hessian, shift: Vector) -> None:
        self._inverse = hessian.shifted_inverse(shift)
        self._response_to_level = self._inverse(np.ones(len(shift)))

    def solve(self, pull: Vector, total: float) -> tuple[Vector, float]:
        """Return the step and the level."""
        unconstrained = self._inverse(pull)
        level = (unconstrained.sum() - total) / self._response_to_level.sum()
        return unconstrained - level * self._response_to_level, level
