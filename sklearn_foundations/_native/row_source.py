"""How compiled code reads a symmetric kernel matrix. Each kind of source implements these functions."""

from typing import Any, TypeAlias

from sklearn_foundations._native.types import Indices, Reals, Vector

#: A named tuple, `PanelRows` or `StoredRows`, whose field `rows` is empty until it is restricted.
RowSource: TypeAlias = Any
#: A row that is written must have room for a multiple of so many entries.
ROW_PADDING = 64


def restricted(source: RowSource, rows: Indices) -> RowSource:
    """Return the source of the block K[rows, rows]. It spoils the last block of the same source."""
    raise TypeError("Only compiled code can read a row source.")


def write_row(block: RowSource, position: int, row: Reals) -> None:
    """Write one row of a block."""
    raise TypeError("Only compiled code can read a row source.")


def add_scores(
    source: RowSource, rows: Indices, columns: Indices, coefficients: Vector, sums: Vector
) -> None:
    """Add K[rows, columns] @ coefficients to `sums`. This too spoils the last block."""
    raise TypeError("Only compiled code can read a row source.")
