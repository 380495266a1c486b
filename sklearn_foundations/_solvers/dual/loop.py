"""Optimise a few hundred variables at a time, and never hold the whole of K.

1. Pick a working set of variables that break the KKT conditions.
2. Solve the small problem on them, roughly.
3. Update every residual from the variables that moved.
4. When many variables have settled at a bound, set them aside and solve for the active ones first.
"""

import math

import numpy as np

from sklearn_foundations._core.memory import Scratch
from sklearn_foundations._core.types import Indices, Mask, Vector
from sklearn_foundations._gram.cache import CachedMatrix
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual import strategy
from sklearn_foundations._solvers.dual.block import Block
from sklearn_foundations._solvers.dual.interior_point.crossover import with_sums
from sklearn_foundations._solvers.dual.kkt import KKTState, violation
from sklearn_foundations._solvers.dual.optimality import residual_error
from sklearn_foundations._solvers.dual.problem import DualProblem, Point
from sklearn_foundations._solvers.dual.selection import select_working_set
from sklearn_foundations._solvers.dual.strategy import FLOAT32_ERROR_SHARE, Phase, Plan
from sklearn_foundations._solvers.dual.subproblem import STAGE_SHARE, SubproblemSolver, stages

#: A working set is solved until its violation is this share of the whole problem's. More would be wasted,
#: because the variables outside it are about to move.
INNER_SHARE = 0.25
#: Far from the optimum, a long step frees variables that seemed settled, above all after a warm start. So the
#: active ones are then solved only to this share of their violation before the others are looked at again.
FAR_VIOLATION, FAR_SHARE = 0.2, 0.1
#: Aiming a little below `tol` leaves room for the variables outside the working set.
SHARE_OF_TOL = 0.9
#: The residuals are computed afresh if the errors of their updates may add up to this share of `tol`.
DRIFT_SHARE = 1e-3


def smo_on_all(problem: DualProblem, point: Point, tol: float, budget: Budget, phase: Phase) -> None:
    """Improve a small problem's `point` in place, as one working set."""
    block = Block(problem.matrix, problem.rows, problem.diagonal, Scratch())
    start = point.moved_to(point.beta.copy(), point.residual.copy())
    for goal in stages(violation(point), phase.aim * tol, budget):
        is_needed, n = goal > STAGE_SHARE * tol, block.size
        if not block.smo(
            point, goal, strategy.set_steps(phase, n) if is_needed else strategy.polishing_steps(n)
        ):
            break
    change = point.beta - start.beta
    if residual_error(problem, change) > DRIFT_SHARE * tol:
        _remove_drift(problem, point)
    else:
        point.residual[:] = start.residual - block.times(change)


def decompose(
    problem: DualProblem, point: Point, tol: float, budget: Budget, plan: Plan, phase: Phase
) -> None:
    """Improve `point` in place. A second round mends what fresh residuals reveal."""
    if phase.most_inside < len(point.beta) and _count_inside(point) > phase.most_inside:
        return
    decomposition = Decomposition(problem, budget, plan, phase)
    for _ in range(2):
        if decomposition.solve(point, tol) <= DRIFT_SHARE * tol:
            break
        _remove_drift(problem, point)


def _remove_drift(problem: DualProblem, point: Point) -> None:
    """The rounding errors of many steps add up, in the sums of β as in the residuals."""
    point.beta[:] = with_sums(point.beta, point.moved_to(problem.start, point.residual))
    point.residual[:] = problem.residual(point.beta)


def _count_inside(point: Point) -> int:
    """Count the variables that are not zero, or that the KKT conditions would move from there."""
    errors = point.residual - KKTState.of(point).intercepts[point.groups]
    return int(((point.beta != 0.0) | (np.where(errors > 0.0, point.upper, point.lower) != 0.0)).sum())


class Decomposition:
    """The loop over working sets. `variables` always gives the places, in the problem, of a point's own."""

    def __init__(self, problem: DualProblem, budget: Budget, plan: Plan, phase: Phase) -> None:
        self._problem, self._budget, self._plan, self._phase = problem, budget, plan, phase
        self._drift, self._is_warm = 0.0, False
        self._subproblems = SubproblemSolver(budget, phase)
        self._cache_memory = np.empty(plan.cache_entries)
        #: Σ|Δβ| for each variable, over all its steps.
        self.total_change = np.zeros(len(problem.rows))

    def solve(self, point: Point, tol: float) -> float:
        """Improve `point` in place, and return an estimate of the error that its residuals gathered."""
        self._drift, self._is_warm = 0.0, bool(point.beta.any())
        self._iterate(np.arange(len(point.beta)), point, np.flatnonzero(point.free), tol)
        return self._drift

    def _iterate(self, variables: Indices, point: Point, working: Indices, tol: float) -> None:
        cache = None
        while self._budget.left and not self._subproblems.has_given_up:
            state = KKTState.of(point)
            floor = residual_error(self._problem, point.beta[working], variables[working])
            most_support = self._phase.most_support
            is_over = most_support < len(variables) and most_support < np.count_nonzero(point.beta)
            if state.violation <= max(tol, floor) or is_over:
                return
            if self._plan.cache_entries and cache is None and self._budget.used >= self._plan.cache_after:
                cache = CachedMatrix(self._problem.matrix, self._problem.rows[variables], self._cache_memory)
                self._budget.record(Method.COLUMN_CACHE)
            n_active, is_far = int(np.count_nonzero(state.active)), state.violation > FAR_VIOLATION
            size = strategy.working_set_size(self._plan, state.n_free, n_active)
            if size == n_active:
                working = np.flatnonzero(state.active)
                share = FAR_SHARE if is_far and n_active < len(variables) else 0.0
            # Shrinking would empty the cache, so it waits until that is full.
            elif n_active <= self._plan.shrinking_share * len(variables) and not (cache and cache.has_room):
                part_tol = max(tol, FAR_SHARE * state.violation) if is_far and self._is_warm else tol
                if not self._shrink(variables, point, working, state.active, part_tol):
                    return
                cache = None
                continue
            else:
                working, share = select_working_set(point, state, working, size), INNER_SHARE
            inner_tol = max(share * state.violation, SHARE_OF_TOL * tol, floor)
            matrix = cache or self._problem.matrix
            if not self._step(matrix, variables, point, working, state.violation, inner_tol):
                return

    def _step(
        self,
        matrix: KernelMatrix,
        variables: Indices,
        point: Point,
        working: Indices,
        violation: float,
        tol: float,
    ) -> bool:
        """Solve one working set, and say whether the next could do anything new."""
        rows = self._problem.rows[variables]
        # In the order of the matrix, stored values are read as they lie in memory.
        working = working[np.argsort(rows[working])]
        diagonal = self._problem.diagonal[variables[working]]
        found, block = self._subproblems.solve(
            matrix, rows[working], diagonal, point.take(working), violation, tol
        )
        step = found.beta - point.beta[working]
        moved, change = self._move(variables, point, working, found.beta)
        self.total_change[variables[moved]] += np.abs(change)
        if len(working) == len(variables) and not block.in_float32:
            point.residual[working] -= block.times(step)
        else:
            point.residual[:] -= self._problem.times(rows, rows[moved], change, matrix)
        error = np.abs(point.residual[working] - found.residual).max()
        if block.in_float32 and not (len(moved) and error <= FLOAT32_ERROR_SHARE * violation):
            self._subproblems.distrust_float32()
        return block.in_float32 or len(moved) > 0

    def _shrink(
        self, variables: Indices, point: Point, working: Indices, is_active: Mask, tol: float
    ) -> bool:
        """Solve for the active variables alone, bring the others up to date, and say whether any moved."""
        self._budget.record(Method.SHRINKING)
        part = point.take(active := np.flatnonzero(is_active))
        self._iterate(variables[active], part, np.searchsorted(active, working[is_active[working]]), tol)
        moved, change = self._move(variables, point, active, part.beta)
        point.residual[active], rows, inactive = part.residual, self._problem.rows[variables], ~is_active
        point.residual[inactive] -= self._problem.times(rows[inactive], rows[moved], change)
        return len(moved) > 0

    def _move(
        self, variables: Indices, point: Point, places: Indices, beta: Vector
    ) -> tuple[Indices, Vector]:
        """Set some variables, and return those that changed, with their changes."""
        change = beta - point.beta[places]
        point.beta[places] = beta
        self._drift = math.hypot(self._drift, residual_error(self._problem, change, variables[places]))
        return places[change != 0.0], change[change != 0.0]
