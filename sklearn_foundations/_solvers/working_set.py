"""Choosing the few rows to optimise next, and solving the small problem on them."""

from itertools import islice

import numpy as np

from sklearn_foundations._solvers.interior_point import central_path
from sklearn_foundations._solvers.newton import DenseHessian, Hessian
from sklearn_foundations._solvers.problem import Budget, Point
from sklearn_foundations._solvers.purify import MAX_ROUNDS, purify
from sklearn_foundations._solvers.smo import smo
from sklearn_foundations._solvers.survey import Survey
from sklearn_foundations._types import Indices, Matrix, Vector

LEAST_SIZE = 512
GREATEST_SIZE = 2048
WHOLE_MARGIN = 1.5
#: The free rows pull on one another, so a set that can hold them all ends in far fewer iterations.
SIZE_PER_FREE_ROW = 1.5
#: The share of newcomers that are the worst violators. Those crowd together, and moving one satisfies its
#: neighbours; so the others are drawn evenly from all violators.
SHARE_OF_WORST = 0.25
#: This many SMO steps for each row take about as long as one interior-point solve.
SMO_STEPS_PER_ROW = 200
#: They are taken in this many calls, between which Ctrl-C works.
SMO_CALLS = 8


def working_set_size(survey: Survey) -> int:
    return min(max(int(SIZE_PER_FREE_ROW * np.count_nonzero(survey.free)), LEAST_SIZE), GREATEST_SIZE)


def is_one_working_set(survey: Survey) -> bool:
    """Say whether to take all the rows: one block is cheaper than many sets that each hold most of them."""
    size = working_set_size(survey)
    return len(survey.free) <= (size if size == LEAST_SIZE else WHOLE_MARGIN * size)


def select_working_set(survey: Survey, previous: Indices) -> Indices:
    """Return violators at both ends, and free rows of the last set, which stop a zigzag."""
    size = working_set_size(survey)
    kept = previous[survey.free[previous]][: size // 2]
    urge_to_rise, urge_to_fall = survey.rising - survey.middle, survey.middle - survey.falling
    urge_to_rise[kept] = urge_to_fall[kept] = -np.inf
    rising = _pick(urge_to_rise, (size - len(kept)) // 2)
    urge_to_fall[rising] = -np.inf
    falling = _pick(urge_to_fall, size - len(kept) - len(rising))
    # Newcomers stand first, so that they are the ones kept next time.
    return np.concatenate([rising, falling, kept])


def _pick(urge: Vector, count: int) -> Indices:
    violators = np.flatnonzero(urge > 0.0)
    if len(violators) <= count:
        return _greatest(urge, np.flatnonzero(urge > -np.inf), count)
    worst = _greatest(urge, violators, int(SHARE_OF_WORST * count))
    others = np.delete(violators, np.searchsorted(violators, worst))
    n_others = count - len(worst)
    return np.concatenate([worst, others[np.arange(n_others) * len(others) // n_others]])


def _greatest(values: Vector, candidates: Indices, count: int) -> Indices:
    if len(candidates) <= count:
        return candidates
    return np.sort(candidates[np.argpartition(-values[candidates], count)[:count]])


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
