"""Rows of numbers: their one clean form, and the storage and centring that suit arithmetic."""

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from sklearn_foundations._types import Samples, Table, Vector

#: Below this share of non-zero entries, sparse tiles beat BLAS.
SPARSE_DENSITY = 1 / 3


def as_table(X: Samples, user: str) -> Table:
    """Return finite float64 rows, in C order or as canonical CSR. `user` names who needs them, in errors."""
    if np.ma.is_masked(X):
        raise ValueError("X has missing (masked) values. Impute them, or drop their rows.")
    try:
        table = check_array(
            X, accept_sparse="csr", dtype=np.float64, order="C", estimator=user, input_name="X"
        )
    except ValueError as error:
        if "could not convert string" not in str(error):
            raise
        raise ValueError(
            f"{user} needs numbers, but X holds text ({error}). Encode it, or use a kernel that reads it."
        ) from error
    if not sparse.issparse(table) or (table.has_canonical_format and table.data.all()):
        return table
    table = table.copy()
    table.sum_duplicates()
    table.eliminate_zeros()
    return table


def packed(table: Table) -> Table:
    """Store the rows as their density suits. Dense and sparse input then give the very same arithmetic."""
    n_nonzero = table.nnz if sparse.issparse(table) else np.count_nonzero(table != 0.0)
    return stored_as(table, as_sparse=n_nonzero < SPARSE_DENSITY * table.shape[0] * table.shape[1])


def stored_as(table: Table, as_sparse: bool) -> Table:
    if as_sparse:
        return sparse.csr_array(table)
    return table.toarray() if sparse.issparse(table) else table


def squared_lengths(table: Table) -> Vector:
    with np.errstate(over="ignore"):
        if sparse.issparse(table):
            return _with_data(table, table.data**2) @ np.ones(table.shape[1])
        return np.einsum("ij,ij->i", table, table)


def variance(table: Table, weights: Vector) -> float:
    """Return the variance of all entries, as if each row were repeated by its weight."""
    n_features = table.shape[1]
    shares = weights / (weights.sum() * n_features)
    with np.errstate(over="ignore", invalid="ignore"):
        mean = shares @ (table @ np.ones(n_features))
        if not sparse.issparse(table):
            # A constant table must give exactly zero, which a rounded mean would spoil.
            return float(shares @ squared_lengths(table - mean)) if np.ptp(table) else 0.0
        n_zeros = n_features - np.diff(table.indptr)
        return float(shares @ (squared_lengths(_with_data(table, table.data - mean)) + n_zeros * mean**2))


def centre_of(table: Table) -> Vector:
    """Return a point amid the rows. It is zero in mostly-zero columns, so that subtracting it is cheap."""
    n_rows, n_features = table.shape
    mean = np.full(n_rows, 1.0 / n_rows) @ table
    if not sparse.issparse(table):
        return mean
    return np.where(np.bincount(table.indices, minlength=n_features) > n_rows / 2, mean, 0.0)


def shifted(table: Table, centre: Vector) -> Table:
    """Subtract `centre` from every row."""
    if not sparse.issparse(table):
        return table - centre
    return table - sparse.csr_array(np.ones((table.shape[0], 1))) @ sparse.csr_array(centre[None, :])


def _with_data(table: Table, data: Vector) -> Table:
    return sparse.csr_array((data, table.indices, table.indptr), shape=table.shape)
