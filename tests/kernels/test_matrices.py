import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_foundations._threads import borrow_blas_threads
from sklearn_foundations.kernels import RBF, FunctionKernel, Laplacian, Linear
from sklearn_foundations.kernels._matrices.tiles import exp2_in_place
from tests.oracles import dot, gaussian


def test_compiled_exponential_is_right_to_rounding():
    values = np.random.default_rng(0).uniform(-790, 1, 100_000)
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
    store, slots = np.zeros((700, 1200)), rng.permutation(700)[:600]
    with borrow_blas_threads() as workers:
        matrix = kernel._matrix(X, X, workers)
        assert_allclose(matrix.block(rows, columns), expected, atol=1e-13)
        assert_allclose(matrix.product(rows, columns, coefficients), expected @ coefficients, atol=1e-11)
        assert not matrix.product(rows, columns[:0], coefficients[:0, 0]).any()
        matrix.store_columns(rows, columns, store, slots)
    assert_allclose(store[slots], expected.T, atol=1e-13)
