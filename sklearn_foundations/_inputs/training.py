"""The rows that a classifier learns from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_foundations._inputs.labels import as_weights, encode_labels, require_two_classes
from sklearn_foundations._inputs.merging import group_equal_rows
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._types import Indices, Samples, Vector


@dataclass(frozen=True)
class TrainingRows:
    """The distinct (sample, label) rows that have weight, and the way back to the user's rows."""

    classes: NDArray[Any]
    #: For each merged row: a user's row that equals it, its position in `classes`, and its total weight.
    originals: Indices
    labels: Indices
    weights: Vector
    #: For each of the user's rows: its merged row, and its share of that row's weight (0 if it has none).
    merged_row: Indices
    shares: Vector

    @cached_property
    def class_totals(self) -> Vector:
        return np.bincount(self.labels, self.weights, len(self.classes)).astype(np.float64)

    def merged(self, samples: Samples) -> "TrainingRows":
        """Merge the equal rows among these, which must not have been merged before."""
        labels, weights = self.labels[self.merged_row], self.weights[self.merged_row] * self.shares
        order, is_new = group_equal_rows(samples, labels, weights)
        merged_row = np.zeros(len(labels), dtype=np.intp)
        merged_row[order] = np.cumsum(is_new) - 1
        totals = np.bincount(merged_row[order], weights[order]).astype(np.float64)
        originals = order[is_new]
        return TrainingRows(
            self.classes, originals, labels[originals], totals, merged_row, weights / totals[merged_row]
        )


def training_rows(
    samples: Samples, y: ArrayLike | None, sample_weight: ArrayLike | None, user: str, merge: bool = True
) -> TrainingRows:
    """Check the labels and weights, drop the rows without weight and, if asked, merge equal rows."""
    classes, labels = encode_labels(y, count(samples), user)
    weights = as_weights(sample_weight, len(labels))
    has_weight = weights > 0.0
    kept = np.flatnonzero(has_weight)
    positions = np.maximum(np.cumsum(has_weight) - 1, 0)
    rows = TrainingRows(classes, kept, labels[kept], weights[kept], positions, has_weight.astype(np.float64))
    require_two_classes(classes, rows.class_totals, user)
    return rows.merged(samples) if merge else rows
