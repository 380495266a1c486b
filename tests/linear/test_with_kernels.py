import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_foundations import (
    KernelFeatures,
    KernelSVC,
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LogisticClassifier,
    PLAClassifier,
    PocketClassifier,
)
from sklearn_foundations._solvers.kernelised import ridge as kernel_ridge
from sklearn_foundations.kernels import RBF, Polynomial, Spectrum
from tests.oracles import blobs, clusters, indefinite

pytestmark = pytest.mark.filterwarnings("ignore:PLA still makes mistakes")

ORDER_FREE = [PocketClassifier(random_state=0), LogisticClassifier(), LeastSquaresClassifier(alpha=1.0)]
CLASSIFIERS = [PLAClassifier(order="shuffled", max_updates=20_000, random_state=0), *ORDER_FREE]


@pytest.mark.parametrize(("n", "d", "alpha"), [(50, 2, 1e-3), (300, 2, 1e-6), (800, 2, 0.1), (800, 6, 1.0)])
def test_least_squares_equals_kernel_ridge(n, d, alpha):
    X, new = blobs(0, n=n, d=d)[0], blobs(1, d=d)[0]
    y = np.column_stack([np.sin(X[:, 0]), np.random.default_rng(1).normal(size=n)])
    weights = np.random.default_rng(0).integers(0, 3, n)
    model = LeastSquaresRegressor(kernel=RBF(gamma=0.5), alpha=alpha, fit_intercept=False).fit(X, y, weights)
    expected = KernelRidge(kernel="rbf", gamma=0.5, alpha=alpha).fit(X, y, weights)
    assert_allclose(model.predict(new), expected.predict(new), atol=1e-5)


@pytest.fixture
def factorised(monkeypatch):
    """The sizes of the Gram matrices that least squares factorises."""
    sizes, cholesky = [], kernel_ridge._cholesky
    monkeypatch.setattr(
        kernel_ridge, "_cholesky", lambda *both: sizes.append(len(both[1])) or cholesky(*both)
    )
    return sizes


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n", [30, 2400])
def test_the_gram_matrix_of_the_distinct_rows_gives_the_exact_fit_and_leverage(factorised, container, n):
    rng, new = np.random.default_rng(0), blobs(1, d=8)[0]
    X = blobs(0, n=n, d=8)[0][np.append(np.arange(n), [0, 0, 5])]
    y, weights = 100 + rng.normal(size=n + 3), rng.uniform(0.1, 3, n + 3) * (np.arange(n + 3) != 7)
    model = LeastSquaresRegressor(kernel=RBF(gamma=0.2), alpha=0.5, diagnostics=True)
    model.fit(container(X), y, weights)
    assert factorised == [n - 1]

    # The conditions of the minimum: α a = weights · (y − Ka − b), and Σ a = 0.
    K, ones = rbf_kernel(X, gamma=0.2), np.ones((1, n + 3))
    system = np.block([[weights[:, None] * K + 0.5 * np.eye(n + 3), weights[:, None]], [ones, 0.0]])
    from_y = np.linalg.inv(system)[:, :-1] * weights
    hat = np.hstack([K, ones.T]) @ from_y
    expected = rbf_kernel(new, X, gamma=0.2) @ (from_y[:-1] @ y) + from_y[-1] @ y
    assert_allclose(model.predict(container(new)), expected, atol=1e-8, rtol=0)
    assert_allclose(model.leverage_, hat.diagonal(), atol=1e-10)
    assert_allclose(model.loo_residuals_, (y - hat @ y) / (1 - hat.diagonal()), atol=1e-8)
    assert model.rank_ == n - 2


@pytest.mark.parametrize(
    ("kernel", "alpha", "n", "sizes"),
    [
        (Polynomial(degree=2, gamma=1), 1.0, 100, [100]),
        (Polynomial(degree=2, gamma=1), 1.0, 1000, []),
        (Polynomial(degree=2, gamma=1), 1e-12, 100, []),
        (KernelFeatures(Polynomial(degree=2, gamma=1)), 1.0, 100, []),
        (lambda X, Y: (X @ Y.T) ** 2, 1.0, 100, [100]),
        (lambda X, Y: (X @ Y.T) ** 2, 1.0, 1000, []),
    ],
)
def test_features_serve_a_low_rank_and_a_tiny_penalty(factorised, kernel, alpha, n, sizes):
    X, y = blobs(0, n=n)
    explicit = np.column_stack([X**2, 2**0.5 * X.prod(axis=1)])
    model = LeastSquaresRegressor(kernel=kernel, alpha=alpha).fit(X, y)
    assert factorised == sizes
    assert_allclose(model.predict(X), Ridge(alpha).fit(explicit, y).predict(explicit), atol=1e-9)
    assert model.rank_ == 3
    assert model.fit(np.tile(X, 2) ** [1, 1, 2, 2], y).rank_ == 10


def test_leave_one_out_residuals_under_a_kernel_are_those_of_refits():
    X, y = blobs(2, n=20)
    model = LeastSquaresRegressor(kernel=RBF(gamma=0.5), alpha=0.3, diagnostics=True)
    refits = [
        clone(model).fit(np.delete(X, row, 0), np.delete(y, row)).predict(X[[row]])[0] for row in range(20)
    ]
    assert_allclose(model.fit(X, y).loo_residuals_, y - refits, atol=1e-8)


def test_logistic_regression_equals_the_fit_on_explicit_quadratic_features():
    X, y = clusters(0, d=2)
    explicit = np.column_stack([X**2, 2**0.5 * X.prod(axis=1)])
    expected = LogisticRegression(solver="newton-cg", tol=1e-10).fit(explicit, y).predict_proba(explicit)
    assert_allclose(
        LogisticClassifier(kernel=Polynomial(degree=2, gamma=1)).fit(X, y).predict_proba(X),
        expected,
        atol=1e-5,
    )


@pytest.mark.parametrize("seed", range(5))
def test_pla_equals_the_dual_perceptron_even_at_exact_ties(seed):
    X = np.random.default_rng(seed).integers(-1, 2, (40, 3))
    y, K = np.where(X[:, 0] * X[:, 1] + X[:, 2] > 0, 1, -1), (X @ X.T + 1) ** 2 + 1
    counts = np.zeros(40)
    while (np.where(K @ (counts * y) > 0, 1, -1) != y).any():
        for row in range(40):
            counts[row] += (1 if K[row] @ (counts * y) > 0 else -1) != y[row]
    model = PLAClassifier(kernel=Polynomial(degree=2, gamma=1, coef0=1)).fit(X, y)
    assert model.n_updates_ == counts.sum()
    assert_allclose(model.decision_function(X), K @ (counts * y), atol=1e-6)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("learner", CLASSIFIERS, ids=repr)
def test_a_kernel_model_searches_and_pickles_and_has_no_coef_or_partial_fit(learner):
    X, y = blobs(3)
    model = clone(learner).fit(X, y).set_params(kernel=KernelFeatures(RBF()))
    with config_context(transform_output="pandas"):
        model = GridSearchCV(model, {"kernel__kernel__gamma": [0.5]}, cv=2).fit(X, y).best_estimator_
    assert not hasattr(model, "coef_")
    assert not hasattr(model, "partial_fit")
    assert not hasattr(model.kernel, "rank_")
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("learner", [*CLASSIFIERS, LeastSquaresRegressor()], ids=repr)
def test_an_invalid_kernel_is_refused_and_a_tight_rank_cap_warns(learner):
    X, y = blobs(4)
    with pytest.raises(ValueError, match=r"KernelFeatures\(kernel, negative='clip'\)"):
        clone(learner).set_params(kernel=indefinite).fit(X, y)
    with pytest.warns(UserWarning, match="With max_rank=3, the features miss"):
        clone(learner).set_params(kernel=KernelFeatures(max_rank=3)).fit(X, y)


@pytest.mark.parametrize("negative", ["clip", "flip"])
def test_after_repair_reversing_the_rows_leaves_the_decisions_the_same(negative):
    (X, y), new = blobs(5, n=80), blobs(6)[0]
    repaired = KernelFeatures(indefinite, negative=negative)
    models = [clone(learner).set_params(kernel=repaired) for learner in ORDER_FREE]
    for model in [*models, make_pipeline(repaired, KernelSVC(kernel="linear"))]:
        forward = model.fit(X, y).decision_function(new)
        assert_allclose(model.fit(X[::-1], y[::-1]).decision_function(new), forward, atol=1e-7)


@pytest.mark.parametrize("learner", [*CLASSIFIERS, KernelSVC()], ids=repr)
def test_every_classifier_cross_validates_on_raw_dna(data_folder, learner):
    with np.load(data_folder / "splice.npz") as arrays:
        strings, y = arrays["X"].tolist(), arrays["y"]
    model = clone(learner).set_params(kernel=Spectrum(k=4))
    scores = cross_val_score(
        model, strings, y, cv=StratifiedKFold(3, shuffle=True, random_state=0), error_score="raise"
    )
    largest_class = np.unique(y, return_counts=True)[1].max() / len(y)
    assert scores.mean() > largest_class + 0.05


def test_a_kernel_so_large_that_it_drowns_some_features_warns():
    years = np.arange(1990.0, 2025.0)[:, None]
    with pytest.warns(UserWarning, match="lost in their rounding.*scale the features"):
        LeastSquaresRegressor(kernel=Polynomial(gamma=1, coef0=1)).fit(years, (years[:, 0] - 2000) ** 3)
