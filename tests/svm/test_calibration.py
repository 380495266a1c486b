"""Probabilities on new rows, beside the true ones and beside those of SVC."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.svm import SVC

from sklearn_foundations import KernelNuSVC, KernelSVC

# Later versions of scikit-learn deprecate the peer's `probability`.
pytestmark = pytest.mark.filterwarnings("ignore:.*probability.* deprecated:FutureWarning")

N_NEW = 4000


def calibrated(kind=KernelSVC, **settings):
    return kind(probability=True, random_state=0, **settings)


def categories(rng, n, n_levels=12, n_classes=2):
    levels = rng.integers(0, n_levels, n)
    chances = rng.dirichlet(np.full(n_classes, 0.5), n_levels)
    return np.eye(n_levels)[levels], (rng.random((n, 1)) > chances[levels].cumsum(axis=1)).sum(axis=1)


def logistic(rng, n, offset=0.0):
    X = rng.normal(size=(n, 4))
    return X, (rng.random(n) < expit(X.sum(axis=1) + offset)).astype(int)


def rare(rng, n):
    X = rng.normal(size=(n, 5))
    return X, (X[:, 0] + rng.normal(size=n) > 1.9).astype(int)


def separable(rng, n):
    X = rng.normal(size=(n, 4))
    return X, (X.sum(axis=1) > 0).astype(int)


#: The data, its training rows, their weights, and the SVM's settings.
PROBLEMS = {
    "categories": (categories, 600, None, {}),
    "categories, linear": (categories, 600, None, {"kernel": "linear"}),
    "categories, four classes": (lambda rng, n: categories(rng, n, n_classes=4), 600, None, {}),
    "rare categories": (lambda rng, n: categories(rng, n, n_levels=100), 600, None, {}),
    "weighted categories": (categories, 600, lambda rng, n: rng.integers(1, 9, n), {}),
    "imbalanced": (lambda rng, n: logistic(rng, n, -3.5), 600, None, {}),
    "imbalanced, balanced": (lambda rng, n: logistic(rng, n, -3.5), 600, None, {"class_weight": "balanced"}),
    "rare, small C": (
        lambda rng, n: logistic(rng, n, -5),
        400,
        None,
        {"class_weight": "balanced", "C": 1e-3},
    ),
    "imbalanced, weights that sum to 1": (rare, 500, lambda rng, n: np.full(n, 1 / n), {}),
    "imbalanced, small C": (rare, 500, None, {"C": 1e-3}),
    "large weights": (logistic, 300, lambda rng, n: np.full(n, 100.0), {}),
    "large weights, separable": (separable, 40, lambda rng, n: np.full(n, 1e4), {}),
    "uneven weights": (logistic, 300, lambda rng, n: rng.lognormal(0, 1.5, n), {}),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_log_loss_on_new_rows_is_about_that_of_svc_or_less(name):
    draw, n, draw_weights, settings = PROBLEMS[name]
    excesses = []
    for rng in map(np.random.default_rng, range(4)):
        X, y = draw(rng, n + N_NEW)
        weights = draw_weights and draw_weights(rng, n)
        models = (calibrated(kind, **settings).fit(X[:n], y[:n], weights) for kind in (KernelSVC, SVC))
        ours, theirs = (log_loss(y[n:], model.predict_proba(X[n:])) for model in models)
        excesses.append(ours - theirs)
    assert np.mean(excesses) < 0.02


@pytest.mark.parametrize("kind", [KernelSVC, KernelNuSVC])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_categories_that_decide_the_label_are_all_but_certain(kind, kernel):
    levels = np.random.default_rng(0).integers(0, 10, 1000)
    model = calibrated(kind, kernel=kernel).fit(np.eye(10)[levels], levels % 2)
    assert log_loss(np.arange(10) % 2, model.predict_proba(np.eye(10))) < 0.02


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("n_levels", [2, 5])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_scores_that_differ_only_by_the_solvers_errors_give_the_classes_shares(seed, n_levels, kernel):
    """Every category has a majority of the same class, so w = 0."""
    rng = np.random.default_rng(seed)
    levels = rng.integers(0, n_levels, 1000)
    chances = rng.uniform(0.05, 0.4, n_levels)
    X, y = np.eye(n_levels)[levels], rng.random(1000) < chances[levels]
    model = calibrated(kernel=kernel).fit(X, y)
    together = model.predict_proba(X)[:, 1]
    assert_allclose(model.predict_proba(X[:1])[0, 1], together[0], atol=1e-6)
    assert log_loss(y, together) < log_loss(y, np.full(1000, y.mean())) + 0.01


@pytest.mark.parametrize("seed", range(12))
def test_a_constant_model_gives_the_classes_shares_whatever_its_folds_find(seed):
    X, y = rare(np.random.default_rng(seed), 2500)
    model = calibrated(kernel="linear").fit(X[:500], y[:500])
    constant = log_loss(y[500:], np.full(2000, y[:500].mean()))
    assert log_loss(y[500:], model.predict_proba(X[500:])) < constant + 0.002


@pytest.mark.parametrize("seed", range(6))
def test_a_small_c_flattens_no_sigmoid(seed):
    X, y = rare(np.random.default_rng(seed), 2500)
    models = (calibrated(kind, C=0.002).fit(X[:500], y[:500]) for kind in (KernelSVC, SVC))
    ours, theirs = (log_loss(y[500:], model.predict_proba(X[500:])) for model in models)
    assert ours < theirs + 0.02


def test_rounding_does_not_choose_between_certainties():
    rng = np.random.default_rng(1)
    levels = rng.integers(0, 2, 1000)
    chances = rng.uniform(0.05, 0.45, 2)
    X, y = np.eye(2)[levels], rng.random(1000) < chances[levels]
    model = calibrated().fit(X, y)
    assert_allclose([model.predict_proba(X[:1])[0, 1], model.predict_proba(X)[0, 1]], y.mean(), atol=0.01)


@pytest.mark.parametrize("kind", [KernelSVC, KernelNuSVC])
@pytest.mark.parametrize("class_weight", ["balanced", {1: 8}], ids=str)
def test_class_weights_leave_each_class_its_true_share(kind, class_weight):
    X, y = logistic(np.random.default_rng(0), 1000 + N_NEW, -3.5)
    found = calibrated(kind, class_weight=class_weight).fit(X[:1000], y[:1000]).predict_proba(X[1000:])[:, 1]
    assert found.mean() == pytest.approx(y[:1000].mean(), abs=0.02)
    assert brier_score_loss(y[1000:], found) < 0.9 * y[1000:].var()


def test_sample_weights_that_undo_a_biased_sample_give_the_populations_share():
    X, y = logistic(np.random.default_rng(0), 4000 + N_NEW, -3.5)
    sampled = np.flatnonzero((y[:4000] == 1) | (np.arange(4000) % 10 == 0))
    model = calibrated().fit(X[sampled], y[sampled], np.where(y[sampled] == 1, 1, 10))
    assert model.predict_proba(X[4000:])[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_a_tiny_class_that_the_fit_learns_by_heart_keeps_its_share(size):
    X = np.random.default_rng(0).normal(size=(100 + N_NEW, 10))
    found = calibrated(C=100, gamma=1).fit(X[:100], np.arange(100) < size).predict_proba(X[100:])[:, 1]
    assert found.mean() > 0.5 * size / 100
