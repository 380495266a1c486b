"""The copies of samples that a model keeps. They share nothing with the user's, and hold nothing unread."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sklearn_foundations._core.types import Mask, Samples


def detached(samples: Samples) -> Samples:
    """Make a copy of some rows share nothing with the user's objects, which they may change later."""
    if _arrays_of_numbers(samples):
        return samples
    if not hasattr(samples, "isetitem"):
        return copy.deepcopy(samples)
    # No kernel may read a frame's index or notes, and they often identify the rows.
    copied = samples.reset_index(drop=True).copy()
    copied.attrs = {}
    # pandas does not copy the objects in a frame's cells.
    for position, dtype in enumerate(copied.dtypes):
        if dtype == np.dtype(object):
            column = copied.iloc[:, position]
            copied.isetitem(position, type(column)(copy.deepcopy(column.to_numpy()), dtype=object))
    return copied


def with_blank_columns(table: Samples, is_blank: Mask) -> Samples:
    """Return a table of the same kind and shape, so that every column keeps its name and its position."""
    if isinstance(table, list):
        return with_blank_columns(np.array(table, dtype=object), is_blank).tolist()
    if hasattr(table, "with_columns"):
        return table.with_columns(**{table.columns[position]: None for position in np.flatnonzero(is_blank)})
    blanked = table.copy()
    if sparse.issparse(table):
        blanked.data[is_blank[blanked.indices]] = 0
        blanked.eliminate_zeros()
    elif isinstance(table, np.ndarray):
        blanked[:, is_blank] = None if table.dtype == object else np.zeros((), table.dtype)
    else:
        for position in np.flatnonzero(is_blank):
            blanked.isetitem(position, np.full(len(table), np.nan))
    return blanked


def without_unused_categories(frame: Samples, is_chosen: Mask) -> Samples:
    """A categorical column lists the values of all the user's rows. The frame may be changed in place."""
    kinds = [str(dtype) for dtype in frame.dtypes]
    for position in np.flatnonzero(np.broadcast_to(is_chosen, frame.shape[1])):
        if kinds[position] == "category":
            frame.isetitem(position, frame.iloc[:, position].cat.remove_unused_categories())
        elif kinds[position].startswith(("Categorical", "Enum")):
            frame = frame.cast({frame.columns[position]: str})
    return frame


def lock(table: Samples) -> None:
    """Make an edit in place fail, if the table holds numbers. Other samples are left as they are."""
    for array in _arrays_of_numbers(table):
        array.flags.writeable = False


def is_locked(table: Samples) -> bool:
    arrays = _arrays_of_numbers(table)
    return bool(arrays) and not arrays[0].flags.writeable


def _arrays_of_numbers(table: Samples) -> tuple[NDArray[Any], ...]:
    if isinstance(table, np.ndarray):
        return () if table.dtype.hasobject else (table,)
    return (
        (table.data, table.indices, table.indptr) if sparse.issparse(table) and table.format == "csr" else ()
    )
