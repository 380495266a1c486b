"""The perceptron's bound, margins, the hat matrix and the losses."""

import math

import cvxopt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from sklearn_foundations import (
    KernelFeatures,
    KernelSVC,
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LogisticClassifier,
    PLAClassifier,
)
from sklearn_foundations.kernels import RBF
from sklearn_foundations.theory import (
    functional_margin,
    geometric_margin,
    hat_matrix,
    losses,
    perceptron_bound,
)
from tests.oracles import blobs, clusters, gaussian, indefinite, separable


def bound_by_cvxopt(X, y):
    rows = y[:, None] * np.column_stack([X, np.ones(len(X))])
    n, d = rows.shape
    problem = map(cvxopt.matrix, (np.eye(d), np.zeros(d), -rows, -np.ones(n)))
    solution = cvxopt.solvers.qp(*problem, options={"show_progress": False, "reltol": 1e-10})
    return 2 * solution["primal objective"] * (rows**2).sum(axis=1).max()


@pytest.mark.parametrize("seed", range(12))
def test_the_perceptron_bound_is_cvxopts_and_pla_stays_within_it(seed):
    X, y, _ = separable(seed, n=80, d=1 + seed)
    # Rounded rows tie on the margin, and repeat.
    X, y = (X, y) if seed % 2 else (X.round(), np.where(X.round().sum(axis=1) > 0, 1.0, -1.0))
    bound = perceptron_bound(X, y)
    assert bound == pytest.approx(bound_by_cvxopt(X, y), rel=1e-7)
    for order in ("cyclic", "shuffled", "random"):
        assert PLAClassifier(order=order, random_state=seed).fit(X, y).n_updates_ <= bound


def test_the_perceptron_bound_is_all_but_attained_on_orthogonal_rows():
    X, y = 1e3 * np.eye(40), np.resize([1, -1], 40)
    assert perceptron_bound(X, y) == pytest.approx(40, rel=1e-5)
    assert PLAClassifier().fit(X, y).n_updates_ == 40


@pytest.mark.parametrize("x", [1.0, 1e3, 1e5])
def test_the_perceptron_bound_is_exact_at_a_thin_margin(x):
    # Both rows are on the margin, so w = 2 and b = −2x − 1.
    expected = (1 + (x + 1) ** 2) * (4 + (2 * x + 1) ** 2)
    assert perceptron_bound([[x], [x + 1]], [0, 1]) == pytest.approx(expected, rel=1e-14 * x**2)


def test_the_perceptron_bound_finds_the_thin_margin_of_unscaled_real_data():
    X, y = load_breast_cancer(return_X_y=True)
    bound = perceptron_bound(X, y)
    assert bound > 1e15
    assert perceptron_bound(X[::-1, ::-1], 1 - y[::-1]) == pytest.approx(bound, rel=1e-5)


def test_the_perceptron_bound_takes_data_as_users_hold_it():
    X, y, _ = separable(0)
    names, padded = np.where(y > 0, "spam", "ham"), sparse.hstack([X, sparse.csr_array((len(X), 10**6))])
    for given, labels in ((X.tolist(), names.tolist()), (pd.DataFrame(X), pd.Series(names)), (padded, y > 0)):
        assert perceptron_bound(given, labels) == pytest.approx(perceptron_bound(X, y), rel=1e-12)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (*blobs(18), "not linearly separable"),
        ([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1], "not linearly separable"),
        ([[1], [1]], [0, 1], "not linearly separable"),
        ([[1e200], [-1e200]], [0, 1], "scale X"),
        (*clusters(0), "two classes"),
        (sparse.eye(2001), np.arange(2001) % 2, "at most 2,000"),
    ],
)
def test_the_perceptron_bound_refuses_what_has_none(X, y, message):
    with pytest.raises(ValueError, match=message):
        perceptron_bound(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("seed", range(3))
def test_the_least_geometric_margin_of_a_hard_margin_fit_is_its_margin(kernel, seed):
    X, y, _ = separable(seed, margin=0.1)
    model = KernelSVC(kernel=kernel, coef0=1.0, C=np.inf, tol=1e-8).fit(X, y)
    assert functional_margin(model, X, y).min() == pytest.approx(1, abs=1e-7)
    assert geometric_margin(model, X, y).min() == pytest.approx(model.margin_[0], rel=1e-7)


@pytest.mark.parametrize(
    "learner",
    [KernelSVC(kernel="linear"), LogisticClassifier(), LogisticClassifier(kernel="linear"), LinearSVC()],
)
def test_a_step_of_the_geometric_margin_lands_on_the_boundary(learner):
    X, signs = blobs(0)
    y = np.where(signs > 0, "yes", "no")
    model = learner.fit(X, y)
    w = model.decision_function(np.eye(2)) - model.decision_function(np.zeros((1, 2)))
    steps = np.outer(signs * geometric_margin(model, X, list(y)), w / np.linalg.norm(w))
    np.testing.assert_allclose(model.decision_function(X - steps), 0, atol=1e-10)
    np.testing.assert_array_equal(functional_margin(model, X, y) < 0, model.predict(X) != y)


def test_the_geometric_margin_is_measured_in_the_kernels_feature_space():
    X, y = blobs(1)
    K = gaussian(X, X)
    duals = np.linalg.solve(K + np.eye(len(X)), y)
    expected = y * (K @ duals) / math.sqrt(duals @ K @ duals)
    model = LeastSquaresClassifier(kernel=RBF(gamma=0.5), alpha=1.0, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(geometric_margin(model, X, y), expected, atol=1e-7)


def test_margins_reach_through_a_pipeline_and_a_search():
    X, y = blobs(2)
    search = GridSearchCV(make_pipeline(StandardScaler(), KernelSVC()), {"kernelsvc__C": [3]}, cv=2).fit(X, y)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = geometric_margin(KernelSVC(C=3).fit(scaled, y), scaled, y)
    np.testing.assert_allclose(geometric_margin(search, X, y), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("learner", "data", "message"),
    [
        (KernelSVC(), clusters(0), "two classes"),
        (LeastSquaresRegressor(), blobs(0), "classifier"),
        (SVC(), blobs(0), "without coef_"),
        (KernelSVC(kernel=indefinite, mercer="ignore"), blobs(15), "not a Mercer kernel"),
        (LeastSquaresClassifier(kernel=KernelFeatures(indefinite, negative="flip")), blobs(15), "flip"),
        (LeastSquaresClassifier(), ([[1], [1]], [0, 1]), "w = 0"),
    ],
)
def test_a_margin_that_has_no_meaning_is_refused(learner, data, message):
    with pytest.raises(NotFittedError):
        geometric_margin(learner, *data)
    with pytest.raises(ValueError, match=message):
        geometric_margin(learner.fit(*data), *data)


@pytest.mark.parametrize(("n", "d", "rank"), [(20, 4, 4), (20, 6, 3), (4, 9, 4), (5, 2, 0)])
def test_the_hat_matrix_is_the_projection_onto_the_columns(n, d, rank):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d))
    H = hat_matrix(X)
    np.testing.assert_allclose(H, X @ np.linalg.pinv(X, 1e-10), atol=1e-12)
    assert H.trace() == pytest.approx(rank)
    for other in (X * np.logspace(-100, 100, d), sparse.csc_array(X), X.astype(np.float32)):
        np.testing.assert_allclose(hat_matrix(other), H, atol=1e-5)


def test_the_hat_matrix_refuses_too_many_rows():
    with pytest.raises(ValueError, match="at most 10,000 rows"):
        hat_matrix(np.ones((10_001, 1)))


@pytest.mark.parametrize(
    ("loss", "values", "bounds_zero_one"),
    [
        (losses.zero_one, [1, 1, 0, 0], True),
        (losses.perceptron, [1, 0, 0, 0], False),
        (losses.hinge, [2, 1, 0, 0], True),
        (losses.exponential, [math.e, 1, 1 / math.e, math.e**-3], True),
        (losses.logistic, [math.log2(1 + math.e**-m) for m in (-1, 0, 1, 3)], True),
        (losses.squared, [4, 1, 0, 4], True),
    ],
)
def test_each_loss_has_its_formula(loss, values, bounds_zero_one):
    np.testing.assert_allclose(loss([-1, 0, 1, 3]), values)
    assert loss(np.uint8(3)) == pytest.approx(values[-1])
    margins = np.array([-np.inf, -1e300, -800, *np.linspace(-3, 3, 61), 800, 1e300, np.inf])
    assert (loss(margins) >= (margins <= 0)).all() == bounds_zero_one
    for bad in ([0, np.nan], [None], "a"):
        with pytest.raises(ValueError, match="margin"):
            loss(bad)


def test_the_logistic_loss_keeps_its_digits_far_from_zero():
    np.testing.assert_allclose(losses.logistic([-1000, 100]) * math.log(2), [1000, math.exp(-100)])
