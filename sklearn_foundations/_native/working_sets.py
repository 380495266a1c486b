"""The loop over working sets: solve one by SMO, update every residual, and choose the next.

It returns to Python for a product that is large enough to share among threads, and for Ctrl-C.
"""

import numpy as np

from sklearn_foundations._native.compilation import compiled_with_fma, subroutine
from sklearn_foundations._native.momentum import smo_with_momentum
from sklearn_foundations._native.row_source import ROW_PADDING, RowSource, add_scores, restricted
from sklearn_foundations._native.selection import Rules, WorkingSet, choose_set
from sklearn_foundations._native.types import Reals, Vector
from sklearn_foundations._native.variables import Variables

#: Why the loop returned. After the last two, the caller must update the residuals by the set's steps.
UP_TO_DATE, NEEDS_PRODUCT, SMO_FAILED = range(3)
#: On a set, this many steps of SMO for each variable take about as long as interior points do.
STEPS_PER_VARIABLE = 200
#: In entries of K that are read or computed: about a tenth of a second, and the most for one stage of SMO.
WORK_PER_CALL = 2**27
WORK_PER_STAGE = 2**30


@compiled_with_fma
def iterate(
    source: RowSource,
    variables: Variables,
    working: WorkingSet,
    rules: Rules,
    memory: Reals,
    is_written: bool,
    violation: float,
    goal: float,
    max_stages: int,
    travelled: Vector,
) -> tuple[int, int]:
    """Begin with a set that has been chosen. Return the number of stages, and why the loop ended.

    SMO works in the type of `memory`, which `is_written` if it holds the set's whole block already. Each
    step's length is added to `travelled`.
    """
    size = working.size[0]
    n_stages = work = 0
    while True:
        own = _gathered(variables, working, memory)
        width = size if is_written else -(-size // ROW_PADDING) * ROW_PADDING
        rows = memory[: size * width].reshape(size, width)
        slot_of = np.empty(size, np.intp)
        for k in range(size):
            slot_of[k] = k if is_written else -1
        max_steps = min(min(STEPS_PER_VARIABLE * size, WORK_PER_STAGE // size), rules.max_steps)
        block = restricted(source, own.rows)
        n_new, n_steps = smo_with_momentum(
            block, rows, slot_of, own, violation, goal, max_steps, max_stages - n_stages
        )
        n_stages += n_new
        factors = np.empty(size)
        n_moved = _take_steps(variables, working, own, travelled, factors)
        if n_steps < 0:
            return n_stages, SMO_FAILED
        n_entries = n_moved * len(variables.beta)
        if is_written or not 0 < n_entries <= rules.most_compiled_entries:
            return n_stages, NEEDS_PRODUCT
        add_scores(source, variables.rows, own.rows[:n_moved], factors[:n_moved], variables.residual)
        work += n_entries + (n_steps + size) * size
        if work > WORK_PER_CALL or n_stages == max_stages:
            return n_stages, UP_TO_DATE
        size, violation, goal = choose_set(variables, working, rules)
        # A larger set than any so far needs more memory.
        if size <= 0 or size * (size + ROW_PADDING) > len(memory):
            return n_stages, UP_TO_DATE


@subroutine
def _gathered(variables: Variables, working: WorkingSet, memory: Reals) -> Variables:
    """Return a copy of the set. Only the residuals' differences count, so they are centred to keep digits."""
    size = working.size[0]
    rows = np.empty(size, np.intp)
    diagonal = np.empty(size, memory.dtype)
    residual = np.empty(size, memory.dtype)
    own = Variables(
        rows, diagonal, np.empty(size), residual, np.empty(size), np.empty(size), np.empty(size, np.int8)
    )
    for position in range(size):
        k = working.members[position]
        rows[position] = variables.rows[k]
        diagonal[position] = variables.diagonal[k]
        residual[position] = variables.residual[k] - working.levels[2, variables.groups[k]]
        own.beta[position] = variables.beta[k]
        own.lower[position] = variables.lower[k]
        own.upper[position] = variables.upper[k]
        own.groups[position] = variables.groups[k]
    return own


@subroutine
def _take_steps(
    variables: Variables, working: WorkingSet, own: Variables, travelled: Vector, factors: Vector
) -> int:
    """Copy β back. List the rows that moved first in `own.rows`, with minus their steps; return how many."""
    n_moved = 0
    for position in range(working.size[0]):
        k = working.members[position]
        step = own.beta[position] - variables.beta[k]
        variables.beta[k] = own.beta[position]
        travelled[k] += abs(step)
        working.steps[position] = step
        expected = own.residual[position] + working.levels[2, own.groups[position]]
        working.expected[position] = expected if own.residual.itemsize == 4 else np.nan
        own.rows[n_moved] = own.rows[position]
        factors[n_moved] = -step
        n_moved += step != 0.0
    return n_moved
