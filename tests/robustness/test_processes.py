"""Threads, processes, interrupts and installs."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_allclose
from sklearn.base import clone
from threadpoolctl import threadpool_info

import sklearn_foundations
from sklearn_foundations import (
    KernelFeatures,
    KernelSVC,
    KernelSVCCV,
    LinearSVMClassifier,
    LogisticClassifier,
    PathSearchCV,
    PLAClassifier,
    PocketClassifier,
)
from sklearn_foundations._core.threads import borrow_blas_threads
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from tests.oracles import blobs, output

pytestmark = pytest.mark.filterwarnings("ignore:PLA still makes mistakes")
unix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and interval timers")

X, y = blobs(0, n=300, d=4)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_parallel_fits_equal_serial_ones_and_leave_blas_as_it_was(every_estimator, backend):
    expected = [output(clone(estimator).fit(X, y), X) for estimator in every_estimator]
    before = threadpool_info()
    # With no threshold, joblib hands its processes the data as read-only memory maps.
    models = Parallel(2, backend=backend, max_nbytes=0)(delayed(model.fit)(X, y) for model in every_estimator)
    assert threadpool_info() == before
    for model, values in zip(models, expected, strict=True):
        assert_allclose(output(model, X), values, atol=1e-8)


def test_one_model_predicts_from_several_threads_at_once(estimator):
    many = blobs(1, n=4000, d=4)[0]
    expected = output(estimator.fit(X, y), many)
    with ThreadPoolExecutor(4) as pool:
        for values in pool.map(output, [estimator] * 8, [many] * 8):
            assert_allclose(values, expected, atol=1e-10)


def test_joblibs_workers_start_no_more_threads_than_it_allows_them():
    def count_helpers():
        with borrow_blas_threads() as workers:
            return workers.n_helpers

    with parallel_config("loky", inner_max_num_threads=1):
        assert Parallel(2)(delayed(count_helpers)() for _ in range(2)) == [0, 0]


@unix_only
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_forked_child_fits_even_while_its_parent_holds_the_threads():
    rows, labels = blobs(2, n=2000)
    expected = KernelSVC().fit(rows, labels).certificate_
    with borrow_blas_threads(), multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(KernelSVC().fit, (rows, labels)).get(timeout=120).certificate_ == expected


@unix_only
@pytest.mark.parametrize(
    "model",
    [
        KernelSVC(C=1e9, max_iter=10**9),
        KernelSVCCV(Cs=[1e9], max_iter=10**9),
        PathSearchCV(KernelSVC(max_iter=10**9), {"C": [1e9]}),
        PLAClassifier(max_updates=10**15),
        PocketClassifier(max_updates=10**15),
        LogisticClassifier(solver="sgd", max_iter=10**15, tol=0),
        LogisticClassifier(max_iter=10**15, tol=0),
        LogisticClassifier(l1_ratio=1.0, max_iter=10**15, tol=0),
        KernelFeatures("laplacian", max_rank=20_000),
    ],
    ids=repr,
)
def test_ctrl_c_ends_a_fit_that_would_go_on_and_leaves_nothing_behind(model):
    def state():
        return [library["num_threads"] for library in threadpool_info()], threading.active_count()

    # Compile first, so that the interrupt lands in the solver.
    gentle = {"C": 1.0, "Cs": [1.0], "max_iter": 100, "max_updates": 100}
    clone(model).set_params(**{name: gentle[name] for name in gentle.keys() & model.get_params()}).fit(X, y)
    before, handler = state(), signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            model.fit(*blobs(3, n=20_000, d=4))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    assert not [name for name in vars(model) if name.endswith("_")]
    assert state() == before


@unix_only
@pytest.mark.parametrize("settings", [{"loss": "hinge"}, {"penalty": "l1"}], ids=str)
def test_ctrl_c_ends_the_threads_of_a_linear_svm(settings):
    model, rng = LinearSVMClassifier(**settings).fit(X, y), np.random.default_rng(0)
    rows, labels = rng.normal(size=(20_000, 200)), rng.integers(200, size=20_000)
    # This loads the code of a large fit, so that the interrupt lands in the solver.
    clone(model).fit(rows[:6000], labels[:6000] % 2)
    n_threads, handler = threading.active_count(), signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            model.fit(rows, labels)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    assert (threading.active_count(), model.n_features_in_) == (n_threads, X.shape[1])


@unix_only
def test_ctrl_c_within_compiled_code_stays_a_keyboard_interrupt():
    def go_on(seconds):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        for _ in range(10_000):
            design.scatter(weights)

    design = DesignMatrix(np.ones((20_000, 10)))
    weights = np.ones(20_000)
    design.scatter(weights)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for seconds in np.linspace(0.002, 0.006, 40):
            with pytest.raises(KeyboardInterrupt):
                go_on(seconds)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)


@unix_only
def test_ctrl_c_ends_the_threads_of_a_search():
    search = KernelSVCCV(Cs=[1.0], n_jobs=2).fit(X, y).set_params(Cs=[1e9], max_iter=10**9)
    before, handler = set(threading.enumerate()), signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        with pytest.raises(KeyboardInterrupt):
            search.fit(*blobs(3, n=20_000, d=4))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


@unix_only
def test_it_runs_where_compiled_code_cannot_be_stored(tmp_path):
    package = tmp_path / "sklearn_foundations"
    shutil.copytree(
        Path(sklearn_foundations.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    # Permissions do not bind an administrator, but a file in a folder's place binds everyone.
    blocked = [tmp_path / "home", *(init.parent / "__pycache__" for init in package.rglob("__init__.py"))]
    for path in blocked:
        path.touch()
    places = {
        "HOME": str(blocked[0]),
        "XDG_CACHE_HOME": str(blocked[0]),
        "NUMBA_CACHE_DIR": "",
        "PYTHONPATH": str(tmp_path),
    }
    program = """
import sklearn_foundations as package
print(package.__file__, package.KernelSVC().fit([[0], [1]], [3, 4]).predict([[1]]))
"""
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | places, capture_output=True, text=True
    )
    assert result.stdout.split() == [str(package / "__init__.py"), "[4]"], result.stderr
