"""The format of pickled estimators, and what they all inherit from scikit-learn."""

import inspect
import sys
from collections.abc import Mapping
from functools import lru_cache
from types import ModuleType
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import metadata_routing

from sklearn_foundations._core import frames

#: The layout of a pickle. A release that changes it must migrate older ones in `__setstate__`. Format 1
#: differs only in that it holds pandas frames as they are.
FORMAT_VERSION = 2

#: The private modules in which stored models look for these classes, wherever the classes are now.
OLD_MODULES = {
    "kernels._adapters": ("FunctionKernel", "Pointwise", "Symmetrised"),
    "kernels._algebra": ("Constant", "Normalized", "OnColumns", "Product", "Sum"),
    "kernels._distance": ("Laplacian", "RBF"),
    "kernels._dot_product": ("Linear", "Polynomial", "Sigmoid"),
    "kernels._features": ("KernelFeatures",),
    "kernels._histogram": ("Chi2", "Intersection", "Tanimoto"),
    "kernels._rkhs": ("KernelExpansion",),
    "kernels._strings": ("Spectrum",),
    "linear._least_squares": ("LeastSquaresClassifier", "LeastSquaresRegressor"),
    "linear._logistic": ("LogisticClassifier",),
    "linear._pla": ("PLAClassifier",),
    "linear._pocket": ("PocketClassifier",),
    "svm._certificate": ("Certificate",),
    "svm._classifier": ("KernelSVC",),
    "svm._search": ("KernelSVCCV",),
}

#: From scikit-learn 1.10 on, its own estimators request `sample_weight` by themselves. This makes ours do so.
_AutoRequests: Any = getattr(metadata_routing, "AutoRequestMixin", type("NoAutoRequests", (), {}))
_signature = lru_cache(inspect.signature)


def register_old_modules(package: str, classes: Mapping[str, type]) -> None:
    """Call this once the package's own modules are imported: a name that is still missing gets a new one."""
    for suffix, names in OLD_MODULES.items():
        path = f"{package}.{suffix}"
        module = sys.modules.setdefault(path, ModuleType(path))
        for name in names:
            setattr(module, name, classes[name])


def parameters_of(kind: type[BaseEstimator]) -> Mapping[str, inspect.Parameter]:
    return _signature(kind.__init__).parameters


class StoredParameters(BaseEstimator):
    """A pickle from before a parameter was added loads with that parameter's default."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for name, parameter in parameters_of(type(self)).items():
            if parameter.default is not parameter.empty and not hasattr(self, name):
                setattr(self, name, parameter.default)


class VersionedEstimator(_AutoRequests, StoredParameters):
    """An estimator whose `fit` records `_format_version`."""

    #: The fitted attributes that hold samples, which may be a frame.
    _sample_attributes: tuple[str, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {name: frames.stored(state[name]) for name in self._sample_attributes if name in state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("_format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {state['_format_version']}, and this "
                f"release reads formats up to {FORMAT_VERSION}. Upgrade sklearn-foundations."
            )
        current = {name: frames.restored(state[name]) for name in self._sample_attributes if name in state}
        if "_format_version" in state:
            current["_format_version"] = FORMAT_VERSION
        super().__setstate__(state | current)
