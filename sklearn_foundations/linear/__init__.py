"""The linear learners."""

from sklearn_foundations.linear._least_squares import LeastSquaresClassifier, LeastSquaresRegressor
from sklearn_foundations.linear._logistic import LogisticClassifier
from sklearn_foundations.linear._pla import PLAClassifier
from sklearn_foundations.linear._pocket import PocketClassifier
from sklearn_foundations.linear._svm import LinearSVMClassifier, LinearSVMRegressor

__all__ = [
    "LeastSquaresClassifier",
    "LeastSquaresRegressor",
    "LinearSVMClassifier",
    "LinearSVMRegressor",
    "LogisticClassifier",
    "PLAClassifier",
    "PocketClassifier",
]
