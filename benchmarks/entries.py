"""Counting the kernel entries that a fit computes."""

from typing import Any
from unittest.mock import patch

from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._plan import dual


def entries_over_floor(model: Any, X: Any, y: Any) -> float:
    """Fit, and return the entries of tiles over n × n_SV, which is what the certificate alone needs.

    The rows that SMO asks for within a working set are not counted.
    """
    sweep, triangle, counts = KernelMatrix._sweep, KernelMatrix.each_lower_tile, []

    def counted_sweep(matrix: KernelMatrix, rows: Any, columns: Any, task_at: Any) -> None:
        counts.append(len(rows) * len(columns))
        sweep(matrix, rows, columns, task_at)

    def counted_triangle(matrix: KernelMatrix, rows: Any, *others: Any) -> None:
        counts.append(len(rows) ** 2 // 2)
        triangle(matrix, rows, *others)

    with (
        patch.multiple(KernelMatrix, _sweep=counted_sweep, each_lower_tile=counted_triangle),
        # The compiled loop would hide its products.
        patch.object(dual, "THREAD_COST", 0),
    ):
        model.fit(X, y)
    return sum(counts) / (len(y) * len(model.support_))
