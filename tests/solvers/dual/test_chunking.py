"""Chunks of wide rows in float32, and of narrow rows with Gauss transforms, against plain float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from threadpoolctl import threadpool_limits

import sklearn_foundations as sf
from sklearn_foundations._core.threads import ALONE
from sklearn_foundations._gram.gauss_transform import GaussTransform, Grid
from sklearn_foundations._plan import dual
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.chunking import search_stored_chunks
from sklearn_foundations.kernels import RBF
from tests.oracles import blobs, dual_objective, kkt_violation, multipliers, peak_bytes, primal_objective
from tests.solvers import problems
from tests.solvers.problems import forcing, origin, svc

X, y = blobs(0, n=2200, d=130, shift=0.25)
SIZES = np.where(np.arange(2200) % 97 == 0, 12.0, 1.0)[:, None]
TABLES = {
    "plain": X,
    "float32": X.astype(np.float32),
    "far, with outliers": SIZES * X + 1e6,
    "near repeats": X[np.arange(2200) // 2] + 1e-7 * X,
    "sparse": sparse.csr_array(np.hstack([X, np.zeros((2200, 400))])),
}
GAMMA = 0.004


def gram(table):
    rows = table.toarray() if sparse.issparse(table) else table.astype(np.float64)
    return np.exp(-GAMMA * cdist(rows, rows, "sqeuclidean"))


@pytest.fixture(scope="module", params=TABLES)
def wide(request):
    return TABLES[request.param], gram(TABLES[request.param])


def assert_certified(model, K):
    beta, certificate = multipliers(model, len(K)), model.certificate_
    assert certificate.dual == pytest.approx(dual_objective(K, beta), rel=1e-10)
    assert certificate.primal == pytest.approx(
        primal_objective(K, y, beta, model.intercept_[0], model.C), rel=1e-9
    )
    assert certificate.kkt_violation == pytest.approx(
        kkt_violation(K, y, beta, np.full(len(K), model.C)), abs=1e-8
    )


@pytest.mark.filterwarnings("ignore:KernelSVC did not converge")
@pytest.mark.parametrize(
    "settings", [{}, {"C": 300.0}, {"tol": 1e-8}, {"max_iter": 3}, {"cache_size": 4}], ids=repr
)
def test_the_certificate_of_wide_rows_is_that_of_plain_float64(wide, settings):
    model = sf.KernelSVC(gamma=GAMMA, **settings).fit(wide[0], y)
    assert Method.STORED_CHUNKS in model.certificate_._methods
    assert model.certificate_.converged == ("max_iter" not in settings)
    assert_certified(model, wide[1])


def test_each_float32_residual_is_within_its_bound(wide):
    table = wide[0].astype(np.float64)
    matrix, point = problems.gram(RBF(gamma=GAMMA), table, forcing(chunk_size=1448)), origin(y, 5.0)
    bound = search_stored_chunks(svc(matrix, y, 5.0), point, 1e-3, Budget(999), matrix.plan)
    errors = np.abs(point.residual - (y - wide[1] @ point.beta))
    assert errors.max() > 1e-8
    assert (errors < bound + 1e-12).all()


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "NuSVC", "OneClassSVM"])
def test_the_other_estimators_on_wide_rows(name):
    ours, peer = getattr(sf, f"Kernel{name}")(tol=1e-5).fit(X, y), getattr(svm, name)(tol=1e-5).fit(X, y)
    assert Method.STORED_CHUNKS in ours.certificate_._methods
    expected = getattr(peer, "decision_function", peer.predict)(X[:99])
    assert_allclose(ours._values(X[:99]), expected, atol=1e-3)


def test_a_fit_on_wide_rows_stays_within_its_cache_and_ignores_the_count_of_threads():
    table, labels = blobs(0, n=5000, d=110, shift=0.1)
    model = sf.KernelSVC(cache_size=20).fit(table, labels)
    with threadpool_limits(1):
        alone = sf.KernelSVC(cache_size=20)
        assert peak_bytes(lambda: alone.fit(table, labels)) < (20 + 35) * 2**20 < 4 * len(model.support_) ** 2
    assert_array_equal(alone.dual_coef_, model.dual_coef_)


@pytest.mark.parametrize(("d", "gamma"), [(1, 1e-9), (1, 300.0), (2, 0.5), (2, 40.0), (3, 0.5)])
def test_a_gauss_transform_gives_every_entry_to_rounding(d, gamma):
    random = np.random.default_rng(0)
    Z, rows = random.uniform(-2, 2, (500, d)), np.vstack([random.normal(0, 2, (300, d)), np.full(d, 1e200)])
    form = RBF(gamma=gamma)._against(Z)(rows).dot_products
    transform, beta = GaussTransform(form, ALONE, lambda *sizes: True), random.normal(size=500)
    K = np.exp(-gamma * cdist(rows, Z, "sqeuclidean"))
    precision = 2e-16 * (10 + 4 * gamma**0.5)
    assert_allclose(
        transform.matvec(np.arange(301), np.arange(1), np.ones(1)), K[:, 0], rtol=0, atol=precision
    )
    assert_allclose(
        transform.matvec(np.arange(301), np.arange(500), beta), K @ beta, rtol=0, atol=precision * 100
    )


@pytest.mark.filterwarnings("ignore:KernelSVC did not converge")
@pytest.mark.parametrize("settings", [{}, {"C": 1000.0}, {"tol": 1e-8}, {"max_iter": 3}], ids=repr)
@pytest.mark.parametrize("d", [1, 2])
def test_the_certificate_of_narrow_rows_is_that_of_plain_float64(d, settings, monkeypatch):
    monkeypatch.setattr(dual, "LEAST_TRANSFORMED_VARIABLES", 0)
    monkeypatch.setattr(dual, "TRANSFORMS_WORTH_CHUNKS", 1)
    table, matvec, calls = 10 * X[:, :d] + 1e4, Grid.weights, []
    monkeypatch.setattr(Grid, "weights", lambda *given: calls.append(1) or matvec(*given))
    model = sf.KernelSVC(gamma=GAMMA, **settings).fit(table, y)
    assert Method.TRANSFORMED_CHUNKS in model.certificate_._methods
    assert model.certificate_.converged == ("max_iter" not in settings)
    assert_certified(model, K := gram(table))
    calls.clear()
    assert_allclose(
        model.decision_function(table), K @ multipliers(model, 2200) + model.intercept_, atol=1e-8
    )
    assert calls or "max_iter" in settings


def test_many_narrow_rows_get_chunks():
    assert (
        Method.TRANSFORMED_CHUNKS
        in sf.KernelSVC().fit(*blobs(0, n=60_000, shift=3.0, d=2)).certificate_._methods
    )
