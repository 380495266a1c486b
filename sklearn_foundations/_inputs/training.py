"""The rows that a model learns from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_foundations._core.types import Indices, Samples, Vector
from sklearn_foundations._inputs.labels import (
    MOST_CLASSES,
    ClassWeight,
    as_weights,
    class_weights,
    encode_labels,
    require_two_classes,
)
from sklearn_foundations._inputs.merging import group_equal_rows
from sklearn_foundations._inputs.samples import count


@dataclass(frozen=True)
class TrainingRows:
    """The distinct (sample, label) rows that have weight, and the way back to the user's rows."""

    #: All the user's rows, checked.
    samples: Samples
    #: For each class: its label, its total weight, and its factor from ``class_weight``. Rows without labels
    #: are all of one class.
    classes: NDArray[Any]
    class_totals: Vector
    class_weight: Vector
    #: For each merged row: a user's row that equals it, its position in `classes`, and its total weight.
    originals: Indices
    labels: Indices
    weights: Vector
    #: For each of the user's rows: its merged row, and its share of that row's weight (0 if it has none).
    merged_row: Indices
    shares: Vector
    #: For each merged row of a regression.
    targets: Vector | None = None

    @property
    def loss_weights(self) -> Vector:
        """What each merged row's loss is multiplied by."""
        return self.weights * self.class_weight[self.labels]

    def merged(self) -> "TrainingRows":
        """Merge the equal rows among these, which must not have been merged before."""
        labels = self.labels[self.merged_row]
        weights = self.weights[self.merged_row] * self.shares
        targets = None if self.targets is None else self.targets[self.merged_row]
        keys = labels if targets is None else np.unique(targets, return_inverse=True)[1]
        order, is_new = group_equal_rows(self.samples, keys, weights)
        merged_row = np.zeros(len(labels), dtype=np.intp)
        merged_row[order] = np.cumsum(is_new) - 1
        totals = np.bincount(merged_row[order], weights[order]).astype(np.float64)
        originals = order[is_new]
        return replace(
            self,
            originals=originals,
            labels=labels[originals],
            weights=totals,
            merged_row=merged_row,
            shares=weights / totals[merged_row],
            targets=None if targets is None else targets[originals],
        )

    def weighted(self, class_weight: ClassWeight, user: str) -> "TrainingRows":
        totals = np.bincount(self.labels, self.weights, len(self.classes)).astype(np.float64)
        factors = class_weights(class_weight, self.classes, totals)
        require_two_classes(self.classes, factors * totals, user)
        return replace(self, class_weight=factors)


def training_rows(
    samples: Samples,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    user: str,
    merge: bool = True,
    most_classes: int = MOST_CLASSES,
) -> TrainingRows:
    """Check the labels and weights, drop the rows without weight and, if asked, merge equal rows."""
    classes, labels = encode_labels(y, count(samples), user, most_classes)
    rows = _rows_with_weight(samples, classes, labels, sample_weight)
    require_two_classes(classes, rows.class_totals, user)
    return rows.merged() if merge else rows


def rows_with_targets(
    samples: Samples, targets: Vector, sample_weight: ArrayLike | None, merge: bool
) -> TrainingRows:
    """Likewise for real targets."""
    rows = _rows_with_weight(samples, np.zeros(1), np.zeros(len(targets), dtype=np.intp), sample_weight)
    rows = replace(rows, targets=targets[rows.originals])
    return rows.merged() if merge else rows


def _rows_with_weight(
    samples: Samples, classes: NDArray[Any], labels: Indices, sample_weight: ArrayLike | None
) -> TrainingRows:
    weights = as_weights(sample_weight, len(labels))
    totals = np.bincount(labels, weights).astype(np.float64)
    by_class = (classes, totals, np.ones(len(classes)))
    if weights.all():
        everyone = np.arange(len(labels))
        return TrainingRows(
            samples, *by_class, everyone, labels, weights.copy(), everyone, np.ones(len(labels))
        )
    has_weight = weights > 0.0
    kept = np.flatnonzero(has_weight)
    positions = np.maximum(np.cumsum(has_weight) - 1, 0)
    by_row = (kept, labels[kept], weights[kept])
    return TrainingRows(samples, *by_class, *by_row, positions, has_weight.astype(np.float64))
