"""Each problem gets the methods that the manual's table of plans gives it."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.svm import SVR

from sklearn_foundations import KernelSVC, KernelSVCCV, KernelSVR
from sklearn_foundations._core import threads
from sklearn_foundations._plan.methods import Method
from tests.oracles import blobs, clusters, gaussian

M = Method


@pytest.mark.parametrize(
    ("n", "d", "settings", "ran", "skipped"),
    [
        (20, 2, {}, [M.PLAIN_SMO], [M.SMO, M.WORKING_SETS]),
        (300, 2, {}, [M.SMO], [M.PLAIN_SMO, M.WORKING_SETS]),
        (20, 2, {"kernel": "linear"}, [M.PLAIN_SMO], [M.SMO, M.INTERIOR_POINT]),
        (300, 2, {"kernel": "linear"}, [M.SMO], [M.INTERIOR_POINT]),
        (20, 2, {"solver": "qp"}, [M.QP], [M.SMO, M.WORKING_SETS]),
        (100, 2, {"C": 1e5}, [M.SMO, M.WORKING_SETS, M.SET_INTERIOR_POINT], []),
        (300, 2, {"kernel": "poly"}, [M.SMO], [M.COLUMN_CACHE]),
        (300, 2, {"kernel": gaussian}, ["calls of the kernel, stored", M.SMO], [M.COLUMN_CACHE]),
        (1600, 2, {"kernel": gaussian}, ["calls of the kernel, stored"], [M.COLUMN_CACHE]),
        (600, 2, {"kernel": gaussian, "cache_size": 2}, [M.WORKING_SETS, M.COLUMN_CACHE], [M.SMO]),
        (1200, 200, {}, ["matrix products, stored", M.SMO], [M.COLUMN_CACHE]),
        (1600, 200, {}, [M.STORED_CHUNKS], [M.SMO, M.WORKING_SETS]),
        (1600, 200, {"cache_size": 2}, [M.WORKING_SETS, M.COLUMN_CACHE], [M.STORED_CHUNKS]),
        (1600, 200, {"kernel": "poly"}, [M.WORKING_SETS, M.COLUMN_CACHE], [M.SMO]),
        (3500, 40, {"kernel": "poly", "C": 3}, [M.ROWS_ON_DEMAND], [M.COLUMN_CACHE]),
        (2000, 20, {"kernel": "poly", "C": 3}, [M.WORKING_SETS], [M.COLUMN_CACHE]),
        (100, 20, {"kernel": "poly", "gamma": 1.0, "C": 1e4}, [M.TIGHTENING], []),
        (2000, 3, {}, [M.WORKING_SETS], [M.SMO, M.FLOAT32_WORKING_SETS]),
        (2000, 3, {"tol": 1e-9}, [M.ROWS_ON_DEMAND], []),
        (3000, 3, {}, [M.FLOAT32_WORKING_SETS, M.SHRINKING], [M.WORKING_SETS]),
        (4000, 3, {"kernel": "linear"}, [M.NEWTON_BY_COLUMNS], [M.SMO, M.INTERIOR_POINT]),
        (500, 600, {"kernel": "linear"}, [M.SMO], [M.COORDINATE_DESCENT, M.INTERIOR_POINT]),
        (1900, 1001, {"kernel": "linear", "C": 0.01}, [M.COORDINATE_DESCENT], [M.INTERIOR_POINT]),
        (2600, 1001, {"kernel": "linear", "C": 30}, [M.COORDINATE_DESCENT], [M.NEWTON_BY_COLUMNS]),
        (4000, 500, {"kernel": "linear", "C": 1e-3}, [M.COORDINATE_DESCENT], [M.INTERIOR_POINT]),
        (
            4000,
            500,
            {"kernel": "linear", "C": 0.03},
            [M.ON_FEATURES],
            [M.INTERIOR_POINT],
        ),
    ],
)
def test_the_certificate_records_the_methods_that_ran(n, d, settings, ran, skipped):
    certificate = KernelSVC(**settings).fit(*blobs(0, n=n, d=d, shift=1.5 / d**0.5)).certificate_
    assert certificate.converged
    assert set(ran) <= set(certificate._methods)
    assert not set(skipped) & set(certificate._methods)


@pytest.mark.parametrize(("n", "d", "distance"), [(10_000, 20, 6), (30_000, 50, 12), (5000, 400, 7)])
def test_the_trial_ends_a_tall_linear_problem_with_few_support_vectors(n, d, distance):
    certificate = KernelSVC(kernel="linear").fit(*blobs(0, n=n, d=d, shift=distance / d**0.5)).certificate_
    assert certificate.converged
    assert M.ON_FEATURES not in certificate._methods


@pytest.mark.parametrize(
    ("X", "kernel", "name"),
    [
        (2 * np.eye(4), "laplacian", "sums over coordinates in NumPy, stored"),
        (np.eye(8) + 1, "rbf", "matrix products in NumPy, stored"),
        (np.arange(1.0, 300.0)[:, None], "rbf", "panels and Gauss transforms"),
        (np.arange(1200.0).reshape(300, 4) / 999, "poly", "panels"),
        (np.eye(300) + 1, "rbf", "matrix products, stored"),
        (sparse.eye_array(8, 10**5, format="csr"), "rbf", "matrix products in NumPy, stored"),
        (np.eye(8), "precomputed", "precomputed values, stored"),
    ],
)
def test_the_certificate_records_how_kernel_values_were_obtained(X, kernel, name):
    assert KernelSVC(kernel=kernel).fit(X, np.arange(X.shape[0]) % 2).certificate_._methods[0] == name


@pytest.mark.parametrize(
    ("model", "n_tasks", "is_shared_out"),
    [
        (KernelSVC(), 2, True),
        (KernelSVC(cache_size=5), 2, False),
        (KernelSVCCV(Cs=[1], gamma=1.0), 5, True),
        (KernelSVCCV(Cs=[1], kernel=gaussian, cache_size=0.05), 5, False),
    ],
)
def test_small_pairs_and_folds_run_at_once_within_the_cache(model, n_tasks, is_shared_out, monkeypatch):
    def run(workers, function, tasks, at_once=None):
        seen.append((len(tasks), at_once is None or at_once > 1))
        for task in tasks:
            function(task)

    seen = []
    monkeypatch.setattr(threads.Workers, "run", run)
    model.fit(*clusters(0, n=2900 if n_tasks == 2 else 300, n_classes=4))
    assert ((n_tasks, True) in seen) == is_shared_out


def test_an_easy_linear_problem_ends_before_interior_points():
    methods = KernelSVC(kernel="linear").fit(*blobs(0, n=4000, d=3, shift=4.0)).certificate_._methods
    assert M.WORKING_SETS in methods
    assert M.INTERIOR_POINT not in methods


def test_pairs_that_cannot_share_a_copy_each_make_their_own():
    X, y = clusters(0, n=400, d=150, n_classes=8)
    shared, apart = KernelSVC().fit(X, y), KernelSVC(cache_size=0.5).fit(X, y)
    assert shared.certificate_._methods == ("matrix products, stored", M.SMO)
    assert apart.certificate_._methods == ("matrix products", M.SMO, M.COPY)
    assert apart.certificate_.dual == pytest.approx(shared.certificate_.dual, rel=1e-5)


def test_plain_smo_soon_hands_a_slow_problem_over():
    X, y = load_iris(return_X_y=True)
    model = KernelSVR(kernel="linear").fit(X, y)
    assert {M.PLAIN_SMO, M.SMO} <= set(model.certificate_._methods)
    assert model.predict(X) == pytest.approx(SVR(kernel="linear", tol=1e-6).fit(X, y).predict(X), abs=5e-3)
