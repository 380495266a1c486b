"""Following a linear SVM's solver from outside, so that it can be stopped at any step, and resumed."""

import math
from functools import partial

from sklearn_foundations._core.deadlines import Deadline
from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.progress import Status, relative, share_of_way
from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Vector
from sklearn_foundations._solvers.budget import Budget

#: The weights and, except under the L1 penalty, β.
Checkpoint = tuple[Vector, Vector | None]

#: Ctrl-C and deadlines work only between calls of compiled code.
MOST_STEPS_PER_CALL = 10


def steps_per_call(budget: Budget) -> int:
    return 1 if budget.is_nearly_over() else min(budget.left, MOST_STEPS_PER_CALL)


def spend_steps(budget: Budget, n_steps: int) -> None:
    for _ in range(n_steps):
        budget.spend()


class LinearTracker:
    """Keeps one problem's last point, and its weights of least primal, which need not be the last."""

    def __init__(self, monitor: Monitor, key: int, weights: Vector, max_iter: int, tol: float) -> None:
        self._monitor = monitor
        self._key = key
        self._tol = tol
        self._least_primal = math.inf
        self._n_reported = 0
        self.best = weights
        self.last: Checkpoint | None = None
        self.budget = Budget(max_iter)

    def budget_until(self, deadline: Deadline, workers: Workers) -> Budget:
        def count() -> None:
            workers.stop_if_abandoned()
            self._monitor.count()

        self.budget.on_iteration = count
        if self._monitor.is_watching:
            self.budget.is_over = partial(self._monitor.is_over, deadline)
            self.budget.on_weights = self._observe
            # So that every step is seen.
            self.budget.is_nearly_over = lambda: True
        return self.budget

    def offer(self, weights: Vector, primal: float) -> None:
        if primal < self._least_primal:
            self.best = weights
            self._least_primal = primal

    def _observe(self, weights: Vector, beta: Vector | None, primal: float, gap: float) -> None:
        self.last = weights.copy(), None if beta is None else beta.copy()
        self.offer(self.last[0], primal)
        if self.budget.used > self._n_reported:
            self._n_reported = self.budget.used
            self._monitor.report(partial(self._status, primal, gap), self._key)

    def _status(self, primal: float, gap: float) -> Status:
        gap = min(gap, primal)
        figures = f"objective {primal:.6g}, gap {relative(gap, primal)}"
        return share_of_way(primal, gap, self._tol * primal), figures
