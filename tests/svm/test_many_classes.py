"""Many small pairs are solved in one call, and predicted from one row of kernel values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC
from sklearn_foundations._plan.methods import Method
from tests.oracles import clusters, dual_objective, each_pair, kkt_violation, primal_objective


def spread_out(X, width):
    """The same rows, in a few columns of a wide sparse matrix."""
    table = sparse.coo_matrix(X)
    return sparse.csr_matrix((table.data, (table.row, table.col * (width // X.shape[1]))), (len(X), width))


FORMS = {
    "narrow": lambda X: X,
    "wide": lambda X: np.tile(X, 40) / 40**0.5,
    "sparse": lambda X: spread_out(X, 900),
    "hashed": lambda X: spread_out(X, 2**20),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("n_rows", [130, 260])
def test_every_pair_of_a_batch_is_optimal_and_certified(n_rows, kernel, form):
    X, y = clusters(0, n=n_rows, n_classes=26)
    weights, table = np.random.default_rng(0).integers(1, 4, len(y)), FORMS[form](X)
    model = KernelSVC(kernel=kernel, gamma=0.3, C=2).fit(table, y, weights)
    assert (Method.PLAIN_SMO if n_rows == 130 else Method.SMO) in model.certificate_._methods
    K = pairwise_kernels(X, metric=kernel, gamma=0.3, coef0=0, filter_params=True)
    primal = dual = worst = 0.0
    for (rows, signs, beta), intercept in zip(each_pair(model, y), model.intercept_, strict=True):
        block, bounds = K[np.ix_(rows, rows)], 2 * weights[rows]
        worst = max(worst, kkt_violation(block, signs, beta, bounds))
        primal += primal_objective(block, signs, beta, intercept, bounds)
        dual += dual_objective(block, beta)
    assert worst <= model.tol
    figures = model.certificate_.primal, model.certificate_.dual, model.certificate_.kkt_violation
    assert_allclose(figures, [primal, dual, worst], rtol=1e-6)


def test_a_pair_that_a_batch_cannot_end_is_solved_alone():
    X, y = clusters(0, n=240, d=2, n_classes=3)
    model = KernelSVC(kernel="linear", C=1e4).fit(X, y)
    assert {Method.SMO, Method.ON_FEATURES} <= set(model.certificate_._methods)
    for rows, signs, beta in each_pair(model, y):
        assert kkt_violation(X[rows] @ X[rows].T, signs, beta, 1e4) <= model.tol


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    ("n_classes", "n_rows"), [(3, 1), (3, 8), (3, 500), (7, 300), (40, 1), (40, 300), (40, 500)]
)
def test_predictions_are_those_of_svc_on_any_number_of_rows(n_classes, n_rows, kernel, form):
    X, y = clusters(0, n=300, n_classes=n_classes)
    X, settings = (
        FORMS[form](X),
        {"kernel": kernel, "gamma": 0.3, "tol": 1e-9, "decision_function_shape": "ovo"},
    )
    ours, peer = KernelSVC(**settings, break_ties=False).fit(X, y), SVC(**settings).fit(X, y)
    # Where a whole interval of intercepts is optimal, the two may choose differently.
    ours.intercept_ = peer.intercept_
    new = X[np.arange(n_rows) % 300]
    assert_allclose(ours.decision_function(new), peer.decision_function(new), atol=1e-4)
    assert_array_equal(ours.predict(new), peer.predict(new))
