"""Choosing the few rows to optimise next."""

import numpy as np

from sklearn_foundations._compilation import compiled
from sklearn_foundations._solvers.problem import Point
from sklearn_foundations._solvers.survey import Survey
from sklearn_foundations._types import Indices, Mask, Vector

#: A set's own block costs its size squared, and is to stay cheap beside the update of all the rows.
ROWS_PER_MEMBER = 16
#: The greater size always serves if only the rows that move are computed.
USUAL_SIZES = (320, 1024)
#: The free rows pull on one another, so a set that can hold them all ends in far fewer iterations.
SIZE_PER_FREE_ROW = 1.3
GREATEST_SIZE = 2048
#: One block of this many times the size is cheaper than many sets that each hold most of its rows.
FINAL_MARGIN = 1.5
#: The worst violators crowd together, and moving one satisfies its neighbours. So where violators are
#: plenty, only one newcomer in this many is chosen for being bad, and the others are drawn evenly.
NEWCOMERS_PER_WORST = 8


def working_set_size(survey: Survey, is_lazy: bool) -> int:
    least, greatest = USUAL_SIZES
    usual = greatest if is_lazy else min(max(len(survey.in_play) // ROWS_PER_MEMBER, least), greatest)
    return min(max(int(SIZE_PER_FREE_ROW * survey.n_free), usual), GREATEST_SIZE)


def select_working_set(point: Point, survey: Survey, previous: Indices, size: int) -> Indices:
    """Return violators at both ends, and free rows of the last set, which stop a zigzag."""
    kept = previous[point.take(previous).free][: size // 2]
    taken = np.zeros(len(point.beta), dtype=bool)
    taken[kept] = True
    rows = point.beta, point.residual, survey.intercept, taken
    rising = _recruit(*rows, point.upper, 1.0, (size - len(kept)) // 2)
    falling = _recruit(*rows, point.lower, -1.0, size - len(kept) - len(rising))
    # Newcomers stand first, so that they are the ones kept next time.
    return np.concatenate([rising, falling, kept])


@compiled
def _recruit(
    beta: Vector, residual: Vector, intercept: float, taken: Mask, bound: Vector, sign: float, count: int
) -> Indices:
    """Return `count` rows that can move towards `bound`, and mark them as taken.

    Those that want to come first. If they are too few, the rest are rows that nearly do.
    """
    eager, others = np.empty(len(beta), dtype=np.intp), np.empty(len(beta), dtype=np.intp)
    n_eager = n_others = 0
    for k in range(len(beta)):
        # Each row is written to both lists, and stays in the one whose end moves on: that needs no branch.
        eager[n_eager] = others[n_others] = k
        can_move, wants_to = (beta[k] != bound[k]) & ~taken[k], sign * (residual[k] - intercept) > 0.0
        n_eager += can_move & wants_to
        n_others += can_move & ~wants_to
    n_first = min(count, n_eager)
    chosen = np.empty(min(count, n_eager + n_others), dtype=np.intp)
    period = min(max(n_eager // max(count, 1), 1), NEWCOMERS_PER_WORST)
    _one_of_each_group(eager[:n_eager], residual, sign, period, chosen[:n_first])
    _one_of_each_group(others[:n_others], residual, sign, 1, chosen[n_first:])
    for row in chosen:
        taken[row] = True
    return chosen


@compiled
def _one_of_each_group(rows: Indices, residual: Vector, sign: float, period: int, chosen: Indices) -> None:
    """Cut the rows into equal groups. Take the worst of every `period`-th group, and the first of the others.

    The worst row of all is always taken.
    """
    worst = -np.inf
    for row in rows:
        worst = max(worst, sign * residual[row])
    for group in range(len(chosen)):
        start, stop = group * len(rows) // len(chosen), (group + 1) * len(rows) // len(chosen)
        best = rows[start]
        for row in rows[start:stop]:
            urge = sign * residual[row]
            if urge == worst or (group % period == 0 and urge > sign * residual[best]):
                best = row
        chosen[group] = best
