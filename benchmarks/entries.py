"""Counting the kernel entries that a fit computes."""

from typing import Any
from unittest.mock import patch

from sklearn_foundations._gram.tiled import TiledMatrix
from sklearn_foundations._solvers.dual import block


def entries_over_floor(model: Any, X: Any, y: Any) -> float:
    """Fit, and return the entries computed over n × n_SV, which is what the certificate alone needs."""
    sweep, triangle, smo, counts = TiledMatrix._sweep, TiledMatrix.each_lower_tile, block.smo, []

    def counted_sweep(matrix: TiledMatrix, rows: Any, columns: Any, task_at: Any) -> None:
        counts.append(len(rows) * len(columns))
        sweep(matrix, rows, columns, task_at)

    def counted_triangle(matrix: TiledMatrix, rows: Any, *others: Any) -> None:
        counts.append(len(rows) ** 2 // 2)
        triangle(matrix, rows, *others)

    def counted_smo(source: Any, rows: Any, slot_of: Any, *others: Any) -> bool:
        n_missing = (slot_of < 0).sum()
        succeeded = smo(source, rows, slot_of, *others)
        counts.append(int(n_missing - (slot_of < 0).sum()) * len(slot_of))
        return succeeded

    with (
        patch.multiple(TiledMatrix, _sweep=counted_sweep, each_lower_tile=counted_triangle),
        patch.object(block, "smo", counted_smo),
    ):
        model.fit(X, y)
    return sum(counts) / (len(y) * len(model.support_))
