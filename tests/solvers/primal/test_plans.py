from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from sklearn_foundations import LinearSVMClassifier
from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._linalg.split_gram import SplitGram
from sklearn_foundations._native.linear_svm import Loss
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import NEWTON_METHODS, LassoPlan, LinearPlan, LogisticPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.on_features import LowRankHessian
from sklearn_foundations._solvers.primal.cross_entropy import CrossEntropy
from sklearn_foundations._solvers.primal.descent import quasi_newton
from sklearn_foundations._solvers.primal.least_squares import LeastSquaresProblem, solve_least_squares
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem
from sklearn_foundations._solvers.primal.solve import solve_linear
from sklearn_foundations._solvers.primal.stopping import follow
from sklearn_foundations._solvers.primal.svm_l1 import solve_l1
from sklearn_foundations.kernels import Linear
from tests.linear_problems import optimum
from tests.oracles import blobs, clusters, multipliers
from tests.solvers.problems import gram, one_class


def test_low_rank_inverse_equals_the_dense_one():
    rng = np.random.default_rng(0)
    X, shift, vector = rng.normal(size=(1300, 5)), rng.uniform(0.1, 10, 1200), rng.normal(size=1200)
    rows = rng.permutation(1300)[:1200]
    K = X[rows] @ X[rows].T
    inverse = LowRankHessian(one_class(gram(Linear(), X), X.shape[0], 1.0).part(rows)).shifted_inverse(shift)
    assert_allclose(inverse(vector), np.linalg.solve(K + np.diag(shift), vector), atol=1e-10)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("plan", "methods"),
    [
        (LinearPlan(500, 0.1, 0.0, ()), [Method.COORDINATE_DESCENT]),
        *[(LinearPlan(0, 0.1, 0.0, (method,)), [method]) for method in NEWTON_METHODS],
        (LinearPlan(0, 0.1, 0.0, is_compiled=True), [Method.NEWTON_BY_COLUMNS, Method.COMPILED_STEPS]),
    ],
)
def test_each_method_alone_finds_the_multipliers_of_svc(store, plan, methods):
    rng = np.random.default_rng(0)
    X = rng.random((200, 300)) * (rng.random((200, 300)) < 0.1)
    y = np.where(X[:, :30].sum(axis=1) > 2.0, 1.0, -1.0)
    problem = LinearProblem(DesignMatrix(store(X), x0=1.0), Loss(y, -0.1 * (y < 0), 0.1 * (y > 0)), True)
    budget = Budget(1000)
    found = solve_linear(
        problem, plan, np.arange(200), np.zeros(301), np.zeros(200), Goal(1e-13, 1e-8), budget
    )
    assert_allclose(found.beta, multipliers(SVC(kernel="linear", C=0.1, tol=1e-9).fit(X, y), 200), atol=1e-6)
    assert abs(found.beta.sum()) < 1e-13
    assert list(budget.methods) == methods


def test_a_split_gram_matrix_solves_as_the_dense_one_with_and_without_some_rows():
    rng = np.random.default_rng(0)
    X = rng.poisson(20 / np.arange(1, 501), (100, 500)).astype(float)
    shift, side = rng.random(100), rng.normal(size=100)
    matrix = X @ X.T + 2.0**2 / 0.1 + np.diag(shift)
    split = SplitGram(DesignMatrix(sparse.csr_array(X), x0=2.0), 30, shift, intercept_penalty=0.1)
    for is_kept in (np.ones(100, dtype=bool), np.arange(100) % 3 > 0):
        split.leave_out(~is_kept)
        *_, (solution, _) = split.solutions(side)
        expected = np.linalg.solve(matrix[np.ix_(is_kept, is_kept)], side[is_kept])
        assert_allclose(solution[is_kept], expected, atol=1e-8)
        assert not solution[~is_kept].any()


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("plan", "method"),
    [
        (LassoPlan(most_hessian_weights=0), Method.LASSO_BY_COLUMNS),
        (LassoPlan(most_sweeps=0), Method.LASSO_BY_HESSIAN),
    ],
)
@pytest.mark.parametrize("is_compiled", [False, True])
def test_each_lasso_method_alone_finds_the_weights_of_cvxopt(store, plan, method, is_compiled):
    X, y = blobs(0, n=60, d=40)
    signs = y.astype(float)
    loss = Loss(signs, -1.0 * (y < 0), 1.0 * (y > 0), is_squared=True)
    problem = LinearProblem(DesignMatrix(store(X), x0=1.0), loss, True)
    budget = Budget(1000)
    found = solve_l1(problem, replace(plan, is_compiled=is_compiled), np.zeros(41), Goal(1e-10), budget)
    assert_allclose(found.weights, optimum(LinearSVMClassifier(penalty="l1"), X, y), atol=1e-6)
    assert list(budget.methods) == ([Method.COMPILED_STEPS, method] if is_compiled else [method])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("plan", [LogisticPlan(1), LogisticPlan(4), LogisticPlan(np.inf)], ids=repr)
def test_each_logistic_plan_finds_the_weights_of_scikit_learn(store, n_classes, plan):
    X, y = clusters(0, n=200, n_classes=n_classes)
    expected = LogisticRegression(solver="newton-cg", tol=1e-11).fit(X, y)
    objective = CrossEntropy(DesignMatrix(store(X), x0=1.0), y, n_classes, np.full(200, 1 / 200), 1 / 200)
    start = np.zeros((len(expected.coef_), X.shape[1] + 1))
    descent = follow(quasi_newton(objective, start, plan, 1e-9), 200, 1e-9, lambda iterate: None, Monitor())
    assert_allclose(descent.last.user_weights[:, :-1], expected.coef_, atol=1e-6)


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
@pytest.mark.parametrize("method", [method for method in Method if method.name.startswith("LEAST_SQUARES")])
def test_each_method_of_least_squares_finds_the_shortest_solution(shape, method):
    rng = np.random.default_rng(0)
    X = rng.random(shape) * (rng.random(shape) < 0.5)
    y = rng.normal(size=(len(X), 1))
    problem = LeastSquaresProblem(DesignMatrix(sparse.csr_array(X), x0=1.0), y, np.ones(len(X)), 0.0, 1e-16)
    expected = np.linalg.pinv(X - X.mean(axis=0), 1e-12) @ y
    assert_allclose(solve_least_squares(problem, method, False).weights[:, :-1], expected.T, atol=1e-9)
