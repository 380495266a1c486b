"""The steps from a table of floats, in which some columns are codes, to features of comparable size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    Normalizer,
    OneHotEncoder,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)

from sklearn_foundations._core.types import Indices, Mask, Matrix, Table

MOST_LEVELS = 20
MOST_QUANTILES = 200
#: A category's mean is drawn towards the mean of all, as if it had so many more rows.
PRIOR_ROWS = 20.0


class CategoryMeans(TargetEncoder):
    """A ``TargetEncoder`` without cross-fitting, whose random folds would make a fit unrepeatable.

    It relies on its smoothing instead, and on rare categories having been joined.
    """

    def fit_transform(self, X: Any, y: Any) -> Matrix:
        """Fit, and encode the same rows."""
        return self.fit(X, y).transform(X)

    @property
    def column_of_feature_(self) -> Indices:
        return np.arange(self.n_features_in_).repeat(len(self.encodings_) // self.n_features_in_)


def encoder_for(table: Table, y: NDArray[Any], is_code: Mask, numbers: str, categories: str) -> Any:
    """Return it unfitted. Classes come as integers, and real targets as floats."""
    # These load much of scikit-learn, which would slow every import of the package by a fifth.
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer

    if numbers == "unit length":
        return Normalizer()
    if numbers == "as given":
        return Pipeline([("keep", "passthrough")])
    has_missing = bool(np.isnan(table).any())
    imputer = SimpleImputer(strategy="median", add_indicator=has_missing, keep_empty_features=True)
    steps: list[tuple[str, Any]] = [("impute", imputer)]
    if numbers == "quantiles":
        steps.append(("rank", QuantileTransformer(n_quantiles=min(MOST_QUANTILES, len(y)), subsample=None)))
    of_numbers = Pipeline([*steps, ("scale", StandardScaler())])
    if not is_code.any():
        return of_numbers
    coded = np.flatnonzero(is_code)
    n_levels = np.array([len(np.unique(table[:, column])) for column in coded])
    has_means = n_levels > (2 if categories == "means" else MOST_LEVELS)
    has_levels = ~has_means if categories == "means" else n_levels > 1
    target_type = "continuous" if y.dtype.kind == "f" else "auto"
    means = CategoryMeans(target_type=target_type, smooth=PRIOR_ROWS)
    levels = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MOST_LEVELS, sparse_output=False
    )
    return ColumnTransformer(
        [
            ("numbers", of_numbers, np.flatnonzero(~is_code).tolist()),
            ("levels", levels, coded[has_levels | (n_levels == 1)].tolist()),
            ("means", Pipeline([("encode", means), ("scale", StandardScaler())]), coded[has_means].tolist()),
        ]
    )
