"""Optimise a few hundred multipliers at a time, and never hold the whole of K.

1. Pick a working set of rows that break the KKT conditions.
2. Solve the small problem on them, roughly.
3. Update every residual from the multipliers that moved.
4. When many rows have settled at a bound, set them aside and solve the rest first.
"""

import math

import numpy as np

from sklearn_foundations._solvers.block import Block
from sklearn_foundations._solvers.cache import CachedColumns, Columns
from sklearn_foundations._solvers.optimality import rounding_error
from sklearn_foundations._solvers.problem import Budget, DualProblem, Point, Settings, serves_rows
from sklearn_foundations._solvers.selection import FINAL_MARGIN, select_working_set, working_set_size
from sklearn_foundations._solvers.survey import Survey
from sklearn_foundations._solvers.working_set import SetSolver
from sklearn_foundations._types import Indices, Mask, Vector

#: A working set is solved until its violation is this share of the whole problem's. More would be wasted,
#: because the rows outside it are about to move.
INNER_SHARE = 0.25
#: Far from the optimum, a long step wakes rows that seemed settled, above all after a warm start. So the rows
#: in play are then solved only to this share of their violation before the others are looked at again.
FAR_VIOLATION, FAR_SHARE = 0.2, 0.1
#: Aiming a little below `tol` leaves room for the rows outside the working set.
SHARE_OF_TOL = 0.9


class Descent:
    """The loop over working sets. `active` always holds the positions, in the problem, of a point's rows."""

    def __init__(
        self, problem: DualProblem, settings: Settings, budget: Budget, is_trial: bool = False
    ) -> None:
        self._problem = problem
        self._settings = settings
        self._budget = budget
        self._drift = 0.0
        self._is_warm = False
        #: How far each multiplier has moved, there and back.
        self.travel = np.zeros(len(problem.rows))
        self._sets = SetSolver(budget, is_trial)
        cache_entries = min(settings.cache_bytes // 8, len(problem.rows) ** 2)
        self._cache_memory = np.empty(cache_entries if problem.matrix.worth_caching else 0)

    def solve(self, point: Point) -> float:
        """Improve `point` in place, and return an estimate of the error that its residuals gathered."""
        self._drift, self._is_warm = 0.0, bool(point.beta.any())
        self._descend(np.arange(len(point.beta)), point, np.flatnonzero(point.free), self._settings.tol)
        return self._drift

    def _descend(self, active: Indices, point: Point, working: Indices, tol: float) -> None:
        columns: Columns | None = None
        while self._budget.left and not self._sets.has_given_up:
            survey = Survey.of(point)
            floor = self._rounding_error(active[working], point.beta[working])
            if survey.violation <= max(tol, floor):
                return
            columns = columns or self._columns(active)
            size = working_set_size(survey, is_lazy=serves_rows(self._problem.matrix))
            is_far = survey.violation > FAR_VIOLATION
            if survey.n_in_play <= FINAL_MARGIN * size:
                working = np.flatnonzero(survey.in_play)
                share = FAR_SHARE if is_far and len(working) < len(active) else 0.0
            elif self._should_shrink(survey, columns):
                part_tol = max(tol, FAR_SHARE * survey.violation) if is_far and self._is_warm else tol
                if not self._descend_on_part(active, point, working, survey.in_play, part_tol):
                    return
                columns = None
                continue
            else:
                working, share = select_working_set(point, survey, working, size), INNER_SHARE
            inner_tol = max(share * survey.violation, SHARE_OF_TOL * tol, floor)
            if not self._step(active, point, working, columns, survey.violation, inner_tol):
                return

    def _should_shrink(self, survey: Survey, columns: Columns) -> bool:
        # Shrinking would empty the cache, so it waits until that is full.
        is_allowed = self._settings.shrinking and not columns.has_room
        return is_allowed and survey.n_in_play <= self._problem.matrix.shrinking_share * len(survey.in_play)

    def _step(
        self, active: Indices, point: Point, working: Indices, columns: Columns, violation: float, tol: float
    ) -> bool:
        """Solve one working set, and say whether the next could do anything new."""
        # In the order of the matrix, stored values are read as they lie in memory.
        working = working[np.argsort(self._problem.rows[active[working]])]
        diagonal = self._problem.diagonal[active[working]]
        proposal = self._sets.solve(columns, working, diagonal, point.take(working), violation, tol)
        step = proposal.point.beta - point.beta[working]
        moved, change = self._move(active, point, working, proposal.point.beta)
        self.travel[active[moved]] += np.abs(change)
        if len(working) == len(active) and isinstance(proposal.block, Block):
            point.residual[working] -= proposal.block.times(step)
        else:
            point.residual[:] -= columns.combine(moved, change)
        return self._sets.review(proposal, point.residual[working], violation, len(moved) > 0)

    def _descend_on_part(
        self, active: Indices, point: Point, working: Indices, in_play: Mask, tol: float
    ) -> bool:
        """Solve for the rows in play alone, bring the others up to date, and say whether any moved."""
        playing, idle = np.flatnonzero(in_play), np.flatnonzero(~in_play)
        part = point.take(playing)
        self._descend(active[playing], part, np.searchsorted(playing, working[in_play[working]]), tol)
        moved, change = self._move(active, point, playing, part.beta)
        rows = self._problem.rows[active]
        point.residual[playing] = part.residual
        point.residual[idle] -= self._problem.matrix.product(rows[idle], rows[moved], change)
        return len(moved) > 0

    def _move(
        self, active: Indices, point: Point, positions: Indices, beta: Vector
    ) -> tuple[Indices, Vector]:
        """Set some multipliers, and return those that changed, with their changes."""
        change = beta - point.beta[positions]
        point.beta[positions] = beta
        self._drift = math.hypot(self._drift, self._rounding_error(active[positions], change))
        return positions[change != 0.0], change[change != 0.0]

    def _rounding_error(self, positions: Indices, beta: Vector) -> float:
        return rounding_error(self._problem.matrix.precision, self._problem.diagonal[positions], beta)

    def _columns(self, active: Indices) -> Columns:
        matrix, rows = self._problem.matrix, self._problem.rows[active]
        return (
            CachedColumns(matrix, rows, self._cache_memory) if matrix.worth_caching else Columns(matrix, rows)
        )
