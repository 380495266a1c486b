"""Counting the kernel entries that a fit computes."""

from typing import Any
from unittest.mock import patch

from sklearn_foundations.kernels._matrices.tiled import TiledMatrix


def entries_over_floor(model: Any, X: Any, y: Any) -> float:
    """Fit, and return the entries computed over n × n_SV, which is what the certificate alone needs."""
    sweep, counts = TiledMatrix._sweep, []

    def counted(matrix: TiledMatrix, rows: Any, columns: Any, task_at: Any) -> None:
        counts.append(len(rows) * len(columns))
        sweep(matrix, rows, columns, task_at)

    with patch.object(TiledMatrix, "_sweep", counted):
        model.fit(X, y)
    return sum(counts) / (len(y) * len(model.support_))
