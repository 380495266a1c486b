"""What a fit or a prediction may spend: calls of a kernel, memory, and work that it has done before."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC, KernelSVR
from sklearn_foundations._linalg import inverted_index
from sklearn_foundations._plan import dual
from sklearn_foundations.kernels import Pointwise
from tests.oracles import blobs, clusters, gaussian, peak_bytes


def hashed_rows(width=2**26):
    rng = np.random.default_rng(0)
    y, columns = np.arange(60) % 3, rng.choice(rng.integers(width, size=50), 600)
    return sparse.csr_matrix((rng.random(600), (np.repeat(np.arange(60), 10), columns)), (60, width)), y


@pytest.mark.parametrize(("n", "n_classes"), [(150, 2), (500, 2), (400, 5), (700, 2)])
def test_a_pointwise_fit_asks_for_no_more_than_a_triangle(n, n_classes):
    def kernel(x, z):
        calls[0] += 1
        return np.exp(-0.5 * ((x[0] - z[0]) ** 2 + (x[1] - z[1]) ** 2))

    (X, y), calls = clusters(0, n=n, d=2, n_classes=n_classes), [0]
    model = KernelSVC(kernel=Pointwise(kernel), C=10, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    assert calls[0] <= n * (n + 1) // 2 + 2000
    peer = SVC(gamma=0.5, C=10, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    assert_allclose(model.decision_function(X[:20]), peer.decision_function(X[:20]), atol=1e-3)


def test_a_pointwise_kernel_that_is_not_symmetric_is_still_found_out():
    with pytest.warns(UserWarning, match="not symmetric"):
        KernelSVC(kernel=Pointwise(lambda x, z: x @ z + 0.1 * x[0])).fit(*blobs(0, n=200))


def test_a_pointwise_kernel_cannot_change_the_samples():
    def kernel(x, z):
        x -= z
        return np.exp(-0.5 * x @ x)

    X, y = blobs(0)
    model = KernelSVC(kernel=Pointwise(kernel), tol=1e-8).fit(X, y)
    assert_array_equal(X, blobs(0)[0])
    assert model.certificate_.dual == pytest.approx(
        KernelSVC(kernel=gaussian, tol=1e-8).fit(X, y).certificate_.dual
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
def test_memory_follows_the_entries_of_sparse_rows_and_not_their_width(kernel):
    X, y = hashed_rows()
    model = KernelSVC(kernel=kernel, gamma=0.5).fit(X, y)
    expected = model.predict(X)
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < X.shape[1] / 8
    narrow = X[:, np.unique(X.indices)].toarray()
    assert_array_equal(KernelSVC(kernel=kernel, gamma=0.5).fit(narrow, y).predict(narrow), expected)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_tall_table_is_copied_once_and_its_order_changes_nothing(kernel):
    X, y = blobs(0, n=60_000, d=100, shift=0.8)
    order = np.random.default_rng(0).permutation(len(y))
    X[:10], y[:10] = X[10:20], y[10:20]
    model = KernelSVC(kernel=kernel, coef0=1).fit(X[order], y[order])
    expected = model.decision_function(X[:50]), model.certificate_
    assert peak_bytes(lambda: model.fit(X, y)) < 1.9 * X.nbytes
    assert model.certificate_ == expected[1]
    assert_allclose(model.decision_function(X[:50]), expected[0], atol=1e-12)


@pytest.mark.parametrize("kind", [KernelSVC, KernelSVR])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("density", [1.0, 0.1])
def test_wide_float32_rows_are_copied_once_and_give_the_model_of_float64(kind, order, density):
    X, y = blobs(0, n=600, d=2000, shift=0.1)
    X[:10], y[:10] = X[10:20], y[10:20]
    X *= np.random.default_rng(1).random(X.shape) < density
    narrow = X.astype(np.float32, order=order)
    wide = narrow.astype(np.float64, order="C")
    model, expected = kind().fit(narrow, y), kind().fit(wide, y)
    assert model.certificate_ == expected.certificate_
    for name in ("support_", "support_vectors_", "dual_coef_"):
        assert_array_equal(getattr(model, name), getattr(expected, name), strict=True)
    assert peak_bytes(lambda: model.fit(narrow, y)) < peak_bytes(lambda: model.fit(wide, y)) + wide.nbytes / 2
    narrow[3, 7] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(narrow, y)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_prediction_indexes_a_model_once_and_outside_its_pickle(kernel, monkeypatch):
    (X, y), built = hashed_rows(2**20), []
    model = KernelSVC(kernel=kernel, gamma=0.5).fit(X, y)
    stored, build = pickle.dumps(model), inverted_index.InvertedIndex.__init__
    monkeypatch.setattr(inverted_index.InvertedIndex, "__init__", lambda *given: built.append(build(*given)))
    first = model.decision_function(X[:1])
    assert_array_equal(model.decision_function(X[:1]), first)
    assert len(built) == 1
    assert len(pickle.dumps(model)) < len(stored) + 100


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: X + 100.0])
def test_what_prediction_keeps_goes_with_the_model_and_leaves_out_the_coefficients(form):
    X, y = blobs(0)
    X = form(X)
    model = KernelSVC(gamma=0.5).fit(X, y)
    before = model.decision_function(X) - model.intercept_
    model.dual_coef_ *= 2.0
    assert_allclose(model.decision_function(X) - model.intercept_, 2.0 * before, atol=1e-12)
    centers = weakref.ref(model.support_vectors_)
    model.fit(X[:30], y[:30])
    gc.collect()
    assert centers() is None
    assert_array_equal(
        model.decision_function(X), KernelSVC(gamma=0.5).fit(X[:30], y[:30]).decision_function(X)
    )


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [4, 200])
def test_support_vectors_can_be_replaced_but_not_edited_in_place(store, width):
    rng = np.random.default_rng(0)
    X = store(rng.normal(size=(60, width)) * (rng.random((60, width)) < 0.25))
    model = KernelSVC(gamma=0.1).fit(X, np.arange(60) % 2)
    model.predict(X)
    with pytest.raises(ValueError, match="read-only"):
        model.support_vectors_ *= 0.5
    model.support_vectors_ = 0.5 * model.support_vectors_
    expected = rbf_kernel(X, model.support_vectors_, gamma=0.1) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X), expected, atol=1e-10)


def test_a_model_that_was_pruned_in_part_is_refused():
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = KernelSVC().fit(X, np.arange(30) % 3)
    model.dual_coef_ = model.dual_coef_[:, :-1]
    with pytest.raises(ValueError, match="disagree in size"):
        model.predict(X)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_reading_a_tall_table_in_place_saves_its_copy_and_changes_nothing(kernel, monkeypatch):
    X, y = blobs(0, n=30_000, d=100, shift=4.0)
    X[:50], y[:50] = X[50:100], y[50:100]
    X.flags.writeable = False
    copied, in_place = KernelSVC(kernel=kernel).fit(X, y), KernelSVC(kernel=kernel)
    with_copy = peak_bytes(lambda: copied.fit(X, y))
    monkeypatch.setattr(dual, "LEAST_BYTES_IN_PLACE", 0)
    assert peak_bytes(lambda: in_place.fit(X, y)) < with_copy - 0.4 * X.nbytes
    assert_array_equal(in_place.dual_coef_, copied.dual_coef_)
    assert_array_equal(in_place.support_, copied.support_)


@pytest.mark.parametrize("model", [KernelSVC(), KernelSVR()])
def test_the_order_of_a_tall_table_changes_nothing(model, monkeypatch):
    monkeypatch.setattr(dual, "LEAST_BYTES_IN_PLACE", 0)
    X, y = blobs(0, n=3000, d=8)
    order = np.random.default_rng(0).permutation(len(y))
    expected = model.fit(X, y).intercept_
    assert_array_equal(model.fit(X[order], y[order]).intercept_, expected)
