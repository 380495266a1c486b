"""Which of the user's columns each feature comes from, if every step works column by column."""

from collections import UserList
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion

from sklearn_foundations._core.types import Indices
from sklearn_foundations.theory._wrapped import flattened

#: Each makes the same number of features of every column, and keeps their order.
EVEN_STEPS = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.SplineTransformer,
    preprocessing.StandardScaler,
    preprocessing.TargetEncoder,
)


def owners_after(steps: list[Any], n_columns: int) -> Indices | None:
    """Return the column behind each feature that these steps make, or None if one may read several."""
    owners = np.arange(n_columns)
    for step in steps:
        own = _owners(step, len(owners))
        if own is None:
            return None
        owners = owners[own]
    return owners


def _owners(step: Any, n_columns: int) -> Indices | None:
    """Only these very classes count, since a subclass may do anything."""
    columns = np.arange(n_columns)
    kind = type(step)
    if hasattr(step, "column_of_feature_"):
        return step.column_of_feature_
    if kind in EVEN_STEPS:
        return columns.repeat(len(step.get_feature_names_out()) // n_columns)
    if kind is preprocessing.OneHotEncoder:
        return columns.repeat(_numbers_of_indicators(step))
    if kind is preprocessing.KBinsDiscretizer:
        return columns.repeat(1 if step.encode == "ordinal" else step.n_bins_)
    if kind is preprocessing.FunctionTransformer:
        return columns if step.func is None or isinstance(step.func, np.ufunc) else None
    if kind is SimpleImputer:
        # A column without any value in training is dropped.
        kept = np.flatnonzero(step.statistics_ == step.statistics_)
        kept = columns if len(step.get_feature_names_out()) - len(_flagged(step)) == n_columns else kept
        return np.append(kept, _flagged(step))
    if kind is MissingIndicator:
        return step.features_
    if isinstance(step, SelectorMixin):
        return step.get_support(indices=True)
    if kind is FeatureUnion:
        parts = [part for _, part in step.transformer_list if not _is_dropped(part)]
        return _joined([owners_after(flattened(part), n_columns) for part in parts])
    if kind is ColumnTransformer:
        return _joined([_owners_in_part(step, *part) for part in step.transformers_])
    return None


def _numbers_of_indicators(encoder: Any) -> Indices:
    counts = np.array([len(categories) for categories in encoder.categories_])
    for column, rare in enumerate(getattr(encoder, "infrequent_categories_", [])):
        counts[column] -= 0 if rare is None else len(rare) - 1
    if encoder.drop_idx_ is not None:
        counts -= [index is not None for index in encoder.drop_idx_]
    return counts


def _flagged(imputer: Any) -> Indices:
    return np.arange(0) if imputer.indicator_ is None else imputer.indicator_.features_


def _owners_in_part(step: Any, name: str, part: Any, chosen: Any) -> Indices | None:
    """Whatever reads a single column, such as a vectoriser of text, works column by column."""
    span = step.output_indices_[name]
    if span.stop == span.start:
        return np.arange(0)
    positions = _positions(step, chosen)
    if len(positions) == 1:
        return positions.repeat(span.stop - span.start)
    own = owners_after(flattened(part), len(positions))
    return None if own is None else positions[own]


def _positions(step: Any, chosen: Any) -> Indices:
    names = list(getattr(step, "feature_names_in_", ()))

    def position(key: Any) -> Any:
        return names.index(key) if isinstance(key, str) else key

    if isinstance(chosen, slice):
        # A slice of names includes its end.
        stop = names.index(chosen.stop) + 1 if isinstance(chosen.stop, str) else chosen.stop
        return np.arange(step.n_features_in_)[position(chosen.start) : stop : chosen.step]
    if isinstance(chosen, UserList):
        # scikit-learn 1.6 warns whoever reads the remainder's columns one by one.
        chosen = chosen.data
    keys = [chosen] if np.ndim(chosen) == 0 else list(chosen)
    return np.arange(step.n_features_in_)[np.array(list(map(position, keys)))]


def _is_dropped(part: Any) -> bool:
    return isinstance(part, str) and part == "drop"


def _joined(parts: list[Indices | None]) -> Indices | None:
    known = [part for part in parts if part is not None]
    return np.concatenate(known) if len(known) == len(parts) else None
