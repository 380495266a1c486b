"""The tuned solver: a quick start that suits the kernel, then working sets to the optimum."""

import numpy as np

from sklearn_foundations._solvers.block import Block, BlockMemory
from sklearn_foundations._solvers.cache import Columns
from sklearn_foundations._solvers.coordinate_descent import descend_by_coordinates
from sklearn_foundations._solvers.descent import SHARE_OF_TOL, Descent
from sklearn_foundations._solvers.newton import LowRankHessian
from sklearn_foundations._solvers.optimality import rounding_error
from sklearn_foundations._solvers.problem import (
    Budget,
    DualProblem,
    Point,
    Settings,
    is_factored,
    serves_rows,
)
from sklearn_foundations._solvers.rough import descend_roughly, dispel
from sklearn_foundations._solvers.working_set import solve_by_interior_points, stages

#: An easy problem of so few rows is solved before a working set is chosen. Each stage gets these steps.
MOST_PLAIN_ROWS, PLAIN_STEPS_PER_ROW = 1500, 2
#: The residuals are computed afresh if the errors of their updates may add up to this share of `tol`.
DRIFT_SHARE = 1e-3
#: An interior-point step costs n d², which beats working sets up to about this many features.
MAX_LOW_RANK_FEATURES = 1000
FLOPS_PER_TRY = 30_000_000
LEAST_TRIES = 30
#: Rounds of coordinate descent: before working sets, and before interior points. Few rows need none.
WIDE_ROUNDS, TRIAL_ROUNDS, FEW_ROWS = 30, 10, 400
#: The violation at β = 0. Where coordinate descent does no better, working sets crawl too.
PROMISING_VIOLATION = 1.99


def solve_by_decomposition(problem: DualProblem, start: Point, settings: Settings, budget: Budget) -> Point:
    """Solve by working sets; for a linear kernel, from a solution that was found on w."""
    point = _linear_start(problem, start, settings, budget)
    if _solve_plainly(problem, point, settings, budget):
        return point
    doubt = descend_roughly(problem, point, settings, budget)
    descent = Descent(problem, settings, budget)
    if doubt is not None:
        dispel(doubt, problem, point)
    # The second round mends what fresh residuals reveal.
    for _ in range(2):
        drift = descent.solve(point)
        while doubt is not None and dispel(doubt, problem, point):
            drift += descent.solve(point)
        if drift <= DRIFT_SHARE * settings.tol:
            break
        point.residual[:], doubt = problem.residual(point.beta), None
    return point


def _solve_plainly(problem: DualProblem, point: Point, settings: Settings, budget: Budget) -> bool:
    """Improve a small problem's `point` in place by SMO on all rows, and say whether that was enough."""
    n_rows = len(problem.rows)
    if n_rows > MOST_PLAIN_ROWS or not serves_rows(problem.matrix):
        return False
    if (violation := point.violation()) <= settings.tol:
        return True
    columns, every_row = Columns(problem.matrix, problem.rows), np.arange(n_rows)
    block, solved = Block(columns, every_row, problem.diagonal, BlockMemory()), point.take(every_row)
    for goal in stages(violation, SHARE_OF_TOL * settings.tol, budget):
        if not block.smo(solved, goal, PLAIN_STEPS_PER_ROW * n_rows):
            break
    change = solved.beta - point.beta
    point.beta[:] = solved.beta
    point.residual[:] -= block.times(change)
    if rounding_error(problem.matrix.precision, problem.diagonal, change) > DRIFT_SHARE * settings.tol:
        point.residual[:] = problem.residual(point.beta)
    return point.violation() <= settings.tol


def _linear_start(problem: DualProblem, start: Point, settings: Settings, budget: Budget) -> Point:
    """Work on w = Σ β x, by the method that suits the number of features."""
    matrix, n_rows = problem.matrix, len(problem.rows)
    if not is_factored(matrix):
        return start
    if matrix.n_features > min(MAX_LOW_RANK_FEATURES, n_rows // 2):
        if n_rows <= FEW_ROWS:
            return start
        return descend_by_coordinates(problem, matrix, start, settings.tol, budget, WIDE_ROUNDS)
    # The other methods are quicker on easy problems, so they get a part of the time of interior points.
    n_tries = n_rows * matrix.n_features**2 // FLOPS_PER_TRY
    if n_tries >= LEAST_TRIES:
        if start.violation() > PROMISING_VIOLATION:
            start = descend_by_coordinates(problem, matrix, start, settings.tol, budget, TRIAL_ROUNDS)
        if start.violation() <= PROMISING_VIOLATION:
            trial = Budget(min(n_tries, budget.left), budget.spend)
            Descent(problem, settings, trial).solve(start)
            start.residual[:] = problem.residual(start.beta)
        if start.violation() <= settings.tol:
            return start
    hessian = LowRankHessian(matrix, problem.rows, problem.diagonal)
    leap = solve_by_interior_points(hessian, start, settings.tol, budget)
    return leap if leap.gain_over(start) > 0.0 else start
