"""Under a kernel of full rank, each learner is the textbook's on the whole Gram matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_foundations as sf
from sklearn_foundations._plan import kernelised as plan
from sklearn_foundations._solvers.kernelised import ridge
from sklearn_foundations.kernels import RBF, Pointwise, Spectrum
from tests.oracles import blobs, clusters, output, peak_bytes, spectrum

X, y = blobs(0, n=3000, d=6)
NEW = blobs(1, d=6)[0]
K = rbf_kernel(X, gamma=1)
ONE = {"kernel": "rbf", "gamma": 1}
LEARNERS = [
    sf.PLAClassifier(max_updates=300),
    sf.PocketClassifier(max_updates=50, random_state=0),
    sf.LogisticClassifier(tol=1e-9),
    sf.LeastSquaresClassifier(),
    sf.LeastSquaresRegressor(alpha=0.1),
]
each_learner = pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)
pytestmark = pytest.mark.filterwarnings("ignore:PLA still makes mistakes")


def on_all_rows(model, values, n):
    full = np.zeros((*values.shape[:-1], n))
    full[..., model.support_] = values
    return full


def naive_mistakes(K, y, most):
    beta, b, log, n_right, row = np.zeros(len(y)), 0.0, [], 0, 0
    while n_right < len(y) and len(log) < most:
        n_right += 1
        if (K[row] @ beta + b > 0) != (y[row] > 0):
            beta[row] += y[row]
            b += y[row]
            log.append(row)
            n_right = 0
        row = (row + 1) % len(y)
    return log, beta, b


@pytest.mark.parametrize("cache_size", [200, 1, 1e-3])
@pytest.mark.parametrize("kind", ["numbers", "function", "strings", "strings of low rank"])
def test_pla_makes_the_textbooks_mistakes_in_the_same_order(kind, cache_size):
    samples, gram, kernel = X, K, RBF(gamma=1)
    if kind == "function":
        kernel = lambda A, B: rbf_kernel(A, B, gamma=1)  # noqa: E731
    elif kind != "numbers":
        samples = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (3000, 30))]
        kernel = Spectrum(k=7 if kind == "strings" else 2)
        gram = kernel(samples, samples)
        assert_array_equal(gram[:5, :5], spectrum(samples[:5], samples[:5], kernel.k))
    log, beta, b = naive_mistakes(gram, y, 700)
    model = sf.PLAClassifier(kernel=kernel, max_updates=700, keep_path=True, cache_size=cache_size)
    model.fit(samples, y)
    assert_array_equal(model.support_[np.nonzero(np.diff(model.dual_coef_path_, axis=0))[1]], log)
    assert_array_equal(on_all_rows(model, model.dual_coef_, 3000), [beta])
    assert model.intercept_ == model.intercept_path_[-1] == b


def test_pla_separates_whatever_is_separable():
    model = sf.PLAClassifier(learning_rate=0.5, **ONE).fit(X, y)
    assert model.converged_
    assert_array_equal(model.predict(X), y)
    assert np.abs(model.dual_coef_).sum() == 0.5 * model.n_updates_


@pytest.mark.parametrize("init", ["zeros", "least_squares"])
def test_pocket_corrects_only_mistakes_and_keeps_the_first_of_the_best(init):
    weights = np.arange(3000) % 3
    model = sf.PocketClassifier(max_updates=400, init=init, keep_path=True, random_state=0, **ONE)
    model.fit(X, y, weights)
    path = on_all_rows(model, model.dual_coef_path_, 3000)
    is_wrong = (path @ K + model.intercept_path_[:, None] > 0) != (y > 0)
    steps, rows = np.nonzero(np.diff(path, axis=0))
    assert_array_equal(steps, range(400))
    assert is_wrong[steps, rows].all()
    assert_allclose(np.diff(path, axis=0)[steps, rows], y[rows])
    errors = is_wrong @ weights
    assert_allclose(model.dual_coef_[0], model.dual_coef_path_[errors.argmin()])
    assert model.training_error_ == pytest.approx(errors.min() / weights.sum())


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("is_iterated", [False, True])
def test_ridge_solves_its_linear_system_for_each_target(is_iterated, fit_intercept, monkeypatch):
    if is_iterated:
        monkeypatch.setattr(plan, "MOST_QUICK_FACTOR_ROWS", 0)
        monkeypatch.delattr(ridge, "_cholesky")
    weights = np.random.default_rng(0).uniform(0.2, 3, 3000)
    targets = np.column_stack([5 + np.sin(X[:, 0]), 1e-6 * y, np.zeros(3000)])
    model = sf.LeastSquaresRegressor(alpha=0.1, fit_intercept=fit_intercept, **ONE).fit(X, targets, weights)
    ones = np.full((1, 3000), 1.0 * fit_intercept)
    system = np.block([[K + np.diag(0.1 / weights), ones.T], [ones, 1.0 - fit_intercept]])
    solved = np.linalg.solve(system, np.vstack([targets, np.zeros(3)]))
    expected = rbf_kernel(NEW, X, gamma=1) @ solved[:-1] + solved[-1]
    assert_allclose(model.predict(NEW) / [1, 1e-6, 1], expected / [1, 1e-6, 1], atol=5e-5)


def test_an_iteration_that_falls_short_says_so(monkeypatch):
    monkeypatch.setattr(plan, "MOST_QUICK_FACTOR_ROWS", 0)
    monkeypatch.setattr(ridge, "MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="Raise alpha"):
        sf.LeastSquaresRegressor(alpha=0.1, **ONE).fit(X[:1000], y[:1000])


def test_without_a_penalty_least_squares_interpolates_or_refuses(monkeypatch):
    monkeypatch.setattr(plan, "MOST_FEATURES", 100)
    model = sf.LeastSquaresRegressor(alpha=0, **ONE)
    assert_allclose(model.fit(X[:500], y[:500]).predict(X[:500]), y[:500], atol=1e-8)
    with pytest.raises(ValueError, match=r"no stable solution.*alpha='auto'.*KernelFeatures"):
        model.fit(X[:500, :2], y[:500])
    monkeypatch.setattr(plan, "MOST_FACTOR_ROWS", 499)
    with pytest.raises(ValueError, match="no stable solution"):
        model.fit(X[:500], y[:500])
    with pytest.raises(ValueError, match="diagnostics=True needs a factor"):
        model.set_params(alpha=1, diagnostics=True).fit(X[:500], y[:500])


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kernel", [RBF(gamma=0.2), "poly", "linear"])
def test_the_automatic_penalty_has_the_least_leave_one_out_error(kernel, fit_intercept):
    rng = np.random.default_rng(0)
    rows, weights = X[:150, :3], rng.uniform(0.5, 2, 150)
    targets = 1 + np.sin(rows[:, 0]) + rng.normal(0, 0.3, 150)
    model = sf.LeastSquaresRegressor(kernel=kernel, diagnostics=True, fit_intercept=fit_intercept)

    def error(alpha):
        return weights @ clone(model).set_params(alpha=alpha).fit(rows, targets, weights).loo_residuals_ ** 2

    alpha = model.fit(rows, targets, weights).alpha_
    assert error(alpha) <= 1.001 * min(map(error, np.logspace(-4, 4, 25)))
    assert sf.LeastSquaresRegressor().fit(rows, targets).alpha_ == 0.0


def test_by_default_kernel_least_squares_is_as_good_as_kernel_ridge():
    rows, targets = load_diabetes(return_X_y=True)
    ours, theirs = (
        cross_val_score(make_pipeline(StandardScaler(), kind(kernel="rbf")), rows, targets).mean()
        for kind in (sf.LeastSquaresRegressor, KernelRidge)
    )
    assert ours > theirs - 0.01


def naive_logistic(K, y, C):
    beta, b, n = np.zeros(len(y)), 0.0, len(y)
    for _ in range(8):
        errors = expit(-y * (K @ beta + b))
        curvatures = C * errors * (1 - errors)
        system = np.block([[curvatures[:, None] * K + np.eye(n), curvatures[:, None]], [np.ones((1, n)), 0]])
        step = np.linalg.solve(system, np.append(C * y * errors - beta, -beta.sum()))
        beta, b = beta + step[:-1], b + step[-1]
    return beta, b, C * np.logaddexp(0, -y * (K @ beta + b)).sum() + 0.5 * beta @ K @ beta


def test_logistic_regression_reaches_the_optimum_and_proves_it():
    beta, b, objective = naive_logistic(K[:1500, :1500], y[:1500], 10.0)
    for solver in ("auto", "newton", "lbfgs"):
        model = sf.LogisticClassifier(C=10, solver=solver, tol=1e-8, **ONE).fit(X[:1500], y[:1500])
        assert_allclose(
            model.decision_function(NEW), rbf_kernel(NEW, X[:1500], gamma=1) @ beta + b, atol=1e-4
        )
        proof = model.certificate_
        assert proof.converged
        assert proof.dual - 1e-8 <= objective <= proof.primal + 1e-8
        assert proof.gap < 1e-8 * objective


def features_of(gram):
    values, vectors = np.linalg.eigh(gram)
    return vectors * np.sqrt(np.maximum(values, 0.0))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("C", [1e-3, 1, 1e3])
def test_the_softmax_is_that_of_the_explicit_features(C, fit_intercept):
    rows, labels = clusters(0, n=200)
    weights, table = np.arange(200) % 3, features_of(rbf_kernel(rows, gamma=1))
    model = sf.LogisticClassifier(C=C, fit_intercept=fit_intercept, tol=1e-9, **ONE).fit(
        rows, labels, weights
    )
    peer = LogisticRegression(fit_intercept=fit_intercept, solver="newton-cg", tol=1e-12)
    assert_allclose(
        model.predict_proba(rows), peer.fit(table, labels, C * weights).predict_proba(table), atol=1e-5
    )
    assert model.n_iter_ < 25


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_gradient_descent_and_sgd_take_the_textbooks_steps(solver, n_classes):
    rows, labels = clusters(0, n=600, n_classes=n_classes)
    gram, rate, shrinkage = rbf_kernel(rows, gamma=1), 0.3, 1 / (2 * 600)
    wanted = (labels == np.arange(n_classes)[:, None])[-1 if n_classes == 2 else 0 :]
    beta, b = np.zeros(wanted.shape), np.zeros((len(wanted), 1))
    for some in 3 * ([np.arange(600)] if solver == "gd" else list(np.arange(600)[:, None])):
        scores = beta @ gram[:, some] + b
        errors = (wanted[:, some] - (expit(scores) if n_classes == 2 else softmax(scores, axis=0))) / len(
            some
        )
        beta *= 1 - rate * shrinkage
        beta[:, some] += rate * errors
        b += rate * errors.sum(axis=1, keepdims=True)
    settings = {"C": 2, "learning_rate": rate, "max_iter": 3, "tol": 0, "order": "cyclic", "keep_path": True}
    model = sf.LogisticClassifier(solver=solver, **settings, **ONE).fit(rows, labels)
    assert_allclose(on_all_rows(model, model.dual_coef_, 600), beta, atol=1e-10)
    assert_allclose(model.intercept_, b[:, 0], atol=1e-10)
    assert_allclose(model.dual_coef_path_[-1], model.dual_coef_.squeeze())


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_the_automatic_rates_come_near_the_optimum(solver):
    model = sf.LogisticClassifier(solver=solver, tol=1e-4, random_state=0, **ONE).fit(X[:200], y[:200])
    assert model.certificate_.primal < 1.02 * naive_logistic(K[:200, :200], y[:200], 1.0)[2]


@pytest.mark.parametrize("solver", ["auto", "newton"])
def test_without_a_penalty_a_kernel_of_full_rank_separates_the_classes(solver, monkeypatch):
    monkeypatch.setattr("sklearn_foundations.linear._logistic_task.MOST_FEATURES", 50)
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = sf.LogisticClassifier(C=np.inf, solver=solver, **ONE).fit(X[:200], y[:200])
    assert not hasattr(model, "certificate_")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array, lambda rows: rows + 100.0])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_certificate_without_a_kernel_brackets_the_optimum(fit_intercept, l1_ratio, hold, n_classes):
    rows, labels = clusters(0, n_classes=n_classes)
    rows, weights = hold(rows), np.arange(120) % 3
    model = sf.LogisticClassifier(C=0.5, l1_ratio=l1_ratio, fit_intercept=fit_intercept, tol=1e-11)
    best = clone(model).fit(rows, labels, weights)
    loss = -weights @ best.predict_log_proba(rows)[np.arange(120), labels]
    optimum = 0.5 * loss + l1_ratio * np.abs(best.coef_).sum() + (1 - l1_ratio) / 2 * (best.coef_**2).sum()
    assert best.certificate_.primal == pytest.approx(optimum, rel=1e-10)
    assert best.certificate_.dual == pytest.approx(optimum, rel=1e-6)
    for rough in [{"max_iter": 1}, {"tol": 1e-2}] + [{"solver": "sgd", "max_iter": 2}] * (l1_ratio == 0):
        proof = clone(model).set_params(**rough).fit(rows, labels, weights).certificate_
        assert proof.dual <= optimum * (1 + 1e-12)
        assert proof.primal >= optimum * (1 - 1e-9)


@each_learner
@pytest.mark.parametrize("n", [60, 900])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", sf.KernelFeatures("laplacian")], ids=str)
def test_the_fitted_attributes_give_the_scores(learner, kernel, n):
    rows, labels = clusters(0, n=n, d=2, n_classes=3)
    model = clone(learner).set_params(kernel=kernel).fit(rows, labels)
    assert_array_equal(model.support_vectors_, rows[model.support_])
    scores = model.kernel_(rows, model.support_vectors_) @ model.dual_coef_.T + model.intercept_
    own = getattr(model, "decision_function", model.predict)(rows)
    assert_allclose(scores.squeeze(), own, atol=1e-6)
    assert not hasattr(model.set_params(kernel=None).fit(rows, labels), "dual_coef_")


@each_learner
def test_a_kernel_by_name_reads_the_learners_parameters(learner):
    by_name = clone(learner).set_params(kernel="poly", gamma=0.1, degree=2, coef0=1).fit(X[:50], y[:50])
    assert by_name.kernel_.get_params() == {"gamma": 0.1, "degree": 2, "coef0": 1}
    with pytest.warns(UserWarning, match="gamma will be ignored") as caught:
        clone(learner).set_params(kernel=RBF(), gamma=0.1).fit(X[:50], y[:50])
    assert caught[0].category is UserWarning


@pytest.mark.parametrize("learner", [LEARNERS[index] for index in (0, 1, 2, 4)], ids=str)
def test_memory_is_the_cache_and_far_less_than_the_matrix(learner, monkeypatch):
    monkeypatch.setattr(plan, "MOST_QUICK_FACTOR_ROWS", 0)
    monkeypatch.setattr(plan, "MOST_LANDMARKS", 200)
    model = clone(learner).set_params(kernel="laplacian", cache_size=4)
    assert peak_bytes(lambda: model.fit(X, y)) < 0.5 * K.nbytes


@each_learner
@pytest.mark.parametrize("has_step", [False, True])
def test_a_search_shares_kernel_values_and_scores_as_grid_search_does(learner, has_step):
    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return rbf_kernel(A, B, gamma=0.3)

    name = next(name for name in ("C", "alpha", "max_updates") if hasattr(learner, name))
    model = clone(learner).set_params(kernel=kernel)
    model = Pipeline([("scale", StandardScaler()), ("last", model)]) if has_step else model
    grid, sizes = {"last__" * has_step + name: [1, 5, 20, 100]}, []
    ours = sf.PathSearchCV(model, grid, cv=3).fit(X[:300], y[:300])
    assert sum(sizes) < (4.1 if has_step else 1.1) * 300**2
    theirs = GridSearchCV(model, grid, cv=3).fit(X[:300], y[:300])
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(output(ours.best_estimator_, NEW), output(theirs.best_estimator_, NEW), atol=1e-6)
    assert vars(ours.best_estimator_).keys() == vars(theirs.best_estimator_).keys()


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: model.score(X, y) + model.n_features_in_])
def test_a_search_over_kernels_and_penalties_equals_grid_search(scoring):
    grid = [
        {"kernel": ["rbf", "poly"], "gamma": ["scale", 0.5], "alpha": [0.1, "auto"]},
        {"kernel": ["linear", None, Pointwise(np.dot), sf.KernelFeatures()], "alpha": [1, 2]},
    ]
    rows = np.vstack([X[:50], X[:10]])
    ours, theirs = (
        kind(sf.LeastSquaresRegressor(), grid, scoring=scoring, cv=2, return_train_score=True).fit(
            rows, y[:60]
        )
        for kind in (sf.PathSearchCV, GridSearchCV)
    )
    for key in ("mean_test_score", "mean_train_score"):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-8)


@each_learner
def test_verbose_shows_progress(learner, capfd):
    clone(learner).set_params(verbose=True, **ONE).fit(X[:300], y[:300])
    assert f"{type(learner).__name__} 100%" in capfd.readouterr().err


def test_the_automatic_penalty_learns_from_rows_that_repeat():
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (400, 2))
    parity = bits[:, 0] ^ bits[:, 1]
    assert sf.LeastSquaresClassifier(kernel="rbf").fit(bits, parity).score(bits, parity) == 1
    days = np.arange(700) % 7
    sales = rng.normal(size=7)[days] + rng.normal(0, 0.1, 700)
    for rows in (days[:, None], np.eye(7)[days]):
        assert sf.LeastSquaresRegressor(kernel="rbf").fit(rows, sales).score(rows, sales) > 0.95


@pytest.mark.parametrize("weight", [2, 1000])
def test_large_weights_do_not_make_the_automatic_penalty_follow_the_noise(weight):
    noisy = np.sin(X[:400, 0]) + np.random.default_rng(0).normal(0, 0.3, 400)
    model = sf.LeastSquaresRegressor(kernel="rbf")
    plain = model.fit(X[:400], noisy).score(X[400:], np.sin(X[400:, 0]))
    assert model.fit(X[:400], noisy, np.full(400, weight)).score(X[400:], np.sin(X[400:, 0])) > plain - 0.06


@pytest.mark.parametrize("n_rows", [60, 220])
@pytest.mark.parametrize(("least", "greatest"), [(2, 2), (1000, 1000), (500, 1500)])
def test_survey_weights_give_the_automatic_penalty_a_model_as_good_as_no_weights(n_rows, least, greatest):
    rows, progress = load_diabetes(return_X_y=True)
    train, test = (rows[:n_rows], progress[:n_rows]), (rows[n_rows:], progress[n_rows:])
    weights = np.random.default_rng(0).uniform(least, greatest, n_rows)
    model = sf.LeastSquaresRegressor(kernel="rbf")
    assert model.fit(*train, weights).score(*test) > model.fit(*train).score(*test) - 0.04


def test_the_automatic_penalty_keeps_the_columns_in_small_units():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(200, 120)) * np.append(1e6, np.ones(119))
    sums = wide[:, 1:4].sum(axis=1)
    assert sf.LeastSquaresRegressor(kernel="linear").fit(wide, sums).score(wide, sums) > 0.999
    rows = rng.normal(size=(500, 15))
    rows[:, 0] = 500 + 200 * rows[:, 0]
    targets = rows[:, 1] + rows[:, 2] * rows[:, 3]
    with pytest.warns(UserWarning, match="values reach"):
        model = sf.LeastSquaresRegressor(kernel="poly", degree=2, gamma=1, coef0=1).fit(rows, targets)
    assert model.score(rows, targets) > 0.999


def test_the_pockets_start_keeps_the_columns_in_small_units():
    plain = np.random.default_rng(0).normal(size=(300, 3))
    rows, labels = plain * [1.5e4, 10, 1] + [4e4, 40, 0], plain @ [1, 1, 2] > 0
    model = sf.PocketClassifier(kernel="linear", init="least_squares", random_state=0)
    assert model.fit(rows, labels).score(rows, labels) > 0.97


def test_a_function_that_returns_float32_is_not_refused_for_its_rounding():
    rows = np.random.default_rng(0).normal(size=(900, 3)).astype(np.float32)
    targets = np.sin(rows[:, 0])
    assert sf.LeastSquaresRegressor(kernel=rbf_kernel).fit(rows, targets).score(rows, targets) > 0.999
    model = sf.LogisticClassifier(kernel=lambda A, B: rbf_kernel(A, B, gamma=0.1), C=1e4)
    assert model.fit(rows, targets > 0).score(rows, targets > 0) > 0.99


def test_the_iteration_fits_a_constant_target_at_once(monkeypatch):
    monkeypatch.setattr(plan, "MOST_QUICK_FACTOR_ROWS", 10)
    model = sf.LeastSquaresRegressor(alpha=1, **ONE).fit(X[:610], np.full(610, 0.1))
    assert_array_equal(model.predict(NEW), 0.1)
