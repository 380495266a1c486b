from collections import deque

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVC

from sklearn_foundations._solvers.dual.interior_point.central_path import central_path
from sklearn_foundations._solvers.dual.interior_point.crossover import crossover
from sklearn_foundations._solvers.dual.interior_point.newton import DenseHessian
from tests.oracles import blobs, gaussian, multipliers
from tests.solvers.problems import origin


@pytest.mark.parametrize("n_steps", [5, 100])
def test_interior_points_cross_over_to_the_exact_support(n_steps):
    X, y = blobs(0, n=100, d=4)
    start, hessian = origin(y, 3.0), DenseHessian(gaussian(X, X))
    expected = multipliers(SVC(gamma=0.5, C=3.0, tol=1e-9).fit(X, y), len(y))
    path = deque(zip(range(n_steps), central_path(hessian, start), strict=False), maxlen=1)
    point = crossover(hessian, start, path[0][1], 1e-9, n_rounds=100)
    assert_allclose(point.beta, expected, atol=1e-5)
    assert np.array_equal(point.beta != 0, expected != 0)
