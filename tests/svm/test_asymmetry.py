"""A kernel too nearly symmetric to fail the Mercer check is still fitted by its symmetric part."""

import numpy as np
import pytest

from sklearn_foundations import KernelSVC
from sklearn_foundations.kernels import Pointwise
from tests.oracles import blobs, gaussian, kkt_violation, multipliers, peak_bytes

C, TOL = 1e4, 1e-5


def skewed(n, size, dtype=np.float64):
    X, y = blobs(0, n=n)
    noise = np.random.default_rng(1).uniform(-size, size, (n, n))
    return (gaussian(X, X, 2.0) + 1e-4 * np.eye(n) + noise - noise.T).astype(dtype), y


def violation_on_symmetric_part(model, K, y):
    return kkt_violation((K.astype(np.float64) + K.T) / 2, y, multipliers(model, len(y)), C)


@pytest.mark.parametrize("n", [150, 600])
@pytest.mark.parametrize(("size", "dtype"), [(5e-9, np.float64), (1e-10, np.float64), (1e-7, np.float32)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_certificate_of_a_precomputed_matrix_holds_for_its_symmetric_part(n, size, dtype, order):
    K, y = skewed(n, size, dtype)
    model = KernelSVC(kernel="precomputed", C=C, tol=TOL).fit(np.asarray(K, order=order), y)
    found = violation_on_symmetric_part(model, K, y)
    assert found == pytest.approx(model.certificate_.kkt_violation, abs=1e-9)
    assert found <= TOL


@pytest.mark.parametrize("is_pointwise", [False, True])
def test_so_does_that_of_a_function(is_pointwise):
    K, y = skewed(150, 5e-9)
    kernel = (
        Pointwise(lambda i, j: K[i, j]) if is_pointwise else lambda rows, columns: K[np.ix_(rows, columns)]
    )
    model = KernelSVC(kernel=kernel, C=C, tol=TOL).fit(list(range(150)), y)
    assert violation_on_symmetric_part(model, K, y) <= TOL


def test_a_matrix_that_is_asymmetric_in_its_last_digit_is_not_copied():
    X, y = blobs(0, n=2000, shift=4.0)
    K = gaussian(X, X)
    K[np.triu_indices(2000, 1)] *= 1 + np.finfo(float).eps
    model = KernelSVC(kernel="precomputed").fit(K, y)
    assert peak_bytes(lambda: model.fit(K, y)) < 0.75 * K.nbytes


@pytest.mark.parametrize("order", ["C", "F"])
def test_float32_is_read_in_place_if_its_asymmetry_cannot_count(order):
    X, y = blobs(0, n=2000, shift=4.0)
    K = gaussian(X, X).astype(np.float32, order=order)
    above = np.triu_indices(2000, 1)
    K[above] = np.nextafter(K[above], 0)
    K.flags.writeable = False
    model = KernelSVC(kernel="precomputed").fit(K, y)
    assert peak_bytes(lambda: model.fit(K, y).predict(K)) < 0.75 * K.nbytes
    found = kkt_violation((K.astype(np.float64) + K.T) / 2, y, multipliers(model, len(y)), 1.0)
    assert found == pytest.approx(model.certificate_.kkt_violation, abs=0.01 * model.tol)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "place"), [(50, (3, 9)), (500, (0, 499)), (500, (400, 7)), (500, (450, 450))])
def test_an_entry_that_is_not_finite_is_refused_wherever_it_lies(n, place, dtype, value):
    K, y = skewed(n, 0.0, dtype)
    K[place] = value
    weights = np.arange(n) != place[0]
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        KernelSVC(kernel="precomputed").fit(K, y, weights)
