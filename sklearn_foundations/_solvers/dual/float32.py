"""Finding β in float32, and proving it in float64.

A float32 kernel value costs less than half as much. Each residual that comes of them has a worst-case bound
on its error. Those that could count in the certificate are then computed afresh in float64; the rest belong
to rows outside the margin, whatever their error.
"""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Vector
from sklearn_foundations._plan.plan import Plan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.kkt import KKTState
from sklearn_foundations._solvers.dual.optimality import residual_error
from sklearn_foundations._solvers.dual.problem import DualProblem, Point
from sklearn_foundations._solvers.dual.working_sets import DRIFT_SHARE, WorkingSets

#: Aiming below `tol` in float32 usually leaves nothing to do in float64.
SEARCH_SHARE = 0.7


def search_by_working_sets(
    problem: DualProblem, point: Point, tol: float, budget: Budget, plan: Plan
) -> Vector:
    """Improve `point` in place, and return a bound on the error of each residual."""
    assert problem.in_float32
    rounded = replace(problem, matrix=problem.in_float32.matrix)
    travelled = WorkingSets(plan, budget, in_float32=True).solve(rounded, point, SEARCH_SHARE * tol)
    errors = problem.in_float32.errors[problem.rows]
    return errors * travelled.sum() + np.einsum("i,i->", errors, travelled)


def finish_in_float64(
    problem: DualProblem, point: Point, error_bound: Vector, tol: float, budget: Budget, plan: Plan
) -> None:
    """Improve `point` in place. Unless it then meets `tol`, every residual is left accurate."""
    sets = WorkingSets(plan, budget)
    _rescore(problem, point, error_bound)
    travelled = sets.solve(problem, point, tol)
    while _rescore(problem, point, error_bound):
        travelled += sets.solve(problem, point, tol)
    if residual_error(problem, travelled) > DRIFT_SHARE * tol or KKTState.of(point).violation > tol:
        point.residual[:] = problem.residual(point.beta)


def _rescore(problem: DualProblem, point: Point, error_bound: Vector) -> bool:
    """Compute afresh each residual that may matter, and say whether there was any.

    A variable at a bound of 0 that meets the KKT conditions by more than its error counts in no figure.
    """
    state = KKTState.of(point)
    least, greatest = np.sort([state.lowest, state.highest], axis=0)[:, point.groups]
    is_outside = (point.lower == 0.0) & (point.residual + error_bound < least)
    is_outside |= (point.upper == 0.0) & (point.residual - error_bound > greatest)
    uncertain = np.flatnonzero((error_bound > 0.0) & ~(is_outside & (point.beta == 0.0)))
    point.residual[uncertain] = problem.linear_term[uncertain] - problem.scores(
        uncertain, slice(None), point.beta
    )
    error_bound[uncertain] = 0.0
    return len(uncertain) > 0
