"""The dual problem that every SVM shares, and what a solver takes and returns.

    minimise ½ βᵀKβ − pᵀβ    subject to    lower ≤ β ≤ upper,  and a fixed Σβ in each group of variables

For a classifier β = αy, p = y, a bound is 0 or ±C, and there is one group, whose sum is 0. The solvers track
the *residual* p − Kβ, which is the negative gradient. Each sum has a Lagrange multiplier, its *intercept*.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum, auto
from functools import cached_property
from typing import Any, Self

import numpy as np

from sklearn_foundations._core.types import Indices, Mask, Vector
from sklearn_foundations._gram.matrix import KernelMatrix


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


class Method(StrEnum):
    """What a solver can do. A plan is made of the first nine; the others are steps that those may take."""

    QP = "cvxopt"
    PLAIN_SMO = "plain SMO"
    SMO = "SMO on all variables"
    ON_FEATURES = "the linear SVM's plan"
    INTERIOR_POINT = "interior points on the features"
    FLOAT32_DECOMPOSITION = "working sets in float32"
    TRANSFORMED_CHUNKS = "chunks and Gauss transforms"
    STORED_CHUNKS = "stored chunks in float32"
    DECOMPOSITION = "working sets"
    COORDINATE_DESCENT = "coordinate descent"
    BATCHED_SMO = "SMO on many problems in one call"
    COPY = "a copy of the kernel matrix"
    REMOTE = "kernel values from other processes"
    SHRINKING = "shrinking"
    COLUMN_CACHE = "a cache of columns"
    ROWS_ON_DEMAND = "rows on demand"
    WHOLE_BLOCK = "whole blocks"
    FLOAT32_SMO = "SMO in float32"
    SET_INTERIOR_POINT = "interior points on a working set"
    WARM_START = "a warm start"
    NEWTON_BY_COLUMNS = "Newton steps by the Hessian"
    NEWTON_BY_ROWS = "Newton steps by the rows' Gram matrix"
    NEWTON_BY_ITERATION = "Newton steps by conjugate gradients"
    LASSO_BY_COLUMNS = "proximal Newton steps by the columns"
    LASSO_BY_HESSIAN = "proximal Newton steps by the Hessian"
    TIGHTENING = "a lower tol, for a smaller gap"


@dataclass
class Budget:
    """Counts iterations, which are working sets and interior-point steps, and records the methods used."""

    limit: int
    on_iteration: Callable[[], object] = lambda: None
    #: An ordered set.
    methods: dict[Method, None] = field(default_factory=dict)
    used: int = 0

    @property
    def left(self) -> int:
        return self.limit - self.used

    def spend(self) -> None:
        self.used += 1
        self.on_iteration()

    def record(self, method: Method) -> None:
        self.methods[method] = None

    def part(self, limit: int) -> Self:
        """Return a smaller budget, whose spending counts against this one too."""
        return type(self)(min(limit, self.left), self.spend, self.methods)


class Outcome(IntEnum):
    """Why a solver stopped."""

    CONVERGED = auto()
    BUDGET_SPENT = auto()
    #: Rounding errors in the residuals, or in the steps, exceed `tol`.
    ROUNDING = auto()
    #: The dual has no optimum, because no hard margin exists.
    UNBOUNDED = auto()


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
