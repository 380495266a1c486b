"""One column of a table, from any library, as numbers, dates or text."""

import datetime
import re
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_foundations._inputs.missing import has_missing

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
NUMBER_TYPES = (Real, Decimal, np.bool_)
EPOCH = datetime.datetime(1970, 1, 1)
DAY = datetime.timedelta(days=1)


def columns_in(table: Any) -> list[NDArray[Any]]:
    """A column of categories comes as text, even if they are numbers."""
    if not hasattr(table, "columns"):
        return list(table.T)
    columns = table.get_columns() if hasattr(table, "get_columns") else [one for _, one in table.items()]
    return [
        np.array(as_text(np.array(one.to_list(), dtype=object)), dtype=object)
        if str(one.dtype) == "category"
        else np.asarray(one.to_numpy())
        for one in columns
    ]


def kind_of(cells: NDArray[Any], name: str) -> str:
    if cells.dtype.kind in "biufmM":
        return "date" if cells.dtype.kind == "M" else "number"
    known = [cell for cell in cells.tolist() if not is_missing(cell)]
    if all(isinstance(cell, (*NUMBER_TYPES, datetime.timedelta)) for cell in known):
        return "number"
    if all(_as_date(cell) for cell in known):
        return "date"
    for cell in known:
        if not isinstance(cell, (*NUMBER_TYPES, str, bytes, datetime.date, datetime.time)):
            raise TypeError(
                f"The column {name} holds a {type(cell).__name__}, but each cell of the argument must be a "
                "string, a date or a number. Drop that column, or convert it."
            )
    return "category"


def is_missing(cell: Any) -> bool:
    """Infinity is refused later, by its name."""
    return (
        not isinstance(cell, str | list | tuple | dict)
        and has_missing(cell)
        and str(cell).lstrip("-") != "inf"
    )


def as_text(cells: NDArray[Any]) -> list[str | None]:
    """A missing cell can turn a column of whole numbers into floats, so 1.0 is written as 1."""
    plain = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells.tolist())
    return [None if is_missing(cell) else str(cell) for cell in plain]


def as_numbers(cells: NDArray[Any], name: str) -> NDArray[np.float64]:
    """Dates and durations are counted in days, and a missing cell is NaN."""
    if cells.dtype.kind in "mM":
        since = cells - np.datetime64("1970-01-01") if cells.dtype.kind == "M" else cells
        return since / np.timedelta64(1, "D")
    try:
        numbers = np.array(cells if cells.dtype.kind in "biuf" else list(map(_as_number, cells)), np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The column {name} held numbers or dates in fit, and now does not: {error}"
        ) from None
    if np.isinf(numbers).any():
        raise ValueError(f"The column {name} contains infinity. Replace it by a number, or by NaN.")
    return numbers


def _as_number(cell: Any) -> float:
    if is_missing(cell):
        return np.nan
    if date := _as_date(cell):
        return (date - EPOCH) / DAY
    return cell / DAY if isinstance(cell, datetime.timedelta) else float(cell)


def _as_date(cell: Any) -> datetime.datetime | None:
    """A time with a zone is given in UTC."""
    if isinstance(cell, str) and ISO_DATE.fullmatch(cell):
        with suppress(ValueError):
            cell = datetime.datetime.fromisoformat(cell)
    if isinstance(cell, datetime.datetime):
        return cell.replace(tzinfo=None) - (cell.utcoffset() or datetime.timedelta())
    return datetime.datetime.combine(cell, datetime.time()) if isinstance(cell, datetime.date) else None
