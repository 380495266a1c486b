"""Choosing the few variables to optimise next."""

import numpy as np

from sklearn_foundations._core.types import Indices, Mask, Vector
from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._solvers.dual.kkt import KKTState
from sklearn_foundations._solvers.dual.problem import Point

#: The worst violators crowd together, and moving one satisfies its neighbours. So where violators are
#: plenty, only one newcomer in this many is chosen for being bad, and the others are drawn evenly.
NEWCOMERS_PER_WORST = 8
#: Nearly every free variable violates a little. If a set cannot hold them all, those within this share of the
#: worst violation give way, since they would hardly move.
SLIGHT_SHARE = 0.4


def select_working_set(point: Point, state: KKTState, previous: Indices, size: int) -> Indices:
    """Return each group's violators at both ends, and free variables of the last set, which stop a zigzag."""
    kept = previous[point.take(previous).free][: size // 2]
    groups, newcomers = range(int(point.groups.max()) + 1), []
    margin = 0.5 * SLIGHT_SHARE * state.violation if state.n_free > size else 0.0
    for group in groups:
        taken, count = point.groups != group, (size - len(kept)) // len(groups)
        taken[kept] = True
        rising = _choose(
            point.beta, point.residual, state.intercepts[group] + margin, taken, point.upper, 1.0, count // 2
        )
        count -= len(rising)
        falling = _choose(
            point.beta, point.residual, state.intercepts[group] - margin, taken, point.lower, -1.0, count
        )
        newcomers += [rising, falling]
    # Newcomers stand first, so that they are the ones kept next time.
    return np.concatenate([*newcomers, kept])


@compiled
def _choose(
    beta: Vector, residual: Vector, intercept: float, taken: Mask, bound: Vector, sign: float, count: int
) -> Indices:
    """Return `count` variables that can move towards `bound`, and mark them as taken.

    Violators come first. If they are too few, the rest are those that nearly violate.
    """
    violators, others = np.empty(len(beta), dtype=np.intp), np.empty(len(beta), dtype=np.intp)
    n_violators = n_others = 0
    for k in range(len(beta)):
        # Each row is written to both lists, and stays in the one whose end moves on: that needs no branch.
        violators[n_violators] = others[n_others] = k
        can_move, violates = (beta[k] != bound[k]) & ~taken[k], sign * (residual[k] - intercept) > 0.0
        n_violators += can_move & violates
        n_others += can_move & ~violates
    n_first = min(count, n_violators)
    chosen = np.empty(min(count, n_violators + n_others), dtype=np.intp)
    period = min(max(n_violators // max(count, 1), 1), NEWCOMERS_PER_WORST)
    _one_of_each_run(violators[:n_violators], residual, sign, period, chosen[:n_first])
    _one_of_each_run(others[:n_others], residual, sign, 1, chosen[n_first:])
    for row in chosen:
        taken[row] = True
    return chosen


@compiled
def _one_of_each_run(rows: Indices, residual: Vector, sign: float, period: int, chosen: Indices) -> None:
    """Cut the rows into equal runs. Take the worst of every `period`-th run, and the first of the others.

    The worst row of all is always taken.
    """
    worst = -np.inf
    for row in rows:
        worst = max(worst, sign * residual[row])
    for run in range(len(chosen)):
        start, stop = run * len(rows) // len(chosen), (run + 1) * len(rows) // len(chosen)
        best = rows[start]
        for row in rows[start:stop]:
            slope = sign * residual[row]
            if slope == worst or (run % period == 0 and slope > sign * residual[best]):
                best = row
        chosen[run] = best
