"""PathSearchCV gives what GridSearchCV gives."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import loguniform
from sklearn import config_context
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, max_error
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    StandardScaler,
)
from sklearn.svm import SVC, SVR
from sklearn.utils import estimator_html_repr

from sklearn_foundations import (
    KernelNuSVC,
    KernelNuSVR,
    KernelOneClassSVM,
    KernelSVC,
    KernelSVCCV,
    KernelSVR,
    LinearSVMClassifier,
    LinearSVMRegressor,
    LogisticClassifier,
    PathSearchCV,
)
from sklearn_foundations.kernels import RBF, Linear, Spectrum
from sklearn_foundations.theory import generalization_report
from tests.oracles import blobs, clusters, gaussian

X, y = blobs(0, n=150, d=4)
GRID = {"svm__C": [10, 0.3, 1], "svm__gamma": [0.1, "scale"]}


def scaled(learner=None):
    return Pipeline([("scale", StandardScaler()), ("svm", learner or KernelSVC(tol=1e-8))])


def spread(truth, decisions):
    """Unlike accuracy, this moves with any change of the model."""
    return np.std(decisions, axis=0).sum()


SPREAD = make_scorer(spread, response_method=("decision_function", "predict"))


def assert_same(search, peer, atol=1e-5):
    found, expected = search.cv_results_, peer.cv_results_
    assert list(found) == list(expected)
    assert found["params"] == expected["params"]
    for name in expected.keys() - {"params"}:
        assert (found[name].dtype, found[name].shape) == (expected[name].dtype, expected[name].shape), name
        if name.startswith("param_"):
            assert found[name].tolist() == expected[name].tolist()
        elif not name.endswith("_time") and (atol == 0 or not name.startswith("rank")):
            assert_allclose(found[name], expected[name], atol=atol, rtol=atol + 1e-12, err_msg=name)
    public = {name for name in vars(peer) if name.endswith("_") and not name.startswith("_")}
    assert {name for name in vars(search) if name.endswith("_")} == public


def both(estimator, grid, *data, atol=1e-5, metadata=(), **settings):
    searches = [
        kind(estimator, grid, **settings).fit(*data, **dict(metadata))
        for kind in (PathSearchCV, GridSearchCV)
    ]
    assert_same(*searches, atol)
    return searches


def random_search(seed):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    Cs, tight = one_of([1.0], [3, 0.5, 20], [0.7, 2]), {"tol": 1e-9}
    kernels = one_of(
        {"gamma": [0.05, "scale"]},
        {"kernel": ["linear", "poly", "rbf"]},
        {"kernel": [RBF() + Linear()], "kernel__k1__gamma": [0.1, 0.3]},
        {"kernel": [gaussian]},
    )
    learner, own = [
        (
            KernelSVC(decision_function_shape="ovo", **tight),
            {"C": Cs, "class_weight": [None, "balanced"], **kernels},
        ),
        (KernelNuSVC(decision_function_shape="ovo", **tight), {"nu": [0.65, 0.8], "gamma": [0.1, 0.3]}),
        (KernelSVR(**tight), {"C": Cs, "epsilon": [0.05, 0.3, 0.0], **kernels}),
        (KernelNuSVR(**tight), {"C": Cs, "nu": [0.6, 0.3], **kernels}),
        (KernelOneClassSVM(**tight), {"nu": [0.2, 0.5], "gamma": [0.05, "scale"]}),
        (LinearSVMClassifier(tol=1e-12), {"C": Cs, "loss": ["hinge", "squared_hinge"]}),
        (LinearSVMRegressor(tol=1e-12), {"C": Cs, "epsilon": [0.0, 0.2]}),
        (LogisticClassifier(tol=1e-10), {"C": Cs, "l1_ratio": [0.0, 0.5]}),
        (Ridge(tol=1e-10), {"alpha": Cs}),
    ][seed % 9]
    rows, targets = clusters(seed, n=120, n_classes=one_of(2, 3))
    rows = np.hstack([rows, rng.normal(size=(120, one_of(4, 4, 110))) * one_of(0.1, 0.3)])
    if learner.__sklearn_tags__().estimator_type == "regressor":
        targets = np.sin(rows[:, 0]) + targets
    form = one_of(np.asarray, np.asarray, pd.DataFrame, sparse.csr_array)
    steps = [
        (
            "scale",
            one_of(StandardScaler(with_mean=form is not sparse.csr_array), Normalizer(), None),
        ),
        ("reduce", "passthrough"),
        ("model", learner),
    ]
    own = {f"model__{name}": values for name, values in own.items()}
    grid = one_of(
        own,
        {"scale": [MaxAbsScaler(), "passthrough"], **own},
        {"reduce": [SelectKBest(f_regression)], "reduce__k": [3, 5], **own},
        [{"reduce": [TruncatedSVD(3, random_state=0), None], **own}, {"model": [clone(learner)]}],
    )
    settings = {
        "cv": one_of(KFold(2, shuffle=True, random_state=0), ShuffleSplit(2, test_size=0.3, random_state=0)),
        "scoring": one_of(SPREAD, SPREAD, lambda model, X, y: SPREAD(model, X, y)),
        "return_train_score": one_of(False, True),
    }
    return Pipeline(steps), grid, form(rows), targets, settings


@pytest.mark.parametrize("seed", range(36))
def test_random_pipelines_and_grids_give_the_results_of_a_grid_search(seed):
    pipeline, grid, rows, targets, settings = random_search(seed)
    both(pipeline, grid, rows, targets, refit=False, error_score="raise", atol=1e-4, **settings)


@pytest.mark.parametrize(
    ("ours", "peer", "grid"), [(KernelSVC, SVC, {}), (KernelSVR, SVR, {"svm__epsilon": [0.1, 0.4]})]
)
def test_it_gives_the_results_of_a_grid_search_over_the_peer(ours, peer, grid):
    search = PathSearchCV(scaled(ours(tol=1e-8)), GRID | grid).fit(X, y)
    expected = GridSearchCV(scaled(peer(tol=1e-8)), GRID | grid).fit(X, y)
    assert_same(search, expected)
    assert (search.best_index_, search.best_params_) == (expected.best_index_, expected.best_params_)
    assert search.score(X, y) == pytest.approx(expected.score(X, y), abs=1e-5)
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_features_chosen_on_training_rows_alone_find_nothing_in_noise():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(200, 5000)), np.arange(200) % 2
    pipeline = Pipeline([("select", SelectKBest(k=40)), ("svm", KernelSVC())])
    search = PathSearchCV(pipeline, {"svm__C": [0.1, 1, 10]}, scoring="roc_auc")
    assert search.fit(noise, labels).best_score_ == pytest.approx(0.5, abs=0.1)
    # The same features, chosen beforehand, leak.
    assert search.fit(SelectKBest(k=40).fit_transform(noise, labels), labels).best_score_ > 0.9


@pytest.mark.parametrize("refit", ["auc", False, lambda results: int(results["mean_test_f1"].argmin())])
def test_several_metrics(refit):
    scoring = {"auc": "roc_auc", "f1": "f1", "steps": lambda model, X, y: len(model.steps)}
    search, peer = both(scaled(), GRID, X, y, scoring=scoring, refit=refit, return_train_score=True)
    assert (search.multimetric_, search.scorer_.keys()) == (True, scoring.keys())
    assert getattr(search, "best_params_", None) == getattr(peer, "best_params_", None)
    assert hasattr(search, "predict") == bool(refit)
    if refit == "auc":
        assert search.score(X, y) == pytest.approx(peer.score(X, y))


def test_a_list_of_metrics_and_a_function_that_gives_several():
    both(scaled(), GRID, X, y, scoring=["accuracy", "average_precision"], refit="accuracy")
    several = lambda model, X, y: {"right": model.score(X, y), "C": model[-1].C}  # noqa: E731
    assert both(scaled(), GRID, X, y, scoring=several, refit="C")[0].score(X, y) == 10
    with pytest.raises(ValueError, match=r"refit must be one of \['right', 'C'\]"):
        PathSearchCV(scaled(), GRID, scoring=several).fit(X, y)


def test_probabilities_are_those_of_a_plain_fit():
    both(
        scaled(KernelSVC(probability=True, random_state=0, tol=1e-8)),
        GRID,
        X,
        y,
        scoring="neg_log_loss",
        atol=1e-2,
    )


def test_a_count_draws_the_candidates_of_a_randomized_search():
    settings = {"n_iter": 5, "random_state": 3, "scoring": SPREAD}
    spans = {"svm__C": loguniform(0.3, 30), "svm__gamma": [0.1, 1.0]}
    assert_same(*(kind(scaled(), spans, **settings).fit(X, y) for kind in (PathSearchCV, RandomizedSearchCV)))


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize("error_score", [np.nan, -1])
@pytest.mark.parametrize("learner", [KernelSVC(tol=1e-8), LinearSVMClassifier(tol=1e-10), SVC()], ids=repr)
def test_a_failure_in_a_step_or_a_fit_costs_only_its_own_candidates(learner, error_score):
    pipeline = Pipeline([("reduce", PCA()), ("svm", learner)])
    grid = {"reduce__n_components": [2, 99], "svm__C": [1, -1, "one", 5], "svm__tol": [1e-8, -1]}
    with pytest.warns(FitFailedWarning, match="70 fits failed out of a total of 80") as caught:
        search, peer = both(pipeline, grid, X, y, error_score=error_score, return_train_score=True)
    assert sum(one.category is FitFailedWarning for one in caught) == 2
    assert_array_equal(search.cv_results_["rank_test_score"], peer.cv_results_["rank_test_score"])
    with pytest.raises(ValueError, match=r"C|tol"):
        search.set_params(error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match=r"(?s)All the 5 fits failed.*n_components=99"):
        PathSearchCV(pipeline, {"reduce__n_components": [99]}).fit(X, y)


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize("scoring", [None, ["accuracy", "roc_auc"]])
def test_a_step_that_refuses_the_test_rows_is_a_failure_to_score(scoring):
    codes = np.column_stack([y > 0, np.arange(150) == 0]).astype(int)
    pipeline = Pipeline([("code", OneHotEncoder()), ("svm", KernelSVC(tol=1e-8))])
    with pytest.warns(UserWarning, match="(?s)Scoring failed.*unknown categories"):
        search, _ = both(pipeline, GRID, codes, y, scoring=scoring, refit=False, error_score=0)
    assert not search.cv_results_["split0_test_accuracy" if scoring else "split0_test_score"].any()


def test_weights_and_groups_reach_the_steps_the_scorer_and_the_splitter():
    weights, settings = 1.0 + np.arange(150) % 3, {"cv": GroupKFold(3), "scoring": SPREAD}
    groups = {"groups": np.arange(150) % 5}
    named = {"scale__sample_weight": weights**3, "svm__sample_weight": weights.tolist(), **groups}
    both(scaled(), GRID, X, y, metadata=named, **settings)
    with config_context(enable_metadata_routing=True):
        pipeline = scaled()
        pipeline[0].set_fit_request(sample_weight="emphasis")
        pipeline[1].set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        routed = {"emphasis": weights**3, "sample_weight": weights, **groups}
        # The oldest scikit-learn cannot route to a Pipeline's own score.
        weighted = get_scorer("accuracy").set_score_request(sample_weight=True)
        scoring = weighted if sklearn.__version__.startswith("1.6.") else None
        both(pipeline, GRID, X, y, metadata=routed, cv=GroupKFold(3), scoring=scoring)
        scorer = make_scorer(lambda y, decisions, cost: cost @ decisions, response_method="decision_function")
        settings["scoring"] = scorer.set_score_request(cost=True)
        search, peer = both(pipeline, GRID, X, y, metadata=routed | {"cost": y * weights}, **settings)
        assert search.score(X, y, cost=weights) == pytest.approx(peer.score(X, y, cost=weights))
    with pytest.raises(ValueError, match="does not accept the sample_weight"):
        PathSearchCV(scaled(), GRID).fit(X, y, sample_weight=weights)


@pytest.mark.parametrize(
    "learner", [KernelSVC(tol=1e-8), KernelSVR(tol=1e-8), LogisticClassifier()], ids=repr
)
def test_weights_count_as_repeats(learner):
    repeats = np.repeat(np.arange(150), weights := np.arange(150) % 3)
    splits = list(KFold(3).split(X))
    repeated = [[np.flatnonzero(np.isin(repeats, side)) for side in split] for split in splits]
    search = PathSearchCV(learner, {"C": [1, 5]}, cv=splits).fit(X, y, sample_weight=weights)
    assert_same(search, GridSearchCV(learner, {"C": [1, 5]}, cv=repeated).fit(X[repeats], y[repeats]))


@pytest.mark.parametrize(
    "scoring",
    [
        make_scorer(max_error),
        lambda model, X, y: 1.0,
        ["r2", "neg_max_error"],
        {"a": "r2", "b": lambda model, X, y: 1.0},
    ],
)
def test_a_scorer_without_weights_is_used_with_a_warning(scoring):
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        search = PathSearchCV(KernelSVR(), {}, scoring=scoring, refit=False).fit(
            X, y, sample_weight=np.ones(150)
        )
    assert all(np.isfinite(column).all() for name, column in search.cv_results_.items() if "test" in name)


@pytest.mark.parametrize("learner", [KernelSVC, KernelSVR, SVC])
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["bare", "in a pipeline"])
def test_precomputed_kernels_and_nesting(learner, wrap):
    model = wrap(learner(kernel="precomputed", tol=1e-8))
    grid = {next(name for name in model.get_params() if name.endswith("C")): [1, 10]}
    search, peer = both(model, grid, gaussian(X, X), y, scoring=SPREAD, return_train_score=True, cv=2)
    assert_allclose(
        *(cross_validate(one, gaussian(X, X), y, cv=2)["test_score"] for one in (search, peer)), atol=1e-5
    )
    with pytest.raises(ValueError, match="square"):
        search.fit(gaussian(X, X[:9]), y)


class OutOfFold(OneHotEncoder):
    """Like TargetEncoder's, its fit_transform differs from its transform."""

    def __init__(self):
        super().__init__(sparse_output=False)

    def fit_transform(self, X, y=None):
        return 3 * self.fit(X).transform(X)


def test_texts_strings_and_frames():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["aa", "bb", "cc", "dd" if label > 0 else "ee"], 5)) for label in y]
    words = make_pipeline(CountVectorizer(), TfidfTransformer(), LinearSVMClassifier(tol=1e-12))
    grid = {"countvectorizer__ngram_range": [(1, 1), (1, 2)], "linearsvmclassifier__C": [1, 0.1]}
    both(words, grid, texts, y.tolist(), scoring=SPREAD)
    shout = FunctionTransformer(lambda rows: [row.upper() for row in rows])
    strings = Pipeline([("shout", shout), ("svm", KernelSVC(kernel=Spectrum(), tol=1e-8))])
    both(strings, {"svm__C": [0.1, 0.01], "svm__kernel__k": [2, 3]}, texts, y, scoring=SPREAD, atol=1e-4)
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(150)[::-1]).assign(
        e=[text[:2] for text in texts]
    )
    columns = make_column_transformer((OutOfFold(), ["e"]), remainder="passthrough")
    table = Pipeline([("columns", columns.set_output(transform="pandas")), ("svm", KernelSVC(tol=1e-8))])
    search, _ = both(table, GRID, frame, pd.Series(y, frame.index), scoring=SPREAD, return_train_score=True)
    assert (search.feature_names_in_.tolist(), search.n_features_in_) == (list("abcde"), 5)


def test_other_estimators_get_exactly_the_scores_of_a_grid_search():
    swaps = [
        {"svm": [KNeighborsClassifier()], "svm__n_neighbors": [1, 9]},
        {"svm": [LogisticRegression(), SVC()]},
    ]
    both(scaled(), swaps, X, y, atol=0, cv=TimeSeriesSplit(3))
    both(scaled(), {"steps": [scaled(SVC()).steps, [("only", SVC())]]}, X, y, atol=0)
    search, peer = both(KMeans(n_init=1, random_state=0), {"n_clusters": [2, 3]}, X, atol=0)
    assert_allclose(search.transform(X), peer.transform(X))
    search, peer = both(make_pipeline(StandardScaler(), PCA()), {"pca__n_components": [1, 2]}, X, atol=0)
    assert_allclose(search.score_samples(X), peer.score_samples(X))
    assert not hasattr(search, "predict")
    both(Ridge(), {"alpha": [1, 50]}, X, X[:, :2] ** 2, atol=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "learner",
    [
        KernelSVC(max_iter=1),
        LinearSVMClassifier(max_iter=1),
        LogisticClassifier(solver="gd", learning_rate=1e-3),
    ],
    ids=repr,
)
def test_a_fit_that_may_stop_early_starts_from_zero(learner):
    both(scaled(learner), {"svm__C": [0.5, 1, 2]}, X, y, scoring=SPREAD, atol=1e-3)


def test_code_that_works_in_place_changes_neither_the_data_nor_another_candidate():
    def spoiling(model, X, y):
        score = SPREAD(model, X.copy(), y)
        X.fill(0.0)
        return score

    rows, double = X.copy(), FunctionTransformer(lambda X: np.multiply(X, 2, out=X))
    pipeline = Pipeline([("first", double), ("second", double), ("svm", Ridge(copy_X=False))])
    grid = {"second": [double, StandardScaler(copy=False)], "svm": [Ridge(copy_X=False), KernelSVR(tol=1e-8)]}
    for scoring in (SPREAD, spoiling):
        both(pipeline, grid, rows, y, scoring=scoring, refit=False)
    assert_array_equal(rows, X)


@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.parametrize("n_folds", [2, 3])
def test_jobs_give_the_same_results(backend, n_folds):
    pipeline = Pipeline([("scale", StandardScaler()), ("reduce", PCA(2)), ("svm", KernelSVC())])
    grid = [
        {"reduce__n_components": [2, 3], **GRID},
        {"scale": [None], "reduce": [None], "svm": [SVC(), KernelSVC()]},
    ]
    search = PathSearchCV(pipeline, grid, cv=n_folds, scoring=SPREAD, return_train_score=True)
    with parallel_config(backend):
        spread_out = clone(search).set_params(n_jobs=2).fit(X, y)
    spread_out.cv_results_["params"] = search.fit(X, y).cv_results_["params"]
    for name in (name for name in search.cv_results_ if name.endswith("score")):
        assert_array_equal(spread_out.cv_results_[name], search.cv_results_[name])


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_one_bar_counts_every_fit_even_those_that_fail(capsys, n_jobs):
    with warnings.catch_warnings(action="ignore"):
        PathSearchCV(
            scaled(), GRID | {"scale__copy": [True, "no"], "svm__tol": [1, -1]}, verbose=1, n_jobs=n_jobs
        ).fit(X, y)
    shown = capsys.readouterr().err
    assert "121/121" in shown
    assert shown.count("\n") == 1


@pytest.mark.parametrize("search", [PathSearchCV(scaled(), {"svm__C": [7]}), KernelSVCCV(Cs=[7])])
def test_a_fitted_searchs_diagram_shows_the_best_estimator(search):
    assert "best_estimator_: " not in estimator_html_repr(search)
    fitted = clone(search).fit(X, y)
    for shown in (estimator_html_repr(fitted), estimator_html_repr(make_pipeline(fitted))):
        assert f"best_estimator_: {type(fitted.best_estimator_).__name__}" in shown


def test_a_new_fit_leaves_nothing_of_the_last():
    search = PathSearchCV(scaled(), GRID)
    with pytest.raises(NotFittedError):
        search.predict(X)
    search.fit(X, y).set_params(refit=False).fit(X, y)
    assert not any(
        hasattr(search, name) for name in ("best_estimator_", "predict", "classes_", "refit_time_")
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"param_grid": {"svm__gama": [1]}}, "'gama'"),
        ({"param_grid": {"svn__C": [1]}}, "'svn'"),
        ({"param_grid": [GRID, {"scale__men": [1]}]}, "^Invalid parameter 'men'"),
        ({"param_grid": []}, "no candidate"),
        ({"param_grid": {"svm__C": []}}, "svm__C"),
        ({"param_grid": {name: range(1, 2000) for name in GRID}}, "the limit is"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": ["accuracy", "f1"]}, "refit must be one of"),
        ({"scoring": lambda model, X, y: "good"}, "must return a number"),
        ({"refit": 1.5}, "refit must"),
        ({"error_score": "rise"}, "error_score must"),
        ({"n_iter": 0}, "n_iter"),
        ({"cv": []}, "cv must"),
        ({"estimator": "svm"}, "estimator must"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        PathSearchCV(scaled(), GRID).set_params(**settings).fit(X, y)


def test_the_report_counts_every_candidate():
    search = PathSearchCV(scaled(KernelSVC(kernel="poly", coef0=1.0, C=0.01)), {"svm__degree": [1, 2]})
    # 1, four features, and their ten products.
    assert generalization_report(search.fit(X, y), X, y).d_vc == 15


def test_gammas_that_centre_wide_rows_and_gammas_that_do_not_keep_their_dot_products_apart():
    rows, labels = blobs(0, n=900, d=600, shift=0.2)
    pipeline = Pipeline([("scale", MinMaxScaler()), ("svm", KernelSVC(tol=1e-7))])
    both(pipeline, {"svm__gamma": [1e-3, 1e-2, 1, 0.1, 0.8]}, rows, labels, scoring=SPREAD, cv=3, refit=False)


def test_ragged_sequences():
    def kernel(A, B):
        return gaussian(*(np.array([[one.mean()] for one in side]) for side in (A, B)))

    ragged = np.array([row[: 2 + at % 3] for at, row in enumerate(X)], dtype=object)
    settings = {"scoring": lambda model, X, y: SPREAD(model, X, y), "cv": 2, "return_train_score": True}
    both(KernelSVC(kernel=kernel, tol=1e-8), {"C": [1, 10]}, ragged, y, **settings)


def test_a_test_row_cannot_fail_the_mercer_check():
    rows = np.abs(X) * np.where(np.arange(150) == 0, -1, 1)[:, None]
    model = KernelSVC(
        kernel=lambda A, B: np.minimum(A[:, None], B[None]).sum(axis=2), mercer="raise", tol=1e-8
    )
    both(
        model, {"C": [1, 10]}, rows, y, cv=[(np.arange(20, 150), np.arange(20))], scoring=SPREAD, refit=False
    )
