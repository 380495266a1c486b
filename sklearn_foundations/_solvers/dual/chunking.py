"""Chunking: solve for some thousands of variables by working sets, and only then update all the others.

It pays where a few large products with K cost much less than many small ones: on wide rows, whose chunk is
stored, and on very narrow ones, whose large products come from a Gauss transform. The first chunk is a
sample, whose solution shows which rows lie near the margin.
"""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import FLOAT32_ROUNDOFF, Indices, Vector
from sklearn_foundations._gram.chunk import StoredChunk
from sklearn_foundations._gram.tiled import TiledMatrix
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual import strategy
from sklearn_foundations._solvers.dual.kkt import KKTState
from sklearn_foundations._solvers.dual.loop import Decomposition
from sklearn_foundations._solvers.dual.optimality import residual_error
from sklearn_foundations._solvers.dual.problem import DualProblem, Point
from sklearn_foundations._solvers.dual.strategy import FLOAT32_ERROR_SHARE, Phase, Plan

#: A chunk that lacks some violators is solved only to this share of the violation.
ROUGH_SHARE = 0.1
#: Variables that nearly violate join a chunk too: so many for each violator, and this share of all.
NEAR_PER_VIOLATOR, NEAR_SHARE = 0.1, 0.02


def search_stored_chunks(
    problem: DualProblem, point: Point, tol: float, budget: Budget, plan: Plan
) -> Vector:
    """Improve `point` in place, in float32, and return a bound on the error of each residual."""
    (matrix, errors), rows = problem.matrix.in_float32(), problem.rows
    assert isinstance(matrix, TiledMatrix)
    store, chunk, errors = StoredChunk(matrix, plan.chunk_size), np.arange(0), errors[rows]
    # For each residual, Σ K |Δβ| and Σ K |Δβ| e over the products that have updated it.
    sizes, noise = np.zeros((len(rows), 2)), 0.0
    # Within the noise of float32, variables would only go back and forth.
    while budget.left and (state := KKTState.of(point)).violation > max(tol, noise):
        chunk, goal = _next_chunk(point, state, chunk, plan, tol)
        stored, slots = store.hold(rows[chunk])
        part = replace(problem.part(chunk), matrix=stored, rows=slots)
        change, has_succeeded = _solve_chunk(part, point, chunk, goal, budget, plan)
        moved, others = np.flatnonzero(change), np.delete(np.arange(len(rows)), chunk)
        weights = np.abs(change[moved]) * [np.ones(len(moved)), errors[chunk[moved]]]
        sums = matrix.matvec(rows[others], rows[chunk[moved]], np.column_stack([change[moved], *weights]))
        point.residual[others] -= sums[:, 0]
        sizes[others] += sums[:, 1:]
        sizes[chunk] += np.transpose([stored.matvec(slots, slots[moved], one) for one in weights])
        noise = residual_error(part, point.beta[chunk]) if has_succeeded else np.inf
    return errors * sizes[:, 0] + sizes[:, 1]


def solve_transformed_chunks(
    problem: DualProblem, point: Point, tol: float, budget: Budget, plan: Plan
) -> None:
    """Improve `point` in place. Each chunk ends with fresh residuals, which show if float32 still serves."""
    matrix, chunk, state = problem.matrix.in_float32()[0], np.arange(0), KKTState.of(point)
    while budget.left and state.violation > max(tol, residual_error(problem, point.beta)):
        chunk, goal = _next_chunk(point, state, chunk, plan, tol)
        part = replace(problem.part(chunk), matrix=matrix)
        _, has_succeeded = _solve_chunk(part, point, chunk, goal, budget, plan)
        expected, point.residual[:] = point.residual[chunk], problem.residual(point.beta)
        state = KKTState.of(point)
        if (
            not has_succeeded
            or np.ptp(point.residual[chunk] - expected) > FLOAT32_ERROR_SHARE * state.violation
        ):
            if matrix is problem.matrix:
                return
            matrix = problem.matrix


def _solve_chunk(
    part: DualProblem, point: Point, chunk: Indices, tol: float, budget: Budget, plan: Plan
) -> tuple[Vector, bool]:
    """Update the chunk's variables and residuals. Return the changes, and whether they reached `tol`."""
    own, traits = point.take(chunk), part.matrix.traits
    method = Method.FLOAT32_DECOMPOSITION if traits.precision >= FLOAT32_ROUNDOFF else Method.DECOMPOSITION
    Decomposition(part, budget, strategy.chunk_plan(plan, traits), Phase(method)).solve(own, tol)
    change = own.beta - point.beta[chunk]
    point.beta[chunk], point.residual[chunk] = own.beta, own.residual
    return change, bool(change.any()) and KKTState.of(own).violation <= tol


def _next_chunk(
    point: Point, state: KKTState, last: Indices, plan: Plan, tol: float
) -> tuple[Indices, float]:
    """Return the variables to solve for, and the violation to aim at."""
    errors, size = (
        point.residual - state.intercepts[point.groups],
        plan.chunk_size if len(last) else plan.sample_size,
    )
    rising = np.where(point.beta < point.upper, errors, -np.inf)
    falling = np.where(point.beta > point.lower, -errors, -np.inf)
    excess, is_held = np.maximum(rising, falling), np.zeros(len(errors), dtype=bool)
    is_held[last] = True
    is_settled = is_held & (excess < tol)
    free, violators = np.flatnonzero(point.free & is_settled), np.flatnonzero(~is_settled & (excess > 0.0))
    # With each group's worst pair, a chunk is sure to gain.
    worst = [
        np.where(point.groups == group, one, -np.inf).argmax()
        for group in (0, 1)
        for one in (rising, falling)
    ]
    if len(free) + len(violators) > (room := size - len(worst)):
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
