"""What a search holds in memory."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from sklearn_foundations import KernelSVC, PathSearchCV
from sklearn_foundations.kernels import Pointwise
from sklearn_foundations.search import _job
from tests.oracles import blobs, peak_bytes

#: Two paths on the same kernel.
TOLS = {"svm__tol": [1e-3, 1e-9]}


def function(A, B):
    return np.exp(-0.02 * cdist(A, B, "sqeuclidean"))


class Subclass(KernelSVC):
    """A search fits it plainly."""


def excess(learner, grid, X, y, cache_size, step="passthrough", cv=3):
    """Return the memory that a cache adds to a search, as a share of its size."""

    def peak(size):
        pipeline = Pipeline([("step", step), ("svm", clone(learner))])
        search = PathSearchCV(pipeline, {**grid, "svm__cache_size": [size]}, cv=cv, error_score="raise")
        return peak_bytes(lambda: search.fit(X, y))

    with threadpool_limits(2):
        # The first search may compile.
        peak(cache_size)
        return (peak(cache_size) - peak(0.01)) / (cache_size * 2**20)


@pytest.mark.parametrize(
    ("learner", "grid", "n_features", "cache_size", "settings"),
    [
        (KernelSVC(), {"svm__gamma": [0.01, 0.02, 0.03]}, 4, 72, {"step": StandardScaler()}),
        (KernelSVC(gamma=0.02), TOLS, 4, 70, {}),
        (KernelSVC(kernel="poly", coef0=1, tol=1e-7), {}, 60, 32, {}),
        (KernelSVC(), {"svm__gamma": [1e-3, 2e-3]}, 120, 72, {}),
        (KernelSVC(gamma=1e-3), TOLS, 120, 70, {"step": StandardScaler()}),
        (KernelSVC(kernel=function), {"svm__C": [1, 3]}, 4, 20, {}),
        (KernelSVC(kernel=function), {}, 4, 16, {"step": StandardScaler(), "cv": TimeSeriesSplit(3)}),
        (KernelSVC(), {"svm": [KernelSVC(kernel=function), Subclass(kernel=function)]}, 4, 32, {}),
    ],
    ids=["gammas", "two paths", "unshared", "wide", "wide, scaled", "function", "growing folds", "plain fit"],
)
def test_kernel_values_stay_within_cache_size(learner, grid, n_features, cache_size, settings):
    X, y = blobs(0, n=3000, d=n_features, shift=8 / n_features**0.5)
    # The working sets differ a little with and without a cache.
    assert 0.25 < excess(learner, grid, X, y, cache_size, **settings) < 1.2


def test_the_values_of_a_function_of_two_samples_stay_within_cache_size():
    y = np.arange(900) % 2
    X = (1 + 9 * y + np.linspace(0, 1, 900)).tolist()
    assert (
        0.25 < excess(KernelSVC(kernel=Pointwise(min), mercer="ignore"), {"svm__C": [1, 3]}, X, y, 6.5) < 1.2
    )


def test_memory_does_not_grow_with_the_grid(monkeypatch):
    monkeypatch.setattr(_job, "FOLD_BYTES", 2**22)
    rows, labels = blobs(0, n=700, d=120, shift=6.0)
    scale = FunctionTransformer(lambda X, by=1: by * X)
    pipeline = Pipeline([("one", StandardScaler()), ("two", scale), ("svm", KernelSVC(cache_size=6))])

    def peak(n):
        grid = {
            "two__kw_args": [{"by": 1 + k / 99} for k in range(n)],
            "svm__gamma": 0.01 + np.arange(n) / 9999,
        }
        return peak_bytes(lambda: PathSearchCV(pipeline, grid, cv=n, refit=False).fit(rows, labels))

    peak(2)
    # The folds' rows, the cache, and a few copies of the table for the fits under way.
    assert peak(7) < 2**22 + 6 * 2**20 + 20 * rows.nbytes
