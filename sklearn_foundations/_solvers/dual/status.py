"""What the progress bar says of a dual problem."""

import numpy as np

from sklearn_foundations._core.progress import Status, relative, share_of_way
from sklearn_foundations._solvers.dual.best_model import gap_at
from sklearn_foundations._solvers.dual.kkt import violation
from sklearn_foundations._solvers.dual.problem import DualProblem, Point


class Estimates:
    """They come from the residuals that each variable had when the solver last used it."""

    def __init__(self, problem: DualProblem, point: Point, tol: float, unit: float) -> None:
        self._problem = problem
        self._point = problem.point(point.beta.copy(), point.residual.copy())
        self._tol = tol
        self._unit = unit
        self._dual = 0.5 * float(point.beta @ (problem.linear_term + point.residual))
        self._first_violation = 0.0

    def update(self, part: DualProblem, point: Point) -> None:
        assert part.places is not None
        self._dual += point.gain_over(self._point.take(part.places))
        self._point.put(part.places, point)
        if len(part.places) == len(self._point.beta):
            self._dual = 0.5 * float(point.beta @ (part.linear_term + point.residual))
            self._first_violation = max(self._first_violation, violation(point))

    def status(self) -> Status:
        point = self._point
        worst = violation(point)
        gap = gap_at(self._problem, point.beta, point.residual)
        n_support = int(np.count_nonzero(np.bincount(self._problem.rows, point.beta)))
        figures = describe(self._unit * worst, gap, self._dual, n_support)
        return share_of_way(self._first_violation, worst, self._tol), figures


def describe(worst: float, gap: float, dual: float, n_support: int) -> str:
    return f"violation {worst:.2g}, gap {relative(gap, max(abs(dual), abs(dual + gap)))}, {n_support:,} SVs"
