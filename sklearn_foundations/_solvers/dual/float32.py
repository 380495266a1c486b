"""Finding β in float32, and proving it in float64.

A float32 kernel value costs less than half as much. Each residual that comes of them has a worst-case bound
on its error. Those that could count in the certificate are then rescored in float64; the rest belong to
rows outside the margin, whatever their error.
"""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Vector
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.chunking import search_stored_chunks
from sklearn_foundations._solvers.dual.kkt import KKTState, violation
from sklearn_foundations._solvers.dual.loop import DRIFT_SHARE, Decomposition
from sklearn_foundations._solvers.dual.problem import DualProblem, Point
from sklearn_foundations._solvers.dual.strategy import Phase, Plan

#: Aiming below `tol` in float32 usually leaves nothing to do in float64.
SHARE_OF_TOL = 0.7


def decompose_in_float32(
    problem: DualProblem, point: Point, tol: float, budget: Budget, plan: Plan, phase: Phase
) -> None:
    """Improve `point` in place. Unless it then meets `tol`, every residual is left accurate."""
    search = search_stored_chunks if phase.method is Method.STORED_CHUNKS else search_in_float32
    error_bound = search(problem, point, SHARE_OF_TOL * tol, budget, plan)
    exact = Decomposition(problem, budget, plan, Phase(Method.DECOMPOSITION))
    rescore(problem, point, error_bound)
    drift = exact.solve(point, tol)
    while rescore(problem, point, error_bound):
        drift += exact.solve(point, tol)
    if drift > DRIFT_SHARE * tol or violation(point) > tol:
        point.residual[:] = problem.residual(point.beta)


def search_in_float32(problem: DualProblem, point: Point, tol: float, budget: Budget, plan: Plan) -> Vector:
    """Improve `point` in place, and return a bound on the error of each residual."""
    matrix, errors = problem.matrix.in_float32()
    phase = Phase(Method.FLOAT32_DECOMPOSITION)
    decomposition = Decomposition(replace(problem, matrix=matrix), budget, plan, phase)
    decomposition.solve(point, tol)
    changes, errors = decomposition.total_change, errors[problem.rows]
    return errors * changes.sum() + errors @ changes


def rescore(problem: DualProblem, point: Point, error_bound: Vector) -> bool:
    """Compute afresh each residual that may matter, and say whether there was any.

    A variable at a bound of 0 that meets the KKT conditions by more than its error counts in no figure.
    """
    state = KKTState.of(point)
    least, greatest = np.sort([state.lowest, state.highest], axis=0)[:, point.groups]
    is_outside = (point.lower == 0.0) & (point.residual + error_bound < least)
    is_outside |= (point.upper == 0.0) & (point.residual - error_bound > greatest)
    uncertain = np.flatnonzero((error_bound > 0.0) & ~(is_outside & (point.beta == 0.0)))
    is_any, support = len(uncertain) > 0, np.flatnonzero(point.beta)
    if not problem.matrix.traits.has_row_source and error_bound[support].all():
        # Without rows on demand, an entry is costly enough to be worth using twice.
        scores = problem.matrix.symmetric_matvec(problem.rows[support], point.beta[support])
        point.residual[support], error_bound[support] = problem.linear_term[support] - scores, 0.0
        uncertain = uncertain[point.beta[uncertain] == 0.0]
    point.residual[uncertain], error_bound[uncertain] = problem.residual(point.beta, uncertain), 0.0
    return is_any
