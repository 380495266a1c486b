"""Sums of a term over the coordinates of two rows."""

import numpy as np

from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.rows import SparseRows
from sklearn_foundations._native.types import Indices, Matrix, Vector

ABSOLUTE, SQUARE, CHI2, MINIMUM, PRODUCT = range(5)


@compiled
def _term(x: float, z: float, term: int) -> float:
    """With one more case, the compiler would leave the tests inside `dense_sums`, and not vectorise it."""
    if term == MINIMUM:
        return x if x < z else z
    difference = x - z
    if term == CHI2:
        return difference * (difference / (x + z)) if x + z > 0.0 else 0.0
    return difference * difference if term == SQUARE else abs(difference)


@compiled
def dense_sums(A: Matrix, features_of_B: Matrix, term: int) -> Matrix:
    sums = np.zeros((len(A), features_of_B.shape[1]))
    for i in range(len(A)):
        for k in range(A.shape[1]):
            x = A[i, k]
            for j in range(sums.shape[1]):
                sums[i, j] += _term(x, features_of_B[k, j], term)
    return sums


@compiled
def group_sums(
    rows: Matrix, cells: Indices, starts: Indices, features_of_B: Matrix, weights: Vector, term: int
) -> Matrix:
    """Sum weight · term for each *cell*, which is a row and a group of columns, against each row of B."""
    sums = np.zeros((len(cells), features_of_B.shape[1]))
    for cell in range(len(cells)):
        row, group = cells[cell]
        for k in range(starts[group], starts[group + 1]):
            x = rows[row, k]
            weight = weights[k]
            if term == PRODUCT:
                for j in range(sums.shape[1] if weight else 0):
                    sums[cell, j] += weight * (x * features_of_B[k, j])
                continue
            for j in range(sums.shape[1] if weight else 0):
                sums[cell, j] += weight * _term(x, features_of_B[k, j], term)
    return sums


@compiled
def weighted_matches(A: Matrix, features_of_B: Matrix, degree: float) -> Matrix:
    """Add degree − k + 1 for each position and k ≤ degree at which two rows have the same k letters."""
    sums = np.zeros((len(A), features_of_B.shape[1]))
    runs = np.empty(sums.shape[1])
    for i in range(len(A)):
        runs[:] = 0.0
        for position in range(A.shape[1]):
            letter = A[i, position]
            for j in range(len(runs)):
                # So many substrings that end here agree, and their weights are an arithmetic series.
                run = min(runs[j] + 1.0, degree) if letter == features_of_B[position, j] else 0.0
                runs[j] = run
                sums[i, j] += run * (degree + 0.5 - 0.5 * run)
    return sums


@compiled
def sparse_sums(A: SparseRows, B: SparseRows, term: int) -> Matrix:
    """Merge the sorted indices of each pair of CSR rows."""
    a_data, a_indices, a_starts = A
    b_data, b_indices, b_starts = B
    sums = np.empty((len(a_starts) - 1, len(b_starts) - 1))
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            a = a_starts[i]
            b = b_starts[j]
            total = 0.0
            while a < a_starts[i + 1] or b < b_starts[j + 1]:
                in_a = a < a_starts[i + 1] and (b == b_starts[j + 1] or a_indices[a] <= b_indices[b])
                in_b = b < b_starts[j + 1] and (a == a_starts[i + 1] or b_indices[b] <= a_indices[a])
                total += _term(a_data[a] if in_a else 0.0, b_data[b] if in_b else 0.0, term)
                a += in_a
                b += in_b
            sums[i, j] = total
    return sums
