"""The float32 start never reaches the certificate."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from sklearn_foundations import KernelSVC
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.float32 import search_by_working_sets
from sklearn_foundations.kernels import RBF
from tests.oracles import blobs, dual_objective, kkt_violation, multipliers, primal_objective
from tests.solvers.problems import gram, origin, svc

X, y = blobs(0, n=2600, d=4, shift=1.5)
TABLES = {
    "plain": (X, 0.25),
    "far clusters": (X + np.outer(np.arange(2600) // 1300, np.full(4, 100.0)), 0.5),
    "large units": (X * 1e9, 0.25e-18),
    "sparse": (sparse.csr_array(np.hstack([X, np.zeros((2600, 20))])), 0.25),
}


@pytest.mark.parametrize("name", TABLES)
def test_float32_entries_and_residuals_are_within_their_bounds(name):
    table, gamma = TABLES[name]
    K, rows = rbf_kernel(table, gamma=gamma), np.arange(2600)
    matrix = gram(RBF(gamma=gamma), table)
    rounded, errors = matrix.in_float32.matrix, matrix.in_float32.errors
    deviations = np.abs(rounded.block(rows, rows[:333]) - K[:, :333])
    assert deviations.max() > 1e-9
    assert (deviations < (errors[:, None] + errors[:333]) * K[:, :333] + 1e-17).all()

    point = origin(y, 1.0)
    error_bound = search_by_working_sets(svc(matrix, y, 1.0), point, 1e-3, Budget(99), matrix.plan)
    assert (np.abs(point.residual - (y - K @ point.beta)) < error_bound).all()


@pytest.mark.filterwarnings("ignore:KernelSVC did not converge")
@pytest.mark.parametrize("settings", [{}, {"C": 300.0}, {"tol": 1e-9}, {"max_iter": 3}], ids=repr)
@pytest.mark.parametrize("name", TABLES)
def test_the_certificate_is_that_of_plain_float64(name, settings):
    table, gamma = TABLES[name]
    model = KernelSVC(gamma=gamma, **settings).fit(table, y)
    K, beta, certificate = rbf_kernel(table, gamma=gamma), multipliers(model, 2600), model.certificate_
    assert Method.FLOAT32_WORKING_SETS in certificate._methods
    assert certificate.converged == ("max_iter" not in settings)
    assert certificate.dual == pytest.approx(dual_objective(K, beta), rel=1e-10)
    assert certificate.primal == pytest.approx(
        primal_objective(K, y, beta, model.intercept_[0], model.C), rel=1e-9
    )
    assert certificate.kkt_violation == pytest.approx(
        kkt_violation(K, y, beta, np.full(2600, model.C)), abs=1e-8
    )


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_numbers_beyond_float32_are_fitted_in_float64(unit):
    certificate = KernelSVC(gamma=0.25 / unit**2).fit(X * unit, y).certificate_
    assert Method.FLOAT32_WORKING_SETS not in certificate._methods
    assert certificate.dual == pytest.approx(KernelSVC(gamma=0.25).fit(X, y).certificate_.dual, rel=1e-6)
