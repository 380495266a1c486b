"""The dual problem, and what every solver takes and returns.

    minimise ½ βᵀKβ − pᵀβ    subject to    lower ≤ β ≤ upper  and  Σβ = 0

For a classifier β = αy and p = y, and a row's bounds are [0, C] or [−C, 0]. The solvers track the
*residual* p − Kβ, which is the negative gradient: a row's label minus its score without the intercept.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, Protocol, TypeGuard

import numpy as np

from sklearn_foundations._threads import Workers
from sklearn_foundations._types import Indices, Mask, Matrix, Vector


class KernelMatrix(Protocol):
    """A kernel matrix K that is served in pieces and need never exist whole."""

    #: Whether reading an entry back from memory is much cheaper than computing it again.
    worth_caching: bool
    #: The rounding error of an entry, relative to the diagonal.
    precision: float
    #: A product with this share of the rows, or less, is cheap enough to be worth setting the others aside.
    shrinking_share: float
    #: The threads that may compute with it.
    workers: Workers

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        """Return K[rows, columns]."""

    def square(self, rows: Indices, block: Matrix) -> None:
        """Write K[rows, rows] to `block`."""

    def product(self, rows: Indices, columns: Indices, coefficients: Vector) -> Vector:
        """Return K[rows, columns] @ coefficients."""

    def store_columns(self, rows: Indices, columns: Indices, store: Matrix, slots: Indices) -> None:
        """Write each column of K[rows, columns] to the row of `store` that `slots` names."""


class FeatureRows(Protocol):
    """A matrix X such that K = XXᵀ."""

    def arrays(self) -> tuple[Vector, Indices | None, Indices | None]:
        """Return CSR's data, indices and indptr; or a dense X's entries, row by row, and two Nones."""

    def times(self, weights: Matrix) -> Matrix:
        """Return X @ weights."""

    def combine(self, coefficients: Matrix) -> Matrix:
        """Return Xᵀ @ coefficients."""

    def scatter(self, weights: Vector) -> Matrix:
        """Return Xᵀ diag(weights) X, for non-negative weights."""


class FactoredMatrix(KernelMatrix, Protocol):
    """A kernel matrix whose feature map is at hand."""

    n_features: int

    def features(self, rows: Indices) -> FeatureRows:
        """Return the features of the given rows."""


class RoughMatrix(KernelMatrix, Protocol):
    """A kernel matrix that can also be computed sooner, with a known error."""

    @property
    def rough(self) -> tuple[KernelMatrix, Vector]:
        """That version, and errors e such that its K[i, j] is off by under eᵢ + eⱼ."""


#: A named tuple from which compiled code gets the rows of one block. Each kind implements `write_row`.
RowSource = tuple[Any, ...]
ROW_PADDING = 64


class RowMatrix(KernelMatrix, Protocol):
    """A kernel matrix whose blocks cost little more row by row than whole."""

    serves_rows: bool

    def row_source(self, rows: Indices, is_rough: bool) -> RowSource:
        """Return the source of K[rows, rows]. If it `is_rough`, its rows will be written in float32."""


def write_row(source: RowSource, position: int, row: Vector) -> None:
    """Write one row of a block. The length of `row` must be padded to a multiple of `ROW_PADDING`."""
    raise TypeError("Only compiled code can read a row source.")


def serves_rows(matrix: KernelMatrix) -> TypeGuard[RowMatrix]:
    return getattr(matrix, "serves_rows", False)


def has_rough_version(matrix: KernelMatrix) -> TypeGuard[RoughMatrix]:
    return hasattr(type(matrix), "rough")


def is_factored(matrix: KernelMatrix) -> TypeGuard[FactoredMatrix]:
    return hasattr(matrix, "features")


@dataclass(frozen=True)
class DualProblem:
    """The dual over some `rows` of a kernel matrix. Every vector has one entry for each of them."""

    matrix: KernelMatrix
    rows: Indices
    diagonal: Vector
    targets: Vector
    lower: Vector
    upper: Vector

    @cached_property
    def hard_margin(self) -> bool:
        return bool(np.isinf(self.upper - self.lower).any())

    def residual(self, beta: Vector) -> Vector:
        """Return p − Kβ, computed from nothing but β."""
        support = np.flatnonzero(beta)
        return self.targets - self.matrix.product(self.rows, self.rows[support], beta[support])


@dataclass(frozen=True)
class Point:
    """Multipliers, with their residual and bounds. The solvers change `beta` and `residual` in place."""

    beta: Vector
    residual: Vector
    lower: Vector
    upper: Vector

    @property
    def can_rise(self) -> Mask:
        return self.beta < self.upper

    @property
    def can_fall(self) -> Mask:
        return self.beta > self.lower

    @property
    def free(self) -> Mask:
        return self.can_rise & self.can_fall

    def take(self, positions: Indices) -> "Point":
        """Return a copy of some of the rows."""
        return Point(
            self.beta[positions], self.residual[positions], self.lower[positions], self.upper[positions]
        )

    def gain_over(self, other: "Point") -> float:
        """Return how much lower the objective is here: the step times the mean of both ends' residuals."""
        return 0.5 * float((self.beta - other.beta) @ (self.residual + other.residual))

    def extremes(self) -> tuple[float, float]:
        """Return the least residual that can fall and the greatest that can rise.

        The KKT conditions say that the first is no less than the second; the intercept lies between them.
        """
        lowest = np.where(self.can_fall, self.residual, np.inf).min()
        highest = np.where(self.can_rise, self.residual, -np.inf).max()
        return float(lowest), float(highest)

    def violation(self) -> float:
        """Return by how much the worst pair of rows breaks the KKT conditions."""
        lowest, highest = self.extremes()
        return max(highest - lowest, 0.0)


@dataclass(frozen=True)
class Settings:
    """When a solver stops, and what it may use on the way."""

    tol: float
    #: None asks for a finite budget that suits the problem's size.
    max_iter: int | None = None
    cache_bytes: int = 200 * 2**20
    shrinking: bool = True
    #: Whether the residuals of rows far outside the margin may be left rough. Nothing else then reads them.
    allows_rough: bool = False
    #: Called once for each iteration.
    on_iteration: Callable[[], object] = lambda: None


@dataclass
class Budget:
    """Counts iterations: working sets and interior-point steps."""

    limit: int
    on_iteration: Callable[[], object]
    used: int = 0

    @property
    def left(self) -> int:
        return self.limit - self.used

    def spend(self) -> None:
        self.used += 1
        self.on_iteration()


#: Improves a feasible point within that point's own bounds, and returns it with an accurate residual.
Method = Callable[[DualProblem, Point, Settings, Budget], Point]


class Outcome(Enum):
    """Why a solver stopped."""

    CONVERGED = auto()
    BUDGET_SPENT = auto()
    #: Rounding errors in the residuals, or in the steps, exceed `tol`.
    ROUNDING = auto()
    #: The dual has no optimum, because no hard margin exists.
    UNBOUNDED = auto()


@dataclass(frozen=True)
class DualSolution:
    """The multipliers that a solver found, with the evidence for them."""

    beta: Vector
    residual: Vector
    intercept: float
    squared_norm: float
    primal: float
    dual: float
    violation: float
    n_iter: int
    outcome: Outcome

    @property
    def margin(self) -> float:
        """1 / ‖w‖. It is infinite for w = 0, and NaN where an indefinite kernel makes ‖w‖² negative."""
        if self.squared_norm > 0.0:
            return self.squared_norm**-0.5
        # Rounding alone can take a zero a little below zero.
        return math.inf if self.squared_norm >= -1e-9 * abs(self.dual) else math.nan
