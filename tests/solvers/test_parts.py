"""Each part of the tuned solver, against plain linear algebra or SVC."""

from collections import deque

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.svm import SVC

from sklearn_foundations._solvers.cache import CachedColumns
from sklearn_foundations._solvers.coordinate_descent import descend_by_coordinates
from sklearn_foundations._solvers.interior_point import central_path
from sklearn_foundations._solvers.newton import DenseHessian, LowRankHessian
from sklearn_foundations._solvers.problem import Budget, DualProblem, Point
from sklearn_foundations._solvers.purify import purify
from sklearn_foundations._solvers.selection import select_working_set
from sklearn_foundations._solvers.survey import Survey
from sklearn_foundations._threads import ALONE
from sklearn_foundations.kernels._matrices.linear import LinearMatrix
from sklearn_foundations.kernels._matrices.stored import StoredMatrix
from tests.oracles import blobs, gaussian, multipliers


def origin(y, C):
    return Point(np.zeros(len(y)), y * 1.0, np.minimum(C * y, 0.0), np.maximum(C * y, 0.0))


@pytest.fixture
def solved():
    X, y = blobs(0, n=100, d=4)
    K = gaussian(X, X)
    return K, y, multipliers(SVC(kernel="precomputed", C=3.0, tol=1e-9).fit(K, y), len(y))


@pytest.mark.parametrize("n_steps", [5, 100])
def test_interior_points_purify_to_the_exact_support(solved, n_steps):
    K, y, expected = solved
    start, hessian = origin(y, 3.0), DenseHessian(K)
    path = deque(zip(range(n_steps), central_path(hessian, start), strict=False), maxlen=1)
    point = purify(hessian, start, path[0][1], 1e-9, n_rounds=100)
    assert_allclose(point.beta, expected, atol=1e-5)
    assert np.array_equal(point.beta != 0, expected != 0)


def test_low_rank_inverse_equals_the_dense_one():
    rng = np.random.default_rng(0)
    X, shift, vector = rng.normal(size=(1300, 5)), rng.uniform(0.1, 10, 1200), rng.normal(size=1200)
    rows = rng.permutation(1300)[:1200]
    K = X[rows] @ X[rows].T
    inverse = LowRankHessian(LinearMatrix(X, X, ALONE), rows, K.diagonal()).shifted_inverse(shift)
    assert_allclose(inverse(vector), np.linalg.solve(K + np.diag(shift), vector), atol=1e-10)


@pytest.mark.parametrize("n_slots", [0, 3, 15, 60])
def test_the_cache_serves_the_right_columns_through_evictions(solved, n_slots):
    rng = np.random.default_rng(1)
    rows = rng.permutation(100)[:60]
    K = solved[0][np.ix_(rows, rows)]
    columns = CachedColumns(StoredMatrix(solved[0]), rows, np.empty(n_slots * 60))
    for _ in range(30):
        positions, coefficients = rng.permutation(60)[:10], rng.normal(size=10)
        block = np.full((10, 10), np.nan)
        columns.square(positions, block)
        assert_allclose(block, K[np.ix_(positions, positions)])
        assert_allclose(columns.combine(positions, coefficients), K[:, positions] @ coefficients, atol=1e-13)


@pytest.mark.parametrize("seed", range(5))
def test_a_working_set_has_distinct_rows_and_the_worst_pair(seed):
    rng = np.random.default_rng(seed)
    point = Point(
        rng.choice([0.0, 0.5, 1.0], 5000, p=[0.8, 0.02, 0.18]),
        rng.normal(size=5000),
        np.zeros(5000),
        np.ones(5000),
    )
    working = select_working_set(point, Survey.of(point), rng.permutation(5000)[:512], 512)
    assert len(set(working)) == len(working) == 512
    assert point.take(working).violation() == point.violation()


def test_the_survey_equals_its_definitions():
    rng = np.random.default_rng(0)
    point = Point(rng.choice([0.0, 0.5, 1.0], 99), rng.normal(size=99), np.zeros(99), np.ones(99))
    survey, residual = Survey.of(point), point.residual
    violates = (residual[:, None] >= residual) & point.can_rise[:, None] & point.can_fall
    assert survey.violation == point.violation()
    assert survey.intercept == pytest.approx(residual[point.beta == 0.5].mean())
    assert np.array_equal(survey.in_play, violates.any(axis=0) | violates.any(axis=1))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_coordinate_descent_alone_finds_the_multipliers_with_a_free_intercept(store):
    rng = np.random.default_rng(0)
    X = rng.random((200, 300)) * (rng.random((200, 300)) < 0.1)
    y = np.where(X[:, :30].sum(axis=1) > 2.0, 1.0, -1.0)
    matrix, start = LinearMatrix(store(X), store(X), ALONE), origin(y, 0.1)
    problem = DualProblem(matrix, np.arange(200), (X * X).sum(axis=1), y, start.lower, start.upper)
    point = descend_by_coordinates(problem, matrix, start, 1e-8, Budget(100, lambda: None), 100)
    assert_allclose(point.beta, multipliers(SVC(kernel="linear", C=0.1, tol=1e-9).fit(X, y), 200), atol=1e-6)
    assert_allclose(point.residual, y - X @ X.T @ point.beta, atol=1e-12)
    assert abs(point.beta.sum()) < 1e-13
