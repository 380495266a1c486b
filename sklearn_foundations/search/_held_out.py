"""A fold's decisions on its test rows, from the kernel values that the search shares."""

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.copies import CopiedGram
from sklearn_foundations._solvers.batch import Solutions
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._one_vs_one import Classes, all_pairs

#: A sum of rounded values is trusted if it is this many times its likely error.
LEAST_SIGNAL = 1e4


def held_out_decisions(gram: Gram, labels: Indices | None, solutions: Solutions, rows: Indices) -> Matrix:
    """Return each pair's decision on other `rows` of the matrix. Only a classifier has `labels`."""
    if labels is None:
        values = _expansion(gram, rows, np.arange(len(gram.rows)), solutions.beta[0])
        return values[:, None] + solutions.figures.intercept
    beta, sums = solutions.beta, []
    classes = Classes(labels, beta.any(axis=0), len(beta) + 1)
    for pair in all_pairs(len(beta) + 1):
        variables = classes.variables(pair[None])
        sums.append(_expansion(gram, rows, variables.rows, beta[variables.slots, variables.rows]))
    decisions = np.column_stack(sums) + solutions.figures.intercept
    # With two classes the second is the positive one.
    return -decisions if len(sums) == 1 else decisions


def _expansion(gram: Gram, rows: Indices, members: Indices, beta: Vector) -> Vector:
    matrix, columns, beta = gram.matrix, gram.rows[members[beta != 0.0]], beta[beta != 0.0]
    sums = matrix.matvec(rows, columns, beta)
    if isinstance(matrix, CopiedGram):
        # A scorer may rank even tiny decisions, so those that rounding left few digits are computed afresh.
        is_tiny = np.abs(sums) < LEAST_SIGNAL * matrix.error * np.linalg.norm(beta)
        if is_tiny.any():
            sums[is_tiny] = matrix.original.matvec(rows[is_tiny], columns, beta)
    return sums
