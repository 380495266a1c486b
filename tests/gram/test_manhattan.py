"""The quick ways to the Manhattan Laplacian run, and give scikit-learn's values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.svm import SVR

from sklearn_foundations import KernelSVR
from sklearn_foundations._core.threads import ALONE
from sklearn_foundations._gram.float32 import panels_in_float32
from sklearn_foundations._plan.entries import Entries, choose_entries
from sklearn_foundations.kernels import Laplacian

X = np.random.default_rng(0).normal(size=(600, 5))
KERNEL = Laplacian(gamma=0.3)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_panels_give_the_model_of_the_whole_matrix(offset):
    assert choose_entries(KERNEL._against(X + offset)(None)) is Entries.PANELS
    y, K = np.sin(X[:, 0]), laplacian_kernel(X, gamma=0.3)
    expected = SVR(kernel="precomputed", tol=1e-7).fit(K, y).predict(K)
    assert_allclose(
        KernelSVR(kernel=KERNEL, tol=1e-7).fit(X + offset, y).predict(X + offset), expected, atol=1e-4
    )


@pytest.mark.parametrize("offset", [0, 300])
def test_the_errors_in_float32_keep_within_their_bound(offset):
    rounded = panels_in_float32(KERNEL._against(X + offset)(None).dot_products, ALONE)
    K, rows = laplacian_kernel(X + offset, gamma=0.3), np.arange(600)
    errors = np.abs(rounded.matrix.block(rows, rows) - K)
    assert 0 < (errors / (K * np.add.outer(rounded.errors, rounded.errors))).max() < 1


def test_sparse_zeros_and_ones_go_through_dot_products():
    ones = sparse.csr_array(np.random.default_rng(0).random((600, 90)) < 0.03).astype(float)
    assert choose_entries(KERNEL._against(ones)(None)) is Entries.PANELS
    for rows in (ones, 2 * ones):
        assert_allclose(KERNEL(rows, ones), laplacian_kernel(rows.toarray(), ones.toarray(), gamma=0.3))
