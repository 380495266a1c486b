"""The dual problem that every kernel SVM states, and its solution.

    minimise ½ βᵀKβ − pᵀβ    subject to    lower ≤ β ≤ upper,  and a fixed Σβ in each group of variables

For a classifier β = αy, p = y, a bound is 0 or ±C, and there is one group, whose sum is 0. The solvers track
the *residual* p − Kβ, which is the negative gradient. Each sum has a Lagrange multiplier, its *intercept*.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_foundations._core.types import Indices, Mask, Matrix, Vector
from sklearn_foundations._gram.float32 import Float32Gram
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._native.variables import Variables
from sklearn_foundations._plan.methods import Method

Selection = Indices | Mask | slice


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

    def take(self, positions: Selection) -> "Point":
        """Return some of the variables: a copy, unless they are a slice."""
        arrays: tuple[NDArray[Any], ...] = (self.beta, self.residual, self.lower, self.upper, self.groups)
        return Point(*(values[positions] for values in arrays))

    def moved_to(self, beta: Vector, residual: Vector) -> "Point":
        return Point(beta, residual, self.lower, self.upper, self.groups)

    def put(self, positions: Selection, other: "Point") -> None:
        self.beta[positions] = other.beta
        self.residual[positions] = other.residual

    def gain_over(self, other: "Point") -> float:
        """Return how much lower the objective is here: the step times the mean of both ends' residuals."""
        return 0.5 * float((self.beta - other.beta) @ (self.residual + other.residual))


@dataclass(frozen=True)
class DualProblem:
    """A batch of problems on one matrix. Each has the variables between two `ends`."""

    matrix: KernelMatrix
    ends: Indices
    #: For each variable: its row of K, and that row's entry on the diagonal.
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
    #: Whether two variables may have the same row.
    shares_rows: bool = False
    #: If the plan needs them: K in float32; and for K = XXᵀ, what gives some rows of X.
    in_float32: Float32Gram | None = None
    features: Callable[[Indices], DesignMatrix] | None = None
    #: If a fit is tracked: each variable's place in the problem of which this is a part.
    places: Indices | None = None

    @cached_property
    def sizes(self) -> Indices:
        return self.ends[1:] - self.ends[:-1]

    @cached_property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.ends.tolist())]

    def part(self, positions: Selection, sizes: Indices | None = None) -> "DualProblem":
        """Return some variables as one problem, or as problems of these sizes."""
        rows = self.rows[positions]
        return replace(
            self,
            ends=np.array([0, len(rows)]) if sizes is None else np.append(0, np.cumsum(sizes)),
            rows=rows,
            diagonal=self.diagonal[positions],
            linear_term=self.linear_term[positions],
            lower=self.lower[positions],
            upper=self.upper[positions],
            groups=self.groups[positions],
            start=self.start[positions],
            places=None if self.places is None else self.places[positions],
        )

    def point(self, beta: Vector, residual: Vector) -> Point:
        return Point(beta, residual, self.lower, self.upper, self.groups)

    def variables(self, point: Point) -> Variables:
        """Return the form that compiled code reads. It shares the point's arrays."""
        return Variables(
            self.rows, self.diagonal, point.beta, point.residual, point.lower, point.upper, point.groups
        )

    def residual(self, beta: Vector) -> Vector:
        """Return p − Kβ, computed from nothing but β."""
        residual = self.linear_term.copy()
        for span in self.spans if beta.any() else ():
            residual[span] -= self.scores(span, span, beta[span])
        return residual

    def scores(self, targets: Selection, sources: Selection, beta: Vector) -> Vector:
        """Return what the `sources` add to Kβ at the `targets`, if they have this β. Zeros cost nothing.

        Several β, as columns, share their kernel values.
        """
        rows = self.rows[targets]
        columns = self.rows[sources]
        if self.shares_rows:
            beta = np.bincount(columns, beta) if beta.ndim == 1 else _sums_by_row(columns, beta)
            columns = np.arange(len(beta))
        used = np.flatnonzero(beta if beta.ndim == 1 else beta.any(axis=1))
        if len(used) == 0 or len(rows) == 0:
            return np.zeros((len(rows), *beta.shape[1:]))
        if not self.shares_rows:
            return self.matrix.matvec(rows, columns[used], beta[used])
        is_wanted = np.bincount(rows) > 0
        return self.matrix.matvec(np.flatnonzero(is_wanted), used, beta[used])[np.cumsum(is_wanted)[rows] - 1]


def _sums_by_row(rows: Indices, betas: Matrix) -> Matrix:
    return np.column_stack([np.bincount(rows, beta) for beta in betas.T])


class Figures(NamedTuple):
    """One entry for each problem."""

    #: The mean of the groups' intercepts, and half the amount by which the second exceeds the first.
    intercept: Vector
    half_distance: Vector
    #: ‖w‖² = βᵀKβ.
    squared_norm: Vector
    primal: Vector
    dual: Vector
    violation: Vector
    n_iter: Vector
    outcome: Vector
    #: What ν can stand in for: a classifier's C, or a regressor's ε. Only a task sets it.
    parameter: Vector


@dataclass(frozen=True)
class Solution:
    """The β that a solver found, the evidence for it, and how it was found."""

    beta: Vector
    residual: Vector
    #: A row for each field of `Figures`.
    table: Matrix
    methods: set[Method]

    @classmethod
    def blank(cls, shape: tuple[int, ...], n_problems: int) -> "Solution":
        return cls(np.zeros(shape), np.zeros(shape), np.zeros((len(Figures._fields), n_problems)), set())

    @cached_property
    def figures(self) -> Figures:
        return Figures(*self.table)

    def put(
        self, problems: Selection, variables: Selection | tuple[Indices, Indices], other: "Solution"
    ) -> None:
        self.beta[variables] = other.beta
        self.residual[variables] = other.residual
        self.table[:, problems] = other.table
        self.methods.update(other.methods)

    def take(self, problems: Mask, variables: Mask) -> "Solution":
        return Solution(self.beta[variables], self.residual[variables], self.table[:, problems], self.methods)
