"""Conformal intervals, whose width follows a fitted spread of the held-out errors."""

import math
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_predict

from sklearn_foundations._core.deadlines import Deadline
from sklearn_foundations._core.types import Table, Vector
from sklearn_foundations.auto._folds import Split
from sklearn_foundations.svm import KernelSVR

#: No further fold is fitted once so many rows have been held out, and no more are used.
MOST_ERRORS = 3000
#: The spread is this quantile of the errors' sizes, at this C, and at least this share of their mean.
SPREAD_QUANTILE = 0.7
SPREAD_C = 0.5
LEAST_SPREAD = 0.3


def calibrate(
    model: Any,
    features: Table,
    y: Vector,
    splits: list[Split],
    rng: np.random.RandomState,
    deadline: Deadline,
) -> tuple[KernelSVR, Vector]:
    """Return a model of the spread, and the held-out errors over it in rising order, in the SVM's units."""
    svm = model.regressor
    targets = model.transformer_.transform(y[:, None])[:, 0]
    rows = np.arange(0)
    errors = np.zeros(0)
    for train, test in splits:
        has_time = len(rows) == 0 or deadline.seconds_left > (svm.max_time or 0.0)
        if len(rows) < MOST_ERRORS and has_time:
            predicted = clone(svm).fit(features[train], targets[train]).predict(features[test])
            rows = np.append(rows, test)
            errors = np.append(errors, np.abs(predicted - targets[test]))
    some = rng.permutation(len(rows))[:MOST_ERRORS]
    held_out = features[rows[some]]
    sizes = errors[some] / (errors.mean() or 1.0)
    # A feature that hardly moves the target may still move its noise.
    kernel = clone(svm.kernel).set_params(gamma=0.5 * (svm.kernel.gamma + np.mean(svm.kernel.gamma)))
    spread = KernelSVR(kernel=kernel, C=SPREAD_C, epsilon=0.0, quantile=SPREAD_QUANTILE)
    # A spread that had seen an error would make it look more usual than a new one is.
    folds = KFold(min(5, len(sizes)))
    unseen = cross_val_predict(spread, held_out, sizes, cv=folds) if len(sizes) > 1 else sizes
    return spread.fit(held_out, sizes), np.sort(errors[some] / np.maximum(unseen, LEAST_SPREAD))


def half_widths(spread: KernelSVR, ratios: Vector, features: Table, coverage: float) -> Vector:
    rank = math.ceil(round((len(ratios) + 1) * coverage, 9))
    if rank > len(ratios):
        raise ValueError(
            f"This model holds {len(ratios):,} held-out errors, which can vouch for a coverage of at most "
            f"{len(ratios)}/{len(ratios) + 1}; got {coverage}. Ask for less, or fit on more rows."
        )
    return ratios[max(rank, 1) - 1] * np.maximum(spread.predict(features), LEAST_SPREAD)
