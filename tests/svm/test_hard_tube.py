"""KernelSVR(C=np.inf): the flattest function that keeps every target inside the tube."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from sklearn_foundations import KernelSVR, PathSearchCV
from tests.oracles import gaussian


def smooth(n, d=2):
    X = np.random.default_rng(0).normal(size=(n, d))
    return X, 3.0 + np.sin(X.sum(axis=1))


@pytest.mark.parametrize("n", [30, 500])
@pytest.mark.parametrize("solver", ["auto", "qp"])
def test_it_is_the_model_of_svr_and_its_certificate_brackets_the_optimum(n, solver):
    X, y = smooth(n)
    peer = SVR(C=1e9, gamma=0.5, tol=1e-8).fit(X, y)
    beta = peer.dual_coef_[0]
    optimum = 0.5 * beta @ gaussian(peer.support_vectors_, peer.support_vectors_) @ beta
    model = KernelSVR(C=np.inf, gamma=0.5, solver=solver).fit(X, y)
    assert_allclose(model.predict(X), peer.predict(X), atol=3e-3)
    assert np.abs(model.predict(X) - y).max() <= 0.1
    assert model.certificate_.converged
    assert 0.99 * optimum < model.certificate_.dual <= optimum * (1 + 1e-6)
    assert optimum * (1 - 1e-6) <= model.certificate_.primal < 1.01 * optimum


def test_without_a_tube_it_interpolates():
    X, y = smooth(20, d=5)
    model = KernelSVR(C=np.inf, epsilon=0, tol=1e-8).fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-8)
    assert model.certificate_.converged


def test_a_tube_that_only_just_holds_the_targets_is_found():
    model = KernelSVR(C=np.inf, epsilon=0.5, kernel="linear").fit([[0], [0], [1], [1]], [0, 1, 2, 3])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [2.0, 0.5], atol=2e-3)


@pytest.mark.parametrize("n", [30, 3000])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_targets_that_no_tube_holds_are_refused(n, kernel):
    X = np.random.default_rng(0).normal(size=(n, 1)).round(1)
    with pytest.raises(ValueError, match=r"no function comes within epsilon=0\.1 .* Use a finite C"):
        KernelSVR(C=np.inf, kernel=kernel).fit(X, np.arange(n) % 7)


def test_a_search_can_end_its_path_there():
    X, y = smooth(90)
    ours, theirs = (
        search(KernelSVR(tol=1e-7), {"C": [1, 10, np.inf]}, cv=3).fit(X, y).cv_results_["mean_test_score"]
        for search in (PathSearchCV, GridSearchCV)
    )
    assert_allclose(ours, theirs, atol=1e-5)
