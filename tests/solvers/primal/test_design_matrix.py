import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_foundations._linalg.design_matrix import DesignMatrix

each_store = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])


def assert_products_equal(design, rows):
    rng = np.random.default_rng(1)
    weights = rng.normal(size=(3, rows.shape[1]))
    factors = rng.normal(size=(3, len(rows))) * (rng.random(len(rows)) < 0.7)
    for some in (0, slice(1), slice(3)):
        assert_allclose(design.times(weights[some]), weights[some] @ rows.T, atol=1e-10)
        assert_allclose(design.combine(factors[some]), factors[some] @ rows, atol=1e-10)
    assert_allclose(design.scatter(factors[0]), rows.T * factors[0] @ rows, atol=1e-10)
    assert_allclose(design.moments(factors[0]), [factors[0] @ rows, factors[0] @ rows**2], atol=1e-10)
    assert_allclose(design.squared_lengths, (rows[:, :-1] ** 2).sum(axis=1))
    assert_allclose(design.transposed.times(np.append(factors[0], 0.0)), factors[0] @ rows, atol=1e-10)
    scores = np.array([0, 0, 2])
    columns = np.array([1, rows.shape[1] - 1, 1])
    copies = factors[scores] * rows.T[columns]
    coupled = design.coupled_scatter(lambda span: factors[:, span], scores, columns)
    assert_allclose(coupled, copies @ copies.T, atol=1e-10)


@each_store
@pytest.mark.parametrize(("n", "d", "density"), [(7, 3, 1.0), (3001, 400, 0.9), (3001, 400, 0.02)])
def test_the_products_are_those_of_numpy(store, n, d, density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < density)
    assert_products_equal(DesignMatrix(store(X), x0=2.0), np.column_stack([X, np.full(n, 2.0)]))


@each_store
@pytest.mark.parametrize("may_copy", [True, False])
def test_a_centred_and_narrowed_matrix_gives_the_scores_of_the_users_table(store, may_copy):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 5)) * [1, 0, 1, 1, 1] + [1000, 0, 0, 3, 0]
    X[:, 2] *= rng.random(2500) < 0.1
    design = DesignMatrix(store(X), x0=2.0).without_empty_columns()
    assert design.width == (6 if store is np.asarray else 5)
    design = design.centred(design.moments(np.full(2500, 1 / 2500)), may_copy=may_copy)
    design = design.narrowed(np.flatnonzero(design.moments(np.ones(2500))[1, :-2]))
    centred = X[:, [0, 2, 3]] - X[:, [0, 2, 3]].mean(axis=0) * [1, 0, 1]
    exact = X[:, [0, 2, 3]] - design.centre
    assert_allclose(exact, centred, atol=1e-9)
    assert_products_equal(design, np.column_stack([exact, np.full(2500, 2.0)]))
    weights = rng.normal(size=(2, 6)) * [1, 0, 1, 1, 0, 1]
    assert_allclose(design.times(design.from_user(weights)), weights[:, :-1] @ X.T + weights[:, -1:])
    assert_allclose(design.to_user(design.from_user(weights)), weights)


def test_a_table_near_the_origin_or_without_an_intercept_is_not_centred():
    X = np.random.default_rng(0).normal(size=(50, 2))
    for table, x0 in ((X + 3.0, 1.0), (X + 1000.0, 0.0)):
        design = DesignMatrix(table, x0=x0)
        assert_array_equal(design.centred(design.moments(np.full(50, 0.02))).table, table)
