"""A few outlying rows, as standardising a rare feature makes, cost no digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from sklearn_foundations.kernels import RBF


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("far", [3e2, 1e3, 1e4, 1e7, 1e200])
@pytest.mark.parametrize("is_square", [True, False])
def test_a_gaussian_is_exact_between_far_rows_that_are_near_each_other(form, far, is_square):
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(700, 150))
    Y[[3, 400, 699], 0] += far
    Y[[5, 6], 0] -= 1.5 * far
    X = Y if is_square else Y[::-3] + 0.1
    expected = np.exp(-0.01 * cdist(X, Y, "sqeuclidean"))
    assert_allclose(RBF(gamma=0.01)(form(X), form(Y)), expected, rtol=0, atol=1e-10)
