"""A warm start changes the work, and never the answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC, KernelSVR
from sklearn_foundations.kernels import OnColumns, Spectrum
from tests.oracles import blobs, clusters

X, y = clusters(0, n=300, n_classes=3)
OTHER_X, OTHER_Y = clusters(1, n=300, n_classes=3)
CHANGES = {
    "larger C": ({"C": 30.0}, X, y, None),
    "smaller C": ({"C": 0.03}, X, y, None),
    "gamma": ({"gamma": 3.0}, X, y, None),
    "kernel": ({"kernel": "linear"}, X, y, None),
    "class weights": ({"class_weight": {0: 0.1, 1: 5.0}}, X, y, None),
    "other rows": ({}, OTHER_X, OTHER_Y, None),
    "fewer rows and columns": ({}, X[:90, :1], y[:90], None),
    "more rows": ({}, np.vstack([X, OTHER_X, X]), np.concatenate([y, OTHER_Y, y]), None),
    "swapped labels": ({}, X, 2 - y, None),
    "fewer classes": ({}, X, y % 2, None),
    "weights": ({}, X, y, np.arange(300) % 3 * 2.0 + 1e-3),
}


@pytest.mark.parametrize("change", CHANGES)
def test_it_finds_svcs_optimum_whatever_has_changed(change):
    params, new_X, new_y, weights = CHANGES[change]
    params = {"gamma": 0.5, "tol": 1e-7, "decision_function_shape": "ovo", **params}
    model = KernelSVC(gamma=0.5, warm_start=True).fit(X, y).set_params(**params).fit(new_X, new_y, weights)
    expected = SVC(**params).fit(new_X, new_y, weights).decision_function(new_X)
    assert_allclose(model.decision_function(new_X), expected, atol=1e-3)
    assert model.certificate_.converged


def test_rows_that_lose_their_weight_lose_their_multipliers():
    weights = np.where((np.arange(300) % 2 == 0) & (y != 1), 1.0, 0.0)
    model = KernelSVC(warm_start=True, tol=1e-8).fit(X, y).fit(X, y, weights)
    assert_allclose(
        model.decision_function(X), KernelSVC(tol=1e-8).fit(X, y, weights).decision_function(X), atol=1e-6
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_same_problem_takes_no_step(n_classes):
    model = KernelSVC(warm_start=True).fit(X, y % n_classes)
    assert model.n_iter_.all()
    assert not model.fit(X, y % n_classes).n_iter_.any()


def test_the_next_c_takes_fewer_working_sets():
    rows, labels = blobs(0, n=4000)
    warm = KernelSVC(C=0.5, warm_start=True).fit(rows, labels).set_params(C=1.0).fit(rows, labels)
    cold = KernelSVC().fit(rows, labels)
    assert "a warm start" in warm.certificate_._methods
    assert warm.n_iter_[0] < cold.n_iter_[0]
    assert warm.certificate_.dual == pytest.approx(cold.certificate_.dual, rel=1e-6)


WORDS = ["".join(np.random.default_rng(seed).choice(list("abcd"), 9)) for seed in range(300)]
SHUFFLED = {
    "table": (KernelSVC(), X, y),
    "sparse": (KernelSVC(), sparse.csr_array(X), y),
    "strings": (KernelSVC(kernel=Spectrum(k=3)), np.array(WORDS), y),
    "some columns": (KernelSVC(kernel=OnColumns("rbf", [1])), pd.DataFrame(X), y),
    "repeats": (KernelSVC(), X.round(), y),
    "regression": (KernelSVR(), X, X[:, 0] + y),
}


@pytest.mark.parametrize("name", SHUFFLED)
def test_rows_keep_their_multipliers_in_any_order(name):
    model, samples, targets = SHUFFLED[name]
    model = clone(model).set_params(warm_start=True).fit(samples, targets)
    order = np.random.default_rng(0).permutation(300)
    assert np.all(model.n_iter_)
    assert not np.any(model.fit(getattr(samples, "iloc", samples)[order], targets[order]).n_iter_)


def test_replacing_a_few_rows_takes_few_working_sets():
    rows, labels = blobs(0, n=6100)
    order = np.random.default_rng(0).permutation(6000) + 100
    warm = KernelSVC(warm_start=True).fit(rows[:6000], labels[:6000]).fit(rows[order], labels[order])
    cold = KernelSVC().fit(rows[order], labels[order])
    assert warm.n_iter_[0] <= cold.n_iter_[0] / 2
    assert warm.certificate_.dual == pytest.approx(cold.certificate_.dual, rel=1e-6)
