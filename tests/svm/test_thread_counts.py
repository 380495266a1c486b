"""A model is the same to the last bit on any number of threads."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

from sklearn_foundations import KernelNuSVC, KernelOneClassSVM, KernelSVC, KernelSVR


def quadratic(A, B):
    """It calls no BLAS, so its own values do not depend on the threads."""
    return (A[:, None, 0] * B[:, 0] + A[:, None, 1] * B[:, 1] + 1.0) ** 2


def thinned(X):
    return sparse.csr_array(X * (np.abs(X) > 2.0))


CASES = {
    "narrow": (KernelSVC(), 3000, 5, 2, np.asarray),
    "wide": (KernelSVC(), 2500, 150, 2, np.asarray),
    "sparse": (KernelSVC(), 1500, 1000, 2, thinned),
    "linear": (KernelSVC(kernel="linear"), 4000, 30, 2, np.asarray),
    "probabilities": (KernelSVC(probability=True, random_state=0), 1500, 10, 6, np.asarray),
    "nu": (KernelNuSVC(kernel="laplacian"), 1500, 10, 3, np.asarray),
    "regression": (KernelSVR(), 2000, 40, 20, np.asarray),
    "one class": (KernelOneClassSVM(), 2000, 10, 2, np.asarray),
    "precomputed": (KernelSVC(kernel="precomputed"), 2000, 10, 2, rbf_kernel),
    "interior points": (KernelSVC(kernel=quadratic, C=1000), 1200, 3, 2, np.asarray),
    "cvxopt": (KernelSVC(solver="qp"), 400, 5, 2, np.asarray),
}


@pytest.mark.parametrize("name", CASES)
def test_the_number_of_threads_does_not_change_the_model(name):
    model, n, d, n_classes, prepare = CASES[name]
    random = np.random.default_rng(n + d)
    X = random.normal(size=(n, d))
    scores = X[:, :3].sum(axis=1) + 0.5 * random.normal(size=n)
    y = np.argsort(np.argsort(scores)) * n_classes // n
    X = prepare(X)
    fits = []
    for n_threads in (1, 2, 3):
        with threadpool_limits(n_threads):
            fits.append(dict(vars(model.fit(X, y))))
    for fit in fits[1:]:
        for attribute in ("support_", "dual_coef_", "intercept_", "_sigmoids"):
            assert_array_equal(fit.get(attribute), fits[0].get(attribute))
        assert fit["certificate_"] == fits[0]["certificate_"]
