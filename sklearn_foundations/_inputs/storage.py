"""The storage and centring of a table that suit arithmetic."""

import numpy as np
from scipy import sparse

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Table, Vector

#: Below this share of non-zero entries, sparse tiles beat BLAS.
SPARSE_DENSITY = 1 / 3


def packed(table: Table) -> Table:
    """Store the rows as their density suits. Dense and sparse input then give the very same arithmetic."""
    n_nonzero = table.nnz if sparse.issparse(table) else np.count_nonzero(table != 0.0)
    return stored_as(table, as_sparse=n_nonzero < SPARSE_DENSITY * table.shape[0] * table.shape[1])


def stored_as(table: Table, as_sparse: bool) -> Table:
    if sparse.issparse(table):
        if not as_sparse:
            return table.toarray()
        return table if isinstance(table, sparse.csr_array) else sparse.csr_array(table)
    return _as_csr(table) if as_sparse else table


def _as_csr(table: Matrix) -> Table:
    """SciPy's own conversion goes through coordinates, and takes several times as long."""
    places, width = np.flatnonzero(table != 0.0), table.shape[1]
    index_type = np.int32 if table.size < 2**31 else np.int64
    starts = np.searchsorted(places, np.arange(0, table.size + 1, width)).astype(index_type)
    return sparse.csr_array(
        (table.ravel().take(places), places.astype(index_type) % width, starts), table.shape
    )


def squared_lengths(table: Table) -> Vector:
    with np.errstate(over="ignore"):
        if sparse.issparse(table):
            return _row_sums(table, table.data**2)
        return np.einsum("ij,ij->i", table, table)


def _row_sums(table: Table, data: Vector) -> Vector:
    """Sum other `data` in a sparse table's places, at a cost that does not grow with its width."""
    n_rows = table.shape[0]
    return np.bincount(np.repeat(np.arange(n_rows), np.diff(table.indptr)), data, n_rows).astype(np.float64)


def without_unused_columns(table: Table) -> tuple[Table, Indices]:
    """Return the columns of a sparse table that have an entry, and their positions."""
    used, indices = np.unique(table.indices, return_inverse=True)
    parts = table.data, indices.astype(table.indices.dtype), table.indptr
    return sparse.csr_array(parts, (table.shape[0], max(len(used), 1))), used


def variance(table: Table, weights: Vector) -> float:
    """Return the variance of all entries, as if each row were repeated by its weight."""
    n_features = table.shape[1]
    shares = weights / (weights.sum() * n_features)
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(table):
            mean, n_zeros = shares @ _row_sums(table, table.data), n_features - np.diff(table.indptr)
            return float(shares @ (_row_sums(table, (table.data - mean) ** 2) + n_zeros * mean**2))
        mean, strips = shares @ (table @ np.ones(n_features)), spans(len(table), max(2**16 // n_features, 1))
        squares = np.concatenate([squared_lengths(table[strip] - mean) for strip in strips])
        # A constant table must give exactly zero, which a rounded mean would spoil.
        return float(shares @ squares) if (table[0] != table[0, 0]).any() or np.ptp(table) else 0.0


def centre_of(table: Table, weights: Vector | None = None) -> Vector:
    """Return a point amid the rows. It is zero in mostly-zero columns, so that subtracting it is cheap."""
    shares = np.full(table.shape[0], 1.0 / table.shape[0]) if weights is None else weights / weights.sum()
    mean = shares @ table
    if not sparse.issparse(table):
        return mean
    return np.where(shares @ _with_data(table, np.ones(table.nnz)) > 0.5, mean, 0.0)


def require_moderate_columns(table: Table, squares: Vector) -> None:
    """Raise if the columns' sums of squares have overflowed, or have lost a column by underflow."""
    tiny = np.flatnonzero(squares < 1e-290)
    # Picking out the empty columns of a table of counts would take longer than this.
    if len(tiny) and sparse.issparse(table) and table.data.min(initial=1.0) > 1e-100:
        tiny = tiny[:0]
    if not squares.max() < 1e290 or (len(tiny) and abs(table[:, tiny]).sum() > 0.0):
        raise ValueError(
            "Some feature is so large or so small that its square leaves float64's range. Scale it."
        )


def shifted(table: Table, centre: Vector) -> Table:
    """Subtract `centre` from every row."""
    if not sparse.issparse(table):
        return np.subtract(table, centre, order="C")
    if not centre.any():
        return table
    centres = sparse.csr_array(np.ones((table.shape[0], 1))) @ sparse.csr_array(centre[None, :])
    return table - centres.sorted_indices()


@np.errstate(over="ignore")
def with_scaled_columns(table: Table, scales: Vector) -> Table:
    if not sparse.issparse(table):
        return table * scales
    scaled = _with_data(table, table.data * scales[table.indices]).copy()
    scaled.eliminate_zeros()
    return scaled


def _with_data(table: Table, data: Vector) -> Table:
    return sparse.csr_array((data, table.indices, table.indptr), shape=table.shape)


def is_run(rows: Indices) -> bool:
    if len(rows) < 2:
        return len(rows) == 1
    return bool(rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all())


def rows_at(table: Table, rows: Indices) -> Table:
    """Return `table[rows]`. Prediction asks for runs of rows, which need no copy."""
    if not is_run(rows):
        return table[rows]
    return table if len(rows) == table.shape[0] else table[rows[0] : rows[-1] + 1]
