"""The same numbers give the same model, however they are held."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_foundations import KernelSVC
from tests.oracles import blobs, clusters

CONTAINERS = [
    np.ndarray.tolist,
    np.asfortranarray,
    lambda X: X.astype(np.float32),
    lambda X: X.astype(np.int16),
    pd.DataFrame,
    pl.DataFrame,
    sparse.csr_matrix,
    sparse.csc_array,
]


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
@pytest.mark.parametrize("density", [0.15, 0.9])
def test_every_container_gives_the_same_certificate(kernel, density):
    X, y = clusters(0, d=12, n_classes=3)
    X = np.round(3 * X) * (np.random.default_rng(0).random(X.shape) < density)
    expected = KernelSVC(kernel=kernel).fit(X, y)
    for convert in CONTAINERS:
        model = KernelSVC(kernel=kernel).fit(convert(X), y)
        assert model.certificate_ == expected.certificate_
        for size in (1, len(X)):
            assert_allclose(model.decision_function(convert(X[:size])), expected.decision_function(X[:size]))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_wide_sparse_rows_are_never_made_dense(kernel):
    X, y = blobs(1, n=3000, d=5)
    # As an array, this would take 120 GB.
    wide = sparse.hstack([sparse.csr_array((3000, 5_000_000)), sparse.csr_array(X)], format="csr")
    model, expected = (KernelSVC(kernel=kernel, gamma=0.2, tol=1e-6).fit(rows, y) for rows in (wide, X))
    assert_allclose(model.decision_function(wide), expected.decision_function(X), atol=1e-4)
