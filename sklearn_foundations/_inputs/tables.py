"""Rows of numbers, in their one clean form."""

import math
from collections.abc import Sequence
from datetime import date, time, timedelta

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Samples, Table
from sklearn_foundations._inputs.missing import LocatedError, Place, refuse_missing, refuse_unreadable
from sklearn_foundations._inputs.samples import canonical_csr, take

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
    is_table = type(K) is np.ndarray and K.ndim == 2 and K.dtype in (np.float64, np.float32) and K.size > 0
    if is_table and (not finite or math.isfinite(np.einsum("ij->", K))):
        values = K
    else:
        values = check_array(K, dtype=[np.float64, np.float32], ensure_all_finite=finite, input_name="X")
    if square and values.shape[0] != values.shape[1]:
        assert_all_finite(values, input_name="X")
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


def take_in_float64(table: Table, rows: Indices) -> Table:
    """Return a copy of some rows. Those in float32 are converted by strips, which spares another copy."""
    if table.dtype == np.float64:
        return take(table, rows)
    taken = np.empty((len(rows), table.shape[1]))
    for strip in spans(len(rows), max(2**16 // table.shape[1], 1)):
        taken[strip] = table[rows[strip]]
    return taken
