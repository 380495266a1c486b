"""A pandas frame as arrays and names, which skops can store and any version of pandas can read back."""

from typing import Any

import numpy as np

FRAME = "columns of a pandas frame"
#: The types that their name describes in full, and whose values are Python's own.
NAMED_TYPES = ("Int", "UInt", "Float", "boolean", "str")


def stored(value: Any) -> Any:
    """Replace a frame, alone or in a tuple. Its index is dropped."""
    if type(value) is tuple:
        return tuple(map(stored, value))
    if not (type(value).__name__ == "DataFrame" and type(value).__module__.startswith("pandas")):
        return value
    return {FRAME: [(name, _stored_column(column)) for name, column in value.items()]}


def restored(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(restored, value))
    if not (type(value) is dict and FRAME in value):
        return value
    import pandas as pd

    frame = pd.concat([_restored_column(**column) for _, column in value[FRAME]], axis=1)
    return frame.set_axis([name for name, _ in value[FRAME]], axis=1)


def _stored_column(column: Any) -> dict[str, Any]:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return {"values": column.to_numpy()}
    if dtype.name == "category":
        categories = _stored_column(dtype.categories.to_series())
        return {"values": column.cat.codes.to_numpy(), "categories": categories, "ordered": dtype.ordered}
    if dtype.name.startswith(NAMED_TYPES) and not dtype.name.startswith("struct"):
        return {"values": column.to_numpy(object, na_value=None), "dtype": dtype.name}
    return {"values": column.array}


def _restored_column(
    values: Any, dtype: str | None = None, categories: dict[str, Any] | None = None, ordered: bool = False
) -> Any:
    import pandas as pd

    if categories is not None:
        values = pd.Categorical.from_codes(values, pd.Index(_restored_column(**categories)), ordered)
    return pd.Series(values, dtype=dtype or values.dtype)
