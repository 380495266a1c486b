"""Parameters as users really give them."""

import inspect
from contextlib import suppress
from numbers import Integral, Real

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.validation import has_fit_parameter

import sklearn_foundations
from sklearn_foundations import (
    KernelFeatures,
    KernelSVC,
    KernelSVCCV,
    LeastSquaresRegressor,
    LinearSVMClassifier,
    LinearSVMRegressor,
    LogisticClassifier,
    PLAClassifier,
    PocketClassifier,
    kernels,
)
from sklearn_foundations.kernels import RBF, Kernel, OnColumns, Polynomial, Spectrum
from tests.oracles import blobs, clusters, gaussian, output

pytestmark = pytest.mark.filterwarnings("ignore:PLA still makes mistakes", "ignore:The best candidate lies")

X, y = blobs(0, n=60, d=3)
TOL = 2.0**-10
MODELS = [
    KernelSVC(solver="qp", max_iter=50, tol=TOL, cache_size=100),
    KernelSVC(C=100, kernel="poly", gamma=0.5, coef0=1.0, max_iter=127, tol=TOL, cache_size=100),
    KernelSVC(kernel=0.5 * Polynomial(degree=2, gamma=1, coef0=1), tol=TOL, cache_size=0.5),
    KernelSVCCV(Cs=2, cv=2, n_jobs=2, max_iter=127, tol=TOL, cache_size=100),
    PLAClassifier(
        max_updates=127, learning_rate=0.5, order="random", random_state=1, kernel="rbf", cache_size=100
    ),
    LinearSVMClassifier(C=2, intercept_scaling=0.5, max_iter=127, tol=TOL),
    LinearSVMRegressor(C=2, epsilon=0.25, max_iter=127, tol=TOL),
    LogisticClassifier(l1_ratio=0.5, max_iter=127, tol=TOL, cache_size=100),
    PocketClassifier(max_updates=127, random_state=1, cache_size=100),
    LogisticClassifier(C=2, max_iter=127, tol=TOL, cache_size=100),
    LogisticClassifier(
        solver="sgd", learning_rate=2.0**-6, max_iter=127, tol=TOL, random_state=1, cache_size=100
    ),
    LeastSquaresRegressor(
        alpha=0.5, kernel=KernelFeatures(RBF(gamma=0.125), max_rank=127, tol=TOL), cache_size=100
    ),
    KernelFeatures("sigmoid", max_rank=127, tol=TOL, negative="clip"),
    KernelFeatures(Spectrum(k=2), max_rank=127, tol=TOL),
]


@pytest.mark.parametrize(
    ("integer", "real"), [(np.int64, np.float32), (np.int8, np.float16), (np.uint64, np.longdouble)]
)
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_numpy_scalars_give_the_model_of_pythons(model, integer, real):
    kinds = {bool: np.bool_, Integral: integer, Real: real, str: np.str_}
    scalars = {
        name: next(scalar(value) for kind, scalar in kinds.items() if isinstance(value, kind))
        for name, value in model.get_params().items()
        if isinstance(value, tuple(kinds))
    }
    rows, labels = clusters(0, n=300, n_classes=3)
    rows = [repr(row.round(1)) for row in rows] if isinstance(model.kernel, Spectrum) else rows
    found = output(clone(model).set_params(**scalars).fit(rows, labels), rows)
    assert_array_equal(found, output(clone(model).fit(rows, labels), rows), strict=True)


class Weighted(Kernel):
    def __init__(self, holder=None):
        self.holder = holder

    def __call__(self, A, B):
        return gaussian(
            A, B, self.holder[0][0] if isinstance(self.holder, list | dict) else self.holder.sum().sum()
        )


class ShallowResolve(Weighted):
    def resolve(self, X, sample_weight=None):
        return type(self)(self.holder)


@pytest.mark.parametrize("kind", [Weighted, ShallowResolve, lambda holder: RBF() + ShallowResolve(holder)])
@pytest.mark.parametrize("make", [list, lambda rows: {0: rows[0]}, np.array, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("learner", [KernelSVC, LogisticClassifier])
def test_a_fitted_kernel_shares_no_container_with_the_given_one(learner, make, kind):
    holder = make([[0.5]])
    model = learner(kernel=kind(holder)).fit(X, y)
    expected = model.decision_function(X)
    if isinstance(holder, list | dict):
        holder[0][0] = 9.0
    else:
        getattr(holder, "iloc", holder)[0, 0] = 9.0
    assert_array_equal(model.decision_function(X), expected)
    assert not np.allclose(model.fit(X, y).decision_function(X), expected)


class FrozenDict(dict):
    def __setitem__(self, key, value):
        raise TypeError("This mapping is immutable.")


class CopiesAsItself(FrozenDict):
    def __copy__(self):
        return self


@pytest.mark.parametrize("holder", [FrozenDict({0: [0.5]}), CopiesAsItself({0: [0.5]})])
def test_a_kernel_may_hold_an_immutable_mapping(holder):
    found = KernelSVC(kernel=Weighted(holder), tol=1e-8).fit(X, y).decision_function(X)
    assert_allclose(found, SVC(gamma=0.5, tol=1e-8).fit(X, y).decision_function(X), atol=1e-5)


def test_a_fitted_kernel_keeps_the_class_of_a_list():
    class Widths(list):
        pass

    holder = Widths([[0.5]])
    kept = KernelSVC(kernel=Weighted(holder)).fit(X, y).kernel_.holder
    holder[0][0] = 9.0
    assert (type(kept), kept) == (Widths, [[0.5]])


class BehindProperty(Weighted):
    holder = property(lambda self: self._kept, lambda self, value: setattr(self, "_kept", value))


class CopiedByProperty(Weighted):
    holder = property(lambda self: list(self._holder), lambda self, value: setattr(self, "_holder", value))


@pytest.mark.parametrize("kind", [BehindProperty, CopiedByProperty])
def test_a_fitted_kernel_shares_no_list_that_is_kept_behind_a_property(kind):
    holder = [[0.5]]
    model = KernelSVC(kernel=kind(holder)).fit(X, y)
    holder[0][0] = 9.0
    assert model.kernel_.holder == [[0.5]]


@pytest.mark.parametrize("wrap", [lambda columns: columns, lambda columns: lambda X: columns])
def test_a_fitted_kernel_keeps_its_own_list_of_columns(wrap):
    columns = [0, 1]
    model = KernelSVC(kernel=2 * OnColumns(RBF(), wrap(columns))).fit(X, y)
    columns[0] = 2
    assert model.kernel_.k2.columns == [0, 1]


@pytest.mark.parametrize("module", [sklearn_foundations, kernels])
def test_pythons_errors_name_no_private_class(module):
    for kind in filter(inspect.isclass, map(vars(module).get, module.__all__)):
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            if method.__module__.startswith("sklearn_foundations") and not name.startswith("_"):
                assert not method.__qualname__.startswith("_")
        if inspect.isfunction(kind.__init__):
            with pytest.raises(TypeError, match=rf"^{kind.__name__}\b"):
                kind(unheard_of=1)


def test_weights_are_routed_unasked_wherever_they_are_to_svc(estimator):
    def routed(model):
        with config_context(enable_metadata_routing=True), suppress(UnsetMetadataPassedError):
            return output(make_pipeline(clone(model)).fit(X, y, sample_weight=weights), X)

    weights = np.arange(60) % 3
    if not has_fit_parameter(estimator, "sample_weight"):
        with pytest.raises(TypeError, match="sample_weight"):
            routed(estimator)
    elif routed(SVC()) is None:
        assert routed(estimator) is None
    else:
        assert_array_equal(routed(estimator), output(estimator.fit(X, y, sample_weight=weights), X))
