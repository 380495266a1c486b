"""From the mistakes of perceptrons under a kernel to the weights of a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_foundations._core.types import Matrix
from sklearn_foundations._solvers.kernelised.perceptron import Mistakes
from sklearn_foundations.linear._feature_space import DualSpace
from sklearn_foundations.linear._paths import PathRecorder, path_attributes, require_room


def on_support(
    space: DualSpace, weights: Matrix, records: Sequence[Mistakes], keeps_path: bool
) -> tuple[DualSpace, Matrix, dict[str, Any]]:
    """Return the space of the rows that ever had a β, the weights there, and the attributes of the paths.

    A path on all rows would be mostly zeros, and too large.
    """
    is_used = np.any([record.weights[:-1] != 0.0 for record in records], axis=0)
    is_used |= np.any([record.counts for record in records], axis=0) | weights[:, :-1].any(axis=0)
    support = np.flatnonzero(is_used) if is_used.any() else np.arange(1)
    fitted = {}
    if keeps_path:
        require_room(8 * len(support) * max(int(record.counts.sum()) for record in records))
        fitted = path_attributes([PathRecorder(True, record.path(support)) for record in records])
    return space.on(support), weights[:, np.append(support, -1)], fitted
