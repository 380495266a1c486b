"""The linear SVM problems of one fit, which share a table, a plan and the time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sklearn_foundations._core.deadlines import Deadline
from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._plan.primal import LassoPlan, LinearPlan, classes_at_once
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution
from sklearn_foundations._solvers.primal.solve import solve_linear, starting_points, with_middle_intercept
from sklearn_foundations._solvers.primal.svm_l1 import l1_solution_at, solve_l1
from sklearn_foundations._solvers.primal.tracking import Checkpoint, LinearTracker


class LinearBatch:
    """Has a problem for each row of `starts`. Each is stated only when it is needed, to save memory."""

    def __init__(
        self,
        problem_of: Callable[[int], LinearProblem],
        plan: LinearPlan | LassoPlan,
        order: Indices,
        starts: Matrix,
        last_betas: list[Vector],
        goal: Goal,
        max_iter: int,
        monitor: Monitor,
    ) -> None:
        self.problem_of = problem_of
        self.design = problem_of(0).design
        self._plan = plan
        self._order = order
        self._starts = starts
        self._last_betas = dict(enumerate(last_betas))
        self._goal = goal
        self._monitor = monitor
        self._trackers = [
            LinearTracker(monitor, k, start, max_iter, goal.relative_gap) for k, start in enumerate(starts)
        ]
        self.budgets = [tracker.budget for tracker in self._trackers]
        self._solutions: dict[int, LinearSolution] = {}

    @property
    def is_finished(self) -> bool:
        return len(self._solutions) == len(self._trackers)

    @property
    def checkpoints(self) -> list[Checkpoint | None]:
        return [tracker.last for tracker in self._trackers]

    def resume(self, checkpoints: list[Checkpoint | None]) -> None:
        for tracker, checkpoint in zip(self._trackers, checkpoints, strict=True):
            tracker.last = checkpoint

    def solve(self) -> None:
        n_problems = len(self._trackers)
        at_once = classes_at_once(self.design, n_problems)
        self._monitor.expect(n_problems)
        with self._monitor.until_interrupted():
            self._monitor.share_time(self._solve_one, n_problems, self.design.workers, at_once)

    def best_so_far(self) -> list[LinearSolution]:
        return [self._solutions.get(k) or self._unfinished(k) for k in range(len(self._trackers))]

    def _solve_one(self, k: int, deadline: Deadline) -> bool:
        """Say whether the problem is finished."""
        problem = self.problem_of(k)
        tracker = self._trackers[k]
        budget = tracker.budget_until(deadline, self.design.workers)
        if tracker.last:
            tracker.offer(tracker.best, self._unfinished(k).primal)
        weights, beta = tracker.last or (self._starts[k], None)
        if isinstance(self._plan, LassoPlan):
            found = solve_l1(problem, self._plan, weights, self._goal, budget)
        else:
            if beta is None:
                weights, beta = starting_points(problem, weights, self._last_betas.get(k))
            found = solve_linear(problem, self._plan, self._order, weights, beta, self._goal, budget)
            found = with_middle_intercept(problem, found)
        if budget.is_over() and not self._goal.is_met_by(found):
            return False
        self._solutions[k] = found
        self._monitor.mark_done(k)
        return True

    def _unfinished(self, k: int) -> LinearSolution:
        problem = self.problem_of(k)
        tracker = self._trackers[k]
        if isinstance(self._plan, LassoPlan):
            return l1_solution_at(problem, tracker.best)
        beta = tracker.last[1] if tracker.last else None
        if beta is None:
            beta = np.zeros(self.design.n_rows)
        found = problem.solution_at(tracker.best, problem.residuals(tracker.best), beta)
        # β = 0 is feasible too.
        return with_middle_intercept(problem, replace(found, dual=max(found.dual, 0.0)))
