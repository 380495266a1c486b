"""Published results, and agreement with SVC on public data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC
from tests.oracles import dual_objective, spectrum

BINARY_TASKS = {
    "spam": lambda y: y,
    "magic": lambda y: y,
    "letter": lambda y: y < 13,
    "mnist10k": lambda y: y % 2,
    "a9a": lambda y: y,
}


def sample(folder, name, n):
    with np.load(folder / f"{name}.npz") as arrays:
        X, y = arrays["X"], arrays["y"]
    rows = np.random.default_rng(0).permutation(len(y))[:n]
    X, y = X[rows].astype(float), y[rows]
    if name == "mnist10k":
        return X / 255, y
    return (X if name == "a9a" else StandardScaler().fit_transform(X)), y


@pytest.mark.parametrize(
    ("scaled", "C", "gamma", "n_right"), [(False, 1, 0.25, 2677), (True, 1, 0.25, 3846), (True, 2, 2, 3875)]
)
def test_svmguide1_results_of_hsu_chang_and_lin(data_folder, scaled, C, gamma, n_right):
    X, y = load_svmlight_file(str(data_folder / "guide/svmguide1"))
    X_test, y_test = load_svmlight_file(str(data_folder / "guide/svmguide1.t"))
    X, X_test = X.toarray(), X_test.toarray()
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    model = KernelSVC(C=C, gamma=gamma).fit(X, y)
    # The published counts are LIBSVM's at tol=1e-3, which does not settle a row that near the boundary. One
    # such row makes 3,846 out of the exact optimum's 3,845.
    margins = np.where(y_test == 1, 1, -1) * model.decision_function(X_test)
    surely_right, perhaps_right = (margins > 5e-4).sum(), (margins > -5e-4).sum()
    assert surely_right <= n_right <= perhaps_right <= surely_right + 1
    ours, theirs = (kind(C=C, gamma=gamma, tol=1e-8).fit(X, y) for kind in (KernelSVC, SVC))
    assert_array_equal(ours.predict(X_test), theirs.predict(X_test))
    if not scaled:
        assert model.certificate_.dual == pytest.approx(1061.529, abs=1e-3)


@pytest.mark.parametrize("solver", ["decomposition", "qp"])
def test_heart_scale_results_of_libsvm(data_folder, solver):
    X, y = load_svmlight_file(str(data_folder / "guide/heart_scale"))
    model = KernelSVC(gamma=1 / 13, solver=solver).fit(X, y)
    assert model.certificate_.dual == pytest.approx(100.8773, abs=1e-4)
    assert len(model.support_) == 132
    assert (np.abs(model.dual_coef_) == 1.0).sum() == 107
    assert (model.predict(X) == y).sum() == 234


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("name", BINARY_TASKS)
def test_dual_objective_is_that_of_a_tight_svc(data_folder, name, kernel):
    X, y = sample(data_folder, name, 1200 if name == "mnist10k" else 2500)
    y = BINARY_TASKS[name](y)
    theirs = SVC(kernel=kernel, tol=1e-6).fit(X, y)
    parameters = {"gamma": 1 / (X.shape[1] * X.var()), "coef0": 0.0}
    K = pairwise_kernels(theirs.support_vectors_, metric=kernel, filter_params=True, **parameters)
    ours = KernelSVC(kernel=kernel).fit(X, y)
    assert ours.certificate_.dual == pytest.approx(dual_objective(K, theirs.dual_coef_[0]), rel=1e-5)


@pytest.mark.parametrize("name", ["letter", "shuttle", "mnist10k"])
def test_multiclass_decision_values_are_those_of_svc(data_folder, name):
    X, y = sample(data_folder, name, 2000)
    settings = {"C": 10, "tol": 1e-7, "decision_function_shape": "ovo"}
    ours, theirs = (kind(**settings).fit(X[:1500], y[:1500]) for kind in (KernelSVC, SVC))
    assert_allclose(ours.decision_function(X[1500:]), theirs.decision_function(X[1500:]), atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("name", ["spam", "magic", "letter"])
def test_the_two_solvers_find_the_same_support_vectors(data_folder, name, kernel):
    X, y = sample(data_folder, name, 1000)
    tuned, textbook = (
        KernelSVC(kernel=kernel, solver=solver, tol=1e-7).fit(X, BINARY_TASKS[name](y))
        for solver in ("decomposition", "qp")
    )
    assert_array_equal(tuned.support_, textbook.support_)


def test_a_spectrum_function_cross_validates_on_raw_dna(data_folder):
    with np.load(data_folder / "splice.npz") as arrays:
        strings, y = arrays["X"][::4].tolist(), arrays["y"][::4]
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    ours = cross_val_score(KernelSVC(kernel=spectrum, C=0.01, tol=1e-6), strings, y, cv=folds)
    reference = SVC(kernel="precomputed", C=0.01, tol=1e-6, break_ties=True)
    assert_array_equal(ours, cross_val_score(reference, spectrum(strings, strings), y, cv=folds))
