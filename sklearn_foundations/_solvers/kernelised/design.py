"""The kernel's features as a table that is never formed. Solvers read it as they do a `DesignMatrix`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.matrix import KernelMatrix


def refuse_overflow(values: Matrix) -> None:
    """A user's function has been checked as it was called, so only a formula can give such values."""
    if not np.isfinite(values).all():
        raise ValueError("The kernel's values overflow on these samples. Scale the features.")


@dataclass(frozen=True)
class KernelDesign:
    """The weights of w = Σ βᵢ φ(xᵢ) are β, then Kβ, and last b. So scores cost no kernel value."""

    matrix: KernelMatrix
    diagonal: Vector
    x0: float

    @property
    def n_rows(self) -> int:
        return len(self.diagonal)

    @property
    def width(self) -> int:
        return self.n_rows + 1

    @cached_property
    def rows(self) -> Indices:
        return np.arange(self.n_rows)

    def products(self, beta: Matrix, rows: Indices | None = None) -> Matrix:
        """Return Kβ for each row of β, at some rows of K or at all."""
        used = np.flatnonzero(beta.any(axis=0))
        coefficients = beta[0, used] if len(beta) == 1 else np.ascontiguousarray(beta[:, used].T)
        if rows is None and len(used) == self.n_rows:
            sums = self.matrix.square_matvec(used, coefficients)
        else:
            sums = self.matrix.matvec(self.rows if rows is None else rows, used, coefficients)
        # A huge β means that a descent has diverged, which its caller reports.
        if np.abs(beta).max() < 1e100:
            refuse_overflow(sums)
        return np.ascontiguousarray(sums.reshape(len(sums), len(beta)).T)

    def from_user(self, weights: Matrix) -> Matrix:
        """The user's weights are β and b."""
        return np.column_stack([weights[:, :-1], self.products(weights[:, :-1]), weights[:, -1]])

    def to_user(self, weights: Matrix) -> Matrix:
        return np.column_stack([weights[:, : self.n_rows], weights[:, -1]])

    def times(self, weights: Matrix) -> Matrix:
        return weights[:, self.n_rows : -1] + self.x0 * weights[:, -1:]

    def combine(self, factors: Matrix) -> Matrix:
        """Return the weights of Σ factor · (φ(x), x₀)."""
        return self.from_user(np.column_stack([factors, self.x0 * factors.sum(axis=1)]))

    def dot(self, a: Matrix, b: Matrix) -> float:
        """Return the inner product of two sets of weights, in the kernel's own space."""
        n = self.n_rows
        return float(np.einsum("ij,ij", a[:, :n], b[:, n:-1]) + a[:, -1] @ b[:, -1])

    def strips(self, n_scores: int) -> list[slice]:
        return [slice(0, self.n_rows)]

    def take(self, strip: slice) -> Self:
        """The one strip holds every row."""
        return self
