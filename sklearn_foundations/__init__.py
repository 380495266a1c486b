"""The learners of a first course in machine learning, for scikit-learn."""

import copyreg as _copyreg
import sys as _sys
from functools import partial as _partial
from typing import Any as _Any

from sklearn_foundations import kernels
from sklearn_foundations._core.persistence import register_old_modules as _register_old_modules
from sklearn_foundations.auto import AutoSVC, AutoSVR
from sklearn_foundations.kernels._adapters import Symmetrised as _Symmetrised
from sklearn_foundations.kernels._features import KernelFeatures
from sklearn_foundations.linear import (
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LinearSVMClassifier,
    LinearSVMRegressor,
    LogisticClassifier,
    PLAClassifier,
    PocketClassifier,
)
from sklearn_foundations.search import KernelSVCCV, PathSearchCV
from sklearn_foundations.svm import (
    Certificate,
    KernelNuSVC,
    KernelNuSVR,
    KernelOneClassSVM,
    KernelSVC,
    KernelSVR,
)

__version__ = "0.2.0"

__all__ = [
    "AutoSVC",
    "AutoSVR",
    "Certificate",
    "KernelFeatures",
    "KernelNuSVC",
    "KernelNuSVR",
    "KernelOneClassSVM",
    "KernelSVC",
    "KernelSVCCV",
    "KernelSVR",
    "LeastSquaresClassifier",
    "LeastSquaresRegressor",
    "LinearSVMClassifier",
    "LinearSVMRegressor",
    "LogisticClassifier",
    "PLAClassifier",
    "PathSearchCV",
    "PocketClassifier",
]


def _new(module: str, name: str) -> object:
    """Return an instance of a public class, for a pickle to fill. Stored models call this by name."""
    return object.__new__(getattr(_sys.modules[module], name))


def _reduce(module: str, instance: object) -> tuple[_Any, _Any, _Any]:
    return _new, (module, type(instance).__name__), instance.__getstate__()


# A pickle names each class by its public module, so that files can move. Changing `__module__` would do that
# too, but would hide the source from `inspect`.
for _module in (_sys.modules[__name__], kernels):
    for _kind in map(vars(_module).get, _module.__all__):
        if isinstance(_kind, type):
            _copyreg.pickle(_kind, _partial(_reduce, _module.__name__))

_register_old_modules(__name__, globals() | vars(kernels) | {"Symmetrised": _Symmetrised})
