"""Choosing the variables to optimise next."""

import math
from typing import NamedTuple

import numpy as np

from sklearn_foundations._native.compilation import compiled, subroutine
from sklearn_foundations._native.kkt import scan
from sklearn_foundations._native.types import Indices, Mask, Matrix, Vector
from sklearn_foundations._native.variables import Variables

#: In place of a set's size: the problem is solved, or its active variables should be solved alone.
SOLVED = 0
SHRINK = -1
#: A set grows with the free variables up to this size. If it would hold most active ones, it takes them all.
LARGE_SET = 2048
LARGEST_SET = 3 * LARGE_SET // 2
#: A set is solved until its violation is this share of the whole problem's. More would be wasted, because
#: the variables outside it are about to move.
INNER_SHARE = 0.25
#: Above this violation, a long step frees variables that seemed settled. So the active ones are then solved
#: only to the second share of it, before the others are looked at again.
FAR_VIOLATION = 0.2
FAR_SHARE = 0.1
#: Aiming a little below `tol` leaves room for the variables outside the set.
SHARE_OF_TOL = 0.9
#: The worst violators crowd together, and moving one satisfies its neighbours. So where violators are
#: plenty, only one newcomer in this many is chosen for being bad, and the others are drawn evenly.
NEWCOMERS_PER_WORST = 8
#: Nearly every free variable violates a little. If a set cannot hold them all, those within this share of the
#: worst violation give way, since they would hardly move.
SLIGHT_SHARE = 0.4
#: The rounding error of a residual near 1.
LEAST_ERROR = 4.0 * 2.0**-52


class WorkingSet(NamedTuple):
    """What one iteration leaves for the next."""

    #: One number: how many entries of the next three arrays are in use.
    size: Indices
    members: Indices
    #: For each member: its last step, and in float32, the residual that SMO expected afterwards; or NaN.
    steps: Vector
    expected: Vector
    #: As `scan` writes them.
    levels: Matrix
    active: Mask


class Rules(NamedTuple):
    tol: float
    #: The rounding error of an entry of K, relative to the diagonal.
    precision: float
    #: These are those of the plan.
    max_steps: int
    set_size: int
    shrinking_share: float
    most_compiled_entries: float


@compiled
def choose_set(variables: Variables, working: WorkingSet, rules: Rules) -> tuple[int, float, float]:
    """Replace the set. Return its size, the problem's violation, and the one to which the set is solved."""
    _, _, beta, residual, lower, upper, groups = variables
    violation, n_free = scan(beta, residual, lower, upper, groups, working.levels, working.active)
    noise = _noise(variables, working, rules.precision)
    if violation <= max(rules.tol, noise):
        return SOLVED, violation, violation
    n_active = 0
    for is_active in working.active:
        n_active += is_active
    # Free variables pull on one another, so a set that holds them all ends in far fewer iterations.
    size = min(max(int(1.3 * n_free), rules.set_size), LARGE_SET)
    if n_active <= 1.5 * size:
        size = 0
        for k in range(len(beta)):
            if working.active[k]:
                working.members[size] = k
                size += 1
        share = FAR_SHARE if violation > FAR_VIOLATION and size < len(beta) else 0.0
    elif n_active <= rules.shrinking_share * len(beta):
        return SHRINK, violation, violation
    else:
        size = _choose_violators(variables, working, size, 0.5 * SLIGHT_SHARE * violation * (n_free > size))
        share = INNER_SHARE
    working.size[0] = size
    for position in range(size):
        working.expected[position] = np.nan
    return size, violation, max(max(share * violation, SHARE_OF_TOL * rules.tol), noise)


@subroutine
def _noise(variables: Variables, working: WorkingSet, precision: float) -> float:
    """Return the violation that rounding in the last set would explain: by estimate, or as it was seen."""
    longest = uncancelled = seen = 0.0
    for position in range(working.size[0]):
        k = working.members[position]
        longest = max(longest, abs(variables.diagonal[k]))
        uncancelled += abs(variables.diagonal[k]) * variables.beta[k] * variables.beta[k]
        error = abs(variables.residual[k] - working.expected[position])
        seen = error if error > seen else seen
    return max(precision * math.sqrt(longest) * math.sqrt(uncancelled) + LEAST_ERROR, 3.0 * seen)


@subroutine
def _choose_violators(variables: Variables, working: WorkingSet, size: int, margin: float) -> int:
    """Take each group's violators at both ends, and free variables of the last set, which stop a zigzag."""
    _, _, beta, _, lower, upper, groups = variables
    members = working.members
    kept = np.empty(size // 2, np.intp)
    n_kept = n_chosen = n_groups = 0
    for k in members[: working.size[0]]:
        if lower[k] < beta[k] < upper[k] and n_kept < len(kept):
            kept[n_kept] = k
            n_kept += 1
    for group in groups:
        n_groups |= group
    n_groups += 1
    is_taken = np.empty(len(beta), np.bool_)
    for group in range(n_groups):
        for k in range(len(beta)):
            is_taken[k] = groups[k] != group
        for k in kept[:n_kept]:
            is_taken[k] = True
        stop = n_chosen + (size - n_kept) // n_groups
        for sign in (1.0, -1.0):
            places = members[n_chosen : (n_chosen + stop) // 2 if sign > 0.0 else stop]
            n_chosen += _choose(variables, working.levels[2, group] + sign * margin, sign, is_taken, places)
    # Newcomers stand first, so that they are the ones kept next time.
    for k in range(n_kept):
        members[n_chosen + k] = kept[k]
    return n_chosen + n_kept


@subroutine
def _choose(variables: Variables, intercept: float, sign: float, is_taken: Mask, chosen: Indices) -> int:
    """Fill `chosen` with variables that can move the way of `sign`, as far as there are any; return how many.

    Violators come first. If they are too few, the rest are those that nearly violate.
    """
    _, _, beta, residual, lower, upper, _ = variables
    bound = upper if sign > 0.0 else lower
    violators = np.empty(len(beta), np.intp)
    others = np.empty(len(beta), np.intp)
    n_violators = n_others = 0
    for k in range(len(beta)):
        # Each is written to both lists, and stays in the one whose end moves on: that needs no branch.
        violators[n_violators] = others[n_others] = k
        can_move = (beta[k] != bound[k]) & ~is_taken[k]
        violates = sign * (residual[k] - intercept) > 0.0
        n_violators += can_move & violates
        n_others += can_move & ~violates
    n_first = min(len(chosen), n_violators)
    n_chosen = min(len(chosen), n_violators + n_others)
    period = min(max(n_violators // max(len(chosen), 1), 1), NEWCOMERS_PER_WORST)
    _one_of_each_run(violators[:n_violators], residual, sign, period, chosen[:n_first])
    _one_of_each_run(others[:n_others], residual, sign, 1, chosen[n_first:n_chosen])
    for k in chosen[:n_chosen]:
        is_taken[k] = True
    return n_chosen


@subroutine
def _one_of_each_run(rows: Indices, residual: Vector, sign: float, period: int, chosen: Indices) -> None:
    """Cut the rows into equal runs. Take the worst of every `period`-th run, and the first of the others.

    The worst row of all is always taken.
    """
    worst = -np.inf
    for row in rows:
        worst = max(worst, sign * residual[row])
    for run in range(len(chosen)):
        start = run * len(rows) // len(chosen)
        stop = (run + 1) * len(rows) // len(chosen)
        best = rows[start]
        for row in rows[start:stop]:
            slope = sign * residual[row]
            if slope == worst or (run % period == 0 and slope > sign * residual[best]):
                best = row
        chosen[run] = best
