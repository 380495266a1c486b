"""KernelSVCCV against GridSearchCV."""

import warnings

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC, KernelSVCCV
from sklearn_foundations._plan.plan import Storage
from sklearn_foundations.kernels import RBF, Kernel, Linear, Spectrum
from sklearn_foundations.svm._task import SVCTask
from sklearn_foundations.theory import generalization_report
from tests.oracles import blobs, clusters, gaussian, kkt_violation, multipliers, spectrum

pytestmark = pytest.mark.filterwarnings("ignore:The best candidate lies on the edge")

X, y = blobs(0, n=240, d=3)
CS = [10, 0.1, 1]


def mean_decision(model, X, y, sample_weight=None):
    """Unlike accuracy, this moves with any change of the model."""
    decisions = model.decision_function(X).reshape(len(y), -1)
    return np.average(np.abs(decisions).sum(axis=1), weights=sample_weight)


def grid_search(model, grid=(), **settings):
    return GridSearchCV(model, {"C": CS, **dict(grid)}, **settings)


def assert_same_scores(search, peer, atol):
    assert search.cv_results_["params"] == peer.cv_results_["params"]
    for name in (name for name in peer.cv_results_ if name.endswith("test_score") and "rank" not in name):
        assert_allclose(search.cv_results_[name], peer.cv_results_[name], atol=atol)


def random_strings(n):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=n)
    return ["".join(rng.choice(list("ACGT"), 20)) + ("GGT", "TTC", "")[label] for label in labels], labels


@pytest.mark.parametrize("n_classes", [2, 4])
def test_results_are_those_of_a_grid_search_over_svc(n_classes):
    rows, labels = clusters(0, n=900, n_classes=n_classes)
    grid = {"gamma": [0.1, "scale"]}
    search = KernelSVCCV(Cs=CS, kernel_grid=grid).fit(rows, labels)
    peer = grid_search(SVC(break_ties=True), grid).fit(rows, labels)
    assert_allclose(search.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"], atol=2e-3)
    frame, expected = pd.DataFrame(search.cv_results_), pd.DataFrame(peer.cv_results_)
    pd.testing.assert_series_equal(frame.dtypes, expected.dtypes)
    pd.testing.assert_frame_equal(frame.filter(like="param"), expected.filter(like="param"))
    plain = KernelSVC(**search.best_params_).fit(rows, labels)
    assert_array_equal(search.decision_function(rows), plain.decision_function(rows))


@pytest.mark.parametrize("cache_size", [200, 0.2, 0.01], ids=["whole", "part", "none"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", gaussian])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_do_not_depend_on_what_is_shared_and_nothing_leaks(n_classes, kernel, cache_size):
    rows, labels = clusters(1, n=240, n_classes=n_classes)
    # The first fold alone has far rows and few of class 0, so its test rows would shift gamma and weights.
    rows[:80] *= 3.0
    labels[:60] = 1
    settings = {"kernel": kernel, "class_weight": "balanced", "tol": 1e-7, "decision_function_shape": "ovo"}
    scored = {"cv": KFold(3), "scoring": mean_decision}
    # At a smaller C no multiplier is free, and the intercept is not unique.
    Cs = [3, 1, 10]
    search = KernelSVCCV(Cs=Cs, cache_size=cache_size, **scored, **settings).fit(rows, labels)
    assert_same_scores(search, grid_search(SVC(**settings), {"C": Cs}, **scored).fit(rows, labels), atol=1e-3)


@pytest.mark.parametrize(("C", "tol"), [(10.0, 1e-3), (3000.0, 1e-3), (10.0, 1e-9)])
def test_each_fold_meets_tol_on_the_true_kernel_however_its_values_are_stored(C, tol):
    rows, labels = blobs(2, n=2000, d=3, shift=2.0)
    train = np.arange(1600)
    K = gaussian(rows[train], rows[train])

    def violation(model, X, y):
        return kkt_violation(K, labels[train], multipliers(model, 1600), np.full(1600, model.C))

    search = KernelSVCCV(
        Cs=[C / 10, C], gamma=0.5, tol=tol, cv=[(train, np.arange(1600, 2000))], scoring=violation
    )
    assert search.fit(rows, labels).cv_results_["mean_test_score"].max() <= 1.05 * tol


@pytest.mark.parametrize(
    ("kernel", "samples", "labels", "grid"),
    [
        ("rbf", sparse.csr_array(X * (X > 0.5)), y, {}),
        ("poly", pd.DataFrame(X, columns=list("abc")), np.where(y > 0, "yes", "no"), {"degree": [1, 2]}),
        ("precomputed", gaussian(X, X), y, {}),
        (RBF() + Linear(), X.round().tolist(), y, {"kernel__k1__gamma": [0.1, 1.0]}),
        (Spectrum(), *random_strings(120), {"kernel__k": [2, 3]}),
        ("rbf", X, y, {"kernel": ["linear", RBF(gamma=2.0)], "class_weight": [None, {1: 3.0}]}),
    ],
    ids=["sparse", "frame", "precomputed", "sum", "strings", "kernels"],
)
def test_it_takes_what_kernel_svc_takes(kernel, samples, labels, grid):
    scored = {"cv": ShuffleSplit(2, test_size=0.3, random_state=0), "scoring": mean_decision}
    search = KernelSVCCV(Cs=CS, kernel=kernel, kernel_grid=grid, tol=1e-8, **scored).fit(samples, labels)
    peer = grid_search(KernelSVC(kernel=kernel, tol=1e-8), grid, **scored).fit(samples, labels)
    assert_same_scores(search, peer, atol=1e-5)
    assert search.score(samples, labels) == pytest.approx(peer.score(samples, labels))


@pytest.mark.parametrize("scoring", ["roc_auc", "f1", lambda model, X, y: model.margin_[0] + model.C])
def test_a_scorer_gets_a_whole_fitted_model(scoring):
    search = KernelSVCCV(Cs=CS, scoring=scoring, tol=1e-8).fit(X, y)
    assert_same_scores(search, grid_search(KernelSVC(tol=1e-8), scoring=scoring).fit(X, y), atol=1e-6)


@pytest.mark.parametrize("gamma", [1e-12, 0.05, 0.1])
@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
def test_faint_decisions_keep_their_order(scoring, gamma):
    rows, digits = load_digits(return_X_y=True)
    # Under a large gamma, classes of one size leave an intercept of noise, which decides what rounds away.
    rows, labels = rows[:600], digits[:600] % 2 if gamma < 1e-6 else digits[:600] < 4
    settings = {"scoring": scoring, "cv": 2}
    search = KernelSVCCV(Cs=[1.0], gamma=gamma, **settings).fit(rows, labels)
    peer = GridSearchCV(SVC(gamma=gamma), {"C": [1.0]}, **settings).fit(rows, labels)
    # Under the tiny gamma, tol leaves open which rows of the larger class are support vectors.
    assert search.best_score_ == pytest.approx(peer.best_score_, abs=1e-2 if gamma < 1e-6 else 1e-3)


def test_folds_of_unequal_size_give_the_same_scores_in_any_job():
    settings = {"Cs": [1.0, 2e4], "gamma": 30.0, "cv": TimeSeriesSplit(5), "scoring": "roc_auc"}
    alone, spread = (KernelSVCCV(n_jobs=n_jobs, **settings).fit(X, y) for n_jobs in (None, 2))
    assert_same_scores(alone, spread, atol=0.0)


def test_ties_go_to_the_first_candidate_as_in_a_grid_search():
    rows, labels = blobs(0, n=100, shift=20.0)
    grids = [{"gamma": [0.02, 0.01]}, {"kernel": ["linear"]}]
    search = KernelSVCCV(Cs=CS, kernel_grid=grids).fit(rows, labels)
    peer = GridSearchCV(SVC(), [{"C": CS, **grid} for grid in grids]).fit(rows, labels)
    assert search.best_params_ == peer.best_params_ == {"C": 10, "gamma": 0.02}
    assert_array_equal(search.cv_results_["rank_test_score"], peer.cv_results_["rank_test_score"])
    assert_array_equal(search.cv_results_["param_gamma"].mask, peer.cv_results_["param_gamma"].mask)


def test_a_count_of_cs_spans_five_decades():
    assert_allclose(KernelSVCCV(Cs=6).fit(X, y).cv_results_["param_C"], [0.01, 0.1, 1, 10, 100, 1000])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
def test_groups_reach_the_splitter_and_weights_count_as_repeats(routing, scoring):
    groups, weights = np.arange(240) % 7, np.arange(240) % 4
    repeats = np.repeat(np.arange(240), weights)
    splits = [
        [np.flatnonzero(np.isin(repeats, side)) for side in split]
        for split in GroupKFold(3).split(X, y, groups)
    ]
    peer = grid_search(SVC(tol=1e-7), cv=splits, scoring=scoring).fit(X[repeats], y[repeats])
    with config_context(enable_metadata_routing=routing):
        search = KernelSVCCV(Cs=CS, cv=GroupKFold(3), scoring=scoring, tol=1e-7).fit(
            X, y, weights, groups=groups
        )
    assert_same_scores(search, peer, atol=1e-12)


def test_metadata_is_routed_through_a_pipeline_to_the_scorer():
    def total_cost(y_true, y_predicted, cost):
        return cost.sum()

    with config_context(enable_metadata_routing=True):
        search = KernelSVCCV(
            Cs=[1], cv=GroupKFold(2), scoring=make_scorer(total_cost).set_score_request(cost=True)
        )
        make_pipeline(StandardScaler(), search).fit(X, y, groups=np.arange(240) < 140, cost=np.ones(240))
    assert (search.cv_results_["split0_test_score"], search.cv_results_["split1_test_score"]) == (140, 100)
    with pytest.raises(TypeError, match=r"cost.*enable_metadata_routing"):
        KernelSVCCV().fit(X, y, cost=np.ones(240))


def test_a_scorer_without_weights_is_used_with_a_warning():
    search = KernelSVCCV(Cs=[1], scoring=lambda model, X, y: accuracy_score(y, model.predict(X)))
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        assert search.fit(X, y, np.ones(240)).best_score_ == KernelSVCCV(Cs=[1]).fit(X, y).best_score_
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        assert search.score(X, y, np.arange(240)) == search.score(X, y)


def test_a_python_kernel_is_asked_for_each_value_about_once():
    strings, labels = random_strings(800)
    values, n_entries = spectrum(strings, strings), 0

    def kernel(A, B):
        nonlocal n_entries
        n_entries += len(A) * len(B)
        return values[np.ix_([row_of[a] for a in A], [row_of[b] for b in B])]

    row_of = {string: row for row, string in enumerate(strings)}
    search = KernelSVCCV(
        kernel=kernel, Cs=np.logspace(-3, -1, 7), kernel_grid={"class_weight": [None, {0: 2}]}
    ).fit(strings, labels)
    assert n_entries <= 1.2 * 800**2
    peer = SVC(kernel="precomputed", decision_function_shape="ovo", **search.best_params_).fit(values, labels)
    decisions = search.best_estimator_.set_params(decision_function_shape="ovo").decision_function(strings)
    assert_allclose(decisions, peer.decision_function(values), atol=1e-2)


@pytest.mark.parametrize("settings", [{}, {"kernel": gaussian}], ids=["threads", "processes"])
def test_jobs_give_the_same_results(settings):
    serial, parallel = (KernelSVCCV(Cs=CS, n_jobs=n_jobs, **settings).fit(X, y) for n_jobs in (None, 2))
    assert_same_scores(parallel, serial, atol=0.0)


def never_called(A, B):
    raise AssertionError


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel_grid": {"gama": [1]}}, "'gama'"),
        ({"kernel_grid": {"gamma": []}}, "'gamma'"),
        ({"kernel_grid": {"gamma": 0.1}}, "'gamma'"),
        ({"kernel_grid": {"tol": [1e-3, -1]}}, "tol must"),
        ({"kernel_grid": {"C": [1]}}, "'C'. Give its values as Cs"),
        ({"kernel_grid": {"kernel__k": [1]}}, "'kernel__k'"),
        ({"kernel_grid": {"kernel__k": [2, 0]}, "kernel": Spectrum()}, "k == 0"),
        ({"kernel_grid": {"kernel__q": [2]}, "kernel": Spectrum()}, "'q'"),
        ({"kernel_grid": {"kernel": [never_called, "rfb"]}}, "'rfb'"),
        ({"kernel_grid": {"kernel": ["precomputed"]}}, "'kernel'"),
        ({"kernel_grid": []}, "kernel_grid"),
        ({"kernel_grid": "gamma"}, "kernel_grid"),
        ({"kernel_grid": {"class_weight": [None, "balance"]}}, "class_weight must"),
        ({"Cs": []}, "Cs"),
        ({"Cs": 0}, "Cs"),
        ({"Cs": 1.0}, "Cs"),
        ({"Cs": [1, -1]}, "Cs"),
        ({"Cs": 10**9}, "the limit is"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": ["accuracy", "f1"]}, "scoring must"),
        ({"scoring": lambda model, X, y: {"a": 1.0}, "kernel": "rbf"}, "must return one number"),
        ({"cv": []}, "cv must"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(settings, message):
    with pytest.raises(ValueError, match=message) as raised:
        KernelSVCCV(**{"kernel": never_called, **settings}).fit(X, y)
    assert "Every candidate failed" not in str(raised.value)


def test_failed_candidates_score_nan_and_the_others_are_kept():
    search = KernelSVCCV(Cs=[np.inf, 1], kernel_grid={"kernel": ["linear", never_called]})
    with pytest.warns(FitFailedWarning, match=r"(?s)3 of 4 candidates.*AssertionError.*not separable"):
        search.fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, True, False, True]
    assert search.cv_results_["rank_test_score"].tolist() == [2, 2, 1, 2]
    with pytest.raises(ValueError, match=r"(?s)Every candidate failed.*KernelSVC has none.*no probabilities"):
        search.set_params(kernel_grid=None, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"C": 1, "kernel": "linear"}


def test_the_folds_warnings_reach_the_user():
    with pytest.warns(ConvergenceWarning) as caught:
        KernelSVCCV(Cs=[1], max_iter=1, cv=2).fit(X, y)
    assert len(caught) > 1
    with pytest.warns(UserWarning, match="not a Mercer kernel"):
        KernelSVCCV(Cs=[1], kernel_grid={"kernel": ["rbf", "sigmoid"]}).fit(X, y)


def test_many_warnings_of_one_category_do_not_hide_another():
    grid = [{"max_iter": [1], "gamma": [1, 2, 3]}, {"kernel": ["sigmoid"]}]
    with warnings.catch_warnings(record=True, action="always") as caught:
        KernelSVCCV(Cs=CS, kernel_grid=grid, scoring=lambda model, X, y: model.kernel == "rbf").fit(X, y)
    assert sum(one.category is ConvergenceWarning for one in caught) >= 5
    assert any("not a Mercer kernel" in str(one.message) for one in caught)


@pytest.mark.filterwarnings("error:The best candidate")
def test_only_a_best_value_on_the_edge_is_warned_of():
    def search(best_C, best_gamma):
        def closeness(model, X, y):
            return -abs(model.C - best_C) - abs(model.gamma - best_gamma)

        return KernelSVCCV(Cs=CS, kernel_grid={"gamma": [1, 2, 3]}, cv=2, scoring=closeness)

    search(1, 2).fit(X, y)
    with pytest.warns(UserWarning, match=r"edge of the grid, at C=10\."):
        search(10, 2).fit(X, y)
    with pytest.warns(UserWarning, match=r"at C=0.1 and gamma=1\."):
        search(0, 0).fit(X, y)


@pytest.mark.filterwarnings("error:The best candidate")
def test_a_value_on_the_edge_is_not_warned_of_if_another_ties_with_it():
    settings = {"Cs": CS, "kernel_grid": {"gamma": [1, 2, 3]}, "cv": 2}
    KernelSVCCV(scoring=lambda model, X, y: 1.0, **settings).fit(X, y)
    KernelSVCCV(scoring=lambda model, X, y: min(model.C, 1), **settings).fit(X, y)
    with pytest.warns(UserWarning, match=r"edge of the grid, at gamma=3\."):
        KernelSVCCV(scoring=lambda model, X, y: model.gamma, **settings).fit(X, y)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_backend_that_returns_all_results_at_once_gives_the_same():
    with parallel_config("multiprocessing"):
        parallel = KernelSVCCV(Cs=CS, n_jobs=2).fit(X, y)
    assert_same_scores(parallel, KernelSVCCV(Cs=CS).fit(X, y), atol=0.0)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_one_bar_counts_every_fit(capsys, n_jobs):
    KernelSVCCV(Cs=CS, kernel_grid={"gamma": [1, 2]}, verbose=True, n_jobs=n_jobs).fit(X, y)
    shown = capsys.readouterr().err
    assert "31/31" in shown
    assert shown.count("\n") == 1


def test_the_report_counts_every_candidate_of_the_search():
    search = KernelSVCCV(Cs=[0.01], kernel="poly", coef0=1.0, kernel_grid={"degree": [1, 2]}).fit(X, y)
    # 1, three features, and their six products.
    assert generalization_report(search, X, y).d_vc == 10


def test_without_a_mercer_kernel_every_fit_starts_from_zero():
    settings = {"kernel": "sigmoid", "gamma": 1.0, "mercer": "ignore"}
    assert_same_scores(
        KernelSVCCV(Cs=CS, **settings).fit(X, y), grid_search(KernelSVC(**settings)).fit(X, y), 1e-12
    )
    warm = KernelSVC(C=0.1, warm_start=True, **settings).fit(X, y).set_params(C=1.0).fit(X, y)
    assert_array_equal(warm.dual_coef_, KernelSVC(**settings).fit(X, y).dual_coef_)


@pytest.mark.parametrize(("kernel", "far"), [("linear", 1e15), ("rbf", 1e15), ("poly", 1e80)])
def test_a_far_test_row_does_not_touch_the_fit(kernel, far):
    rows = np.vstack([X, np.full(3, far)])
    scored = {
        "cv": PredefinedSplit(np.repeat([-1, 0], [200, 41])),
        "scoring": lambda model, X, y, sample_weight: model.margin_[0],
    }
    search = KernelSVCCV(Cs=CS, kernel=kernel, tol=1e-8, **scored).fit(rows, [*y, 1], [1] * 240 + [0])
    expected = [KernelSVC(C=C, kernel=kernel, tol=1e-8).fit(X[:200], y[:200]).margin_[0] for C in CS]
    assert_allclose(search.cv_results_["mean_test_score"], expected, rtol=1e-6)


class ResolvesItself(Kernel):
    def resolve(self, X, sample_weight=None):
        self.gamma_ = 1 / X.var()
        return self

    def __call__(self, A, B):
        return gaussian(A, B, self.gamma_)


def test_a_kernel_that_resolves_in_place_keeps_each_folds_own_value():
    rows, scored = X * np.linspace(1, 5, 240)[:, None], {"cv": KFold(3), "scoring": mean_decision}
    settings = {"kernel": ResolvesItself(), "tol": 1e-8}
    search = KernelSVCCV(Cs=CS, **settings, **scored).fit(rows, y)
    assert_same_scores(search, grid_search(KernelSVC(**settings), **scored).fit(rows, y), atol=1e-6)


def test_under_routing_a_plain_scorer_gets_the_weights_that_fit_gets():
    def total_weight(model, X, y, sample_weight):
        return sample_weight.sum()

    with config_context(enable_metadata_routing=True):
        assert KernelSVCCV(Cs=[1], scoring=total_weight).fit(X, y, np.full(240, 2)).best_score_ == 96
        undecided = make_pipeline(KernelSVCCV(Cs=[1]).set_fit_request(sample_weight=None))
        with pytest.raises(UnsetMetadataPassedError):
            undecided.fit(X, y, sample_weight=np.ones(240))


def test_score_routes_metadata_to_the_scorer():
    def total(y_true, y_predicted, cost=0, sample_weight=0):
        return np.sum(cost) + np.sum(sample_weight)

    ones = np.ones(240)
    with config_context(enable_metadata_routing=True):
        search = KernelSVCCV(Cs=[1], scoring=make_scorer(total).set_score_request(cost=True))
        pipeline = make_pipeline(StandardScaler(), search).fit(X, y, cost=ones)
        assert pipeline.score(X, y, cost=2 * ones) == 480
        assert search.score(X, y, 3 * ones, cost=ones) == 960
        search.scoring.set_score_request(sample_weight="importance")
        assert search.score(X, y, 3 * ones, importance=ones) == 240
        with pytest.raises(TypeError, match="unasked"):
            search.score(X, y, unasked=ones)
    with pytest.raises(TypeError, match=r"score got \['cost'\].*enable_metadata_routing"):
        search.score(X, y, cost=ones)


def test_a_scorer_gets_a_series_as_given_and_cannot_change_the_test_rows():
    labels = pd.Series(y, index=np.arange(240) + 1000)
    search = KernelSVCCV(Cs=[1], cv=KFold(2), scoring=lambda model, X, y: y.index[0])
    assert search.fit(X, labels).best_score_ == 1060

    def spoiling(model, X, y):
        score = mean_decision(model, X, y)
        X.fill(0.0)
        return score

    settings = {"Cs": CS, "cv": KFold(2)}
    spoilt, clean = (KernelSVCCV(scoring=one, **settings).fit(X, y) for one in (spoiling, mean_decision))
    assert_same_scores(spoilt, clean, atol=0.0)


@pytest.mark.parametrize(
    ("settings", "storage", "n_matrices"),
    [
        ({"gamma": 0.5}, Storage.WHOLE, 1),
        ({}, Storage.SMALL, 5),
        ({"kernel": gaussian}, Storage.WHOLE, 1),
        ({"kernel": gaussian, "cache_size": 0.2}, Storage.COLUMNS, 1),
        ({"kernel": gaussian, "cache_size": 0.01}, Storage.NONE, 5),
        ({"cache_size": 0.2}, Storage.NONE, 5),
    ],
)
def test_folds_share_values_as_the_cache_allows_and_start_warm(settings, storage, n_matrices, monkeypatch):
    def noting(task, rows, gram, *others):
        grams.append(gram)
        return solve(task, rows, gram, *others)

    def note(model, X, y):
        seen.add((model.C, grams[-1].plan.storage, "a warm start" in model.certificate_._methods))
        return 0.0

    seen, grams, solve = set(), [], SVCTask.solve
    monkeypatch.setattr(SVCTask, "solve", noting)
    KernelSVCCV(Cs=[1, 2], scoring=note, **settings).fit(X, y)
    assert seen == {(1, storage, False), (2, storage, True)}
    # The last is the refit's.
    assert len({id(gram.matrix) for gram in grams[:-1]}) == n_matrices
