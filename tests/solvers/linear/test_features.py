import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.svm import SVC

from sklearn_foundations._linalg.design_matrix import Features
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import LinearPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.on_features import LowRankHessian
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, Loss
from sklearn_foundations._solvers.primal.solve import solve_linear
from sklearn_foundations.kernels import Linear
from tests.oracles import multipliers
from tests.solvers.problems import gram, one_class


def test_low_rank_inverse_equals_the_dense_one():
    rng = np.random.default_rng(0)
    X, shift, vector = rng.normal(size=(1300, 5)), rng.uniform(0.1, 10, 1200), rng.normal(size=1200)
    rows = rng.permutation(1300)[:1200]
    K = X[rows] @ X[rows].T
    inverse = LowRankHessian(one_class(gram(Linear(), X), X.shape[0], 1.0).part(rows)).shifted_inverse(shift)
    assert_allclose(inverse(vector), np.linalg.solve(K + np.diag(shift), vector), atol=1e-10)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rounds", [0, 100])
def test_each_method_alone_finds_the_multipliers_of_svc(store, rounds):
    rng = np.random.default_rng(0)
    X = rng.random((200, 300)) * (rng.random((200, 300)) < 0.1)
    y = np.where(X[:, :30].sum(axis=1) > 2.0, 1.0, -1.0)
    problem = LinearProblem(Features(store(X), x0=1.0), y, Loss(-0.1 * (y < 0), 0.1 * (y > 0)), True)
    plan, budget = LinearPlan(rounds, 0.1, 0.0), Budget(100)
    found = solve_linear(
        problem, plan, np.arange(200), np.zeros(301), np.zeros(200), Goal(1e-9, 1e-8), budget
    )
    assert_allclose(found.beta, multipliers(SVC(kernel="linear", C=0.1, tol=1e-9).fit(X, y), 200), atol=1e-6)
    assert abs(found.beta.sum()) < 1e-13
    assert (list(budget.methods) == [Method.COORDINATE_DESCENT]) == (rounds > 0)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n", "d", "density"), [(7, 3, 1.0), (3001, 400, 0.9), (3001, 400, 0.02)])
def test_the_products_of_features_are_those_of_numpy(store, n, d, density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < density)
    features, rows = Features(store(X), x0=2.0), np.column_stack([X, np.full(n, 2.0)])
    w, factors = rng.normal(size=d + 1), rng.normal(size=n) * (rng.random(n) < 0.7)
    assert_allclose(features.times(w), rows @ w, atol=1e-10)
    assert_allclose(features.combine(factors), factors @ rows, atol=1e-10)
    assert_allclose(features.scatter(factors), rows.T * factors @ rows, atol=1e-10)
    assert_allclose(features.transposed.times(np.append(factors, 0.0)), factors @ rows, atol=1e-10)
    assert_allclose(features.column_sizes.largest, np.abs(rows).max(axis=0))
    assert_allclose(features.moments(factors), [factors @ rows, factors @ rows**2], atol=1e-10)
