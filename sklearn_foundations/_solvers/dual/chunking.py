"""Chunking: solve for some thousands of variables by working sets, and only then update all the others.

It pays where a few large products with K cost much less than many small ones: on wide rows, whose chunk is
stored, and on very narrow ones, whose large products come from a Gauss transform. The first chunk is a
sample, whose solution shows which rows lie near the margin.
"""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._gram.stored import StoredChunk
from sklearn_foundations._plan.dual import first_chunk_size, on_stored_values
from sklearn_foundations._plan.plan import Plan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.float32 import SEARCH_SHARE
from sklearn_foundations._solvers.dual.kkt import KKTState
from sklearn_foundations._solvers.dual.optimality import residual_error
from sklearn_foundations._solvers.dual.problem import DualProblem, Point
from sklearn_foundations._solvers.dual.working_sets import WorkingSets

#: A chunk that lacks some violators is solved only to this share of the violation.
ROUGH_SHARE = 0.1
#: Variables that nearly violate join a chunk too: so many for each violator, and this share of all.
NEAR_PER_VIOLATOR = 0.1
NEAR_SHARE = 0.02
#: float32 serves while the error that it leaves in a chunk is under this share of the violation.
FLOAT32_ERROR_SHARE = 0.1


def search_stored_chunks(
    problem: DualProblem, point: Point, tol: float, budget: Budget, plan: Plan
) -> Vector:
    """Improve `point` in place, in float32, and return a bound on the error of each residual."""
    assert problem.in_float32
    matrix = problem.in_float32.matrix
    rows = problem.rows
    errors = problem.in_float32.errors[rows]
    store = StoredChunk(matrix, min(plan.chunk_size, len(rows)))
    chunk = np.arange(0)
    # For each residual, Σ K |Δβ| and Σ K |Δβ| e over the products that have updated it.
    sizes = np.zeros((len(rows), 2))
    noise = 0.0
    while budget.left:
        state = KKTState.of(point)
        # Within the noise of float32, variables would only go back and forth.
        if not state.violation > max(SEARCH_SHARE * tol, noise):
            break
        chunk, goal = _next_chunk(point, state, chunk, plan, SEARCH_SHARE * tol)
        stored, slots = store.hold(rows[chunk])
        part = replace(problem.part(chunk), matrix=stored, rows=slots)
        sets = WorkingSets(on_stored_values(plan), budget, in_float32=True)
        change, has_succeeded = _solve_chunk(part, point, chunk, goal, sets)
        moved = np.flatnonzero(change)
        others = np.delete(np.arange(len(rows)), chunk)
        weights = np.abs(change[moved, None]) * np.column_stack([np.ones(len(moved)), errors[chunk[moved]]])
        sums = matrix.matvec(rows[others], rows[chunk[moved]], np.column_stack([change[moved], weights]))
        point.residual[others] -= sums[:, 0]
        sizes[others] += sums[:, 1:]
        sizes[chunk] += stored.matvec(slots, slots[moved], weights)
        noise = residual_error(part, point.beta[chunk]) if has_succeeded else np.inf
    return errors * sizes[:, 0] + sizes[:, 1]


def solve_transformed_chunks(
    problem: DualProblem, point: Point, tol: float, budget: Budget, plan: Plan
) -> None:
    """Improve `point` in place. Each chunk ends with fresh residuals, which show if float32 still serves."""
    rounded = problem.in_float32
    chunk = np.arange(0)
    state = KKTState.of(point)
    while budget.left and state.violation > max(tol, residual_error(problem, point.beta)):
        chunk, goal = _next_chunk(point, state, chunk, plan, tol)
        part = replace(problem.part(chunk), matrix=(rounded or problem).matrix)
        sets = WorkingSets(plan, budget, in_float32=rounded is not None)
        _, has_succeeded = _solve_chunk(part, point, chunk, goal, sets)
        expected = point.residual[chunk]
        point.residual[:] = problem.residual(point.beta)
        state = KKTState.of(point)
        error = np.ptp(point.residual[chunk] - expected)
        if not has_succeeded or error > FLOAT32_ERROR_SHARE * state.violation:
            if rounded is None:
                return
            rounded = None


def _solve_chunk(
    part: DualProblem, point: Point, chunk: Indices, tol: float, sets: WorkingSets
) -> tuple[Vector, bool]:
    """Update the chunk's variables and residuals. Return the changes, and whether they reached `tol`."""
    own = point.take(chunk)
    sets.solve(part, own, tol)
    change = own.beta - point.beta[chunk]
    point.put(chunk, own)
    return change, bool(change.any()) and KKTState.of(own).violation <= tol


def _next_chunk(
    point: Point, state: KKTState, last: Indices, plan: Plan, tol: float
) -> tuple[Indices, float]:
    """Return the variables to solve for, and the violation to aim at."""
    errors = point.residual - state.intercepts[point.groups]
    rising = np.where(point.beta < point.upper, errors, -np.inf)
    falling = np.where(point.beta > point.lower, -errors, -np.inf)
    excess = np.maximum(rising, falling)
    is_held = np.zeros(len(errors), dtype=bool)
    is_held[last] = True
    is_settled = is_held & (excess < tol)
    free = np.flatnonzero(point.free & is_settled)
    violators = np.flatnonzero(~is_settled & (excess > 0.0))
    # With each group's worst pair, a chunk is sure to gain.
    worst = [np.where(point.groups == k, one, -np.inf).argmax() for k in (0, 1) for one in (rising, falling)]
    room = (plan.chunk_size if len(last) else first_chunk_size(plan, len(errors))) - len(worst)
    if len(free) + len(violators) > room:
        # The worst violators are mostly outliers, which alone would pull the model astray.
        violators = _evenly(violators, max(room - len(free), room // 2))
        chunk = np.unique(np.concatenate([_evenly(free, room - len(violators)), violators, worst]))
        return chunk, max(ROUGH_SHARE * state.violation, tol)
    n_new = (1.0 + NEAR_PER_VIOLATOR) * np.count_nonzero(~is_held[violators]) + NEAR_SHARE * len(excess)
    excess[free] = np.inf
    order = np.argsort(-excess, kind="stable")
    return np.union1d(order[is_held[order] | (np.cumsum(~is_held[order]) <= n_new)][:room], worst), tol


def _evenly(variables: Indices, count: int) -> Indices:
    return variables if len(variables) <= count else variables[np.arange(count) * len(variables) // count]
