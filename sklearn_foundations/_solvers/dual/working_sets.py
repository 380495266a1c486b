"""Optimising a few hundred variables at a time, without the whole of K.

The loop itself is compiled, in `_native/working_sets.py`. This file serves it with what only Python can give:
a large product on every thread, the block of a kernel without rows on demand, interior points for a set on
which SMO is too slow, and a smaller problem when most variables have settled at a bound.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from sklearn_foundations._core.blas import BLAS
from sklearn_foundations._core.memory import Scratch
from sklearn_foundations._core.types import Indices, Mask, Vector
from sklearn_foundations._gram.cache import ColumnCache
from sklearn_foundations._gram.matrix import stored_rows
from sklearn_foundations._native.row_source import ROW_PADDING
from sklearn_foundations._native.selection import (
    FAR_SHARE,
    FAR_VIOLATION,
    LARGE_SET,
    LARGEST_SET,
    SHRINK,
    SOLVED,
    Rules,
    WorkingSet,
    choose_set,
)
from sklearn_foundations._native.variables import Variables
from sklearn_foundations._native.working_sets import SMO_FAILED, UP_TO_DATE, iterate
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.plan import UNLIMITED, Plan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.extrapolation import ParallelTangents
from sklearn_foundations._solvers.dual.interior_point.central_path import solve_by_interior_points
from sklearn_foundations._solvers.dual.interior_point.crossover import with_sums
from sklearn_foundations._solvers.dual.interior_point.newton import DenseHessian
from sklearn_foundations._solvers.dual.kkt import violation
from sklearn_foundations._solvers.dual.optimality import residual_error
from sklearn_foundations._solvers.dual.problem import DualProblem, Point

Result = TypeVar("Result")

#: The residuals are computed afresh if the errors of their updates may add up to this share of `tol`.
DRIFT_SHARE = 1e-3
#: After this many sets in a row that neither SMO nor interior points solve, rounding is the cause.
MAX_FAILURES = 3


def by_working_sets(problem: DualProblem, point: Point, tol: float, sets: "WorkingSets") -> None:
    """Improve `point` in place, and leave accurate residuals. A second round mends what those reveal."""
    for _ in range(2):
        if residual_error(problem, sets.solve(problem, point, tol)) <= DRIFT_SHARE * tol:
            return
        # The rounding errors of many steps add up, in the sums of β as in the residuals.
        point.beta[:] = with_sums(point.beta, point.moved_to(problem.start, point.residual))
        point.residual[:] = problem.residual(point.beta)


def on_subset(
    problem: DualProblem, point: Point, is_chosen: Mask, improve: Callable[[DualProblem, Point], Result]
) -> Result:
    """Improve some variables while the others stay as they are, and then update the others' residuals."""
    part = point.take(is_chosen)
    result = improve(problem.part(is_chosen), part)
    point.residual[~is_chosen] -= problem.scores(~is_chosen, is_chosen, part.beta - point.beta[is_chosen])
    point.put(is_chosen, part)
    return result


class WorkingSets:
    """With `in_float32`, SMO works in that type. Then, or with `n_steps`, its first failure is final."""

    def __init__(
        self, plan: Plan, budget: Budget, in_float32: bool = False, n_steps: int = UNLIMITED
    ) -> None:
        self._plan = plan
        self._budget = budget
        self._n_steps = n_steps
        self._is_trial = in_float32 or n_steps < UNLIMITED
        self._dtype = np.float32 if in_float32 and plan.costs.has_rows else np.float64
        self._memory = Scratch()
        self._cache_memory = np.empty(0)
        self._n_failures = 0

    def solve(self, problem: DualProblem, point: Point, tol: float) -> Vector:
        """Improve `point` in place. Return how far each variable has travelled, over all its steps."""
        self._is_warm = bool(point.beta.any())
        return self._solve(problem, point, tol, np.flatnonzero(point.free))

    def _solve(self, problem: DualProblem, point: Point, tol: float, last_set: Indices) -> Vector:
        plan = self._plan
        n = len(point.beta)
        variables = problem.variables(point)
        working = _working_set(n, last_set)
        travelled = np.zeros(n)
        cached, cache = self._with_cache(problem)
        tangents = ParallelTangents()
        self._budget.on_point(problem, point)
        while self._budget.left and self._n_failures < MAX_FAILURES:
            # Shrinking would empty the cache, so it waits until that is full.
            share = 0.0 if cache and cache.has_room else plan.shrinking_share
            rules = Rules(
                tol, problem.matrix.precision, self._n_steps, plan.set_size, share, plan.most_compiled_entries
            )
            size, worst, goal = choose_set(variables, working, rules)
            if size == SOLVED:
                break
            if size != SHRINK:
                can_gain = self._iterate(cached, point, variables, working, rules, (worst, goal), travelled)
                if size >= LARGE_SET and tangents.after_set(cached, point, travelled, size):
                    self._budget.record(Method.PARALLEL_TANGENTS)
                    working.expected[:] = np.nan
                self._budget.on_point(problem, point)
                if not can_gain:
                    break
                continue
            # After a warm start, the first long steps change which variables are active.
            part_tol = max(tol, FAR_SHARE * worst) if worst > FAR_VIOLATION and self._is_warm else tol
            distances = self._solve_active(problem, point, working, part_tol)
            if not distances.any():
                break
            travelled[working.active] += distances
            self._budget.on_point(problem, point)
            cached, cache = self._with_cache(problem)
        return travelled

    def _with_cache(self, problem: DualProblem) -> tuple[DualProblem, ColumnCache | None]:
        n_entries = min(self._plan.cache_entries, len(problem.rows) ** 2)
        if n_entries == 0:
            return problem, None
        self._budget.record(Method.COLUMN_CACHE)
        if len(self._cache_memory) < n_entries:
            self._cache_memory = np.empty(n_entries)
        cache = ColumnCache(problem.matrix, problem.rows, self._cache_memory)
        return replace(problem, matrix=cache), cache

    def _solve_active(self, problem: DualProblem, point: Point, working: WorkingSet, tol: float) -> Vector:
        self._budget.record(Method.SHRINKING)
        members = working.members[: working.size[0]]
        last_set = np.cumsum(working.active)[members[working.active[members]]] - 1
        working.expected[:] = np.nan
        return on_subset(
            problem, point, working.active, lambda part, own: self._solve(part, own, tol, last_set)
        )

    def _iterate(
        self,
        problem: DualProblem,
        point: Point,
        variables: Variables,
        working: WorkingSet,
        rules: Rules,
        aim: tuple[float, float],
        travelled: Vector,
    ) -> bool:
        """Solve the chosen set and any that follow in compiled code. Say whether the next could gain."""
        size = int(working.size[0])
        has_rows = self._plan.costs.has_rows
        self._budget.record(Method.ROWS_ON_DEMAND if has_rows else Method.WHOLE_BLOCK)
        if has_rows:
            # The loop returns for a larger set, so there is room for the usual one.
            side = max(size, min(3 * rules.set_size // 2, len(point.beta)))
            memory = self._memory.array(side, side + ROW_PADDING, self._dtype)
            source = problem.matrix.row_source(problem.rows)
        else:
            memory = self._memory.array(size, size, np.float64)
            source = stored_rows(
                problem.matrix.square_block(problem.rows[working.members[:size]], memory), size
            )
        n_stages, status = iterate(
            source,
            variables,
            working,
            rules,
            memory.ravel(),
            not has_rows,
            *aim,
            1 if self._budget.is_nearly_over() else self._budget.left,
            travelled,
        )
        for _ in range(n_stages):
            self._budget.spend()
        members = working.members[: working.size[0]]
        steps = working.steps[: len(members)]
        if not has_rows and size == len(point.beta):
            point.residual[members] -= steps @ memory
        elif status != UP_TO_DATE:
            point.residual[:] -= problem.scores(slice(None), members, steps)
        if status != SMO_FAILED:
            self._n_failures = 0
            return status == UP_TO_DATE or bool(steps.any())
        if self._is_trial:
            self._n_failures = MAX_FAILURES
        else:
            travelled[members] += np.abs(self._by_interior_points(problem, point, members, aim[1]))
        return True

    def _by_interior_points(self, problem: DualProblem, point: Point, members: Indices, tol: float) -> Vector:
        """Solve one set, and return its steps."""
        self._budget.record(Method.SET_INTERIOR_POINT)
        memory = self._memory.array(len(members), len(members), np.float64)
        block = problem.matrix.square_block(problem.rows[members], memory)
        hessian = DenseHessian(block)
        start = point.take(members)
        # The rounding of a factorisation would depend on BLAS's number of threads.
        with BLAS.shared():
            found = solve_by_interior_points(hessian, start, tol, self._budget)
            is_solved = violation(found) <= tol
            # An indefinite block stops interior points without any help from rounding, and SMO can go on.
            is_excused = is_solved or hessian.is_indefinite()
            if is_excused and not is_solved:
                beta = solve_by_interior_points(hessian.centred(), start, tol, self._budget).beta
                found = start.moved_to(beta, start.residual - block @ (beta - start.beta))
        self._n_failures = 0 if is_excused else self._n_failures + 1
        if not (is_solved or found.gain_over(start) > 0.0):
            return np.zeros(len(members))
        point.beta[members] = found.beta
        point.residual[:] -= problem.scores(slice(None), members, found.beta - start.beta)
        return found.beta - start.beta


def _working_set(n_variables: int, last_set: Indices) -> WorkingSet:
    capacity = min(n_variables, LARGEST_SET)
    kept = last_set[:capacity]
    members = np.zeros(capacity, np.intp)
    members[: len(kept)] = kept
    return WorkingSet(
        size=np.array([len(kept)]),
        members=members,
        steps=np.zeros(capacity),
        expected=np.full(capacity, np.nan),
        levels=np.zeros((3, 2)),
        active=np.zeros(n_variables, dtype=bool),
    )
