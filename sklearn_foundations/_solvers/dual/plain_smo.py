"""SMO as the textbook has it, for the problems of a small kernel matrix.

A small fit compiles nothing else, so this is written to compile quickly: it calls and allocates nothing.
"""

from typing import Any

import numpy as np

from sklearn_foundations._core.types import Indices, Mask, Matrix, Vector
from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._solvers.dual.problem import DualProblem, Point

#: Equal rows or an indefinite kernel make the curvature zero or negative; this keeps a step finite.
LEAST_CURVATURE = 2.0**-681


def plain_smo(problem: DualProblem, ends: Indices, point: Point, goals: Vector, max_steps: int) -> Mask:
    """Improve the variables between each two `ends` in place, and say which came within their goals.

    The residuals are computed afresh before the first step, and by a call without steps, after the last.
    """
    is_solved = np.zeros(len(goals), dtype=bool)
    data = problem.matrix.whole(), problem.rows, problem.diagonal, problem.linear_term, ends, goals
    variables = point.beta, point.residual, point.lower, point.upper, point.groups
    for n_steps in (max_steps, 0):
        _plain_smo(*data, *variables, problem.n_groups, n_steps, is_solved)
    return is_solved


@compiled
def _plain_smo(
    K: Matrix,
    rows: Indices,
    diagonal: Vector,
    linear_term: Vector,
    ends: Indices,
    goals: Vector,
    beta: Vector,
    residual: Vector,
    lower: Vector,
    upper: Vector,
    groups: Indices,
    n_groups: int,
    max_steps: int,
    is_solved: Mask,
) -> None:
    """Raise the variable with the greatest residual, and lower the one of its group that gains most by it."""
    for problem in range(len(goals)):
        # Unsigned positions spare each access the test for a negative index.
        first: Any = np.uintp(ends[problem])
        last, n_solved = np.uintp(ends[problem + 1]), 0
        for k in range(first, last):
            residual[k] = linear_term[k]
        for i in range(first, last):
            row_i = K[rows[i]]
            for k in range(first, last if beta[i] != 0.0 else first):
                residual[k] -= beta[i] * row_i[np.uintp(rows[k])]
        for step in range(max_steps):
            group, i, j, highest, lowest, best = step % n_groups, first, first, -np.inf, np.inf, -1.0
            for k in range(first, last):
                if (residual[k] > highest) & (beta[k] < upper[k]) & (groups[k] == group):
                    i, highest = k, residual[k]
            row_i, least, length = K[rows[i]], 2.0**-52 * abs(diagonal[i]) + LEAST_CURVATURE, 0.0
            for k in range(first, last):
                if (residual[k] < highest) & (beta[k] > lower[k]) & (groups[k] == group):
                    curvature = diagonal[i] + diagonal[k] - 2.0 * row_i[np.uintp(rows[k])]
                    slope = highest - residual[k]
                    newton = slope / (curvature if curvature > least else least)
                    lowest = residual[k] if residual[k] < lowest else lowest
                    if slope * newton > best:
                        j, best, length = k, slope * newton, newton
            n_solved = 0 if highest - lowest > goals[problem] else n_solved + 1
            if n_solved == n_groups:
                is_solved[problem] = True
                break
            if n_solved == 0:
                slack_i, slack_j, row_j = upper[i] - beta[i], beta[j] - lower[j], K[rows[j]]
                length = slack_i if slack_i < length else length
                length = slack_j if slack_j < length else length
                # A variable that reaches its bound must equal it exactly, or it would still count as free.
                beta[i] = upper[i] if length == slack_i else beta[i] + length
                beta[j] = lower[j] if length == slack_j else beta[j] - length
                for k in range(first, last):
                    residual[k] -= length * (row_i[np.uintp(rows[k])] - row_j[np.uintp(rows[k])])
