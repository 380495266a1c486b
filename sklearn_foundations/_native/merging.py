"""Finding equal rows, where NumPy would be slow."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.types import Indices, Mask, Reals, Vector

Hashes: TypeAlias = NDArray[np.uint64]


@compiled
def dense_hashes(table: Reals, multipliers: Hashes) -> Hashes:
    hashes = np.zeros(len(table), dtype=np.uint64)
    for row in range(len(table)):
        total = np.uint64(0)
        for column in range(len(multipliers)):
            bits = np.float64(table[row, column] + 0.0).view(np.uint64)
            total += (bits ^ (bits >> np.uint64(32))) * multipliers[column]
        hashes[row] = total
    return hashes


@compiled
def sparse_hashes(data: Vector, indices: Indices, starts: Indices, random_bits: Hashes) -> Hashes:
    """Hash each row as `_inputs/merging.py` hashes its dense form."""
    hashes = np.zeros(len(starts) - 1, dtype=np.uint64)
    size = np.uint64(len(random_bits))
    for row in range(len(hashes)):
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            bits = np.float64(data[entry] + 0.0).view(np.uint64)
            column = np.uint64(indices[entry])
            multiplier = random_bits[column % size]
            if column >= size:
                multiplier *= random_bits[(size - column // size) % size]
            hashes[row] += (bits ^ (bits >> np.uint64(32))) * multiplier
    return hashes


@compiled
def sparse_differ(bits: Hashes, indices: Indices, starts: Indices, rows: Indices, others: Indices) -> Mask:
    differ = np.empty(len(rows), dtype=np.bool_)
    for pair in range(len(rows)):
        start = starts[rows[pair]]
        other = starts[others[pair]]
        length = starts[rows[pair] + 1] - start
        differs = length != starts[others[pair] + 1] - other
        for k in range(0 if differs else length):
            differs |= (bits[start + k] != bits[other + k]) | (indices[start + k] != indices[other + k])
        differ[pair] = differs
    return differ
