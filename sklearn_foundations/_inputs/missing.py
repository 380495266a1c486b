"""Refusing missing and infinite values, with the place where they are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sklearn_foundations._core.types import Mask, Samples

MAX_COLUMNS_NAMED = 8


class Place(NamedTuple):
    """The rows that hold some values, and the names or positions of their columns. Either may be empty."""

    rows: Sequence[int]
    columns: Sequence[Any]

    def __str__(self) -> str:
        columns = [f"in the columns {list(self.columns[:MAX_COLUMNS_NAMED])}"] if self.columns else []
        return ", first ".join([*columns, f"in row {min(self.rows)}"] if self.rows else columns)


class LocatedError(ValueError):
    """An error whose message may name a place in a table."""

    def __init__(self, message: str, place: object = None) -> None:
        super().__init__(message)
        self.place = place


@contextmanager
def renumbered(rows: Any = None, columns: Callable[[], Any] | None = None) -> Iterator[None]:
    """Make an error about some `rows`, or some `columns()`, of a table name their positions in the whole."""
    try:
        yield
    except LocatedError as error:
        # A user's kernel may have raised it about a table of its own, which can be larger.
        with suppress(IndexError):
            if isinstance(old := error.place, Place):
                error.place = Place(
                    old.rows if rows is None else [int(rows[row]) for row in old.rows],
                    old.columns if columns is None else sorted(map(columns().item, old.columns)),
                )
                error.args = (str(error).replace(str(old), str(error.place)),)
        raise


def refuse_unreadable(values: object, name: str) -> None:
    """Raise for a container whose conversion to an array would hide its missing values, or give no values."""
    refuse_lazy(values, name)
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has missing (masked) values. Impute them, or drop their rows.")


def refuse_lazy(values: object, name: str) -> None:
    if hasattr(type(values), "collect"):
        raise TypeError(f"{name} is a lazy frame, whose rows have not been computed. Pass {name}.collect().")


def refuse_missing(
    values: Samples, name: str, column_names: Sequence[object] | None = None, only_infinite: bool = False
) -> None:
    """Raise if an array, a sparse matrix or a list holds NaN, None, NA, NaT or an infinite number."""
    entries = values.data if sparse.issparse(values) else values
    is_bad = _are_unusable(entries, only_infinite)
    if not is_bad.any():
        return
    places = (
        [axis[is_bad] for axis in values.tocoo().coords] if sparse.issparse(values) else np.nonzero(is_bad)
    )
    first = entries[places[0][0]] if isinstance(entries, list) else entries[is_bad][0]
    columns = np.unique(places[1]).tolist() if len(places) == 2 else []
    names = range(max(columns, default=0) + 1) if column_names is None else list(column_names)
    place = Place(np.unique(places[0]).tolist(), [names[column] for column in columns])
    fault = "infinity" if _is_unusable(first, only_infinite=True) else "NaN or another missing value"
    message = f"Input {name} contains {fault} {place}. Impute such values, or drop their rows."
    raise LocatedError(message, place)


def has_missing(sample: Any) -> bool:
    """Say whether one sample is a missing value, or is a row or a series that holds one."""
    if isinstance(sample, list | tuple | dict):
        return any(map(has_missing, sample.values() if isinstance(sample, dict) else sample))
    if sparse.issparse(sample) or hasattr(sample, "__array__"):
        return bool(
            _are_unusable(sample.data if sparse.issparse(sample) else np.asarray(sample), False).any()
        )
    return _is_unusable(sample, False)


def _are_unusable(entries: list[object] | NDArray[Any], only_infinite: bool) -> Mask:
    if isinstance(entries, list):
        return np.array([_is_unusable(entry, only_infinite) for entry in entries], dtype=bool)
    if entries.dtype == object:
        return _are_unusable(entries.ravel().tolist(), only_infinite).reshape(entries.shape)
    if entries.dtype.kind not in "fcmM":
        return np.zeros(0, dtype=bool)
    return np.isinf(entries) if only_infinite else ~np.isfinite(entries)


def _is_unusable(value: object, only_infinite: bool) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isinf(value) if only_infinite else not np.isfinite(value))
    return not only_infinite and (value is None or type(value).__name__ in ("NAType", "NaTType"))
