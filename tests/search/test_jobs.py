"""Where a search's jobs run, and what they leave behind."""

import threading

import pytest
from joblib import parallel_config
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_foundations import KernelSVC, KernelSVCCV, PathSearchCV
from sklearn_foundations.search import _dispatch
from tests.core.test_threads import LimitForTheProcess, blas_threads, eight_cores  # noqa: F401
from tests.oracles import blobs

X, y = blobs(0, n=300, d=4)


def test_a_search_with_kmeans_gives_blas_its_threads_back():
    pipeline = make_pipeline(KMeans(n_init=3, random_state=0), KernelSVC())
    search = PathSearchCV(pipeline, {"kmeans__n_clusters": [4, 8, 12, 16]}, n_jobs=2)
    before = blas_threads()
    for _ in range(3):
        search.fit(X, y)
        assert blas_threads() == before


def test_steps_that_limit_blas_at_the_same_time_leave_no_limit(eight_cores):  # noqa: F811
    def limit_as_kmeans_does(rows):
        """The second to limit BLAS finds the limit of the first, and restores it last."""
        turn = next(turns, None)
        if turn is None:
            return rows
        if turn == 1:
            has_limited.wait(60)
        found = openblas.num_threads
        openblas.set_num_threads(1)
        has_limited.set()
        together.wait()
        if turn == 1:
            has_restored.wait(60)
        openblas.set_num_threads(found)
        has_restored.set()
        return rows

    eight_cores(openblas := LimitForTheProcess())
    turns, together = iter([0, 1]), threading.Barrier(2, timeout=60)
    has_limited, has_restored = threading.Event(), threading.Event()
    pipeline = make_pipeline(FunctionTransformer(limit_as_kmeans_does), KernelSVC())
    PathSearchCV(pipeline, {}, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert openblas.num_threads == 4


@pytest.mark.parametrize("search", [PathSearchCV(KernelSVC(), {"C": [1]}), KernelSVCCV(Cs=[1])])
def test_joblibs_configuration_sets_the_number_of_jobs(search, monkeypatch):
    def noting(*arguments):
        threads.add(threading.current_thread())
        return run_job(*arguments)

    threads, run_job = set(), _dispatch.run_job
    monkeypatch.setattr(_dispatch, "run_job", noting)
    with parallel_config(n_jobs=2):
        search.fit(X, y)
    assert threads
    assert threading.current_thread() not in threads
