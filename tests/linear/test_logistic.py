from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from sklearn_foundations import LogisticClassifier
from sklearn_foundations._native.cross_entropy import binary_pass, binary_terms
from sklearn_foundations._native.rows import design_rows
from sklearn_foundations._solvers.primal.cross_entropy import CrossEntropy
from tests.oracles import blobs, clusters, peak_bytes


def tight(X, y, sample_weight=None, C=1.0, **settings):
    model = LogisticRegression(solver="newton-cg", tol=1e-11, max_iter=10_000, **settings)
    # From scikit-learn 1.10 on, the penalty is given as alpha.
    penalty = {"alpha": 1.0 / C} if "alpha" in model.get_params() else {"C": C}
    return model.set_params(**penalty).fit(X, y, sample_weight)


def flat(model):
    return np.column_stack([model.coef_, model.intercept_])


def naive_gradient(w, X, y, penalty):
    """The gradient of the mean loss of some rows, for a row of w for each score."""
    X = np.column_stack([X, np.ones(len(X))])
    if len(w) == 1:
        gradient = np.mean(expit(-y * (X @ w[0]))[:, None] * (-y[:, None] * X), axis=0, keepdims=True)
    else:
        gradient = (softmax(X @ w.T, axis=1) - np.eye(len(w))[y]).T @ X / len(X)
    return gradient + penalty * w * np.append(np.ones(w.shape[1] - 1), 0)


def test_compiled_loss_is_right_to_rounding():
    margins = np.append(np.random.default_rng(0).normal(scale=20, size=10_000), [0.0, -1e300])
    losses, wrong = margins.copy(), np.empty_like(margins)
    binary_terms(losses, wrong)
    assert_allclose(losses, np.logaddexp(0, -margins), rtol=1e-13)
    assert_allclose(wrong, expit(-margins), rtol=1e-13)


@pytest.mark.parametrize("n", [3, 64, 135])
def test_whole_groups_of_rows_and_those_left_over_give_the_naive_gradient(n):
    X, y = blobs(0, n=n, d=7)
    w, gradient = np.linspace(-1, 1, 8), np.zeros(8)
    loss = binary_pass(design_rows(X), (y > 0).astype(np.intp), np.full(n, 1 / n), w, np.empty(n), gradient)
    assert loss == pytest.approx(np.logaddexp(0, -y * (X @ w[:-1] + w[-1])).mean(), rel=1e-13)
    assert_allclose(gradient, naive_gradient(w[None], X, y, 0.0)[0], atol=1e-15)


@pytest.mark.filterwarnings("ignore:.*[Ll]ine.search", "ignore:Rounding errors prevent")
@pytest.mark.parametrize("load", [load_breast_cancer, load_iris, load_wine, load_digits])
def test_defaults_give_the_probabilities_of_the_optimum_on_unscaled_data(load):
    X, y = load(return_X_y=True)
    model = LogisticClassifier().fit(X, y)
    assert model.converged_
    assert_allclose(model.predict_proba(X), tight(X, y).predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("name", ["mnist10k", "letter"])
def test_defaults_on_real_sets_with_many_classes(data_folder, name):
    with np.load(data_folder / f"{name}.npz") as arrays:
        X, y = arrays["X"][:1500] / arrays["X"].max(), arrays["y"][:1500]
    assert_allclose(LogisticClassifier().fit(X, y).predict_proba(X), tight(X, y).predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("solver", ["newton", "lbfgs", "gd", "sgd"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_every_solver_reaches_the_weighted_optimum(solver, n_classes, container, fit_intercept):
    X, y = clusters(0, n=400, n_classes=n_classes)
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    settings = {"C": 0.1, "class_weight": {1: 2.0}, "fit_intercept": fit_intercept}
    model = LogisticClassifier(solver=solver, random_state=0, **settings).fit(container(X), y, weights)
    expected = tight(X, y, weights, **settings)
    assert_allclose(flat(model), flat(expected), atol=0.1 if solver == "sgd" else 1e-4)
    assert model.converged_
    assert model.loss_curve_.shape == (model.n_iter_ + 1,)
    assert model.loss_curve_[0] == pytest.approx(np.log(n_classes))
    assert solver == "sgd" or (np.diff(model.loss_curve_) < 1e-14).all()


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("data", "n_scores"), [(blobs(0), 1), (clusters(0, n=40), 4)])
@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_a_fixed_rate_follows_the_textbook_step_for_step(container, data, n_scores, solver):
    X, y = data
    w, path = np.zeros((n_scores, X.shape[1] + 1)), []
    for _ in range(6):
        for rows in [slice(None)] if solver == "gd" else np.arange(40)[:, None]:
            w = w - 0.05 * naive_gradient(w, X[rows], y[rows], 1 / (0.5 * 40))
        path.append(w[:, :-1].squeeze())
    settings = {
        "C": 0.5,
        "learning_rate": 0.05,
        "max_iter": 6,
        "tol": 0,
        "order": "cyclic",
        "keep_path": True,
    }
    model = LogisticClassifier(solver=solver, **settings).fit(container(X), y)
    assert_allclose(flat(model), w, atol=1e-14)
    assert_allclose(model.coef_path_[1:], path, atol=1e-14)
    assert model.n_iter_ == 6


def test_partial_fit_is_sgd_with_the_weight_seen_so_far():
    X, y = blobs(1)
    weights, w, seen = np.arange(40) % 3, np.zeros((1, 3)), 0
    model = LogisticClassifier(learning_rate=0.1)
    for batch in [np.array([1]), *np.split(np.arange(2, 40), 2)]:
        model.partial_fit(X[batch], y[batch], classes=[-1, 1], sample_weight=weights[batch])
        seen += weights[batch].sum()
        for row in np.repeat(batch, weights[batch]):
            w -= 0.1 * naive_gradient(w, X[[row]], y[[row]], 1 / seen)
    assert_allclose(flat(model), w, atol=1e-14)


def test_partial_fit_goes_on_from_fit():
    X, y = blobs(2)
    model = LogisticClassifier(learning_rate=0.1).fit(X, y)
    expected = flat(model) - 0.1 * naive_gradient(flat(model), X[:1], y[:1], 1 / 41)
    assert_allclose(flat(model.partial_fit(X[:1], y[:1])), expected)


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), ([1e5, 1e-5], 0), (1, 1.8e9)])
def test_without_a_penalty_units_and_origin_do_not_matter(solver, scale, shift):
    X, y = blobs(3, n=200)
    moved = X * scale + shift
    model = LogisticClassifier(C=np.inf, solver=solver).fit(moved, y)
    assert_allclose(model.predict_proba(moved), tight(X, y, C=1e15).predict_proba(X), atol=1e-5)


def test_probabilities_neither_overflow_nor_lose_their_logarithm():
    for X, y in (blobs(0), clusters(0, d=2)):
        model = LogisticClassifier().fit(X, y)
        far = 1e5 * X
        scores = model.decision_function(far)
        scores = np.column_stack([np.zeros(len(X)), scores]) if scores.ndim == 1 else scores
        assert_allclose(model.predict_log_proba(far), scores - scores.max(axis=1, keepdims=True), atol=1e-9)
        assert_allclose(model.predict_proba(far).sum(axis=1), 1)


@pytest.mark.parametrize("solver", ["newton", "lbfgs", "gd", "sgd"])
def test_separable_data_without_a_penalty_warns(solver):
    with pytest.warns(ConvergenceWarning, match="linearly separable.*finite C"):
        model = LogisticClassifier(C=np.inf, solver=solver).fit([[-2.0], [-1.0], [1.0], [2.0]], [0, 0, 1, 1])
    assert not model.converged_
    assert np.isfinite(model.coef_).all()


@pytest.mark.parametrize("data", [load_iris(return_X_y=True), ([[0], [1], [1], [2]], [0, 0, 1, 1])])
def test_partly_separable_data_warns_too(data):
    with pytest.warns(ConvergenceWarning, match="separable"):
        LogisticClassifier(C=np.inf).fit(*data)


@pytest.mark.parametrize("solver", ["gd", "sgd"])
@pytest.mark.parametrize(("rate", "C"), [(50.0, np.inf), (1e3, 0.01)])
def test_a_rate_that_diverges_warns_and_leaves_finite_weights(solver, rate, C):
    with pytest.warns(ConvergenceWarning, match="diverges.*Lower learning_rate"):
        model = LogisticClassifier(solver=solver, learning_rate=rate, C=C, random_state=0).fit(*blobs(0))
    assert not model.converged_
    assert np.isfinite(flat(model)).all()


@pytest.mark.parametrize("solver", ["newton", "lbfgs", "gd", "sgd"])
def test_a_spent_budget_warns(solver):
    with pytest.warns(ConvergenceWarning, match="did not converge in 1 iterations"):
        assert not LogisticClassifier(solver=solver, max_iter=1, random_state=0).fit(*blobs(0)).converged_


def test_balanced_classes_count_the_sample_weights():
    X, y = blobs(4)
    weights = np.where(y > 0, 3, 1)
    balanced = LogisticClassifier(class_weight="balanced").fit(X, y, weights)
    assert_allclose(flat(balanced), flat(tight(X, y, C=2.0)), atol=1e-5)
    assert_array_equal(balanced.classes_, [-1, 1])


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"solver": "gd", "learning_rate": 0.001, "max_iter": 2000}, 0.475),
        ({"solver": "gd", "learning_rate": 0.01, "max_iter": 2000}, 0.220),
        ({"solver": "sgd", "learning_rate": 0.001, "max_iter": 2, "order": "cyclic"}, 0.473),
    ],
)
def test_homework_3(homework, settings, error):
    model = LogisticClassifier(C=np.inf, tol=0, **settings).fit(*homework("hw3_train"))
    assert 1 - model.score(*homework("hw3_test")) == pytest.approx(error, abs=5e-4)


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
@pytest.mark.parametrize("C", [1.0, np.inf])
@pytest.mark.parametrize("sentinel", [1e4, 1e7, 1e10])
def test_an_outlier_on_the_right_side_does_not_end_the_fit_early(solver, C, sentinel):
    X, y = blobs(0, n=200)
    expected = tight(np.delete(X, 1, axis=0), np.delete(y, 1), C=min(C, 1e15))
    X[1, 0] = sentinel
    assert_allclose(flat(LogisticClassifier(solver=solver, C=C).fit(X, y)), flat(expected), atol=1e-3)


@pytest.mark.parametrize("solver", ["gd", "sgd"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 100), ([1e4, 1], 0)])
def test_a_descent_that_stalls_on_bad_scaling_says_so(solver, scale, shift):
    X, y = blobs(0, n=200)
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        assert not LogisticClassifier(solver=solver, random_state=0).fit(X * scale + shift, y).converged_


def test_partial_fit_warns_of_divergence_and_passes_over_a_batch_without_weight():
    X, y = blobs(0, n=200)
    with pytest.warns(ConvergenceWarning, match="diverges"):
        LogisticClassifier(learning_rate=100.0).partial_fit(X, y, classes=[-1, 1])
    assert not LogisticClassifier(class_weight={-1: 0}).partial_fit(X[:1], y[:1], classes=[-1, 1]).coef_.any()


@pytest.fixture
def calls(monkeypatch):
    """Count the Hessians and their diagonals, by the shape of the weights."""
    counts = Counter()
    for name in ("hessian", "curvature_moments"):
        method = getattr(CrossEntropy, name)

        def counted(objective, here, name=name, method=method):
            counts[name, *here.weights.shape] += 1
            return method(objective, here)

        monkeypatch.setattr(CrossEntropy, name, counted)
    return counts


def words(n, d, n_classes):
    """Rows of ten words, some far commoner than others, that depend on the class."""
    rng, y = np.random.default_rng(0), np.arange(n) % n_classes
    columns = (d ** rng.random((n, 10))).astype(np.int32) + rng.integers(0, 1 + y[:, None], (n, 10), np.int32)
    rows = np.repeat(np.arange(n, dtype=np.int32), 10)
    return sparse.csr_array((np.ones(10 * n), (rows, columns.ravel() % d)), (n, d)), y


@pytest.mark.parametrize("n_classes", [2, 3])
def test_hessians_are_taken_as_often_as_their_cost_allows(calls, n_classes):
    def hessians_per_step(X, y):
        calls.clear()
        model = LogisticClassifier().fit(X, y)
        assert_allclose(model.predict_proba(X), tight(X, y).predict_proba(X), atol=2e-4)
        return sum(count for (name, *_), count in calls.items() if name == "hessian") / model.n_iter_

    assert hessians_per_step(*clusters(0, n=60, d=2, n_classes=n_classes)) >= 0.5
    assert 0.0 < hessians_per_step(*clusters(0, n=5000, d=20, n_classes=n_classes)) < 0.34
    assert hessians_per_step(*words(3000, 20_000, n_classes)) == 0.0


@pytest.mark.parametrize("n_classes", [2, 5])
def test_on_wide_sparse_rows_the_diagonal_of_the_used_columns_saves_steps(calls, n_classes):
    X, y = words(1000, 5000, n_classes)
    model = LogisticClassifier(keep_path=True).fit(X, y)
    assert list(calls) == [("curvature_moments", len(model.coef_), len(np.unique(X.indices)) + 1)]
    assert model.n_iter_ < tight(X, y).set_params(solver="lbfgs", tol=1e-6).fit(X, y).n_iter_[0]
    assert_allclose(flat(model), flat(tight(X, y)), atol=1e-3)
    assert_array_equal(model.coef_path_[-1], model.coef_.squeeze())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("shift", [0.0, 1e6])
def test_a_large_table_is_not_copied_and_threads_do_not_change_the_model(n_classes, shift):
    X, y = clusters(0, n=100_000, d=50, n_classes=n_classes)
    X += shift
    with threadpool_limits(1):
        alone = LogisticClassifier().fit(X, y)
    shared = LogisticClassifier()
    peak = peak_bytes(lambda: shared.fit(X, y))
    assert peak < 0.6 * X.nbytes
    assert_array_equal(flat(shared), flat(alone))
    unshifted = np.column_stack([shared.coef_, shared.intercept_ + shift * shared.coef_.sum(axis=1)])
    signs = 2 * y - 1 if n_classes == 2 else y
    assert np.abs(naive_gradient(unshifted, X - shift, signs, 1 / len(y))).max() < 1e-5


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs"])
def test_a_signal_in_the_difference_of_two_timestamps_is_found(solver):
    rng = np.random.default_rng(1)
    duration, start = rng.exponential(60, 3000), 1.7e9 + rng.uniform(0, 3e8, 3000)
    noise, y = rng.normal(size=(3000, 40)), duration + 20 * rng.normal(size=3000) > 50
    expected = LogisticRegression(solver="newton-cholesky").fit(np.c_[duration, noise], y)
    X = np.c_[start, start + duration, noise]
    model = LogisticClassifier(solver=solver).fit(X, y)
    assert np.mean(model.predict(X) == expected.predict(np.c_[duration, noise])) > 0.98
