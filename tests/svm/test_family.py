"""The regressors, the ν classifier and the one-class SVM, beside LIBSVM, cvxopt and their theorems."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVR, NuSVC, NuSVR, OneClassSVM

from sklearn_foundations import KernelNuSVC, KernelNuSVR, KernelOneClassSVM, KernelSVR
from sklearn_foundations._plan.methods import Method
from sklearn_foundations.kernels import Spectrum
from tests.family_problems import fault, verdict
from tests.oracles import blobs, clusters, gaussian, indefinite, output, spectrum

PEERS = {KernelSVR: SVR, KernelNuSVR: NuSVR, KernelNuSVC: NuSVC, KernelOneClassSVM: OneClassSVM}
each_kind = pytest.mark.parametrize("kind", PEERS)


def data_for(kind, n=90, n_classes=2, d=3):
    X, labels = clusters(0, n=n, d=d, n_classes=n_classes)
    X += 1.0 + 3.0 * np.eye(d)[labels]
    return X, np.sin(X[:, 0]) + 0.3 * labels if is_regressor(kind()) else labels


@pytest.mark.filterwarnings("ignore::FutureWarning")
@each_kind
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "precomputed"])
@pytest.mark.parametrize("solver", ["auto", "qp"])
def test_the_model_and_its_attributes_are_the_peers(kind, kernel, solver):
    X, y = data_for(kind, n_classes=3)
    X, weights = gaussian(X, X) if kernel == "precomputed" else X, np.linspace(0.5, 2.0, len(y))
    peer = PEERS[kind](kernel=kernel, gamma=0.2, coef0=1.0, tol=1e-8)
    model = kind(**peer.get_params(), solver=solver).fit(X, y, weights)
    peer.fit(X, y, weights)
    assert model.certificate_.converged
    assert_allclose(output(model, X), output(peer, X), atol=3e-3, rtol=1e-4)
    for name in ("support_", "n_support_", "support_vectors_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(model, name), getattr(peer, name))
    for name in ("dual_coef_", "intercept_", "coef_", "offset_"):
        assert hasattr(model, name) == hasattr(peer, name)
        if hasattr(peer, name):
            # LIBSVM keeps kernel values in float32, which moves the multipliers of a nearly singular matrix.
            atol = 0.02 if kernel == "poly" else 3e-3
            ours, theirs = np.asarray(getattr(model, name)), np.asarray(getattr(peer, name))
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            assert_allclose(ours, theirs, atol=atol, rtol=1e-4)
    assert np.shape(model.n_iter_) == np.shape(peer.n_iter_)


@each_kind
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("tol", [0.1, 1e-8])
def test_the_primal_is_the_models_own_objective_and_the_optimum_lies_above_the_dual(kind, kernel, tol):
    X, y = data_for(kind)
    model, exact = (
        kind(kernel=kernel, tol=tol).fit(X, y),
        kind(kernel=kernel, solver="qp", tol=1e-9).fit(X, y),
    )
    beta, nu, values = model.dual_coef_[0], getattr(model, "nu", 0.0), output(model, X)
    half_norm = 0.5 * beta @ model.kernel_(model.support_vectors_, model.support_vectors_) @ beta
    if is_regressor(model):
        epsilon = model.epsilon if kind is KernelSVR else model.epsilon_
        primal = half_norm + nu * len(y) * epsilon + np.maximum(np.abs(y - values) - epsilon, 0.0).sum()
    elif is_classifier(model):
        rho = nu * len(y) / np.abs(beta).sum()
        primal = rho * (rho * half_norm - nu * len(y) + np.maximum(1.0 - (2 * y - 1) * values, 0.0).sum())
    else:
        primal = half_norm - nu * len(y) * model.offset_[0] + np.maximum(-values, 0.0).sum()
    assert model.certificate_.primal == pytest.approx(primal, rel=1e-7)
    assert model.certificate_.dual - 1e-7 <= exact.certificate_.dual <= primal + 1e-7


@pytest.mark.parametrize("seed", range(60))
def test_random_problems_end_soundly(seed):
    assert verdict(seed) in ("optimal", "warned", "no margin", "refused")


@each_kind
@pytest.mark.parametrize(
    ("kernel", "n", "d"), [("rbf", 3000, 3), ("linear", 3000, 3), (gaussian, 700, 3), ("rbf", 600, 150)]
)
def test_larger_problems_meet_the_kkt_conditions(kind, kernel, n, d):
    X, y = data_for(kind, n, d=d)
    model = kind(kernel=kernel).set_params(**({"nu": 0.8} if kind is KernelNuSVC else {})).fit(X, y)
    assert model.certificate_.converged
    assert fault(model, X, y, np.ones(n)) is None


def test_a_regressor_asks_for_a_rows_kernel_values_once_for_both_its_variables():
    X, y = data_for(KernelSVR, 2000)
    sizes = []
    model = KernelSVR(kernel=lambda A, B: sizes.append(len(A) * len(B)) or gaussian(A, B), cache_size=1e-3)
    model.set_params(max_iter=1, mercer="ignore")
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    assert Method.WORKING_SETS in model.certificate_._methods
    assert sum(sizes) < 1.5 * len(X) * len(model.support_) + 400_000


@each_kind
def test_a_weight_equals_repeats_and_the_support_indexes_the_users_rows(kind):
    X, y = data_for(kind)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    repeats = np.random.default_rng(1).permutation(np.repeat(np.arange(len(y)), weights))
    model = kind().fit(X, y, weights)
    assert_allclose(
        output(model, X), output(kind().fit(sparse.csr_array(X[repeats]), y[repeats]), X), atol=1e-10
    )
    assert weights[model.support_].all()
    assert_array_equal(model.support_vectors_, X[model.support_])


@each_kind
def test_strings_give_the_model_of_their_kernel_matrix(kind):
    rng = np.random.default_rng(0)
    words, y = ["".join(rng.choice(list("ACGT"), 12)) for _ in range(40)], np.arange(40) % 2
    K = np.array(spectrum(words, words), dtype=float)
    expected = output(PEERS[kind](kernel="precomputed", tol=1e-9).fit(K, y), K)
    assert_allclose(output(kind(kernel=Spectrum(), tol=1e-9).fit(words, y), words), expected, atol=1e-5)


@each_kind
def test_a_kernel_that_is_not_mercer_proves_nothing(kind, recwarn):
    X, y = data_for(kind)
    assert np.isnan(kind(kernel=indefinite).fit(X, y).certificate_.gap)
    assert "not a Mercer kernel" in str(recwarn[0].message)
    assert recwarn[0].filename == __file__


@each_kind
def test_a_warm_start_reaches_the_same_optimum_in_fewer_iterations(kind):
    X, y = data_for(kind, 2000)
    cold = kind(tol=1e-6).set_params(**({"nu": 0.8} if kind is KernelNuSVC else {})).fit(X, y)
    warm = clone(cold).set_params(warm_start=True).fit(X, y).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_
    changed = {"C": 3.0} if kind is KernelSVR else {"nu": 0.7}
    for rows in (slice(None), slice(None, 300), slice(None, None, -3)):
        expected = output(clone(cold).set_params(**changed).fit(X[rows], y[rows]), X)
        assert_allclose(output(warm.set_params(**changed).fit(X[rows], y[rows]), X), expected, atol=1e-3)


@each_kind
def test_a_spent_budget_is_a_warning_that_names_the_model(kind):
    with pytest.warns(ConvergenceWarning, match=f"{kind.__name__} did not converge.*Raise max_iter"):
        assert kind(max_iter=1, tol=1e-9).fit(*data_for(kind, 2000)).fit_status_ == 1


@pytest.mark.parametrize("kind", [KernelNuSVR, KernelNuSVC, KernelOneClassSVM])
@pytest.mark.parametrize("nu", [0, -0.1, 1.1, np.nan, "half"])
def test_nu_must_be_a_share(kind, nu):
    with pytest.raises(ValueError, match="nu must be above 0 and at most 1"):
        kind(nu=nu).fit(*blobs(0))


@pytest.mark.parametrize("nu", [1e-12, 1e-6, 0.02, 0.3, 1.0])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
@pytest.mark.parametrize(("n", "tol"), [(1, 1e-3), (200, 0.5), (200, 1e-9), (3000, 1e-3)])
def test_a_one_class_model_calls_at_most_nu_of_its_rows_outliers(nu, kernel, n, tol):
    X = np.random.default_rng(0).normal(3.0, size=(n, 4))
    model = KernelOneClassSVM(nu=nu, kernel=kernel, tol=tol).fit(X)
    assert model.certificate_.converged
    assert np.mean(model.predict(X) == -1) <= nu <= len(model.support_) / n
    assert (
        np.mean([model.predict(X[[row]]) == -1 for row in model.support_[:50]]) * min(len(model.support_), 50)
        <= nu * n
    )
    assert_allclose(model.score_samples(X), model.kernel_(X, model.support_vectors_) @ model.dual_coef_[0])


def test_an_infeasible_nu_is_refused_before_any_kernel_call_with_the_greatest_that_will_do():
    X, y = clusters(0, n=90, n_classes=3)
    factors, calls = {0: 1.0, 1: 0.2, 2: 7.0}, []
    with pytest.raises(ValueError, match="class 1 has too little weight beside 2") as refusal:
        KernelNuSVC(kernel=lambda A, B: calls.append(1), class_weight=factors).fit(X, y)
    greatest = float(re.search(r"will do is ([\d.]+)\. ", str(refusal.value))[1])
    totals = np.bincount(y) * list(factors.values())
    assert not calls
    assert greatest == pytest.approx(2 * totals[1] / (totals[1] + totals[2]), rel=1e-5)
    assert KernelNuSVC(nu=greatest, class_weight=factors).fit(X, y).certificate_.converged


def test_at_nu_of_one_the_normal_joins_the_classes_means():
    X, y = blobs(0)
    w, difference = KernelNuSVC(kernel="linear", nu=1.0).fit(X, y).coef_[0], y @ X
    assert_allclose(w / np.linalg.norm(w), difference / np.linalg.norm(difference))


@pytest.mark.parametrize("n", [100, 4000])
def test_a_nu_so_small_that_w_is_zero_is_a_warning(n):
    with pytest.warns(ConvergenceWarning, match="w = 0.*Raise nu"):
        model = KernelNuSVC(kernel="linear", nu=0.01).fit(*blobs(0, n=n, shift=0.3))
    assert not model.certificate_.converged
    assert np.isfinite(model.decision_function([[0.0, 0.0]])).all()


def test_a_tiny_nu_on_separable_classes_gives_the_hard_margin():
    X, y = [[0, 0], [2, 2], [2, 0], [3, 0]], [-1, -1, 1, 1]
    model = KernelNuSVC(kernel="linear", nu=1e-9).fit(X, y)
    assert_allclose([*model.coef_[0], *model.intercept_], [1, -1, -1], atol=1e-2)


@pytest.mark.parametrize("kernel", ["rbf", "linear", gaussian])
def test_a_tube_that_holds_every_target_gives_a_constant(kernel):
    X, y = data_for(KernelSVR)
    model = KernelSVR(kernel=kernel, epsilon=np.ptp(y)).fit(X, y)
    assert model.dual_coef_.shape == (1, 0)
    assert_allclose(model.predict(X), 0.5 * (y.min() + y.max()))


@pytest.mark.parametrize("kind", [KernelSVR, KernelNuSVR])
def test_prices_converge_to_the_scaled_model_or_are_told_the_way_out(kind):
    X, y = data_for(kind, 300)
    small = kind(tol=1e-8).fit(X, y)
    large = kind(C=1e5, **({"epsilon": 1e4} if kind is KernelSVR else {})).fit(X, 3e5 + 1e5 * y)
    assert_allclose(large.predict(X), 3e5 + 1e5 * small.predict(X), atol=0.1)
    with pytest.warns(ConvergenceWarning, match="TransformedTargetRegressor"):
        kind(C=1e15).fit(X, 1e15 * y)


@pytest.mark.parametrize("kind", [KernelNuSVC, KernelOneClassSVM])
@pytest.mark.parametrize("factor", [1e-6, 1e-18])
def test_under_nu_tiny_kernel_values_give_the_same_model(kind, factor):
    X, y = data_for(kind)
    K, model = gaussian(X, X), kind(kernel="precomputed", tol=1e-6)
    expected = model.fit(K, y).decision_function(K)
    scale = factor if kind is KernelOneClassSVM else 1.0
    assert_allclose(model.fit(factor * K, y).decision_function(factor * K) / scale, expected, atol=1e-4)


def test_a_one_class_model_whose_rows_surround_the_origin_warns():
    X, _ = blobs(0, n=100, d=3)
    with pytest.warns(ConvergenceWarning, match="w = 0.*Do not centre"):
        KernelOneClassSVM(kernel="linear").fit(X - X.mean(axis=0))
