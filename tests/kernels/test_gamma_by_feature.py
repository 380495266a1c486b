import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import sklearn_foundations as sf
from sklearn_foundations.kernels import RBF, Laplacian
from tests.oracles import blobs, output

X, y = blobs(0, n=300, d=3)
GAMMAS = np.array([0.3, 0.0, 2.0])
DIFFERENCES = X[:, None] - X


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("given", [GAMMAS, GAMMAS.tolist(), pd.Series(GAMMAS)], ids=type)
def test_each_gamma_multiplies_its_features_term(given, hold):
    for kernel, exponents in (
        (RBF(gamma=given), DIFFERENCES**2 @ GAMMAS),
        (Laplacian(gamma=given), np.abs(DIFFERENCES) @ GAMMAS),
        (Laplacian(gamma=given, metric="euclidean"), np.linalg.norm(DIFFERENCES * GAMMAS, axis=2)),
    ):
        assert_allclose(kernel(hold(X), hold(X)), np.exp(-exponents), atol=1e-12)


@pytest.mark.parametrize(
    "learner",
    [
        sf.KernelSVC(tol=1e-9),
        sf.KernelNuSVR(tol=1e-9),
        sf.KernelOneClassSVM(tol=1e-9),
        sf.PLAClassifier(max_updates=50),
        sf.LogisticClassifier(tol=1e-10),
        sf.LeastSquaresRegressor(alpha=0.1),
    ],
    ids=lambda learner: type(learner).__name__,
)
@pytest.mark.filterwarnings("ignore:PLA still makes mistakes")
def test_every_learner_fits_as_on_scaled_columns(learner):
    expected = output(clone(learner).set_params(kernel="laplacian", gamma=1).fit(X * GAMMAS, y), X * GAMMAS)
    for settings in ({"kernel": Laplacian(gamma=GAMMAS)}, {"kernel": "laplacian", "gamma": GAMMAS}):
        assert_allclose(output(clone(learner).set_params(**settings).fit(X, y), X), expected, atol=1e-6)


def test_a_search_tries_arrays():
    grid = {"gamma": [GAMMAS, GAMMAS[::-1], 0.5], "C": [1, 10]}
    ours, theirs = (
        kind(sf.KernelSVC(tol=1e-8), grid, cv=2).fit(X, y) for kind in (sf.PathSearchCV, GridSearchCV)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize("gamma", [[1, 2], [1, -1, 1], [1, np.nan, 1], [[1, 1, 1]], [], ["a", "b", "c"]])
def test_a_bad_array_is_refused(gamma):
    with pytest.raises(ValueError, match="gamma"):
        sf.KernelSVC(kernel=RBF(gamma=gamma)).fit(X, y)


def test_other_kernels_take_one_number():
    with pytest.raises(ValueError, match="gamma must be a finite number"):
        sf.KernelSVC(kernel="poly", gamma=GAMMAS).fit(X, y)
