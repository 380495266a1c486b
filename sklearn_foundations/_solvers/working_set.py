"""Solving the small problem on a working set."""

from itertools import islice

from sklearn_foundations._solvers.interior_point import central_path
from sklearn_foundations._solvers.newton import DenseHessian, Hessian
from sklearn_foundations._solvers.problem import Budget, Point
from sklearn_foundations._solvers.purify import MAX_ROUNDS, purify
from sklearn_foundations._solvers.smo import smo
from sklearn_foundations._types import Matrix

#: This many SMO steps for each row take about as long as one interior-point solve.
SMO_STEPS_PER_ROW = 200
#: They are taken in this many calls, between which Ctrl-C works.
SMO_CALLS = 8


def solve_working_set(block: Matrix, point: Point, tol: float, budget: Budget) -> tuple[Point, bool]:
    """Return a better point, and whether SMO or, failing that, interior points brought it within `tol`."""
    if run_smo(block, point, tol):
        return point, True
    leap = solve_by_interior_points(DenseHessian(block), point, tol, budget)
    succeeded = run_smo(block, leap, tol, n_calls=2)
    return (leap, succeeded) if succeeded or leap.gain_over(point) > 0.0 else (point, False)


def solve_by_interior_points(hessian: Hessian, start: Point, tol: float, budget: Budget) -> Point:
    """Follow the central path while the budget lasts, and purify where it ends."""
    interior = start.beta
    for interior in islice(central_path(hessian, start), budget.left):  # noqa: B007
        budget.spend()
    return purify(hessian, start, interior, tol, MAX_ROUNDS if budget.left else 0)


def run_smo(block: Matrix, point: Point, tol: float, n_calls: int = SMO_CALLS) -> bool:
    n_steps = SMO_STEPS_PER_ROW * len(block) // SMO_CALLS
    return any(
        smo(block, point.beta, point.residual, point.lower, point.upper, tol, n_steps) for _ in range(n_calls)
    )
