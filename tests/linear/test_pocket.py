import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression

from sklearn_foundations import PLAClassifier, PocketClassifier
from tests.oracles import blobs, separable


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_it_corrects_mistakes_and_keeps_the_first_best_iterate(container):
    X, y = blobs(0, n=2500, d=3)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = PocketClassifier(max_updates=300, keep_path=True, random_state=0).fit(container(X), y, weights)
    is_wrong = np.where(model.coef_path_ @ X.T + model.intercept_path_[:, None] > 0, 1, -1) != y
    errors = is_wrong @ weights / weights.sum()
    assert model.n_updates_ == len(errors) - 1 == 300
    assert_array_equal(model.coef_[0], model.coef_path_[errors.argmin()])
    assert model.training_error_ == pytest.approx(errors.min())
    for wrong, step in zip(is_wrong, np.diff(model.coef_path_, axis=0), strict=False):
        assert np.abs((y[:, None] * X)[wrong & (weights > 0)] - step).sum(axis=1).min() < 1e-12


def test_mistakes_are_drawn_by_weight():
    X, y, weights = [[1.0], [2.0], [3.0], [-1.0]], [1, 1, 1, 0], [1, 2, 7, 20]
    model = PocketClassifier(max_updates=1, keep_path=True, random_state=np.random.RandomState(0))
    firsts = [int(model.fit(X, y, weights).coef_path_[1, 0]) for _ in range(500)]
    assert_allclose(np.bincount(firsts) / 500, [0, 0.1, 0.2, 0.7], atol=0.05)


def test_it_stops_at_no_error_even_if_the_last_mistakes_weigh_almost_nothing():
    X, y, _ = separable(0)
    model = PocketClassifier(max_updates=10**5, random_state=0).fit(
        X, y, np.where(np.arange(len(y)) < 4, 1, 1e-12)
    )
    assert model.training_error_ == 0.0
    assert model.n_updates_ < 10**5


def test_it_can_start_from_least_squares():
    X, y = blobs(1, n=200)
    start = LinearRegression().fit(X, y)
    model = PocketClassifier(init="least_squares", max_updates=20, keep_path=True, random_state=0).fit(X, y)
    assert_allclose(model.coef_path_[0], start.coef_)
    assert model.training_error_ <= np.mean(np.sign(start.predict(X)) != y)


def test_homework_1_mean_test_errors(homework):
    (X, y), (X_test, y_test) = homework("hw1_18_train"), homework("hw1_18_test")
    errors = []
    for seed in range(2000):
        short, long = (
            PocketClassifier(max_updates=n, keep_path=True, random_state=seed).fit(X, y) for n in (50, 100)
        )
        last = X_test @ short.coef_path_[-1] + short.intercept_path_[-1]
        scores = [short.decision_function(X_test), long.decision_function(X_test), last]
        errors.append(((np.array(scores) > 0) != (y_test > 0)).mean(axis=1))
    assert (np.abs(np.mean(errors, axis=0) - [0.132, 0.116, 0.355]) < [0.003, 0.003, 0.012]).all()


@pytest.mark.parametrize("kind", [PLAClassifier, PocketClassifier])
def test_scores_that_are_zero_but_for_rounding_fall_the_same_way_everywhere(kind):
    for seed in range(200, 250):
        rng = np.random.default_rng(seed)
        X = rng.integers(-9, 10, (30, 8)) / 10
        y = X @ rng.normal(size=8) > 0
        dense, compressed = (
            kind(max_updates=10**4, random_state=0).fit(rows, y) for rows in (X, sparse.csr_array(X))
        )
        assert_array_equal(dense.coef_, compressed.coef_)
        assert dense.score(X, y) == 1.0
