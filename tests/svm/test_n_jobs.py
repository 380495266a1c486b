"""One fit on several processes of this machine. `tests/search/test_dask.py` does the same on a cluster."""

import os
import sys
import threading

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

import sklearn_foundations as sf
from sklearn_foundations._core import processes
from sklearn_foundations._plan import entries
from sklearn_foundations._plan.methods import Method
from sklearn_foundations.kernels import Pointwise
from tests.oracles import blobs, clusters, gaussian
from tests.slow_kernel import SlowKernel, assert_outcome

KINDS = [sf.KernelSVC, sf.KernelNuSVC, sf.KernelSVR, sf.KernelNuSVR, sf.KernelOneClassSVM]


@pytest.fixture
def eager(monkeypatch):
    """Send out even work that is too short to gain."""
    monkeypatch.setattr(processes, "START_SECONDS", 0.0)
    monkeypatch.setattr(processes, "STEP_SECONDS", 0.0)
    monkeypatch.setattr(entries, "PRODUCTS_CORE_RATIO", 2.0)


def is_remote(model):
    return Method.REMOTE in model.certificate_._methods


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("kernel", "n", "d"),
    [(gaussian, 700, 3), (sf.kernels.Laplacian(metric="euclidean"), 700, 3), ("rbf", 3500, 200)],
)
def test_processes_find_the_same_model(eager, kind, kernel, n, d):
    X, y = blobs(0, n=n, d=d, shift=2.0 / d**0.5)
    with threadpool_limits(1):
        shared, alone = (kind(kernel=kernel, tol=1e-6, n_jobs=n_jobs).fit(X, y) for n_jobs in (2, None))
    assert (is_remote(shared), is_remote(alone)) == (True, False)
    assert_allclose(shared._values(X[:99]), alone._values(X[:99]), atol=1e-4)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_twice_the_cores_take_whole_pairs_of_classes_but_no_products(kind, monkeypatch):
    monkeypatch.setattr(processes, "START_SECONDS", 0.0)
    monkeypatch.setattr(processes, "STEP_SECONDS", 0.0)
    X, y = clusters(0, n=5200, n_classes=4, d=8)
    with threadpool_limits(1):
        shared, alone = (kind(n_jobs=n_jobs).fit(X, y) for n_jobs in (2, None))
        binary = kind(n_jobs=2).fit(X, y < 2)
    assert (is_remote(shared), is_remote(binary)) == (True, False)
    assert_array_equal(shared.dual_coef_, alone.dual_coef_)


def test_a_lambda_of_two_samples_with_many_classes_and_probabilities(eager):
    X, y = clusters(0, n=150, n_classes=4)
    settings = {
        "kernel": Pointwise(lambda x, z: np.exp(-((x - z) ** 2).sum())),
        "probability": True,
        "random_state": 0,
    }
    shared, alone = (sf.KernelSVC(**settings, n_jobs=n_jobs).fit(X, y) for n_jobs in (2, None))
    assert is_remote(shared)
    assert_array_equal(shared.predict_proba(X[:9]), alone.predict_proba(X[:9]))


def test_an_asymmetric_function_of_two_samples(eager):
    kernel = Pointwise(lambda x, z: np.exp(-((x - z) ** 2).sum()) + 0.01 * x[0])
    shared, alone = (
        sf.KernelSVC(kernel=kernel, mercer="ignore", n_jobs=n).fit(*blobs(0, n=60)) for n in (2, None)
    )
    assert is_remote(shared)
    assert_array_equal(shared.dual_coef_, alone.dual_coef_)


def test_a_kernel_that_cannot_be_sent_is_refused_with_the_way_out(eager):
    lock = threading.Lock()
    with pytest.raises(TypeError, match="picklable, or else n_jobs None"):
        sf.KernelSVC(kernel=lambda A, B: lock and gaussian(A, B), n_jobs=2).fit(*blobs(0, n=700))


def test_where_the_pieces_ran_does_not_change_the_model(request, monkeypatch):
    monkeypatch.setattr(processes, "START_SECONDS", 600.0)
    here = sf.KernelSVC(kernel=gaussian, n_jobs=2).fit(*blobs(0, n=700))
    request.getfixturevalue("eager")
    there = sf.KernelSVC(kernel=gaussian, n_jobs=2).fit(*blobs(0, n=700))
    assert (is_remote(here), is_remote(there)) == (False, True)
    assert_array_equal(here.dual_coef_, there.dual_coef_)


def test_none_stays_here_whatever_joblib_is_told_and_so_does_a_fit_in_a_worker(eager):
    X, y = blobs(0, n=900)
    with parallel_config(backend="loky", n_jobs=2):
        assert not is_remote(sf.KernelSVC(kernel=gaussian).fit(X, y))
    with parallel_config(backend="threading"):
        model = sf.KernelSVC(kernel=gaussian, n_jobs=2)
        assert not cross_val_score(model, X, y, scoring=lambda one, *_: is_remote(one), n_jobs=2).any()


@pytest.mark.parametrize(
    "config", [{"backend": "threading"}, {"require": "sharedmem"}, {"prefer": "threads"}]
)
def test_no_process_is_started_if_joblib_is_told_to_use_threads(eager, config):
    with parallel_config(**config):
        assert not is_remote(sf.KernelSVC(kernel=gaussian, n_jobs=2).fit(*blobs(0, n=700)))


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
@pytest.mark.parametrize("fault", [None, "die", "raise", "interrupt"])
def test_a_fit_outlives_a_worker_and_an_error_leaves_no_task_running(tmp_path, fault):
    kernel = SlowKernel(tmp_path / "calls", fault)
    try:
        result = sf.KernelSVC(kernel=kernel, n_jobs=2).fit(*blobs(0, n=700)).certificate_.dual
    except (ZeroDivisionError, KeyboardInterrupt) as error:
        result = repr(error)
    assert_outcome({"result": result, "is idle": kernel.is_idle(), **kernel.report()}, fault)


def test_workers_that_always_die_end_the_fit_with_advice(eager, monkeypatch):
    monkeypatch.setattr(processes, "MOST_ATTEMPTS", 2)
    parent = os.getpid()
    model = sf.KernelSVC(
        kernel=lambda A, B: gaussian(A, B) if os.getpid() == parent else os._exit(1), n_jobs=2
    )
    with pytest.raises(RuntimeError, match=r"died 2 times.*n_jobs=None"):
        model.fit(*blobs(0, n=700))


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_bad_count_is_refused(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        sf.KernelSVC(n_jobs=n_jobs).fit(*blobs(0))
