"""Models of a table that make their own choices, and the steps that they add to scikit-learn's."""

from sklearn_foundations.auto._encoding import CategoryMeans
from sklearn_foundations.auto._estimators import AutoSVC, AutoSVR
from sklearn_foundations.auto._reader import TableReader

__all__ = ["AutoSVC", "AutoSVR", "CategoryMeans", "TableReader"]
