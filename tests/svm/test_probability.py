"""Probabilities, beside refits, a general optimiser and scikit-learn's calibration."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import SVC

from sklearn_foundations import KernelNuSVC, KernelSVC, KernelSVCCV, LogisticClassifier
from sklearn_foundations.svm import _folds
from sklearn_foundations.svm._probability import class_probabilities
from tests.oracles import blobs, clusters, gaussian

each_kind = pytest.mark.parametrize("kind", [KernelSVC, KernelNuSVC])


def calibrated(kind=KernelSVC, **settings):
    return kind(probability=True, random_state=0, **settings)


def platt(scores, is_first, weights):
    """Return the sigmoid of the weighted rows, shrunk towards that of the unweighted ones."""

    def effective(some):
        return some.sum() ** 2 / (some @ some)

    first, second = effective(weights[is_first]), effective(weights[~is_first])
    targets = np.where(is_first, (first + 1) / (first + 2), 1 / (second + 2))

    def loss(AB, weights):
        against = AB[0] * scores + AB[1]
        return np.average(np.logaddexp(0, against) - (1 - targets) * against, weights=weights)

    options = {"xatol": 1e-8, "fatol": 1e-14}
    weighted, plain = (
        minimize(loss, [0, 0], (w,), "Nelder-Mead", options=options).x for w in (weights, None)
    )
    by_chance = 1 / effective(weights) - 1 / len(weights)
    return weighted + min(by_chance / (loss(plain, weights) - loss(weighted, weights)), 1) * (
        plain - weighted
    )


@pytest.mark.parametrize("has_repeats", [False, True])
@pytest.mark.parametrize(
    ("n", "n_classes", "kernel"), [(100, 2, "rbf"), (150, 3, "rbf"), (150, 3, gaussian), (1800, 2, "rbf")]
)
def test_each_sigmoid_is_platts_on_the_scores_of_refits_without_each_fold(
    n, n_classes, kernel, has_repeats, monkeypatch
):
    X, y = clusters(0, n=n, n_classes=n_classes)
    X += 1.5 * np.eye(3)[y]
    if has_repeats:
        X[-18:], y[-18:] = X[:18], y[:18]
    K, weights = gaussian(X, X), np.linspace(0.2, 3.0, n) * (1 + (y == 1))
    monkeypatch.setattr(_folds, "FOLD_TOL", 0.0)
    monkeypatch.setattr(_folds, "_stratified_folds", lambda rows, members, random: members % 5)
    model = calibrated(
        kernel=kernel, tol=1e-7, class_weight={0: 3.0}, **({"gamma": 0.5} if kernel == "rbf" else {})
    )
    model.fit(X, y, weights)

    def scores_by(train):
        bounds = weights[train] * np.where(y[train] == 0, 3.0, 1.0)
        peer = SVC(kernel="precomputed", tol=1e-6).fit(K[np.ix_(train, train)], y[train], bounds)
        return -peer.decision_function(K[:, train])

    for pair, (first, second) in enumerate(zip(*np.triu_indices(n_classes, 1), strict=True)):
        rows, scores = np.flatnonzero((y == first) | (y == second)), np.zeros(n)
        whole = scores_by(rows)
        for fold in range(5):
            train, test = rows[rows % 5 != fold], rows[rows % 5 == fold]
            own = scores_by(train)
            scores[test] = own[test] + np.average((whole - own)[train], weights=weights[train])
        expected = platt(scores[rows], y[rows] == first, weights[rows])
        assert_allclose([model.probA_[pair], model.probB_[pair]], expected, atol=2e-3)


def test_pairs_that_agree_are_coupled_to_the_probabilities_behind_them():
    p = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    first, second = np.triu_indices(5, 1)
    sigmoids = np.array([-np.ones(10), np.zeros(10)])
    assert_allclose(class_probabilities(np.log(p[:, first] / p[:, second]), sigmoids, 5), p)


@each_kind
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_change_no_decision_and_are_as_good_as_scikit_learns_calibration(kind, n_classes):
    X, y = clusters(0, n=3000, n_classes=n_classes)
    own = {"nu": 0.7} if kind is KernelNuSVC else {}
    model, plain = calibrated(kind, **own).fit(X[:1000], y[:1000]), kind(**own).fit(X[:1000], y[:1000])
    assert_array_equal(model.decision_function(X), plain.decision_function(X))
    assert_allclose(np.exp(model.predict_log_proba(X)).sum(axis=1), 1.0)
    peer = CalibratedClassifierCV(plain, ensemble=False).fit(X[:1000], y[:1000])
    ours, theirs = (log_loss(y[1000:], one.predict_proba(X[1000:])) for one in (model, peer))
    assert ours < 1.02 * theirs


def test_with_two_classes_the_sigmoid_reads_the_negated_decision():
    X, y = blobs(0)
    model = calibrated().fit(X, y)
    assert_allclose(
        model.predict_proba(X)[:, 0], expit(model.probA_ * model.decision_function(X) - model.probB_)
    )


@each_kind
def test_the_order_of_the_rows_and_rows_without_weight_change_no_probability(kind):
    X, y = clusters(0, n_classes=3)
    X, y = np.vstack([X, X[:30]]), np.append(y, y[:30])
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    expected = calibrated(kind).fit(X, y, weights).predict_proba(X)
    rows = np.random.default_rng(1).permutation(np.flatnonzero(weights))
    assert_allclose(
        calibrated(kind).fit(X[rows], y[rows], weights[rows]).predict_proba(X), expected, atol=1e-9
    )


def test_a_seed_repeats_in_any_thread():
    X, y = clusters(0, n=400)
    seeds = [0, 1] * 3
    with ThreadPoolExecutor(3) as pool:
        found = list(
            pool.map(lambda seed: KernelSVC(probability=True, random_state=seed).fit(X, y).probA_, seeds)
        )
    assert_array_equal(found[::2], [calibrated().fit(X, y).probA_] * 3)
    assert (found[0] != found[1]).any()


@pytest.mark.parametrize(
    "sizes", [(1, 1), (2, 2), (3, 3), (5, 5), (1, 20), (2, 3, 20), (1, 1, 1), (6, 6, 4)], ids=str
)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_few_rows_of_distant_classes_are_each_likeliest_in_their_own(sizes, kernel):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 10.0 * np.eye(3)[y] + np.random.default_rng(0).normal(0.0, 0.1, (len(y), 3))
    assert_array_equal(calibrated(kernel=kernel, C=10).fit(X, y).predict_proba(X).argmax(axis=1), y)


@pytest.mark.parametrize("seed", range(10))
def test_on_noise_the_probability_still_rises_with_the_score(seed):
    X, y = blobs(seed, n=20, shift=0.0)
    model = calibrated().fit(X, y)
    assert (np.diff(model.predict_proba(X)[np.argsort(model.decision_function(X)), 1]) >= 0.0).all()
    assert model.probA_[0] < 0.0


def test_a_class_without_weight_has_next_to_no_probability():
    X, y = clusters(0, n_classes=4)
    found = calibrated().fit(X, y, y % 2).predict_proba(X)
    assert found[:, ::2].max() < 1e-6
    assert_allclose(found.sum(axis=1), 1.0)


def test_without_probability_there_is_no_predict_proba():
    X, y = blobs(0)
    for model in (KernelSVC(), KernelSVC(probability="deprecated"), KernelSVCCV()):
        assert not hasattr(model, "predict_proba")
    model = calibrated().fit(X, y).set_params(probability=False).fit(X, y)
    assert not hasattr(model, "probA_")
    with pytest.raises(NotFittedError, match="Fit it again"):
        model.set_params(probability=True).predict_proba(X)
    with pytest.raises(ValueError, match="probability must be True or False"):
        KernelSVC(probability="yes").fit(X, y)


def test_soft_voting_and_roc_auc_work():
    X, y = clusters(0)
    parts = [("svm", calibrated()), ("logistic", LogisticClassifier())]
    expected = np.mean([model.fit(X, y).predict_proba(X) for _, model in parts], axis=0)
    assert_allclose(VotingClassifier(parts, voting="soft").fit(X, y).predict_proba(X), expected)
    ours, theirs = (cross_val_score(model, X, y, scoring="roc_auc_ovr").mean() for _, model in parts)
    assert ours == pytest.approx(theirs, abs=0.06)


@pytest.mark.filterwarnings("ignore:The best candidate lies")
def test_the_search_fits_a_folds_probabilities_only_for_a_scorer_that_asks(monkeypatch):
    X, y = clusters(0, n_classes=3)
    monkeypatch.setattr(_folds, "FOLD_TOL", 0.0)
    settings = {"probability": True, "random_state": 0, "tol": 1e-8}
    search = KernelSVCCV(Cs=[0.3, 3], scoring="neg_log_loss", cv=3, **settings).fit(X, y)
    grid = GridSearchCV(KernelSVC(**settings), {"C": [0.3, 3]}, scoring="neg_log_loss", cv=3).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], grid.cv_results_["mean_test_score"], atol=1e-5)
    assert_allclose(search.predict_log_proba(X), grid.predict_log_proba(X))
    calls, deal = [], _folds._stratified_folds
    monkeypatch.setattr(_folds, "_stratified_folds", lambda *given: calls.append(1) or deal(*given))
    search.set_params(scoring=None).fit(X, y)
    assert len(calls) == 1


@pytest.mark.filterwarnings("ignore:The best candidate lies")
def test_a_scorer_can_still_pickle_a_folds_model():
    search = KernelSVCCV(Cs=[1.0], cv=2, scoring=lambda model, X, y: len(pickle.dumps(model))).fit(*blobs(0))
    assert 0 < search.best_score_ < 10_000


@each_kind
def test_weights_that_add_up_to_one_leave_the_probabilities_as_they_are(kind):
    X, y = clusters(0, n=150, n_classes=3)
    model = kind(probability=True, random_state=0, tol=1e-6)
    expected = model.fit(X, y).predict_proba(X)
    model.set_params(**{"C": 150.0} if kind is KernelSVC else {}).fit(X, y, np.full(150, 1 / 150))
    assert_allclose(model.predict_proba(X), expected, atol=0.03)


@pytest.mark.parametrize("size", range(5, 13))
def test_small_classes_that_lie_far_apart_are_told_apart_at_a_low_c(size):
    X, y = blobs(0, n=2 * size, shift=14.0)
    model = KernelSVC(C=0.01, probability=True, random_state=0).fit(X, y)
    assert model.predict_proba(X)[y > 0, 1].mean() > 0.75
