"""The twin of `smo_on_each` for a small stored matrix: SMO as the textbook has it.

A small fit compiles nothing else, so this is written to compile quickly: it calls and allocates nothing.
"""

from typing import Any

import numpy as np

from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.row_source import RowSource
from sklearn_foundations._native.types import Indices, Matrix, Vector
from sklearn_foundations._native.variables import STAGE_SHARE, Stages, Variables

#: Equal rows or an indefinite kernel make the curvature zero or negative; this keeps a step finite.
LEAST_CURVATURE = 2.0**-681


@compiled
def plain_smo(
    source: RowSource,
    variables: Variables,
    linear_term: Vector,
    ends: Indices,
    stages: Stages,
    memory: Matrix,
) -> None:
    """Raise the variable with the greatest residual, and lower the one of its group that gains most by it."""
    K = source.in_float64
    rows, diagonal, beta, residual, lower, upper, groups = variables
    for index in range(len(ends) - 1):
        # Unsigned positions spare each access the test for a negative index.
        first: Any = np.uintp(ends[index])
        last = np.uintp(ends[index + 1])
        goal = stages.violations[index]
        n_groups = 1
        has_failed = False
        while True:
            for k in range(first, last):
                residual[k] = linear_term[k]
                n_groups = 2 if groups[k] else n_groups
            for i in range(first, last):
                row_i = K[rows[i]]
                for k in range(first, last if beta[i] != 0.0 else first):
                    residual[k] -= beta[i] * row_i[np.uintp(rows[k])]
            if has_failed or goal <= stages.goals[index] or stages.n_left[index] == 0:
                break
            goal = STAGE_SHARE * goal if STAGE_SHARE * goal > stages.goals[index] else stages.goals[index]
            stages.n_left[index] -= 1
            n_solved = 0
            for step in range(stages.max_steps):
                group = step % n_groups
                i = j = first
                highest = -np.inf
                for k in range(first, last):
                    if (residual[k] > highest) & (beta[k] < upper[k]) & (groups[k] == group):
                        i = k
                        highest = residual[k]
                row_i = K[rows[i]]
                floor = 2.0**-52 * abs(diagonal[i]) + LEAST_CURVATURE
                lowest = np.inf
                best_gain = -1.0
                length = 0.0
                for k in range(first, last):
                    if (residual[k] < highest) & (beta[k] > lower[k]) & (groups[k] == group):
                        curvature = diagonal[i] + diagonal[k] - 2.0 * row_i[np.uintp(rows[k])]
                        slope = highest - residual[k]
                        newton_step = slope / (curvature if curvature > floor else floor)
                        lowest = residual[k] if residual[k] < lowest else lowest
                        if slope * newton_step > best_gain:
                            j = k
                            best_gain = slope * newton_step
                            length = newton_step
                n_solved = 0 if highest - lowest > goal else n_solved + 1
                if n_solved == n_groups:
                    break
                if n_solved == 0:
                    slack_i = upper[i] - beta[i]
                    slack_j = beta[j] - lower[j]
                    length = slack_i if slack_i < length else length
                    length = slack_j if slack_j < length else length
                    # A variable that reaches its bound must equal it exactly, or it would count as free.
                    beta[i] = upper[i] if length == slack_i else beta[i] + length
                    beta[j] = lower[j] if length == slack_j else beta[j] - length
                    row_j = K[rows[j]]
                    for k in range(first, last):
                        residual[k] -= length * (row_i[np.uintp(rows[k])] - row_j[np.uintp(rows[k])])
            else:
                has_failed = True
