"""What a search does only once."""

import pickle
import time
from collections import Counter

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import sklearn_foundations as foundations
from sklearn_foundations import KernelSVC, KernelSVR, LogisticClassifier, PathSearchCV
from sklearn_foundations._gram import products
from sklearn_foundations._plan.entries import GREATEST_REACH
from sklearn_foundations.search import _job
from tests.oracles import blobs, gaussian

X, y = blobs(0, n=300, d=4)
FITS = []


class Noted(TransformerMixin, BaseEstimator):
    def __init__(self, name="", seconds=0.0):
        self.name, self.seconds = name, seconds

    def fit(self, X, y=None):
        FITS.append((self.name, X.tobytes()))
        time.sleep(self.seconds)
        return self

    def transform(self, X):
        return X + ord(self.name)


@pytest.mark.parametrize(
    ("n_jobs", "fold_bytes"),
    [(1, _job.FOLD_BYTES), (1, 30_000), (1, 1), (2, _job.FOLD_BYTES), (4, 1), (7, 1)],
)
def test_each_distinct_preprocessing_is_fitted_once_a_fold_on_its_training_rows(
    n_jobs, fold_bytes, monkeypatch
):
    monkeypatch.setattr(_job, "FOLD_BYTES", fold_bytes)
    pipeline = Pipeline([("one", Noted()), ("two", Noted()), ("model", KernelSVR(tol=1e-8))])
    steps = {"one__name": ["a", "b"], "two__name": ["x", "y", "z"]}
    grid = [steps | {"model__C": [1, 2], "model__gamma": [1, 2]}, steps | {"model": [Ridge()]}]
    expected = GridSearchCV(pipeline, grid, cv=KFold(3), refit=False).fit(X, y)
    distinct = set(FITS)
    FITS.clear()
    with parallel_config("threading"):
        search = PathSearchCV(pipeline, grid, cv=KFold(3), refit=False, n_jobs=n_jobs).fit(X, y)
    assert Counter(FITS) == Counter(distinct)
    assert len(distinct) == 3 * (2 + 2 * 3)
    assert_allclose(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], atol=1e-6)


def test_the_time_of_a_step_is_divided_among_its_candidates():
    pipeline = Pipeline([("slow", Noted("a", seconds=0.2)), ("model", Ridge())])
    started = time.perf_counter()
    search = PathSearchCV(pipeline, {"model__alpha": [1, 2, 3, 4]}, cv=2, refit=False).fit(X, y)
    assert (search.cv_results_["mean_fit_time"] >= 0.05).all()
    assert 2 * search.cv_results_["mean_fit_time"].sum() <= time.perf_counter() - started


@pytest.mark.parametrize(
    ("step", "n_matrices"), [("passthrough", 1), (Normalizer(), 1), (StandardScaler(), 3)]
)
@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("KernelSVC", {"svm__C": [1, 2, 4]}),
        ("KernelNuSVC", {"svm__nu": [0.7, 0.8]}),
        ("KernelSVR", {"svm__C": [1, 2], "svm__epsilon": [0.1, 0.2]}),
        ("KernelNuSVR", {"svm__C": [1, 2], "svm__nu": [0.3, 0.5]}),
        ("KernelOneClassSVM", {"svm__nu": [0.1, 0.2, 0.4]}),
    ],
)
def test_kernel_values_are_shared_along_a_path_and_by_folds_with_the_same_rows(name, grid, step, n_matrices):
    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return gaussian(A, B)

    sizes, (rows, labels) = [], blobs(0, n=900, d=4)
    pipeline = Pipeline([("step", step), ("svm", getattr(foundations, name)(kernel=kernel))])
    PathSearchCV(pipeline, grid, cv=3, scoring="r2", refit=False).fit(rows, labels)
    # A triangle, and the Mercer check.
    assert 0.5 < sum(sizes) / (n_matrices * 900**2) < 0.8


@pytest.mark.parametrize("grid", [{"gamma": [1e-3, 3e-3, 1e-2]}, {"kernel": ["poly"], "degree": [2, 3, 4]}])
def test_dot_products_are_shared_across_gamma_and_degree(grid, monkeypatch):
    def counting(table, positions, memory):
        taken.append(len(positions))
        return table[positions]

    def work(grid):
        taken.clear()
        search = PathSearchCV(KernelSVC(gamma=0.01), grid, refit=False, scoring="roc_auc").fit(rows, labels)
        return sum(taken), search.cv_results_["mean_test_score"]

    taken, (rows, labels) = [], blobs(0, n=600, d=150)
    monkeypatch.setattr(products, "_gathered", counting)
    name = list(grid)[-1]
    together, scores = work(grid)
    apart = [work(grid | {name: [value]}) for value in grid[name]]
    assert_array_equal(scores, [one[0] for _, one in apart])
    assert together < 0.7 * sum(count for count, _ in apart)


@pytest.mark.parametrize(
    ("learner", "name", "values"),
    [
        (KernelSVC(), "C", [30, 30.01]),
        (KernelSVR(), "epsilon", [0.1001, 0.1]),
        (foundations.KernelNuSVC(), "nu", [0.70001, 0.7]),
        (foundations.KernelNuSVR(C=10), "nu", [0.50001, 0.5]),
        (foundations.KernelOneClassSVM(gamma=2.0), "nu", [0.10001, 0.1]),
        (foundations.LinearSVMClassifier(loss="hinge"), "C", [30, 30.001]),
        (foundations.LinearSVMRegressor(), "C", [30, 30.001]),
        (LogisticClassifier(), "C", [30, 30.01]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_fit_starts_from_its_neighbours(learner, name, values):
    def iterations(model, X, y):
        assert not model.warm_start
        return np.sum(model.n_iter_)

    settings = {"scoring": iterations, "cv": 2, "refit": False, "error_score": "raise"}
    results = PathSearchCV(learner, {name: values[::-1]}, **settings).fit(*blobs(0, n=4000, d=4)).cv_results_
    second, first = results["mean_test_score"]
    assert second < first


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_scorer_that_only_predicts_costs_no_kernel_values(n_classes):
    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return gaussian(A, B)

    def work(Cs):
        sizes.clear()
        PathSearchCV(KernelSVC(kernel=kernel), {"C": Cs}, refit=False, return_train_score=True).fit(X, labels)
        return sum(sizes)

    sizes, labels = [], np.arange(len(X)) % n_classes
    assert work([1]) == work([1, 2, 4])


def test_a_far_test_row_does_not_end_the_sharing_of_dot_products(monkeypatch):
    def noting(self, form, *others):
        precisions.append(form.precision)
        start(self, form, *others)

    precisions, start, (rows, labels) = [], products.KeptProducts.__init__, blobs(0, n=400, d=150)
    rows[0, 0] = 2000.0
    monkeypatch.setattr(products.KeptProducts, "__init__", noting)
    pipeline = Pipeline([("scale", StandardScaler()), ("svm", KernelSVC())])
    settings = {"cv": [(np.arange(100, 400), np.arange(100))], "scoring": "roc_auc", "refit": False}
    ours, theirs = (
        kind(pipeline, {"svm__gamma": [0.005, 0.01]}, **settings).fit(rows, labels).cv_results_
        for kind in (PathSearchCV, GridSearchCV)
    )
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], atol=2e-3)
    assert len(precisions) == 2
    assert min(precisions) > GREATEST_REACH * np.finfo(float).eps


@pytest.mark.parametrize(
    "learner", [KernelSVC(probability=True, random_state=0), LogisticClassifier()], ids=repr
)
def test_a_scorer_may_keep_copy_and_read_the_models_that_it_gets(learner):
    def keep(model, X, y):
        kept.append((model, pickle.loads(pickle.dumps(model))))
        return 0.0

    kept, train = [], np.arange(200)
    PathSearchCV(learner, {"C": [0.1, 10]}, scoring=keep, cv=[(train, train + 100)], refit=False).fit(X, y)
    for C, models in zip([0.1, 10], kept, strict=True):
        expected = clone(learner).set_params(C=C).fit(X[train], y[train]).predict_proba(X)
        for model in models:
            assert_allclose(model.predict_proba(X), expected, atol=0.02)


def test_a_step_without_transform_fails_its_fits():
    pipeline = Pipeline([("ridge", Ridge()), ("svm", KernelSVC())])
    with pytest.raises(ValueError, match="'ridge' is not the last, so it must have transform"):
        PathSearchCV(pipeline, {}).fit(X, y)
