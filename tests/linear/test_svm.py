"""The linear SVMs, beside cvxopt, LIBLINEAR and optima that are known."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine, make_multilabel_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVR, LinearSVC, LinearSVR
from threadpoolctl import threadpool_limits

from sklearn_foundations import KernelSVC, LinearSVMClassifier, LinearSVMRegressor
from sklearn_foundations._plan import primal
from sklearn_foundations._plan.methods import Method
from tests.linear_problems import objective_at, objectives, optimum, verdict
from tests.oracles import blobs, clusters, output, peak_bytes

CLASSIFIERS = [LinearSVMClassifier(), LinearSVMClassifier(loss="hinge"), LinearSVMClassifier(penalty="l1")]
REGRESSORS = [
    LinearSVMRegressor(epsilon=0.3),
    LinearSVMRegressor(epsilon=0.3, loss="squared_epsilon_insensitive"),
]
each_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
each_model = pytest.mark.parametrize("model", CLASSIFIERS + REGRESSORS, ids=repr)


def tuned(model, **settings):
    return clone(model).set_params(**settings)


def flat(model):
    return np.column_stack([np.atleast_2d(model.coef_), model.intercept_ + np.zeros(1)])


def data_for(model, n=80, d=5, density=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(0.3, size=(n, d)) * (rng.random((n, d)) < density) / (d * density) ** 0.5
    y = X @ rng.normal(size=d) + 0.5 * rng.normal(size=n) + 0.4
    return X, (y > np.median(y)).astype(int) if is_classifier(model) else y


@each_model
@pytest.mark.parametrize("intercept", [{}, {"intercept_scaling": 0.5}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize(("d", "density", "C"), [(5, 1.0, 1.0), (5, 1.0, 1e3), (120, 0.1, 10.0)])
def test_the_certificate_holds_the_optimum_of_cvxopt_between_its_ends(model, intercept, d, density, C):
    X, y = data_for(model, d=d, density=density)
    data = sparse.csr_array(X) if density < 1 else X, y, np.linspace(0.5, 2, len(y))
    for tol in (1e-2, 1e-9):
        fitted = tuned(model, C=C, tol=tol, **intercept).fit(*data)
        certificate, least = fitted.certificate_, objective_at(optimum(fitted, *data), fitted, *data)
        assert certificate.converged
        assert certificate.primal == pytest.approx(objectives(fitted, *data)[0], rel=1e-11)
        assert certificate.primal * (1 - tol) <= certificate.dual <= least * (1 + 1e-12)
    assert certificate.primal == pytest.approx(least, rel=1e-7)


@each_model
@pytest.mark.parametrize("intercept", [{"intercept_scaling": 1}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_with_a_penalised_intercept_or_none_the_model_is_liblinears(model, intercept, store):
    X, y = clusters(0, n_classes=3) if is_classifier(model) else data_for(model)
    own = {
        name: value for name, value in model.get_params().items() if name in ("loss", "penalty", "epsilon")
    }
    peer = (LinearSVC if is_classifier(model) else LinearSVR)(**own, **intercept, tol=1e-9, max_iter=10**6)
    peer.set_params(dual=own.get("penalty") != "l1", random_state=0)
    weights = 1 + np.arange(len(y)) % 3
    ours = type(model)(**peer.get_params()).set_params(tol=1e-13).fit(store(X), y, weights)
    peer.fit(store(X), y, weights)
    assert_allclose(ours.coef_, peer.coef_, atol=2e-5)
    assert_allclose(output(ours, store(X)), output(peer, store(X)), atol=1e-4)


def test_the_intercept_is_not_shrunk():
    X, y = [[199], [200], [201], [203], [204], [205]], [0, 0, 0, 1, 1, 1]
    assert_allclose(flat(LinearSVMClassifier(loss="hinge", tol=1e-12).fit(X, y)), [[1, -202]])
    x = np.arange(10.0)
    assert_allclose(flat(LinearSVMRegressor(tol=1e-12).fit(x[:, None], 3 * x + 5000)), [[3, 5000]])


@pytest.mark.parametrize("C", [1e-3, 1.0, 1e3])
def test_the_hinge_gives_the_model_of_the_linear_kernel(C):
    X, y = blobs(0, n=100, d=4)
    expected = KernelSVC(kernel="linear", C=C, solver="qp", tol=1e-9).fit(X, y)
    assert_allclose(
        flat(LinearSVMClassifier(loss="hinge", C=C, tol=1e-12).fit(X, y)), flat(expected), atol=1e-5
    )


@each_model
@pytest.mark.parametrize("C", [1.0, 1e4])
def test_unscaled_data_converges_even_at_a_large_c(model, C):
    X, y = (
        load_breast_cancer(return_X_y=True)
        if is_classifier(model)
        else load_diabetes(return_X_y=True, scaled=False)
    )
    X, y = X[::2], y[::2]
    fitted = tuned(model, C=C).fit(X, y)
    assert fitted.certificate_.converged
    assert objectives(fitted, X, y)[0] <= 1.0001 * objective_at(optimum(fitted, X, y), fitted, X, y)


@each_model
def test_a_shift_changes_only_the_intercept(model):
    X, y = data_for(model)
    X = np.round(64 * X) / 64
    near, far = (tuned(model, tol=1e-12).fit(X + shift, y) for shift in (0.0, 2.0**31))
    assert_allclose(output(far, X + 2.0**31), output(near, X), atol=1e-4)


# The later seeds have: no entry at all; targets far larger than C; a huge C‖x‖²; and L1 on separable rows.
@pytest.mark.parametrize("seed", [*range(40), 112, 309, 1526, 292, 1132, 234, 858, 1345])
def test_random_problems_reach_their_optimum(seed):
    assert verdict(seed) in ("optimal", "unchecked")


@pytest.mark.parametrize(
    ("settings", "n", "d", "density", "ran", "skipped"),
    [
        ({}, 2000, 10, 1.0, Method.NEWTON_BY_COLUMNS, Method.COORDINATE_DESCENT),
        ({"loss": "hinge", "C": 100}, 2000, 10, 1.0, Method.NEWTON_BY_COLUMNS, Method.COORDINATE_DESCENT),
        ({}, 1000, 2000, 0.01, Method.COORDINATE_DESCENT, Method.NEWTON_BY_ITERATION),
        ({"C": 100}, 6000, 1500, 0.01, Method.NEWTON_BY_ITERATION, Method.NEWTON_BY_COLUMNS),
        ({"C": 1e4}, 1300, 600, 1.0, Method.NEWTON_BY_ROWS, Method.NEWTON_BY_ITERATION),
        ({"penalty": "l1"}, 2000, 10, 1.0, Method.LASSO_BY_HESSIAN, Method.COORDINATE_DESCENT),
        ({}, 300, 10, 1.0, Method.COMPILED_STEPS, Method.COORDINATE_DESCENT),
        ({"C": 100}, 8000, 150, 1.0, Method.NEWTON_BY_COLUMNS, Method.COMPILED_STEPS),
        ({"penalty": "l1"}, 300, 10, 1.0, Method.COMPILED_STEPS, Method.COORDINATE_DESCENT),
        ({"penalty": "l1"}, 10_000, 150, 1.0, Method.LASSO_BY_HESSIAN, Method.COMPILED_STEPS),
        ({"penalty": "l1"}, 2000, 2000, 0.01, Method.LASSO_BY_COLUMNS, Method.COORDINATE_DESCENT),
    ],
)
def test_each_problem_gets_its_method(settings, n, d, density, ran, skipped):
    model = LinearSVMClassifier(**settings)
    certificate = model.fit(*data_for(model, n, d, density)).certificate_
    assert certificate.converged
    assert ran in certificate._methods
    assert skipped not in certificate._methods


def test_a_tall_sparse_table_that_outgrows_the_caches_is_not_swept(monkeypatch):
    data = data_for(CLASSIFIERS[0], 5000, 2000, 0.005)
    swept = LinearSVMClassifier(C=0.1).fit(*data).certificate_
    monkeypatch.setattr(primal, "CACHED_ENTRIES", 1000)
    in_order = LinearSVMClassifier(C=0.1).fit(*data).certificate_
    assert swept._methods == (Method.COORDINATE_DESCENT,)
    assert in_order._methods == (Method.NEWTON_BY_ITERATION,)
    assert in_order.primal == pytest.approx(swept.primal, rel=1e-4)


@pytest.mark.parametrize(("apart", "needs_newton"), [(1.0, False), (0.05, True)])
def test_the_hinge_keeps_to_coordinate_descent_only_if_few_rows_are_support_vectors(apart, needs_newton):
    y = np.arange(1000) % 2
    X = np.random.default_rng(0).normal(size=(1000, 150)) + apart * y[:, None]
    certificate = LinearSVMClassifier(loss="hinge").fit(X, y).certificate_
    assert certificate.converged
    assert Method.COORDINATE_DESCENT in certificate._methods
    assert (Method.NEWTON_BY_COLUMNS in certificate._methods) == needs_newton


def word_counts(model, n, d):
    rng = np.random.default_rng(0)
    X = rng.poisson(rng.lognormal(3.5, 0.7, (n, 1)) / np.arange(1, d + 1)).astype(float)
    return sparse.csr_array(X), rng.integers(2, size=n) if is_classifier(model) else rng.normal(size=n)


@pytest.mark.parametrize("model", [*CLASSIFIERS[:2], *REGRESSORS, LinearSVMRegressor()], ids=repr)
@pytest.mark.parametrize("intercept", [{}, {"intercept_scaling": 0.5}, {"fit_intercept": False}], ids=str)
def test_raw_counts_reach_the_optimum_by_conjugate_gradients(model, intercept):
    X, y = word_counts(model, 800, 2000)
    fitted = tuned(model, tol=1e-8, **intercept).fit(X, y)
    certificate = fitted.certificate_
    assert certificate._methods == (Method.COORDINATE_DESCENT, Method.FREE_ROWS)
    assert certificate.converged
    assert certificate.primal == pytest.approx(objectives(fitted, X, y)[0], rel=1e-11)


def test_on_raw_counts_the_regressor_is_that_of_svr_and_a_weight_equals_repeats():
    model = LinearSVMRegressor(epsilon=0.1, C=0.1, tol=1e-10)
    X, y = word_counts(model, 800, 2000)
    weights = 1 + np.arange(len(y)) % 2
    fitted = clone(model).fit(X, y, weights)
    assert Method.FREE_ROWS in fitted.certificate_._methods
    K = (X @ X.T).toarray()
    expected = SVR(kernel="precomputed", epsilon=0.1, C=0.1, tol=1e-7).fit(K, y, weights)
    assert_allclose(fitted.predict(X), expected.predict(K), atol=1e-4)
    repeats = np.random.default_rng(0).permutation(np.repeat(np.arange(len(y)), weights))
    model.set_params(tol=1e-4)
    assert_allclose(flat(clone(model).fit(X, y, weights)), flat(model.fit(X[repeats], y[repeats])), atol=1e-8)


@each_model
@pytest.mark.parametrize(("d", "density"), [(5, 1.0), (400, 0.05)])
def test_a_weight_equals_repeats_in_any_order(model, d, density):
    X, y = data_for(model, 300, d, density)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    repeats = np.random.default_rng(2).permutation(np.repeat(np.arange(len(y)), weights))
    assert_allclose(
        flat(clone(model).fit(X, y, weights)), flat(clone(model).fit(X[repeats], y[repeats])), atol=1e-8
    )


@each_classifier
def test_every_row_carries_its_own_classs_weight_in_every_problem(model):
    X, y = clusters(0, n_classes=3)
    factors = np.array([5.0, 1.0, 0.2])
    joint = tuned(model, class_weight=dict(enumerate(factors)), tol=1e-12).fit(X, y)
    apart = [flat(tuned(model, tol=1e-12).fit(X, y == label, factors[y]))[0] for label in range(3)]
    assert_allclose(flat(joint), apart, atol=1e-5)
    assert joint.certificate_.primal == pytest.approx(objectives(joint, X, y, factors[y]).sum())


@each_classifier
@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_class_without_weight_stays_and_is_never_predicted(model, n_classes):
    X, y = clusters(0, n_classes=n_classes)
    fitted = clone(model).fit(X, y, y != 1)
    assert_array_equal(fitted.classes_, range(n_classes))
    assert_array_equal(fitted.predict(X), clone(model).fit(X[y != 1], y[y != 1]).predict(X))


@each_model
@pytest.mark.parametrize(("d", "density"), [(20, 1.0), (1000, 0.02)])
def test_a_warm_start_reaches_the_same_optimum_in_fewer_iterations(model, d, density):
    X, y = data_for(model, 600, d, density)
    cold = tuned(model, C=3.0, tol=1e-7).fit(X, y)
    warm = tuned(cold, warm_start=True).fit(X, y).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_
    assert warm.certificate_.primal == pytest.approx(cold.certificate_.primal, rel=2e-7)
    for rows, targets in ((X[::-1] * 100, y), (X + 1e4, y), (X[:, :3], y)):
        expected = clone(cold).fit(rows, targets).certificate_.primal
        assert warm.fit(rows, targets).certificate_.primal == pytest.approx(expected, rel=2e-7)


@each_classifier
def test_threads_change_nothing(model):
    X, y = clusters(0, n=30_000, d=40, n_classes=3)
    with threadpool_limits(1):
        alone = clone(model).fit(X, y)
    assert_array_equal(flat(clone(model).fit(X, y)), flat(alone))


@each_model
@pytest.mark.parametrize(("n", "d", "density"), [(3000, 100_000, 1e-4), (20_000, 1000, 0.005)])
def test_sparse_rows_are_never_made_dense(model, n, d, density):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=density, format="csr", random_state=rng)
    y = (X @ rng.normal(size=d) > 0) * 1
    model = clone(model)
    assert peak_bytes(lambda: model.fit(X, y)) < 0.5 * 8 * n * d
    assert model.certificate_.converged


def test_a_text_model_is_no_larger_than_linearsvcs_and_can_be_made_sparse():
    X, y = data_for(CLASSIFIERS[0], 300, 5000, 0.01)
    X = sparse.csr_matrix(X)
    model = LinearSVMClassifier(penalty="l1", C=10).fit(X, y)
    size, scores = len(pickle.dumps(model)), model.decision_function(X)
    assert size < 1.1 * len(pickle.dumps(LinearSVC().fit(X, y)))
    assert len(pickle.dumps(model.sparsify())) < size / 5
    for rows in (X, X.toarray()):
        assert_allclose(model.decision_function(rows), scores)
    assert_array_equal(model.densify().decision_function(X), scores)


def test_feature_selection_and_multilabel_wrappers_choose_as_with_linearsvc():
    X, y = load_wine(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    rows, labels = make_multilabel_classification(random_state=0)
    found = []
    for kind in (LinearSVMClassifier, LinearSVC):
        model = kind(C=0.02, intercept_scaling=1, tol=1e-9, max_iter=10**5)
        selected = SelectFromModel(tuned(model, penalty="l1")).fit(X, y).get_support()
        found.append(
            (
                selected,
                RFE(model).fit(X, y).ranking_,
                OneVsRestClassifier(model).fit(rows, labels).predict(rows),
            )
        )
    assert 0 < selected.sum() < 13
    for ours, theirs in zip(*found, strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_a_tube_that_holds_every_target_gives_a_constant(model):
    X, y = data_for(model)
    fitted = tuned(model, epsilon=0.6 * np.ptp(y)).fit(X, y)
    assert_allclose(fitted.coef_, 0.0, atol=1e-9)
    assert np.abs(y - fitted.predict(X)).max() <= fitted.epsilon + 1e-9
    assert fitted.certificate_.converged


@each_model
def test_a_spent_budget_is_a_warning_and_the_certificate_still_holds(model):
    X, y = data_for(model, 200, 20)
    with pytest.warns(ConvergenceWarning, match="budget of 1 iterations ran out. Raise max_iter"):
        certificate = tuned(model, C=100, max_iter=1).fit(X, y).certificate_
    assert not certificate.converged
    assert certificate.dual <= tuned(model, C=100).fit(X, y).certificate_.primal < certificate.primal


@each_model
def test_a_tol_below_rounding_ends_at_the_optimum(model, recwarn):
    X, y = data_for(model)
    fitted = tuned(model, tol=1e-300).fit(X, y)
    assert fitted.certificate_.gap < 1e-9 * fitted.certificate_.primal
    assert ["Raise tol" in str(warning.message) for warning in recwarn] == [True] * (
        not fitted.certificate_.converged
    )


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (LinearSVMClassifier(multi_class="crammer_singer"), "'crammer_singer' is not offered"),
        (LinearSVMClassifier(penalty="l1", loss="hinge"), "needs loss='squared_hinge'"),
        (LinearSVMClassifier(C=np.inf), "use KernelSVC"),
        (LinearSVMClassifier(C=1e200), "would overflow"),
        (LinearSVMClassifier(dual="yes"), "dual must be"),
        (LinearSVMClassifier(intercept_scaling=0), "intercept_scaling"),
        (LinearSVMRegressor(epsilon=-1), "epsilon"),
        (LinearSVMRegressor(loss="hinge"), "loss"),
        (LinearSVMRegressor(max_iter=0), "max_iter"),
    ],
)
def test_parameters_without_a_meaning_are_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*blobs(0))


@pytest.mark.parametrize("size", [1e7, 1e11])
@pytest.mark.parametrize(("d", "density"), [(5, 1.0), (400, 0.05)])
def test_how_far_an_outlying_target_lies_changes_nothing(size, d, density):
    X, y = data_for(REGRESSORS[0], 200, d, density)
    expected = LinearSVMRegressor(tol=1e-9).fit(X, np.append(100.0, y[1:])).predict(X)
    assert_allclose(LinearSVMRegressor().fit(X, np.append(size, y[1:])).predict(X), expected, atol=0.05)


def test_targets_that_would_overflow_are_refused():
    X, y = blobs(0)
    with pytest.raises(ValueError, match="Scale y"):
        LinearSVMRegressor().fit(X, 1e200 * y)


def test_verbose_names_the_method(capsys):
    LinearSVMClassifier(verbose=1).fit(*blobs(0, n=2000))
    assert Method.NEWTON_BY_COLUMNS in capsys.readouterr().err
