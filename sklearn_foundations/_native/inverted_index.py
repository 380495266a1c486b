"""Dot products of sparse rows, through the list of rows that have each feature."""

import numpy as np

from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.rows import SparseRows
from sklearn_foundations._native.types import Indices, Matrix


@compiled
def add_sparse_products(
    X: SparseRows, rows: Indices, features: Indices, lists: SparseRows, out: Matrix
) -> None:
    data, indices, indptr = X
    values, owners, starts = lists
    for i, row in enumerate(rows):
        products = out[i]
        for entry in range(indptr[row], indptr[row + 1]):
            # A binary search, written so that it has no branch to mispredict.
            place = 0
            length = len(features)
            while length > 1:
                half = length // 2
                place += half * (features[place + half] <= indices[entry])
                length -= half
            if features[place] == indices[entry]:
                for k in range(np.uintp(starts[place]), np.uintp(starts[place + 1])):
                    products[np.uint32(owners[k])] += data[entry] * values[k]
