"""A Numba function of two rows, in `Pointwise`."""

import pickle
import subprocess
import sys
import threading

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import sklearn_foundations as sf
from sklearn_foundations._core.blas import allowed_threads
from sklearn_foundations.kernels import Normalized, OnColumns, Pointwise, _pointwise, check_mercer
from tests.oracles import blobs, output

pytestmark = pytest.mark.compiles

X, y = blobs(0, n=80, d=3)


@numba.njit
def cauchy(x, z):
    return 1.0 / (1.0 + 0.5 * ((x - z) ** 2).sum())


def twin(A, B):
    return 1.0 / (1.0 + 0.5 * cdist(A, B, "sqeuclidean"))


@pytest.fixture(autouse=True)
def no_call_from_python(request, monkeypatch):
    if "python" not in request.node.name:
        monkeypatch.delattr(Pointwise, "_entry")


@pytest.mark.parametrize(
    "learner",
    [
        sf.KernelSVC(tol=1e-8, probability=True, random_state=0),
        sf.KernelNuSVC(tol=1e-8),
        sf.KernelSVR(tol=1e-8),
        sf.KernelOneClassSVM(tol=1e-8),
        sf.KernelSVCCV(Cs=[1, 10], cv=2, tol=1e-8),
        sf.LogisticClassifier(tol=1e-10),
        sf.PLAClassifier(),
        sf.LeastSquaresRegressor(alpha=0.1),
    ],
    ids=lambda learner: type(learner).__name__,
)
@pytest.mark.filterwarnings("ignore:The best candidate lies")
def test_every_learner_finds_the_model_of_the_numpy_twin(learner):
    model, expected = (clone(learner).set_params(kernel=one).fit(X, y) for one in (Pointwise(cauchy), twin))
    assert_allclose(output(model, X + 0.1), output(expected, X + 0.1), atol=1e-5)


@pytest.mark.parametrize("cache_size", [200, 4])
def test_a_large_fit_runs_on_every_thread_and_their_number_changes_nothing(cache_size, monkeypatch):
    threads, loop = set(), _pointwise.block_by_pairs
    monkeypatch.setattr(
        _pointwise, "block_by_pairs", lambda *given: threads.add(threading.get_ident()) or loop(*given)
    )
    rows, labels = blobs(0, n=2000, d=3)
    model = sf.KernelSVC(kernel=Pointwise(cauchy), cache_size=cache_size)
    dual = model.fit(rows, labels).certificate_.dual
    assert (len(threads) > 1) == (allowed_threads() > 1)
    assert dual == pytest.approx(sf.KernelSVC(kernel=twin).fit(rows, labels).certificate_.dual, rel=1e-6)
    with threadpool_limits(1):
        assert model.fit(rows, labels).certificate_.dual == dual


@pytest.mark.parametrize(
    "hold",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        sparse.csr_array,
        pd.DataFrame,
        pl.DataFrame,
        lambda rows: rows.astype(np.float32),
        lambda rows: pd.DataFrame(rows).astype({0: "Int64"}),
    ],
)
def test_any_table_of_numbers_gives_the_same_model(hold):
    rows = np.round(4 * X)
    kernel = Normalized(Pointwise(cauchy)) ** 2
    model = sf.KernelSVC(kernel=kernel, tol=1e-8).fit(hold(rows), y)
    expected = sf.KernelSVC(kernel=lambda A, B: twin(A, B) ** 2, tol=1e-8).fit(rows, y)
    assert_allclose(model.decision_function(hold(rows)), expected.decision_function(rows), atol=1e-6)


def test_it_reads_some_columns_of_a_frame():
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(note="text")
    assert_allclose(OnColumns(Pointwise(cauchy), ["a", "c"])(frame, frame), twin(X[:, ::2], X[:, ::2]))


def test_float32_rows_raise_no_false_alarm():
    assert check_mercer(Pointwise(cauchy), blobs(0, n=300, d=1)[0].astype(np.float32)).passed


def test_integers_keep_their_type():
    shared_bits = numba.njit(lambda x, z: ((x & z) > 0).sum())
    assert_array_equal(Pointwise(shared_bits)(np.uint8([[1, 2], [3, 4]]), np.uint8([[1, 4]])), [[1], [2]])


def test_a_function_may_work_in_place():
    @numba.njit
    def in_place(x, z):
        x -= z
        return 1.0 / (1.0 + 0.5 * (x * x).sum())

    rows = X.copy()
    assert_allclose(Pointwise(in_place)(rows, rows), twin(X, X))
    assert_array_equal(rows, X)


@pytest.mark.parametrize(("kind", "dtype"), [("f8", np.float64), ("f4", np.float32)])
def test_a_function_may_have_a_signature(kind, dtype):
    typed = numba.njit(f"f8({kind}[:], {kind}[:])")(cauchy.py_func)
    assert_allclose(Pointwise(typed)(X.astype(dtype), X.astype(dtype)), twin(X, X), atol=1e-6)


def test_an_exception_reaches_the_user_from_any_thread_and_leaves_the_model_whole():
    @numba.njit
    def picky(x, z):
        if x[0] > 100.0 or z[0] > 100.0:
            raise OverflowError("too far out")
        return cauchy(x, z)

    rows, labels = blobs(0, n=2000, d=3)
    model = sf.KernelSVC(kernel=Pointwise(picky)).fit(X, y)
    before = model.decision_function(X)
    rows[1234, 0] = 101.0
    for call in (lambda: model.fit(rows, labels), lambda: model.predict(rows)):
        with pytest.raises(OverflowError, match="too far out"):
            call()
    assert_array_equal(model.decision_function(X), before)


def test_an_invalid_function_is_found_out_and_missing_values_are_named():
    with pytest.warns(UserWarning, match="not symmetric"):
        sf.KernelSVC(kernel=Pointwise(numba.njit(lambda x, z: cauchy(x, z) + 0.1 * x[0]))).fit(X, y)
    frame = pd.DataFrame(np.where(X > 2.0, np.nan, X), columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="missing values"):
        sf.KernelSVC(kernel=Pointwise(cauchy)).fit(frame, y)


def test_a_function_that_returns_an_array_is_told_so():
    with pytest.raises(ValueError, match="returns one number"):
        sf.KernelSVC(kernel=Pointwise(numba.njit(lambda x, z: x * z))).fit(*blobs(0))


def test_the_model_loads_in_a_process_that_has_never_seen_the_function():
    model = sf.KernelSVC(kernel=Pointwise(numba.njit(lambda x, z: np.exp(-np.abs(x - z).sum())))).fit(X, y)
    program = "import pickle, sys; m, X = pickle.load(sys.stdin.buffer); print(m.decision_function(X).sum())"
    printed = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps((model, X)))
    assert float(printed) == pytest.approx(model.decision_function(X).sum())


def test_other_samples_reach_it_from_python():
    same_start = numba.njit(lambda a, b: a[0] == b[0])
    model = sf.KernelSVC(kernel=Pointwise(same_start)).fit(["ab", "a", "cd", "c"], [0, 0, 1, 1])
    assert_array_equal(model.predict(["ax", "cx"]), [0, 1])
