"""The learners of a first course in machine learning, for scikit-learn."""

from sklearn_foundations.kernels._features import KernelFeatures
from sklearn_foundations.linear import (
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LogisticClassifier,
    PLAClassifier,
    PocketClassifier,
)
from sklearn_foundations.svm import Certificate, KernelSVC, KernelSVCCV

__version__ = "0.1.0"
__all__ = [
    "Certificate",
    "KernelFeatures",
    "KernelSVC",
    "KernelSVCCV",
    "LeastSquaresClassifier",
    "LeastSquaresRegressor",
    "LogisticClassifier",
    "PLAClassifier",
    "PocketClassifier",
]
