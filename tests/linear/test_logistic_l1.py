"""Logistic regression with an L1 part in its penalty, and from a warm start."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from sklearn_foundations import LinearSVMClassifier, LogisticClassifier
from tests.oracles import blobs, clusters


def violation(model, X, y):
    """Return the largest entry of the least subgradient of C Σ loss + penalty, over its column's size."""
    errors = (model.predict_proba(X) - (y[:, None] == model.classes_))[:, -len(model.coef_) :]
    w, ratio = model.coef_, model.l1_ratio
    gradient = model.C * errors.T @ X + (1 - ratio) * w
    least = np.where(w == 0, np.maximum(np.abs(gradient) - ratio, 0), np.abs(gradient + ratio * np.sign(w)))
    return max((least / (model.C * np.abs(X).sum(axis=0))).max(), np.abs(errors.mean(axis=0)).max())


@pytest.mark.parametrize("l1_ratio", [0.3, 1.0])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_the_model_is_that_of_saga(l1_ratio, n_classes, store):
    X, y = clusters(0, d=12, n_classes=n_classes)
    X[np.abs(X) < 1.2] = 0
    weights = 1 + np.arange(len(y)) % 3
    peer = LogisticRegression(solver="saga", l1_ratio=l1_ratio, tol=1e-11, max_iter=10**5, random_state=0)
    known = peer.get_params()
    peer.set_params(**({"alpha": 20.0} if "alpha" in known else {"C": 0.05}))
    # Before scikit-learn 1.8, `penalty` chose whether l1_ratio counts.
    peer.set_params(**({"penalty": "elasticnet"} if known.get("penalty") == "l2" else {})).fit(X, y, weights)
    model = LogisticClassifier(C=0.05, l1_ratio=l1_ratio, tol=1e-10).fit(store(X), y, weights)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    assert_array_equal(model.coef_ == 0, peer.coef_ == 0)
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("C", [0.01, 1.0, 1e3])
def test_unscaled_data_meets_the_conditions_of_the_optimum(load, C):
    X, y = load(return_X_y=True)
    model = LogisticClassifier(C=C, l1_ratio=1.0, tol=1e-9).fit(X, y)
    assert model.converged_
    assert violation(model, X, y) < 1e-8
    assert (np.diff(model.loss_curve_) < 1e-15).all()


def test_a_strong_penalty_leaves_only_the_odds_of_the_classes():
    X, y = blobs(0)
    model = LogisticClassifier(C=1e-4, l1_ratio=1.0).fit(X, y, np.where(y > 0, 3, 1))
    assert_array_equal(model.coef_, 0.0)
    assert model.intercept_[0] == pytest.approx(np.log(3), abs=1e-5)


def test_a_spent_budget_is_a_warning():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not LogisticClassifier(l1_ratio=1.0, max_iter=1).fit(*blobs(0)).converged_


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"l1_ratio": 1.5}, "between 0 and 1"),
        ({"l1_ratio": 0.5, "solver": "sgd"}, "needs solver='auto'"),
        ({"l1_ratio": 0.5, "kernel": "rbf"}, "kernel=None"),
    ],
)
def test_the_l1_penalty_is_refused_where_it_is_not_offered(settings, cause):
    with pytest.raises(ValueError, match=cause):
        LogisticClassifier(**settings).fit(*blobs(0))


def test_there_is_no_partial_fit_under_the_l1_penalty():
    with pytest.raises(AttributeError) as refusal:
        LogisticClassifier(l1_ratio=0.5).partial_fit(*blobs(0), classes=[-1, 1])
    assert "no L1 penalty" in str(refusal.value.__cause__)


def test_separable_rows_far_from_the_origin_reach_the_optimum_without_an_intercept():
    rng = np.random.default_rng(0)
    X, y = rng.normal(100.0, size=(40, 60)), np.arange(40) % 2
    model = LogisticClassifier(C=10.0, l1_ratio=1.0, fit_intercept=False, tol=1e-10).fit(X, y)
    pull, used = model.C * (y - model.predict_proba(X)[:, 1]) @ X, model.coef_[0] != 0.0
    assert np.abs(pull).max() < 1.0 + 1e-4
    assert_allclose(pull[used], np.sign(model.coef_[0, used]), atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "settings", [{}, {"l1_ratio": 1.0}, {"solver": "newton"}, {"solver": "lbfgs"}, {"solver": "gd"}], ids=str
)
def test_a_warm_start_reaches_the_same_optimum_in_fewer_iterations(settings, n_classes):
    X, y = clusters(0, n_classes=n_classes)
    cold = LogisticClassifier(C=0.11, max_iter=5000, **settings).fit(X, y)
    warm = clone(cold).set_params(C=0.1, warm_start=True).fit(X, y).set_params(C=0.11).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_
    assert_allclose(warm.predict_proba(X), cold.predict_proba(X), atol=1e-4)
    for rows, labels in ((-X, y), (X[:, :2], y), (X, np.arange(len(y)) % 3)):
        expected = clone(cold).fit(rows, labels).predict_proba(rows)
        assert_allclose(warm.fit(rows, labels).predict_proba(rows), expected, atol=1e-4)


def test_a_warm_start_goes_on_from_the_last_step_of_gradient_descent():
    model = LogisticClassifier(solver="gd", learning_rate=0.1, max_iter=3, tol=0, warm_start=True)
    X, y = blobs(0)
    assert_allclose(model.fit(X, y).fit(X, y).coef_, clone(model).set_params(max_iter=6).fit(X, y).coef_)


@pytest.mark.parametrize("l1_ratio", [1e-6, 0.5, 1.0])
def test_the_difference_of_two_timestamps_is_found(l1_ratio):
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + rng.uniform(0, 3e7, 500), rng.uniform(0, 20, 500)
    X, y = np.column_stack([start, start + duration]), duration + rng.normal(0, 2, 500) > 10
    apart = np.column_stack([(start - 1.7e9) / 1e7, duration])
    expected = LogisticRegression().fit(apart, y).predict_proba(apart)
    assert_allclose(LogisticClassifier(l1_ratio=l1_ratio).fit(X, y).predict_proba(X), expected, atol=0.02)


@pytest.mark.parametrize("size", [1e4, 1e12])
@pytest.mark.parametrize(
    "model", [LogisticClassifier(l1_ratio=1.0), LinearSVMClassifier(penalty="l1", tol=1e-9)], ids=repr
)
def test_a_row_far_on_the_right_side_changes_nothing(model, size):
    X, y = blobs(0, n=200, d=5)
    expected = clone(model).fit(X, y).coef_
    far = size * np.sign(expected) * (np.arange(5) == np.abs(expected).argmax())
    assert_allclose(model.fit(np.vstack([X, far]), np.append(y, y.max())).coef_, expected, atol=1e-3)


def test_select_from_model_keeps_every_weight_that_is_not_zero():
    X, y = load_wine(return_X_y=True)
    selector = SelectFromModel(LogisticClassifier(C=0.1, l1_ratio=1.0)).fit(scale(X), y)
    assert_array_equal(selector.get_support(), selector.estimator_.coef_.any(axis=0))
