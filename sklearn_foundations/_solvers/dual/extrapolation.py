"""The method of parallel tangents (Shah, Buehler and Kempthorne, 1964), between rounds of working sets.

If one set cannot hold all the free variables, successive sets mostly undo one another, and their sum drifts
slowly towards the optimum. A line search along the last two rounds goes on along that drift. The residuals
are linear in β, so it needs a product with K only for the variables that a bound keeps from following.
"""

from collections import deque

import numpy as np

from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._solvers.dual.interior_point.newton import memberships
from sklearn_foundations._solvers.dual.kkt import KKTState
from sklearn_foundations._solvers.dual.problem import DualProblem, Point
from sklearn_foundations._solvers.dual.warm_start import first_parts

#: A round takes so many sets for each set's worth of free variables.
SETS_PER_ROUND = 2
N_ROUNDS = 2
#: A longer step would magnify the errors of the residuals.
LONGEST_STEP = 4.0


class ParallelTangents:
    def __init__(self) -> None:
        #: β, the residuals and the distances travelled, after each of the last rounds.
        self._history: deque[Matrix] = deque(maxlen=N_ROUNDS)
        self._n_sets = 0

    def after_set(self, problem: DualProblem, point: Point, travelled: Vector, set_size: int) -> bool:
        """Improve `point` in place if a round has ended, and say whether it has moved."""
        self._n_sets += 1
        n_free = np.count_nonzero(point.free)
        if n_free <= set_size or self._n_sets * set_size < SETS_PER_ROUND * n_free:
            return False
        self._n_sets = 0
        has_moved = len(self._history) == N_ROUNDS and _extrapolate(
            problem, point, travelled, self._history[0]
        )
        self._history.append(np.array([point.beta, point.residual, travelled]))
        return has_moved


def _extrapolate(problem: DualProblem, point: Point, travelled: Vector, earlier: Matrix) -> bool:
    drift, change, distances = np.array([point.beta, point.residual, travelled]) - earlier
    # A variable at a bound will not follow, so its share of the slope does not count.
    slope = float((drift * point.free) @ (point.residual - KKTState.of(point).intercepts[point.groups]))
    curvature = -float(drift @ change)
    if not (curvature > 0.0 and slope > 0.0):
        return False
    length = min(slope / curvature, LONGEST_STEP)
    wanted = point.beta + length * drift
    beta = _feasible(point, wanted)
    residual = point.residual + length * change - problem.scores(slice(None), slice(None), beta - wanted)
    found = point.moved_to(beta, residual)
    if found.gain_over(point) <= 0.0:
        return False
    travelled += length * distances + np.abs(beta - wanted)
    point.put(slice(None), found)
    return True


def _feasible(point: Point, wanted: Vector) -> Vector:
    """Move only the free variables. Restore each sum by taking back a few of the longest steps."""
    beta = np.where(point.free, np.clip(wanted, point.lower, point.upper), point.beta)
    for members in memberships(point.groups):
        steps = members * (beta - point.beta)
        excess = steps.sum(keepdims=True)
        lengths = np.maximum(np.sign(excess) * steps, 0.0)
        order = np.argsort(-lengths, kind="stable")
        beta[order] -= np.sign(excess) * first_parts(lengths[order], np.array([len(order)]), np.abs(excess))
    return np.clip(beta, point.lower, point.upper)
