"""The fitted model is the optimum, and its certificate tells the truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC
from sklearn_foundations._plan.methods import Method
from tests.oracles import blobs, dual_objective, gaussian, kkt_violation, multipliers, primal_objective

both_solvers = pytest.mark.parametrize("solver", ["decomposition", "qp"])
KERNELS = {
    "linear": {},
    "rbf": {"gamma": 0.3},
    "laplacian": {"gamma": 0.3},
    "poly": {"gamma": 0.3, "degree": 2, "coef0": 1.0},
}


@both_solvers
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("C", [0.01, 1.0, 1000.0])
def test_certificate_equals_a_naive_recomputation(solver, kernel, C):
    X, y = blobs(0, n=90, d=4)
    weights = np.random.default_rng(0).uniform(0.5, 2.0, len(y))
    model = KernelSVC(C=C, kernel=kernel, solver=solver, **KERNELS[kernel]).fit(X, y, weights)
    K, beta = pairwise_kernels(X, metric=kernel, **KERNELS[kernel]), multipliers(model, len(y))
    certificate = model.certificate_

    assert (beta * y >= 0).all()
    assert (beta * y <= C * weights).all()
    assert beta.sum() == pytest.approx(0.0, abs=1e-10 * C)
    assert certificate.dual == pytest.approx(dual_objective(K, beta), rel=1e-9)
    assert certificate.primal == pytest.approx(primal_objective(K, y, beta, model.intercept_[0], C * weights))
    assert certificate.gap == pytest.approx(certificate.primal - certificate.dual, abs=1e-9 * C)
    assert certificate.kkt_violation == pytest.approx(kkt_violation(K, y, beta, C * weights), abs=1e-8)
    assert certificate.kkt_violation <= model.tol
    assert certificate.converged
    assert model.fit_status_ == 0
    assert model.margin_ == pytest.approx((beta @ K @ beta) ** -0.5, rel=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_the_two_solvers_agree_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    X, y = blobs(seed, n=rng.integers(4, 120), d=rng.integers(1, 8), shift=rng.uniform(0, 3))
    kernel = rng.choice(list(KERNELS))
    settings = {"C": 10.0 ** rng.uniform(-2, 3), "kernel": kernel, "tol": 1e-7, **KERNELS[kernel]}
    tuned, textbook = (KernelSVC(solver=solver, **settings).fit(X, y) for solver in ("decomposition", "qp"))
    assert tuned.certificate_.dual == pytest.approx(textbook.certificate_.dual, rel=1e-8)
    assert_allclose(tuned.decision_function(X), textbook.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize(
    ("kernel", "cache_size"), [("rbf", 200), (gaussian, 200), (gaussian, 60), (gaussian, 2), (gaussian, 1e-3)]
)
def test_many_working_sets_reach_the_optimum_whatever_the_cache(shrinking, kernel, cache_size):
    X, y = blobs(1, n=3000, d=3)
    gamma = {"gamma": 0.5} if kernel == "rbf" else {}
    model = KernelSVC(C=5, kernel=kernel, shrinking=shrinking, cache_size=cache_size, **gamma).fit(X, y)
    K, beta = gaussian(X, X), multipliers(model, len(y))
    assert kkt_violation(K, y, beta, 5) == pytest.approx(model.certificate_.kkt_violation, abs=1e-9)
    assert model.certificate_.converged
    # Shrinking waits until the cache is full. The largest cache holds the whole matrix.
    has_shrunk = shrinking and (kernel == "rbf" or cache_size < 60)
    assert (Method.SHRINKING in model.certificate_._methods) == has_shrunk
    assert (Method.COLUMN_CACHE in model.certificate_._methods) == (cache_size < 200)


@both_solvers
def test_hard_margin_on_a_problem_solved_by_hand(solver):
    X, y = np.array([[0, 0], [2, 2], [2, 0], [3, 0]]), [-1, -1, 1, 1]
    model = KernelSVC(kernel="linear", C=np.inf, solver=solver, tol=1e-9).fit(X, y)
    assert_allclose(model.coef_, [[1, -1]])
    assert_allclose(model.intercept_, [-1])
    assert_allclose(model.dual_coef_, [[-0.5, -0.5, 1]])
    assert_allclose(model.margin_, [0.5**0.5])
    assert_allclose([model.certificate_.primal, model.certificate_.dual], 1.0)


@both_solvers
def test_hard_margin_with_a_rich_kernel_puts_every_row_outside_the_margin(solver):
    X, y = blobs(2, n=80)
    model = KernelSVC(C=np.inf, gamma=1.0, solver=solver, tol=1e-6).fit(X, y)
    reference = SVC(C=1e12, gamma=1.0, tol=1e-6).fit(X, y)
    assert (y * model.decision_function(X)).min() == pytest.approx(1.0, abs=1e-5)
    optimum = dual_objective(gaussian(X, X, 1.0), multipliers(reference, len(y)))
    assert model.certificate_.dual == pytest.approx(optimum, rel=1e-3)
    assert model.certificate_.primal == pytest.approx(optimum, rel=1e-3)


@both_solvers
@pytest.mark.parametrize(
    ("kernel", "X", "y"),
    [
        ("linear", *blobs(18)),
        ("poly", *blobs(18, n=200)),
        ("linear", [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]),
        ("rbf", [[0.0], [0.0], [1.0]], [0, 1, 1]),
        ("poly", [[0.0], [0.0], [1.0], [-1.0]], [0, 1, 1, 0]),
    ],
)
def test_hard_margin_on_inseparable_classes_is_refused(solver, kernel, X, y):
    with pytest.raises(ValueError, match=r"No hyperplane separates .* Use a finite C"):
        KernelSVC(kernel=kernel, C=np.inf, solver=solver).fit(X, y)


@both_solvers
def test_without_a_free_support_vector_the_intercept_is_the_midpoint(solver):
    X, y = [[0.0], [1.0], [4.0], [7.0]], [-1, -1, 1, 1]
    model = KernelSVC(kernel="linear", C=0.01, solver=solver).fit(X, y)
    assert_array_equal(model.dual_coef_, [[-0.01, -0.01, 0.01, 0.01]])
    assert model.intercept_ == pytest.approx(SVC(kernel="linear", C=0.01).fit(X, y).intercept_)


@pytest.mark.parametrize("settings", [{}, {"solver": "qp"}, {"kernel": "linear"}])
def test_a_spent_budget_warns_and_its_bounds_still_hold(settings):
    X, y = blobs(3, n=300)
    with pytest.warns(ConvergenceWarning, match="budget of 1 iterations ran out. Raise max_iter"):
        model = KernelSVC(max_iter=1, **settings).fit(X, y)
    optimum = KernelSVC(tol=1e-8, **settings).fit(X, y).certificate_.dual
    assert not model.certificate_.converged
    assert model.fit_status_ == 1
    assert model.n_iter_.tolist() == [1]
    assert model.certificate_.dual < optimum < model.certificate_.primal


@both_solvers
def test_a_tolerance_below_rounding_is_not_claimed(solver):
    with pytest.warns(ConvergenceWarning, match="rounding errors"):
        model = KernelSVC(tol=1e-18, solver=solver).fit(*blobs(4))
    assert 1e-18 < model.certificate_.kkt_violation < 1e-10


@pytest.mark.parametrize(("n", "d", "C"), [(300, 2000, 100.0), (4000, 500, 0.001), (4000, 500, 10.0)])
def test_wide_linear_problems_end_with_a_small_gap(n, d, C):
    X, y = blobs(5, n=n, d=d, shift=0.1)
    model = KernelSVC(kernel="linear", C=C).fit(X, y)
    w = model.coef_[0]
    primal = 0.5 * w @ w + C * np.maximum(0, 1 - y * (X @ w + model.intercept_)).sum()
    assert primal == pytest.approx(np.abs(model.dual_coef_).sum() - 0.5 * w @ w, rel=1e-3)


def test_without_free_multipliers_rounding_does_not_move_the_intercept_from_the_middle():
    X, y = blobs(0, n=90)
    K, weights = gaussian(X, X), np.where(y > 0, 1.0, np.resize([0.1, 0.7, 2.2], 90))
    model = KernelSVC(gamma=0.5, C=1e-3).fit(X, y, weights)
    assert_allclose(np.abs(multipliers(model, 90)), 1e-3 * weights)
    residual = y - K @ multipliers(model, 90)
    assert model.intercept_[0] == pytest.approx(0.5 * (residual[y > 0].min() + residual[y < 0].max()))


def ill_conditioned(seed):
    """Return the Gram matrix of a few unscaled features, on which SMO alone crawls, and labels."""
    X, y = blobs(seed, n=80, d=4)
    X = X * [0.3, 1.0, 3.0, 10.0] + 5.0
    return X @ X.T, y


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("row_share", [0.0, 0.5], ids=["less a constant", "negative squared distance"])
def test_terms_that_the_intercept_absorbs_leave_the_optimum_alone(seed, row_share):
    K, y = ill_conditioned(seed)
    offsets = row_share * K.diagonal() + 0.5 * K.mean()
    shifted = K - (offsets[:, None] + offsets)
    model = KernelSVC(C=100.0, kernel="precomputed", mercer="ignore").fit(shifted, y)
    by_cvxopt = KernelSVC(C=100.0, kernel="precomputed", solver="qp").fit(K, y)
    beta = multipliers(model, len(y))
    assert kkt_violation(shifted, y, beta, 100.0) <= model.tol
    assert dual_objective(K, beta) == pytest.approx(by_cvxopt.certificate_.dual, rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_nearly_linear_sigmoid_reaches_a_stationary_point(seed):
    K, y = ill_conditioned(seed)
    sigmoid = 1e5 * np.tanh(1e-5 * K - 0.2)
    model = KernelSVC(C=1e4, kernel="precomputed", mercer="ignore").fit(sigmoid, y)
    assert kkt_violation(sigmoid, y, multipliers(model, len(y)), 1e4) <= model.tol


@pytest.mark.parametrize("tol", [1e-3, 0.1, 0.5, 1.5])
@pytest.mark.parametrize("C", [1e6, np.inf])
def test_a_looser_tol_converges_where_a_tighter_one_does(C, tol):
    X, labels = load_breast_cancer(return_X_y=True)
    model, y = KernelSVC(C=C, tol=tol).fit(X, labels), 2 * labels - 1
    assert model.certificate_.converged
    assert kkt_violation(gaussian(X, X, 1 / (30 * X.var())), y, multipliers(model, len(y)), C) <= tol


@pytest.mark.parametrize("kernel", ["poly", "precomputed"])
@pytest.mark.parametrize("prepare", [scale, np.asarray], ids=["scaled", "raw"])
def test_a_fit_goes_on_while_its_gap_is_loose(prepare, kernel):
    X, labels = load_breast_cancer(return_X_y=True)
    X, y, gamma = prepare(X), 2 * labels - 1, 1.0 if prepare is scale else 1 / 30
    K = (gamma * X @ X.T) ** 3
    model = KernelSVC(kernel=kernel, C=1e4, gamma=gamma).fit(X if kernel == "poly" else K, y)
    beta = multipliers(model, len(y))
    assert primal_objective(K, y, beta, model.intercept_[0], 1e4) < 1.01 * dual_objective(K, beta)
