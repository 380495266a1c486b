"""Where a whole range of intercepts is optimal, every start ends in its middle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

from sklearn_foundations import (
    KernelNuSVC,
    KernelNuSVR,
    KernelSVC,
    KernelSVR,
    LinearSVMClassifier,
    LinearSVMRegressor,
    PathSearchCV,
)


def test_a_search_scores_as_grid_search_does_where_every_multiplier_is_at_its_bound():
    X = np.random.default_rng(5).normal(size=(450, 5))
    y = np.digitize(X.sum(axis=1), [-1, 1])
    model = KernelSVC(gamma=0.1, class_weight="balanced", tol=1e-9)
    ours, theirs = (
        search(model, {"C": [0.3, 3, 30]}, cv=3).fit(X / 100, y).cv_results_["mean_test_score"]
        for search in (PathSearchCV, GridSearchCV)
    )
    assert_allclose(ours, theirs)


@pytest.mark.parametrize("n", [60, 450, 1800])
@pytest.mark.parametrize("seed", range(4))
def test_with_every_row_inside_the_margin_the_intercept_is_the_middle_of_its_range(n, seed):
    X = np.random.default_rng(seed).normal(size=(n, 5)) / 100
    y = np.where(X.sum(axis=1) > 0.01, 1, -1)
    model = KernelSVC(gamma=0.1, class_weight="balanced", warm_start=True)
    for C in np.array([0.3, 30, 3]) * min(450 / n, 1):
        beta = y * C * n / (2 * np.where(y > 0, np.sum(y > 0), np.sum(y < 0)))
        on_margin_at = y - rbf_kernel(X, gamma=0.1) @ beta
        middle = (on_margin_at[y < 0].max() + on_margin_at[y > 0].min()) / 2
        assert model.set_params(C=C).fit(X, y).intercept_[0] == pytest.approx(middle, abs=1e-8)


PATHS = [
    (KernelSVC(gamma=0.1, class_weight="balanced"), "C", [3e-3, 0.03, 0.3]),
    (KernelNuSVC(gamma=0.1, class_weight="balanced"), "nu", [1.0, 0.8, 0.5]),
    (KernelSVR(gamma=0.1), "C", [3e-3, 0.03, 0.3]),
    (KernelNuSVR(gamma=0.1), "C", [3e-4, 3e-3, 0.03]),
    (LinearSVMClassifier(loss="hinge", class_weight="balanced"), "C", [0.3, 3e-3, 0.03]),
    (LinearSVMRegressor(), "C", [3e-4, 3e-3, 0.03]),
    (LinearSVMRegressor(loss="squared_epsilon_insensitive"), "epsilon", [0.1, 20, 9]),
]


@pytest.mark.parametrize(("model", "name", "values"), PATHS, ids=lambda value: type(value).__name__)
@pytest.mark.parametrize("seed", range(6))
def test_a_warm_start_ends_at_the_intercept_of_a_cold_one(model, name, values, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.choice([20, 60, 300]), 5))
    y = X.sum(axis=1) + rng.normal(size=len(X)) + 7
    y = np.digitize(y, [6, 8]) if hasattr(model, "class_weight") else y
    cold = clone(model).set_params(tol=1e-10)
    warm = clone(cold).set_params(warm_start=True)
    for value in values:
        found = [one.set_params(**{name: value}).fit(X / 10, y).intercept_ for one in (cold, warm)]
        assert_allclose(*found, atol=1e-4)


@pytest.mark.parametrize("epsilon", [0.0, 0.2])
def test_a_constant_linear_regressor_takes_the_median(epsilon):
    y = np.array([1.0, 2.0, 4.0, 8.0, 16.0, 32.0])
    assert LinearSVMRegressor(epsilon=epsilon).fit(np.ones((6, 1)), y).intercept_ == pytest.approx(
        np.median(y)
    )
