"""A search shares its work through a TransformedTargetRegressor, and scores as GridSearchCV does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

import sklearn_foundations as sf

X, y = make_friedman1(90, noise=1.0, random_state=0)
X, y = (4 * X[:, :5]).round(), np.exp(y / 5)
SVM = sf.KernelSVR(tol=1e-7)


class Encoder(TargetEncoder):
    """Its features show which targets it was given."""

    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X)


def logged(regressor):
    return TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp)


def scaled(regressor):
    return TransformedTargetRegressor(regressor, transformer=StandardScaler())


CASES = {
    "alone": (scaled(SVM), "regressor__C", {}),
    "last step": (
        Pipeline([("code", Encoder()), ("end", logged(SVM))]),
        "end__regressor__C",
        {"code__smooth": [1, 9]},
    ),
    "outermost": (logged(Pipeline([("code", Encoder()), ("end", SVM)])), "regressor__end__C", {}),
}


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("name", CASES)
def test_only_the_refit_is_a_plain_fit(name, scoring, monkeypatch):
    def counted(model, *given, **metadata):
        fits.append(model)
        return plain(model, *given, **metadata)

    estimator, parameter, others = CASES[name]
    options = {"param_grid": {parameter: [0.1, 1, 3], **others}, "cv": 3, "scoring": scoring}
    expected = GridSearchCV(estimator, **options, return_train_score=True).fit(X, y)
    fits, plain = [], sf.KernelSVR.fit
    monkeypatch.setattr(sf.KernelSVR, "fit", counted)
    found = sf.PathSearchCV(estimator, **options, return_train_score=True).fit(X, y)
    assert len(fits) == 1
    assert found.cv_results_["params"] == expected.cv_results_["params"]
    for key in ("mean_test_score", "mean_train_score"):
        assert_allclose(found.cv_results_[key], expected.cv_results_[key], atol=1e-4)
    assert_allclose(found.predict(X), expected.predict(X))


def test_a_grid_may_vary_the_transform():
    grid = {"transformer__with_std": [True, False], "regressor__C": [1, 3]}
    found, expected = (kind(scaled(SVM), grid, cv=3).fit(X, y) for kind in (sf.PathSearchCV, GridSearchCV))
    assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])


def test_a_transform_that_fails_is_reported_as_failed_fits():
    with np.errstate(invalid="ignore"), pytest.raises(ValueError, match="All the 3 fits failed"):
        sf.PathSearchCV(logged(SVM).set_params(check_inverse=False), {}, cv=3).fit(X, -y)
