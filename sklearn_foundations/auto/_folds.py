"""The rows on which choices are made, and their folds."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, check_cv

from sklearn_foundations._core.types import Indices, Table
from sklearn_foundations._inputs.parameters import check_count

Split = tuple[Indices, Indices]


def splits_of(cv: Any, table: Table, y: NDArray[Any], groups: Any, rng: np.random.RandomState) -> list[Split]:
    """A number of folds deals the rows out in the order of their targets, so that the folds are alike."""
    if not isinstance(cv, Integral):
        return [(np.asarray(train), np.asarray(test)) for train, test in check_cv(cv).split(table, y, groups)]
    check_count(cv, "cv", least=2)
    if groups is not None:
        return list(GroupKFold(min(int(cv), len(np.unique(groups)))).split(table, y, groups))
    folds = np.empty(len(y), dtype=np.intp)
    folds[np.lexsort((rng.permutation(len(y)), y))] = np.arange(len(y)) % int(cv)
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


def within(splits: list[Split], sample: Indices, y: NDArray[Any]) -> list[Split]:
    """Keep the sample's rows. A class that a training part would lack gets one row there."""
    kept = []
    for whole_train, whole_test in splits:
        train = with_every_class(np.intersect1d(whole_train, sample), y)
        test = np.setdiff1d(np.intersect1d(whole_test, sample), train)
        if len(train) and len(test):
            kept.append((train, test))
    return kept


def with_every_class(rows: Indices, y: NDArray[Any]) -> Indices:
    if y.dtype.kind == "f":
        return rows
    classes, firsts = np.unique(y, return_index=True)
    return np.union1d(rows, firsts[~np.isin(classes, y[rows])])
