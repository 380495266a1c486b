"""The dual problem that every SVM shares, and what a solver takes and returns.

    minimise ½ βᵀKβ − pᵀβ    subject to    lower ≤ β ≤ upper,  and a fixed Σβ in each group of variables

For a classifier β = αy, p = y, a bound is 0 or ±C, and there is one group, whose sum is 0. The solvers track
the *residual* p − Kβ, which is the negative gradient. Each sum has a Lagrange multiplier, its *intercept*.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_foundations._core.types import Indices, Mask, Vector
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Outcome


@dataclass(frozen=True)
class Point:
    """Some variables, with their residuals and constraints. Solvers change `beta` and `residual` in place."""

    beta: Vector
    residual: Vector
    lower: Vector
    upper: Vector
    groups: Indices

    @property
    def free(self) -> Mask:
        return (self.lower < self.beta) & (self.beta < self.upper)

    def take(self, positions: Indices | Mask | slice) -> "Point":
        """Return some of the variables: a copy, unless they are a slice."""
        return Point(*(values[positions] for values in vars(self).values()))

    def moved_to(self, beta: Vector, residual: Vector) -> "Point":
        return Point(beta, residual, self.lower, self.upper, self.groups)

    def gain_over(self, other: "Point") -> float:
        """Return how much lower the objective is here: the step times the mean of both ends' residuals."""
        return 0.5 * float((self.beta - other.beta) @ (self.residual + other.residual))


@dataclass(frozen=True)
class DualProblem:
    """Each vector has one entry for each variable."""

    matrix: KernelMatrix
    #: The variable's row of K. Two variables may share one.
    rows: Indices
    diagonal: Vector
    linear_term: Vector
    lower: Vector
    upper: Vector
    #: 0, or 1 for the variables of a second sum.
    groups: Indices
    #: A feasible β, whose sums are the fixed ones.
    start: Vector
    #: Only C = ∞ gives infinite bounds. The dual may then have no optimum.
    is_hard_margin: bool = False
    shares_rows: bool = False

    @cached_property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def has_zero_sum(self) -> bool:
        """Say whether the only sum is Σβ = 0, with β = 0 within the bounds."""
        return self.n_groups == 1 and not self.start.any()

    def residual(self, beta: Vector, positions: Indices | slice = slice(None)) -> Vector:
        """Return p − Kβ, computed from nothing but β."""
        if len(support := np.flatnonzero(beta)) == 0:
            return self.linear_term[positions].copy()
        return self.linear_term[positions] - self.times(
            self.rows[positions], self.rows[support], beta[support]
        )

    def times(
        self, rows: Indices, columns: Indices, factors: Vector, matrix: KernelMatrix | None = None
    ) -> Vector:
        """Return K[rows, columns] @ factors. A row that two variables share is computed once."""
        matrix = matrix or self.matrix
        if not self.shares_rows:
            return matrix.matvec(rows, columns, factors)
        by_column, is_wanted = np.bincount(columns, factors), np.bincount(rows) > 0
        if len(used := np.flatnonzero(by_column)) == 0 or len(rows) == 0:
            return np.zeros(len(rows))
        return matrix.matvec(np.flatnonzero(is_wanted), used, by_column[used])[np.cumsum(is_wanted)[rows] - 1]

    def part(self, span: slice | Mask | Indices) -> "DualProblem":
        vectors: Any = {name: v[span] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **vectors)

    def point(self, beta: Vector, residual: Vector) -> Point:
        return Point(beta, residual, self.lower, self.upper, self.groups)


@dataclass(frozen=True)
class Settings:
    """When a solver stops, and what it may use on the way."""

    #: The greatest violation of the KKT conditions, in the units of p.
    tol: float
    #: None asks for a finite budget that suits the problem's size.
    max_iter: int | None = None
    cache_bytes: int = 200 * 2**20
    shrinking: bool = True
    uses_cvxopt: bool = False
    #: A later warm start reads every residual, where the certificate needs only those near the margin.
    needs_every_residual: bool = False


@dataclass(frozen=True)
class Solution:
    """The β that a solver found, the evidence for it, and how it was found."""

    beta: Vector
    residual: Vector
    #: One for each group.
    intercepts: Vector
    #: ‖w‖² = βᵀKβ.
    squared_norm: float
    primal: float
    dual: float
    violation: float
    outcome: Outcome
    n_iter: int = 0
    methods: tuple[Method, ...] = ()

    def in_units(self, unit: float, offset: float) -> "Solution":
        """Return the solution for bounds that are `unit` times as large, and for unit · p + offset."""
        shift = offset * unit * float(self.beta.sum())
        vectors = unit * self.beta, unit * self.residual + offset, unit * self.intercepts + offset
        objectives = unit**2 * self.squared_norm, unit**2 * self.primal + shift, unit**2 * self.dual + shift
        return Solution(*vectors, *objectives, unit * self.violation, self.outcome, self.n_iter, self.methods)
