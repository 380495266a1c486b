"""Kernels that users write, on the data that they hold."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC, KernelSVR
from sklearn_foundations.kernels import RBF, FunctionKernel, Kernel, Pointwise, Polynomial
from tests.oracles import blobs, clusters, dot, gaussian, spectrum

WORDS = ["banana", "bandana", "cabana", "savanna", "pepper", "copper", "zipper", "hopper"]
WORD_LABELS = [0, 0, 0, 0, 1, 1, 1, 1]


class Recorder:
    def __init__(self, function):
        self.function, self.calls = function, []

    def __call__(self, A, B):
        self.calls.append((A, B))
        return self.function(A, B)


class Gaussian(Kernel):
    requires_numeric = True

    def __init__(self, width=1.0):
        self.width = width

    def __call__(self, X, Y):
        return gaussian(X, Y, 0.5 / self.width**2)


class DoubledRBF(RBF):
    def __call__(self, X, Y):
        return 2 * super().__call__(X, Y)


@pytest.mark.parametrize(
    ("kernel", "factor"),
    [(gaussian, 1), (FunctionKernel(gaussian), 1), (Gaussian(), 1), (DoubledRBF(gamma=0.5), 2)],
)
def test_every_way_to_give_a_kernel_matches_svc_on_its_gram_matrix(kernel, factor):
    X, y = clusters(0)
    K = factor * gaussian(X, X)
    model = pickle.loads(pickle.dumps(KernelSVC(kernel=kernel, tol=1e-8).fit(X.tolist(), y)))
    reference = SVC(kernel="precomputed", tol=1e-8).fit(K, y)
    assert_allclose(model.decision_function(X), reference.decision_function(K), atol=1e-5)


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pl.Series])
def test_strings_in_any_sequence(container):
    model = KernelSVC(kernel=spectrum, tol=1e-8).fit(container(WORDS), WORD_LABELS)
    reference = SVC(kernel="precomputed", tol=1e-8).fit(spectrum(WORDS, WORDS), WORD_LABELS)
    new = ["havana", "dapper", "x"]
    assert_allclose(
        model.decision_function(container(new)), reference.decision_function(spectrum(new, WORDS)), atol=1e-6
    )
    assert list(model.support_vectors_) == [WORDS[row] for row in model.support_]
    assert model.shape_fit_ == (8,)
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    ("convert", "expected"),
    [
        (lambda X: X.astype(np.int8), lambda A: A.dtype == np.int8),
        (lambda X: X.tolist(), lambda A: isinstance(A, np.ndarray)),
        (lambda X: pd.DataFrame(X, columns=["a", "b"]), lambda A: list(A.columns) == ["a", "b"]),
        (lambda X: pl.DataFrame(X, schema=["a", "b"]), lambda A: isinstance(A, pl.DataFrame)),
        (sparse.coo_array, lambda A: A.format == "csr"),
        (lambda X: X[:, :, None], lambda A: A.ndim == 3),
        (lambda X: [{"x": row} for row in X], lambda A: isinstance(A, list) and isinstance(A[0], dict)),
    ],
)
def test_a_callable_gets_rows_of_what_the_user_passed(convert, expected):
    def numbers(A):
        if isinstance(A, list):
            return np.array([sample["x"] for sample in A])
        return np.asarray(A.toarray() if sparse.issparse(A) else A, dtype=float).reshape(-1, 2)

    X, y = blobs(1)
    X = np.round(3 * X)
    kernel = Recorder(lambda A, B: gaussian(numbers(A), numbers(B)))
    scores = KernelSVC(kernel=kernel, tol=1e-8).fit(convert(X), y).decision_function(convert(X))
    assert all(expected(A) and expected(B) for A, B in kernel.calls)
    assert_allclose(scores, SVC(gamma=0.5, tol=1e-8).fit(X, y).decision_function(X), atol=1e-5)


def test_ragged_samples_stay_a_list_even_when_a_batch_is_rectangular():
    kernel = Recorder(lambda A, B: [[len(set(a) & set(b)) for b in B] for a in A])
    model = KernelSVC(kernel=kernel).fit([[1, 2], [1], [3, 4, 5], [4]], ["low", "low", "high", "high"])
    assert_array_equal(model.predict([[1, 2], [4, 5]]), ["low", "high"])
    assert all(isinstance(A, list) for A, _ in kernel.calls)


def test_a_callable_is_asked_for_bounded_blocks_and_then_only_for_support_vectors():
    X, y = blobs(2, n=3000, shift=3.0)
    kernel = Recorder(gaussian)
    model = KernelSVC(kernel=kernel, cache_size=60).fit(X, y)
    sizes = [len(A) * len(B) for A, B in kernel.calls]
    assert max(sizes) <= 2**20
    assert sum(sizes) < len(X) ** 2 / 2

    kernel.calls.clear()
    model.predict(X[:10])
    assert_array_equal(np.vstack([B for _, B in kernel.calls]), model.support_vectors_)


@pytest.mark.parametrize(("n", "most_calls"), [(50, 4), (600, 4), (1000, 9), (3000, 20)])
@pytest.mark.parametrize("kind", [KernelSVC, KernelSVR])
def test_a_matrix_that_fits_the_cache_takes_a_few_calls_and_no_more_entries_than_svc(kind, n, most_calls):
    X, y = clusters(0, n=n, d=2, n_classes=9)
    kernel = Recorder(rbf_kernel)
    model = kind(kernel=kernel, **{"probability": True} if kind is KernelSVC else {}).fit(X, y)
    assert len(kernel.calls) <= most_calls
    assert sum(len(A) * len(B) for A, B in kernel.calls) <= n * n + 500
    assert model.certificate_.dual == pytest.approx(kind(gamma=0.5).fit(X, y).certificate_.dual, rel=1e-4)
    kernel.calls.clear()
    model.predict(X[:300])
    assert len(kernel.calls) == 1


@pytest.mark.parametrize("works_in_place", [False, True])
def test_wide_rows_are_not_copied_for_a_call_and_cannot_be_changed(works_in_place):
    def in_place(A, B):
        A *= 2.0
        B *= 2.0
        return rbf_kernel(A, B, gamma=1 / 4 / 3000)

    X, y = blobs(0, n=200, d=3000, shift=0.05)
    kernel = Recorder(in_place if works_in_place else rbf_kernel)
    model = KernelSVC(kernel=kernel, tol=1e-8).fit(X, y)
    expected = SVC(gamma="auto", tol=1e-8).fit(X, y).decision_function(X)
    for _ in range(2):
        assert_allclose(model.decision_function(X), expected, atol=1e-5)
    assert_array_equal(X, blobs(0, n=200, d=3000, shift=0.05)[0])
    assert np.shares_memory(kernel.calls[-1][0], X) != works_in_place


def test_the_model_keeps_its_own_copy_of_the_samples():
    samples = [{1, 2}, {1}, {3, 4}, {4}]
    model = KernelSVC(kernel=lambda A, B: [[len(a & b) for b in B] for a in A]).fit(samples, [0, 0, 1, 1])
    before = model.decision_function([{1}, {4}])
    for sample in samples:
        sample.clear()
    assert_array_equal(model.decision_function([{1}, {4}]), before)


@pytest.mark.parametrize("kernel", [RBF(), gaussian])
@pytest.mark.parametrize(("name", "value"), [("gamma", 0.1), ("degree", 2), ("coef0", 1.0)])
def test_a_parameter_that_the_kernel_ignores_warns(kernel, name, value):
    with pytest.warns(UserWarning, match=f"{name} will be ignored.*kernel__{name}") as caught:
        KernelSVC(kernel=kernel, **{name: value}).fit(*blobs(0))
    assert caught[0].filename == __file__


def skewed(A, B):
    return A @ np.array([[1.0, 0.5], [0.0, 1.0]]) @ B.T


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "sigmoid", "gamma": 1.0, "coef0": -1.0},
        {"kernel": Polynomial(degree=2, coef0=-1.0)},
        {"kernel": lambda A, B: -gaussian(A, B)},
        {"kernel": skewed},
        {"kernel": "precomputed"},
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_invalid_kernel_is_reported_as_asked_and_proves_nothing(settings):
    X, y = blobs(15)
    X = np.tanh(X @ X.T - 1.0) if settings["kernel"] == "precomputed" else X
    with pytest.warns(UserWarning, match="not a Mercer kernel"):
        assert math.isnan(KernelSVC(**settings).fit(X, y).certificate_.gap)
    assert math.isnan(KernelSVC(mercer="ignore", **settings).fit(X, y).certificate_.gap)
    with pytest.raises(ValueError, match="not a Mercer kernel"):
        KernelSVC(mercer="raise", **settings).fit(X, y)
    with pytest.raises(ValueError, match="solver='qp' needs one"):
        KernelSVC(mercer="ignore", solver="qp", **settings).fit(X, y)


def test_a_float32_gram_matrix_is_no_false_alarm():
    X, y = blobs(3, n=200)
    K = dot(X.astype(np.float32), X.astype(np.float32))
    optimum = KernelSVC(kernel="linear").fit(X, y).certificate_.dual
    for solver in ("decomposition", "qp"):
        model = KernelSVC(kernel="precomputed", mercer="raise", solver=solver).fit(K, y)
        assert model.certificate_.dual == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize("place", [(1, 2), (899, 300), (450, 899)])
def test_one_asymmetric_entry_is_found_unless_its_row_has_no_weight(place):
    rows, labels = blobs(0, n=900)
    K, weights = gaussian(rows, rows), np.ones(900)
    K[place] += 0.1
    with pytest.raises(ValueError, match="not symmetric"):
        KernelSVC(kernel="precomputed", mercer="raise").fit(K, labels)
    weights[place[0]] = 0.0
    assert KernelSVC(kernel="precomputed", mercer="raise").fit(K, labels, weights).certificate_.converged


def test_a_pointwise_function_may_work_in_place_on_the_rows_of_a_frame():
    def gaussian(x, z):
        x -= z
        return np.exp(-(x**2).sum())

    X, y = np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) % 2
    frame = pd.DataFrame(X, columns=["a", "dtype"])
    model = KernelSVC(kernel=Pointwise(gaussian), tol=1e-6).fit(frame, y)
    expected = SVC(gamma=1.0, tol=1e-6).fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(frame), expected, atol=1e-4)


def test_a_function_of_two_samples_that_fails_on_collections_is_told_of_pointwise():
    with pytest.raises(AttributeError, match="in Pointwise"):
        KernelSVC(kernel=lambda a, b: float(a.lower() == b.lower())).fit(["ab", "cd"], [0, 1])
