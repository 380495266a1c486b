import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge, RidgeClassifier

from sklearn_foundations import LeastSquaresClassifier, LeastSquaresRegressor
from sklearn_foundations._plan import primal as linear_strategy
from sklearn_foundations._solvers.primal import least_squares
from tests.oracles import clusters


def problem(seed, n, d, density=0.5):
    """Columns of different sizes, with a constant one and a linear dependence."""
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 1, (n, d)) * (rng.random((n, d)) < density) * rng.uniform(0.3, 3, d)
    X[:, 0], X[:, 1] = 0.1, 10 * X[:, 2] - X[:, 3]
    return X, rng.normal(size=(n, 2)), rng.uniform(0.5, 2, n)


def by_pseudo_inverse(X, y, weights, alpha, fit_intercept):
    """Return w, b and the hat matrix's diagonal."""
    x_mean, y_mean = (np.average(values, axis=0, weights=weights) * fit_intercept for values in (X, y))
    roots = np.sqrt(weights)[:, None]
    A = roots * (X - x_mean)
    U, values, Vt = np.linalg.svd(A, full_matrices=False)
    is_real = values > 1e-11 * values[0]
    inverse = (Vt[is_real].T / (values[is_real] + alpha / values[is_real])) @ U[:, is_real].T
    w = inverse @ (roots * (y - y_mean))
    return w.T, y_mean - x_mean @ w, np.diag(A @ inverse) + fit_intercept * weights / weights.sum()


@pytest.mark.parametrize(("n", "d"), [(60, 8), (12, 30), (300, 900)])
@pytest.mark.parametrize("alpha", [0.0, 2.0])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_it_is_the_pseudo_inverse_solution(n, d, alpha, fit_intercept):
    X, y, weights = problem(0, n, d)
    model = LeastSquaresRegressor(alpha=alpha, fit_intercept=fit_intercept, diagnostics=True)
    coef, intercept, leverage = by_pseudo_inverse(X, y, weights, alpha, fit_intercept)
    for table in (X, sparse.csr_array(X)):
        model.fit(table, y, weights)
        assert_allclose(model.coef_, coef, atol=1e-10)
        assert_allclose(model.intercept_, intercept, atol=1e-10)
        assert_allclose(model.leverage_, leverage, atol=1e-10)
        assert model.rank_ == min(n - fit_intercept, d - 1 - fit_intercept)


@pytest.mark.parametrize("alpha", [0.0, 2.0])
@pytest.mark.parametrize(("n", "d"), [(1500, 200), (200, 1500)])
def test_large_sparse_input_is_solved_by_iteration(monkeypatch, alpha, n, d):
    monkeypatch.setattr(linear_strategy, "MAX_SPARSE_FACTOR", 100)
    X, y, weights = problem(1, n, d, density=0.05)
    model = LeastSquaresRegressor(alpha=alpha).fit(sparse.csr_array(X), y, weights)
    assert_allclose(model.coef_, by_pseudo_inverse(X, y, weights, alpha, True)[0], atol=1e-8)
    assert model.rank_ is None
    with pytest.raises(ValueError, match="diagnostics=True needs a factorisation"):
        model.set_params(diagnostics=True).fit(sparse.csr_array(X), y)
    monkeypatch.setattr(least_squares, "MAX_LSMR_STEPS", 2)
    with pytest.warns(ConvergenceWarning, match="did not reach the minimum"):
        model.set_params(diagnostics=False).fit(sparse.csr_array(X), y)


@pytest.mark.parametrize("alpha", [0.0, 2.0])
def test_leave_one_out_residuals_are_those_of_refits(alpha):
    X, y, weights = problem(2, 25, 6)
    y, weights[5] = y[:, 0], 0.0
    model = LeastSquaresRegressor(alpha=alpha, diagnostics=True).fit(X, y, weights)
    refits = [
        LeastSquaresRegressor(alpha=alpha).fit(X, y, weights * (np.arange(25) != row)) for row in range(25)
    ]
    assert_allclose(
        model.loo_residuals_, [y[row] - refit.predict(X)[row] for row, refit in enumerate(refits)]
    )


def test_a_row_that_alone_sets_a_coefficient_has_no_leave_one_out_residual():
    model = LeastSquaresRegressor(diagnostics=True).fit([[0.0], [0.0], [0.0], [1.0]], [1, 2, 3, 9])
    assert_allclose(model.loo_residuals_, [-1.5, 0, 1.5, np.nan], atol=1e-12)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_units_and_origin_do_not_hide_a_column(container):
    rng = np.random.default_rng(3)
    large, small, time = rng.uniform(1e8, 9e8, 50), rng.uniform(0, 1e-8, 50), 1.8e9 + 60.0 * np.arange(50)
    y = 5e-8 * large + 2e9 * small + 0.25 * (time - 1.8e9)
    model = LeastSquaresRegressor().fit(container(np.column_stack([large, 2 * large, small, time])), y)
    assert_allclose(model.coef_, [1e-8, 2e-8, 2e9, 0.25], rtol=1e-9)
    assert model.rank_ == 3


def test_ridge_and_its_classifier_match_scikit_learn():
    X, y = clusters(0)
    assert_allclose(LeastSquaresRegressor(alpha=3).fit(X, y).predict(X), Ridge(alpha=3).fit(X, y).predict(X))
    for labels in (y, y > 1):
        ours, theirs = LeastSquaresClassifier(alpha=3).fit(X, labels), RidgeClassifier(alpha=3).fit(X, labels)
        assert_allclose(ours.decision_function(X), theirs.decision_function(X))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("name", "digits"), [("Norris", 12), ("Longley", 10), ("NoInt1", 14), ("Filip", 7)])
def test_certified_values_of_nist(data_folder, container, name, digits):
    path = data_folder / f"nist/{name}.dat"
    certified = np.array(re.findall(r"^ +B\d+ +(\S+)", path.read_text(), flags=re.MULTILINE), dtype=float)
    table = np.loadtxt(path, skiprows=60)
    X = table[:, 1:] ** np.arange(1, 11) if name == "Filip" else table[:, 1:]
    model = LeastSquaresRegressor(fit_intercept=name != "NoInt1").fit(container(X), table[:, 0])
    found = np.append(model.intercept_, model.coef_)[-len(certified) :]
    assert_allclose(found, certified, rtol=10.0**-digits)


@pytest.mark.parametrize(
    ("alpha", "errors"), [(10, (0.05, 0.045)), (1e-8, (0.015, 0.02)), (1, (0.035, 0.02))]
)
def test_homework_4(homework, alpha, errors):
    sets = [(np.column_stack([np.ones(len(X)), X]), y) for X, y in map(homework, ["hw4_train", "hw4_test"])]
    model = LeastSquaresClassifier(alpha=alpha, fit_intercept=False).fit(*sets[0])
    assert_allclose([1 - model.score(X, y) for X, y in sets], errors)


@pytest.mark.parametrize(("offset", "dtype"), [(1.8e9, np.float64), (0.0, np.float32)])
def test_a_dependence_is_seen_through_the_rounding_of_the_input(offset, dtype):
    rng = np.random.default_rng(0)
    start, duration, y = rng.uniform(0, 1e3, 50), rng.uniform(0, 100, 50), rng.normal(size=50)
    exact = np.column_stack([start, duration, start + duration])
    start, duration = (offset + start).astype(dtype), duration.astype(dtype)
    model = LeastSquaresRegressor().fit(np.column_stack([start, duration, start + duration]), y)
    assert model.rank_ == 2
    assert_allclose(model.coef_, by_pseudo_inverse(exact, y[:, None], np.ones(50), 0, True)[0][0], rtol=1e-4)
