import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._linalg.design_matrix import DesignMatrix


def random_table(density):
    rng = np.random.default_rng(0)
    return rng.normal(size=(2500, 40)) * (rng.random((2500, 40)) < density)


@pytest.mark.parametrize("density", [0.0, 0.1, 1.0])
def test_compiled_conversion_equals_scipys(density):
    ours, expected = stored_as(random_table(density), as_sparse=True), sparse.csr_array(random_table(density))
    for name in ("data", "indices", "indptr"):
        assert_array_equal(getattr(ours, name), getattr(expected, name))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("density", [0.1, 0.9])
def test_scatter_equals_the_plain_product(density, store):
    X, weights = random_table(density), np.random.default_rng(1).random(2500)
    assert_allclose(
        DesignMatrix(store(X)).scatter(weights)[:-1, :-1], X.T @ (X * weights[:, None]), atol=1e-11
    )
