"""Samples of any kind, for kernels that read what the user passed."""

import math
from collections.abc import Mapping, Set, Sized
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._inputs.missing import refuse_missing, refuse_unreadable

NUMERIC_KINDS = "biufc"


def as_samples(X: Samples, user: str, lists_stay_lists: bool = False) -> Samples:
    """Return X as an array, a data frame, CSR or a list, with its values unconverted and none infinite."""
    samples = as_container(X, user, lists_stay_lists)
    values = samples if isinstance(samples, list) or sparse.issparse(samples) else np.asarray(samples)
    if is_finite_table(values):
        return samples
    if isinstance(values, np.ndarray) and values.dtype.kind in NUMERIC_KINDS:
        # A flat array of floats is nearly always a forgotten reshape; flat integers may well be identifiers.
        is_float = values.dtype.kind == "f"
        check_array(
            values, dtype=None, ensure_2d=is_float, allow_nd=True, ensure_all_finite=False, estimator=user
        )
    refuse_missing(values, "X", getattr(samples, "columns", None), only_infinite=True)
    return samples


def is_finite_table(X: Samples) -> bool:
    """Say so of an array of floats. It spares the usual input checks that cost more than a small fit."""
    is_table = type(X) is np.ndarray and X.ndim == 2 and X.dtype in (np.float64, np.float32) and X.size > 0
    # The sum is finite only if every entry is.
    return is_table and math.isfinite(np.einsum("ij->", X))


def canonical_csr(X: Samples) -> Samples:
    """Return CSR with sorted indices and no duplicate or zero entry. SciPy would mend X itself, in place."""
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D sparse array, with a row for each sample; got shape {X.shape}. Reshape your data "
            "with X.reshape(1, -1) if it is a single sample, or X.reshape(-1, 1) if it is a single feature."
        )
    matrix = X.tocsr()
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def as_container(X: Samples, user: str, lists_stay_lists: bool) -> Samples:
    """Return X as an array, a data frame, CSR or a list, without looking at its values."""
    samples = canonical_csr(X) if sparse.issparse(X) else _as_container(X, lists_stay_lists)
    if count(samples) == 0:
        raise ValueError(f"X has 0 samples. {user} needs at least one.")
    return samples


def _as_container(X: Samples, lists_stay_lists: bool) -> Samples:
    refuse_unreadable(X, "X")
    if hasattr(X, "columns") and is_two_dimensional(X):
        return X
    # A series, which has a name, counts as a plain sequence.
    if hasattr(X, "__array__") and not hasattr(X, "name") and np.asarray(X).ndim > 0:
        return np.asarray(X)
    if isinstance(X, str | bytes | Mapping | Set) or not isinstance(X, Sized):
        raise TypeError(
            f"X must be a sequence of samples, such as a list or an array; got {type(X).__name__}."
        )
    samples = list(X)  # type: ignore[call-overload]
    return np.array(samples) if not lists_stay_lists and _is_table_of_numbers(samples) else samples


def _is_table_of_numbers(rows: list[object]) -> bool:
    widths = {len(row) if _is_row_of_numbers(row) else 0 for row in rows}  # type: ignore[arg-type]
    return len(widths) == 1 and widths != {0}


def _is_row_of_numbers(row: object) -> bool:
    if isinstance(row, np.ndarray):
        return row.ndim == 1 and row.dtype.kind in NUMERIC_KINDS
    return isinstance(row, list | tuple) and all(isinstance(value, Number | np.bool_) for value in row)


def is_two_dimensional(samples: Samples) -> bool:
    return len(getattr(samples, "shape", ())) == 2


def count(samples: Samples) -> int:
    return samples.shape[0] if sparse.issparse(samples) else len(samples)


def each_sample(samples: Samples) -> list[Any]:
    """Return the samples one by one. Iterating over a data frame would give its columns."""
    if sparse.issparse(samples):
        return [samples[[row]] for row in range(count(samples))]
    if hasattr(samples, "iterrows"):
        # As objects, integers stay integers beside a column of floats.
        return [row for _, row in samples.astype(object).iterrows()]
    return samples.rows(named=True) if hasattr(samples, "iter_rows") else list(samples)


def require_same_columns(names: Any, other_names: Any) -> None:
    """Numbers are read by position, so two frames that differ in their columns would be misread."""
    if names is not None and other_names is not None and list(names) != list(other_names):
        raise ValueError(f"The columns {names} are not {other_names}. Put the same ones in the same order.")


def take(samples: Samples, rows: Indices | slice) -> Samples:
    """Return some rows, in the same kind of container. Indices give a copy."""
    if isinstance(samples, np.ndarray) and not isinstance(rows, slice):
        # Several times quicker than indexing, on narrow rows.
        return samples.take(rows, axis=0) if samples.flags.c_contiguous else samples[rows]
    if isinstance(samples, np.ndarray) or sparse.issparse(samples):
        return samples[rows]
    return _safe_indexing(samples, rows)
