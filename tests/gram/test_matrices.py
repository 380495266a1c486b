import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

from sklearn_foundations._core.threads import ALONE, borrow_blas_threads
from sklearn_foundations._gram.cache import ColumnCache
from sklearn_foundations._gram.forms import Centres, Distances
from sklearn_foundations._gram.stored import StoredGram, copy_of
from sklearn_foundations._native.exp2 import exp2_in_place
from sklearn_foundations._plan.entries import choose_entries, costs_of
from sklearn_foundations.kernels import RBF, FunctionKernel, Laplacian, Linear, Polynomial
from sklearn_foundations.kernels._matrices import matrix_of
from tests.oracles import dot, gaussian


def test_compiled_exponential_is_right_to_rounding():
    values = np.random.default_rng(0).uniform(-790, 1, 100_003)
    expected = np.exp2(values)
    exp2_in_place(values)
    assert_allclose(values, expected, rtol=1e-15)


@pytest.mark.parametrize("density", [0.2, 1.0])
@pytest.mark.parametrize(
    ("kernel", "naive"),
    [
        (RBF(gamma=0.5), gaussian),
        (Linear(), dot),
        (Laplacian(gamma=1.0), lambda A, B: np.exp(-np.abs(A[:, None] - B).sum(axis=2))),
        (FunctionKernel(gaussian), gaussian),
    ],
)
def test_pieces_that_span_several_tiles_equal_the_whole_matrix(kernel, naive, density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 6)) * (rng.random((1500, 6)) < density)
    rows, columns = rng.permutation(1500)[:1200], rng.permutation(1500)[:600]
    expected, coefficients = naive(X[rows], X[columns]), rng.normal(size=(600, 3))
    with borrow_blas_threads() as workers:
        matrix = kernel._matrix(None, X, workers)
        assert_allclose(matrix.block(rows, columns), expected, atol=1e-13)
        assert_allclose(matrix.matvec(rows, columns, coefficients), expected @ coefficients, atol=1e-11)
        assert not matrix.matvec(rows, columns[:0], coefficients[:0, 0]).any()


@pytest.mark.parametrize("n_columns", [1, 31, 32, 33, 1100])
@pytest.mark.parametrize(
    ("n_features", "density"), [(1, 1.0), (100, 1.0), (101, 1.0), (300, 0.05), (20_000, 5e-4)]
)
def test_every_way_to_a_gaussian_tile_is_right_to_its_ragged_edges(n_features, density, n_columns):
    rng = np.random.default_rng(0)
    X = sparse.random_array((260, n_features), density=density, format="csr", random_state=rng)
    X, gamma = X.toarray() if density == 1.0 else X, 1.0 / (n_features * density)
    rows, columns = rng.integers(60, size=37), rng.integers(60, size=n_columns)
    expected, coefficients = rbf_kernel(X, gamma=gamma)[np.ix_(rows, columns)], rng.normal(size=n_columns)
    matrix, memory = RBF(gamma=gamma)._matrix(None, X, ALONE), np.full((n_columns + 2, n_columns), np.nan)
    assert type(matrix).__name__ == {1: "GaussTransform", 100: "Panels", 300: "Panels"}.get(
        n_features, "Products"
    )
    matrix.block(columns, columns, memory[1:-1])
    assert_allclose(memory[1:-1], rbf_kernel(X, gamma=gamma)[np.ix_(columns, columns)], atol=1e-14)
    assert np.isnan(memory[[0, -1]]).all()
    assert_allclose(matrix.block(rows, columns), expected, atol=1e-14)
    assert_allclose(matrix.matvec(rows, columns, coefficients), expected @ coefficients, atol=1e-12)


@pytest.mark.parametrize("n_rows", [20, 700])
@pytest.mark.parametrize("form", [np.asarray, np.float32])
def test_a_stored_gram_matrix_serves_its_own_entries(form, n_rows):
    rng = np.random.default_rng(0)
    K = form(rbf_kernel(rng.normal(size=(900, 3))))
    rows, columns, coefficients = (
        rng.permutation(900)[:n_rows],
        rng.permutation(900)[:99],
        rng.normal(size=99),
    )
    block = np.full((n_rows, n_rows), np.nan)
    with borrow_blas_threads() as workers:
        matrix = StoredGram(np.ascontiguousarray(K), workers)
        matrix.block(rows, rows, block)
        product = matrix.matvec(rows, columns, coefficients)
    assert_allclose(block, K[np.ix_(rows, rows)], atol=1e-15)
    assert_allclose(product, K[np.ix_(rows, columns)] @ coefficients, atol=1e-13)


@pytest.mark.parametrize("n_rows", [1, 37, 1111])
@pytest.mark.parametrize("band_width", [7, 256])
def test_a_copy_holds_every_entry_and_is_symmetric(band_width, n_rows):
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(n_rows, 3)), rng.permutation(n_rows)
    K = (X @ X.T + 2.0) ** 3
    with borrow_blas_threads() as workers:
        matrix = Polynomial(degree=3, gamma=1.0, coef0=2.0)._matrix(None, X, workers)
        copy = copy_of(matrix, rows, band_width, np.full(n_rows**2 + 3, np.nan))
    assert_allclose(copy, K[np.ix_(rows, rows)], rtol=0, atol=1e-15 * K.max())
    assert np.array_equal(copy, copy.T)


@pytest.mark.parametrize("n_slots", [0, 3, 15, 60])
def test_the_cache_serves_the_right_columns_through_evictions_and_repeated_indices(n_slots):
    rng = np.random.default_rng(1)
    X, rows = rng.normal(size=(100, 4)), rng.permutation(100)[:60]
    K, cache = (
        gaussian(X, X),
        ColumnCache(FunctionKernel(gaussian)._matrix(None, X, ALONE), rows, np.empty(n_slots * 60)),
    )
    for _ in range(30):
        some, coefficients = rng.choice(rows, 10), rng.normal(size=10)
        assert_allclose(cache.square_block(some, np.full((10, 10), np.nan)), K[np.ix_(some, some)])
        assert_allclose(
            cache.matvec(rows, some, coefficients), K[np.ix_(rows, some)] @ coefficients, atol=1e-13
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_precision_of_a_users_kernel_is_known_before_it_is_used(dtype):
    X = np.eye(3)
    kernel = RBF(gamma=1.0) + (lambda A, B: dot(A, B).astype(dtype))
    form = kernel._against(X)(None)
    assert (
        kernel._matrix(None, X, ALONE).precision,
        costs_of(form, choose_entries(form)).is_thread_safe,
    ) == (np.finfo(dtype).eps, False)


@pytest.mark.parametrize("metric", ["cityblock", "euclidean", "sqeuclidean"])
@pytest.mark.parametrize("n_rows", [3, 50, 300])
def test_distances_without_gamma_are_the_distances_themselves(metric, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 5))
    matrix = matrix_of(Distances(X, Centres(X), True, metric), ALONE)
    rows = np.arange(n_rows)
    assert_allclose(matrix.block(rows, rows), cdist(X, X, metric), atol=1e-12)
