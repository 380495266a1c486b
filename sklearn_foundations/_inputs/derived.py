"""What prediction derives from a model's centers, kept between calls and outside the model's pickle."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.types import Samples, Table

Result = TypeVar("Result")


@dataclass
class _Derived:
    results: dict[object, Any] = field(default_factory=dict)
    #: The table's shape and bytes when the results were computed. No checksum could see every edit.
    snapshot: list[object] | None = None
    may_be_edited: bool = False


#: By the identity of a table, for as long as it lives.
_DERIVED: dict[int, _Derived] = {}


def keep_derived(table: Samples, may_be_edited: bool = True) -> None:
    """Keep what is derived from this table from now on; but forget it, if the table was edited in place."""
    is_csr = issparse(table) and table.format == "csr"
    if not (is_csr or (type(table) is np.ndarray and table.dtype == np.float64)):
        return
    if id(table) not in _DERIVED:
        _DERIVED[id(table)] = _Derived()
        weakref.finalize(table, _DERIVED.pop, id(table), None)
    _DERIVED[id(table)].may_be_edited = may_be_edited


def derived(function: Callable[[Table], Result], table: Table) -> Result:
    """Return `function(table)`, which is computed only once for a table given to `keep_derived`."""
    kept = _DERIVED.get(id(table))
    if kept is None:
        return function(table)
    # The comparison takes as long as predicting one row, so it waits until a kernel needs it.
    if kept.may_be_edited:
        if kept.snapshot != [table.shape, *_buffers(table)]:
            kept.results = {}
            kept.snapshot = [table.shape, *map(bytearray, _buffers(table))]
        kept.may_be_edited = False
    results = kept.results
    if function not in results:
        result = function(table)
        # A table that its own entry held would never be freed.
        results[function] = None if result is table else result
        if result is not table:
            keep_derived(result, may_be_edited=False)
    return table if results[function] is None else results[function]


def _buffers(table: Table) -> list[memoryview]:
    """A bytearray compares itself with these at the speed of memory, and with no temporary array."""
    arrays = [table.data, table.indices, table.indptr] if issparse(table) else [table]
    return [np.ascontiguousarray(array).data for array in arrays]
