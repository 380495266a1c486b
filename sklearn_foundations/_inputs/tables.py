"""Rows of numbers: their one clean form, and the storage and centring that suit arithmetic."""

import math
from collections.abc import Sequence
from datetime import date, time, timedelta

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.missing import LocatedError, Place, refuse_missing, refuse_unreadable
from sklearn_foundations._inputs.samples import canonical_csr, take

#: Below this share of non-zero entries, sparse tiles beat BLAS.
SPARSE_DENSITY = 1 / 3
#: How the names of the types of dates and times begin, in NumPy, pandas and polars.
TIME_TYPES = ("date", "time", "duration", "period")


def as_table(X: Samples, user: str) -> Table:
    """Return finite float64 rows, in C order or as canonical CSR. `user` names who needs them, in errors."""
    if _is_clean(X):
        return X
    refuse_unreadable(X, "X")
    _refuse_times(_columns_of_times(X), X, user)
    given = canonical_csr(X) if sparse.issparse(X) else X
    try:
        table = check_array(
            given, "csr", dtype=np.float64, order="C", ensure_all_finite=False, estimator=user
        )
    except (TypeError, ValueError) as error:
        # pandas' NA, unlike None, stops the conversion to numbers.
        if "NAType" in str(error):
            refuse_missing(np.asarray(X), "X", getattr(X, "columns", None))
        if "could not convert string" not in str(error):
            raise
        raise ValueError(
            f"{user} needs numbers, but X holds text ({error}). Encode it, or use a kernel that reads it."
        ) from error
    refuse_missing(table, "X", getattr(X, "columns", None))
    return table


def _refuse_times(is_time: Sequence[bool], X: Samples, user: str) -> None:
    """As a number, a time would depend on the unit in which it happens to be stored."""
    if not any(is_time):
        return
    refuse_missing(np.asarray(X), "X", getattr(X, "columns", None))
    names = getattr(X, "columns", range(len(is_time)))
    place = Place([], [name for name, is_named in zip(names, is_time, strict=True) if is_named])
    raise LocatedError(
        f"{user} needs numbers, but X holds dates or times {place}. Turn them into numbers, such as the days "
        "since some date, and scale those; or leave them out.",
        place,
    )


def _columns_of_times(X: Samples) -> list[bool]:
    """Lists, objects and categories do not show it by their type, so their first row is looked at."""
    names = _dtype_names(X)
    is_time = [name.startswith(TIME_TYPES) for name in names]
    is_hidden = isinstance(X, list | tuple) or not {"object", "category"}.isdisjoint(names)
    if any(is_time) or not is_hidden:
        return is_time
    first = np.asarray(X.head(1) if hasattr(X, "head") else X[:1], dtype=object)
    if first.ndim != 2:
        return is_time
    # As an object, a row of NumPy's finest times would become integers.
    cells = X[0] if isinstance(X, list | tuple) else first.ravel()
    return [isinstance(cell, date | time | timedelta | np.datetime64 | np.timedelta64) for cell in cells]


def as_kernel_values(K: Samples, square: bool, finite: bool = True) -> Matrix:
    """Return K as a dense array. float32 is kept: a copy would be large, and would hide its precision."""
    refuse_unreadable(K, "X")
    values = check_array(K, dtype=[np.float64, np.float32], ensure_all_finite=finite, input_name="X")
    if square and values.shape[0] != values.shape[1]:
        raise ValueError(
            f"A precomputed kernel matrix must be square, with the value of every pair of training samples; "
            f"got shape {values.shape}."
        )
    return values


def precision_as_given(X: Samples) -> float:
    """Return the relative rounding error of the user's own numbers."""
    return float(np.finfo(np.float32 if set(_dtype_names(X)) == {"float32"} else np.float64).eps)


def _dtype_names(X: Samples) -> list[str]:
    """Return one for each column of a frame, or else one for all."""
    dtypes = getattr(X, "dtypes", ()) if hasattr(X, "columns") else [getattr(X, "dtype", None)]
    return [str(dtype).lower() for dtype in dtypes]


def _is_clean(X: Samples) -> bool:
    """Spares the usual input scikit-learn's checks, which cost more than predicting a row does."""
    # The sum is finite only if every entry is.
    if sparse.issparse(X) and (X.format, X.dtype, X.ndim) == ("csr", np.float64, 2) and min(X.shape) > 0:
        return canonical_csr(X) is X and math.isfinite(np.einsum("i->", X.data))
    return is_plain_array(X) and math.isfinite(np.einsum("ij->", X))


def is_plain_array(X: Samples) -> bool:
    """Say whether X is a table already, provided that its entries are finite."""
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype == np.float64
        and X.flags.c_contiguous
        and X.size > 0
    )


def is_finite_float32_array(X: Samples, wider_than: int) -> bool:
    is_array = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float32 and X.size > 0
    return is_array and X.shape[1] > wider_than and math.isfinite(np.einsum("ij->", X))


def take_in_float64(table: Table, rows: Indices) -> Table:
    """Return a copy of some rows. Those in float32 are converted by strips, which spares another copy."""
    if table.dtype == np.float64:
        return take(table, rows)
    taken = np.empty((len(rows), table.shape[1]))
    for strip in spans(len(rows), max(2**16 // table.shape[1], 1)):
        taken[strip] = table[rows[strip]]
    return taken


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
