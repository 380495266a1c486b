"""From a table as users hold it to an array of floats, which scikit-learn's steps can take."""

import warnings
from collections import Counter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sklearn_foundations._core.types import Matrix
from sklearn_foundations.auto._cells import as_numbers, as_text, columns_in, kind_of

#: A category needs so many rows to be told from the other rare ones, or in a small table one in a hundred.
LEAST_ROWS = 5
RARE = -1
#: A date also gives its place in each of these cycles, in days.
CYCLES = (1.0, 7.0, 365.2425)


class TableReader(TransformerMixin, BaseEstimator):
    """Turn each column into floats: a number as it is, a category into a code, and a date into four numbers.

    Those are the days since 1970, and the places in the day, the week and the year. Rare categories share
    one code with those that were never seen.

    Attributes
    ----------
    kinds_ : list of str
        "number", "date" or "category", for each column.
    codes_ : list of dict
        For each column, the code of each category.
    column_of_feature_ : ndarray
        The column that each feature comes from.
    """

    def fit(self, X: Any, y: object = None) -> Self:
        """Find each column's kind and categories."""
        columns = self._columns(X, reset=True)
        self.kinds_ = [kind_of(cells, name) for name, cells in columns]
        self.codes_ = [
            _codes(cells, name) if kind == "category" else {}
            for (name, cells), kind in zip(columns, self.kinds_, strict=True)
        ]
        widths = [1 + len(CYCLES) if kind == "date" else 1 for kind in self.kinds_]
        self.column_of_feature_ = np.arange(len(widths)).repeat(widths)
        return self

    def transform(self, X: Any) -> Matrix:
        """Return the floats, with NaN for a missing number or date."""
        check_is_fitted(self)
        features = []
        for (name, cells), kind, codes in zip(self._columns(X), self.kinds_, self.codes_, strict=True):
            if kind == "category":
                features.append(np.array([codes.get(text, RARE) for text in as_text(cells)], np.float64))
                continue
            numbers = as_numbers(cells, name)
            features.append(numbers)
            if kind == "date":
                # Libraries round the same instant differently, which must not move it round a cycle.
                features += [np.round(np.round(numbers, 8) % cycle, 8) for cycle in CYCLES]
        return np.column_stack(features)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the name of each feature's column, with its cycle if it has one."""
        default = getattr(self, "feature_names_in_", [f"x{column}" for column in range(len(self.kinds_))])
        names = zip(default if input_features is None else input_features, self.kinds_, strict=True)
        suffixes = ("", "_of_day", "_of_week", "_of_year")
        return np.array(
            [name + end for name, kind in names for end in suffixes[: 4 if kind == "date" else 1]], object
        )

    def _columns(self, X: Any, reset: bool = False) -> list[tuple[str, Any]]:
        table = X if hasattr(X, "shape") else np.asarray(X, dtype=object)
        validate_data(self, table, skip_check_array=True, reset=reset)
        names = getattr(table, "columns", range(table.shape[1]))
        return list(zip(map(repr, names), columns_in(table), strict=True))


def _codes(cells: Any, name: str) -> dict[str | None, int]:
    counts = Counter(as_text(cells))
    least = min(LEAST_ROWS, max(len(cells) // 100, 2))
    common = sorted((text for text, count in counts.items() if count >= least), key=repr)
    if not set(common) - {None}:
        warnings.warn(
            f"The column {name} is not used, because its values hardly repeat. If it is free text, turn it "
            "into features first, as with TfidfVectorizer; if it is an identifier, drop it.",
            UserWarning,
            stacklevel=2,
        )
    return {text: code for code, text in enumerate(common)}
